"""Shutting down, restarting, sleeping and logging out."""

import asyncio
import os
import platform
import shlex
from contextlib import suppress
from typing import Literal

from core.chat import outbox
from core.store.tables.chat import outbox as posts
from core.tools.context import Context
from core.tools.tool import tool
from core.toolsets.host.programs import ON_HOST, output
from core.types.input import Input
from core.types.policy import Assessment, Preview
from core.types.results import Result

DELIVERY_SECONDS = 20.0
# `+1` makes `shutdown` return at once, with any refusal. That leaves a minute to record the
# result and to answer, where `reboot` would cut the call off.
_ACTIONS = {
    "shutdown": ("Shut down {} in one minute", "shutdown -h +1"),
    "restart": ("Restart {} in one minute", "shutdown -r +1"),
    "cancel": ("Cancel the coming shutdown or restart of {}", "shutdown -c"),
    "suspend": ("Suspend {}", "systemctl suspend"),
    "hibernate": ("Hibernate {}", "systemctl hibernate"),
    "logout": ("Log out of {}", "loginctl terminate-session"),
}


class Power(Input):
    action: Literal["shutdown", "restart", "cancel", "suspend", "hibernate", "logout"]


class HeadlessPower(Input):
    action: Literal["shutdown", "restart", "cancel"]


def _plan(args: Power) -> tuple[str, list[str]]:
    """Return an action's description and its command line."""
    words, command = _ACTIONS[args.action]
    session = [os.environ.get("XDG_SESSION_ID", "auto")] if args.action == "logout" else []
    return words.format(platform.node()), [*command.split(), *session]


async def _assess(args: Power, ctx: Context) -> Assessment:
    if args.action == "cancel":
        reason = "it keeps the machine from going down as planned"
    elif args.action == "restart":
        reason = "everything on the machine stops until it is back"
    else:
        reason = "Sayso may be gone until someone starts it again"
    return Assessment(policy=power_control.policy, reason=reason, grantable="exact")


async def _preview(args: Power, ctx: Context) -> Preview:
    words, argv = _plan(args)
    return Preview(title=words, body=shlex.join(argv), language="sh")


@tool(ON_HOST.but(needs=(*ON_HOST.needs, "power")), assess=_assess, preview=_preview)
async def power_control(args: Power, ctx: Context) -> Result:
    """Control the host's power. A shutdown or restart comes a minute later, unless cancelled."""
    words, argv = _plan(args)
    if args.action != "cancel":
        await _announce(ctx, f"About to {words[0].lower()}{words[1:]}.")
    await output(*argv, changes=True)
    return Result(content=f"The system accepted: {words}. Do not repeat it.", summary=words)


async def _announce(ctx: Context, text: str) -> None:
    """Post a warning and await its delivery. A chat that is down only delays the action."""
    store = ctx.rt.store
    post_id = await store.run(outbox.put, ctx.run.spec.address, text)
    with suppress(TimeoutError):
        async with asyncio.timeout(DELIVERY_SECONDS):
            while await store.run_light(lambda tx: tx.get(posts, post_id).state == "pending"):  # noqa: ASYNC110
                await asyncio.sleep(0.1)
