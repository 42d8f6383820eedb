"""Copying every row between a live database of either kind and a plain SQLite file."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection, MetaData, Table, text

from core.store import fulltext, schema

BATCH = 200
_LAST_IDS = {
    "sqlite": "SELECT name, seq FROM sqlite_sequence",
    "postgresql": "SELECT left(sequencename, -7), last_value FROM pg_sequences "
    "WHERE schemaname = current_schema() AND last_value IS NOT NULL",
}


@contextmanager
def sqlite_file(path: Path) -> Iterator[Connection]:
    """Open one transaction on a scratch SQLite file. Never use it on the live database."""
    url = sa.URL.create("sqlite", database=str(path))
    with sa.create_engine(url, poolclass=sa.NullPool).begin() as connection:
        connection.exec_driver_sql("PRAGMA trusted_schema=OFF")
        yield connection


def dump(source: Connection, target: Connection) -> dict[str, int]:
    """Copy the tables as they are, whatever their format. Returns each one's last used id."""
    found = MetaData()
    found.reflect(source, only=lambda name, _: not name.startswith((fulltext.PREFIX, "sayso_")))
    for table in found.tables.values():
        columns = (
            sa.Column(c.name, _plain(c.type), primary_key=c.primary_key, nullable=c.nullable)
            for c in table.columns
        )
        indexes = (sa.Index(i.name, *i.columns.keys(), unique=i.unique) for i in table.indexes)
        copy = Table(table.name, MetaData(), *columns, *indexes)
        copy.create(target)
        for rows in _batches(source, table):
            target.execute(copy.insert(), rows)
    return {row[0]: row[1] for row in source.execute(text(_LAST_IDS[source.dialect.name]))}


def load(
    source: Connection, target: Connection, last_ids: dict[str, int], read: Callable[[str], Any]
) -> None:
    """Replace the target's tables with those of a dump in the latest format. `read` parses JSON."""
    _drop_all(target)
    schema.create(target)
    for table in schema.tables():
        target.execute(table.delete())
        as_json = [c.name for c in table.columns if isinstance(c.type, sa.JSON)]
        for rows in _batches(source, table):
            for row in rows:
                row |= {name: read(row[name]) for name in as_json if row[name] is not None}
            target.execute(table.insert(), rows)
        if table.dialect_options["sqlite"]["autoincrement"]:
            highest = target.scalar(sa.select(sa.func.max(table.c.id))) or 0
            _set_last_id(target, table.name, max(highest, last_ids.get(table.name, 0)))


def _plain(kind: Any) -> Any:
    return sa.Text() if isinstance(kind, sa.JSON | sa.String) else kind.as_generic()


def _batches(source: Connection, table: Table) -> Iterator[list[dict[str, Any]]]:
    """Yield a table's rows in batches, with JSON columns as text."""
    columns = (sa.cast(c, sa.Text) if isinstance(c.type, sa.JSON) else c for c in table.columns)
    query = sa.select(*columns).execution_options(yield_per=BATCH)
    with source.execute(query) as result:
        for rows in result.partitions():
            yield [dict(zip(table.columns.keys(), row, strict=True)) for row in rows]


def _drop_all(target: Connection) -> None:
    """Drop the tables. On PostgreSQL only ours go, since other programs may share the database."""
    fulltext.drop(target)
    ours = {table.name for table in schema.tables()}
    for name in sa.inspect(target).get_table_names():
        if name in ours or target.dialect.name == "sqlite":
            Table(name, MetaData()).drop(target)


def _set_last_id(target: Connection, name: str, last: int) -> None:
    """Make a table's ids continue after `last`, so that none is used a second time."""
    values = {"name": name, "last": last}
    if target.dialect.name == "sqlite":
        target.execute(text("DELETE FROM sqlite_sequence WHERE name = :name"), values)
        target.execute(text("INSERT INTO sqlite_sequence VALUES (:name, :last)"), values)
    elif last:
        target.execute(text("SELECT setval(pg_get_serial_sequence(:name, 'id'), :last)"), values)
