"""Which process drives the agent for a home.

`sayso run` holds `run.lock` for as long as it lives. Whoever drives the Engine holds `engine.lock`:
the bot, or a terminal chat for as long as there is no bot. The system frees both when a process
dies. They are files of their own because closing any descriptor of the database would drop
SQLite's locks on it.
"""

import asyncio
import fcntl
import os
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path
from typing import IO

from core.errors import UserError

RETRY_SECONDS = 0.05
# Others hold `run.lock` for an instant when they look whether a bot is running.
TRIES_PAST_A_LOOK = 10


@asynccontextmanager
async def as_the_bot(home: Path) -> AsyncIterator[None]:
    """Raises UserError if there is one already."""
    with _opened(home / "run.lock") as file:
        for _ in range(TRIES_PAST_A_LOOK):
            if _take(file):
                break
            await asyncio.sleep(RETRY_SECONDS)
        else:
            raise UserError(
                f"Sayso is already running on {home} (process {file.read().strip()}). "
                "Stop that one first, or give this one another SAYSO_HOME."
            )
        file.truncate(0)
        print(os.getpid(), file=file, flush=True)
        yield


def bot_process(home: Path) -> int | None:
    """The process id of the running bot, if there is one."""
    with _opened(home / "run.lock") as file:
        if _take(file, fcntl.LOCK_SH):
            return None
        written = file.read().strip()
        return int(written) if written.isdecimal() else None  # It is only just starting.


@asynccontextmanager
async def as_the_engine(home: Path) -> AsyncIterator[None]:
    """Waits until whoever drives the Engine now has let go."""
    with _opened(home / "engine.lock") as file:
        while not _take(file):  # noqa: ASYNC110
            await asyncio.sleep(RETRY_SECONDS)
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


def _take(file: IO[str], kind: int = fcntl.LOCK_EX) -> bool:
    try:
        fcntl.flock(file, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
