"""`/undo`: restoring the files that the last run changed."""

import re
from pathlib import Path
from typing import Any

from bot.commands import Command, Commands, Later, Reply, Request
from core.chat.address import Address
from core.chat.posts import Block, Button, Post, note, say, text, title
from core.errors import UserError
from core.files import paths
from core.operations import undo
from core.runtime import Runtime
from core.text import clip, visible
from core.times import show_time
from core.toolsets.files import history
from core.toolsets.files.rollback import Outcome
from core.toolsets.files.undo import Task, is_command

MAX_LISTED = 15
# Where the changes of other tools are undone.
_ELSEWHERE = {
    ("remember", "commit_fact_changes"): (
        "To take back a change to a fact, press Undo or Forget under its line, or send "
        "/memory undo and its id."
    ),
    ("set_reminder", "reschedule", "update_automation", "delete_automation"): (
        "To take back a change to a reminder, press Undo under its line."
    ),
}


def _undo(request: Request) -> Reply:
    tasks = request.do(undo.undoable, request.address)
    if wanted := request.args.strip():
        if not wanted.startswith("run-"):  # A bare number would be meant as a count of steps.
            raise UserError(
                "Send /undo by itself. It restores the files that the last run changed."
            )
        tasks = [task for task in tasks if f"run-{task.id}" == wanted]
    if not tasks:
        days = history.KEEP_DAYS
        return f"There is nothing to undo. I keep this chat's file changes for {days} days."
    if not tasks[0].changes:
        return _only_others(request, tasks)
    request.do(undo.require_may_restore, tasks[0])
    return _restoring(request, request.address, tasks[0], f"undo run-{tasks[0].id}")


def _undo_run(request: Request) -> Reply:
    """Undo a run of any chat or job, as the console's button does."""
    run_id = int(request.args) if re.fullmatch("[0-9]{1,9}", request.args) else 0
    address, task = request.do(undo.of_run, run_id)
    return _restoring(request, address, task, f"undorun {run_id}")


def _restoring(request: Request, address: Address, task: Task, again: str) -> Later:
    when = show_time(task.at, request.zone)

    async def work() -> Post:
        outcomes = await undo.restore(request.rt, request.person, address, task)
        return report(task, when, outcomes)

    return Later(work, if_cut_off=_cut_off(request.rt, task, when, again))


def report(task: Task, when: str, outcomes: list[Outcome]) -> Post:
    done = [f"{o.verb or 'Already as before:'} {o.name}" for o in outcomes if not o.problem]
    left = [f"{o.name}: {o.problem}" for o in outcomes if o.problem]
    if not outcomes:
        done = ["Nothing had changed"]
    return say(
        *_section(f"Undid the file changes of {when}", done[::-1]),
        *_section("Left as it is", left[::-1]),
        *_section("I cannot undo", task.others[::-1]),
        *_pointers(task),
    )


def _cut_off(rt: Runtime, task: Task, when: str, again: str) -> Post:
    """Say that an undo may be half done. Doing it again skips the files that are back already."""
    said = text(
        f"⚠️ Sayso stopped while it was undoing the file changes of {when}. Some, all or none of "
        f"these files are restored: {_names(rt, task)}."
    )
    button = Button(label="Finish undoing", command=again)
    return say(said).but(buttons=((button,),))


def _names(rt: Runtime, task: Task) -> str:
    def name_of(row: Any) -> str:
        return "what commands wrote" if is_command(row) else paths.shown(rt, Path(row.path))

    names = list(dict.fromkeys(map(name_of, task.changes)))
    more = f" and {len(names) - MAX_LISTED} more" if len(names) > MAX_LISTED else ""
    return ", ".join(clip(visible(name), 200) for name in names[:MAX_LISTED]) + more


def _only_others(request: Request, tasks: list[Task]) -> Post:
    """Say that the last run changed no files, and offer an earlier one that did.

    It is only offered, since the person may not have meant it.
    """
    heading = "The last run changed nothing with the file tools. I cannot undo"
    blocks = [*_section(heading, tasks[0].others[::-1]), *_pointers(tasks[0])]
    if not (earlier := next((task for task in tasks if task.changes), None)):
        return say(*blocks)
    when = show_time(earlier.at, request.zone)
    offer = note(f"An earlier run, on {when}, changed {_names(request.rt, earlier)}.")
    button = Button(label="Undo that run", command=f"undo run-{earlier.id}")
    return say(*blocks, offer).but(buttons=((button,),))


def _pointers(task: Task) -> list[Block]:
    used = {line.partition(":")[0] for line in task.others}
    return [note(words) for tools, words in _ELSEWHERE.items() if used.intersection(tools)]


def _section(heading: str, lines: list[str]) -> list[Block]:
    shown = [f"• {clip(visible(line), 500)}" for line in lines[:MAX_LISTED]]
    if len(lines) > MAX_LISTED:
        shown.append(f"and {len(lines) - MAX_LISTED} more")
    return [title(heading), text("\n".join(shown))] if lines else []


def install(rt: Runtime) -> None:
    rt.shared(Commands).add(
        Command(
            "undo",
            "Restore the files that the last run changed",
            _undo,
            who="owner",
            in_place=True,
            of_chat=True,
        ),
        Command("undorun", "", _undo_run, who="owner", private=True),
    )
