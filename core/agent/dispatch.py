"""From approved to finished. This is the only place where a tool runs."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from core import tracing
from core.agent.invocation import Invocation, bind, record
from core.agent.progress import Progress
from core.gate import approvals, cases
from core.gate.policy import decide
from core.runs import calls, outcomes, runs
from core.runs.calls import Call
from core.runtime import Runtime
from core.store.db import Tx
from core.tools.logs import Logs
from core.tools.tool import Outcome
from core.types.results import Result, failure


def ready(unsettled: Sequence[Call]) -> list[Call]:
    """Pick the calls to start now: reads side by side, or one change whose turn has come."""
    reads: list[Call] = []
    undecided: list[Call] = []
    for call in unsettled:
        if call.state == "waiting":
            undecided.append(call)
        elif call.state == "approved" and not call.writes:
            reads.append(call)
        elif call.state == "approved" and not any(_follows(call, other) for other in undecided):
            return reads or [call]
    return reads


def _follows(call: Call, earlier: Call) -> bool:
    """Tell whether a change must wait for the decision on an earlier call of its step."""
    unordered = call.tool == earlier.tool and call.assessment and call.assessment.policy.unordered
    return call.step == earlier.step and not unordered


def start(tx: Tx, rt: Runtime, call: Call) -> Invocation | None:
    """Ask the gate again, as things stand now, and record the start before anything happens."""
    invocation = bind(tx, rt, call)
    if not invocation:
        return None
    ctx = invocation.ctx
    verdict = decide(cases.gather(tx, rt, ctx.run, call, invocation.tool, ctx.assessment))
    if verdict.action == "deny":
        outcomes.refuse(tx, rt, call, verdict)
    elif verdict.action == "ask" and not call.approval_id:
        calls.send_back(tx, call.id, verdict)
    elif call.approval_id and (lack := approvals.shortfall(tx, rt, call.approval_id)):
        outcomes.finish(tx, rt, call.id, lack)
    else:
        calls.start(tx, call.id, call.verdict if call.approval_id else verdict)
        tx.durable |= _must_be_remembered(call)
        tracing.note(call.run_id, "Call %s, %s: started", call.id, call.tool)
        return invocation
    return None


def _must_be_remembered(call: Call) -> bool:
    """Tell whether a call's start and result wait for the disk. A free read can just run again."""
    return call.writes or bool(call.approval_id)


async def execute(rt: Runtime, batch: Sequence[Invocation], progress: Progress) -> None:
    """Run started calls side by side, and store what each gives back."""
    logs = rt.shared(Logs)

    def finish(tx: Tx, outcome: Outcome, call_id: int) -> None:
        record(tx, outcome, rt, call_id)
        logs.store(tx, call_id)

    async def run(invocation: Invocation) -> None:
        show = partial(progress.tool, invocation.ctx.run, invocation.call)

        def tell(words: str) -> None:
            show(words)
            logs.add(invocation.call.id, words)

        show("running")
        if invocation.tool.version:  # A built-in tool has none, and its result says it all.
            logs.open(invocation.call.id)
        with tracing.within(invocation.call.run_id):
            outcome = await replace(invocation, ctx=replace(invocation.ctx, progress=tell)).run()
        store = rt.store.run if _must_be_remembered(invocation.call) else rt.store.run_provisional
        await store(finish, outcome, invocation.call.id)
        show("failed" if isinstance(outcome, Result) and outcome.code else "done")

    async with asyncio.TaskGroup() as group:
        for invocation in batch:
            group.create_task(run(invocation))


def recover(tx: Tx, rt: Runtime, call: Call) -> None:
    """Deal with a started call that a crash or `/stop` cut off.

    A read runs again. A change may have happened, so it becomes uncertain.
    """
    rt.shared(Logs).store(tx, call.id)
    stopped = runs.get(tx, call.run_id).state == "stopped"
    if call.writes:
        cause = "It was stopped midway." if stopped else "Sayso was cut off while it ran."
        outcomes.finish(tx, rt, call.id, outcomes.uncertain(cause))
    elif stopped:
        outcomes.finish(tx, rt, call.id, failure("stopped", "The run was stopped."))
    else:
        calls.requeue(tx, call.id)
