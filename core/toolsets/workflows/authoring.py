"""Writing a workflow in a chat."""

import asyncio
from typing import Annotated, Any

from pydantic import Field, model_validator

from core.errors import UserError
from core.extensions.names import slug
from core.runs import drafts
from core.store.db import Tx
from core.text import count
from core.tools.context import Context
from core.tools.tool import Outcome, tool
from core.types.input import Input
from core.types.policy import LOCAL_READ, Assessment, Policy, Preview
from core.types.results import Result, ToolError
from core.workflows import graph, library
from core.workflows.graph import MAX_NODES, Name, Node, Workflow

SAVE = Policy(outward=False, outside=False, lasting=True)
Edges = Annotated[
    list[Annotated[list[Name], Field(min_length=2, max_length=2)]],
    Field(max_length=200, description="[from, to] pairs"),
]


class Change(Node, Input):
    """A new node, or the fields to change in one."""

    name: Name
    prompt: str = Field("", max_length=8000)

    @model_validator(mode="before")
    @classmethod
    def _null_keeps(cls, given: Any) -> Any:
        is_object = isinstance(given, dict)
        return {key: v for key, v in given.items() if v is not None} if is_object else given


class Draft(Input):
    name: Name
    description: str | None = Field(None, max_length=500)
    set_nodes: list[Change] = Field([], max_length=MAX_NODES)
    remove_nodes: list[Name] = Field([], max_length=MAX_NODES)
    add_edges: Edges = []  # noqa: RUF012
    remove_edges: Edges = []  # noqa: RUF012


@tool(LOCAL_READ)
async def draft_workflow(args: Draft, ctx: Context) -> Outcome:
    """Start or change the draft of a workflow, a graph of agent nodes. With only a name it shows
    the draft, which starts from the saved workflow if there is one."""
    name = slug(args.name)
    draft = await ctx.rt.store.run(drafts.get, ctx.run, f"workflow:{name}", Workflow)
    if not draft and name in await asyncio.to_thread(library.paths, ctx.rt):
        draft = await asyncio.to_thread(library.load, ctx.rt, name)
    changed = _changed(draft or Workflow(), args)
    if faults := await asyncio.to_thread(lambda: [why for why, _ in graph.faults(ctx.rt, changed)]):
        raise ToolError("invalid_workflow", " ".join(faults), "The draft is as it was.")
    text = await asyncio.to_thread(library.as_text, changed)

    def keep(tx: Tx) -> Result:
        drafts.put(tx, ctx.run, f"workflow:{name}", changed)
        content = f"Draft of {name}, revision {changed.revision}:\n{text}"
        return Result(content=content, refs=(f"workflow:{name}",))

    return await ctx.commit(keep)


def _changed(draft: Workflow, args: Draft) -> Workflow:
    """Apply a call's edits to a draft."""
    nodes = dict(draft.nodes)
    for change in args.set_nodes:
        given = change.model_dump(exclude_unset=True, exclude={"name"})
        fields = (nodes[change.name].model_dump() if change.name in nodes else {}) | given
        if not fields.get("prompt"):
            raise UserError(f"The node {change.name} needs a prompt.")
        nodes[change.name] = Node.model_validate(fields)
    for name in [*args.remove_nodes, *(end for _, end in args.add_edges + args.remove_edges)]:
        if name not in nodes:
            raise UserError(
                f"There is no node {name}. The draft has: {', '.join(nodes) or 'none'}."
            )
    for start, end in args.remove_edges:
        nodes[end] = nodes[end].but(needs=tuple(n for n in nodes[end].needs if n != start))
    for start, end in args.add_edges:
        nodes[end] = nodes[end].but(needs=tuple(dict.fromkeys([*nodes[end].needs, start])))
    nodes = {name: node for name, node in nodes.items() if name not in args.remove_nodes}
    if len(nodes) > MAX_NODES:
        raise UserError(f"A workflow has {MAX_NODES} nodes at most.")
    description = draft.description if args.description is None else args.description
    return Workflow(description=description, nodes=nodes)


class Save(Input):
    name: Name
    revision: str = Field(max_length=20, description="From draft_workflow")


async def _draft(args: Save, ctx: Context) -> Workflow:
    key = f"workflow:{slug(args.name)}"
    draft = await ctx.rt.store.run(drafts.get, ctx.run, key, Workflow)
    if not draft or not draft.nodes:
        raise ToolError("not_found", f"There is no draft of {args.name}.", "Use draft_workflow.")
    if draft.revision != args.revision:
        raise ToolError("write_conflict", f"The draft is now at revision {draft.revision}.")
    return draft


async def _assess(args: Save, ctx: Context) -> Assessment:
    return Assessment(policy=SAVE, reason="later runs will follow it", grantable="never")


async def _preview(args: Save, ctx: Context) -> Preview:
    draft, name = await _draft(args, ctx), slug(args.name)
    verb = "Replace" if name in await asyncio.to_thread(library.paths, ctx.rt) else "Save"
    lines = []
    for key in draft.order:
        node = draft.nodes[key]
        after = f"{', '.join(node.needs)} → " if node.needs else ""
        lines.append(f"{after}{key} [tools: {', '.join(node.tools) or 'none'}; mode: {node.mode}]")
    body = "\n".join([*lines, "", await asyncio.to_thread(library.as_text, draft)])
    return Preview(title=f"{verb} the workflow {name}, {count(len(lines), 'node')}", body=body)


@tool(SAVE, assess=_assess, preview=_preview)
async def save_workflow(args: Save, ctx: Context) -> Result:
    """Save a drafted workflow, so that it can be run."""
    name = slug(args.name)
    await asyncio.to_thread(library.save, ctx.rt, name, await _draft(args, ctx))
    # Drop the draft, or it would hide later edits to the file.
    await ctx.rt.store.run(drafts.drop, ctx.run, f"workflow:{name}")
    return Result(content=f"Saved the workflow {name}.", refs=(f"workflow:{name}",))
