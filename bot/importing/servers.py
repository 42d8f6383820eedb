"""Turning the old bot's MCP servers into entries for mcp.json."""

import re
import shlex
from fnmatch import fnmatchcase
from typing import Any

from bot.importing.old_bot import VARIABLE, OldBot, OldServer, listed, table, text
from bot.importing.settings import NewSettings
from core.errors import UserError
from core.formats.masking import without_secrets
from core.records import Json
from core.settings import HOME, Settings
from core.toolsets.mcp import entries
from core.toolsets.mcp.foreign import readiness


def entry_for(name: str, server: OldServer, new: NewSettings) -> Json:
    """Make a server's entry, disabled, and add the settings that it needs. Raises UserError.

    Each variable gets the server's name, so that none can change a setting of Sayso's own.
    """
    needed: dict[str, str] = {}

    def rename(found: re.Match[str]) -> str:
        if found[1] or found[2] == "HOME":
            return found[0]
        setting = re.sub(r"\W", "_", f"MCP_{entries.safe_name(name)}_{found[2]}").upper()
        needed[setting] = new.old.expand(found[0])
        return f"${{{setting}}}"

    def renamed(value: Any) -> Any:
        if isinstance(value, dict):
            return {str(key): renamed(item) for key, item in value.items()}
        if isinstance(value, list):
            return list(map(renamed, value))
        return value if isinstance(value, int | float) else VARIABLE.sub(rename, text(value))

    entry: Json = {key: renamed(value) for key, value in server.entry.items() if value}
    if policies := _policies(new.old, name, server):
        entry["tool_policies"] = policies
    if not (parsed := entries.parse(name, entry, Settings(new.all.values | needed))):
        raise UserError("Its entry is empty.")
    new.add(needed)
    return entry | {"type": parsed.type, "disabled": True}


def _policies(old: OldBot, name: str, server: OldServer) -> dict[str, str]:
    """Deny what the old filter hid. The rest asks, as any new tool does."""
    policies = dict.fromkeys(server.never, "deny")
    if server.only is None or "*" in server.only:
        return policies
    for tool in server.only:
        if "*" in tool:
            why = 'A pattern can only deny. Name each tool under "tool_policies" in mcp.json.'
            old.leave(f"The tools {tool} of the MCP server {name}", why)
        elif not any(fnmatchcase(tool, pattern) for pattern in server.never):
            policies[tool] = "ask"
    return policies | {"*": "deny"}


def lack(name: str, entry: Json, settings: Settings) -> str:
    """Say what this machine lacks to start a server, if anything."""
    parsed = entries.parse(name, entry | {"disabled": False}, settings)
    return readiness.lack(parsed, settings, settings[HOME]) if parsed else ""


def launch(entry: Json) -> str:
    """Say what a server runs or connects to, with the names of its variables."""
    command = shlex.join(map(str, [*listed(entry.get("command")), *listed(entry.get("args"))]))
    shown = f"runs {command}" if command else f"connects to {entry.get('url')}"
    variables = ", ".join(table(entry.get("env")))
    return without_secrets(shown) + (variables and f", with {variables} set")
