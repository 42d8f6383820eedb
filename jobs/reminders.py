"""Fixed text at a set time, with no model."""

import math
import time
from collections import Counter
from contextlib import suppress
from dataclasses import asdict
from typing import Annotated
from zoneinfo import ZoneInfo

from pydantic import Field

from core.chat.address import Address
from core.chat.names import Names
from core.chat.people import Person
from core.errors import UserError, example
from core.gate import routes
from core.records import Record
from core.runs import receipts
from core.runs.receipts import Receipt
from core.runs.runs import RunSpec
from core.store.db import Tx
from core.store.tables.jobs import jobs
from core.text import one_line, visible
from core.times import HOUR, MINUTE, zone_argument
from core.tools.context import Context
from core.tools.tool import Outcome, tool
from core.types.policy import Assessment, Preview
from core.types.results import Result
from jobs import mentions, phrases, stored, timing, views
from jobs.automations import MANAGES, ONES_OWN
from jobs.definition import Definition, Timing, Word
from jobs.mentions import MAX_MENTIONS, Mentioning, Mentions
from jobs.schedule import Schedule
from jobs.stored import Job
from jobs.terms import Plan

MAX_TEXT = 1500
MEMBER_QUOTA = 120  # How often all of a member's repeating reminders may come in an hour.


class Reminder(Timing):
    text: str = Field(min_length=1, max_length=MAX_TEXT)
    timezone: Word = ""
    mention: list[Annotated[Word, Field(min_length=1)]] = Field([], max_length=MAX_MENTIONS)


def add(
    tx: Tx,
    text: str,
    schedule: Schedule,
    person: str,
    address: Address,
    outside: str | None,
    name: str = "",
    mentioned: Mentions | None = None,
) -> Job:
    if not (name := name or one_line(text.strip(), 40)):
        raise UserError("Say what to remind you of.").for_example(text="Call Bo")
    plan = Plan(
        kind="reminder",
        definition=Definition(name=name, prompt=text),
        schedule=schedule,
        spec=RunSpec(person=person, address=address),
        outside=outside,
        mentions=dict(mentioned or {}),
    )
    return stored.add(tx, plan)


def _schedule(reminder: Reminder, zone: ZoneInfo, now: float) -> Schedule:
    """Read a call's timing. If it is only in the text, the error shows the call to make."""
    zone = zone_argument(reminder.timezone, zone)
    if reminder.at or reminder.every or reminder.cron:
        return timing.schedule_of(reminder, zone, now)
    error = UserError("Say when in `at`, not in `text`.")
    with suppress(UserError):
        if found := phrases.read_sentence(reminder.text, phrases.Said(zone, now)).sure:
            when = timing.timing_of(found.schedule).model_dump(exclude_defaults=True)
            if not found.schedule.repeats and found.schedule.asked:
                when = {"at": found.schedule.asked.words}
            error.retry_with(text=found.text, **when)
    raise error if error.next_call else error.for_example(at="friday 17:30")


def check_quota(tx: Tx, person: Person, job: Job) -> None:
    """Raise UserError if a reminder that was just added takes a member over the quota.

    Paused reminders count too, so resuming one needs no check.
    """
    if person.is_owner or not job.plan.schedule.repeats:
        return
    theirs = stored.listed(jobs.c.person.in_(person.ids)) & (jobs.c.kind == "reminder")
    total = sum(_in_busiest_hour(other.plan.schedule) for other in stored.where(tx, theirs))
    if total > MEMBER_QUOTA:
        raise UserError(
            f"That reminder was not set. The limit for a member's repeating reminders is "
            f"{MEMBER_QUOTA} an hour in all, and with this one they could come {total:,} times. "
            "Have it come less often, or delete others with /jobs."
        )


def _in_busiest_hour(schedule: Schedule) -> int:
    if schedule.cron:
        from jobs import cron_words

        return max(Counter(m // 60 for m in cron_words.minutes_of_day(schedule.crons)).values())
    return math.ceil(HOUR / schedule.every) if schedule.every else 0


def confirmation(tx: Tx, job: Job) -> str:
    return f"Reminder #{job.id} is set: {job.plan.schedule.describe(tx.now)}.{_whom(tx, job)}"


def _whom(tx: Tx, job: Job) -> str:
    whom = mentions.in_words(tx, job.plan.definition.prompt, job.plan.mentions)
    return f" It mentions {whom}." if whom else ""


class Pause(Record):
    """Whether a reminder is paused, by whom and until when."""

    on: bool = False
    why: str = ""
    by: str | None = None
    ends: Schedule | None = None

    @classmethod
    def of(cls, job: Job) -> "Pause":
        paused = cls(on=True, why=job.why, by=job.paused_by, ends=job.pause_ends)
        return paused if job.state == "paused" else cls()


class Undo(Record):
    """What the Undo button of a reminder holds."""

    job_id: int
    before: Plan | None = None  # None if the reminder is new.
    after: Plan | None = None  # None if it is new or deleted.
    pauses: tuple[Pause, Pause] | None = None  # Before and after, if they differ.


def receipt(tx: Tx, job: Job, before: Job | None = None) -> Receipt:
    """Confirm a reminder that is new, or that was as `before`, with a way to undo that."""
    words, undo = confirmation(tx, job), Undo(job_id=job.id)
    if before:
        repeat = f"{job.plan.schedule.words}. " * job.plan.schedule.repeats
        words = f"Reminder #{job.id} is changed. {repeat}{views.describe_state(tx, job)}."
        words += _whom(tx, job)
        was, now = Pause.of(before), Pause.of(job)
        undo = undo.but(
            before=before.plan, after=job.plan, pauses=None if was == now else (was, now)
        )
    return _receipt(job, words, undo)


def receipt_of_deleting(job: Job) -> Receipt:
    undo = Undo(job_id=job.id, before=job.plan, pauses=(Pause.of(job), Pause()))
    return _receipt(job, f"Reminder #{job.id} is cancelled.", undo)


def _receipt(job: Job, words: str, undo: Undo) -> Receipt:
    command = f"unremind {undo.model_dump_json(exclude_defaults=True)}"
    return Receipt(text=f"{words}\n{visible(job.name)}", name=f"#{job.id}", undo=command)


def repeats_too_often(schedule: Schedule) -> bool:
    return 0 < (schedule.every or 0) < MINUTE


def _mentioning(tx: Tx, args: Reminder, ctx: Context) -> Mentioning:
    if not routes.is_shared(address := ctx.run.spec.address):
        return Mentioning(args.text, notes=[mentions.ONLY_HERE] * bool(args.mention))
    with example(mention=[ctx.person.id]):
        return mentions.in_call(tx, ctx.rt, ctx.person.id, address, args.text, args.mention)


def _pinned(args: Reminder, ctx: Context) -> Mentioning:
    """Give whom the call was decided for. By now, a name could be someone else's."""
    return Mentioning(**ctx.assessment.pin) if ctx.assessment.pin else Mentioning(args.text)


async def _assess(args: Reminder, ctx: Context) -> Assessment:
    assessment = _assess_timing(args, ctx)
    if not args.mention:
        return assessment
    if routes.is_shared(ctx.run.spec.address):
        await ctx.rt.shared(Names).look_up(mentions.as_names(args.mention), ctx.person.id)
    found = await ctx.rt.store.run_light(_mentioning, args, ctx)
    if found.mentions and ctx.run.spec.unattended and not assessment.policy.asks:
        assessment = Assessment(policy=MANAGES, reason="it notifies people")
    return assessment.but(pin=asdict(found))


def _assess_timing(args: Reminder, ctx: Context) -> Assessment:
    if not repeats_too_often(_schedule(args, ctx.zone, time.time())):
        return Assessment(policy=ONES_OWN)
    reason = "it repeats more than once a minute"
    if ctx.person.is_owner:
        return Assessment(policy=MANAGES, reason=reason)
    # It is exempt from the quota, so nothing that was allowed before may stand in for the card.
    reason += ", and the limit on a member's reminders will not hold it back"
    return Assessment(policy=MANAGES.but(widens=True), reason=reason, grantable="never")


async def _preview(args: Reminder, ctx: Context) -> Preview:
    schedule = _schedule(args, ctx.zone, now := time.time())
    lines = [f"When: {schedule.words} ({schedule.timezone})"]
    if first := schedule.first(now):
        lines.append(f"First: {schedule.show(first, now)}")
    found = _pinned(args, ctx)
    if whom := await ctx.rt.store.run_light(mentions.in_words, found.text, found.mentions):
        lines.append(f"Mentions: {whom}")
    # Indented, so that no line of the text can pass for one of the terms.
    lines.append("Text: " + "\n    ".join(found.text.splitlines()))
    return Preview(title="Set a reminder", body="\n".join(lines), subject=args.text)


@tool(ONES_OWN, assess=_assess, preview=_preview, always=True, for_groups=("mention",))
async def set_reminder(args: Reminder, ctx: Context) -> Outcome:
    """Send text to this chat later: once (at), or repeating (every or cron)."""

    def set_it(tx: Tx) -> Result:
        schedule = _schedule(args, ctx.zone, tx.now)
        found, here = _pinned(args, ctx), ctx.run.spec.address
        job = add(tx, found.text, schedule, ctx.person.id, here, ctx.outside, "", found.mentions)
        if not repeats_too_often(schedule):  # An owner has approved one that does.
            check_quota(tx, ctx.person, job)
        if not ctx.run.spec.unattended:
            receipts.add(tx, ctx.run, receipt(tx, job))
        said = " ".join([confirmation(tx, job), *found.notes])
        return Result(content=said, effect=f"Set a reminder: “{job.plan.definition.prompt}”")

    return await ctx.commit(set_it)
