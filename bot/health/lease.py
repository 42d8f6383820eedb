"""Which process drives the agent for a home.

`sayso run` holds `run.lock` for as long as it lives. Whoever drives the Engine holds `engine.lock`:
the bot, or a terminal chat for as long as there is no bot. The system frees both when a process
dies. They are files of their own because closing any descriptor of the database would drop
SQLite's locks on it.

On PostgreSQL the processes may be on different machines, so both are advisory locks as well.
"""

import asyncio
import fcntl
import os
from collections.abc import AsyncIterator, Iterator
from contextlib import ExitStack, asynccontextmanager, contextmanager
from pathlib import Path
from typing import IO

from core.errors import UserError
from core.runtime import Runtime
from core.store.db import Tx

RETRY_SECONDS = 0.05
# Others hold `run.lock` for an instant when they look whether a bot is running.
TRIES_PAST_A_LOOK = 10
# A bot that has lost the database holds it until it has wound down.
TRIES_PAST_AN_EXIT = 200


@asynccontextmanager
async def as_the_bot(rt: Runtime) -> AsyncIterator[None]:
    """If there is one already: waits to take over on PostgreSQL, and raises UserError on SQLite."""
    async with rt.store.holding("bot"):
        with _opened(rt.home / "run.lock") as file:
            if not await _took(file, TRIES_PAST_A_LOOK if rt.store.file else TRIES_PAST_AN_EXIT):
                raise UserError(
                    f"Sayso is already running on {rt.home} (process {file.read().strip()}). "
                    "Stop that one first, or give this one another SAYSO_HOME."
                )
            _sign(file)
            yield


@asynccontextmanager
async def alone(rt: Runtime) -> AsyncIterator[None]:
    """Keeps every bot and terminal chat out. Raises UserError if one is running."""
    with ExitStack() as stack:
        for name in ("run.lock", "engine.lock"):
            if not await _took(stack.enter_context(_opened(rt.home / name)), TRIES_PAST_A_LOOK):
                raise UserError(f"Sayso is running on {rt.home}. Stop it first.")
        async with rt.store.holding("bot", wait=False), rt.store.holding("engine", wait=False):
            yield


def bot_is_running(tx: Tx, rt: Runtime) -> bool:
    """On this machine or another."""
    return bool(bot_process(rt.home)) or rt.store.is_taken(tx, "bot")


def bot_process(home: Path) -> int | None:
    """The process id of the running bot, if there is one."""
    with _opened(home / "run.lock") as file:
        if _take(file, fcntl.LOCK_SH):
            return None
        written = file.read().strip()
        return int(written) if written.isdecimal() else None  # It is only just starting.


@asynccontextmanager
async def as_the_engine(rt: Runtime) -> AsyncIterator[None]:
    """Waits until whoever drives the Engine now has let go."""
    with _opened(rt.home / "engine.lock") as file:
        while not _take(file):  # noqa: ASYNC110
            await asyncio.sleep(RETRY_SECONDS)
        async with rt.store.holding("engine"):
            yield


@contextmanager
def as_the_chat(home: Path, wanted: bool) -> Iterator[bool]:
    """Whether this process is the one that shows the lasting terminal chat."""
    with _opened(home / "chat.lock") as file:
        yield wanted and _take(file)


@contextmanager
def _opened(path: Path) -> Iterator[IO[str]]:
    with path.open("a+", errors="replace") as file:
        file.seek(0)
        yield file


def _sign(file: IO[str]) -> None:
    """In place, which needs no room on a full disk."""
    try:
        with open(file.name, "r+b", buffering=0) as same:  # noqa: PTH123
            same.write(f"{os.getpid():<10}\n".encode())
    except OSError as error:
        raise OSError(error.errno, error.strerror, file.name) from None


async def _took(file: IO[str], tries: int) -> bool:
    for _ in range(tries):
        if _take(file):
            return True
        await asyncio.sleep(RETRY_SECONDS)
    return False


def _take(file: IO[str], kind: int = fcntl.LOCK_EX) -> bool:
    try:
        fcntl.flock(file, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
