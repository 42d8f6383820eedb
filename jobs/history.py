"""Each time that a job was due, and what came of it."""

from collections.abc import Collection
from typing import Literal, TypedDict, Unpack

from sqlalchemy import ColumnElement, exists, func, null, select

from core.records import Record
from core.store.db import Tx
from core.store.tables.agent import calls, runs
from core.store.tables.jobs import occurrences

KEEP = 100  # For each job. More than a trigger can start in an hour.
LATE_AFTER = 30

How = Literal["schedule", "hand", "trigger"]
Status = Literal[
    "running",
    "waiting",
    "succeeded",
    "partly failed",
    "failed",
    "blocked",
    "over budget",
    "skipped",
    "missed",
    "stopped",
]
_OWN = (runs.c.id == occurrences.c.run_id) | (runs.c.root_id == occurrences.c.run_id)
# An occurrence is unfinished while it has an active run or an unsettled call. So one that failed
# but left a card open is, and one that only waits on another run's card is not.
_UNFINISHED = (occurrences.c.status == "running") | (
    occurrences.c.status.in_(("waiting", "failed", "over budget"))
    & (
        exists().where(_OWN, calls.c.run_id == runs.c.id, ~calls.c.settled)
        | exists().where(_OWN, runs.c.state == "active")
    )
)


class Text(Record):
    """Text that is handed from run to run, with the source of any outside content in it."""

    text: str
    outside: str | None = None
    firsthand: bool = False  # It comes straight from outside, and through no model.
    digest: str = ""  # Of the whole, if `text` is only its start.
    said_in: str = ""  # The address of the chat message that it is, with its thread.


class Occurrence(Record):
    id: int
    job_id: int
    how: How
    due_at: float
    started_at: float
    times: int
    asked_in: str | None
    run_id: int | None
    status: Status
    detail: str
    report: Text | None
    delivery: str

    @property
    def late(self) -> bool:
        ran = self.how == "schedule" and self.status != "missed"
        return ran and self.started_at - self.due_at > LATE_AFTER


class Changes(TypedDict, total=False):
    """The fields that `change` can set."""

    times: int
    run_id: int | None
    status: Status
    detail: str
    report: Text | None
    delivery: str


def add(
    tx: Tx,
    job_id: int,
    how: How,
    due_at: float,
    status: Status,
    *,
    times: int = 1,
    detail: str = "",
    asked_in: str | None = None,
) -> Occurrence:
    """Record an occurrence, and delete the job's finished ones beyond the latest `KEEP`."""
    new = tx.insert(
        occurrences,
        job_id=job_id,
        how=how,
        due_at=due_at,
        started_at=tx.now,
        status=status,
        times=times,
        detail=detail,
        asked_in=asked_in,
    )
    c = occurrences.c
    newest_first = select(c.id).where(c.job_id == job_id).order_by(c.id.desc())
    if too_old := tx.scalar(newest_first.offset(KEEP).limit(1)):
        tx.delete(occurrences, (c.job_id == job_id) & (c.id <= too_old) & ~_UNFINISHED)
    return Occurrence.model_validate(tx.get(occurrences, new))


def get(tx: Tx, occurrence_id: int) -> Occurrence | None:
    row = tx.get(occurrences, occurrence_id)
    return Occurrence.model_validate(row) if row else None


def change(tx: Tx, occurrence: Occurrence, **values: Unpack[Changes]) -> Occurrence:
    tx.update(occurrences, occurrence.id, **values)
    return occurrence.but(**values)


def skip(tx: Tx, occurrence: Occurrence, why: str) -> None:
    """Record an occurrence as skipped.

    Skips in a row share one row, so that they do not push the real runs out of the history.
    """
    times = 1
    for before in _where(tx, occurrence.job_id, occurrences.c.id < occurrence.id, 1):
        if (before.status, before.detail, before.how) == ("skipped", why, "schedule"):
            tx.delete(occurrences, before.id)
            times += before.times
    change(tx, occurrence, status="skipped", detail=why, times=times)


def recent(tx: Tx, job_id: int, limit: int = KEEP) -> list[Occurrence]:
    """List a job's occurrences, the newest first."""
    return _where(tx, job_id, occurrences.c.id > 0, limit)


def recent_of_each(tx: Tx, job_ids: Collection[int], limit: int) -> list[Occurrence]:
    """List the latest occurrences of several jobs, the oldest first, without their reports."""
    c = occurrences.c
    age = func.row_number().over(partition_by=c.job_id, order_by=c.id.desc()).label("age")
    aged = select(c.id, age).where(c.job_id.in_(job_ids)).subquery()
    query = select(*(one for one in c if one.name != "report"), null().label("report"))
    rows = tx.all(query.where(c.id.in_(select(aged.c.id).where(aged.c.age <= limit))))
    return [Occurrence.model_validate(row) for row in sorted(rows, key=lambda row: row.id)]


def unfinished(tx: Tx, job_id: int) -> list[Occurrence]:
    return _where(tx, job_id, _UNFINISHED)


def was_claimed(tx: Tx, job_id: int, due_at: float) -> bool:
    """Say whether this scheduled time has had its turn already, as after the clock is set back."""
    same = (occurrences.c.due_at == due_at) & (occurrences.c.how == "schedule")
    return bool(_where(tx, job_id, same & (occurrences.c.status != "missed"), 1))


def _where(
    tx: Tx, job_id: int, condition: ColumnElement[bool], limit: int | None = None
) -> list[Occurrence]:
    query = occurrences.select().where(occurrences.c.job_id == job_id, condition)
    rows = tx.all(query.order_by(occurrences.c.id.desc()).limit(limit))
    return [Occurrence.model_validate(row) for row in rows]
