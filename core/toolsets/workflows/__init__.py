"""The `workflows` group."""

from core.runtime import Runtime
from core.toolsets.workflows import authoring, running
from core.workflows import conductor


def install(rt: Runtime) -> None:
    conductor.install(rt)
    tools = [running.workflow, authoring.draft_workflow, authoring.save_workflow]
    rt.tools.add("workflows", "run or write multi-agent workflows", tools)
    rt.tools.add("run_state", "", [running.submit_output])
