"""`agent__<id>`: a saved agent as a tool of the agents that list it."""

from collections.abc import Iterable
from functools import partial

from core.extensions import agents
from core.extensions.agents import Agent
from core.runs.runs import Run
from core.runtime import Runtime
from core.text import one_line
from core.tools.context import Context
from core.tools.registry import Registry
from core.tools.tool import Outcome, Tool
from core.toolsets.agents.tools import DELEGATE, Task, blank_spec, delegate, is_top_level
from core.types.input import Input

PREFIX = "agent__"


class AskPeer(Input):
    task: Task


def register(rt: Runtime, saved: Iterable[Agent]) -> None:
    """Replace the `agent__<id>` tools with one for each saved agent."""
    old = [
        t.name
        for t in rt.shared(Registry).by_name.values()
        if t.group == "agents" and t.input is AskPeer
    ]
    rt.shared(Registry).remove(old)
    tools = [
        Tool(
            PREFIX + agent.id,
            f"Give {agent.id} a task, and wait. {one_line(agent.file.description, 200)}",
            AskPeer,
            DELEGATE,
            partial(_ask, agent.id),
            applies=partial(_is_peer, agent.id),
        )
        for agent in saved
        if PREFIX + agent.id not in rt.shared(Registry).by_name
    ]
    rt.shared(Registry).add("agents", "", tools)


def _is_peer(agent_id: str, run: Run) -> bool:
    return is_top_level(run) and agent_id in run.spec.peers


async def _ask(agent_id: str, args: AskPeer, ctx: Context) -> Outcome:
    return await delegate(ctx, agents.apply(ctx.rt, blank_spec(ctx), agent_id), agent_id, args.task)
