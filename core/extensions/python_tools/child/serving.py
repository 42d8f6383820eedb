"""A worker's life: import one source, then answer the bot's requests side by side."""

import asyncio
import logging
import os
import signal
import socket
import sys
import threading
import time
import traceback
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

from core.extensions.python_tools import messages
from core.extensions.python_tools.child import importing
from core.extensions.python_tools.child.functions import MAX_THREADS, InvalidArguments, UserTool
from core.records import Json
from sayso import ToolError

INTERRUPT = signal.SIGURG  # Ignored by default, and unlikely to be used by a tool.
MAX_TEXT = 100_000  # Of a line of progress, a log record or an error.


class _Channel:
    """The socket to the bot. Any thread may send."""

    def __init__(self, connection: socket.socket) -> None:
        connection.settimeout(None)
        self._socket, self._lock = connection, threading.Lock()

    def send(self, **message: object) -> None:
        data = messages.encode(message)
        with self._lock, suppress(ConnectionError):  # The bot has gone, and this worker goes next.
            self._socket.sendall(data)

    def receive(self) -> Json | None:
        """Wait for a message. Gives None once the bot has closed the channel."""
        with suppress(ConnectionError):
            return messages.decode(self._read(messages.length(self._read(messages.HEADER.size))))
        return None

    def _read(self, size: int) -> bytes:
        data = bytearray()
        while len(data) < size:
            if not (part := self._socket.recv(size - len(data))):
                raise ConnectionError
            data += part
        return bytes(data)


@dataclass(eq=False)
class _Call:
    request: Json
    task: asyncio.Task[None] | None = None  # Set while the owner's code may be cancelled.
    cancelled: bool = False
    threads: set[Future[Any]] = field(default_factory=set)

    def cancel(self) -> None:
        if task := self.task:
            self.task = None
            task.cancel()


_CALL = ContextVar[_Call | None]("call", default=None)


class _Context:
    """The public `sayso.Context`."""

    def __init__(self, request: Json, channel: _Channel) -> None:
        given = request["context"]
        self.workspace, self.timezone = Path(given["workspace"]), ZoneInfo(given["timezone"])
        self.user: str = given["user"]
        self.is_owner: bool = given["is_owner"]
        self._settings: dict[str, str] = given["settings"]
        self._id, self._channel = request["id"], channel

    def setting(self, name: str, default: str = "") -> str:
        return self._settings.get(name, default)

    def progress(self, text: str) -> None:
        self._channel.send(id=self._id, progress=str(text)[:MAX_TEXT])


class _ToBot(logging.Handler):
    """Sends log records to the bot's log, which masks secrets."""

    def __init__(self, channel: _Channel) -> None:
        super().__init__()
        self._channel = channel

    def emit(self, record: logging.LogRecord) -> None:
        call = _CALL.get()
        try:
            fields = {key: getattr(record, key) for key in ("name", "levelno", "levelname")}
            text, asked = self.format(record)[:MAX_TEXT], call.request if call else {}
            fields |= {"msg": text, "run": asked.get("run")}
            self._channel.send(log=fields, call=asked.get("call"))
        except Exception:  # noqa: BLE001  As in every handler, a bad record fails no caller.
            self.handleError(record)


class _Threads(ThreadPoolExecutor):
    """Notes which call each thread works for, since cancelling the call does not end it."""

    def submit(self, function: Callable[..., Any], /, *a: Any, **k: Any) -> Future[Any]:
        future = super().submit(function, *a, **k)
        if call := _CALL.get():
            call.threads.add(future)
            future.add_done_callback(call.threads.discard)
        return future


class _Server:
    """Runs each request as a task. The loop has the main thread, where a signal can reach it."""

    def __init__(self, channel: _Channel, tools: dict[str, UserTool]) -> None:
        self._channel, self._tools = channel, tools
        self._calls: dict[int, _Call] = {}
        self._closed = asyncio.Event()

    async def run(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._loop.set_default_executor(_Threads(2 * MAX_THREADS))
        signal.signal(INTERRUPT, self._interrupt)
        threading.Thread(target=self._listen, daemon=True).start()
        await self._closed.wait()

    def _listen(self) -> None:
        """Take requests in a thread, so that a cancellation is heard while the loop is blocked."""
        while request := self._channel.receive():
            if "cancel" not in request:
                call = self._calls[request["id"]] = _Call(request)
                asyncio.run_coroutine_threadsafe(self._answer(call), self._loop)
            elif running := self._calls.get(request["cancel"]):
                running.cancelled = True
                self._loop.call_soon_threadsafe(running.cancel)
                signal.pthread_kill(threading.main_thread().ident or 0, INTERRUPT)
        self._loop.call_soon_threadsafe(self._closed.set)

    def _interrupt(self, *_: object) -> None:
        """Cancel a call that blocks the loop, right where it is."""
        call = _CALL.get()
        if call and call.cancelled and call.task and call.task is asyncio.current_task(self._loop):
            call.task = None
            raise asyncio.CancelledError

    async def _answer(self, call: _Call) -> None:
        """Carry out a request and reply. After a cancellation, the reply says that it has ended."""
        _CALL.set(call)
        try:
            try:
                call.task = asyncio.current_task()
                value = None if call.cancelled else await self._perform(call.request)
            finally:
                call.task = None
                if call.cancelled:
                    threads = map(asyncio.wrap_future, list(call.threads))
                    await asyncio.gather(*threads, return_exceptions=True)
            self._channel.send(id=call.request["id"], value=value)
        except BaseException as error:  # noqa: BLE001
            self._channel.send(id=call.request["id"], **_failure(error))
        del self._calls[call.request["id"]]

    async def _perform(self, request: Json) -> Json:
        if not (tool := self._tools.get(request["tool"])):
            raise ToolError("unavailable", "Its file no longer defines it. Send /reload.")
        if request["step"] == "check":
            return await tool.check(request["args"])
        step = tool.preview if request["step"] == "preview" else tool.run
        return await step(request["args"], _Context(request, self._channel))


def _failure(error: BaseException) -> Json:
    if isinstance(error, InvalidArguments):
        return {"invalid": error.args}
    if isinstance(error, ToolError):
        code = str(error.code) or "failed"
        return {"refusal": [code, str(error.message), str(error.recovery_action)]}
    why = f"{type(error).__name__}: {error}" if isinstance(error, Exception) else repr(error)
    trace = "".join(traceback.format_exception(error))
    return {"error": why[:MAX_TEXT], "traceback": trace[-MAX_TEXT:]}


def serve(connection: socket.socket) -> None:
    """Take on the bot's surroundings, import the source, and serve until the channel closes."""
    channel = _Channel(connection)
    if not (start := channel.receive()):
        return
    os.environ.clear()
    os.environ.update(start["environment"])
    time.tzset()
    sys.path[:] = start["path"]
    sys.stdout = sys.stderr  # The same file, but written line by line.
    logging.basicConfig(format="%(message)s", level=start["level"], handlers=[_ToBot(channel)])
    logging.captureWarnings(True)
    tools, report = importing.load(start["source"])
    channel.send(id=start["id"], value=report)
    asyncio.run(_Server(channel, tools).run())
