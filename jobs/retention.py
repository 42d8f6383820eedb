"""Dropping the bulk of what jobs' runs leave behind. The audit trail of their calls stays."""

import re
from pathlib import Path

from sqlalchemy import Text, cast, select

from core.memory import search
from core.runs import calls, conversations, lifecycle, runs
from core.runs.runs import Run
from core.runtime import Runtime
from core.store import state
from core.store.db import Tx
from core.store.tables.agent import messages
from core.store.tables.agent import runs as run_rows
from core.times import DAY
from core.types.results import Result

KEEP = 30 * DAY
BATCH = 500
_SWEPT = "job runs swept"
_NAMED = re.compile(r"(?:are in|read_file) artifact:(\w+)(?:, which| gives|\. read_attachment)")


def overflow(rt: Runtime, result: Result) -> dict[str, Path]:
    """Find the files that hold what did not fit in a result, by their refs."""
    named = _NAMED.findall(result.content)
    paths = {f"artifact:{name}": rt.artifacts.find(name) for name in named}
    return {ref: path for ref, path in paths.items() if path and ref in result.refs}


def drop(tx: Tx, rt: Runtime, run: Run) -> None:
    """Delete a run's transcript and tool output, keeping a summary of each call."""
    here = messages.c.conversation_id == run.conversation_id
    for message_id in tx.scalars(select(messages.c.id).where(here)):
        search.remove(tx, "message", f"{run.conversation_id}:{message_id}")
    tx.delete(messages, here)
    for call in calls.of_run(tx, run.id):
        if result := call.result:
            calls.annotate(
                tx, call.id, result=result.but(content=result.summary, diff=""), log=None
            )
            for path in overflow(rt, result).values():
                path.unlink(missing_ok=True)
    runs.change(tx, run.id, answer="")
    conversations.change(tx, run.conversation_id, system=None, told={}, summary="", archived=True)


def sweep(rt: Runtime, tx: Tx) -> None:
    """Drop the next batch of job runs that are over 30 days old."""
    c = run_rows.c
    of_jobs = run_rows.select().where(
        c.id > state.get(tx, _SWEPT, 0),
        c.created_at < tx.now - KEEP,
        # Not as a JSON path, which PostgreSQL refuses for any row that has a NUL in it.
        cast(c.spec, Text).contains('"family":"job:'),
    )
    old = [Run.model_validate(row) for row in tx.all(of_jobs.order_by(c.id).limit(BATCH))]
    for run in old:
        if run.family.startswith("job:") and not lifecycle.live(tx, run.conversation_id):
            drop(tx, rt, run)
    if old:
        state.put(tx, _SWEPT, old[-1].id)
