"""Tool calls as rows. They are the run's state and the audit trail at once."""

import hashlib
import json
from typing import Literal

from sqlalchemy import select

from core.records import Json, Record
from core.runs.runs import Run
from core.store.db import Tx
from core.store.tables.agent import calls, runs
from core.types.policy import Assessment, Preview
from core.types.results import Result
from core.types.rules import Verdict

# `waiting` is for a person's approval. `suspended` is a started call that waits for its result.
State = Literal["proposed", "waiting", "approved", "started", "suspended", "finished", "uncertain"]


class Call(Record):
    id: int
    conversation_id: int
    run_id: int
    step: int
    model_id: str
    tool: str
    version: str
    args: Json
    intent: str
    fingerprint: str
    state: State
    settled: bool
    reported: bool
    assessment: Assessment | None
    preview: Preview | None
    verdict: Verdict | None
    wait_id: int | None
    approval_id: int | None
    result: Result | None
    created_at: float
    started_at: float | None
    finished_at: float | None

    @property
    def writes(self) -> bool:
        return self.assessment is None or self.assessment.policy.writes


def fingerprint(tool: str, args: Json) -> str:
    return hashlib.sha256(json.dumps([tool, args], sort_keys=True).encode()).hexdigest()[:32]


def propose(tx: Tx, run: Run, tool: str, args: Json, step: int = 0, model_id: str = "") -> int:
    call_id: int = tx.insert(
        calls,
        conversation_id=run.conversation_id,
        run_id=run.id,
        step=step,
        model_id=model_id,
        tool=tool,
        args=args,
        fingerprint=fingerprint(tool, args),
        state="proposed",
        created_at=tx.now,
    )
    return call_id


def get(tx: Tx, call_id: int) -> Call:
    return Call.model_validate(tx.get(calls, call_id))


def change(tx: Tx, call_id: int, **values: object) -> None:
    tx.update(calls, call_id, **values)


def unsettled(tx: Tx, conversation_id: int) -> list[Call]:
    return _find(tx, conversation_id=conversation_id, settled=False)


def unreported(tx: Tx, conversation_id: int) -> list[Call]:
    return _find(tx, conversation_id=conversation_id, reported=False)


def of_run(tx: Tx, run_id: int) -> list[Call]:
    return _find(tx, run_id=run_id)


def of_task(tx: Tx, task_id: int) -> list[Call]:
    """The calls of a run and of every run that it started."""
    below = select(runs.c.id).where(runs.c.root_id == task_id)
    query = calls.select().where((calls.c.run_id == task_id) | calls.c.run_id.in_(below))
    return [Call.model_validate(row) for row in tx.all(query.order_by(calls.c.id))]


def suspended_on(tx: Tx, wait_id: int) -> list[Call]:
    return _find(tx, wait_id=wait_id, settled=False)


def undecided_on(tx: Tx, wait_id: int) -> list[Call]:
    return _find(tx, approval_id=wait_id, state="waiting")


def of_approval(tx: Tx, wait_id: int) -> Call:
    return _find(tx, approval_id=wait_id)[0]


def waiting_twins(tx: Tx, call: Call) -> list[Call]:
    return _find(tx, fingerprint=call.fingerprint, state="waiting")


def last_was_uncertain(tx: Tx, call: Call) -> bool:
    same = (calls.c.fingerprint == call.fingerprint) & calls.c.started_at.is_not(None)
    query = calls.select().with_only_columns(calls.c.state).where(same, calls.c.settled)
    return bool(tx.scalar(query.order_by(calls.c.id.desc()).limit(1)) == "uncertain")


def _find(tx: Tx, **values: str | int) -> list[Call]:
    return [Call.model_validate(row) for row in tx.find(calls, **values)]
