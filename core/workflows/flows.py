"""A flow is one execution of a workflow: a row that says how far each node has come."""

import json
from typing import Any, Literal, TypedDict, Unpack

from core.chat import outbox
from core.chat.address import Address
from core.chat.posts import Button, Post, text, title
from core.records import Record
from core.store.db import Tx
from core.store.tables.workflows import flows
from core.text import one_line, visible
from core.types.rules import Rule
from core.workflows.graph import Workflow

_ICONS = {"waiting": "▫️", "running": "⏳", "done": "✅", "failed": "❌"}
_REASONS_SHOWN = 1500

State = Literal["running", "done", "failed", "stopped"]


class Progress(Record):
    """How far one node has come."""

    state: Literal["waiting", "running", "done", "failed"] = "waiting"
    output: Any = None
    outside: str | None = None
    # Calls approved in its plan or an earlier one, for later nodes.
    approved: tuple[Rule, ...] = ()
    error: str = ""
    refused: int = 0  # Outputs that did not fit.
    repairing: bool = False


class Flow(Record):
    id: int
    name: str
    workflow: Workflow
    input: str
    outside: str | None
    family: str
    run_id: int
    wait_id: int
    state: State
    nodes: dict[str, Progress]
    created_at: float

    def in_state(self, state: str) -> list[str]:
        return [name for name in self.workflow.order if self.nodes[name].state == state]


class Changes(TypedDict, total=False):
    """The fields that `change` can set."""

    run_id: int
    wait_id: int
    state: State
    nodes: dict[str, Progress]


def get(tx: Tx, flow_id: int) -> Flow | None:
    row = tx.get(flows, flow_id)
    return Flow.model_validate(row) if row else None


def latest(tx: Tx, family: str, name: str) -> Flow | None:
    query = flows.select().where(flows.c.family == family, flows.c.name == name)
    row = tx.one(query.order_by(flows.c.id.desc()).limit(1))
    return Flow.model_validate(row) if row else None


def change(tx: Tx, flow: Flow, **values: Unpack[Changes]) -> Flow:
    tx.update(flows, flow.id, **values)
    return flow.but(**values)


def change_node(tx: Tx, flow: Flow, name: str, node: Progress) -> Flow:
    return change(tx, flow, nodes=flow.nodes | {name: node})


def show(tx: Tx, flow: Flow, address: Address) -> None:
    """Post the flow's checklist, or edit it in place."""
    lines, room = [], _REASONS_SHOWN // max(1, len(flow.in_state("failed")))
    for name in flow.workflow.order:
        node = flow.nodes[name]
        error = f": {one_line(visible(node.error), min(room, 300))}" if node.error else ""
        lines.append(f"{_ICONS[node.state]} {name}{error}")
    again = json.dumps({"name": flow.name, "resume": flow.id})
    retry = Button(label="Retry the unfinished steps", command=f"run workflow {again}")
    post = Post(
        blocks=(title(f"Workflow {flow.name}: {flow.state}"), text("\n".join(lines))),
        buttons=((retry,),) if flow.state in ("failed", "stopped") else (),
    )
    if not outbox.edit(tx, f"flow:{flow.id}", post):
        outbox.put(tx, address, post, key=f"flow:{flow.id}")
