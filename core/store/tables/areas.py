"""Areas, and what their custodians ask the owners."""

from core.store.tables import column, table

areas = table(
    "areas",
    column("key", str, unique=True),  # Its first name, under which its facts are filed.
    column("job_id", int, nullable=True, index=True),  # Its custodian.
    column("page_id", int),
    column("items", list, default=[]),
    column("report", str, default=""),  # The latest that had news, with its date.
    column("outside", str, nullable=True),  # Where outside content in its texts came from.
    column("checked_at", float, default=0),
    column("gap", float, default=0),  # The seconds between runs that its custodian last chose.
)

asks = table(
    "area_asks",
    column("area_id", int, index=True),
    column("text", str),
    column("answer", str, nullable=True),  # Null while it is open.
)
