"""The `agents` group: handing work to subagents."""

from functools import partial

from core.extensions.agents import Agents
from core.runtime import Runtime
from core.tools.registry import Registry
from core.toolsets.agents import peers, tools


def install(rt: Runtime) -> None:
    rt.shared(Agents).listeners.append(partial(peers.register, rt))
    rt.shared(Registry).add("agents", "background work, research, other agents", tools.TOOLS)
