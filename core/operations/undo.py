"""Undoing the changes that a chat's runs made to files."""

import asyncio
from collections.abc import Sequence
from contextlib import AsyncExitStack
from pathlib import Path

from core.chat.address import Address
from core.chat.people import Person
from core.errors import UserError
from core.files import paths
from core.memory import privacy
from core.operations import rights
from core.operations.audit import Entry
from core.runs import conversations, runs, threads
from core.runtime import Runtime
from core.store.db import Tx
from core.toolsets.files import history, undo
from core.toolsets.files.rollback import Outcome
from core.toolsets.files.undo import Task
from core.toolsets.shell import protection
from core.types.results import ToolError


def undoable(tx: Tx, rt: Runtime, person: Person, address: Address) -> list[Task]:
    """List the chat's runs that changed something and are not undone, the latest first."""
    rights.require_owner(person)
    rights.require_in_chat(person, address)
    threads.require_latest(tx, address, "undo")
    return undo.tasks(tx, rt, address)


def require_may_restore(tx: Tx, rt: Runtime, person: Person, task: Task) -> None:
    """Keep the console from putting back a file that it could not approve a change to."""
    rights.require_owner(person)
    files = [row.path for row in task.changes if not undo.is_command(row)]
    names = sorted({paths.shown(rt, Path(file)) for file in files})
    if any(Path(name).is_absolute() or ".git" in Path(name.casefold()).parts for name in names):
        names += ["What its commands wrote"] * (len(files) < len(task.changes))
        rights.require_chat(person, f"Put back the files of run {task.id}", "\n".join(names))


def of_run(tx: Tx, rt: Runtime, person: Person, run_id: int) -> tuple[Address, Task]:
    """Find a top run's changes, whether a chat or a job began it, and the chat that it answers."""
    rights.require_owner(person)
    if not (task := undo.task_of(tx, rt, run_id)):
        days = history.KEEP_DAYS
        raise UserError(f"That run has nothing to undo. File changes are kept for {days} days.")
    rights.require_in_chat(person, address := runs.get(tx, run_id).spec.address)
    require_may_restore(tx, rt, person, task)
    return address, task


def are_undone(tx: Tx, rt: Runtime, person: Person, entries: Sequence[Entry]) -> dict[int, bool]:
    """Say, by their ids, whether these calls are undone. Those that cannot be are left out."""
    rights.require_owner(person)
    chats = {entry.line.id: entry.task.spec.address.chat_key for entry in entries}
    theirs = [one for one, chat in chats.items() if not privacy.is_others_direct_chat(person, chat)]
    return undo.are_undone(tx, theirs)


async def restore(rt: Runtime, person: Person, address: Address, task: Task) -> list[Outcome]:
    """Put back the files that one of those runs changed, and let the chat's model know."""
    await rt.store.run_light(require_may_restore, rt, person, task)
    rights.require_in_chat(person, address)
    conversation = await rt.store.run(conversations.at, address, person.id)
    async with AsyncExitStack() as stack:
        try:
            if any(map(undo.is_command, task.changes)):
                await stack.enter_async_context(protection.turn(rt, alone=True))
        except ToolError as error:
            raise UserError(f"{error.message} Send /undo again later.") from None
        outcomes = await asyncio.to_thread(undo.restore, rt, task)
    await rt.store.run(undo.finish, conversation.id, task, outcomes)
    return outcomes
