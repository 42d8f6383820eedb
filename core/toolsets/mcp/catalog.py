"""The stored definitions of a server's tools, and which of them an owner has seen."""

import json
import re
from collections.abc import Sequence
from typing import Any

from core.records import Json, Record
from core.store.db import Tx
from core.store.tables.mcp import servers
from core.text import clip, one_line, visible
from core.toolsets.mcp.entries import Entry, digest

MAX_TOOLS, MAX_DESCRIPTION, MAX_SCHEMA_BYTES = 500, 2000, 64_000
MAX_NAME = 64
READ_RESOURCE = {
    "name": "read_resource",
    "description": "Read one of this server's resources. With no uri, list them.",
    "inputSchema": {"type": "object", "properties": {"uri": {"type": "string"}}},
    "annotations": {"readOnlyHint": True},
}


class Definition(Record):
    name: str  # As the server names it, without our prefix.
    description: str
    parameters: Json
    read_only: bool  # As the server claims.
    digest: str
    reads_resources: bool = False  # Sayso's own tool, for a server that has resources.

    def version(self, entry: Entry) -> str:
        return digest(entry.identity, self.digest)


class ServerState(Record):
    """What is stored about a server: its last listing, and what an owner has reviewed."""

    name: str
    listed_for: str = ""
    definitions: tuple[Definition, ...] = ()
    left_out: tuple[str, ...] = ()
    reviewed: dict[str, str] | None = None  # Versions by tool. None before the first connection.
    problem: str = ""  # Why the last connection failed.
    changed_at: float = 0

    def versions(self, entry: Entry) -> dict[str, str]:
        return {tool.name: tool.version(entry) for tool in self.definitions}

    def unreviewed(self, entry: Entry) -> list[Definition]:
        """List the tools that are new or changed since the last review."""
        seen, now = self.reviewed or {}, self.versions(entry)
        return [tool for tool in self.definitions if seen.get(tool.name) != now[tool.name]]


def get(tx: Tx, name: str) -> ServerState:
    row = tx.get(servers, name)
    return ServerState.model_validate(row) if row else ServerState(name=name)


def save(tx: Tx, known: ServerState) -> ServerState:
    known = known.but(changed_at=tx.now)
    tx.upsert(servers, known.name, **known.model_dump(exclude={"name"}))
    return get(tx, known.name)


def tool_name(server: str, tool: str) -> str:
    """Make a name that every provider accepts. It depends on no other tool, so it is stable."""
    name = f"mcp__{server}__{tool}"
    safe = re.sub(r"[^A-Za-z0-9_-]", "_", name)
    fits = safe == name and len(name) <= MAX_NAME
    return name if fits else f"{safe[: MAX_NAME - 9]}_{digest(tool)[:8]}"


def define(
    server: str, listed: Sequence[Any], has_resources: bool
) -> tuple[tuple[Definition, ...], tuple[str, ...]]:
    """Return the usable tools of a listing, and why each of the others is left out."""
    found: dict[str, Definition] = {}
    left_out = [f"all after the first {MAX_TOOLS} tools"] if len(listed) > MAX_TOOLS else []
    for raw in listed[:MAX_TOOLS]:
        fault = fault_in(raw)
        if not fault and tool_name(server, raw["name"]) in found:
            fault = "another tool has its name"
        if fault:
            name = raw.get("name") if isinstance(raw, dict) else None
            left_out.append(f"{visible(one_line(str(name), 60))} ({fault})")
        else:
            found[tool_name(server, raw["name"])] = _definition(raw)
    if has_resources:
        reader = _definition(READ_RESOURCE).but(reads_resources=True)
        found.setdefault(tool_name(server, reader.name), reader)
    return tuple(found[name] for name in sorted(found)), tuple(left_out[:20])


def fault_in(raw: Any) -> str | None:
    """Say why a listed tool cannot be used, or return None if it can."""
    if not isinstance(raw, dict) or not isinstance(raw.get("name"), str) or not raw["name"]:
        return "it has no name"
    schema = raw.get("inputSchema")
    if not isinstance(schema, dict) or schema.get("type", "object") != "object":
        return "its input is not declared as an object"
    if not isinstance(schema.get("properties", {}), dict):
        return "the properties of its input are not an object"
    if len(json.dumps(schema)) + len(raw["name"]) > MAX_SCHEMA_BYTES:
        return f"its schema is over {MAX_SCHEMA_BYTES // 1000} KB"
    return None


def _definition(raw: Json) -> Definition:
    hints = raw.get("annotations")
    read_only = isinstance(hints, dict) and hints.get("readOnlyHint") is True
    description = str(raw.get("description") or raw.get("title") or raw["name"])
    return Definition(
        name=raw["name"],
        description=clip(description, MAX_DESCRIPTION),
        parameters={"type": "object", "properties": {}} | raw["inputSchema"],
        read_only=read_only,
        digest=digest(raw["name"], description, raw["inputSchema"], read_only),
    )
