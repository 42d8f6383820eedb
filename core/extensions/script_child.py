"""The process that a script tool runs in. It imports nothing of Sayso's, to start fast.

The job comes as JSON on standard input and the answer leaves on standard output. Whatever the
script prints goes to standard error.
"""

import json
import os
import resource
import sys
import traceback
from contextlib import suppress
from types import CoroutineType, ModuleType
from typing import Any


def _limit(kind: int, value: int, slack: int = 0) -> None:
    """Set a resource limit within the inherited one, with the hard limit `slack` above the soft."""
    hard = resource.getrlimit(kind)[1]
    most = value + slack if hard == resource.RLIM_INFINITY else hard
    resource.setrlimit(kind, (min(value, most), min(value + slack, most)))


def _run(job: dict[str, Any]) -> Any:
    limits = job["limits"]
    _limit(resource.RLIMIT_CPU, limits["cpu_seconds"], slack=1)
    _limit(resource.RLIMIT_NOFILE, limits["open_files"])
    _limit(resource.RLIMIT_FSIZE, limits["file_mb"] << 20)
    _limit(resource.RLIMIT_CORE, 0)
    if sys.platform == "linux":
        _limit(resource.RLIMIT_DATA, limits["memory_mb"] << 20)
    sys.path += job["imports"]
    module = sys.modules["script"] = ModuleType("script")
    module.__file__ = job["path"]
    exec(compile(job["code"], job["path"], "exec"), vars(module))
    value = getattr(module, job["function"])(**job["args"])
    if isinstance(value, CoroutineType):
        import asyncio

        value = asyncio.run(value)
    return value if value is None or isinstance(value, str) else _json(value)


def _json(value: object) -> str:
    return json.dumps(value, default=str, ensure_ascii=False)


def _failure(error: BaseException, job: dict[str, Any]) -> dict[str, Any]:
    with suppress(KeyError):
        if isinstance(error, sys.modules["sayso"].ToolError):
            return {"refusal": [str(error.code), str(error.message), str(error.recovery_action)]}
    why = f"{type(error).__name__}: {error}"
    if isinstance(error, MemoryError):
        why = f"it needs more than its {job['limits']['memory_mb']} MB of memory"
    lines = [
        n for f, n in traceback.walk_tb(error.__traceback__) if f.f_globals["__name__"] == "script"
    ]
    return {"error": f"{why} (line {lines[-1]})" if lines else why}


def main() -> None:
    job = json.load(sys.stdin)
    with os.fdopen(os.dup(1), "w") as answers:
        os.dup2(2, 1)
        try:
            answer = {"value": _run(job)}
        except BaseException as error:  # noqa: BLE001
            finished = isinstance(error, SystemExit) and not error.code
            answer = {"value": None} if finished else _failure(error, job)
        json.dump(answer, answers)
    os._exit(0)  # Threads that the script left would hold up an ordinary exit.


if __name__ == "__main__":
    main()
