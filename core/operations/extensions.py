"""The owners' own files: listing agents and workflows, and reading them all again."""

import asyncio
from dataclasses import dataclass

from core.chat.people import Person
from core.errors import Problem
from core.extensions.agents import Agents
from core.extensions.reloading import Reloader
from core.operations import rights
from core.runtime import Runtime
from core.store.db import Tx
from core.tools.registry import Registry
from core.workflows import library
from core.workflows.graph import Workflow


@dataclass(frozen=True)
class AgentFile:
    """The fields are public: `sayso agent list --json` prints them."""

    name: str
    usable: bool  # False if its file is broken, or switches it off.
    description: str
    enabled: bool = True


@dataclass(frozen=True)
class Reloaded:
    """The problems that were found, and the names of the tools that differ."""

    problems: list[Problem]
    new: set[str]
    changed: set[str]
    gone: set[str]
    notes: list[str]  # About agent files that have no problem.


def list_agents(tx: Tx, rt: Runtime, person: Person) -> list[AgentFile]:
    """List the agents that have files, the broken ones last."""
    rights.require_member(person)
    agents = rt.shared(Agents)
    usable = [AgentFile(name, True, one.file.description) for name, one in agents.by_id.items()]
    off = [AgentFile(name, False, one.file.description, False) for name, one in agents.off.items()]
    return usable + off + [AgentFile(name, False, "") for name in agents.broken]


async def list_workflows(rt: Runtime, person: Person) -> dict[str, str]:
    """Describe each workflow, by its name."""
    rights.require_member(person)
    return await asyncio.to_thread(library.describe, rt)


async def read_workflow(rt: Runtime, person: Person, name: str) -> Workflow:
    rights.require_member(person)
    return await asyncio.to_thread(library.load, rt, name)


def require_may_reload(person: Person) -> None:
    rights.require_owner(person)
    body = "The code in any new or changed file on Sayso's machine is loaded."
    rights.require_chat(person, "Read your tools, skills and agents again", body)


async def reload(rt: Runtime, person: Person) -> Reloaded:
    """Read the owners' files again. The caller shows the problems, so no notice repeats them."""
    require_may_reload(person)
    reloader, before = rt.shared(Reloader), rt.shared(Registry).by_name
    problems = await reloader.reload()
    await rt.store.run(reloader.mark_told)
    after = rt.shared(Registry).by_name
    changed = {n for n in after.keys() & before.keys() if after[n].version != before[n].version}
    new, gone = after.keys() - before.keys(), before.keys() - after.keys()
    return Reloaded(problems, new, changed, gone, rt.shared(Agents).notes())
