"""Workers: the processes in which the owner's code runs, one for each file or plug-in."""

import asyncio
import itertools
import logging
import os
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from core import tracing
from core.errors import Problem
from core.extensions.python_tools import messages
from core.extensions.python_tools.forking import WORKER_SIZE, ForkServer, Process, WorkerShare
from core.records import Json
from core.runtime import Runtime
from core.settings import Setting
from core.times import parse_duration, show_duration
from core.tools.logs import Logs
from core.types.results import ToolError

log = logging.getLogger(__name__)

GRACE = 1.0  # Seconds in which a cancelled call, or a worker that was told to exit, must end.
IMPORT_TIMEOUT = Setting(
    "SAYSO_IMPORT_TIMEOUT", parse_duration, "10s", "30s", "How long a Python tool may take to load"
)


@dataclass(frozen=True)
class Source:
    """A file or an entry point that tools are loaded from."""

    name: str
    group: str
    version: str
    path: str = ""  # Empty for an entry point.
    code: dict[Path, bytes] = field(default_factory=dict, compare=False)  # It and its helpers.


class Died(Exception):
    """The worker ended before it replied. The text says how, in whole sentences."""


@dataclass(frozen=True)
class _Request:
    reply: asyncio.Future[Json]
    progress: Callable[[str], None] | None


class Worker:
    """One process. It starts at once, and `loaded` is set when its import has ended."""

    def __init__(self, rt: Runtime, source: Source) -> None:
        self._rt, self._source = rt, source
        self.loaded = asyncio.Event()
        self.about = ""
        self.tools: list[Json] = []
        self.problems: list[Problem] = []
        self.retired = False  # It takes no new calls.
        self._process: Process | None = None
        self._requests: dict[int, _Request] = {}
        self._ids = itertools.count()
        self._stuck = False
        self._over = asyncio.Event()
        self._fate = ""
        self._share = WorkerShare(f"the worker of {source.name}", WORKER_SIZE)
        with tracing.within(None):  # It outlives the run that starts it.
            rt.spawn(self._live(), f"The worker of {source.name}")

    async def ask(self, request: Json, progress: Callable[[str], None] | None = None) -> Json:
        """Send a request and return the reply. Raises Died.

        Cancelling this cancels the call. If the call goes on regardless, the worker is retired.
        """
        if self._fate:
            raise Died(self._fate)
        number, reply = next(self._ids), asyncio.Future[Json]()
        self._send(request | {"id": number})
        self._requests[number] = _Request(reply, progress)
        self._share.idle = False
        try:
            await asyncio.wait([reply])
        except asyncio.CancelledError:
            if self.loaded.is_set() and not self._over.is_set():
                self._send({"cancel": number})
                await asyncio.wait([reply], timeout=GRACE)
            raise
        finally:
            del self._requests[number]
            self._share.idle = not self._requests
            self._stuck |= not reply.done()
            if self._stuck or self.retired or self._share.ended:
                self.retire()
        if not reply.result():
            raise Died(self._fate)
        return reply.result()

    def retire(self) -> None:
        """End the worker as soon as the calls that it has are over, so that none is cut off."""
        self.retired = True
        if not self._requests:
            self._over.set()

    def _send(self, message: Json) -> None:
        assert self._process
        if not (self._over.is_set() or self._process.writer.is_closing()):
            self._process.writer.write(messages.encode(message))

    async def _live(self) -> None:
        try:
            async with self._rt.shared(ForkServer).fork(self._share) as self._process:
                await self._attend(self._process)
        except (OSError, ToolError) as error:
            self._refuse(f"Its process could not be started: {str(error) or 'it took too long'}")
        finally:
            self.retired = True
            self.loaded.set()

    async def _attend(self, process: Process) -> None:
        """Serve until the worker ends or is no longer wanted, and then see that it is gone."""
        exited, reading = asyncio.create_task(process.wait()), asyncio.create_task(self._read())
        loading, over = asyncio.create_task(self._load()), asyncio.create_task(self._over.wait())
        by_itself = False
        try:
            await asyncio.wait([exited, reading, over], return_when=asyncio.FIRST_COMPLETED)
            by_itself = not over.done()
        finally:
            try:
                await self._end(process, exited, reading)
            finally:
                self._fate = self._share.ended or _fate(exited.result() if exited.done() else None)
                if by_itself and self.tools:
                    log.warning("%s: %s", self._source.name, self._fate)
                for request in self._requests.values():
                    if not request.reply.done():
                        request.reply.set_result({})
                exited.cancel()
                reading.cancel()
                await asyncio.wait([exited, reading, over])
                await loading

    async def _end(
        self, process: Process, exited: asyncio.Task[int | None], reading: asyncio.Task[None]
    ) -> None:
        """Let the worker exit, so that it flushes its files and runs `atexit`, or else kill it."""
        self.retired = True
        self._over.set()
        if not self._stuck:
            with suppress(OSError):
                process.writer.write_eof()
            await asyncio.wait([exited], timeout=GRACE)
        process.kill()
        await asyncio.wait([exited, reading], timeout=GRACE)  # Its last replies still count.

    async def _load(self) -> None:
        source, seconds = self._source, self._rt.settings[IMPORT_TIMEOUT]
        code = {str(path): text.decode("latin-1") for path, text in source.code.items()}
        start = {
            "source": vars(source) | {"code": code},
            "environment": dict(os.environ),
            "path": sys.path,
            "level": logging.getLogger().level,
        }
        try:
            async with asyncio.timeout(seconds):
                report = (await self.ask(start))["value"]
            self.about, self.tools = report["about"], report["tools"]
            self.problems = [Problem(source.name, *problem) for problem in report["problems"]]
        except Died as death:
            self._refuse(f"It did not finish loading. {death}")
        except TimeoutError:
            self._refuse(
                f"It was still loading after {show_duration(seconds)}. "
                f"Move slow work into the function, or raise {IMPORT_TIMEOUT.name}."
            )
        finally:
            if not self.tools:
                self.retire()
            self.loaded.set()

    def _refuse(self, why: str) -> None:
        self.problems = [Problem(self._source.name, why)]

    async def _read(self) -> None:
        """Pass on what the worker sends, until the channel closes or carries nonsense."""
        assert self._process
        read = self._process.reader.readexactly
        with suppress(EOFError, ConnectionError, ValueError):
            while True:
                size = messages.length(await read(messages.HEADER.size))
                message = messages.decode(await read(size))
                if "log" in message:
                    log.handle(logging.makeLogRecord(message["log"]))
                    self._rt.shared(Logs).add(message["call"], message["log"]["msg"])
                elif (request := self._requests.get(message["id"])) and not request.reply.done():
                    if "progress" not in message:
                        request.reply.set_result(message)
                    elif request.progress:
                        request.progress(message["progress"])
                await asyncio.sleep(0)  # A flood of messages must not hold up the bot.


class Host:
    """Keeps a worker for one source, and replaces it at the first call after it has ended."""

    def __init__(self, rt: Runtime, source: Source) -> None:
        self.rt, self.source = rt, source
        self.closed = False
        self._worker: Worker | None = None

    async def worker(self) -> Worker:
        """Give a worker whose import has ended. It has no `tools` if that failed."""
        if not self._worker or self._worker.retired:
            self._worker = Worker(self.rt, self.source)
        worker = self._worker
        await worker.loaded.wait()
        if self.closed:  # The call was decided just before a reload. The worker ends after it.
            worker.retired = True
        return worker

    def close(self) -> None:
        self.closed = True
        if self._worker:
            self._worker.retire()


def _fate(code: int | None) -> str:
    if code is None:
        return "Its process was ended."
    if code >= 0:
        return f"Its process exited with code {code}."
    if code == -signal.SIGKILL:
        return "Its process was killed, perhaps for lack of memory."
    return f"Its process was ended by a signal: {signal.strsignal(-code)}."
