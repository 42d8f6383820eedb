"""All servers, kept in step with mcp.json and the store."""

import asyncio
import logging
import time
from collections.abc import Callable
from pathlib import Path

from sqlalchemy import func, select
from sqlalchemy.exc import OperationalError

from core.errors import Problem, UserError
from core.extensions.reloading import Reloader
from core.runtime import Runtime
from core.store.db import Tx
from core.store.tables.mcp import servers as rows
from core.text import did_you_mean
from core.times import HOUR
from core.tools.registry import Registry
from core.toolsets.mcp import calling, catalog, document, entries, tools
from core.toolsets.mcp.server import Server

log = logging.getLogger(__name__)

FIRST_RETRY, LAST_RETRY = 30.0, HOUR


class Hub:
    """The configured servers, by name. Get it with `rt.shared`."""

    def __init__(self, rt: Runtime) -> None:
        self.path = rt.home / document.NAME
        self.servers: dict[str, Server] = {}
        self.problems: list[Problem] = []
        self.off: list[str] = []
        self._rt = rt
        self._editing = asyncio.Lock()
        self._file: object = None
        self._stored: object = None
        self._names: set[str] = set()  # The tools that the owner's files were checked against.
        self._retries: dict[str, tuple[float, float]] = {}  # The next try, and the wait before it.
        self._checks: dict[str, asyncio.Task[None]] = {}

    def find(self, name: str) -> Server:
        by_name = {known.lower(): server for known, server in self.servers.items()}
        if server := self.servers.get(name) or by_name.get(name.lower()):
            return server
        if off := [one for one in self.off if one.lower() == name.lower()]:
            raise UserError(entries.how_to_enable(off))
        hint = did_you_mean(name, self.servers) or f" See {self.path}."
        raise UserError(f"There is no usable MCP server named {name[:40]!r}.{hint}")

    async def reload(self) -> list[Problem]:
        """Read mcp.json again, starting no server. If the whole file is broken, nothing changes."""
        self._file, self._retries = self._stamp(), {}
        try:
            found, self.problems = await asyncio.to_thread(
                entries.load, self.path, self._rt.settings
            )
            self.off = await asyncio.to_thread(entries.switched_off, self.path)
        except UserError as error:
            self.problems, self._names = [Problem(document.NAME, str(error))], self._listed()
            return self.problems
        before = self.servers
        self.servers = {
            name: before.get(name) or Server(self._rt, entry, self._register)
            for name, entry in found.items()
        }
        for name, server in before.items():
            if name not in found or found[name].connection_digest != server.entry.connection_digest:
                server.stop()
            server.entry = found.get(name, server.entry)
            self._register(server)
        await self._read_store()
        self._names = self._listed()
        return self.problems + [p for s in self.servers.values() for p in tools.unknown_policies(s)]

    async def edit(self, change: Callable[[Path], None]) -> None:
        """Change mcp.json in a thread, one change at a time, and read it again."""
        async with self._editing:
            try:
                await asyncio.to_thread(change, self.path)
            except OSError as error:
                raise UserError(f"{self.path} cannot be written: {error.strerror}.") from None
            await self.reload()
            self._file = None  # So that `watch` checks the agents' files against it.

    async def watch(self) -> None:
        """Keep following changes by `sayso mcp` or an editor, and list new servers' tools."""
        await self._rt.store.run(calling.recover, self._rt)
        tick = asyncio.Event()
        with self._rt.store.listening("poll", lambda _: tick.set()):
            while True:
                tick.clear()
                try:
                    await self._catch_up()
                except OperationalError as error:
                    log.warning("The MCP servers cannot be read: %s", error.orig)
                await tick.wait()

    def update(self, known: catalog.ServerState) -> None:
        """Take over a server's stored state, and register its tools again."""
        if server := self.servers.get(known.name):
            server.known = known
            self._register(server)

    async def _catch_up(self) -> None:
        if self._stamp() != self._file or self._listed() != self._names:
            reloader = self._rt.shared(Reloader)
            await reloader.reload()
            await reloader.tell_owners()
        if self.servers and await self._rt.store.run_light(_last_change) != self._stored:
            await self._read_store()
        for name, server in self.servers.items():
            due, wait = self._retries.get(name, (0, FIRST_RETRY / 2))
            busy = name in self._checks and not self._checks[name].done()
            if (
                server.known.listed_for != server.entry.connection_digest
                and not 0 < due - time.time() <= 2 * wait  # Or the clock was set back.
                and not busy
            ):
                self._retries[name] = (time.time() + 2 * wait, min(2 * wait, LAST_RETRY / 2))
                self._checks[name] = self._rt.spawn(self._list_tools(server), f"Listing {name}")

    async def _list_tools(self, server: Server) -> None:
        if self.servers.get(server.entry.name) is server:
            await server.check()

    async def _read_store(self) -> None:
        def read(tx: Tx, names: list[str]) -> tuple[object, list[catalog.ServerState]]:
            return _last_change(tx), [catalog.get(tx, name) for name in names]

        if self.servers:
            self._stored, found = await self._rt.store.run_light(read, list(self.servers))
            for known in found:
                self.update(known)

    def _register(self, server: Server) -> None:
        name = server.entry.name
        current = self.servers.get(name)
        wanted = tools.of(current) if current else []
        self._rt.shared(Registry).refill(f"mcp:{name}", tools.about(current or server), wanted)

    def _listed(self) -> set[str]:
        return {f"{name} {t.name}" for name, s in self.servers.items() for t in s.known.definitions}

    def _stamp(self) -> object:
        try:
            status = self.path.stat()
        except OSError:
            return None
        return status.st_ino, status.st_size, status.st_ctime_ns


def _last_change(tx: Tx) -> object:
    return tx.scalar(select(func.sum(rows.c.changed_at)))
