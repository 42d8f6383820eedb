"""Running transactions: on one worker thread, one after another, and through outages."""

import asyncio
import json
import logging
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar

from pydantic_core import to_jsonable_python
from sqlalchemy import URL, Connection, create_engine, event
from sqlalchemy.engine import ExceptionContext
from sqlalchemy.exc import OperationalError
from sqlalchemy.pool import NullPool

from core import tracing
from core.errors import UserError
from core.secrets import Secrets
from core.store import schema
from core.store.backend import BACKUPS, FULL, Backend, Mode, Replaced, Unavailable, is_disk_full
from core.store.cache import Cache
from core.store.db import Tx
from core.store.sqlite import Sqlite

log = logging.getLogger(__name__)
P = ParamSpec("P")
T = TypeVar("T")

RETRY_SECONDS = 0.5


@dataclass(eq=False)
class _Job:
    """A transaction, which may take several attempts."""

    work: Callable[[Tx], Any]
    mode: Mode
    result: Any = None
    tx: Tx | None = None
    receipt: str | None = None
    committed: bool = False


class _NeedsDisk(Exception):
    """Begins a light transaction again as a durable one. SQLite cannot switch within one."""


class Store:
    """The database. Secrets are masked in every value written, so nothing read from it has one."""

    def __init__(self, url: URL, secrets: Secrets) -> None:
        self.file = Path(url.database or "") if url.drivername == "sqlite" else None
        self._secrets = secrets
        self._backend = Sqlite() if self.file else _postgres()
        options = {k: v for k, v in self._backend.connect_args.items() if k not in url.query}
        # psycopg caches a plain method by its code, and would mask with another Store's secrets.
        self._engine = create_engine(
            url, json_serializer=partial(self._dump), connect_args=options, poolclass=NullPool
        )
        event.listen(self._engine, "before_cursor_execute", self._clean, retval=True)
        event.listen(self._engine, "handle_error", self._on_error)
        self._cache = Cache()
        self._worker = ThreadPoolExecutor(1, "store")
        self._listeners: defaultdict[str, list[Callable[[Any], object]]] = defaultdict(list)
        self._connection: Connection | None = None
        self._failure: str | None = None  # The outage that the present attempt has run into.
        self._in_doubt: _Job | None = None  # The connection was lost during its commit.
        self._held_up: dict[_Job, str] = {}
        self._role_scopes: list[asyncio.Timeout] = []  # Expiring one cancels a `holding` block.
        self._waits_out_outages = self._closed = False

    @property
    def outage(self) -> str | None:
        """Why transactions are being held up, if any are."""
        return next(iter(self._held_up.values()), None)

    async def open(self, home: Path) -> None:
        """Connect, and create or upgrade the tables."""
        await self.run(_upgrade, home)

    async def disconnect(self) -> None:
        """Close the connection. The next transaction connects again."""
        await asyncio.get_running_loop().run_in_executor(self._worker, self._disconnect)

    async def close(self) -> None:
        if not self._closed:
            self._closed = True
            await self.disconnect()
            self._worker.shutdown(wait=False)

    async def run(self, work: Callable[Concatenate[Tx, P], T], *a: P.args, **k: P.kwargs) -> T:
        """Run `work(tx, ...)` in a transaction that is on disk when this returns."""
        return await self._submit(lambda tx: work(tx, *a, **k), "durable")

    async def run_light(
        self, work: Callable[Concatenate[Tx, P], T], *a: P.args, **k: P.kwargs
    ) -> T:
        """Like `run`, without waiting for the disk: it survives a kill, but not a power cut."""
        return await self._submit(lambda tx: work(tx, *a, **k), "light")

    async def run_provisional(
        self, work: Callable[Concatenate[Tx, P], T], *a: P.args, **k: P.kwargs
    ) -> T:
        """Like `run_light`, for work that the caller goes on to build on.

        Such a commit may be lost only together with this process, which then does the work again.
        A database server can crash on its own, so there it waits for the disk.
        """
        return await self._submit(lambda tx: work(tx, *a, **k), "light" if self.file else "durable")

    async def snapshot(self, work: Callable[Concatenate[Tx, P], T], *a: P.args, **k: P.kwargs) -> T:
        """Run a long read that sees one moment, while other processes go on writing."""
        return await self._submit(lambda tx: work(tx, *a, **k), "snapshot")

    @contextmanager
    def waiting_out_outages(self) -> Iterator[None]:
        """Within the block, make transactions wait out an outage instead of raising Unavailable.

        So nothing is confirmed that was not stored, and no finished work is lost.
        """
        self._waits_out_outages = True
        try:
            yield
        finally:
            self._waits_out_outages = False

    @asynccontextmanager
    async def holding(self, role: str, wait: bool = True) -> AsyncIterator[None]:
        """Hold a role for the block, as the only process on any machine that has it.

        If it is taken, this waits for it, or raises UserError without `wait`. If the role is lost
        to another process, the block is cancelled and Replaced is raised.
        """
        if self.file:  # SQLite's processes share a machine, and use lock files instead.
            yield
            return
        if not await self.run(self._take, role):
            if not wait:
                raise UserError("Sayso is running on this database. Stop it first.")
            log.info("Another Sayso is using this database. Waiting to take over")
            await self._wait_for(role)
        self._role_scopes.append(scope := asyncio.timeout(None))
        try:
            async with scope:
                yield
        except TimeoutError:
            if scope.expired():
                raise Replaced from None
            raise
        finally:
            self._role_scopes.remove(scope)
            if not self._closed:
                with suppress(Unavailable, Replaced):  # Then the lock has gone already.
                    await self.run(lambda tx: self._backend.release(tx.connection, role))

    def is_taken(self, tx: Tx, role: str) -> bool:
        return self._backend.is_taken(tx.connection, role)

    def revision(self, tx: Tx) -> object:
        """Return a value that differs once this process or another has written anything."""
        return self._backend.revision(tx.connection)

    @contextmanager
    def listening(self, topic: str, listener: Callable[[Any], object]) -> Iterator[None]:
        """Call `listener` on the event loop for each `tx.signal(topic, value)`."""
        self._listeners[topic].append(listener)
        try:
            yield
        finally:
            self._listeners[topic].remove(listener)

    def _take(self, tx: Tx, role: str) -> bool:
        return self._backend.take(tx.connection, role)

    async def _wait_for(self, role: str) -> None:
        while True:
            await asyncio.sleep(RETRY_SECONDS)
            with suppress(Unavailable):
                if await self.run(self._take, role):
                    return

    async def _submit(self, work: Callable[[Tx], T], mode: Mode) -> T:
        loop, job = asyncio.get_running_loop(), _Job(work, mode)
        try:
            while True:
                try:
                    result: T = await loop.run_in_executor(self._worker, self._transact, loop, job)
                    return result
                except Unavailable as error:
                    if not self._waits_out_outages:
                        raise
                    self._held_up[job] = error.cause
                    await asyncio.sleep(RETRY_SECONDS)
        except Replaced:
            for scope in self._role_scopes:
                if not scope.expired():
                    scope.reschedule(0)
            await asyncio.sleep(RETRY_SECONDS)  # Most callers are cancelled meanwhile.
            raise
        finally:
            self._held_up.pop(job, None)

    def _transact(self, loop: asyncio.AbstractEventLoop, job: _Job) -> Any:
        """Run a transaction on the worker thread, reconnecting once if the connection was lost."""
        was_connected = self._connection is not None
        self._failure = None
        try:
            with tracing.logged_on_success():
                connection = self._attempt(job)
        except _NeedsDisk:
            self._cache.clear()
            job.mode = "durable"
            return self._transact(loop, job)
        except Exception as error:
            self._cache.clear()
            if not (cause := self._record_outage(error)):
                raise
            if self._connection and self._backend.is_lost(self._connection):
                self._connection.invalidate()
                self._connection = None
                if was_connected:
                    return self._transact(loop, job)
            raise Unavailable(self._secrets.mask(cause)) from None
        finally:
            self._cache.end_transaction()
        assert job.tx
        if job.tx.signals:
            # The worker announces them, because the caller may have been cancelled meanwhile.
            loop.call_soon_threadsafe(self.announce, job.tx.signals)
        if job.tx.shreds:
            try:
                self._backend.shred(connection)
            except Exception:  # The work is committed, so its caller must not see a failure.
                log.exception("What was erased stays in the database's log for now")
        return job.result

    def _attempt(self, job: _Job) -> Connection:
        """Try a transaction once, unless an earlier attempt turns out to have committed."""
        connection = self._connection or self._connect()
        with connection.begin():
            self._backend.begin(connection, job.mode)
            if self._backend.changed_elsewhere(connection):
                self._cache.clear()
            if (doubted := self._in_doubt) and doubted.receipt:
                doubted.committed = self._backend.was_committed(connection, doubted.receipt)
            self._in_doubt = None
            if not job.committed:
                job.tx = Tx(connection, self._secrets.mask, self._cache)
                job.result = job.work(job.tx)
                self._raise_if_failed()
                if job.tx.durable and job.mode == "light":
                    raise _NeedsDisk
                job.receipt, self._in_doubt = self._backend.receipt(connection), job
        self._in_doubt = None
        return connection

    def _on_error(self, context: ExceptionContext) -> None:
        self._record_outage(context.original_exception)

    def _record_outage(self, error: BaseException) -> str | None:
        """Record and return the outage that this attempt has run into, if any.

        It is recorded because the work may catch the error, or raise another in its place.
        """
        cause = FULL if is_disk_full(error) else self._backend.outage(error)
        self._failure = self._failure or cause
        return self._failure

    def _raise_if_failed(self) -> None:
        """Raise if this attempt met an outage, since the database may have rolled it back."""
        if self._failure:
            raise OperationalError(None, None, Unavailable(self._failure))

    def _connect(self) -> Connection:
        connection = self._engine.connect()
        try:
            self._backend.prepare(connection)
        except Exception:
            connection.invalidate()
            raise
        self._connection = connection
        return connection

    def _disconnect(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None

    def announce(self, signals: list[tuple[str, Any]]) -> None:
        """Call the listeners of these signals. It must run on the event loop."""
        for topic, value in signals:
            for listener in self._listeners[topic]:
                asyncio.get_running_loop().call_soon(partial(listener, value))

    def _dump(self, value: object) -> str:
        # NaN and Infinity are not JSON, and PostgreSQL refuses them.
        plain = json.loads(json.dumps(value, default=_plain), parse_constant=lambda _: None)
        text = json.dumps(self._secrets.mask_all(plain), ensure_ascii=False, separators=(",", ":"))
        return text if text.isascii() else text.encode(errors="replace").decode()

    def _clean(
        self, _conn: object, _cursor: object, sql: str, values: Any, _context: object, many: bool
    ) -> tuple[str, Any]:
        self._cache.notice(sql)
        self._raise_if_failed()
        many = many and isinstance(values, list)
        rows = [self._clean_row(row) for row in (values if many else [values])]
        return sql, rows if many else rows[0]

    def _clean_row(self, row: Any) -> Any:
        if isinstance(row, dict):
            return dict(zip(row, self._clean_row(row.values()), strict=True))
        return tuple(self._clean_text(v) if isinstance(v, str) else v for v in row)

    def _clean_text(self, text: str) -> str:
        """Mask secrets, and replace the lone surrogates and NULs that databases refuse."""
        if not text.isascii():
            text = text.encode(errors="replace").decode()
        return self._secrets.mask(text.replace("\0", "\ufffd"))


def _postgres() -> Backend:
    try:
        from core.store.postgres import Postgres
    except ImportError:
        raise UserError(
            "DATABASE_URL names PostgreSQL, but its driver cannot be loaded. "
            "Install it with: pip install 'psycopg[binary]'"
        ) from None
    return Postgres()


def _plain(value: Any) -> object:
    dump = getattr(value, "model_dump", None)
    return dump() if dump else to_jsonable_python(value)


def _upgrade(tx: Tx, home: Path) -> None:
    """Bring the tables up to date. A database that needs a migration is backed up first."""
    version = schema.version_of(tx.connection)
    if version and version < schema.latest_version():
        from core.store import archive

        copy = home / BACKUPS / f"before-format-{version + 1}.zip"
        copy.parent.mkdir(mode=0o700, exist_ok=True)
        archive.write(copy, tx.connection, home, with_files=False)
        log.warning("The database is being upgraded. It is saved as it was in %s", copy)
    schema.upgrade(tx.connection)
