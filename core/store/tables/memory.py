"""The search index, the ledger of facts, and directives."""

from sqlalchemy import Column, Index, LargeBinary, event

from core.store import fulltext
from core.store.tables import column, keyed_table, table

# Rows are added and removed, never changed: the full-text index follows only those.
passages = table(
    "passages",
    column("kind", str),
    column("key", str),
    column("audience", str),
    column("title", str),
    column("text", str),
    column("title_terms", str),  # Folded words with spaces between, for any database to index.
    column("terms", str),
    Index("ix_passages_key", "kind", "key"),
)
event.listen(passages, "after_create", fulltext.create)

vectors = keyed_table(
    "vectors",
    column("passage_id", int, primary_key=True, autoincrement=False),
    column("kind", str),
    column("model", str),
    Column("vector", LargeBinary, nullable=False),
    Index("ix_vectors_kind", "model", "kind", "passage_id"),
)
