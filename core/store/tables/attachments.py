"""Files that people sent."""

from core.store.tables import column, keyed_table, table

# The files and tool results whose text was too long to show the model at once.
attachments = table(
    "attachments",
    column("conversation_id", int),
    column("person", str),  # Who sent it. Empty for a result.
    column("artifact", str),  # The whole text.
)

# Where each file that was kept in the workspace came from.
uploads = keyed_table("uploads", column("path", str, primary_key=True), column("chat", str))
