"""The one way to start a child process.

A child inherits no secrets, and it ends with all of its descendants when it exits, times out or is
cancelled, or when Sayso dies. Use `run` for a result, `start` for streams, and `detach` for a
program that is meant to outlive Sayso. A program that is absent raises ToolError `not_installed`.
"""

import asyncio
import os
import shutil
import signal
import subprocess
import sys
import threading
from asyncio.subprocess import DEVNULL, PIPE, Process, SubprocessStreamProtocol
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from core.types.results import ToolError

Argv = Sequence[str | Path]
Env = Mapping[str, str] | None

REAPER = Path(__file__).with_name("reaper.py")
CHUNK = 2**16
END_TIMEOUT = 6.0  # Longer than the reaper's GIVE_UP.
INHERITED = (
    *("PATH", "HOME", "USER", "LOGNAME", "LANG", "LC_ALL", "TZ", "TMPDIR"),
    *("SSL_CERT_FILE", "SSL_CERT_DIR"),
    *("DISPLAY", "WAYLAND_DISPLAY", "XAUTHORITY", "DBUS_SESSION_BUS_ADDRESS"),
    *("XDG_RUNTIME_DIR", "XDG_CONFIG_HOME", "XDG_CURRENT_DESKTOP", "XDG_SESSION_ID"),
)


@dataclass(frozen=True)
class Finished:
    code: int  # 128 + N after signal N, as in a shell.
    stdout: bytes
    stderr: bytes
    timed_out: bool = False
    truncated: bool = False  # `stdout` reached the limit, and the program was ended there.

    @property
    def text(self) -> str:
        return self.stdout.decode(errors="replace")

    @property
    def errors(self) -> str:
        return self.stderr.decode(errors="replace").strip()


def environment(extra: Env = None) -> dict[str, str]:
    """Build a child's environment from a few harmless variables and `extra`.

    `extra` must never come from a model.
    """
    inherited = {name: os.environ[name] for name in INHERITED if name in os.environ}
    return {"PATH": os.defpath, "LANG": "C.UTF-8", **inherited, **(extra or {})}


def _under_reaper(argv: Argv) -> list[str]:
    """Wrap `argv` so that it runs under the reaper, which watches this process."""
    return [sys.executable, "-IS", str(REAPER), str(os.getpid()), *map(str, argv)]


@asynccontextmanager
async def start(
    argv: Argv,
    *,
    cwd: Path | None = None,
    env: Env = None,
    stdin: int = DEVNULL,
    stdout: int = PIPE,
    stderr: int = PIPE,
    pass_fds: Sequence[int] = (),
    line_limit: int = CHUNK,
) -> AsyncIterator[Process]:
    """Start a program, and end it when the block exits.

    Never call `kill` on the process: that would hit the reaper and leave the program running.
    """
    variables = environment(env)
    _require(argv[0], cwd, variables)
    loop = asyncio.get_running_loop()
    exited = asyncio.Event()

    class Protocol(SubprocessStreamProtocol):
        def process_exited(self) -> None:  # `Process.wait` also waits for unread pipes.
            super().process_exited()
            exited.set()

    transport, protocol = await loop.subprocess_exec(
        lambda: Protocol(line_limit, loop),
        *_under_reaper(argv),
        cwd=cwd,
        env=variables,
        stdin=stdin,
        stdout=stdout,
        stderr=stderr,
        pass_fds=pass_fds,
        start_new_session=True,
    )

    async def end() -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(exited.wait(), END_TIMEOUT)
        transport.close()

    try:
        yield Process(transport, protocol, loop)
    finally:
        if not exited.is_set():
            with suppress(ProcessLookupError):
                # Not `terminate`, which may reap the child behind asyncio's back.
                os.kill(transport.get_pid(), signal.SIGTERM)
        await asyncio.shield(end())


async def run(
    argv: Argv,
    *,
    seconds: float = 30,
    cwd: Path | None = None,
    env: Env = None,
    stdin: bytes = b"",
    limit: int = 2**20,
) -> Finished:
    """Run for at most `seconds`, keeping the first `limit` bytes of output and the last errors."""
    out, errors = bytearray(), bytearray()
    timed_out = False

    async def keep_errors(stream: asyncio.StreamReader) -> None:
        while chunk := await stream.read(CHUNK):
            errors.extend(chunk)
            del errors[:-CHUNK]

    async with start(argv, cwd=cwd, env=env, stdin=PIPE if stdin else DEVNULL) as process:
        assert process.stdout
        assert process.stderr
        if process.stdin:
            process.stdin.write(stdin)
            process.stdin.close()
        reading = asyncio.create_task(keep_errors(process.stderr))
        try:
            async with asyncio.timeout(seconds):
                while len(out) <= limit and (chunk := await process.stdout.read(CHUNK)):
                    out.extend(chunk)
                if len(out) <= limit:
                    await reading
                    await process.wait()
        except TimeoutError:
            timed_out = True
        finally:
            reading.cancel()
    code = -1 if process.returncode is None else process.returncode
    return Finished(code, bytes(out[:limit]), bytes(errors), timed_out, len(out) > limit)


async def detach(argv: Argv, *, cwd: Path | None = None, env: Env = None) -> int:
    """Start a program that outlives Sayso, with no input or output, and give its pid."""
    variables = environment(env)
    _require(argv[0], cwd, variables)

    def launch() -> int:
        process = subprocess.Popen(
            argv,
            cwd=cwd,
            env=variables,
            stdin=DEVNULL,
            stdout=DEVNULL,
            stderr=DEVNULL,
            start_new_session=True,
        )
        threading.Thread(target=process.wait, daemon=True).start()  # Leaves no zombie.
        return process.pid

    return await asyncio.to_thread(launch)


def _require(program: str | Path, cwd: Path | None, variables: Mapping[str, str]) -> None:
    name = Path(cwd or "", program).absolute() if os.sep in str(program) else program
    if not shutil.which(name, path=variables["PATH"]):
        raise ToolError(
            "not_installed",
            f"{program} is not installed, or is not executable.",
            "Check the name, or ask the owner to install it.",
        )
