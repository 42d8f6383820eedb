"""Rewriting another client's entry so that it means the same in mcp.json."""

# `os.path` answers for any word, where `Path` raises for one that is no path.
# ruff: noqa: PTH110, PTH111, PTH112, PTH113

import io
import os
import re
import shutil
from dataclasses import dataclass, field
from itertools import dropwhile
from pathlib import Path
from typing import Any

from core.errors import UserError
from core.records import Json
from core.tools.tool import DEFAULT_TIMEOUT
from core.toolsets.mcp import document, entries
from core.toolsets.mcp.foreign.files import Found

_VARIABLE = re.compile(r"\$\{([^{}]+)\}|\{(env|file):([^{}]+)\}")
_PROJECT = {"workspaceFolder", "workspaceRoot", "cwd", "PWD", "CLAUDE_PROJECT_DIR"}
_RUNNERS = {"npx", "node", "bun", "bunx", "deno", "uv", "uvx", "pipx", "docker"}
_ONLY, _EXCEPT = ("tools", "includetools", "enabledtools"), ("disabledtools", "excludetools")
_LONGEST_SECONDS = 3600


@dataclass
class Rewritten:
    """An entry for mcp.json, and what goes with it."""

    entry: Json = field(default_factory=dict)
    questions: dict[str, str] = field(default_factory=dict)  # What each new variable stands for.
    values: dict[str, str] = field(default_factory=dict)  # For .env.
    notes: list[str] = field(default_factory=list)


def rewrite(found: Found, home: Path) -> Rewritten:
    """Rewrite one server. Raises UserError if Sayso cannot run it as its client does."""
    if isinstance(found.raw, UserError):
        raise found.raw
    if not isinstance(found.raw, dict):
        raise UserError('Its entry must be an object with a "command" or a "url".')
    raw, done = dict(found.raw), Rewritten()
    if found.file.suffix == ".toml":
        _from_codex(raw)
    if isinstance(command := raw.get("command"), dict):  # Zed's older form.
        raw |= {key: command.get(key) for key in ("args", "env")} | {"command": command.get("path")}
    if isinstance(request := raw.pop("requestInit", None), dict):  # Copilot's in JetBrains.
        raw.setdefault("headers", request.get("headers"))
    if "transportType" in raw:
        raw.setdefault("type", raw.pop("transportType"))
    other = {entries.plain_key(key): value for key, value in raw.items()}
    entry = entries.known_keys(raw)
    entry.pop("name", None)
    if not entry.get("command") and not entry.get("url") and {"settings", "source"} & other.keys():
        raise UserError("A Zed extension runs it. Add its program with `sayso mcp add`.")
    if other.get("sandboxenabled"):
        raise UserError("It is meant to run in a sandbox, and Sayso gives servers none.")
    taken = {*_ONLY, *_EXCEPT, "envfile", "auth", "settings", "sandboxenabled"}
    done.notes += entries.unknown_keys(
        {key: value for key, value in raw.items() if entries.plain_key(key) not in taken}
    )
    fill = _Filler(found, home, done)
    entry = fill(entry)
    if other.get("envfile") and isinstance(env := entry.get("env", {}), dict):
        entry["env"] = _env_file(fill.base / fill(str(other["envfile"])), done) | env
    _timeout(entry, isinstance(raw.get("command"), list) or raw.get("type") == "remote")
    _sign_in(entry, other.get("auth"), done)
    _policies(entry, other, found)
    if entry.get("command"):
        _program(entry, done)
        _folder(entry, found, fill.base)
    usual = entries.normalised({key: entry[key] for key in entry.keys() - {"type"}})["type"]
    if entry.get("type") == "remote" or entries.normalised(entry)["type"] == usual:
        entry.pop("type", None)
    if found.off or entry.pop("enabled", True) in (False, "false") or entry.get("disabled"):
        entry["disabled"] = True
    done.entry = {key: value for key, value in entry.items() if value not in ({}, [], "")}
    return done


def _from_codex(raw: Json) -> None:
    """Respell Codex's keys, several of which name a variable where others hold its value."""
    try:
        named = raw.pop("env_http_headers", {}).items()
        raw["headers"] = raw.pop("http_headers", {}) | {k: f"${{{v}:-}}" for k, v in named}
        if token := raw.pop("bearer_token_env_var", None):
            raw["headers"]["Authorization"] = f"Bearer ${{{token}}}"
        passed = [one if isinstance(one, str) else one["name"] for one in raw.pop("env_vars", [])]
        raw["env"] = {name: f"${{{name}:-}}" for name in passed} | raw.get("env", {})
        if all(rule.keys() <= {"approval_mode"} for rule in raw.get("tools", {}).values()):
            raw.pop("tools", None)
        if seconds := raw.pop("tool_timeout_sec", None):
            raw["timeout"] = min(seconds, _LONGEST_SECONDS)
    except (AttributeError, KeyError, TypeError):
        raise UserError("Its headers, variables, tools or timeout have the wrong type.") from None
    if scopes := raw.pop("scopes", None):
        raw.setdefault("oauth", {"scopes": scopes})
    for key in ("startup_timeout_sec", "startup_timeout_ms", "required"):
        raw.pop(key, None)


class _Filler:
    """Fills in a client's own variables. One that needs a person becomes a variable of .env."""

    def __init__(self, found: Found, home: Path, done: Rewritten) -> None:
        self.base = found.plugin or found.project or found.file.parent
        self._found, self._home, self._done = found, home, done

    def __call__(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self(item) for key, item in value.items() if item is not None}
        if isinstance(value, list):
            return [self(item) for item in value]
        if not isinstance(value, str):
            return value
        return _VARIABLE.sub(self._value, re.sub(r"^\$HOME/", "${userHome}/", value))

    def _value(self, match: re.Match[str]) -> str:
        found, home = self._found, self._home
        if match[2] == "env":
            return f"${{{match[3]}}}"
        if match[2] == "file":
            path = found.file.parent / os.path.expanduser(match[3])
            variable = self._variable(path.name, f"what {path} held")
            if os.path.isfile(path):
                self._done.values[variable] = document.read(path).strip()
            return f"${{{variable}}}"
        name, has_default, default = match[1].removeprefix("env:").partition(":-")
        kind, _, rest = name.replace("user_config.", "input:", 1).partition(":")
        if kind in ("input", "config", "command") and rest:
            asked = found.inputs.get(rest, {})
            variable = self._variable(rest, str(asked.get("description") or rest))
            usual = str(asked.get("default", ""))
            return f"${{{variable}:-{usual}}}" if usual and "}" not in usual else f"${{{variable}}}"
        if kind in _PROJECT or kind == "workspaceFolderBasename":
            if found.project:
                return str(found.project) if kind in _PROJECT else found.project.name
            if has_default:
                return default
            word = "folder" if kind in _PROJECT else "folder name"
            return f"${{{self._variable(word, f'the {word} of its project')}}}"
        fixed = {"userHome": home, "pathSeparator": "/", "/": "/", "CLAUDE_PLUGIN_ROOT": self.base}
        fixed["CLAUDE_PLUGIN_DATA"] = home / ".claude/plugins/data" / entries.safe_name(found.name)
        return str(fixed.get(name, match[0]))

    def _variable(self, word: str, about: str) -> str:
        """Name a variable after its server, so that `${input:token}` never gets another's key."""
        server, word = (
            re.sub(r"[^A-Z0-9]+", "_", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", part).upper()).strip("_")
            for part in (self._found.name, word)
        )
        rest = "_".join(dropwhile(server.split("_").__contains__, word.split("_")))
        name = f"MCP_{server}_{rest or word}"
        self._done.questions[name] = about
        return name


def _env_file(path: Path, done: Rewritten) -> dict[str, str]:
    from dotenv import dotenv_values

    if not os.path.isfile(path):
        raise UserError(f'Its "envFile", {path}, is not there.')
    values = dotenv_values(stream=io.StringIO(document.read(path)), interpolate=False)
    done.notes.append(f"The variables of {path} are copied, so later changes there have no effect.")
    return {name: value for name, value in values.items() if value is not None}


def _timeout(entry: Json, in_milliseconds: bool) -> None:
    """Convert milliseconds. They often limit only the start, so they never shorten a call."""
    given = entry.get("timeout")
    if isinstance(given, dict):
        given, in_milliseconds = given.get("request") or given.get("execution") or 0, True
    if isinstance(given, int | float) and (in_milliseconds or not 0 < given <= _LONGEST_SECONDS):
        del entry["timeout"]
        if given > DEFAULT_TIMEOUT * 1000:
            entry["timeout"] = min(given, _LONGEST_SECONDS * 1000) / 1000


def _sign_in(entry: Json, cursors: Any, done: Rewritten) -> None:
    """Keep the scopes. A client id stays only with its issuer, so no other gets its secret."""
    given = entry.pop("oauth", cursors)
    if not isinstance(given, dict):
        return
    plain = {entries.plain_key(key): value for key, value in given.items()}
    if plain.get("issuer"):
        entry["oauth"] = given
        return
    if scopes := plain.get("scopes") or plain.get("scope"):
        entry["oauth"] = {"scopes": scopes.split() if isinstance(scopes, str) else scopes}
    if plain.get("clientid"):
        done.notes.append(
            "Its OAuth client belongs to the other program, and is left out. "
            "`sayso mcp login` says if Sayso needs one."
        )


def _policies(entry: Json, other: Json, found: Found) -> None:
    """Deny the tools that the client hides. What it approves is not approved here."""
    lists = {key: other[key] for key in (*_ONLY, *_EXCEPT) if other.get(key) is not None}
    policies = entry.get("tool_policies", {})
    if not isinstance(policies, dict) or not all(isinstance(one, list) for one in lists.values()):
        raise UserError("Sayso cannot read which of its tools are switched off.")
    for only in (lists[key] for key in _ONLY if "*" not in lists.get(key, "*")):
        policies = dict.fromkeys(map(str, only), "ask") | {"*": "deny"} | policies
    denied = [*found.denied, *(str(name) for key in _EXCEPT for name in lists.get(key, ()))]
    entry["tool_policies"] = policies | dict.fromkeys(denied, "deny")


def _program(entry: Json, done: Rewritten) -> None:
    """Write the command as a program and its arguments, in the way of this machine."""
    split = entries.normalised(entry)
    words = [split["command"], *split.get("args", [])]
    if [str(word).lower() for word in words[:2]] in (["cmd", "/c"], ["cmd.exe", "/c"]) and words[
        2:
    ]:
        split = entries.normalised({"command": words[2] if len(words) == 3 else words[2:]})
        words = [split["command"], *split.get("args", [])]
    program = str(words[0])
    bare = re.sub(r"(?i)\.(cmd|exe)$", "", re.split(r"[\\/]", program)[-1])
    is_elsewhere = program.startswith("/") or re.search(r"(?i)^[a-z]:|\.(cmd|exe)$", program)
    if is_elsewhere and bare in _RUNNERS and not shutil.which(program):
        done.notes.append(f"{program} is not on this machine, so it uses {bare}.")
        program = bare
    entry |= {"command": program, "args": words[1:]}
    if " " in program and not words[1:] and "/" not in program[:1]:
        entry["command"] = [program]


def _folder(entry: Json, found: Found, base: Path) -> None:
    """Start it where its relative paths lead somewhere."""

    def is_there(word: Any) -> bool:
        path = str(word).rpartition("=")[2].replace("\\", "/")
        return bool(re.match(r"(?![/~]).*[./]", path)) and os.path.exists(base / path)

    def with_slashes(word: Any) -> Any:
        return word.replace("\\", "/") if isinstance(word, str) and is_there(word) else word

    entry["command"] = with_slashes(entry["command"])
    entry["args"] = list(map(with_slashes, entry["args"]))
    env = entry.get("env", {})
    words = [entry["command"], *entry["args"], *(env.values() if isinstance(env, dict) else ())]
    if cwd := entry.get("cwd"):
        if isinstance(cwd, str) and not cwd.startswith(("~", "${")):
            entry["cwd"] = os.path.normpath(base / cwd)
    elif (found.project and os.path.isdir(base)) or any(map(is_there, words)):
        entry["cwd"] = str(base)
    if found.plugin and isinstance(env, dict):  # Its scripts may read this themselves.
        entry["env"] = {"CLAUDE_PLUGIN_ROOT": str(base)} | env
