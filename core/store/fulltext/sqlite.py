"""Full-text search on SQLite, with FTS5.

Each kind has an index of its own, so a million messages neither slow down nor skew a search for
facts.
"""

from collections.abc import Iterator, Sequence
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Connection,
    Select,
    Table,
    column,
    func,
    literal_column,
    select,
    table,
)

from core.store.fulltext.shared import KINDS, MAX_SCORED, TITLE_WEIGHT, Kind, attempts


def create(connection: Connection) -> None:
    for kind in KINDS:
        name = f"search_{kind}"
        for statement in (
            f"CREATE VIRTUAL TABLE {name} USING fts5(title, body, content='', "
            "tokenize='porter ascii')",
            f"CREATE TRIGGER {name}_add AFTER INSERT ON passages WHEN new.kind = '{kind}' BEGIN "
            f"INSERT INTO {name}(rowid, title, body) "
            "VALUES (new.id, new.title_terms, new.terms); END",
            f"CREATE TRIGGER {name}_drop AFTER DELETE ON passages WHEN old.kind = '{kind}' BEGIN "
            f"INSERT INTO {name}({name}, rowid, title, body) "
            "VALUES ('delete', old.id, old.title_terms, old.terms); END",
        ):
            connection.exec_driver_sql(statement)


def drop(connection: Connection) -> None:
    for kind in KINDS:
        connection.exec_driver_sql(f"DROP TRIGGER IF EXISTS search_{kind}_add")
        connection.exec_driver_sql(f"DROP TRIGGER IF EXISTS search_{kind}_drop")
        connection.exec_driver_sql(f"DROP TABLE IF EXISTS search_{kind}")


def searches(
    connection: Connection,
    passages: Table,
    kind: Kind,
    terms: Sequence[str],
    where: ColumnElement[bool],
    limit: int,
) -> Iterator[Sequence[int]]:
    """Yield the best passages' ids for each of the `attempts` in turn."""
    name = f"search_{kind}"
    index = table(name, column("rowid"), column(name))

    def best(expression: str) -> list[int]:
        score = func.bm25(literal_column(name), TITLE_WEIGHT, 1.0).label("score")
        found = select(passages.c.id, score).select_from(index)
        # The `+ 0` keeps the planner from starting with `passages`.
        found = found.join(passages, passages.c.id == index.c.rowid + 0)
        found = found.where(index.c[name].match(expression), where)
        newest = found.order_by(index.c.rowid.desc()).limit(MAX_SCORED).subquery()
        query = select(newest.c.id).order_by(newest.c.score, newest.c.id.desc()).limit(limit)
        return list(connection.scalars(query))

    counting = f"SELECT count(*) FROM (SELECT 1 FROM {name} WHERE {name} MATCH ? LIMIT ?)"
    counts = {
        phrase: connection.exec_driver_sql(counting, (phrase, MAX_SCORED + 1)).scalar_one()
        for phrase in (f'"{term}"' for term in terms)
    }
    for groups in attempts(counts):
        yield best(" AND ".join(f"({' OR '.join(group)})" for group in groups))


def newest(_: Connection, passages: Table, kind: Kind, terms: Sequence[str]) -> Select[Any]:
    name = f"search_{kind}"
    index = table(name, column("rowid"), column(name))
    found = select(passages.c.key, passages.c.audience).select_from(index)
    found = found.join(passages, passages.c.id == index.c.rowid + 0)
    found = found.where(index.c[name].match(" AND ".join(f'"{term}"' for term in terms)))
    return found.order_by(index.c.rowid.desc())


def compact(connection: Connection, kind: Kind) -> None:
    connection.exec_driver_sql(f"INSERT INTO search_{kind}(search_{kind}) VALUES ('optimize')")
