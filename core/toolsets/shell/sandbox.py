"""Confines a command with bubblewrap or Landlock, whichever works on this machine."""

import asyncio
import json
import os
import shlex
import shutil
import sys
import tempfile
import time
from asyncio.subprocess import STDOUT, Process
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import IO

from core import temporary
from core.errors import UserError
from core.files import paths
from core.processes import spawn
from core.processes.budget import Share
from core.runtime import Runtime
from core.settings import Setting
from core.toolsets.shell import seccomp
from core.types.results import ToolError

KINDS = ("bubblewrap", "landlock")
PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
STALE = 2 * 3600  # Longer than any command may run.
# Not all of /etc: it holds passwords and keys, which a bot that runs as root could read.
_ETC = """
    alternatives ca-certificates crypto-policies debian_version fonts gai.conf group host.conf
    hostname hosts ld.so.cache ld.so.conf ld.so.conf.d localtime magic mime.types nsswitch.conf
    os-release passwd pki/ca-trust pki/tls/certs protocols resolv.conf services ssl/cert.pem
    ssl/certs ssl/openssl.cnf timezone java* python3* ImageMagick*
"""
_SYSTEM = ("usr", "bin", "sbin", "lib", "lib32", "lib64", *(f"etc/{n}" for n in _ETC.split()))
_DEVICES = ("/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom")
_ALIASES = ".bin"  # Skills say `python` and `uv`, and Debian has neither.
_SECRETS = ".variables"  # bash reads and removes it. Anyone can see a command line.
_HOME = ".home"  # For a job with secrets, to tell what it meant to keep from its temporary files.
_GIT_IDENTITY = "[user]\nname = Sayso\nemail = sayso@localhost\n"
_GIT = {
    "GIT_CONFIG_NOSYSTEM": "1",  # git gives up on a file that it can see but not read.
    "GIT_ATTR_NOSYSTEM": "1",
    # Without this, `git status` starts a program that the repository names.
    "GIT_CONFIG_COUNT": "1",
    "GIT_CONFIG_KEY_0": "core.fsmonitor",
    "GIT_CONFIG_VALUE_0": "",
}
# Stands in for git in a command that nobody approved. git calls it too, in each submodule.
_GIT_GUARD = r"""#!{bash}
at=1
while :; do case ${{!at}} in -C) ((at += 2)) ;; --no-pager) ((at++)) ;; *) break ;; esac; done
runs='\.((alternaterefs)?command|program|driver|textconv|external|clean|smudge|process)$'
if names=$({git} "${{@:1:at-1}}" config --name-only --get-regexp "$runs" 2>/dev/null); then
  echo "The repository's settings name a program for git to run:" $names >&2
  echo 'That needs approval. To ask for it, write `command git` in place of `git`.' >&2
  exit 126
fi
# Without a protocol, a partial clone starts no program to fetch what it lacks.
GIT_ALLOW_PROTOCOL= GIT_EXEC_PATH=$HOME/bin exec {git} "$@"
"""


def _parse_kinds(text: str) -> tuple[str, ...]:
    choices = {"auto": KINDS, "none": (), **{kind: (kind,) for kind in KINDS}}
    if text.lower() not in choices:
        raise UserError(f"{text!r} is not one of {', '.join(choices)}")
    return choices[text.lower()]


SANDBOX = Setting(
    "SAYSO_SANDBOX",
    _parse_kinds,
    "auto",
    "landlock",
    "The shell's sandbox: bubblewrap, landlock, none, or auto for the first that works",
)


@dataclass(frozen=True)
class Job:
    """A command to run, and whether it may write to the workspace and use the network."""

    command: str
    cwd: Path
    env: Mapping[str, str] = field(default_factory=dict)
    writes: bool = False
    network: bool = False
    mounts: Mapping[Path, bool] = field(default_factory=dict)  # In the workspace; True if writable.
    limits: str = ""  # A line of bash that sets limits, and then runs its arguments.
    readable: tuple[Path, ...] = ()  # More to read, even in Sayso's home.
    hidden: tuple[Path, ...] = ()  # Inside those.
    programs: tuple[Path, ...] = ()  # Folders for the end of the PATH.
    secrets: Mapping[str, str] = field(default_factory=dict, repr=False)  # On no command line.
    apart: bool = False  # `cwd` takes the place of the workspace and the allowed folders.
    lost: list[str] = field(default_factory=list)  # Gets some names of what it left in `_HOME`.

    def argv(self, **defaults: str) -> list[str]:
        """Build the command line.

        `env` sets the variables, so that LD_PRELOAD and its like cannot reach the launchers.
        """
        variables = [f"{name}={value}" for name, value in {**defaults, **self.env}.items()]
        bash = shutil.which("bash", path=PATH) or "bash"
        return ["/usr/bin/env", *variables, bash, "--norc", "-c", "--", self.command]


class Sandbox:
    def __init__(self, rt: Runtime) -> None:
        self._rt = rt
        self._scratch = rt.home / "scratch"
        self._trying = asyncio.Lock()
        self._kind: str | None = None
        self.problems: list[str] = []

    async def kind(self) -> str | None:
        """Name the sandbox that works here. If none does, the next call looks again."""
        async with self._trying:
            if self._kind is None:
                self._kind = await self._find()
        return self._kind

    @asynccontextmanager
    async def start(
        self, kind: str, job: Job, share: Share | None = None
    ) -> AsyncIterator[Process]:
        """Run a job in the sandbox, with a temporary folder that is removed afterwards."""
        allowed = paths.allowed_paths(self._rt)
        if job.apart:
            allowed = replace(allowed, folders=(job.cwd,))
        if job.writes:
            require_clear_workspace(allowed)
        async with self._new_scratch() as top:
            await asyncio.to_thread(_furnish, scratch := top / "tmp", job)
            build = _bubblewrap if kind == "bubblewrap" else _landlock
            with tempfile.TemporaryFile(dir=scratch.parent, buffering=0) as plan:
                argv = await asyncio.to_thread(build, allowed, job, str(scratch), plan)
                plan.seek(0)
                async with spawn.start(
                    argv, cwd=job.cwd, stderr=STDOUT, pass_fds=[plan.fileno()], share=share
                ) as process:
                    yield process
            if job.secrets:
                job.lost.extend(await asyncio.to_thread(_some_names, scratch / _HOME))

    async def _find(self) -> str | None:
        if sys.platform != "linux" or os.uname().machine not in seccomp.MACHINES:
            self.problems = ["a sandbox needs Linux on x86-64 or 64-bit Arm"]
            return None
        for folder in await asyncio.to_thread(self._stale):
            await _remove(folder)
        problems = []
        for kind in self._rt.settings[SANDBOX]:
            if (problem := await self._try(kind)) is None:
                return kind
            problems.append(problem)
        self.problems = problems or ["SAYSO_SANDBOX is none"]
        return None

    async def _try(self, kind: str) -> str | None:
        """Run `true` in one kind of sandbox, and return why that failed, or None if it worked."""
        trial = Job("true", paths.folders(self._rt)[0])
        try:
            async with self.start(kind, trial) as process, asyncio.timeout(20):
                said = (await process.communicate())[0].decode(errors="replace").strip()
        except ToolError as error:
            if error.code in ("busy", "out_of_memory"):
                raise  # That says nothing about the sandbox.
            return f"{kind} is not installed"
        except TimeoutError:
            return f"{kind} did not start in time"
        return (said or f"{kind} failed") if process.returncode else None

    @asynccontextmanager
    async def _new_scratch(self) -> AsyncIterator[Path]:
        await asyncio.to_thread(self._scratch.mkdir, mode=0o700, exist_ok=True)
        async with temporary.folder(self._scratch.resolve()) as scratch:
            try:
                yield scratch
            finally:
                await asyncio.shield(_remove(scratch))

    def _stale(self) -> list[Path]:
        """List the temporary folders that crashes left, and that the clean-up could not remove."""
        with suppress(FileNotFoundError):
            return [
                one for one in self._scratch.iterdir() if time.time() - one.stat().st_mtime > STALE
            ]
        return []


def _furnish(scratch: Path, job: Job) -> None:
    scratch.mkdir()
    (scratch / ".gitconfig").write_text(_GIT_IDENTITY)
    if not job.writes and (git := shutil.which("git", path=PATH)):
        (guard := scratch / "bin/git").parent.mkdir()
        guard.write_text(_GIT_GUARD.format(bash=shutil.which("bash", path=PATH), git=git))
        guard.chmod(0o700)
    if job.writes and (python := shutil.which("python3", path=PATH)):
        (scratch / _ALIASES).mkdir()
        (scratch / _ALIASES / "python").symlink_to(python)
        if job.secrets or not any(os.path.lexists(folder / "uv") for folder in job.programs):
            source = Path(__file__).with_name("uv.py").read_text("utf-8")
            (uv := scratch / _ALIASES / "uv").write_text(f"#!{python}\n{source}", "utf-8")
            uv.chmod(0o700)
    if job.secrets:
        (scratch / _HOME).mkdir()
        lines = [f"export {name}={shlex.quote(value)}" for name, value in job.secrets.items()]
        (scratch / _SECRETS).write_text("\n".join(['rm -- "$BASH_ENV"; unset BASH_ENV', *lines]))


def _some_names(folder: Path) -> list[str]:
    with suppress(OSError):  # The command may have removed or closed it.
        if not folder.is_symlink():
            with os.scandir(folder) as found:
                return sorted(entry.name for entry in islice(found, 5))
    return []


def require_clear_workspace(allowed: paths.AllowedPaths) -> None:
    """Refuse a command that writes if one of Sayso's own paths is in the workspace.

    Hiding the path is not enough: a command could create it, or move its folder to uncover it.
    """
    for place in allowed.protected:
        if place.is_relative_to(allowed.folders[0]):
            raise ToolError(
                "protected",
                f"{place} belongs to Sayso and is in the workspace, so commands may only read.",
                "The owner can move it, and start Sayso from a folder outside the workspace.",
            )


async def _remove(folder: Path) -> None:
    try:
        await asyncio.to_thread(shutil.rmtree, folder)
    except (OSError, RecursionError):  # A command left read-only or very deep folders.
        await spawn.run(["sh", "-c", 'chmod -R u+rwx "$0"; rm -rf "$0"', folder])


def _readable(allowed: paths.AllowedPaths) -> list[Path]:
    """List what a command may read besides the workspace.

    Allowed folders inside the workspace are left out, since a command could swap them for links.
    """
    workspace, *listed = allowed.folders
    system = [path for pattern in _SYSTEM for path in Path("/").glob(pattern)]
    listed = [one for one in listed if not (one.is_relative_to(workspace) or allowed.protects(one))]
    return system + listed


def _inner_argv(job: Job, temporary: str) -> list[str]:
    """Build the command line that runs inside the sandbox, with a clean environment."""
    session = spawn.environment()
    kept: dict[str, str] = {
        name: session[name] for name in ("LANG", "TZ", "USER") if name in session
    }
    kept |= {"HOME": temporary, "GIT_CONFIG_GLOBAL": f"{temporary}/.gitconfig"}
    if job.secrets:
        kept |= {"HOME": f"{temporary}/{_HOME}", "BASH_ENV": f"{temporary}/{_SECRETS}"}
    # The real uv gets no secrets, since files in the workspace tell it where to fetch code.
    aliases = f"{temporary}/{_ALIASES}"
    first = [aliases, PATH] if job.secrets else [PATH, aliases]
    longer = ":".join([*first, *map(str, job.programs)])
    path = longer if job.writes else f"{temporary}/bin:{PATH}"
    env, *rest = job.argv(**kept, **_GIT, PATH=path, TMPDIR=temporary)
    limits = [env, "-i", f"PATH={PATH}", "bash", "--norc", "-c", job.limits, "bash"]
    return [*(limits if job.limits else []), env, "-i", *rest]


def _bubblewrap(
    allowed: paths.AllowedPaths, job: Job, temporary: str, plan: IO[bytes]
) -> list[str]:
    # Without the host's network, sockets reach only a loopback of the command's own.
    plan.write(seccomp.program(internet=True))
    workspace, readable = allowed.folders[0], _readable(allowed)
    mounts = {path: ["--ro-bind-try", str(path)] for path in readable}
    # On bubblewrap's own root, which is in memory, `df /` would say that the disk is empty.
    (root := Path(temporary).with_name("root")).mkdir()
    mounts[Path("/")] = ["--bind", str(root)]
    read_only = [Path("/dev"), Path("/")]
    exposed = [
        place
        for place in allowed.protected
        if not allowed.protects(place.parent) and place not in job.readable
        if any(map(place.is_relative_to, [workspace, *readable]))
    ]
    mounts |= {path: ["--ro-bind-try", str(path)] for path in job.readable}
    for place in (*exposed, *job.hidden):
        if place.is_dir():
            mounts[place] = ["--tmpfs"]
            read_only.append(place)
        elif place.exists():
            mounts[place] = ["--ro-bind", "/dev/null"]
    mounts[workspace] = ["--bind" if job.writes else "--ro-bind", str(workspace)]
    mounts |= {
        path: ["--bind" if rw else "--ro-bind", str(path)] for path, rw in job.mounts.items()
    }
    mounts |= {Path("/proc"): ["--proc"], Path("/dev"): ["--dev"]}
    mounts |= {Path(name): ["--bind", temporary] for name in ("/tmp", "/dev/shm")}
    return [
        *("bwrap", "--seccomp", str(plan.fileno())),
        *("--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL"),
        *(["--share-net"] if job.network else []),
        *(word for path in sorted(mounts) for word in (*mounts[path], str(path))),
        *(word for path in read_only for word in ("--remount-ro", str(path))),
        *("--chdir", str(job.cwd), "--", *_inner_argv(job, "/tmp")),
    ]


def landlock_stops_signals() -> bool:
    """Tell whether Landlock keeps a command from ending the processes that watch over it."""
    from core.toolsets.shell import landlock

    return landlock.libc("syscall", landlock.CREATE_RULESET, None, 0, 1) >= 6


def _landlock(allowed: paths.AllowedPaths, job: Job, temporary: str, plan: IO[bytes]) -> list[str]:
    from core.toolsets.shell import landlock

    workspace = allowed.folders[0]
    readable = [
        part
        for path in (workspace, *_readable(allowed))
        for part in _unprotected_parts(path, allowed)
    ]
    but_hidden = replace(allowed, protected=job.hidden)
    readable += [part for path in job.readable for part in _unprotected_parts(path, but_hidden)]
    rules = {
        "readable": ["/proc", *map(str, readable)],
        "writable": [*_DEVICES, temporary, *([str(workspace)] if job.writes else [])],
        "seccomp": seccomp.number("seccomp"),
        "filter": seccomp.program(internet=job.network, supervised=tuple(landlock.CALLS)).hex(),
        "calls": {seccomp.number(call): call for call in landlock.CALLS},
    }
    plan.write(json.dumps(rules).encode())
    return [
        sys.executable,
        "-IS",
        landlock.__file__,
        str(plan.fileno()),
        *_inner_argv(job, temporary),
    ]


def _unprotected_parts(path: Path, allowed: paths.AllowedPaths) -> Iterator[Path]:
    """Yield the parts of a path that are not protected.

    Landlock cannot exclude part of an allowed folder, so that part's siblings are allowed instead.
    """
    if not any(place != path and place.is_relative_to(path) for place in allowed.protected):
        yield path
        return
    with suppress(PermissionError, FileNotFoundError):
        for entry in path.iterdir():
            if not entry.is_symlink() and not allowed.protects(entry):
                yield from _unprotected_parts(entry, allowed)
