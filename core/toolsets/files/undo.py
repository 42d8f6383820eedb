"""Finding what the runs of a chat changed, and putting the files back."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sqlalchemy import ColumnElement, select

from core.chat import chats
from core.chat.address import Address
from core.files import paths
from core.gate.rules import passed_as_sandboxed
from core.runtime import Runtime
from core.store import state
from core.store.db import Tx
from core.store.tables.agent import calls, conversations, runs
from core.store.tables.files import file_changes
from core.text import clip, one_line
from core.tools.registry import Registry
from core.toolsets.agents.tools import DELEGATE
from core.toolsets.files import content, disk, history, rollback
from core.toolsets.files.rollback import CHANGED_SINCE, EXPIRED, Outcome
from core.types.results import ToolError
from core.types.rules import Verdict

if TYPE_CHECKING:
    from core.runs.runs import Run

MAX_CALLS = 2000


@dataclass
class Task:
    """A run together with the runs that it started. Both lists have the newest first."""

    id: int
    at: float
    changes: list[Any] = field(default_factory=list)
    others: list[str] = field(default_factory=list)  # Calls that changed things in other ways.
    undone: bool = False


def tasks(tx: Tx, rt: Runtime, address: Address) -> list[Task]:
    """List the tasks in this chat that changed something and are not undone, the latest first."""
    return _tasks(tx, rt, _calls(tx, _in_chat(tx, address)))


def task_of(tx: Tx, rt: Runtime, task_id: int) -> Task | None:
    """Find one task of any kind, such as an automation's run, if it has file changes to undo."""
    own = select(runs.c.id).where((runs.c.id == task_id) | (runs.c.root_id == task_id))
    found = _tasks(tx, rt, _calls(tx, calls.c.run_id.in_(own)))
    return next((task for task in found if task.changes), None)


def are_undone(tx: Tx, call_ids: Sequence[int]) -> dict[int, bool]:
    """Say whether each of these calls is undone, if it has file changes on record."""
    c = file_changes.c
    kept = c.call_id.in_(call_ids) & (c.created_at > tx.now - history.KEEP_DAYS * 86_400)
    return {row.call_id: row.undone for row in tx.all(select(c.call_id, c.undone).where(kept))}


def _tasks(tx: Tx, rt: Runtime, found: Sequence[Any]) -> list[Task]:
    changes: dict[int, list[Any]] = {}
    theirs = file_changes.c.call_id.in_([call.id for call in found])
    for row in tx.all(file_changes.select().where(theirs).order_by(file_changes.c.id.desc())):
        changes.setdefault(row.call_id, []).append(row)
    roots = {run_id: _root_run(tx, run_id) for run_id in {call.run_id for call in found}}
    by_id: dict[int, Task] = {}
    for call in found:
        tool = rt.shared(Registry).by_name.get(call.tool)
        if tool and tool.policy is DELEGATE:  # What the subagent did is listed for itself.
            continue
        task = by_id.setdefault(roots[call.run_id], Task(roots[call.run_id], call.started_at))
        sandboxed = call.verdict and passed_as_sandboxed(Verdict.model_validate(call.verdict))
        if not sandboxed and (not tool or tool.group != "files"):
            task.others.append(_describe(call))
        elif call.state != "started":
            rows = changes.get(call.id, [])
            task.changes += [row for row in rows if not row.undone]
            task.undone |= any(row.undone for row in rows)
    return [task for task in by_id.values() if task.changes or (task.others and not task.undone)]


def _in_chat(tx: Tx, address: Address) -> ColumnElement[bool]:
    c = conversations.c
    here = (
        (c.kind == "chat") & (c.chat == chats.get(tx, address).key) & (c.thread == address.thread)
    )
    family = select(c.id).where(here).cte(recursive=True)
    family = family.union(select(c.id).where(c.parent_id == family.c.id))
    return calls.c.conversation_id.in_(select(family.c.id))


def _calls(tx: Tx, where: ColumnElement[bool]) -> Sequence[Any]:
    return tx.all(
        select(*calls.c["id", "run_id", "tool", "state", "started_at"])
        .add_columns(*calls.c["assessment", "preview", "verdict"])
        .where(
            where,
            calls.c.started_at > tx.now - history.KEEP_DAYS * 86_400,
            calls.c.assessment[("policy", "writes")].as_boolean(),
        )
        .order_by(calls.c.started_at.desc(), calls.c.id.desc())
        .limit(MAX_CALLS)
    )


def _root_run(tx: Tx, run_id: int) -> int:
    while parent := tx.scalar(select(runs.c.parent_id).where(runs.c.id == run_id)):
        run_id = parent
    return run_id


def _describe(call: Any) -> str:
    targets = ", ".join(target["value"] for target in call.assessment["targets"])
    detail = targets or (call.preview or {}).get("title", "")
    return f"{call.tool}: {one_line(detail, 80)}" if detail else str(call.tool)


def restore(rt: Runtime, task: Task) -> list[Outcome]:
    """Put back the files that a task changed. This blocks.

    A file is left alone if anything else has changed it since the task first did.
    """
    found: dict[str, Outcome] = {}
    changes = sorted(task.changes, key=lambda row: -row.id)
    with rt.shared(history.lock):
        for snapshot, rows in groupby(changes, lambda row: is_command(row) and row.copy):
            for one in rollback.restore(rt, snapshot) if snapshot else _restore_all(rt, list(rows)):
                later = found.get(one.name, one)
                found[one.name] = replace(one, verb=one.verb or later.verb)
    return list(found.values())


def is_command(change: Any) -> bool:
    """Tell whether a row of `file_changes` stands for all that one command changed."""
    return bool(change.after == history.COMMAND)


def _restore_all(rt: Runtime, changes: list[Any]) -> list[Outcome]:
    by_path: dict[str, list[Any]] = {}
    for row in changes:
        by_path.setdefault(row.path, []).append(row)
    outcomes = [_restore(rt, Path(path), rows) for path, rows in by_path.items()]
    for row in changes:
        disk.remove_folders(Path(row.path), row.new_folders)
    return outcomes


def _restore(rt: Runtime, path: Path, rows: list[Any]) -> Outcome:
    name, first = paths.shown(rt, path), rows[-1]
    copy = history.trash(rt) / first.copy if first.copy else None
    where = f" The version from before the run is at {copy}" if copy else ""
    try:
        with paths.as_tool_errors(name):
            paths.resolve(rt, path)
            found = content.snapshot(path)
            now = found.revision if found else None
            if now == first.before:
                return Outcome(name)
            if copy and not copy.exists():
                return Outcome(name, problem=EXPIRED)
            if _retraced(now, rows) != first.before:
                raise disk.Changed(path)
            mode = found.mode if found else first.mode
            disk.apply([disk.Swap(path, now, disk.Version(copy, mode) if copy else None)])
    except disk.Changed:
        return Outcome(name, problem=CHANGED_SINCE + where)
    except ToolError as error:
        return Outcome(name, problem=error.message + where)
    return Outcome(name, "Restored" if copy else "Removed")


def _retraced(revision: str | None, rows: list[Any]) -> str | None:
    """Follow the recorded changes back from `revision`, and return the revision before them.

    A change that a crash cut off was recorded but never made, so it is skipped.
    """
    for row in rows:
        if revision == row.after:
            revision = row.before
        elif revision != row.before:
            return "unknown"
    return revision


def finish(tx: Tx, conversation_id: int, task: Task, outcomes: list[Outcome]) -> None:
    """Mark a task's changes as undone, and remember the files for `message_note`."""
    tx.update(file_changes, file_changes.c.id.in_([row.id for row in task.changes]), undone=True)
    key = f"undone:{conversation_id}"
    if names := [outcome.name for outcome in outcomes if not outcome.problem]:
        state.put(tx, key, [*state.get(tx, key, []), *names][-100:])


def message_note(tx: Tx, run: Run, _text: str) -> str:
    """Tell the model once which files were undone, or it would think its changes are in place."""
    key = f"undone:{run.conversation_id}"
    if not (names := state.get(tx, key)):
        return ""
    state.put(tx, key, None)
    return f"The user undid the latest changes to these files: {clip(', '.join(names), 1000)}"
