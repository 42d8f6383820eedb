"""Where tools may go: the workspace and the folders that the owner lists.

`resolve` decides whether a path is allowed. Anything can change after that, so a resolved path is
opened with `open_file` or `open_folder`, which follow no link at all. These functions block.
"""

from __future__ import annotations

import errno
import os
import re
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, Literal

from core.errors import ToolError, UserError
from core.settings import Setting

if TYPE_CHECKING:  # A search's own process imports this module, and needs no database.
    from core.runtime import Runtime

ARTIFACT = "artifact:"
_KERNEL = (Path("/proc"), Path("/sys"), Path("/dev"))
# O_PATH passes through folders that may be entered but not listed.
_STEP = getattr(os, "O_PATH", os.O_RDONLY) | os.O_DIRECTORY | os.O_NOFOLLOW
Kind = Literal["file", "folder", "any", "new"]  # What a tool wants a path to be.


class BadPath(ToolError):
    """A path leads nowhere that the tool can use. A model is then shown the nearest that does."""

    def __init__(self, code: str, name: str, kind: Kind, problem: str, advice: str = "") -> None:
        super().__init__(code, f"{name} {problem}.", advice)
        self.name, self.kind = name, kind


def _parse_folders(text: str) -> tuple[Path, ...]:
    names = (name.strip().strip("\"'") for name in re.split(r"[,;\n]|:(?=[/~])", text))
    return tuple(_parse_folder(name) for name in names if name)


def _parse_folder(name: str) -> Path:
    path = Path(os.path.expanduser(name))  # noqa: PTH111  Path's raises for an unknown user.
    if not path.is_absolute():
        raise UserError(f"{name!r} must start with / or ~/")
    if not os.path.isdir(path):  # noqa: PTH112  Path's raises where permission is lacking.
        raise UserError(f"{name!r} is not a folder that Sayso can reach")
    path = path.resolve()
    if any(path.is_relative_to(other) or other.is_relative_to(path) for other in _KERNEL):
        raise UserError(f"{name!r} would expose devices and other processes; list narrower folders")
    return path


FOLDERS = Setting(
    "SAYSO_FOLDERS",
    _parse_folders,
    "",
    "/srv/notes,~/Documents",
    "Folders that tools may use besides the workspace, separated by commas",
)


@dataclass(frozen=True)
class AllowedPaths:
    """The folders that tools may use, the workspace first, and Sayso's own protected paths."""

    folders: tuple[Path, ...]
    protected: tuple[Path, ...]

    def protects(self, path: Path) -> bool:
        """Tell whether a path is Sayso's own. The workspace is not, although the home holds it."""
        workspace = self.folders[0]
        at_work = path.is_relative_to(workspace)
        # Some file systems ignore letter case.
        name = f"{path}/".casefold()
        return any(
            name.startswith(f"{place}/".casefold())
            and not (at_work and workspace.is_relative_to(place))
            for place in self.protected
        )

    def may_show(self, folder: Path) -> bool:
        """Tell whether a folder that the owner chose, such as a skill's, can be added to a sandbox.

        It must not hold Sayso's own files, nor lie where a command could swap it for a link.
        """
        inner = (place for place in (*self.protected, self.folders[0]) if place != folder)
        at_work = folder.is_relative_to(self.folders[0])
        return not at_work and not any(place.is_relative_to(folder) for place in inner)

    def shown(self, path: Path) -> str:
        workspace = self.folders[0]
        return str(path.relative_to(workspace) if path.is_relative_to(workspace) else path)


def allowed_paths(rt: Runtime) -> AllowedPaths:
    return rt.shared(_build_fence)


def _build_fence(rt: Runtime) -> AllowedPaths:
    return AllowedPaths(
        tuple(dict.fromkeys((rt.workspace.resolve(), *rt.settings[FOLDERS]))), rt.own_paths()
    )


def folders(rt: Runtime) -> tuple[Path, ...]:
    """List the allowed folders, the workspace first."""
    return allowed_paths(rt).folders


def shown(rt: Runtime, path: Path) -> str:
    """Name a resolved path for people and models. One in the workspace is shown as relative."""
    return allowed_paths(rt).shown(path)


def absolute(rt: Runtime, name: str) -> Path:
    """Make a path absolute, without following links or checking that it is allowed."""
    in_home = name == "~" or name.startswith("~/")
    return Path.home() / name[2:] if in_home else folders(rt)[0] / name


def resolve(rt: Runtime, path: str | Path, kind: Kind = "file") -> Path:
    """Resolve a path, which need not exist. Raises ToolError unless tools may use it."""
    name, allowed = str(path), allowed_paths(rt)
    if (clean := re.sub(r"[\x00-\x1f\ud800-\udfff]", "", name)) != name:
        error = ToolError("bad_path", f"{name!r} has a control character in it.")
        raise error.meaning(name, [clean or "."])
    real = Path(os.path.realpath(absolute(rt, name)))
    if not any(real.is_relative_to(folder) for folder in allowed.folders):
        others = "".join(f", or in {folder}" for folder in allowed.folders[1:])
        advice = f"Use a path relative to the workspace{others}. SAYSO_FOLDERS lists more folders."
        problem = "is outside the workspace and the allowed folders"
        raise BadPath("outside_workspace", name, kind, problem, advice)
    if allowed.protects(real):
        raise ToolError("protected", f"{name} is part of Sayso itself, which no tool may reach.")
    return real


def locate(rt: Runtime, name: str, kind: Kind = "file") -> tuple[Path, str, str]:
    """Find a file or an `artifact:ID` to read, and return its path, its name and its ref."""
    if not name.startswith(ARTIFACT):
        path = resolve(rt, name, kind)
        return path, shown(rt, path), f"file:{shown(rt, path)}"
    if artifact := rt.artifacts.find(name.removeprefix(ARTIFACT)):
        return artifact.resolve(), name, ARTIFACT + artifact.name
    raise ToolError("not_found", f"There is no {name}. It may have expired.")


@contextmanager
def open_folder(path: Path, *, create: bool = False) -> Iterator[int]:
    """Open a resolved folder for use as a `dir_fd`, following no link on the way."""
    current = os.open(path.anchor, _STEP)
    try:
        for part in path.parts[1:]:
            if create:
                with suppress(FileExistsError):
                    os.mkdir(part, dir_fd=current)
            parent, current = current, os.open(part, _STEP, dir_fd=current)
            os.close(parent)
        yield current
    finally:
        os.close(current)


@contextmanager
def entries(path: Path) -> Iterator[Iterator[os.DirEntry[str]]]:
    """List a folder whose path is already resolved."""
    with open_folder(path) as folder:
        number = os.open(".", os.O_RDONLY, dir_fd=folder)
    try:
        with os.scandir(number) as found:
            yield found
    finally:
        os.close(number)


def open_file(path: Path) -> BinaryIO:
    """Open a resolved path for reading. Raises OSError unless it is an ordinary file."""
    with open_folder(path.parent) as folder:
        # Check before opening, which has side effects on some devices, and again afterwards in case
        # the file was swapped.
        _require_ordinary(os.stat(path.name, dir_fd=folder, follow_symlinks=False))
        flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY
        number = os.open(path.name, flags, dir_fd=folder)
    try:
        _require_ordinary(os.fstat(number))
    except OSError:
        os.close(number)
        raise
    return os.fdopen(number, "rb")


def _require_ordinary(status: os.stat_result) -> None:
    if stat.S_ISDIR(status.st_mode):
        raise OSError(errno.EISDIR, "it is a folder")
    if not stat.S_ISREG(status.st_mode):
        raise OSError(errno.EINVAL, "it is a link, pipe, socket or device, not an ordinary file")


@contextmanager
def as_tool_errors(name: str, kind: Kind = "file") -> Iterator[None]:
    """Turn the system's errors about the path with this name into typed failures."""
    try:
        yield
    except FileNotFoundError:
        advice = "Look for it with list_files or find_files."
        raise BadPath("not_found", name, kind, "does not exist", advice) from None
    except IsADirectoryError:
        raise BadPath("not_a_file", name, kind, "is a folder", "Name a file in it.") from None
    except NotADirectoryError:
        problem = "is not a folder, or lies under something that is not"
        raise BadPath("not_a_folder", name, kind, problem) from None
    except OSError as error:
        raise ToolError("file_error", f"Cannot use {name}: {error.strerror or error}.") from None
