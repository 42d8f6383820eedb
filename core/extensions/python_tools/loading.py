"""Finding Python tools: the files in `tools/`, and installed packages' entry points."""

import asyncio
import importlib
import inspect
import re
import sys
import traceback
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

from core.errors import Problem, UserError
from core.extensions.names import digest, entries
from core.extensions.python_tools.adapter import adapt
from core.extensions.python_tools.threads import Exited, in_thread
from core.runs.hooks import Hooks
from core.runtime import Runtime
from core.settings import Setting
from core.text import did_you_mean, one_line
from core.times import parse_duration, show_duration
from core.tools.registry import Registry
from core.tools.tool import Tool
from sayso._api import MARK, Declared

ENTRY_POINTS = "sayso.tools"
IMPORT_TIMEOUT = Setting(
    "SAYSO_IMPORT_TIMEOUT", parse_duration, "10s", "30s", "How long a Python tool may take to load"
)


@dataclass(frozen=True)
class Source:
    """A file or an entry point that tools are loaded from."""

    name: str
    group: str
    version: str
    path: str  # The file of its code, for finding the line of an error.
    load: Callable[[], Any] = field(compare=False)


@dataclass
class Loaded:
    about: str = ""
    tools: list[Tool] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)


class PythonTools:
    def __init__(self, rt: Runtime) -> None:
        self._rt = rt
        self._loaded: dict[Source, Loaded] = {}
        self._names: list[str] = []

    async def reload(self) -> list[Problem]:
        """Load and register the tools. An unchanged file that loaded well is not run again."""
        sources, problems = await asyncio.to_thread(_files, self._rt.home / "tools")
        sources += await asyncio.to_thread(_packages)
        healthy = {source: old for source, old in self._loaded.items() if not old.problems}
        self._loaded = {s: healthy.get(s) or await self._import(s) for s in sources}
        self._rt.shared(Registry).remove(self._names)
        self._names = []
        for source, loaded in self._loaded.items():
            problems += loaded.problems
            for tool in loaded.tools:
                try:
                    self._add(tool, loaded.about)
                except UserError as error:
                    problems.append(Problem(source.name, str(error)))
        return problems

    async def _import(self, source: Source) -> Loaded:
        seconds = self._rt.settings[IMPORT_TIMEOUT]
        try:
            async with asyncio.timeout(seconds) as limit:
                return await in_thread(partial(_load, source), interrupt=True)
        except Exception as error:  # noqa: BLE001
            if not limit.expired():
                return Loaded(problems=[_problem(source, error)])
        why = (
            f"It was still loading after {show_duration(seconds)}. "
            f"Move slow work into the function, or raise {IMPORT_TIMEOUT.name}."
        )
        return Loaded(problems=[Problem(source.name, why)])

    def _add(self, tool: Tool, about: str) -> None:
        registry, values = self._rt.shared(Registry), self._rt.settings.values
        for need in tool.policy.needs:
            if need.isupper():
                lack = None if need in values else f"Set {need} in .env, and restart."
                registry.need(need, partial(_constant, lack))
            elif need not in registry.services:
                raise UserError(
                    f"{tool.name} needs {need!r}, which is neither a setting in capitals nor a "
                    f"service.{did_you_mean(need, registry.services)}"
                )
        if not re.fullmatch(r"[\w-]{1,40}", tool.group) or tool.group == "mcp":
            raise UserError(f"{tool.group!r} cannot be a group. Use letters, digits and _.")
        about = registry.groups.get(tool.group, about or tool.name.replace("_", " "))
        registry.add(tool.group, about, [tool])
        self._names.append(tool.name)


def install(rt: Runtime) -> None:
    rt.settings.declare(IMPORT_TIMEOUT)
    rt.shared(Hooks).reloaders.append(PythonTools(rt).reload)


def _constant(lack: str | None) -> str | None:
    return lack


def _files(folder: Path) -> tuple[list[Source], list[Problem]]:
    """List the tool files. Those that start with `_` are helpers, and count in every version."""
    code: dict[Path, bytes] = {}
    paths, problems = entries(folder)
    for path in paths:
        try:
            if path.suffix.lower() == ".py" and not path.is_dir():
                code[path] = path.read_bytes()
        except OSError as error:
            problems.append(Problem(f"tools/{path.name}", f"It cannot be read: {error.strerror}."))
    helpers = digest(*(text for path, text in code.items() if path.name.startswith("_")))
    package = f"sayso_tools_{digest(bytes(folder), helpers.encode())}"
    return [
        Source(
            f"tools/{path.name}",
            re.sub(r"\W+", "_", path.stem.lower())[:40],
            digest(text, helpers.encode()),
            str(path),
            partial(_execute, package, path, text),
        )
        for path, text in code.items()
        if not path.name.startswith("_")
    ], problems


def _packages() -> list[Source]:
    from importlib import metadata

    return [
        Source(f"The package {d.name}", entry.name, f"{d.name} {d.version}", "", entry.load)
        for entry in sorted(metadata.entry_points(group=ENTRY_POINTS), key=lambda e: e.name)
        if (d := entry.dist)
    ]


def _execute(package: str, path: Path, code: bytes) -> ModuleType:
    """Run `code` as a module. The file is not read again, so what runs matches the version."""
    importlib.invalidate_caches()
    sys.modules.setdefault(package, ModuleType(package)).__path__ = [str(path.parent)]
    name = f"{package}.{path.stem}"
    module = sys.modules[name] = ModuleType(name)
    # Standard output belongs to commands such as `sayso tools --json`.
    quiet = partial(print, file=sys.stderr)
    vars(module).update(__file__=str(path), __package__=package, print=quiet)
    exec(compile(code, path, "exec"), vars(module))
    return module


def _load(source: Source) -> Loaded:
    found, loaded = source.load(), Loaded()
    if isinstance(found, ModuleType):
        loaded.about = one_line((inspect.getdoc(found) or "").partition("\n")[0], 60).rstrip(".")
        found = list(vars(found).values())
    marks = [getattr(item, MARK, None) for item in (found if isinstance(found, list) else [found])]
    for declared in {id(mark): mark for mark in marks if isinstance(mark, Declared)}.values():
        code = getattr(inspect.unwrap(declared.function), "__code__", None)
        line = code.co_firstlineno if code and code.co_filename == source.path else None
        try:
            loaded.tools.append(adapt(declared, source.group, source.version))
        except Exception as error:  # noqa: BLE001
            loaded.problems.append(_problem(source, error, line))
    if not loaded.tools and not loaded.problems:
        why = "It has no function with @tool. If it is a helper, start its name with _."
        loaded.problems.append(Problem(source.name, why))
    return loaded


def _problem(source: Source, error: Exception, line: int | None = None) -> Problem:
    frames = traceback.extract_tb(error.__traceback__)
    line = next((f.lineno for f in reversed(frames) if f.filename == source.path), line)
    why = f"{type(error).__name__}: {one_line(str(error), 300)}"
    if isinstance(error, SyntaxError) and error.filename == source.path:
        why, line = f"{type(error).__name__}: {error.msg}", error.lineno
    elif isinstance(error, UserError):
        why = str(error)
    elif isinstance(error, Exited):
        why = f"It exits while it loads, with {error}."
    elif isinstance(error, ModuleNotFoundError) and (name := error.name or ""):
        helper = f"Write `from . import {name}`."
        why += f". {helper if name.startswith('_') else 'Install it where Sayso is installed.'}"
    return Problem(source.name, why, line)
