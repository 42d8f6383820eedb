"""Writing a workflow in a chat."""

import asyncio
import hashlib
import re
from collections.abc import Collection, Iterable
from typing import Annotated, Any

from pydantic import Field, WithJsonSchema, model_validator

from core.errors import BadFile, Correctable, UserError
from core.extensions.names import slug
from core.formats.yamlfile import Place
from core.gate import previews, scope
from core.records import Json
from core.runs import drafts
from core.runtime import Runtime
from core.store.db import Tx
from core.text import count, show_call, similar
from core.tools.context import Context
from core.tools.tool import Outcome, tool
from core.toolsets.files import diffs
from core.types.input import Input
from core.types.policy import LOCAL_READ, Assessment, Policy, Preview
from core.types.results import Result, ToolError
from core.workflows import graph, library
from core.workflows.graph import MAX_NODES, Node, Workflow

SAVE = Policy(outward=False, outside=False, lasting=True)
Name = Annotated[graph.Name, WithJsonSchema({"type": "string"})]
_PLACEHOLDER = re.compile(
    r"""```.*?``` | `[^`\n]*`                        # Code, which is left alone.
    | \$?\{{2,3}\ ?([^\W\d][^{}\n]{0,100})\}{2,3}    # {{ name }}, with anything after the name.
    | \$?\{\ ?([^\W\d][\w.-]{0,100})\ ?\}            # {name} or ${name}
    | \$(\w+(?:[.-]\w+)*)                            # $name. An unknown $5 or $HOME is left.
    """,
    re.DOTALL | re.VERBOSE,
)
_FILLER = {"workflow", "nodes", "node", "steps", "output", "outputs", "result"}
Edges = Annotated[
    list[Annotated[list[Name], Field(min_length=2, max_length=2)]],
    Field(max_length=200, description="[from, to] pairs"),
]


class Change(Node, Input):
    """A new node, or the fields to change in one."""

    name: Name
    prompt: str = Field(
        "", max_length=8000, description="{input} is the run's input, {NODE} that node's output"
    )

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
    """Draft a new or saved workflow, a graph of agent nodes. Each gets the input, and the outputs
    of the nodes that it `needs`. Only the last nodes' outputs are returned. A name alone shows it.
    """
    name = slug(args.name)
    draft = await ctx.rt.store.run(drafts.get, ctx.run, f"workflow:{name}", Workflow)
    if not draft and name in await asyncio.to_thread(library.paths, ctx.rt):
        draft = await asyncio.to_thread(library.load, ctx.rt, name)
    changed = _changed(draft or Workflow(), args)
    if faults := await asyncio.to_thread(lambda: dict(graph.faults(ctx.rt, changed))):
        error = ToolError("invalid_workflow", " ".join(faults), "The draft is as it was.")
        raise _with_defaults(error, args, faults.values())
    text = await asyncio.to_thread(library.as_text, changed)

    def keep(tx: Tx) -> Result:
        drafts.put(tx, ctx.run, f"workflow:{name}", changed)
        content = f"Draft of {name}, revision {changed.revision}:\n{text}"
        if changed.nodes:
            save = show_call("save_workflow", name=name, revision=changed.revision)
            content += f"\nSave it with {save}. A call to run it can follow in the same step."
        return Result(content=content, refs=(f"workflow:{name}",))

    return await ctx.commit(keep)


def _changed(draft: Workflow, args: Draft) -> Workflow:
    """Apply a call's edits to a draft."""
    nodes = dict(draft.nodes)
    for change in args.set_nodes:
        given = change.model_dump(exclude_unset=True, exclude={"name"})
        fields = (nodes[change.name].model_dump() if change.name in nodes else {}) | given
        if not fields.get("prompt"):
            raise _reworded(UserError(f"The node {change.name} needs a prompt."), args, change)
        if change.prompt:
            others = {*nodes, *(other.name for other in args.set_nodes)} - {change.name}
            try:
                fields["prompt"], used = _without_placeholders(change, others)
            except ToolError as error:
                raise _reworded(error, args, change) from None
            fields["needs"] = list(dict.fromkeys([*fields.get("needs", ()), *used]))
        nodes[change.name] = Node.model_validate(fields)
    for name in [*args.remove_nodes, *(end for _, end in args.add_edges + args.remove_edges)]:
        if name not in nodes:
            raise (
                UserError(f"There is no node {name}. The draft has: {', '.join(nodes) or 'none'}.")
                .meaning(name, similar(name, nodes))
                .suggesting("draft_workflow", name=...)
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


def _with_defaults(error: ToolError, args: Draft, places: Iterable[Place]) -> ToolError:
    """Show the same draft with each faulty field of a node at its default."""
    nodes = {node.name: node.model_dump(exclude_unset=True) for node in args.set_nodes}
    edges = args.add_edges
    for _, name, key in places:
        node = nodes.setdefault(str(name), {"name": name})
        node[str(key)] = Node.model_fields[str(key)].default
        edges = [edge for edge in edges if (edge[1], key) != (name, "needs")]
    return error.for_example(set_nodes=list(nodes.values()), add_edges=edges or None)


def _reworded(error: Correctable, args: Draft, faulty: Change) -> Correctable:
    """Show the same draft with a prompt that works in one node."""
    prompt = {"prompt": "What to do with {input}"}
    nodes = [
        n.model_dump(exclude_unset=True) | (prompt if n is faulty else {}) for n in args.set_nodes
    ]
    return error.for_example(set_nodes=nodes)


def _without_placeholders(change: Change, nodes: Collection[str]) -> tuple[str, list[str]]:
    """Reword a prompt's placeholders, and list the nodes that they name.

    A node is given the input and the outputs above its prompt. They are never pasted into it,
    where others' text would read as instructions.
    """
    used: list[str] = []

    def reword(found: re.Match[str]) -> str:
        name = (found[1] or found[2] or found[3] or "").strip()
        if name not in nodes:
            parts = [part for part in name.split(".") if part in nodes or part not in _FILLER]
            name = ".".join(parts).removesuffix("_output")
        if name in nodes:
            used.append(name)
            return f"(the output of {name}, above)"
        if name == "input":
            return "(the workflow's input, above)"
        if not (found[1] or found[2] or (found[3] or "")[:1].islower()):
            return found[0]
        known = ", ".join(f"{{{name}}}" for name in ["input", *sorted(nodes)])
        message = f"Nothing would fill {found[0]} in the prompt of {change.name}."
        advice = f"Use one of {known}, or put it in backticks to keep it. The draft is as it was."
        raise ToolError("invalid_workflow", message, advice)

    return _PLACEHOLDER.sub(reword, change.prompt), used


class Save(Input):
    name: Name
    revision: str = Field(max_length=20, description="From draft_workflow")


async def _draft(args: Save, ctx: Context) -> Workflow:
    key = f"workflow:{slug(args.name)}"
    draft = await ctx.rt.store.run(drafts.get, ctx.run, key, Workflow)
    if not draft or not draft.nodes:
        nodes = [{"name": "first", "prompt": "What to do with {input}"}]
        advice = f"Write one like {show_call('draft_workflow', name=args.name, set_nodes=nodes)}."
        raise ToolError("not_found", f"There is no draft of {args.name}.", advice)
    if draft.revision != args.revision:
        advice = f"Call {show_call('save_workflow', name=args.name, revision=draft.revision)}."
        raise ToolError("write_conflict", f"The draft is now at revision {draft.revision}.", advice)
    return draft


async def _assess(args: Save, ctx: Context) -> Assessment:
    return Assessment(policy=SAVE, reason="later runs will follow it", grantable="never")


async def _preview(args: Save, ctx: Context) -> Preview:
    draft, name = await _draft(args, ctx), slug(args.name)
    verb = "Replace" if name in await asyncio.to_thread(library.paths, ctx.rt) else "Save"
    lines = {}
    for key in draft.order:
        node = draft.nodes[key]
        after = f"{', '.join(node.needs)} → " if node.needs else ""
        reads = tuple(node.tools) == scope.READ_ONLY
        tools = "those that only read" if reads else ", ".join(node.tools) or "none"
        mode = f"; mode: {node.mode}" * (node.mode != "normal")
        lines[key] = f"{after}{key} [tools: {tools}{mode}]"
    title = f"{verb} the workflow {name}, {count(len(lines), 'step')}"
    if verb == "Replace" and (parts := await asyncio.to_thread(_diffs, ctx.rt, name, draft, lines)):
        only = [("", ":\n".join(parts[0]))]  # A single part would lose its heading.
        shown = diffs.preview(title, parts if parts[1:] else only)
    else:
        text = await asyncio.to_thread(library.as_text, draft)
        shown = previews.with_head(title, [*lines.values()], text)
    return shown.but(pin=await asyncio.to_thread(_pin, ctx.rt, name, draft))


def _diffs(rt: Runtime, name: str, new: Workflow, lines: dict[str, str]) -> list[tuple[str, str]]:
    """List what a draft changes, under the `lines` of its steps. The file's layout is ignored."""
    try:
        old = library.load(rt, name)
    except BadFile:  # There is nothing to compare with, so the card shows it all.
        return []
    texts = [("Description", old.description, new.description)]
    for key in {**new.nodes, **old.nodes}:
        was, now = (library.as_text(w.nodes[key]) if key in w.nodes else "" for w in (old, new))
        verb = "Add" if not was else "Change" if now else "Remove"
        texts.append((f"{verb} {lines.get(key, key)}", was, now))
    return [(what, diffs.between(was, now)) for what, was, now in texts if was != now]


def _pin(rt: Runtime, name: str, draft: Workflow) -> Json:
    """Sum up the draft and the file that it replaces. Two drafts can share a revision."""
    path = library.paths(rt).get(name)
    both = {"draft": library.as_text(draft).encode(), "was": path.read_bytes() if path else b""}
    return {key: hashlib.sha256(data).hexdigest() for key, data in both.items()}


@tool(SAVE, assess=_assess, preview=_preview)
async def save_workflow(args: Save, ctx: Context) -> Result:
    """Save a drafted workflow, so that it can be run."""
    name, draft = slug(args.name), await _draft(args, ctx)
    if ctx.pin and ctx.pin != await asyncio.to_thread(_pin, ctx.rt, name, draft):
        why = "The workflow or its draft has changed since the card was made."
        raise ToolError("conflict", why, "Ask again.")
    await asyncio.to_thread(library.save, ctx.rt, name, draft)
    # Drop the draft, or it would hide later edits to the file.
    await ctx.rt.store.run(drafts.drop, ctx.run, f"workflow:{name}")
    return Result(content=f"Saved the workflow {name}.", refs=(f"workflow:{name}",))
