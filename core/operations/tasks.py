"""Seeing and stopping the runs that are under way, in any chat."""

from dataclasses import dataclass

from sqlalchemy import select

from core.chat.ids import account_of
from core.chat.people import Person
from core.errors import UserError
from core.memory import transcript
from core.operations import audit, rights
from core.runs import lifecycle, runs, waits
from core.runs.runs import Run
from core.runtime import Runtime
from core.store.db import Tx
from core.store.tables.agent import runs as rows

MAX_LOOKED_AT = 500


@dataclass(frozen=True)
class Task:
    """A run as one person may see it. An owner sees that a direct chat works, but not on what."""

    id: int
    asked_by: str
    label: str  # The automation or subagent. Empty if it has no name, or the name is private.
    request: str | None  # What was asked, if it is the person's own.
    waiting_for: list[str]  # Kinds of wait.
    steps: int
    started_at: float


def running(tx: Tx, rt: Runtime, person: Person, limit: int) -> tuple[list[Task], int]:
    """List the oldest tasks, and count them all. A member sees only their own."""
    found = _under_way(tx, person)
    return [_task(tx, person, run) for run in found[:limit]], len(found)


def stop(tx: Tx, rt: Runtime, person: Person, number: str) -> None:
    """Stop the task with this number. Someone else's looks like one that does not exist."""
    run = next((run for run in _under_way(tx, person) if str(run.id) == number), None)
    if not run:
        raise UserError(f"No task {number[:20]} of yours is running. /tasks lists them.")
    lifecycle.stop(tx, rt, run.id, person.id)


def _under_way(tx: Tx, person: Person) -> list[Run]:
    rights.require_member(person)
    active = select(rows.c.id).where(rows.c.state == "active").limit(MAX_LOOKED_AT)
    ids = {*tx.scalars(active), *(wait.run_id for wait in waits.still_open(tx))}
    found = [runs.get(tx, run_id) for run_id in sorted(ids)[:MAX_LOOKED_AT]]
    found = [run for run in found if run.state in ("active", "paused")]
    return [run for run in found if person.may_act_for(run.spec.person)]


def _task(tx: Tx, person: Person, run: Run) -> Task:
    own = run.spec.person in person.ids
    words = transcript.own_words(tx, run) if own else []
    return Task(
        id=run.id,
        asked_by=account_of(run.spec.person),
        label=audit.as_seen(person, run).spec.label,
        request=words[0] if words else None,
        waiting_for=sorted({wait.kind for wait in waits.still_open(tx, run_id=run.id)}),
        steps=run.steps,
        started_at=run.created_at,
    )
