"""Builds everything from the settings, and runs it."""

import asyncio
import logging
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from functools import partial
from typing import Any

from bot import logs, slack, telegram
from bot.desk import FrontDesk
from core.agent import asking, runs, waits
from core.agent.engine import Engine
from core.chat import outbox, people
from core.chat.channel import Channel
from core.chat.courier import Courier
from core.errors import UserError
from core.gate import approvals
from core.modules import modules_in
from core.runtime import Runtime
from core.settings import HOME, HOST_TOOLS, TIMEZONE, Settings

log = logging.getLogger(__name__)

PLATFORMS = (telegram, slack)
POLL_SECONDS = 1
RESTART_SECONDS = 5


class App:
    """Building it touches neither the disk nor the network. Bad settings raise UserError."""

    def __init__(self, settings: Settings) -> None:
        self.rt = rt = Runtime(settings)
        settings.declare(HOME, TIMEZONE, HOST_TOOLS, logs.LEVEL, people.OWNERS, people.MEMBERS)
        settings.declare(approvals.CHATS, approvals.TIMEOUT, runs.MAX_STEPS)
        for platform in PLATFORMS:
            settings.declare(*platform.SETTINGS)
        asking.install(rt)
        rt.hooks.waits[approvals.KIND] = approvals.APPROVAL
        rt.hooks.delivered.append(partial(waits.card_delivered, rt))
        rt.hooks.sweepers.append(outbox.sweep)
        for module in [*modules_in("core.toolsets"), *modules_in("bot.commands")]:
            if hasattr(module, "install"):
                module.install(rt)
        self.desk = FrontDesk(rt)
        if problems := settings.problems():
            raise UserError("\n".join(problems))

    def platforms(self) -> list[Channel[Any]]:
        """The chat platforms that have tokens."""
        return list(filter(None, [platform.connect(self.rt) for platform in PLATFORMS]))

    @asynccontextmanager
    async def opened(self) -> AsyncIterator[Runtime]:
        try:
            await self.rt.open()
            with self.rt.store.listening("later", self.desk.start_later):
                self.rt.spawn(self._poll(), "Polling")
                yield self.rt
        finally:
            await self.rt.close()

    async def serve(self, channels: Sequence[Channel[Any]]) -> None:
        """Be the bot until cancelled. The caller holds the lock that makes it the only one."""
        async with asyncio.TaskGroup() as group:
            for channel in channels:
                self.rt.channels[channel.name] = channel
                self.rt.cleanup.push_async_callback(channel.close)
                group.create_task(Courier(self.rt, channel).run())
            listening = [group.create_task(self._listen(channel)) for channel in channels]
            group.create_task(Engine(self.rt).run())
            refusals = await asyncio.gather(*listening)
            if refusals:
                raise UserError("\n".join(refusals))

    async def _listen(self, channel: Channel[Any]) -> str:
        """Returns only if the platform refuses the tokens. The other platform carries on."""
        while True:
            try:
                await channel.listen(self.desk)
            except UserError as error:
                self.rt.health.down(channel.name.title(), str(error))
                return str(error)
            except Exception:
                log.exception("Listening to %s failed", channel.name)
            await asyncio.sleep(RESTART_SECONDS)

    async def _poll(self) -> None:
        """The heartbeat on which deadlines, and what other processes wrote, are noticed."""
        while True:
            await asyncio.sleep(POLL_SECONDS)
            self.rt.store.announce([("poll", None)])
