"""Setting a reminder, and answering one that has come."""

from dataclasses import dataclass

from core.chat import chats
from core.chat.address import Address
from core.chat.people import Person
from core.errors import UserError
from core.operations import rights
from core.runs import untrusted
from core.runtime import Runtime
from core.store.db import Tx
from jobs import history, mentions, phrases, reminders, stored
from jobs.definition import MAX_NAME
from jobs.mentions import Mentions
from jobs.schedule import Schedule
from jobs.stored import Job

_NOT_THEIRS = "Only the person who set it, or an owner, can do that."


@dataclass(frozen=True)
class Answered:
    text: str  # The reminder's.
    outcome: str  # As its history records it.


def add(
    tx: Tx,
    rt: Runtime,
    person: Person,
    address: Address,
    text: str,
    schedule: Schedule,
    mentioned: Mentions | None = None,
) -> Job:
    """Set a reminder that will come in this chat."""
    rights.require_in_chat(person, address)
    if reminders.repeats_too_often(schedule):
        raise UserError(
            "With /remind, a reminder repeats at most once a minute. For a faster one, ask in "
            "words, and an owner can approve it."
        )
    author = untrusted.words_of(person)
    job = reminders.add(tx, text, schedule, person.id, address, author, mentioned=mentioned)
    reminders.check_quota(tx, person, job)
    return job


def undo(tx: Tx, rt: Runtime, person: Person, change: reminders.Undo) -> Job | None:
    """Delete a reminder that was set, or put a changed or deleted one back and return it.

    `change` must come from a button that Sayso made, since its plan is not checked again.
    """
    rights.require_member(person)
    old, (was, now) = change.before, change.pauses or (None, None)
    if old and not change.after:
        rights.require_may_act_for(person, old.spec.person, _NOT_THEIRS)
        job = stored.add(tx, old)
    else:
        job = _still_there(tx, person, change.job_id)
        if not old:
            if job.state == "done":
                raise UserError("That reminder has finished, so there is nothing to undo.")
            stored.delete(tx, rt, job, person.id)
            return None
        if job.plan != change.after or (now and now != reminders.Pause.of(job)):
            raise UserError(f"It has been changed again since. /jobs edit #{job.id} changes it.")
        if old.schedule != job.plan.schedule and not old.schedule.after(tx.now):
            raise UserError(f"Its old time has passed. /jobs edit #{job.id} gives it another.")
        job = stored.revise(tx, job, old)
    if not reminders.repeats_too_often(old.schedule):  # An owner has approved one that does.
        reminders.check_quota(tx, person, job)
    if was and was.on:
        stored.check_may_resume(job, person)
        return stored.pause(tx, job, was.why, was.by, was.ends)
    return stored.resume(tx, rt, job, person) if was and job.state == "paused" else job


def _still_there(tx: Tx, person: Person, job_id: int) -> Job:
    job = stored.get(tx, job_id)
    if not job or job.plan.kind != "reminder":
        raise UserError("That reminder is gone.")
    rights.require_may_act_for(person, job.plan.spec.person, _NOT_THEIRS)
    return job


def answer(
    tx: Tx, rt: Runtime, person: Person, address: Address, occurrence_id: int, snooze: str = ""
) -> Answered:
    """Mark a reminder as done or, given a time to `snooze` until, have it come again here."""
    rights.require_member(person)
    occurrence = history.get(tx, occurrence_id)
    job = stored.get(tx, occurrence.job_id) if occurrence else None
    if not occurrence or not job or job.plan.kind != "reminder":
        raise UserError("That reminder is gone.")
    plan = job.plan
    if person.ids.isdisjoint(mentions.live(plan.definition.prompt, plan.mentions)):
        rights.require_may_act_for(person, plan.spec.person, _NOT_THEIRS)
    if occurrence.detail:  # It was answered before.
        raise UserError(occurrence.detail)
    outcome = "Done"
    if snooze:
        rights.require_in_chat(person, address)
        again = phrases.parse_once(snooze[:100], chats.zone(tx, rt.settings, address), tx.now)
        # While the first one goes on, its name must still find it alone.
        text, name = plan.definition.prompt, job.name + " (snoozed)" * (job.state != "done")
        new = reminders.add(
            tx, text, again, plan.spec.person, address, plan.outside, name[:MAX_NAME], plan.mentions
        )
        outcome = f"Snoozed until {new.plan.schedule.show(new.next_at or tx.now, tx.now)}"
    history.change(tx, occurrence, detail=outcome)
    return Answered(plan.definition.prompt, outcome)
