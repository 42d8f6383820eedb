"""The `agents` group: handing work to subagents."""

from functools import partial

from core.agent import subagents
from core.extensions.agents import Agents
from core.runtime import Runtime
from core.toolsets.agents import peers, tools


def install(rt: Runtime) -> None:
    subagents.install(rt)
    rt.shared(Agents).readers.append(partial(peers.register, rt))
    rt.tools.add("agents", "background work, research, other agents", tools.TOOLS)
