"""Running a workflow, and how a node hands in its output."""

import asyncio
import json
from typing import Any

from pydantic import Field, ValidationError

from core.chat import chats
from core.errors import Blocked, UserError
from core.extensions.names import slug
from core.runs import calls, conversations, drafts, runs, untrusted
from core.store.db import Tx
from core.text import clip, show_call
from core.times import DAY
from core.tools.context import Context
from core.tools.tool import Outcome, tool
from core.toolsets.agents.tools import DELEGATE, is_top_level
from core.types.input import Input
from core.types.policy import PLUMBING, Assessment
from core.types.results import Result, ToolError, Waiting
from core.workflows import executor, flows, graph, library
from core.workflows.flows import Flow
from core.workflows.graph import Workflow

MAX_INPUT, MAX_OUTPUT_CHARACTERS = 20_000, 40_000


class RunWorkflow(Input):
    name: str = Field("", max_length=60, description="Empty lists them")
    input: str = Field("", max_length=MAX_INPUT)
    resume: int | None = Field(None, ge=1, lt=2**62, description="A failed run to go on with")
    fresh: bool = Field(False, description="Do not reuse the nodes of a failed run")


async def _assess(args: RunWorkflow, ctx: Context) -> Assessment:
    return Assessment(policy=DELEGATE.but(writes=bool(args.name)))


@tool(DELEGATE, assess=_assess, applies=is_top_level)
async def workflow(args: RunWorkflow, ctx: Context) -> Outcome:
    """Run a saved workflow, such as audit, investigate, panel or implement, and wait for it."""
    if not args.name:
        about = await asyncio.to_thread(library.describe, ctx.rt)
        listed = "\n".join(f"{name}: {description}" for name, description in about.items())
        return Result(content=listed, refs=tuple(f"workflow:{name}" for name in about))
    name = slug(args.name)
    draft = await ctx.rt.store.run_light(drafts.get, ctx.run, f"workflow:{name}", Workflow)
    if draft and draft.nodes and name not in await asyncio.to_thread(library.paths, ctx.rt):
        save = show_call("save_workflow", name=name, revision=draft.revision)
        raise ToolError("not_saved", f"{name} is only a draft.", f"If it is wanted, call {save}.")
    definition = await asyncio.to_thread(library.load, ctx.rt, args.name)
    if definition.needs_input and ctx.run.spec.thinks and not (args.input.strip() or args.resume):
        raise UserError(f"{name} needs an input.").for_example(input="What to work on")

    def start(tx: Tx) -> Waiting:
        if earlier := _unfinished(tx, ctx, args, definition):
            return Waiting(executor.resume(tx, ctx.rt, ctx.run, earlier).wait_id)
        outside = untrusted.join(ctx.outside, untrusted.source_of(tx, [f"workflow:{name}"]))
        flow = executor.start(tx, ctx.rt, ctx.run, name, definition, args.input, outside)
        return Waiting(flow.wait_id)

    return await ctx.commit(start)


def _unfinished(tx: Tx, ctx: Context, args: RunWorkflow, definition: Workflow) -> Flow | None:
    """Find the failed or stopped flow that this call resumes, if any.

    Besides `resume`, asking for the same workflow and input within a day counts as a retry.
    """
    name = slug(args.name)
    flow = flows.get(tx, args.resume) if args.resume else flows.latest(tx, ctx.run.family, name)
    spec = runs.get(tx, flow.run_id).spec if flow else None
    here = spec and chats.resolve(tx, spec.address) == chats.resolve(tx, ctx.run.spec.address)
    theirs = here and spec and spec.person in ctx.person.ids
    if args.resume and here and not theirs:
        raise Blocked("Only the person who started that workflow can retry it.")
    resumable = flow and theirs and flow.name == name and flow.state in ("failed", "stopped")
    if args.resume and not resumable:
        raise UserError(
            f"You have no failed or stopped run {args.resume} of {name} in this chat."
        ).retry_with(resume=None)
    if args.resume or not flow or not resumable:
        return flow if resumable else None
    same = (flow.input, flow.workflow) == (args.input, definition)
    recent = tx.now - flow.created_at < DAY
    return flow if same and recent and not args.fresh and not ctx.run.spec.unattended else None


class SubmitOutput(Input):
    output: Any = Field(description="Fits the JSON Schema in your instructions")


@tool(PLUMBING, always=True, applies=lambda run: run.spec.kind == executor.NODE)
async def submit_output(args: SubmitOutput, ctx: Context) -> Outcome:
    """Hand in this node's output, which ends it. Call it alone."""
    flow, name = await ctx.rt.store.run(executor.of_node, ctx.run)
    schema = flow.workflow.nodes[name].output
    output, problems = await asyncio.to_thread(_validated, schema, args.output)

    def submit(tx: Tx) -> Result:
        flow, step = executor.of_node(tx, ctx.run)[0], calls.get(tx, ctx.call_id).step
        node = flow.nodes[name]
        if node.state != "running":
            return Result(content="This node is over.", code="too_late", ends_run=True)
        if sum(call.step == step for call in calls.of_run(tx, ctx.run.id)) > 1:
            raise ToolError(
                "not_alone", "submit_output must be the only call of its step."
            ).retry_with()
        spec = runs.get(tx, ctx.run.id).spec
        if spec.mode == "plan":
            message = "This is a planning node, and no plan is approved."
            raise ToolError("no_plan", message, "Use edit_plan, then submit_plan.")
        if problems:
            flows.change_node(tx, flow, name, node.but(refused=node.refused + 1))
            last = bool(node.refused) or node.repairing
            return Result(content=problems, code="invalid_output", ends_run=last)
        outside = conversations.get(tx, ctx.run.conversation_id).outside
        done = node.but(state="done", output=output, outside=outside, approved=spec.preapproved)
        flows.change_node(tx, flow, name, done)
        return Result(content="Accepted.", ends_run=True)

    return await ctx.commit(submit)


def _validated(schema: dict[str, Any], output: Any) -> tuple[Any, str]:
    """Validate an output, and return it with any problem. JSON inside a string is accepted too."""
    if len(str(output)) > MAX_OUTPUT_CHARACTERS:
        return None, f"The output is over {MAX_OUTPUT_CHARACTERS:,} characters."
    checker, problems = graph.checker(schema), ""
    for candidate in [output, *_decoded(output)]:
        try:
            checker.model_validate({"output": candidate})
        except ValidationError as error:
            problems = error.errors()[0]["msg"].removeprefix("Value error, ")
        else:
            return candidate, ""
    return None, f"The output does not fit its schema: {clip(problems, 1500)}"


def _decoded(output: Any) -> list[Any]:
    try:
        return [json.loads(output, parse_constant=str)] if isinstance(output, str) else []
    except (ValueError, RecursionError):
        return []
