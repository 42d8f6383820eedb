"""Running a function in a process of its own, with limits on time and memory.

A regex or a document parser can spin or swell on its input, and a thread cannot be stopped. The
libraries that the function imports also leave memory with it.
"""

import json
import os
import pickle
import resource
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Any, TypeVar

from core.text import one_line
from core.types.results import ToolError

T = TypeVar("T")
MEMORY = 400 * 2**20
SECONDS = 60
AT_ONCE = 2
POLL_SECONDS = 0.1
# This limit protects the machine's memory, so all Runtimes in the process share it.
_slots = threading.BoundedSemaphore(AT_ONCE)
_cancelled: ContextVar[threading.Event | None] = ContextVar("cancelled", default=None)


@contextmanager
def stoppable() -> Iterator[None]:
    """When this block exits or is cancelled, end the processes that its threads started."""
    cancelled = threading.Event()
    token = _cancelled.set(cancelled)
    try:
        yield
    finally:
        cancelled.set()
        _cancelled.reset(token)


def run_isolated(function: Callable[..., T], *args: object, fds: tuple[int, ...] = ()) -> T:
    """Call `function` in a new process and return its result. Blocks.

    The function must be defined at a module's top level and return JSON data. It may raise
    ToolError.
    """
    with _slot(), tempfile.TemporaryFile() as job:
        pickle.dump((function, args), job)
        job.seek(0)
        with subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=job,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            pass_fds=fds,
            env={"PYTHONPATH": os.pathsep.join(sys.path), "PYTHONUTF8": "1"},
        ) as child:
            try:
                output, errors = _wait_for(child)
            finally:
                child.kill()
    if child.returncode:
        cause = one_line(errors.decode(errors="replace").strip().rpartition("\n")[2], 200)
        raise ToolError("failed", f"The work ended early: {cause or 'it hit a limit'}.")
    answer = json.loads(output)
    if "error" in answer:
        raise ToolError(*answer["error"])
    value: T = answer["value"]
    return value


@contextmanager
def _slot() -> Iterator[None]:
    for _ in _poll(5 * SECONDS):
        if _slots.acquire(timeout=POLL_SECONDS):
            break
    else:
        raise ToolError("busy", "Too many other files are being worked on. Try again later.")
    try:
        yield
    finally:
        _slots.release()


def _wait_for(child: "subprocess.Popen[bytes]") -> tuple[bytes, bytes]:
    for _ in _poll(SECONDS):
        with suppress(subprocess.TimeoutExpired):
            return child.communicate(timeout=POLL_SECONDS)
    raise ToolError("too_slow", f"This was stopped after {SECONDS} seconds.")


def _poll(seconds: float) -> Iterator[None]:
    """Yield until `seconds` have passed. Raises ToolError once the `stoppable` block has exited."""
    cancelled, deadline = _cancelled.get(), time.monotonic() + seconds
    while time.monotonic() < deadline:
        if cancelled and cancelled.is_set():
            raise ToolError("stopped", "This was stopped.")
        yield


def _serve() -> None:
    """Run in the child: set the limits, call the function from stdin and print its answer."""
    output, sys.stdout = sys.stdout, sys.stderr
    # The limit on processor time also ends a child whose parent was killed.
    resource.setrlimit(resource.RLIMIT_CPU, (SECONDS, SECONDS))
    if sys.platform == "linux":
        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY))
    function, args = pickle.load(sys.stdin.buffer)
    answer: dict[str, Any]
    try:
        answer = {"value": function(*args)}
    except ToolError as error:
        answer = {"error": [error.code, error.message, error.recovery_action]}
    except MemoryError:
        answer = {"error": ["too_large", f"This needs more than {MEMORY >> 20} MB of memory."]}
    json.dump(answer, output)


if __name__ == "__main__":
    _serve()
