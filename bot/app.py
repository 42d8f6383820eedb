"""Builds everything from the settings, and runs it."""

import asyncio
import logging
import os
import sqlite3
from collections.abc import AsyncIterator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

from sqlalchemy.exc import DBAPIError

from bot.console.channel import ConsoleChannel
from bot.delivery.courier import Courier
from bot.desk import FrontDesk
from bot.features import features
from bot.health import lease, recent_log
from bot.platforms import PLATFORMS
from core.agent.engine import Engine
from core.chat.channel import Channel
from core.errors import UserError, unwrap_group
from core.extensions.reloading import Reloader
from core.gate import routes
from core.operations.console import LISTEN
from core.operations.settings import Follower
from core.processes import heap
from core.processes.budget import MAX_WAITING
from core.runs.hooks import Hooks
from core.runtime import Runtime
from core.settings import HOME, Settings
from core.store import state

log = logging.getLogger(__name__)

POLL_SECONDS = 1
RESTART_SECONDS = 5
HEALTH = "health"


class App:
    """The whole of Sayso, with every feature installed.

    Building it touches neither the disk nor the network. Bad settings raise UserError.
    """

    def __init__(self, settings: Settings) -> None:
        self.rt = rt = Runtime(settings)
        for feature in features():
            feature.install(rt)
        rt.platforms_set_up = {
            n for n, p in PLATFORMS.items() if p.main_token.name in settings.values
        }
        self.desk = rt.shared(FrontDesk)
        rt.shared(Hooks).start_checks += [App, check_approval_chats]
        if problems := settings.problems():
            raise UserError("\n".join(problems))

    @property
    def has_bot_token(self) -> bool:
        return any(platform.has_token(self.rt.settings) for platform in PLATFORMS.values())

    def channels(self) -> list[Channel[Any]]:
        """Make a channel for each platform that has its tokens, and for the console if it is on."""
        found = list(filter(None, [platform.connect(self.rt) for platform in PLATFORMS.values()]))
        return [*found, self.rt.shared(ConsoleChannel)] if self.rt.settings[LISTEN] else found

    @asynccontextmanager
    async def opened(self) -> AsyncIterator[Runtime]:
        """Open the home and its database for the length of the block."""
        home = self.rt.home
        # Python's default is 5 threads on one core. A step's reads could fill those while they
        # wait for a parser, and every chat's name look-ups and file reads would queue behind them.
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(MAX_WAITING + 64))
        try:
            make_home(home)
            with explained(home), self.rt.store.listening("later", self.desk.start_later):
                self.rt.cleanup.enter_context(self.rt.shared(recent_log.RecentLog).kept())
                await self.rt.open()
                await self.rt.shared(Reloader).reload()
                self.rt.spawn(self._poll(), "Polling")
                self.rt.spawn(self.rt.shared(Follower).run(), "Following the settings")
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
            group.create_task(self._drive())
            group.create_task(heap.keep_small())
            group.create_task(self._store_health())
            for monitor in self.rt.shared(Hooks).monitors:
                group.create_task(monitor())
            refusals = await asyncio.gather(*listening)
            if refusals:
                raise UserError("\n".join(refusals))

    async def _drive(self) -> None:
        """Run the engine, once a terminal chat that was running it has let go."""
        async with lease.engine_lock(self.rt):
            await Engine(self.rt).run()

    async def _store_health(self) -> None:
        """Keep the services' state in the database, where `sayso status` reads it."""
        stored = None
        while True:
            if (services := self.rt.health.services) != stored:
                plain = {name: asdict(condition) for name, condition in services.items()}
                try:
                    await self.rt.store.run_light(state.put, HEALTH, plain)
                    stored = services
                    if "Database" in services and not self.rt.store.outage:
                        self.rt.health.up("Database")
                except (DBAPIError, sqlite3.Error) as error:
                    self.rt.health.down("Database", _cause(error))
            await asyncio.sleep(POLL_SECONDS)

    async def _listen(self, channel: Channel[Any]) -> str:
        """Listen to a platform, and return the reason if it refuses the tokens.

        The other platforms carry on.
        """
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
        """Signal once a second, so that deadlines and other processes' changes are noticed."""
        while True:
            await asyncio.sleep(POLL_SECONDS)
            self.rt.store.announce([("poll", None)])


def check_approval_chats(settings: Settings) -> None:
    """Refuse an approval chat on a platform that has no token."""
    for chat in settings[routes.CHATS]:
        if not settings[token := PLATFORMS[chat.channel].main_token]:
            raise UserError(
                f"{routes.CHATS.name} names {chat}, but {token.name} is not set, so no card "
                f"could get there. Remove that chat, or set the token. "
                f"Example: {token.name}={token.example}"
            )


def make_home(home: Path) -> None:
    """Create the home folder, or raise UserError with the reason why it cannot be used."""
    fix = f"Give it to this user, or choose another folder, as in {HOME.name}=~/sayso"
    try:
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        cause = "it is a file" if isinstance(error, FileExistsError) else error.strerror
        raise UserError(f"The home folder {home} cannot be made: {cause}. {fix}") from None
    if not os.access(home, os.W_OK | os.X_OK):
        raise UserError(f"The home folder {home} cannot be written to. {fix}")


@contextmanager
def explained(home: Path) -> Iterator[None]:
    """Turn a database that is damaged, locked or out of reach into a UserError."""
    try:
        yield
    except Exception as raised:
        if not isinstance(error := unwrap_group(raised), DBAPIError | sqlite3.Error):
            raise
        cause = _cause(error)
        if "malformed" in cause or "not a database" in cause:
            raise UserError(
                f"The database {home / 'sayso.db'} is damaged: {cause}. It was left as it is. "
                "Restore a backup with `sayso restore FILE`, or move it away to start afresh."
            ) from None
        raise UserError(
            f"The database cannot be used: {cause}. Check that this user owns the files in {home}, "
            "that the disk has room, and that no other program holds the database."
        ) from None


def _cause(error: Exception) -> str:
    return str(error.orig if isinstance(error, DBAPIError) else error)
