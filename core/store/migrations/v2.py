"""Format 2."""

from typing import TYPE_CHECKING

import sqlalchemy as sa

from core.store.tables import column

if TYPE_CHECKING:
    from alembic.operations import Operations


def upgrade(op: "Operations") -> None:
    _spend(op)
    _handles(op)
    _group_messages(op)
    _activity(op)
    kept = sa.text("content IS NOT NULL")
    op.create_index(
        "ix_job_events_waiting", "job_events", ["job_id"], sqlite_where=kept, postgresql_where=kept
    )
    op.add_column("jobs", column("pause_ends", dict, nullable=True))
    op.add_column("jobs", column("resume_at", float, nullable=True))
    op.create_index("ix_jobs_resume_at", "jobs", ["resume_at"])
    op.create_index("ix_job_occurrences_status", "job_occurrences", ["status"])
    op.create_index("ix_flows_name", "flows", ["name"])
    op.add_column("received", column("digest", str, nullable=True))
    op.add_column("runs", column("reply_to", str, nullable=True))
    op.add_column("people", column("approves", list, nullable=True))
    op.create_table(
        "approval_rules",
        column("pattern", str, primary_key=True),
        column("need", str),
        column("reads", bool),
    )
    op.add_column("conversations", column("muted", bool, nullable=True))
    op.add_column("conversations", column("unjoined", bool, nullable=True))
    op.add_column("calls", column("edit", dict, nullable=True))
    op.add_column("grants", column("expires_at", float, nullable=True))
    op.add_column("chats", column("reasoning", str, nullable=True))
    op.add_column("chats", column("max_output_tokens", int, nullable=True))
    op.add_column("chats", column("private_tools", list, nullable=True))


def _activity(op: "Operations") -> None:
    """Copy what runs are filtered by. PostgreSQL cannot look into JSON that has a NUL in it."""
    op.add_column("calls", column("log", str, nullable=True))
    op.add_column("runs", column("outside", list, nullable=True))
    copied = ("kind", "person", "family")
    for name in copied:
        op.add_column("runs", column(name, str, server_default=""))
    runs = sa.table("runs", sa.column("id"), sa.column("spec", sa.JSON), *map(sa.column, copied))
    batch = sa.select(runs.c.id, runs.c.spec).order_by(runs.c.id).limit(1000)
    update, last = runs.update().where(runs.c.id == sa.bindparam("run")), 0
    while rows := op.get_bind().execute(batch.where(runs.c.id > last)).all():
        values = [{"run": n, **{name: spec[name] for name in copied}} for n, spec in rows]
        op.get_bind().execute(update, values)
        last = rows[-1].id
    op.drop_index("ix_runs_parent_id", "runs", if_exists=True)
    op.create_index("ix_runs_listed", "runs", ["parent_id", "id", "state", *copied, "created_at"])
    op.create_index("ix_messages_run_id", "messages", ["run_id"])
    op.create_index("ix_calls_tool", "calls", ["tool", "run_id"])


def _handles(op: "Operations") -> None:
    op.create_table(
        "handles",
        column("handle", str, primary_key=True),
        column("target", str, index=True),
        column("name", str),
        column("seen_at", float),
    )


def _group_messages(op: "Operations") -> None:
    op.add_column("chats", column("readable", bool, server_default=sa.false()))
    op.create_table(
        "group_messages",
        column("id", int, primary_key=True),
        column("key", str, index=True),
        column("chat", str, index=True),
        column("thread", str),
        column("author", str),
        column("text", str),
        column("at", float, index=True),
        sqlite_autoincrement=True,
    )


def _spend(op: "Operations") -> None:
    """Give each booking its person and its weighed tokens. Earlier ones count in full."""
    op.add_column("spend", column("person", str, server_default=""))
    op.add_column("spend", column("weighed", int, server_default="0"))
    op.add_column("spend", column("assumed", bool, server_default=sa.false()))
    for name in ("weighed", "chat_weighed"):
        op.add_column("spend_days", column(name, int, server_default="0"))
    op.execute("UPDATE spend_days SET weighed = tokens, chat_weighed = chat_tokens")
    asker = sa.column("spec", sa.JSON)["person"].as_string()
    person = sa.func.coalesce(
        sa.select(asker).select_from(sa.text("runs WHERE id = task_id")).scalar_subquery(),
        sa.text("(SELECT chat FROM conversations WHERE id = spend.conversation_id)"),
        "",
    )
    spend = sa.table("spend", sa.column("person"), sa.column("weighed"))
    op.execute(spend.update().values(person=person, weighed=sa.text("input + output")))
    for name in ("first_id", "last_id"):
        op.add_column("spend_days", column(name, int, nullable=True))
    op.create_table(
        "spend_splits",
        *(column(name, str, primary_key=True) for name in ("day", "view", "part")),
        column("tokens", int),
        column("usd", float, nullable=True),
        *(column(name, int) for name in ("unpriced", "assumed", "estimated")),
    )
