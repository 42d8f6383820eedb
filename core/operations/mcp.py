"""Seeing and testing the MCP servers, and trusting their changed tools.

What a server asks during a call is decided in `approvals`.
"""

from dataclasses import dataclass

from core.chat.people import Person
from core.errors import Problem, UserError
from core.operations import rights
from core.runtime import Runtime
from core.store.db import Tx
from core.toolsets.mcp import catalog, entries, overview
from core.toolsets.mcp.catalog import Definition, ServerState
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


def list_servers(tx: Tx, rt: Runtime, person: Person) -> tuple[list[ServerStatus], list[Problem]]:
    """List the servers as they were last seen, and the problems in their file."""
    rights.require_owner(person)
    hub = rt.shared(Hub)
    return [overview.status(rt, server) for server in hub.servers.values()], hub.problems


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
    return catalog.save(tx, known.but(reviewed=versions))


def _server(rt: Runtime, person: Person, name: str) -> Server:
    rights.require_owner(person)
    return rt.shared(Hub).find(name)


def _details(rt: Runtime, server: Server) -> Details:
    needs_review = bool(server.known.unreviewed(server.entry))
    return Details(overview.status(rt, server), overview.tool_lines(server), needs_review)
