"""Running a user's blocking code, which may exit or never return."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

from core.types.results import ToolError

T = TypeVar("T")
MAX_THREADS = 32
_NAME = "A user's code"


class Exited(Exception):
    """Stands for SystemExit and its kin, which would end the event loop."""


async def in_thread(function: Callable[[], T], *, interrupt: bool = False) -> T:
    """Call a function in a new thread, so that a stuck one blocks neither the pool nor the exit.

    With `interrupt`, cancelling ends the code at its next line of Python.
    """
    if sum(thread.name == _NAME for thread in threading.enumerate()) >= MAX_THREADS:
        raise ToolError("busy", f"{MAX_THREADS} Python tools are still running.", "Try later.")
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()

    def work() -> None:
        try:
            future.set_result(function())
        except BaseException as error:  # noqa: BLE001
            future.set_exception(as_exception(error))

    thread = threading.Thread(target=work, name=_NAME, daemon=True)
    thread.start()
    try:
        return await asyncio.wrap_future(future)
    finally:
        if interrupt and not future.done():
            import ctypes

            ident = ctypes.c_ulong(thread.ident or 0)
            ctypes.pythonapi.PyThreadState_SetAsyncExc(ident, ctypes.py_object(SystemExit))


def as_exception(error: BaseException) -> Exception:
    """Make an error safe for a future. SystemExit, its kin and StopIteration become Exited."""
    if isinstance(error, Exception) and not isinstance(error, StopIteration):
        return error
    return Exited(repr(error)).with_traceback(error.__traceback__)
