"""Attachments whose text was too long to show the model at once."""

from core.store.tables import column, table

attachments = table(
    "attachments",
    column("conversation_id", int),
    column("person", str),  # Who sent it.
    column("artifact", str),  # The whole text.
)
