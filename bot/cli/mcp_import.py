"""`sayso mcp import`: showing other clients' servers, asking what they lack, and adding them."""

# `os.path` answers for any word, where `Path` raises for one that is no path.
# ruff: noqa: PTH100, PTH111, PTH112, PTH113

import json
import os
import re
import sys
from collections.abc import Iterator
from dataclasses import replace
from itertools import count as numbers
from pathlib import Path

import typer

from core.errors import UserError
from core.files import envfile
from core.records import Json
from core.settings import HOME, Settings
from core.text import count, one_line, visible
from core.toolsets.mcp import document, entries, typed
from core.toolsets.mcp.foreign import files, readiness
from core.toolsets.mcp.foreign.rewriting import Rewritten, rewrite

_ALWAYS_SET = {"HOME", "PATH", "USER", "LANG", "TMPDIR", "SHELL"}


class Import:
    """One run of the command. Nothing is written until every question is answered."""

    def __init__(self, settings: Settings, confirms: bool, asks: bool) -> None:
        self._settings = settings
        self._path = settings[HOME] / document.NAME
        self._confirms, self._asks = confirms, asks
        self._new: Json = {}
        self._woken: list[str] = []
        self._values: dict[str, str] = {}
        self._saved = envfile.read(settings[HOME] / envfile.NAME)
        self.failed = False

    def take(self, paths: list[Path], must_have_servers: bool) -> None:
        try:
            present = document.servers_in(document.read(self._path))
        except UserError as error:
            raise UserError(f"{self._path}: {error}") from None
        names = {entries.comparable(name): name for name in present}
        for name, server in self._servers(paths, must_have_servers):
            try:
                if own := names.get(name):
                    self._keep(own, present[own], server)
                elif len(present) + len(self._new) >= entries.MAX_SERVERS:
                    raise UserError(f"There can be {entries.MAX_SERVERS} servers.")
                else:
                    self._add(name, server)
            except UserError as error:
                self._leave_out(f"Left out {name}. {error}")

    def save(self) -> None:
        self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        if self._values:
            envfile.save(self._path.with_name(envfile.NAME), self._values)
            self._say(f"Saved {', '.join(self._values)} in .env. Restart Sayso if it is running.")
        if self._new:
            document.add(self._path, self._new)
        for name in self._woken:
            document.switch(self._path, name, on=True)
        ready = [name for name, entry in self._new.items() if not entry.get("disabled")]
        ready += self._woken
        names = f": {', '.join(ready)}. Try them with `sayso mcp test`" if ready else ""
        off = [name for name in self._new if name not in ready]
        self._say(f"Imported {count(len(ready or off), 'server')}{names}.")
        if off:
            also = f"Also imported {count(len(off), 'other')}. " * bool(ready)
            self._say(also + entries.how_to_enable(off))
        self.failed = self.failed and not (self._new or self._woken)

    def _servers(self, paths: list[Path], required: bool) -> Iterator[tuple[str, Rewritten]]:
        """Yield each different server once, under a name of its own."""
        seen: dict[str, Json] = {}
        in_projects: set[tuple[Path, str]] = set()
        any_found = False
        for path in paths:
            try:
                found = files.servers(path, Path.home())
            except UserError as error:
                if required:
                    raise
                any_found = True
                self._leave_out(str(error))
                continue
            if found:
                any_found = True
                self._say(f"{path} has {count(len(found), 'server')}.")
            for one in found:
                if (one.project, one.name) in in_projects:  # Written once for each client.
                    self._say(f"  {one.name} is taken from this project's earlier file.")
                    continue
                try:
                    first = entries.safe_name(one.name)
                    for name in (f"{first[:28]}-{n}" if n > 1 else first for n in numbers(1)):
                        server = rewrite(replace(one, name=name), Path.home())
                        if name not in seen or seen[name] == server.entry:
                            break
                except UserError as error:
                    self._leave_out(f"Left out {one.name[:60]}. {error}")
                    continue
                if one.project:
                    in_projects.add((one.project, one.name))
                if name not in seen:
                    seen[name] = server.entry
                    yield name, server
        if not any_found:
            where = f"{paths[0]} has no MCP servers" if required else "No MCP servers were found"
            raise UserError(f"{where}. Name a client's file, as in: sayso mcp import ~/.mcp.json")

    def _add(self, name: str, server: Rewritten) -> None:
        entry = server.entry
        self._say(f"  {name}: {shown(entry)}")
        for note in server.notes:
            self._say(f"    {note}")
        if entry.get("disabled"):
            self._new[name] = entry
        elif not self._confirms or typer.confirm(f"    Import {name}?", default=False):
            lacks = self._lack(name, entry, server)
            self._new[name] = document.waiting(entry, lacks) if lacks else entry

    def _keep(self, name: str, entry: object, server: Rewritten) -> None:
        """Leave a server as it is, unless an earlier import switched it off for what it lacked."""
        if not (isinstance(entry, dict) and entry.get(document.WAITS) and entry.get("disabled")):
            off = f" {entries.how_to_enable([name])}" * entries.is_off(entry)
            self._say(f"  Kept the {name} that you already have.{off}")
        elif not self._lack(name, entry | {"disabled": False}, server):
            self._woken.append(name)

    def _lack(self, name: str, entry: Json, server: Rewritten) -> str:
        """Gather a server's variables, and say what still keeps it from starting."""
        known, values, unset = self._settings.values | self._values, {}, []
        for variable, required in entries.variables(entry).items():
            value = known.get(variable) or known.get(variable.upper())
            if value:
                # A service does not get the variables of this shell.
                if variable in os.environ and variable not in {*self._saved, *_ALWAYS_SET}:
                    values[variable.upper()] = value
            elif not re.fullmatch(r"[A-Za-z_][\w.-]*", variable, re.ASCII):
                raise UserError(f"Sayso does not know the variable ${{{variable[:60]}}}.")
            elif value := server.values.get(variable) or self._ask(variable, server, required):
                values[variable.upper()] = value
            elif required:
                unset.append(variable.upper())
        if unset:
            lacks = f"{', '.join(unset)} must be set in {self._path.with_name(envfile.NAME)}"
        else:
            settings = Settings(known | values)
            parsed = entries.parse(name, entry, settings)
            lacks = readiness.lack(parsed, settings, self._path.parent) if parsed else ""
            lacks = settings.secrets.mask(lacks)
        self._values |= values
        if lacks:
            self._say(f"    {name} cannot start yet: {lacks}. Then run this again to switch it on.")
        return lacks

    def _ask(self, variable: str, server: Rewritten, required: bool) -> str:
        if not (self._asks and required):
            return ""
        about = visible(one_line(server.questions.get(variable, "its value"), 100))
        question = f"    {variable}, {about} (hidden; leave it empty to set it later)"
        return str(typer.prompt(question, "", hide_input=True, show_default=False)).strip()

    def _leave_out(self, why: str) -> None:
        self.failed = True
        print(visible(self._settings.secrets.mask(why)), file=sys.stderr)

    def _say(self, line: str) -> None:
        print(visible(self._settings.secrets.mask(line)), flush=True)


def run(path: Path | None, yes: bool) -> bool:
    """Import from a file, from a folder's files, or from all that can be found.

    A server starts as soon as it is added, so one from a file that nobody named needs a yes.
    """
    settings, home = envfile.load(), Path.home()
    if path is None:
        config = Path(settings.values.get("XDG_CONFIG_HOME") or home / ".config")
        paths = list(dict.fromkeys([*files.of_user(home, config), *files.in_folder(Path.cwd())]))
    elif os.path.isdir(path := Path(os.path.abspath(os.path.expanduser(path)))):
        paths = files.in_folder(path)
    elif os.path.isfile(path):
        paths = [path]
    else:
        raise UserError(f"{path} is not a file. Example: sayso mcp import ~/.cursor/mcp.json")
    named, asks = paths == [path], _is_terminal() and not yes
    work = Import(settings, confirms=asks and not named, asks=asks)
    work.take(paths, must_have_servers=named)
    if not (named or yes or asks):
        raise UserError("Nothing was imported. To take all of these, run this again with --yes.")
    work.save()
    return not work.failed


def shown(entry: Json) -> str:
    return json.dumps(typed.without_secrets(entry), ensure_ascii=False)


def _is_terminal() -> bool:
    return sys.stdin.isatty()
