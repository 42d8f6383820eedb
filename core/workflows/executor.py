"""Running a workflow: each node starts as a child run once the nodes that it needs are done.

This only reacts to the end of a node, inside that transaction, so a crash needs no handling here.
"""

import json
from functools import partial

from core.errors import Blocked, UserError
from core.extensions import agents
from core.runs import conversations, inbox, lifecycle, runs, untrusted, waits
from core.runs.hooks import Hooks, WaitKind
from core.runs.inbox import Entry
from core.runs.runs import Run, RunSpec
from core.runtime import Runtime
from core.store.db import Tx
from core.store.tables.workflows import flows as rows
from core.text import count, show_call
from core.types.results import Result
from core.types.waits import Wait
from core.workflows import flows
from core.workflows.flows import Flow, Progress
from core.workflows.graph import Workflow

NODE, WAIT, SUBMIT = "node", "workflow", "submit_output"
MAX_RUNNING = 10
INSTRUCTIONS = (
    f"You are one node of a workflow. Do your part, then call {SUBMIT}, alone, with an output that "
    "fits this JSON Schema: "
)
# A node that ends like this has done its work, and only failed to hand it in.
_REPAIRABLE = {"", "steps", "invalid_output", "repeats"}


def start(
    tx: Tx, rt: Runtime, parent: Run, name: str, workflow: Workflow, given: str, outside: str | None
) -> Flow:
    """Store a new flow and start its first nodes."""
    nodes = dict.fromkeys(workflow.nodes, Progress())
    fresh = {"family": parent.family, "run_id": parent.id, "wait_id": 0, "state": "stopped"}
    flow_id = tx.insert(
        rows,
        name=name,
        workflow=workflow,
        nodes=nodes,
        created_at=tx.now,
        input=given,
        outside=outside,
        **fresh,
    )
    return resume(tx, rt, parent, _get(tx, flow_id))


def resume(tx: Tx, rt: Runtime, parent: Run, flow: Flow) -> Flow:
    """Run whatever is not done, for `parent` and with its rights."""
    if len(waits.still_open(tx, kind=WAIT)) >= MAX_RUNNING:
        raise Blocked(f"{MAX_RUNNING} workflows are running already. /tasks lists them.")
    wait = waits.create(tx, WAIT, parent.id, data={"flow": flow.id})
    # Drop the approved calls: their uses are counted per task, so a new task could repeat them.
    done = {name: flow.nodes[name].but(approved=()) for name in flow.in_state("done")}
    nodes = dict.fromkeys(flow.nodes, Progress()) | done
    flow = flows.change(tx, flow, run_id=parent.id, wait_id=wait.id, state="running", nodes=nodes)
    flow = _advance(tx, rt, flow)
    if flow.state != "running":
        raise UserError(_result(flow).content)
    return flow


def of_node(tx: Tx, run: Run) -> tuple[Flow, str]:
    """Return the flow that a node's run belongs to, and the node's name."""
    return _get(tx, run.spec.data["flow"]), run.spec.data["node"]


def _advance(tx: Tx, rt: Runtime, flow: Flow) -> Flow:
    """Start the nodes that are ready, and end the flow if none is running."""
    parent = runs.get(tx, flow.run_id)
    for name in flow.in_state("waiting"):
        if all(flow.nodes[need].state == "done" for need in flow.workflow.nodes[name].needs):
            try:
                _launch(tx, rt, flow, parent, name)
                flow = flows.change_node(tx, flow, name, flow.nodes[name].but(state="running"))
            except UserError as error:
                flow = flows.change_node(
                    tx, flow, name, flow.nodes[name].but(state="failed", error=str(error))
                )
    if not flow.in_state("running"):
        flow = flows.change(tx, flow, state="failed" if flow.in_state("failed") else "done")
        waits.settle(tx, rt, flow.wait_id, flow.state, _result(flow))
    _show(tx, flow)
    return flow


def _launch(tx: Tx, rt: Runtime, flow: Flow, parent: Run, name: str) -> None:
    node, asker = flow.workflow.nodes[name], f" of {parent.spec.label}" * bool(parent.spec.label)
    spec = RunSpec(
        person=parent.spec.person,
        address=parent.spec.address,
        kind=NODE,
        label=f"the workflow {flow.name}, step {name}{asker}",
        scopes=(node.tools,),
        mode=node.mode,
        model=node.model or None,
        instructions=INSTRUCTIONS + json.dumps(node.output, ensure_ascii=False),
        may_ask=node.ask,
        awaits_cards=True,
        data={"flow": flow.id, "node": name},
    )
    context = [f"The workflow's input:\n{flow.input}"] * bool(flow.input)
    context += [f"Output of {need}:\n{_text(flow.nodes[need].output)}" for need in node.needs]
    outside = untrusted.join(flow.outside, *(flow.nodes[need].outside for need in node.needs))
    task = Entry(text=f"Your part:\n{node.prompt}", context="\n\n".join(context), outside=outside)
    planned = [rule for need in node.needs for rule in flow.nodes[need].approved]
    covered = (*parent.spec.preapproved, *planned)
    covered = tuple(rule for at, rule in enumerate(covered) if rule not in covered[:at])
    parent = parent.but(spec=parent.spec.but(preapproved=covered))
    lifecycle.launch(
        tx, agents.apply(rt, spec, node.agent) if node.agent else spec, task, parent=parent
    )


def _node_ended(rt: Runtime, tx: Tx, run: Run) -> None:
    flow, name = of_node(tx, run)
    node = flow.nodes[name]
    if flow.state != "running" or flow.run_id != run.parent_id:
        return
    if node.state == "running":
        if run.state != "stopped" and run.cause in _REPAIRABLE and not node.repairing:
            flows.change_node(tx, flow, name, flow.nodes[name].but(repairing=True))
            _repair(tx, run)
            return
        unfit = run.answer
        if run.state == "done" and run.cause != "budget":
            unfit = "It gave no valid output."
        outside = conversations.get(tx, run.conversation_id).outside
        failed = node.but(state="failed", error=unfit or "It was stopped.", outside=outside)
        flow = flows.change_node(tx, flow, name, failed)
    _advance(tx, rt, flow)


def _repair(tx: Tx, run: Run) -> None:
    """Reopen a node's run for a last try, in which it can only submit its output."""
    limits = run.spec.limits.but(steps=2)
    spec = run.spec.but(scopes=((),), tool_choice=SUBMIT, may_ask=False, limits=limits)
    runs.change(tx, run.id, spec=spec, state="active", cause="", steps=0, ended_at=None)
    text = f"You have not submitted a valid output. This is your last try: call {SUBMIT} now."
    inbox.put(tx, run.conversation_id, Entry(text=text, run_id=run.id))


def _wait_ended(tx: Tx, rt: Runtime, wait: Wait) -> None:
    flow = _get(tx, wait.data["flow"])
    if flow.state == "running":
        nodes = {name: n if n.state != "running" else Progress() for name, n in flow.nodes.items()}
        _show(tx, flows.change(tx, flow, state="stopped", nodes=nodes))


def _result(flow: Flow) -> Result:
    outside = untrusted.join(*(node.outside for node in flow.nodes.values()))
    if flow.state == "done":
        outputs = {name: flow.nodes[name].output for name in flow.workflow.last}
        only = next(iter(outputs.values()))
        return Result(content=_text(only if len(outputs) == 1 else outputs), outside=outside)
    failed = flow.in_state("failed")
    errors = [f"The workflow {flow.name} failed at {count(len(failed), 'step')}."]
    errors += [f"{name}: {flow.nodes[name].error}" for name in failed]
    again = show_call("workflow", name=flow.name, resume=flow.id)
    advice = f"To run only the unfinished steps, call {again}."
    return Result(
        content="\n".join(errors), code="node_failed", recovery_action=advice, outside=outside
    )


def _show(tx: Tx, flow: Flow) -> None:
    """Update the checklist, except for an automation, which may have nothing to say."""
    spec = runs.get(tx, flow.run_id).spec
    if not spec.unattended:
        flows.show(tx, flow, spec.address)


def _text(output: object) -> str:
    return output if isinstance(output, str) else json.dumps(output, indent=1, ensure_ascii=False)


def _get(tx: Tx, flow_id: int) -> Flow:
    flow = flows.get(tx, flow_id)
    assert flow
    return flow


def install(rt: Runtime) -> None:
    rt.shared(Hooks).endings[NODE] = partial(_node_ended, rt)
    rt.shared(Hooks).waits[WAIT] = WaitKind(_wait_ended)
