"""A tool that the bot loads. Its file of lines is the truth about what ran, and when."""

import asyncio
import time

from sayso import Context, Policy, tool

PAUSE = 0.04  # So that kills land both before and after the effect.


@tool(policy=Policy(outside=False))
async def pay(name: str, ctx: Context) -> str:
    """Make a payment."""
    await asyncio.sleep(PAUSE)
    with (ctx.workspace / "ledger").open("a") as ledger:
        ledger.write(f"{name} {time.time()}\n")
    await asyncio.sleep(PAUSE)
    return "Paid."
