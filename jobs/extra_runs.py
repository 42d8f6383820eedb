"""`run_automation`, which starts an extra run of a job and waits a while for its outcome."""

from core.gate.grants import unexpired
from core.runs import calls, outcomes, runs, waits
from core.runtime import Runtime
from core.store.db import Tx
from core.store.tables.gate import grants
from core.times import MINUTE
from core.tools.context import Context
from core.tools.registry import Registry
from core.tools.tool import Outcome, tool
from core.types.policy import Assessment
from core.types.results import Result, ToolError, Waiting
from core.types.rules import Rule
from core.types.waits import Wait
from jobs import history, lookup, runner, status
from jobs.automations import MANAGES, Named, keep_within_caller, preview_named
from jobs.history import Occurrence
from jobs.stored import Job

KIND = "automation"
PATIENCE = 2 * MINUTE


def in_advance(tx: Tx, rt: Runtime, job: Job) -> list[Rule]:
    """List a job's grants, and those of its approved calls that change or send something."""
    plan, tools = job.plan, rt.shared(Registry).by_name
    held = tx.all(grants.select().where(grants.c.holder == job.family, unexpired(tx)))
    return [
        rule
        for rule in filter(None, [plan.call, plan.check, *plan.spec.preapproved])
        if not (tool := tools.get(rule.tool)) or tool.policy.writes or tool.policy.outward
    ] + [Rule.model_validate(row.rule) for row in held]


def _is_harmless(tx: Tx, ctx: Context, job: Job) -> bool:
    """Tell whether an extra run is the asker's own, reports to them, and has nothing approved that
    changes or sends anything. What was approved for set times is not approved for any time."""
    plan = job.plan
    here = plan.spec.address == ctx.run.spec.address or ctx.person.is_direct_chat(plan.spec.address)
    return (
        not in_advance(tx, ctx.rt, job)
        and (here and plan.spec.person in ctx.person.ids)
        and (job.state == "active" and not plan.area)
    )


async def _assess(args: Named, ctx: Context) -> Assessment:
    def check(tx: Tx) -> Assessment:
        job = lookup.find(tx, ctx, args.name)
        keep_within_caller(tx, ctx, job.plan)
        asks = ctx.run.spec.unattended or ctx.has_read_outside or not _is_harmless(tx, ctx, job)
        policy, reason = MANAGES.but(asks=asks), "it runs the job now, outside its schedule"
        assessment = Assessment(policy=policy, reason=reason, grantable="exact", pin={"id": job.id})
        return assessment.but(sets_off=bool(in_advance(tx, ctx.rt, job)))

    return await ctx.rt.store.run_light(check)


@tool(MANAGES, assess=_assess, preview=lambda args, ctx: preview_named("Run", args, ctx))
async def run_automation(args: Named, ctx: Context) -> Outcome:
    """Run an automation now, such as to test it, and get the outcome. Its schedule stays."""

    def start(tx: Tx) -> Outcome:
        job, spec = lookup.find(tx, ctx, args.name), ctx.run.spec
        if not (ctx.pin or ctx.assessment.policy.asks or _is_harmless(tx, ctx, job)):
            raise ToolError("conflict", "It has just changed.", "Make the same call again.")
        runner.start_by_hand(tx, ctx.rt, job, str(spec.address), runs.askers(tx, ctx.run))
        if job.plan.looks:
            return f"{lookup.label(ctx, job)} is looking now, and will post what it finds."
        started = history.recent(tx, job.id, 1)[0]
        if spec.unattended or not spec.thinks:
            return f"Started {lookup.label(ctx, job)}. It reports by itself."
        if started.status != "running":
            return _outcome(tx, started)
        data = {"occurrence": started.id}
        return Waiting(waits.create(tx, KIND, ctx.run.id, timeout=PATIENCE, data=data).id)

    return await ctx.commit(start)


def answer(tx: Tx, rt: Runtime, occurrence_id: int) -> bool:
    """Give a run's outcome to the call that waits for it. Say whether one did."""
    waiting = [w for w in waits.still_open(tx, kind=KIND) if w.data["occurrence"] == occurrence_id]
    return any(waits.settle(tx, rt, wait.id, "done") for wait in waiting)


def settled(tx: Tx, rt: Runtime, wait: Wait) -> None:
    """Tell the waiting call how the run stands, whether it has ended or the wait has run out."""
    occurrence = history.get(tx, wait.data["occurrence"])
    result = _outcome(tx, occurrence) if occurrence else Result(content="The job was deleted.")
    for call in calls.suspended_on(tx, wait.id):
        outcomes.finish(tx, rt, call.id, result)


def _outcome(tx: Tx, occurrence: Occurrence) -> Result:
    if occurrence.status == "running":
        return Result(content="It is still running, and will tell the person the outcome itself.")
    # A report reaches the model of the chat that gets it as a note, with its own mark.
    report = (
        "Its report is sent, so do not repeat it." if occurrence.report else "It sent no report."
    )
    words = " ".join(filter(None, [f"Status: {occurrence.status}.", report, occurrence.detail]))
    return Result(content=words, outside=status.quoted_source(tx, occurrence))
