"""The terminal's front end. It hands in what is typed, and delivers its own chat's messages.

The running bot does the work. While there is none, this process runs the Engine itself.
"""

import asyncio
import getpass
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from sqlalchemy import select

from bot import slow_commands
from bot.app import App
from bot.delivery.courier import Courier
from bot.health import lease
from bot.terminal import visits
from bot.terminal.channel import Screen, Terminal
from core.agent.engine import Engine
from core.chat.address import Address
from core.chat.channel import Incoming, Press
from core.chat.people import LOCAL, TERMINAL
from core.store.db import Tx
from core.store.tables.agent import calls, conversations, runs, waits
from core.store.tables.chat import outbox
from core.tools.tool import DEFAULT_TIMEOUT

CHECK_SECONDS = 0.05
LOOK_FOR_BOT_SECONDS = 0.25


class Front:
    def __init__(self, app: App, terminal: Terminal, address: Address) -> None:
        self.app = app
        self.address = address
        self._rt = app.rt
        self._terminal = terminal
        self._name = _user_name()
        self._driving = False

    async def type(self, line: str, piped: str = "") -> str:
        """Send a message, or press the button with that number. Returns what a press says."""
        key = f"{TERMINAL}:{secrets.token_hex(12)}"
        if button := self._terminal.read(line):
            return await self.app.desk.press(
                Press(key, self.address, LOCAL, self._name, button.data)
            )
        await self.app.desk.receive(
            Incoming(key, self.address, LOCAL, self._name, line, piped=piped)
        )
        return ""

    async def settled(self) -> None:
        """Wait until what was typed is worked through and shown, or waits for a person."""
        while True:
            answering = self._rt.is_running(slow_commands.TASK)
            working, unsent = await self._rt.store.run_light(self._backlog)
            if unsent:  # Another process may have written it. Do not wait for the next poll.
                self._rt.store.announce([("outbox", self.address)])
            elif not working and not answering:
                return
            await asyncio.sleep(CHECK_SECONDS)

    async def finish_calls(self) -> None:
        """Wait for started calls before giving up the Engine, or their outcome is unknown."""
        started = select(calls.c.id).where(~calls.c.settled, calls.c.state == "started")
        with suppress(TimeoutError):
            async with asyncio.timeout(DEFAULT_TIMEOUT):
                while self._driving and await self._rt.store.run_light(Tx.one, started):  # noqa: ASYNC110
                    await asyncio.sleep(CHECK_SECONDS)

    async def stand_in(self) -> None:
        """Drive the Engine whenever no bot is running, until cancelled."""
        while True:
            await self._until(bot_running=False)
            async with asyncio.TaskGroup() as group:
                driving = group.create_task(self._drive())
                await self._until(bot_running=True)
                await self.finish_calls()
                driving.cancel()

    async def _drive(self) -> None:
        async with lease.engine_lock(self._rt):
            self._driving = True
            try:
                await Engine(self._rt).run()
            finally:
                self._driving = False

    async def _until(self, bot_running: bool) -> None:
        while await self._rt.store.run_light(lease.bot_is_running, self._rt) != bot_running:  # noqa: ASYNC110
            await asyncio.sleep(LOOK_FOR_BOT_SECONDS)

    def _backlog(self, tx: Tx) -> tuple[bool, bool]:
        """Say whether work begun or approved here goes on, and whether messages are unsent."""
        c = conversations.c
        decided_here = select(waits.c.run_id).where(waits.c.settled_in == str(self.address))
        released = select(runs.c.conversation_id).where(runs.c.id.in_(decided_here))
        ours = (c.chat == self.address.chat_key) | c.id.in_(released)
        here = (outbox.c.channel == TERMINAL) & (outbox.c.chat == self.address.chat)
        return (
            bool(tx.one(select(c.id).where(c.wake_at.is_not(None), ours))),
            bool(tx.one(select(outbox.c.id).where(outbox.c.state == "pending", here))),
        )


@asynccontextmanager
async def opened(app: App, screen: Screen, lasting: bool) -> AsyncIterator[Front]:
    """Open the App and a terminal chat."""
    async with app.opened(), joined(app, screen, lasting) as front:
        yield front


@asynccontextmanager
async def joined(app: App, screen: Screen, lasting: bool) -> AsyncIterator[Front]:
    """Open a terminal chat in an App that is open.

    It is the lasting chat if that is wanted and no other process has it, and otherwise a fresh one.
    """
    rt = app.rt
    with lease.chat_lock(rt.home, wanted=lasting) as has_lasting:
        await rt.store.run(visits.end_abandoned)
        address = visits.LASTING if has_lasting else await rt.store.run(visits.begin)
        rt.channels[TERMINAL] = terminal = Terminal(screen)
        await rt.shared(slow_commands.SlowCommands).resume(address)
        front = Front(app, terminal, address)
        try:
            async with asyncio.TaskGroup() as group:
                courier = group.create_task(Courier(rt, terminal, address.chat).run())
                engine = group.create_task(front.stand_in())
                yield front
                engine.cancel()
                courier.cancel()
        finally:
            if not has_lasting:
                await rt.store.run(visits.end, address)


def _user_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container's user may have no name.
        return "the owner"
