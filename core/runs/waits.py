"""What a run waits for, such as an approval or a subagent."""

import secrets
from functools import partial
from typing import TypedDict, Unpack

from sqlalchemy import ColumnElement

from core.chat import outbox
from core.chat.address import Address
from core.records import Json
from core.runs import calls, conversations, outcomes, runs
from core.runs.clock import Clock
from core.runs.hooks import FAULT, Hooks, WaitKind, contained
from core.runtime import Runtime
from core.store.db import Tx
from core.store.tables.agent import waits
from core.times import HOUR
from core.types.clock import ClockStep
from core.types.results import Result, failure
from core.types.waits import Wait

# No vowels, so that no id is a word; no digits, so that a phone needs one keyboard.
_LETTERS = "bcdfghjkmnpqrstvwxz"
REMIND_FROM = 2 * HOUR  # A wait at least this long gets one reminder, halfway.
REDRAW_AFTER = 30


class Changes(TypedDict, total=False):
    """The fields that `change` can set. Only `settle` changes the state."""

    card: str
    data: Json
    timeout: float
    delivered: bool
    deadline: float | None
    remind_at: float | None


def create(
    tx: Tx,
    kind: str,
    run_id: int,
    *,
    card: str | None = None,
    timeout: float | None = None,
    data: Json | None = None,
) -> Wait:
    """Open a wait.

    `card` is the outbox key of the message that shows it, and the timeout starts over when that is
    first delivered.
    """
    wait_id = tx.insert(
        waits,
        code=_new_code(tx),
        kind=kind,
        run_id=run_id,
        card=card,
        data=data or {},
        timeout=timeout,
        delivered=card is None,
        deadline=tx.now + timeout if timeout else None,
        created_at=tx.now,
    )
    return get(tx, wait_id)


def asking_run(tx: Tx, kind: str, person: str, address: Address) -> int:
    """Make a finished run that only says who asked, for a wait that no call is suspended on."""
    conversation = conversations.create(tx, "command", address, person)
    spec = runs.RunSpec(kind=kind, person=person, address=address, thinks=False)
    run = runs.create(tx, conversation.id, spec)
    runs.change(tx, run.id, state="done", ended_at=tx.now)
    return run.id


def get(tx: Tx, wait_id: int) -> Wait:
    return Wait.model_validate(tx.get(waits, wait_id))


def change(tx: Tx, wait_id: int, **values: Unpack[Changes]) -> None:
    tx.update(waits, wait_id, **values)


def by_code(tx: Tx, code: str) -> Wait | None:
    """Find a wait by its code as typed, perhaps in code formatting or before a full stop."""
    return next(iter(_where(tx, waits.c.code == code.strip("`*_.,:;!()'\"“”").lower())), None)


def on_card(tx: Tx, card: str) -> list[Wait]:
    return _where(tx, waits.c.card == card)


def still_open(tx: Tx, **having: str | int) -> list[Wait]:
    """List the open waits: all of them, or those of one `kind` or `run_id`."""
    return [Wait.model_validate(row) for row in tx.find(waits, state="open", **having)]


def settle(
    tx: Tx,
    rt: Runtime,
    wait_id: int,
    state: str,
    result: Result | None = None,
    *,
    by: str | None = None,
    where: str | None = None,
    note: str = "",
) -> bool:
    """End a wait, and give `result` to the call suspended on it. False if it had already ended."""
    is_open = (waits.c.id == wait_id) & (waits.c.state == "open")
    ended = {"settled_by": by, "settled_in": where, "note": note, "settled_at": tx.now}
    if not tx.update(waits, is_open, state=state, **ended):
        return False
    wait = get(tx, wait_id)
    kind = rt.shared(Hooks).waits.get(wait.kind, WaitKind())
    if kind.redraw:
        contained(tx, kind.redraw, rt, wait)
    if kind.settled and not contained(tx, kind.settled, rt, wait):
        result = failure("crash", f"The end of its wait {FAULT}")
        for call in calls.undecided_on(tx, wait_id):
            outcomes.finish(tx, rt, call.id, result)
    for call in calls.suspended_on(tx, wait_id):
        unanswered = failure(state, f"No answer came: it is {state}. {note}".strip())
        outcomes.finish(tx, rt, call.id, result or unanswered)
    return True


def catch_up(tx: Tx, rt: Runtime) -> None:
    """Expire the waits that are past their deadline, and send the reminders that are due."""
    rt.shared(Clock).check(tx)
    due = (waits.c.deadline <= tx.now) | (waits.c.remind_at <= tx.now)
    for wait in _where(tx, (waits.c.state == "open") & due):
        if wait.deadline and wait.deadline <= tx.now:
            _time_out(tx, rt, wait)
            continue
        change(tx, wait.id, remind_at=None)
        if remind := rt.shared(Hooks).waits.get(wait.kind, WaitKind()).remind:
            contained(tx, remind, rt, wait)


def _time_out(tx: Tx, rt: Runtime, wait: Wait) -> None:
    """End a wait whose deadline has come, unless a copy of its card is still in our own queue."""
    left = wait.card and wait.timeout and outbox.time_left(tx, wait.card, rt.channels, wait.timeout)
    if left:
        change(tx, wait.id, deadline=tx.now + left)
    else:
        settle(tx, rt, wait.id, "expired" if wait.delivered else "undelivered")


def _follow_clock(rt: Runtime, tx: Tx, step: ClockStep) -> None:
    """Leave each wait the time that it had left, and show the new deadline on its card."""
    for row in tx.find(waits, state="open"):
        if row.deadline and step.moves(began := row.deadline - (row.timeout or 0)):
            by = step.moved(began) - began
            remind_at = row.remind_at and row.remind_at + by
            change(tx, row.id, deadline=row.deadline + by, remind_at=remind_at)
            redraw = rt.shared(Hooks).waits.get(row.kind, WaitKind()).redraw
            if redraw and abs(by) > REDRAW_AFTER:
                contained(tx, redraw, rt, get(tx, row.id))


def _card_delivered(rt: Runtime, tx: Tx, key: str, refusal: str | None) -> None:
    """Start the clocks of a card's waits, or give up on them if no chat will take it.

    They start over with each chat's first copy, since that may be the one which an owner sees.
    """
    unseen = [Wait.model_validate(row) for row in tx.find(waits, card=key) if row.state == "open"]
    if unseen and (refusal or outbox.was_repeated(tx, key)):
        unseen = [wait for wait in unseen if not wait.delivered]
    if refusal:
        if unseen and outbox.has_failed(tx, key):
            for wait in unseen:
                settle(tx, rt, wait.id, "undelivered", note=refusal)
        return
    for wait in unseen:
        deadline = tx.now + wait.timeout if wait.timeout else None
        halfway = (
            tx.now + wait.timeout / 2 if wait.timeout and wait.timeout >= REMIND_FROM else None
        )
        # One card may show several waits, and is sent again only once.
        remind_at = halfway if wait is unseen[-1] else None
        change(tx, wait.id, delivered=True, deadline=deadline, remind_at=remind_at)
    if unseen and tx.now - unseen[0].created_at > REDRAW_AFTER:
        redraw = rt.shared(Hooks).waits.get(unseen[0].kind, WaitKind()).redraw
        if redraw:
            contained(tx, redraw, rt, get(tx, unseen[0].id))


def _new_code(tx: Tx) -> str:
    """Pick an unused id for people to type.

    Rows are never deleted, so no id is used twice, and ids grow longer as short ones run out.
    """
    candidates = ("".join(secrets.choice(_LETTERS) for _ in range(4 + n // 3)) for n in range(60))
    return next(code for code in candidates if not by_code(tx, code))


def _where(tx: Tx, condition: ColumnElement[bool]) -> list[Wait]:
    rows = tx.all(waits.select().where(condition).order_by(waits.c.id))
    return [Wait.model_validate(row) for row in rows]


def install(rt: Runtime) -> None:
    rt.shared(Hooks).delivered.append(partial(_card_delivered, rt))
    rt.shared(Hooks).clock_steps.append(partial(_follow_clock, rt))
