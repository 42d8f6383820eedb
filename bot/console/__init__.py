"""The web console. It is off, and loads nothing, until it is given an address."""

import asyncio
import importlib
from functools import partial

from core.operations import console, console_chat
from core.runs.hooks import Hooks
from core.runtime import Runtime


async def _serve(rt: Runtime) -> None:
    if rt.settings[console.LISTEN]:
        server = await asyncio.to_thread(importlib.import_module, "bot.console.server")
        await server.run(rt)


def install(rt: Runtime) -> None:
    console.install(rt)
    console_chat.install(rt)
    rt.shared(Hooks).monitors.append(partial(_serve, rt))
