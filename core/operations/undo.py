"""Undoing the changes that a chat's runs made to files."""

import asyncio
from contextlib import AsyncExitStack
from pathlib import Path

from core.chat.address import Address
from core.chat.people import Person
from core.errors import UserError
from core.files import paths
from core.operations import rights
from core.runs import conversations, threads
from core.runtime import Runtime
from core.store.db import Tx
from core.toolsets.files import undo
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
