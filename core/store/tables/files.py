"""What the file tools changed, and what each conversation has seen."""

from core.store.tables import column, keyed_table, table

file_changes = table(
    "file_changes",
    column("call_id", int, index=True),
    column("path", str),
    column("before", str, nullable=True),  # A revision, or null where there was no file.
    column("after", str, nullable=True),
    column("copy", str, nullable=True),  # The name of the earlier content in the trash.
    column("mode", int, nullable=True),
    column("new_folders", int),  # How many of the folders above it were made for it.
    column("undone", bool, default=False),
    column("created_at", float, index=True),
)

file_reads = keyed_table(
    "file_reads",
    column("key", str, primary_key=True),  # The conversation and the path.
    column("revision", str),
    column("read_at", float),
)
