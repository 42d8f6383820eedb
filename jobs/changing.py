"""The tools that change or delete an automation or a reminder."""

from typing import Literal, Self

from pydantic import ConfigDict, Field, model_validator

from core.errors import UserError, example
from core.gate import cases, routes
from core.records import Json
from core.runs import receipts, runs
from core.runs.runs import RunSpec
from core.runtime import Runtime
from core.store.db import Tx
from core.text import one_line, show_call
from core.times import zone_argument
from core.tools.context import Context
from core.tools.tool import Outcome, tool
from core.types.policy import Assessment, Preview
from core.types.results import Result, ToolError
from jobs import cards, lookup, moving, naming, phrases, reminders, stored, terms, timing, views
from jobs.automations import (
    MANAGES,
    ONES_OWN,
    REHEARSE,
    SHAPES,
    Named,
    asks,
    caveat,
    keep_within_caller,
    preview_named,
)
from jobs.definition import MAX_NAME, Definition, Timing, Word
from jobs.events import webhooks
from jobs.reminders import MAX_TEXT
from jobs.schedule import Schedule
from jobs.stored import Job
from jobs.terms import Plan

_TIMING = set(Timing.model_fields)
_OF_A_REMINDER = {*_TIMING, "timezone", "prompt"}


def _briefly(schema: Json) -> None:
    """Leave out the shapes that `create_automation` spells out. Most changes need none of them."""
    fields = schema["properties"]
    fields["name"]["description"] = Named.model_fields["name"].description
    fields["check"] = fields["trigger"] = {
        "type": "object",
        "description": "As in create_automation",
    }
    fields["preapproved"] = {"type": "array", "items": fields["trigger"]}


class Change(Definition):
    model_config = ConfigDict(json_schema_extra=_briefly)

    new_name: str = Field(default="", max_length=MAX_NAME)
    paused: bool | None = None
    paused_until: Word = Field(default="", description="Pause, and resume then: monday, 2w or ISO")
    clear: list[
        Literal[
            "prompt",
            "call",
            "check",
            "tool_scope",
            "preapproved",
            "model",
            "reasoning",
            "max_output_tokens",
            "agent",
            "max_steps",
            "max_time",
            "max_tokens",
            "max_usd",
            "approval_timeout",
        ]
    ] = Field(default=[], max_length=14)

    @model_validator(mode="after")
    def _pausing(self) -> Self:
        if self.paused_until and self.paused is None:
            self.paused = True
        return self


class Move(Named):
    at: str = Field(min_length=1, max_length=200, description="Such as 10:00, friday or +1h")


def _changed_plan(tx: Tx, asked: Change | Move, ctx: Context) -> tuple[Job, Plan]:
    job = lookup.find(tx, ctx, asked.name)
    args = Change(name=asked.name, at=asked.at) if isinstance(asked, Move) else asked
    if args.paused is not None:
        stored.check_may_resume(job, ctx.person)
        _pause_ends(args, job, tx.now)
    if args.paused is False:
        stored.check_maker(tx, ctx.rt, job)
    name, kind = f"#{job.id}", job.plan.kind
    if not (_given(args) or args.new_name or args.clear):
        if args.paused is None:
            call = show_call("update_automation", name=name, cron="0 9 * * 1-5")
            raise ToolError("invalid_arguments", "Say what to change.", f"For example: {call}")
        if _resumes(args, job):
            keep_within_caller(tx, ctx, job.plan)
        return job, job.plan
    if kind not in ("automation", "reminder"):
        advice = f"Call {show_call('delete_automation', name=name)}, and make a new one."
        raise ToolError("invalid_arguments", f"A {kind} can only be paused.", advice)
    if args is not asked and kind == "automation":
        _check_may_move(tx, ctx, job)
    plan = revised(tx, ctx.rt, job, args, ctx.run.spec, ctx.outside, moves=args is not asked)
    if kind == "automation":
        keep_within_caller(tx, ctx, plan)
    if plan == job.plan and args.paused is None:
        already = f"That would change nothing: {lookup.label(ctx, job)} is already like that."
        raise ToolError("invalid_arguments", already, "Tell the person.")
    return job, plan


def _given(args: Change) -> Json:
    return args.model_dump(exclude_defaults=True, include=Definition.model_fields.keys() - {"name"})


def revised(
    tx: Tx,
    rt: Runtime,
    job: Job,
    args: Change,
    asker: RunSpec,
    outside: str | None = None,
    moves: bool = False,
) -> Plan:
    """Work out the plan of an automation or a reminder after a change. It stores nothing."""
    given, kind, schedule = _given(args), job.plan.kind, job.plan.schedule
    # A full date in `update_automation` is how a repeating automation is made to run once.
    once = (
        kind == "automation"
        and not moves
        and args.at
        and not (args.every or phrases.clock_alone(args.at))
    )
    if job.plan.looks:
        given = _of_a_watch(job, given)
    if given.keys() & _TIMING and "trigger" not in given and not (once and schedule.repeats):
        zone = zone_argument(args.timezone, schedule.zone)
        given |= moving.completed(args, job, zone, tx.now).model_dump(include=_TIMING)
    if kind == "reminder":
        return _reminder(tx, job, args, given, outside)
    return _automation(tx, rt, job, args, given, asker)


def _of_a_watch(job: Job, given: Json) -> Json:
    """Keep a watch's trigger if the call names only a part of it, such as how often it looks."""
    assert job.plan.definition.trigger
    old, new = job.plan.definition.trigger.model_dump(exclude_defaults=True), given.get("trigger")
    if new and (new["event"] != old["event"] or new.keys() & {"url", "metric"}):
        return given
    if "every" in given:
        del old["every"]
    return given | {"trigger": old | (new or {})}


def _pause_ends(args: Change | Move, job: Job, now: float) -> Schedule | None:
    if isinstance(args, Move) or not args.paused_until:
        return None
    if not args.paused:
        raise UserError("paused_until pauses it, so leave out paused.").retry_with(paused=None)
    with example(paused_until="monday"):
        return phrases.parse_pause(args.paused_until, job.plan.schedule.zone, now)


def _check_may_move(tx: Tx, ctx: Context, job: Job) -> None:
    """Refuse to move an automation that has no time, or that this run may not change."""
    if barred := cases.rights(tx, ctx.run, ctx.person).bar(update_automation):
        raise ToolError("denied", f"Refused because {barred.reason}.", "Tell the person.")
    if job.plan.definition.trigger:
        instead = show_call("update_automation", name=f"#{job.id}", cron="0 9 * * *")
        advice = f"To give it a schedule in place of that: {instead}"
        raise ToolError("invalid_arguments", "It runs on a trigger, at no set time.", advice)


def _automation(tx: Tx, rt: Runtime, job: Job, args: Change, given: Json, asker: RunSpec) -> Plan:
    replaced: set[str] = {*args.clear}
    for alternatives in ({*_TIMING, "trigger"}, {"prompt", "call"}):
        replaced |= alternatives if alternatives & given.keys() else set()
    kept = job.plan.definition.model_dump(exclude=replaced)
    merged = Definition.model_validate(kept | given | {"name": args.new_name or job.name})
    merged = naming.with_ids(tx, rt, merged, asker)  # As whoever changes it means them.
    maker = asker.but(person=job.plan.spec.person, address=job.plan.spec.address)
    plan = terms.build(tx, rt, merged, maker, job.plan)
    stored.check_room(tx, plan, job.id)
    return plan


def _reminder(tx: Tx, job: Job, args: Change, given: Json, outside: str | None) -> Plan:
    old = job.plan
    too_long = len(args.prompt) > MAX_TEXT
    if args.clear or args.new_name or given.keys() - _OF_A_REMINDER or too_long:
        call = show_call("update_automation", name=f"#{job.id}", prompt="New text", at="10:00")
        problem = f"A reminder has only a time, and a text of up to {MAX_TEXT} characters."
        raise ToolError("invalid_arguments", problem, f"For example: {call}")
    zone = zone_argument(args.timezone, old.schedule.zone)
    plan = old.but(schedule=old.schedule.but(timezone=zone.key))
    if stated := {field: given[field] for field in given.keys() & _TIMING}:
        plan = plan.but(schedule=timing.schedule_of(Timing(**stated), zone, tx.now))
        if plan.schedule.every != old.schedule.every and reminders.repeats_too_often(plan.schedule):
            new = show_call("set_reminder", text="The same text", every=args.every)
            advice = f"Call {new}, and delete this one."
            raise ToolError("invalid_arguments", "So fast a repeat needs a new reminder.", advice)
    if text := args.prompt.strip():
        plan = plan.but(
            definition=Definition(name=one_line(text, 40), prompt=text), outside=outside
        )
    return plan


def _resumes(args: Change, job: Job) -> bool:
    return not args.paused or bool(args.paused_until and job.state == "paused")


def rewords_in_public(old: Plan, new: Plan) -> bool:
    """Tell whether a change to a reminder has new words posted in a group."""
    return routes.is_shared(new.spec.address) and new.definition.prompt != old.definition.prompt


async def _assess(args: Change | Move, ctx: Context) -> Assessment:
    await naming.look_up(ctx.rt, [args] if isinstance(args, Change) else [])
    job, plan = await ctx.rt.store.run_light(_changed_plan, args, ctx)
    old, pin = job.plan, {"id": job.id}
    if old.kind == "reminder" and old.spec.person in ctx.person.ids and not ctx.run.spec.unattended:
        # Moving it far off is as good as deleting it, so it asks after outside content.
        risk = "making you miss a reminder"
        posts = plan.spec.address != ctx.run.spec.address and rewords_in_public(old, plan)
        policy = ONES_OWN.but(destroys=True, outward=posts)
        return Assessment(policy=policy, risk=risk, grantable="exact", pin=pin)
    # To give a paused job a time is to resume it then.
    if plan == old and isinstance(args, Change) and args.paused and not _resumes(args, job):
        return Assessment(
            policy=MANAGES,
            reason="it stops running until it is resumed",
            grantable="exact",
            pin=pin,
        )
    fixed, watched = (old.call, old.check), old.definition.trigger
    more = terms.excess(ctx.rt, plan, old.spec, fixed, watched) if old.kind != "reminder" else ""
    hook = webhooks.proof(plan.definition.trigger)
    if hook and (hook, plan.watch) != (webhooks.proof(watched), old.watch):
        more = more or f"a webhook that whoever has {hook['secret_setting']} can start"
    if (plan.spec.address, plan.watch) != (old.spec.address, old.watch):
        more = more or "another chat"
    reason = f"it gives the job {more}" if more else "it changes what runs by itself"
    return asks(reason, bool(more)).but(pin=pin)


async def _preview(args: Change | Move, ctx: Context) -> Preview:
    def draw(tx: Tx) -> Preview:
        job, plan = _changed_plan(tx, args, ctx)
        was_paused = job.state == "paused"
        paused = was_paused if isinstance(args, Move) or args.paused is None else args.paused
        next_at = (
            plan.schedule.first(tx.now) if was_paused else stored.next_after_change(tx, job, plan)
        )
        before = cards.summary(tx, ctx.rt, job.plan, job.next_at, was_paused)
        after = cards.summary(tx, ctx.rt, plan, next_at, paused)
        pin: Json = {"plan": plan.model_dump(mode="json"), "was": job.plan.model_dump(mode="json")}
        if ends := _pause_ends(args, job, tx.now):
            after[1] += views.pause_end(tx, plan, ends.at)
            pin["pause_ends"] = ends.model_dump(mode="json")
        if job.resume_at:
            before[1] += views.pause_end(tx, job.plan, job.resume_at)
            if isinstance(args, Move) or args.paused is None:
                after[1] += views.pause_end(tx, plan, job.resume_at)
        verb = "Change"
        if plan == job.plan and paused != was_paused:
            verb = "Pause" if paused else "Resume"
        moved = cards.when(plan) != cards.when(job.plan)
        implied = paused or (moved and cards.implies_next(plan.schedule, next_at, tx.now))
        return cards.change(f"{verb} “{job.name}”", before, after, next_too=not implied).but(
            pin=pin | {"id": job.id},
            buttons=REHEARSE if plan != job.plan and plan.kind == "automation" else {},
        )

    return await ctx.rt.store.run_light(draw)


def _apply(tx: Tx, args: Change | Move, ctx: Context, paused: bool | None = None) -> Result:
    if ctx.pin:
        job, plan = lookup.find(tx, ctx, args.name), Plan.model_validate(ctx.pin["plan"])
        if job.plan != Plan.model_validate(ctx.pin["was"]):
            advice = "Make the same call again, if it is still wanted."
            raise ToolError("conflict", "It has changed since the card was made.", advice)
    else:
        job, plan = _changed_plan(tx, args, ctx)
    old = job
    if plan != old.plan:
        edited = plan.spec.joined_by(*runs.askers(tx, ctx.run))
        if plan.kind == "automation":  # Its card was approved in a chat.
            edited = edited.as_accounts()
        job = stored.revise(tx, job, plan.but(spec=edited))
    if plan.kind == "reminder" and isinstance(args, Change) and (args.every or args.cron):
        reminders.check_quota(tx, ctx.person, job)
    if paused:
        stored.check_may_resume(job, ctx.person)
        shown = ctx.pin.get("pause_ends")
        ends = Schedule.model_validate(shown) if shown else _pause_ends(args, job, tx.now)
        job = stored.pause(tx, job, f"by {ctx.person.name}", ctx.person.id, ends)
    elif paused is False and job.state == "paused":
        job = stored.resume(tx, ctx.rt, job, ctx.person)
    when = f"{plan.schedule.words}. " if plan.schedule.repeats and not plan.area else ""
    words = f"Changed {lookup.label(ctx, job)} (#{job.id}). {when}{views.describe_state(tx, job)}."
    words += caveat(job) if isinstance(args, Change) and args.preapproved else ""
    if plan.kind == "reminder" and job != old and not ctx.run.spec.unattended:
        receipts.add(tx, ctx.run, reminders.receipt(tx, job, old))
    return Result(content=words, refs=(job.family,))


@tool(SHAPES, assess=_assess, preview=_preview)
async def update_automation(args: Change, ctx: Context) -> Outcome:
    """Change, pause or resume an automation, or a reminder (its text is `prompt`). Give only what
    changes. Lists are replaced whole."""
    return await ctx.commit(lambda tx: _apply(tx, args, ctx, args.paused))


@tool(ONES_OWN, assess=_assess, preview=_preview, always=True)
async def reschedule(args: Move, ctx: Context) -> Outcome:
    """Move a reminder or automation. Its repeat stays, as does a day or time not given."""
    return await ctx.commit(lambda tx: _apply(tx, args, ctx))


async def _assess_delete(args: Named, ctx: Context) -> Assessment:
    job = await ctx.rt.store.run_light(lookup.find, ctx, args.name)
    own = job.plan.spec.person in ctx.person.ids and not ctx.run.spec.unattended
    policy = ONES_OWN.but(destroys=True) if own and job.plan.kind != "automation" else MANAGES
    reason = "the record of its past runs is deleted too"
    return Assessment(policy=policy, reason=reason, grantable="exact", pin={"id": job.id})


@tool(
    MANAGES,
    assess=_assess_delete,
    preview=lambda args, ctx: preview_named("Delete", args, ctx),
    always=True,
)
async def delete_automation(args: Named, ctx: Context) -> Outcome:
    """Cancel a reminder, automation or loop."""

    def delete(tx: Tx) -> str:
        job = lookup.find(tx, ctx, args.name)
        stored.delete(tx, ctx.rt, job, ctx.person.id, sparing=ctx.run.task_id)
        if job.plan.kind == "reminder" and job.state != "done" and not ctx.run.spec.unattended:
            receipts.add(tx, ctx.run, reminders.receipt_of_deleting(job))
        late = " It had already finished." if job.state == "done" else ""
        return f"Deleted {lookup.label(ctx, job, args.name)}.{late}"

    return await ctx.commit(delete)


TOOLS = [delete_automation, update_automation, reschedule]
