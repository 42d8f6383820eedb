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
from collections.abc import Callable
from typing import Any, TypeVar

from core.text import one_line
from core.tools.results import ToolError

T = TypeVar("T")
MEMORY = 400 * 2**20
SECONDS = 60


def run_apart(function: Callable[..., T], *args: object, fds: tuple[int, ...] = ()) -> T:
    """Blocks. `function` is a module's own, returns JSON data, and may raise ToolError."""
    try:
        child = subprocess.run(
            [sys.executable, "-P", "-m", __name__],
            input=pickle.dumps((function, args)),
            capture_output=True,
            timeout=SECONDS,
            pass_fds=fds,
            env={"PYTHONPATH": os.pathsep.join(sys.path), "PYTHONUTF8": "1"},
        )
    except subprocess.TimeoutExpired:
        raise ToolError("too_slow", f"This was stopped after {SECONDS} seconds.") from None
    if child.returncode:
        cause = one_line(child.stderr.decode(errors="replace").strip().rpartition("\n")[2], 200)
        raise ToolError("failed", f"The work ended early: {cause or 'it hit a limit'}.")
    answer = json.loads(child.stdout)
    if "error" in answer:
        raise ToolError(*answer["error"])
    value: T = answer["value"]
    return value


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
