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
GLANCE = 0.1
# Memory is the machine's, so this limit is the process's and not a Runtime's.
_slots = threading.BoundedSemaphore(AT_ONCE)
_left: ContextVar[threading.Event | None] = ContextVar("left", default=None)


@contextmanager
def stoppable() -> Iterator[None]:
    """Leaving this block, as when it is cancelled, ends the processes that its threads started."""
    left = threading.Event()
    token = _left.set(left)
    try:
        yield
    finally:
        left.set()
        _left.reset(token)


def run_apart(function: Callable[..., T], *args: object, fds: tuple[int, ...] = ()) -> T:
    """Blocks. `function` is a module's own, returns JSON data, and may raise ToolError."""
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
    for _ in _glances(5 * SECONDS):
        if _slots.acquire(timeout=GLANCE):
            break
    else:
        raise ToolError("busy", "Too many other files are being worked on. Try again later.")
    try:
        yield
    finally:
        _slots.release()


def _wait_for(child: "subprocess.Popen[bytes]") -> tuple[bytes, bytes]:
    for _ in _glances(SECONDS):
        with suppress(subprocess.TimeoutExpired):
            return child.communicate(timeout=GLANCE)
    raise ToolError("too_slow", f"This was stopped after {SECONDS} seconds.")


def _glances(seconds: float) -> Iterator[None]:
    """Goes on until the time is up, and raises once nobody waits for the result."""
    left, deadline = _left.get(), time.monotonic() + seconds
    while time.monotonic() < deadline:
        if left and left.is_set():
            raise ToolError("stopped", "This was stopped.")
        yield


def _serve() -> None:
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
