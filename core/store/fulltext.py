"""Everything about full-text search that is particular to SQLite.

Each kind has an FTS5 index of its own, so a million messages neither slow down nor skew a search
for facts. Triggers keep the indexes in step with `passages`, whose terms are already split.
"""

from collections.abc import Sequence
from typing import Any, Literal, get_args

from sqlalchemy import ColumnElement, Connection, Table, column, func, literal_column, select, table

Kind = Literal["fact", "wiki", "knowledge", "message"]
KINDS: tuple[Kind, ...] = get_args(Kind)

# Scoring is what takes time, so a search scores at most this many passages.
MAX_SCORED = 4000
TITLE_WEIGHT = 4.0


def create(_passages: Table, connection: Connection, **_: Any) -> None:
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


def ranked(
    connection: Connection,
    passages: Table,
    kind: Kind,
    terms: Sequence[str],
    where: ColumnElement[bool],
    limit: int,
) -> list[int]:
    """The ids of the passages that have any of the terms and meet `where`, best first."""
    name = f"search_{kind}"
    index = table(name, column("rowid"), column(name))

    def best(expression: str) -> list[int]:
        score = func.bm25(literal_column(name), TITLE_WEIGHT, 1.0).label("score")
        found = select(passages.c.id, score).select_from(index)
        # The sum keeps the planner from starting with `passages`.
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
    phrases = sorted(filter(counts.get, counts), key=counts.__getitem__)
    found: list[int] = []
    for expression in _attempts(phrases, [counts[phrase] for phrase in phrases]):
        found = list(dict.fromkeys(found + best(expression)))
        if len(found) >= limit:
            break
    return found[:limit]


def _attempts(phrases: Sequence[str], counts: Sequence[int]) -> list[str]:
    """Where too much matches, rare terms pick the candidates, so common ones cannot bury them."""
    anything = " OR ".join(phrases)
    if sum(counts) <= MAX_SCORED or len(phrases) == 1:
        return [anything] if phrases else []
    rare = [phrase for at, phrase in enumerate(phrases, 1) if sum(counts[:at]) <= MAX_SCORED]
    return [f"({' OR '.join(rare)}) AND ({anything})" if rare else " AND ".join(phrases), anything]


def compact(connection: Connection, kind: Kind) -> None:
    """Rewrite an index, which otherwise keeps the words of removed passages for a while."""
    connection.exec_driver_sql(f"INSERT INTO search_{kind}(search_{kind}) VALUES ('optimize')")
