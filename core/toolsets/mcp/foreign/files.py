"""Where other clients keep their MCP servers, and how each lays out its file."""

# `os.path` answers for any word, where `Path` raises for one that is no path.
# ruff: noqa: PTH113

import json
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from core.errors import UserError
from core.records import Json
from core.toolsets.mcp import document

MAX_BYTES = 50_000_000  # Claude Code keeps its history in the same file.
_MANIFEST = ".claude-plugin/plugin.json"
_OPENCODE = ("opencode.json", "opencode.jsonc")
_CODEX = ".codex/config.toml"
_IN_PROJECT = (
    *(_MANIFEST, ".mcp.json", ".cursor/mcp.json", ".vscode/mcp.json", ".vscode/settings.json"),
    *(".zed/settings.json", *_OPENCODE, *(f".opencode/{name}" for name in _OPENCODE)),
    _CODEX,
)
_IN_SETTINGS = (
    "Claude/claude_desktop_config.json",
    *(f"{app}/User/{n}.json" for app in ("Code", "Code - Insiders") for n in ("mcp", "settings")),
    *(f"opencode/{name}" for name in _OPENCODE),
    "zed/settings.json",
)
_IN_HOME = (".claude.json", ".cursor/mcp.json", ".vscode-server/data/User/mcp.json", _CODEX)
_CLIENT_FOLDERS = {".claude-plugin", ".claude", ".cursor", ".vscode", ".zed", ".opencode", ".codex"}
_STARTS = {"command", "url", "serverurl", "httpurl"}


@dataclass(frozen=True)
class Found:
    """A server as another client has it, with what its file says around it."""

    name: str
    raw: Any
    file: Path
    project: Path | None  # The folder that the client starts it in. None if it has no project.
    plugin: Path | None = None
    inputs: Mapping[str, Json] = field(default_factory=dict)  # What the client asks for, by id.
    denied: tuple[str, ...] = ()  # Patterns of the tools that are switched off.
    off: bool = False


def in_folder(folder: Path) -> list[Path]:
    """List the files of a project or a plugin."""
    return [folder / name for name in _IN_PROJECT if os.path.isfile(folder / name)]


def of_user(home: Path, config: Path) -> list[Path]:
    """List the files that hold for all of a user's projects, on Linux and on macOS."""
    paths = [home / name for name in _IN_HOME]
    for folder in (config, home / "Library/Application Support"):
        paths += [folder / name for name in _IN_SETTINGS]
    paths.append(home / ".claude/plugins/installed_plugins.json")
    return list(filter(os.path.isfile, paths))


def servers(file: Path, home: Path) -> list[Found]:
    """Read a file's servers, of which it may have none. Raises UserError if it is broken."""
    data = _load(file)
    if file.name == "installed_plugins.json":
        return list(_of_plugins(data, home))
    folder = file.parent.parent if file.parent.name in _CLIENT_FOLDERS else file.parent
    is_plugin = os.path.isfile(folder / _MANIFEST) or "${CLAUDE_PLUGIN_ROOT}" in str(data)
    in_project = not is_plugin and (
        file.parent.name in _CLIENT_FOLDERS
        or file.name in (".mcp.json", *_OPENCODE)
        or file.suffix == ".code-workspace"
    )
    for_all = folder == home or folder.match(".config/opencode")
    base = Found("", None, file, folder if in_project and not for_all else None)
    if is_plugin:
        base = replace(base, plugin=folder)
    if file.match(_MANIFEST):
        return list(_of_manifest(data, base, folder))
    found = list(_listed(data, base))
    for path, settings in _object(data.get("projects")).items():  # Claude Code's, by project.
        found += _listed(_object(settings), replace(base, project=Path(path)))
    if file.name in (".claude.json", ".mcp.json"):
        found = [_under_claudes_rules(server, home) for server in found]
    return found


def _load(file: Path) -> Json:
    try:
        if file.suffix in (".yaml", ".yml"):
            raise UserError("It is YAML, and only JSON and TOML are read. Use `sayso mcp add`.")
        text = document.read(file, MAX_BYTES)
        data = _of_codex(text) if file.suffix == ".toml" else document.parse(text)
    except UserError as error:
        raise UserError(f"{file}: {error}") from None
    if not isinstance(data, dict):
        raise UserError(f"{file}: It must be a JSON object, in curly brackets.")
    return data


def _of_codex(text: str) -> Json:
    import tomllib

    try:
        servers = tomllib.loads(text).get("mcp_servers")
        return {"mcpServers": json.loads(json.dumps(servers, default=str))}  # TOML has dates.
    except (ValueError, RecursionError) as error:
        raise UserError(f"It is not valid TOML: {error}.") from None


def _object(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def _list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value] if value else []


def _is_entry(value: Any) -> bool:
    """Tell a server's entry from a section, which may have a server named `url`."""
    return any(
        key.lower() in _STARTS and (not isinstance(item, dict) or "path" in item)
        for key, item in _object(value).items()
    )


def _listed(data: Json, base: Found) -> Iterator[Found]:
    """Yield the servers of one object, wherever in it they are."""
    data = _object(data.get("settings")) | data  # A VS Code workspace.
    mcp = _object(data.get("mcp"))
    holders = [data, mcp, _object(data.get("tools"))]
    sections = [
        _object(value)
        for holder in holders
        for key, value in holder.items()
        if document.is_section(key) or key in ("context_servers", "mcp.servers")
    ]
    sections.append({name: raw for name, raw in mcp.items() if _is_entry(raw)})
    if not any(sections) and base.file.name not in ("settings.json", ".claude.json"):
        sections = [{name: raw for name, raw in data.items() if _is_entry(raw)}]
    asked = map(_object, [*_list(data.get("inputs")), *_list(mcp.get("inputs"))])
    inputs = {**base.inputs, **{str(one.get("id")): one for one in asked}}
    for name, raw in (pair for section in sections for pair in section.items()):
        off = name in _list(data.get("disabledMcpServers"))
        yield replace(base, name=name, raw=raw, inputs=inputs, denied=_denied(data, name), off=off)


def _denied(data: Json, server: str) -> tuple[str, ...]:
    """List what OpenCode switches off of a server, whose tools it calls `SERVER_TOOL`."""
    rules = _object(data.get("tools")) | _object(data.get("permission"))
    denied = []
    for pattern in (key for key, rule in rules.items() if rule is False or rule == "deny"):
        if pattern.startswith(f"{server}_"):
            denied.append(pattern.removeprefix(f"{server}_"))
        elif pattern.endswith("*") and server.startswith(pattern[:-1]):
            denied.append("*")
    return tuple(denied)


def _under_claudes_rules(server: Found, home: Path) -> Found:
    """Apply what Claude Code's settings, which are other files, switch off or deny."""
    off, denied = server.off, list(server.denied)
    for folder in filter(None, (home, server.project)):
        for name in ("settings.json", "settings.local.json"):
            if os.path.isfile(path := folder / ".claude" / name):
                settings = _load(path)
                off = off or server.name in _list(settings.get("disabledMcpjsonServers"))
                for rule in _list(_object(settings.get("permissions")).get("deny")):
                    if (parts := str(rule).split("__", 2))[:2] == ["mcp", server.name]:
                        denied.append(parts[2] if parts[2:] else "*")
    return replace(server, off=off, denied=tuple(denied))


def _of_manifest(data: Json, base: Found, folder: Path) -> Iterator[Found]:
    """Yield a plugin's servers, which its manifest holds or names the files of."""
    asked = {key: _object(one) for key, one in _object(data.get("userConfig")).items()}
    base = replace(base, inputs=asked)
    for part in _list(data.get("mcpServers")):
        if isinstance(part, str) and not os.path.isfile(folder / part):
            raise UserError(f"{base.file}: It names {part[:80]}, which is not a file.")
        listing = _load(folder / part) if isinstance(part, str) else {"mcpServers": part}
        yield from _listed(listing, base)


def _of_plugins(data: Json, home: Path) -> Iterator[Found]:
    """Yield the servers of the plugins that Claude Code has installed."""
    enabled = _object(_load(home / ".claude/settings.json").get("enabledPlugins"))
    for name, installs in _object(data.get("plugins")).items():
        for folder in filter(None, (_object(one).get("installPath") for one in _list(installs))):
            for file in (Path(str(folder), _MANIFEST), Path(str(folder), ".mcp.json")):
                try:
                    found = servers(file, home) if os.path.isfile(file) else []
                except UserError as error:  # One broken plugin costs only itself.
                    found = [Found(name, error, file, None)]
                off = enabled.get(name) is False
                for server in found:
                    yield replace(server, project=None, plugin=Path(str(folder)), off=off)
