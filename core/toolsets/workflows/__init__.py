"""The `workflows` group."""

from core.runtime import Runtime
from core.tools.registry import Registry
from core.toolsets.workflows import authoring, running


def install(rt: Runtime) -> None:
    tools = [running.workflow, authoring.draft_workflow, authoring.save_workflow]
    rt.shared(Registry).add("workflows", "run or write multi-agent workflows", tools)
    rt.shared(Registry).add("run_state", "", [running.submit_output])
