"""Changes made outside Sayso, so that none is made twice."""

from core.store.tables import column, table

attempts = table(
    "attempts",
    column("key", str, unique=True),  # A digest of the person, the tool and the idempotency key.
    column("payload", str, index=True),  # A digest of the person, the tool and the arguments.
    column("token", str),  # Sent with the change, so that it can be looked up at the service.
    column("task_id", int),
    column("receipt", dict, nullable=True),  # None for as long as the outcome is unknown.
    column("started_at", float),
)
