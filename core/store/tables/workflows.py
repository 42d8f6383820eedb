"""Workflows under way, and what is being drafted in a chat."""

from sqlalchemy import Index

from core.store.tables import column, table

flows = table(
    "flows",
    column("name", str, index=True),
    column("workflow", dict),  # As it was at the start.
    column("input", str),
    column("outside", str, nullable=True),
    column("family", str, index=True),
    column("run_id", int),  # The run that called it.
    column("wait_id", int),
    column("state", str),
    column("nodes", dict),
    column("created_at", float),
)

drafts = table(
    "drafts",
    column("conversation_id", int),
    column("name", str),
    column("content", dict),
    Index("ix_drafts_name", "conversation_id", "name", unique=True),
)
