"""Start each life of the bot by forking a process that has done its imports, and nothing else.

Imports are most of the cost of a life, and touch neither the home nor the network.
"""

import asyncio
import contextlib
import gc
import importlib
import os
import signal
import sys
from pathlib import Path

PACKAGES = (
    "bot.commands",
    "bot.slack",
    "bot.telegram",
    "core.toolsets",
    "core.toolsets.files",
    "jobs",
)
MODULES = (
    "bot.cli.commands.run",
    "sayso",
    "core.models.completions",
    "core.models.stream",
)
LIBRARIES = ("httpcore", "anyio._backends._asyncio")


class ForkedBot:
    """As much of `tests.standins.process.Bot` as the run needs."""

    def __init__(self, env: dict[str, str], cwd: Path, log: Path) -> None:
        self._env, self._cwd, self._log = env, cwd, log
        self._parent: asyncio.subprocess.Process | None = None
        self._ended: asyncio.Task[bytes] | None = None

    @property
    def running(self) -> bool:
        return bool(self._ended and not self._ended.done())

    async def start(self) -> None:
        if not self._parent:
            with self._log.open("ab") as log:
                pipes = {"stdin": asyncio.subprocess.PIPE, "stdout": asyncio.subprocess.PIPE}
                self._parent = await asyncio.create_subprocess_exec(
                    sys.executable,
                    "-m",
                    __name__,
                    env=self._env,
                    cwd=self._cwd,
                    stderr=log,
                    **pipes,
                )
        self._parent.stdin.write(b"\n")
        self._pid = int(await self._parent.stdout.readline())
        self._ended = asyncio.create_task(self._parent.stdout.readline())

    async def kill(self) -> None:
        if self.running:
            with contextlib.suppress(ProcessLookupError):
                os.kill(self._pid, signal.SIGKILL)
            await self._ended
            await asyncio.sleep(0.02)  # Lets the stand-ins see the sockets close.

    async def stop(self) -> None:
        await self.kill()
        if self._parent:
            self._parent.stdin.close()
            await self._parent.wait()


def serve() -> None:
    """For each line of input, fork a bot. Print its id, and another line once it has ended."""
    from bot.cli import main
    from core.modules import modules_in

    gc.disable()
    for name in (*MODULES, *LIBRARIES):
        importlib.import_module(name)
    for package in PACKAGES:
        modules_in(package)
    gc.freeze()  # Or each bot would copy every page in looking for garbage.
    gc.enable()
    while sys.stdin.readline():
        if not (pid := os.fork()):
            os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
            os.dup2(2, 1)
            sys.argv[1:] = ["run"]
            sys.exit(main())
        print(pid, flush=True)
        print(os.waitpid(pid, 0)[1], flush=True)


if __name__ == "__main__":
    serve()
