"""Transactions. All of them run on one worker thread, one after another."""

import asyncio
import json
import logging
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import Any, Concatenate, ParamSpec, TypeVar

from pydantic_core import to_jsonable_python
from sqlalchemy import (
    URL,
    ColumnElement,
    Connection,
    CursorResult,
    Executable,
    Table,
    create_engine,
    event,
)

from core.secrets import Secrets
from core.store import schema, statements

log = logging.getLogger(__name__)
P = ParamSpec("P")
T = TypeVar("T")

BUSY_TIMEOUT_SECONDS = 20


class Tx:
    """One transaction. Functions that take it compose, and commit together or not at all."""

    def __init__(self, connection: Connection, mask: Callable[[str], str] = str) -> None:
        self._connection = connection
        self._found: defaultdict[Table, dict[object, Sequence[Any]]] = defaultdict(dict)
        self.mask = mask  # For text that is cut up or folded before it is stored.
        self.now = time.time()
        self.signals: list[tuple[str, Any]] = []
        self.shreds = False  # What it removes must not linger in the database's log.

    @property
    def connection(self) -> Connection:
        """Whoever takes it may change any table, so what `find` remembers is dropped."""
        self._found.clear()
        return self._connection

    def one(self, query: Executable) -> Any:
        """The first row, or None."""
        return self.connection.execute(query).first()

    def all(self, query: Executable) -> Sequence[Any]:
        return self.connection.execute(query).all()

    def scalar(self, query: Executable) -> Any:
        return self.connection.execute(query).scalar()

    def scalars(self, query: Executable) -> Sequence[Any]:
        return self.connection.execute(query).scalars().all()

    def insert(self, table: Table, /, **values: Any) -> Any:
        """Add a row and return its key."""
        key = self._write(table, statements.insert(table), values).inserted_primary_key
        return key[0] if key else None

    def update(self, table: Table, where: ColumnElement[bool] | int | str, /, **values: Any) -> int:
        """Change the row with this key, or the rows that match. Returns how many there were."""
        computed = any(isinstance(value, ColumnElement) for value in values.values())
        if isinstance(where, int | str) and not computed:
            by_key = {statements.KEY: where, **values}
            return self._write(table, statements.update(table), by_key).rowcount
        statement = table.update().where(_condition(table, where)).values(values)
        return self._write(table, statement, {}).rowcount

    def upsert(self, table: Table, key: str, /, **values: Any) -> None:
        if not self.update(table, key, **values):
            self.insert(table, **{table.primary_key.columns[0].name: key}, **values)

    def delete(self, table: Table, where: ColumnElement[bool] | int | str, /) -> int:
        if isinstance(where, int | str):
            return self._write(table, statements.delete(table), {statements.KEY: where}).rowcount
        return self._write(table, table.delete().where(where), {}).rowcount

    def get(self, table: Table, key: int | str, /) -> Any:
        """The row with this key, or None."""
        rows = self.find(table, **{table.primary_key.columns[0].name: key})
        return rows[0] if rows else None

    def find(self, table: Table, /, **values: str | int) -> Sequence[Any]:
        """The rows that have these values, in the order of their keys.

        Asking again costs nothing until the table changes, so the rows must not be altered.
        """
        found, wanted = self._found[table], tuple(values.items())
        if wanted not in found:
            statement = statements.select(table, tuple(values))
            found[wanted] = tuple(self._connection.execute(statement, values).all())
        return found[wanted]

    def is_empty(self, table: Table, /) -> bool:
        return not self._connection.scalar(statements.any_row(table))

    def signal(self, topic: str, value: Any = None) -> None:
        """Tell this process's listeners after the commit. Other processes find out by polling."""
        self.signals.append((topic, value))

    @contextmanager
    def attempt(self) -> Iterator[None]:
        """If the block raises, undo what it did and keep the rest of the transaction."""
        before = len(self.signals)
        try:
            with self.connection.begin_nested():
                yield
        except Exception:
            del self.signals[before:]
            self._found.clear()
            raise

    def _write(self, table: Table, change: Executable, values: dict[str, Any]) -> CursorResult[Any]:
        self._found.pop(table, None)
        return self._connection.execute(change, values)


def _condition(table: Table, where: ColumnElement[bool] | int | str) -> ColumnElement[bool]:
    return table.primary_key.columns[0] == where if isinstance(where, int | str) else where


class Store:
    """The database. Secrets are masked in every value written, so nothing read from it has one."""

    def __init__(self, url: URL, secrets: Secrets) -> None:
        self._secrets = secrets
        self._engine = create_engine(
            url, json_serializer=self._dump, connect_args={"timeout": BUSY_TIMEOUT_SECONDS}
        )
        event.listen(self._engine, "before_cursor_execute", self._clean, retval=True)
        self._worker = ThreadPoolExecutor(1, "store")
        self._listeners: defaultdict[str, list[Callable[[Any], object]]] = defaultdict(list)
        self._connection: Connection | None = None
        self._durable: bool | None = None

    async def open(self) -> None:
        """Connect, and create or upgrade the tables."""
        await self.run(lambda tx: schema.upgrade(tx.connection))

    async def close(self) -> None:
        await asyncio.get_running_loop().run_in_executor(self._worker, self._disconnect)
        self._worker.shutdown(wait=False)

    async def run(self, work: Callable[Concatenate[Tx, P], T], *a: P.args, **k: P.kwargs) -> T:
        """Run `work(tx, ...)` in a transaction that is on disk when this returns."""
        return await self._submit(lambda tx: work(tx, *a, **k), durable=True)

    async def run_light(
        self, work: Callable[Concatenate[Tx, P], T], *a: P.args, **k: P.kwargs
    ) -> T:
        """Like `run`, without waiting for the disk: it survives a kill, but not a power cut."""
        return await self._submit(lambda tx: work(tx, *a, **k), durable=False)

    @contextmanager
    def listening(self, topic: str, listener: Callable[[Any], object]) -> Iterator[None]:
        """Call `listener` on the event loop for each `tx.signal(topic, value)`."""
        self._listeners[topic].append(listener)
        try:
            yield
        finally:
            self._listeners[topic].remove(listener)

    async def _submit(self, work: Callable[[Tx], T], durable: bool) -> T:
        loop = asyncio.get_running_loop()
        return await loop.run_in_executor(self._worker, self._transact, loop, work, durable)

    def _transact(
        self, loop: asyncio.AbstractEventLoop, work: Callable[[Tx], T], durable: bool
    ) -> T:
        connection = self._connection or self._connect()
        with connection.begin():
            self._begin(connection, durable)
            tx = Tx(connection, self._secrets.mask)
            result = work(tx)
        if tx.shreds:
            driver: Any = connection.connection.driver_connection
            driver.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        if tx.signals:
            # From here and not from the caller, which may have been cancelled meanwhile.
            loop.call_soon_threadsafe(self.announce, tx.signals)
        return result

    def _connect(self) -> Connection:
        connection = self._engine.connect()
        driver: Any = connection.connection.driver_connection
        driver.isolation_level = None
        driver.execute("PRAGMA journal_mode=WAL")
        driver.execute("PRAGMA secure_delete=ON")
        self._connection = connection
        return connection

    def _begin(self, connection: Connection, durable: bool) -> None:
        driver: Any = connection.connection.driver_connection
        if durable != self._durable:
            driver.execute(f"PRAGMA synchronous={'FULL' if durable else 'NORMAL'}")
            self._durable = durable
        # Taking the write lock at once makes read-then-write safe beside other processes.
        driver.execute("BEGIN IMMEDIATE")

    def _disconnect(self) -> None:
        if self._connection:
            self._connection.close()
        self._engine.dispose()

    def announce(self, signals: list[tuple[str, Any]]) -> None:
        for topic, value in signals:
            for listener in self._listeners[topic]:
                asyncio.get_running_loop().call_soon(partial(listener, value))

    def _dump(self, value: object) -> str:
        return json.dumps(
            self._secrets.mask_all(json.loads(json.dumps(value, default=_plain))),
            ensure_ascii=False,
            separators=(",", ":"),
        )

    def _clean(
        self, _conn: object, _cursor: object, sql: str, values: Any, _context: object, many: bool
    ) -> tuple[str, Any]:
        rows = [self._clean_row(row) for row in (values if many else [values])]
        return sql, rows if many else rows[0]

    def _clean_row(self, row: Any) -> Any:
        if isinstance(row, dict):
            return dict(zip(row, self._clean_row(row.values()), strict=True))
        return tuple(self._clean_text(v) if isinstance(v, str) else v for v in row)

    def _clean_text(self, text: str) -> str:
        """Databases refuse lone surrogates, and some refuse NUL."""
        if not text.isascii():
            text = text.encode(errors="replace").decode()
        return self._secrets.mask(text.replace("\0", "\ufffd"))


def _plain(value: Any) -> object:
    dump = getattr(value, "model_dump", None)
    return dump() if dump else to_jsonable_python(value)
