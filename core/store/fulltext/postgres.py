"""Full-text search on PostgreSQL: arrays of stems under a GIN index.

A tsvector would split the terms again by the server's locale, and `ts_rank` does not know which
words are rare. Each stem starts with its kind's initial, which keeps the kinds apart.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Any

from sqlalchemy import ColumnElement, Connection, Select, Table, column, func, select, table, text

from core.store.fulltext.shared import MAX_SCORED, TITLE_WEIGHT, Kind, attempts

K1, B = 1.2, 0.75  # As in SQLite.

_CREATE = """
CREATE TEXT SEARCH DICTIONARY search_porter (TEMPLATE = snowball, LANGUAGE = porter);
CREATE FUNCTION search_stems(kind text, terms text) RETURNS text[] LANGUAGE sql STABLE AS $$
    SELECT ARRAY(
        SELECT left(kind, 1) || CASE WHEN length(term) < 3 THEN term
            ELSE coalesce((ts_lexize('search_porter', term))[1], term) END
        FROM unnest(string_to_array(terms, ' ')) AS term)
$$;
CREATE TABLE search_index (
    id bigint PRIMARY KEY REFERENCES passages ON DELETE CASCADE,
    title text[] NOT NULL,
    stems text[] NOT NULL
);
CREATE INDEX search_index_stems ON search_index USING gin (stems);
CREATE FUNCTION search_add() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE title text[] := search_stems(new.kind, new.title_terms);
BEGIN
    INSERT INTO search_index VALUES (new.id, title, title || search_stems(new.kind, new.terms));
    RETURN NULL;
END $$;
CREATE TRIGGER search_add AFTER INSERT ON passages FOR EACH ROW EXECUTE FUNCTION search_add();
"""
_DROP = """
DROP TABLE IF EXISTS search_index;
DROP FUNCTION IF EXISTS search_add, search_stems CASCADE;
DROP TEXT SEARCH DICTIONARY IF EXISTS search_porter;
"""
_COUNTS = text("""
SELECT stem, (
    SELECT count(*) FROM (SELECT 1 FROM search_index WHERE stems @> ARRAY[stem] LIMIT :most) AS few
) FROM unnest(search_stems(:kind, :terms)) AS stem
""")
_TOTAL = text("SELECT count(*) FROM (SELECT 1 FROM passages WHERE kind = :kind LIMIT :most) AS few")
_index = table("search_index", column("id"), column("title"), column("stems"))


def create(connection: Connection) -> None:
    connection.exec_driver_sql(_CREATE)


def drop(connection: Connection) -> None:
    connection.exec_driver_sql(_DROP)


def searches(
    connection: Connection,
    passages: Table,
    kind: Kind,
    terms: Sequence[str],
    where: ColumnElement[bool],
    limit: int,
) -> Iterator[Sequence[int]]:
    """Yield the best passages' ids for each of the `attempts` in turn."""
    # With a limit, the planner would rather read the whole table than ask the index.
    connection.exec_driver_sql("SET LOCAL enable_seqscan = off")
    asked = {"kind": kind, "terms": " ".join(terms), "most": MAX_SCORED + 1}
    counts: dict[str, int] = {row[0]: row[1] for row in connection.execute(_COUNTS, asked)}
    total = connection.execute(_TOTAL, {"kind": kind, "most": 10 * MAX_SCORED}).scalar_one()
    for groups in attempts(counts):
        has = (_index.c.stems.bool_op("&&")(func.string_to_array(" ".join(g), " ")) for g in groups)
        found = select(_index).join(passages, passages.c.id == _index.c.id).where(where, *has)
        newest = found.order_by((_index.c.id + 0).desc()).limit(MAX_SCORED).subquery()
        score = sum(_score(newest.c, stem, n, total) for stem, n in counts.items() if n)
        best = select(newest.c.id).order_by(-score, newest.c.id.desc())  # type: ignore[arg-type]
        yield connection.scalars(best.limit(limit)).all()


def newest(_: Connection, passages: Table, kind: Kind, terms: Sequence[str]) -> Select[Any]:
    has = _index.c.stems.bool_op("@>")(func.search_stems(kind, " ".join(terms)))
    found = select(passages.c.key, passages.c.audience).select_from(_index)
    found = found.join(passages, passages.c.id == _index.c.id)
    return found.where(has).order_by(_index.c.id.desc())


def _score(row: Any, stem: str, count: int, total: int) -> Any:
    """Build one stem's BM25 score as an SQL expression."""
    in_all, in_title = (
        func.cardinality(func.array_positions(stems, stem)) for stems in (row.stems, row.title)
    )
    times = in_all + (TITLE_WEIGHT - 1) * in_title
    length = func.cardinality(row.stems) / func.avg(func.cardinality(row.stems)).over()
    rarity = math.log(1 + (total - count + 0.5) / (count + 0.5))
    return rarity * times / (times + K1 * (1 - B + B * length))
