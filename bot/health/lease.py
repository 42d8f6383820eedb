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
# Others hold `run.lock` for an instant when they check whether a bot is running.
TRIES_DURING_CHECK = 10
# A bot that has lost the database still holds `run.lock` until it has shut down.
TRIES_DURING_SHUTDOWN = 200


@asynccontextmanager
async def bot_lock(rt: Runtime) -> AsyncIterator[None]:
    """Hold the bot's lock for the block.

    If another bot has it, this waits to take over on PostgreSQL, and raises UserError on SQLite.
    """
    async with rt.store.holding("bot"):
        with _opened(rt.home / "run.lock") as file:
            if not await _lock_with_retries(
                file, TRIES_DURING_CHECK if rt.store.file else TRIES_DURING_SHUTDOWN
            ):
                raise UserError(
                    f"Sayso is already running on {rt.home} (process {file.read().strip()}). "
                    "Stop that one first, or give this one another SAYSO_HOME."
                )
            _write_pid(file)
            yield


@asynccontextmanager
async def exclusive(rt: Runtime) -> AsyncIterator[None]:
    """Keep every bot and terminal chat out during the block. Raises UserError if one is running."""
    with ExitStack() as stack:
        for name in ("run.lock", "engine.lock"):
            if not await _lock_with_retries(
                stack.enter_context(_opened(rt.home / name)), TRIES_DURING_CHECK
            ):
                raise UserError(f"Sayso is running on {rt.home}. Stop it first.")
        async with rt.store.holding("bot", wait=False), rt.store.holding("engine", wait=False):
            yield


def bot_is_running(tx: Tx, rt: Runtime) -> bool:
    """Whether a bot is running, on this machine or another."""
    return bool(bot_process(rt.home)) or rt.store.is_taken(tx, "bot")


def bot_process(home: Path) -> int | None:
    """Return the process id of the bot on this machine, if one is running."""
    with _opened(home / "run.lock") as file:
        if _try_lock(file, fcntl.LOCK_SH):
            return None
        written = file.read().strip()
        return int(written) if written.isdecimal() else None  # It is only just starting.


@asynccontextmanager
async def engine_lock(rt: Runtime) -> AsyncIterator[None]:
    """Hold the Engine's lock for the block, after waiting for its present holder to let go."""
    with _opened(rt.home / "engine.lock") as file:
        while not _try_lock(file):  # noqa: ASYNC110
            await asyncio.sleep(RETRY_SECONDS)
        async with rt.store.holding("engine"):
            yield


@contextmanager
def chat_lock(home: Path, wanted: bool) -> Iterator[bool]:
    """Try for the lock on the lasting terminal chat, if `wanted`. Yields whether it was taken."""
    with _opened(home / "chat.lock") as file:
        yield wanted and _try_lock(file)


@contextmanager
def _opened(path: Path) -> Iterator[IO[str]]:
    with path.open("a+", errors="replace") as file:
        file.seek(0)
        yield file


def _write_pid(file: IO[str]) -> None:
    """Write this process's id into the lock file, in place, which needs no room on a full disk."""
    try:
        with open(file.name, "r+b", buffering=0) as same:  # noqa: PTH123
            same.write(f"{os.getpid():<10}\n".encode())
    except OSError as error:
        raise OSError(error.errno, error.strerror, file.name) from None


async def _lock_with_retries(file: IO[str], tries: int) -> bool:
    for _ in range(tries):
        if _try_lock(file):
            return True
        await asyncio.sleep(RETRY_SECONDS)
    return False


def _try_lock(file: IO[str], kind: int = fcntl.LOCK_EX) -> bool:
    try:
        fcntl.flock(file, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
