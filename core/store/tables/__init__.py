"""The tables, one module for each area. Any change here needs a migration."""

from typing import Any

from sqlalchemy import JSON, BigInteger, Boolean, Column, Double, Integer, MetaData, Table, Text

metadata = MetaData()

_INTEGER = BigInteger().with_variant(Integer, "sqlite")
_TYPES: dict[type, Any] = {
    str: Text().with_variant(Text(collation="C"), "postgresql"),  # Sorted as SQLite sorts it.
    int: _INTEGER,
    float: Double,
    bool: Boolean,
    dict: JSON(none_as_null=True),
    list: JSON(none_as_null=True),
}


def column(name: str, kind: type, **options: Any) -> Column[Any]:
    """Define a column, not null by default. `dict` and `list` are JSON, and take Records too."""
    options.setdefault("nullable", False)
    return Column(name, _TYPES[kind], **options)


def table(name: str, *parts: Any) -> Table:
    """Define a table with an `id` that is never reused."""
    key = Column("id", _INTEGER, primary_key=True)
    return Table(name, metadata, key, *parts, sqlite_autoincrement=True)


def keyed_table(name: str, *parts: Any) -> Table:
    """Define a table that names its own primary key."""
    return Table(name, metadata, *parts)
