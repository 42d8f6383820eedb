"""Ending the work that was under way in a restored backup, which may have been done by now."""

from dataclasses import dataclass

from sqlalchemy import inspect, literal, select

from bot import pastes
from bot.health.alerts import OUTAGES
from bot.platforms import PLATFORMS
from core.chat import console_sessions
from core.chat import history as group_history
from core.gate import approval_rules
from core.gate.approval_rules import ApprovalRule
from core.runs import calls, inbox, lifecycle, outcomes, waits
from core.runtime import Runtime
from core.store import schema, state
from core.store.db import Tx
from core.store.tables import agent as tables
from core.store.tables.chat import chats, outbox
from core.store.tables.gate import approval_rules as rule_rows
from core.store.tables.jobs import events, jobs
from core.store.tables.queues import queue_items
from jobs import history, stored
from jobs.events import looks, mail, sources

CAUSE = "Sayso was restored from a backup"
MAX_ROUNDS = 100
_BOOKKEEPING = ("format", "state", "mcp_servers")  # Any command fills these tables.


@dataclass(frozen=True)
class Ended:
    """What was ended, for the report of `sayso restore`."""

    cards: int
    uncertain: list[str]  # Tools.
    unsent: int
    unanswered: int
    missed: list[str]  # Jobs.
    items: int  # Of queues.


def has_data(tx: Tx) -> bool:
    """Say whether a restore would replace anything. The database may be of any version."""
    present = inspect(tx.connection).get_table_names()
    kept = [t for t in schema.tables() if t.name in present and t.name not in _BOOKKEEPING]
    return any(tx.one(select(literal(1)).select_from(table).limit(1)) for table in kept)


def rules_in_force(tx: Tx) -> list[ApprovalRule]:
    """List the approval rules that a restore would replace. The database may be of any version."""
    return approval_rules.load(tx) if inspect(tx.connection).has_table(rule_rows.name) else []


def keep_rules(tx: Tx, rules: list[ApprovalRule]) -> list[str]:
    """Put back the rules that are stricter than the backup's, so that none is lost unnoticed."""
    restored = {rule.pattern: rule.need for rule in approval_rules.load(tx)}
    kept = [r for r in rules if approval_rules.is_stricter(r.need, restored.get(r.pattern, "one"))]
    for rule in kept:
        approval_rules.save(tx, rule)
    return [rule.pattern for rule in kept]


def groups_being_read(tx: Tx) -> list[str]:
    """List the groups that know that they are read. The database may be of any version."""
    layout = inspect(tx.connection)
    columns = layout.get_columns(chats.name) if layout.has_table(chats.name) else []
    known = any(column["name"] == "readable" for column in columns)
    return [*tx.scalars(select(chats.c.key).where(chats.c.readable))] if known else []


def stop_reading(tx: Tx, still_read: list[str]) -> list[str]:
    """Turn reading off in the other groups, which may have been told that it ended. Name them."""
    rows = tx.all(chats.select().where(chats.c.readable, chats.c.key.not_in(still_read)))
    for row in rows:
        tx.update(chats, row.key, readable=False)
        group_history.erase(tx, row.key)
    return [row.title or row.key for row in rows if not row.moved_to]


def end_unfinished_work(tx: Tx, rt: Runtime) -> Ended:
    """End the restored runs, cards, messages and due jobs, without running or sending any."""
    unsent = outbox.c.state.in_(("pending", "live"))
    replies = len(tx.all(select(outbox.c.id).where(unsent, outbox.c.ref.is_(None))))
    unanswered = _empty_inboxes(tx) + pastes.drop_all(tx)
    uncertain = _end_calls_as_uncertain(tx, rt)
    cards = _expire_waits(tx, rt)
    _stop_runs(tx, rt)
    missed = _skip_jobs(tx)
    _empty_inboxes(tx)
    tx.update(
        tables.conversations,
        tables.conversations.c.id > 0,
        wake_at=None,
        interrupt=False,
        strikes=0,
    )
    # Edits are dropped too: a card that was approved after the backup must not be shown as expired.
    tx.delete(outbox, unsent & outbox.c.ref.is_(None))
    tx.update(outbox, unsent, state="sent", parts_sent=0)
    # Forget these, or the chats and mailboxes would be read again from the time of the backup,
    # and the end of an outage of those days would be announced.
    cursors = [key for platform in PLATFORMS.values() for key in platform.cursors]
    for key in (*cursors, mail.CURSORS, OUTAGES, console_sessions.KEY):
        state.put(tx, key, None)
    items = tx.delete(queue_items, queue_items.c.expires_at > tx.now)
    return Ended(cards, uncertain, replies, unanswered, missed, items)


def _empty_inboxes(tx: Tx) -> int:
    """Remove and count the queued requests. Late results stay as notes, which start no run."""
    removed = 0
    for row in tx.all(tables.inbox.select()):
        entry = inbox.Entry.model_validate(row.entry)
        if entry.spec or entry.author:
            removed += tx.delete(tables.inbox, row.id)
        else:
            inbox.replace(tx, row.id, entry.but(run_id=None, attachments=()))
    return removed


def _end_calls_as_uncertain(tx: Tx, rt: Runtime) -> list[str]:
    c = tables.calls.c
    released = select(c.id).where(~c.settled, c.state.in_(("approved", "started")))
    found = [calls.get(tx, call_id) for call_id in tx.scalars(released.order_by(c.id))]
    for call in found:
        # Record it as started, so that repeating it asks first.
        calls.annotate(tx, call.id, started_at=call.started_at or tx.now)
        outcomes.finish(tx, rt, call.id, outcomes.uncertain(f"{CAUSE} made before it ended."))
    return [call.tool for call in found]


def _expire_waits(tx: Tx, rt: Runtime) -> int:
    shown = [wait for wait in waits.still_open(tx) if wait.card]
    for wait in shown:
        waits.settle(tx, rt, wait.id, "expired", note=f"{CAUSE}.")
    return len(shown)


def _stop_runs(tx: Tx, rt: Runtime) -> None:
    """Stop every run. It takes rounds, since the end of one run can start another."""
    r, c, w = tables.runs.c, tables.calls.c, tables.waits.c
    live = select(r.id).where(
        (r.state == "active")
        | r.id.in_(select(c.run_id).where(~c.settled))
        | r.id.in_(select(w.run_id).where(w.state == "open"))
    )
    for _ in range(MAX_ROUNDS):
        if not (run_ids := tx.scalars(live.order_by(r.id))):
            return
        for run_id in run_ids:
            lifecycle.stop(tx, rt, run_id)
    raise ValueError("its runs do not end")


def _skip_jobs(tx: Tx) -> list[str]:
    """Drop waiting events, move overdue jobs on to their next time, and name those jobs."""
    tx.update(events, events.c.content.is_not(None), content=None)
    # What has changed since the backup may have been told or acted on, so watches start afresh.
    for job_id in tx.scalars(select(jobs.c.id).where(jobs.c.watch.in_(sources.watch_keys()))):
        looks.erase(tx, job_id)
    missed = []
    for job in stored.where(tx, jobs.c.next_at.is_not(None)):
        if job.plan.definition.trigger:
            stored.change(tx, job, next_at=None)
        elif job.next_at and job.next_at <= tx.now:
            missed.append(job.name)
            history.add(tx, job.id, "schedule", job.next_at, "missed", detail=CAUSE)
            if not stored.change(tx, job, next_at=job.plan.schedule.after(tx.now)).next_at:
                stored.finish(tx, job, "Its time had passed when a backup was restored")
    return missed
