"""Named queues between agents."""

from core.store.tables import column, keyed_table, table

queues = keyed_table(
    "queues",
    column("name", str, primary_key=True),
    column("max_items", int),
    column("lifetime", float),
    column("used_at", float),
)

queue_items = table(
    "queue_items",
    column("queue", str, index=True),
    column("json", str),
    column("outside", str, nullable=True),
    column("expires_at", float, index=True),
)
