"""The documents of knowledge collections. Their text is in the search index."""

from sqlalchemy import Index

from core.store.tables import column, table

documents = table(
    "knowledge_documents",
    column("collection", str),
    column("audience", str),
    column("origin", str),  # What makes it the same document next time: a full path, or a title.
    column("source", str),  # What results call it.
    column("digest", str),
    column("characters", int),
    column("added_by", str),
    column("added_at", float),
    Index("ix_knowledge_origin", "audience", "collection", "origin", unique=True),
)
