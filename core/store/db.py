"""`Tx`, the handle through which a transaction reads and writes. The Store runs transactions."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Connection,
    CursorResult,
    Executable,
    Table,
)

from core.store import statements


class Tx:
    """One transaction. Functions that take it compose, and commit together or not at all."""

    def __init__(self, connection: Connection, mask: Callable[[str], str] = str) -> None:
        self._connection = connection
        self._cache: defaultdict[Table, dict[object, Sequence[Any]]] = defaultdict(dict)
        self.mask = mask  # Masks secrets. Use it on text before cutting it up or folding it.
        self.now = time.time()
        self.signals: list[tuple[str, Any]] = []
        self.shreds = False  # Set it to clear what was deleted from the write-ahead log too.

    @property
    def connection(self) -> Connection:
        """The raw connection. Taking it clears the cache of `find`, since any table may change."""
        self._cache.clear()
        return self._connection

    def one(self, query: Executable) -> Any:
        """Return the first row, or None."""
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
        """Return the row with this key, or None."""
        rows = self.find(table, **{table.primary_key.columns[0].name: key})
        return rows[0] if rows else None

    def find(self, table: Table, /, **values: str | int) -> Sequence[Any]:
        """Return the rows that have these values, in the order of their keys.

        They are cached until the table changes, so they must not be altered.
        """
        found, wanted = self._cache[table], tuple(values.items())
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
        """Run the block in a savepoint: if it raises, undo only what it did."""
        before = len(self.signals)
        try:
            with self._connection.begin_nested():
                yield
        except Exception:
            del self.signals[before:]
            self._cache.clear()
            raise

    @contextmanager
    def dry_run(self) -> Iterator[None]:
        """Undo all that the block does, whether or not it raises."""
        before, savepoint = len(self.signals), self._connection.begin_nested()
        try:
            yield
        finally:
            savepoint.rollback()
            del self.signals[before:]
            self._cache.clear()

    def _write(self, table: Table, change: Executable, values: dict[str, Any]) -> CursorResult[Any]:
        self._cache.pop(table, None)
        return self._connection.execute(change, values)


def _condition(table: Table, where: ColumnElement[bool] | int | str) -> ColumnElement[bool]:
    return table.primary_key.columns[0] == where if isinstance(where, int | str) else where
