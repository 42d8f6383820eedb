"""The stored jobs: automations, reminders, loops and wake-ups."""

from typing import Literal, TypedDict, Unpack
from unicodedata import normalize

from sqlalchemy import ColumnElement, func, select, true

from core.chat import people
from core.chat.people import LOCAL, Person
from core.errors import Blocked, UserError
from core.records import Record
from core.runs import lifecycle
from core.runs.runs import Run
from core.runtime import Runtime
from core.store.db import Tx
from core.store.tables.chat import state as state_rows
from core.store.tables.gate import grants
from core.store.tables.jobs import events, jobs, occurrences
from core.text import comparable, did_you_mean, one_line
from core.times import DAY, MINUTE
from jobs import history
from jobs.areas import state as areas
from jobs.events import looks
from jobs.history import Text
from jobs.phase import Phase
from jobs.phrases import reread
from jobs.schedule import Schedule
from jobs.terms import Plan

MAX_REMINDERS = MAX_SEARCHED = 500
KEEP_DONE = 30 * DAY
CHANGED = "jobs"  # Signalled when a job is added or its next due time is set.
ENDED = "Its schedule has ended"

State = Literal["active", "paused", "done"]


class Job(Record):
    id: int
    plan: Plan
    state: State
    why: str
    paused_by: str | None
    pause_ends: Schedule | None
    resume_at: float | None
    next_at: float | None
    started: int
    failures: int
    told: tuple[str, ...]
    last_report: Text | None
    last_check: Text | None
    from_agent: str | None

    @property
    def name(self) -> str:
        return self.plan.name

    @property
    def family(self) -> str:
        """The name under which this job's runs share open cards and grants."""
        return f"job:{self.id}"


class Changes(TypedDict, total=False):
    """The fields that `change` can set. `revise` changes the plan."""

    state: State
    why: str
    paused_by: str | None
    pause_ends: Schedule | None
    resume_at: float | None
    next_at: float | None
    started: int
    failures: int
    told: tuple[str, ...]
    last_report: Text | None
    last_check: Text | None
    from_agent: str | None


def get(tx: Tx, job_id: int) -> Job | None:
    row = tx.get(jobs, job_id)
    return Job.model_validate(row) if row else None


def of_run(tx: Tx, run: Run) -> Job | None:
    """Find the job that started this run, if one did."""
    occurrence = history.get(tx, Phase.of(run.spec).occurrence)
    return get(tx, occurrence.job_id) if occurrence else None


def where(
    tx: Tx, condition: ColumnElement[bool], limit: int | None = None, skip: int = 0
) -> list[Job]:
    """List the jobs that match, with the next one due first."""
    order = (jobs.c.next_at.is_(None), jobs.c.next_at, jobs.c.id)
    rows = tx.all(jobs.select().where(condition).order_by(*order).limit(limit).offset(skip))
    return [Job.model_validate(row) for row in rows]


def number(tx: Tx, condition: ColumnElement[bool]) -> int:
    return int(tx.scalar(select(func.count()).select_from(jobs).where(condition)))


def seen_by(person: Person) -> ColumnElement[bool]:
    """Build the condition for the jobs that a person may see.

    A member sees their own. An owner sees all but the reminders in others' direct chats.
    """
    seen: ColumnElement[bool] = jobs.c.person.in_(person.ids)
    if person.id == LOCAL:
        seen = true()
    elif person.is_owner:
        seen |= (jobs.c.kind != "reminder") | (jobs.c.chat != jobs.c.person)
    return seen & (jobs.c.kind != "notice")


def listed(seen: ColumnElement[bool]) -> ColumnElement[bool]:
    """Narrow a condition to the jobs that have not finished."""
    return seen & (jobs.c.state != "done")


def find(tx: Tx, name: str, seen: ColumnElement[bool]) -> Job:
    """Find a job by `#id`, or by its name in any case and with - for a space. Raises UserError."""
    if not (key := _key_in(name)):
        raise UserError("Add the job's name. /jobs lists them.")
    found = named(tx, name, seen)
    others = [] if found else where(tx, listed(seen), MAX_SEARCHED)
    found = found or [job for job in others if comparable(key_of(job.name)) == comparable(key)]
    if len(found) > 1:
        choices = " or ".join(f"#{job.id} ({_hint(job)})" for job in found[:5])
        raise UserError(f"Several have that name. Use {choices}.")
    if not found:
        hint = did_you_mean(key, [job.name for job in others])
        raise UserError(f"There is no job {name[:80]!r}.{hint} /jobs lists them.")
    return found[0]


def _hint(job: Job) -> str:
    return "on a trigger" if job.plan.definition.trigger else one_line(job.plan.schedule.words, 50)


def named(tx: Tx, name: str, seen: ColumnElement[bool]) -> list[Job]:
    """List the unfinished jobs with this name or `#id`, or else the last that has finished."""
    digits = (key := _key_in(name)).removeprefix("#")
    by_id = digits.isascii() and digits.isdecimal() and len(digits) < 16
    same = seen & (jobs.c.id == int(digits) if by_id else _has_key(key, key_of(name)))
    return where(tx, listed(same), 5) or where(tx, same)[-1:]


def _key_in(name: str) -> str:
    return key_of(name.strip().strip("\"'“”"))


def key_of(name: str) -> str:
    return normalize("NFC", " ".join(name.casefold().split()))


def _has_key(*keys: str) -> ColumnElement[bool]:
    """Match the keys, and also their decomposed forms, which the first release may have stored."""
    return jobs.c.key.in_([*keys, *(normalize("NFD", key) for key in keys)])


def find_automation(tx: Tx, name: str, person: str) -> Job | None:
    """Find this person's unfinished automation of that name."""
    same = _has_key(key_of(name)) & (jobs.c.kind == "automation") & (jobs.c.state != "done")
    return next((job for job in where(tx, same) if job.plan.spec.person == person), None)


def check_room(tx: Tx, plan: Plan, replacing: int | None = None) -> None:
    """Raise UserError if the automation's name is taken, or the person has too many such jobs."""
    twin = find_automation(tx, plan.name, plan.spec.person) if plan.kind == "automation" else None
    if twin and twin.id != replacing:
        error = UserError(
            f"There is already an automation “{twin.name}”. Pick another name, or change that one."
        )
        same = dict.fromkeys(plan.definition.model_dump(exclude_defaults=True), ...)
        raise (
            error
            if replacing
            else error.suggesting("update_automation", **same | {"name": f"#{twin.id}"})
        )
    if plan.kind != "automation":
        theirs = listed(jobs.c.person == plan.spec.person) & (jobs.c.kind == plan.kind)
        if number(tx, theirs & (jobs.c.id != (replacing or 0))) >= MAX_REMINDERS:
            raise Blocked(f"{MAX_REMINDERS} are already waiting. Delete some with /jobs.")


def add(tx: Tx, plan: Plan) -> Job:
    check_room(tx, plan)
    if plan.schedule.asked and plan.schedule.asked.at > tx.now + MINUTE:
        # Its card was made before the clock was set back.
        plan = plan.but(schedule=reread(plan.schedule, tx.now))
    if plan.schedule.has_ended(tx.now):  # While its card waited.
        raise Blocked(f"Nothing was set, because its end has passed: {plan.schedule.words}.")
    fixed = {"kind": plan.kind, "person": plan.spec.person, "next_at": plan.schedule.first(tx.now)}
    job_id = tx.insert(jobs, **fixed, **_columns(tx, plan))
    tx.signal(CHANGED)
    return Job.model_validate(tx.get(jobs, job_id))


def change(tx: Tx, job: Job, **values: Unpack[Changes]) -> Job:
    if "next_at" in values:
        tx.update(jobs, job.id, changed_at=tx.now, **values)
        tx.signal(CHANGED)
    else:
        tx.update(jobs, job.id, **values)
    return job.but(**values)


def next_after_change(tx: Tx, job: Job, plan: Plan) -> float | None:
    """Work out when the job is next due under a new plan. Only new timing moves it."""
    if plan.timing == job.plan.timing or job.state == "paused":
        return job.next_at
    return _first_due(tx, job, plan, tx.now)


def _first_due(tx: Tx, job: Job, plan: Plan, moment: float) -> float | None:
    """Give a schedule's first time from `moment`. A trigger is due then if events still wait."""
    if plan.definition.trigger and events_waiting(tx, job):
        return moment
    return plan.schedule.first(moment)


def events_waiting(tx: Tx, job: Job) -> int:
    waiting = (events.c.job_id == job.id) & events.c.content.is_not(None)
    return int(tx.scalar(select(func.count()).where(waiting)))


def revise(tx: Tx, job: Job, plan: Plan) -> Job:
    """Replace the job's plan, and forget the reports and check output that no longer apply."""
    check_room(tx, plan, job.id)
    if plan.spec.address.chat_key != job.plan.spec.address.chat_key:
        # What it reported is private to the chat that got it.
        tx.update(occurrences, occurrences.c.job_id == job.id, report=None)
        job = change(tx, job, last_report=None)
    next_at = next_after_change(tx, job, plan)
    last_check = job.last_check if plan.check == job.plan.check else None
    state = "active" if next_at or (plan.watch and job.state == "done") else job.state
    tx.update(jobs, job.id, **_columns(tx, plan))
    job = change(tx, job.but(plan=plan), next_at=next_at, state=state, last_check=last_check)
    return _finish_if_ended(tx, job)


def pause(tx: Tx, job: Job, why: str, by: str | None = None, until: Schedule | None = None) -> Job:
    """Keep a job from running. With `until`, which is a single time, it then resumes by itself."""
    if job.state == "done":
        raise Blocked(f"“{job.name}” has already finished.")
    job = change(tx, job, pause_ends=until, resume_at=until.at if until else None)
    return change(tx, job, state="paused", why=why, paused_by=by, next_at=None)


def check_may_resume(job: Job, person: Person) -> None:
    """Refuse a member who would end an owner's pause, or replace it with one of their own."""
    if job.state == "paused" and job.paused_by and not person.may_act_for(job.paused_by):
        raise Blocked("An owner paused it, so an owner must resume it.")


def check_maker(tx: Tx, rt: Runtime, job: Job) -> None:
    spec = job.plan.spec
    if not people.find(tx, rt.settings, spec.person, spec.address).role:
        raise Blocked(f"“{job.name}” cannot run, because {spec.person} no longer has access.")


def resume(tx: Tx, rt: Runtime, job: Job, person: Person) -> Job:
    """Let a paused job run again. What fell due meanwhile is skipped, unless it runs only once."""
    if job.state != "paused":
        raise UserError(f"“{job.name}” is not paused.")
    check_may_resume(job, person)
    check_maker(tx, rt, job)
    return end_pause(tx, change(tx, job, why="", paused_by=None, pause_ends=None), tx.now)


def end_pause(tx: Tx, job: Job, moment: float) -> Job:
    """Make a job active as from `moment`. It finishes if its schedule has no time left."""
    first = _first_due(tx, job, job.plan, moment - 0.001)  # A run at that very moment counts.
    next_at = first and max(first, moment)
    job = change(tx, job, state="active", resume_at=None, next_at=next_at, failures=0)
    return _finish_if_ended(tx, job)


def _finish_if_ended(tx: Tx, job: Job) -> Job:
    ended = job.state == "active" and not job.next_at and job.plan.schedule.has_ended(tx.now)
    return finish(tx, job, ENDED) if ended else job


def finish(tx: Tx, job: Job, why: str = "") -> Job:
    return change(tx, job, state="done", why=why, next_at=None, resume_at=None)


def delete(tx: Tx, rt: Runtime, job: Job, by: str, sparing: int | None = None) -> None:
    """Delete a job, stop its runs except the run `sparing`, and withdraw their cards."""
    live = [o.run_id for o in history.unfinished(tx, job.id) if o.run_id != sparing]
    _erase(tx, job.id)
    for run_id in filter(None, live):
        lifecycle.stop(tx, rt, run_id, by)


def sweep(tx: Tx) -> None:
    """Delete the jobs that finished, and the handled events that came, over 30 days ago."""
    old = (jobs.c.state == "done") & (jobs.c.changed_at < tx.now - KEEP_DONE)
    for job_id in tx.scalars(select(jobs.c.id).where(old).limit(1000)):
        _erase(tx, job_id)
    tx.delete(events, (events.c.at < tx.now - KEEP_DONE) & events.c.content.is_(None))


def check_key(job_id: int, held: bool = False) -> str:
    """Name the whole output of a job's check, which is too large to load with the job."""
    return f"check {job_id}{' held' * held}"


def _erase(tx: Tx, job_id: int) -> None:
    tx.delete(jobs, job_id)
    tx.delete(state_rows, state_rows.c.key.in_([check_key(job_id), check_key(job_id, True)]))
    areas.erase(tx, job_id)
    looks.erase(tx, job_id)
    tx.delete(occurrences, occurrences.c.job_id == job_id)
    tx.delete(events, events.c.job_id == job_id)
    tx.delete(grants, grants.c.holder == f"job:{job_id}")


def _columns(tx: Tx, plan: Plan) -> dict[str, object]:
    found_by = {"key": key_of(plan.name), "chat": plan.spec.address.chat_key, "watch": plan.watch}
    return {"plan": plan, "changed_at": tx.now, **found_by}
