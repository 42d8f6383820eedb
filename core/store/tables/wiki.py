"""The wiki: pages, every revision of them, and their links."""

from sqlalchemy import Index

from core.store.tables import column, table

pages = table(
    "wiki_pages",
    column("path", str),
    column("key", str, unique=True),  # The path without letter case.
    column("name", str, index=True),  # The last part of the key, by which links find it.
    column("title", str),
    column("tags", list),
    column("text", str),  # With its front matter, as a file would hold it.
    column("revision", int),
    column("archived", bool),
    column("changed_at", float),
)

revisions = table(
    "wiki_revisions",
    column("page_id", int),
    column("revision", int),
    column("path", str),
    column("text", str),
    column("action", str),
    column("author", str),
    column("created_at", float),
    Index("ix_wiki_revisions_page", "page_id", "revision", unique=True),
)

# Links as they were written. Where one leads depends on which pages exist, so that is not stored.
links = table(
    "wiki_links",
    column("page_id", int, index=True),
    column("name", str, index=True),
    column("target", str),
    column("markdown", bool),
)
