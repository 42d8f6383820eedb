"""Seeing, testing and switching the MCP servers, and trusting their changed tools.

What a server asks during a call is decided in `approvals`.
"""

import asyncio
from dataclasses import dataclass

from core.chat.people import Person
from core.errors import Problem, UserError
from core.operations import rights
from core.records import Json
from core.runtime import Runtime
from core.store.db import Tx
from core.text import did_you_mean
from core.toolsets.mcp import catalog, document, entries, overview
from core.toolsets.mcp.catalog import Definition, ServerState
from core.toolsets.mcp.foreign import readiness
from core.toolsets.mcp.hub import Hub
from core.toolsets.mcp.overview import ServerStatus
from core.toolsets.mcp.server import Server


@dataclass(frozen=True)
class Details:
    status: ServerStatus
    tools: list[str]  # A line for each, with its policy.
    needs_review: bool


@dataclass(frozen=True)
class Review:
    name: str
    launch: list[str]  # The command or URL, the names of its variables, and its folder.
    changed: list[Definition]
    digest: str  # For `trust`.


@dataclass(frozen=True)
class Written:
    """A server as mcp.json has it. Its entry may hold secrets."""

    name: str
    entry: Json
    is_off: bool
    digest: str  # For `enable`.


def list_servers(tx: Tx, rt: Runtime, person: Person) -> tuple[list[ServerStatus], list[Problem]]:
    """List the servers as they were last seen, and the problems in their file."""
    rights.require_owner(person)
    hub = rt.shared(Hub)
    return [overview.status(rt, server) for server in hub.servers.values()], hub.problems


def switched_off(tx: Tx, rt: Runtime, person: Person) -> list[str]:
    rights.require_owner(person)
    return rt.shared(Hub).off


async def written(rt: Runtime, person: Person, name: str) -> Written:
    """Read a server's entry, whether it is on or off."""
    rights.require_owner(person)
    path = rt.shared(Hub).path
    try:
        servers = await asyncio.to_thread(lambda: document.servers_in(document.read(path)))
    except UserError as error:
        raise UserError(f"{path}: {error}") from None
    alike = [one for one in servers if entries.comparable(one).lower() == name.lower()]
    found = name if name in servers or not alike else alike[0]
    if not isinstance(entry := servers.get(found), dict):
        raise UserError(f"{path} has no server {name[:40]!r}.{did_you_mean(name, servers)}")
    return Written(found, entry, entries.is_off(entry), entries.digest(entry))


async def enable(rt: Runtime, person: Person, name: str, digest: str) -> None:
    """Turn a server on, if it can start and is still as `written` showed it with this `digest`."""
    server, hub = await written(rt, person, name), rt.shared(Hub)
    if digest != server.digest:
        raise UserError(f"{server.name} has changed since it was shown. Try again.")
    on = entries.known_keys(server.entry) | {"disabled": False, "enabled": True}
    try:
        entry = entries.parse(server.name, on, rt.settings)
        assert entry
        if lack := await asyncio.to_thread(readiness.lack, entry, rt.settings, rt.home):
            raise UserError(f"It cannot start yet: {rt.settings.secrets.mask(lack)}.")
    except UserError as error:
        raise UserError(f"{server.name} stays off. {error}") from None
    rights.require_chat(person, f"Turn on the MCP server {server.name}")
    await asyncio.to_thread(document.switch, hub.path, server.name, True)


async def disable(rt: Runtime, person: Person, name: str) -> None:
    """Switch a server off, and keep its entry. As with `enable`, the Hub notices in a second."""
    server = await written(rt, person, name)
    await asyncio.to_thread(document.switch, rt.shared(Hub).path, server.name, False)


def describe(tx: Tx, rt: Runtime, person: Person, name: str) -> Details:
    return _details(rt, _server(rt, person, name))


async def check(rt: Runtime, person: Person, name: str) -> Details:
    """Connect to a server now, and list its tools anew."""
    server = _server(rt, person, name)
    await server.check()
    return _details(rt, server)


def review(tx: Tx, rt: Runtime, person: Person, name: str) -> Review:
    """List the tools that are new or have changed since an owner last trusted the server."""
    server = _server(rt, person, name)
    entry, known = server.entry, catalog.get(tx, server.entry.name)
    launch = [
        overview.status(rt, server).target,
        *(f"env {variable}" for variable in entry.env),
        *[f"in {entry.cwd}"] * bool(entry.cwd),
    ]
    digest = entries.digest(known.versions(entry))
    return Review(entry.name, launch, known.unreviewed(entry), digest)


def trust(tx: Tx, rt: Runtime, person: Person, name: str, digest: str) -> ServerState:
    """Trust a server's tools, if they are still as the review with this `digest` showed them.

    The Hub notices within a second. To apply it at once, give the result to `Hub.keep` after the
    commit.
    """
    entry = _server(rt, person, name).entry
    known = catalog.get(tx, entry.name)
    versions = known.versions(entry)
    if digest != entries.digest(versions):
        raise UserError(f"{entry.name} has changed again. Send /mcp review {entry.name}")
    shown = review(tx, rt, person, name)
    lines = [*shown.launch, *(f"{tool.name}: {tool.description}" for tool in shown.changed)]
    what = f"Trust the new and changed tools of {entry.name}, so that they may run without a card"
    rights.require_chat(person, what, "\n".join(lines))
    return catalog.save(tx, known.but(reviewed=versions))


def _server(rt: Runtime, person: Person, name: str) -> Server:
    rights.require_owner(person)
    return rt.shared(Hub).find(name)


def _details(rt: Runtime, server: Server) -> Details:
    needs_review = bool(server.known.unreviewed(server.entry))
    return Details(overview.status(rt, server), overview.tool_lines(server), needs_review)
