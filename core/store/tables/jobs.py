"""Whatever is scheduled, what came of it, and what asks for the owner's attention."""

from sqlalchemy import Index, text

from core.store.tables import column, table

jobs = table(
    "jobs",
    column("kind", str),
    column("key", str, index=True),  # The name, as it is looked up.
    column("person", str, index=True),
    column("chat", str),  # Where it reports.
    column("plan", dict),
    column("state", str, default="active", index=True),
    column("why", str, default=""),  # Why it is paused or done.
    column("paused_by", str, nullable=True),
    column("pause_ends", dict, nullable=True),  # Kept after it has, in case the clock was wrong.
    column("resume_at", float, nullable=True, index=True),
    column("next_at", float, nullable=True, index=True),
    column("watch", str, nullable=True, index=True),  # What its trigger listens to.
    column("started", int, default=0),
    column("failures", int, default=0),  # In a row.
    column("told", list, default=[]),  # The bad statuses reported since it last worked.
    column("last_report", dict, nullable=True),
    column("last_check", dict, nullable=True),
    column("from_agent", str, nullable=True),  # The agent whose file holds it.
    column("changed_at", float),
)

occurrences = table(
    "job_occurrences",
    column("job_id", int),
    column("how", str),
    column("due_at", float),
    column("started_at", float),
    column("times", int, default=1),  # One row stands for a series of skipped or missed runs.
    column("asked_in", str, nullable=True),  # The address, if someone started it by hand.
    column("run_id", int, nullable=True),
    column("status", str, index=True),
    column("detail", str, default=""),
    column("report", dict, nullable=True),
    column("delivery", str, default=""),
    Index("ix_job_occurrences_job", "job_id", "id"),
)

_WAITING = text("content IS NOT NULL")
events = table(
    "job_events",
    column("job_id", int),
    column("key", str),
    column("content", dict, nullable=True),  # Null once a run has taken it.
    column("at", float, index=True),
    Index("ix_job_events_key", "job_id", "key", unique=True),
    Index("ix_job_events_waiting", "job_id", sqlite_where=_WAITING, postgresql_where=_WAITING),
)

attention = table(
    "attention",
    column("person", str),
    column("source", str),
    column("text", str),
    column("created_at", float),
)
