"""The `agents` group: handing work to subagents."""

from core.agent import subagents
from core.runtime import Runtime
from core.toolsets.agents import tools


def install(rt: Runtime) -> None:
    subagents.install(rt)
    rt.tools.add("agents", "background work, research, other agents", tools.TOOLS)
