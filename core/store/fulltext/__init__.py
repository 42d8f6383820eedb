"""Full-text search over `passages`, whose terms are already split.

Both databases stem with Porter's rules and rank by BM25, and triggers keep their indexes in step.
"""

from collections.abc import Sequence
from types import ModuleType
from typing import Any

from sqlalchemy import ColumnElement, Connection, Select, Table

from core.store.fulltext import postgres, sqlite
from core.store.fulltext.shared import KINDS, PREFIX, Kind

__all__ = ["KINDS", "PREFIX", "Kind", "compact", "create", "drop", "newest", "ranked"]


def _backend(connection: Connection) -> ModuleType:
    return sqlite if connection.dialect.name == "sqlite" else postgres


def create(_passages: Table, connection: Connection, **_: Any) -> None:
    _backend(connection).create(connection)


def drop(connection: Connection) -> None:
    _backend(connection).drop(connection)


def ranked(
    connection: Connection,
    passages: Table,
    kind: Kind,
    terms: Sequence[str],
    where: ColumnElement[bool],
    limit: int,
) -> list[int]:
    """Return the ids of the passages that have any of the terms and meet `where`, best first."""
    found: list[int] = []
    for ids in _backend(connection).searches(connection, passages, kind, terms, where, limit):
        found = list(dict.fromkeys([*found, *ids]))
        if len(found) >= limit:
            break
    return found[:limit]


def newest(
    connection: Connection, passages: Table, kind: Kind, terms: Sequence[str]
) -> Select[Any]:
    """Build the query for the keys and audiences of passages with all the terms, newest first."""
    query: Select[Any] = _backend(connection).newest(connection, passages, kind, terms)
    return query


def compact(connection: Connection, kind: Kind) -> None:
    """Rewrite an index, which otherwise keeps the words of removed passages for a while.

    PostgreSQL does that when it vacuums.
    """
    if _backend(connection) is sqlite:
        sqlite.compact(connection, kind)
