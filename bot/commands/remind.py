"""`/remind`, and the buttons on a reminder."""

import re

from bot.commands import Command, Commands, Replace, Reply, Request
from core.chat.posts import Button, note, say
from core.errors import UserError
from core.runtime import Runtime
from jobs import history, phrases, reminders, stored
from jobs.reminders import MAX_TEXT, Reminder

MAX_WHEN_WORDS = 10
HELP = """\
Say when, and of what:
/remind 20m take the bread out
/remind tomorrow 9am call the dentist
/remind every weekday at 17:30 log my hours"""


def remind(request: Request) -> Reply:
    if len(request.args) > MAX_TEXT:
        raise UserError(f"A reminder holds at most {MAX_TEXT:,} characters.")
    reminder = _read(request, re.sub(r"(?i)^me\s+", "", request.args.strip()))
    if reminders.floods(reminder, request.zone, request.tx.now):
        raise UserError("A reminder repeats at most once a minute.")
    job = reminders.add(request.tx, reminder, request.person.id, request.address, request.zone)
    cancel = Button(label="Cancel", command=f"jobs erase #{job.id}")
    return say(reminders.confirmation(request.tx, job), note(job.name)).but(buttons=((cancel,),))


def reminded(request: Request) -> Reply:
    """Done, or with a time, Snooze."""
    tx, (number, _, later) = request.tx, request.args.partition(" ")
    occurrence = history.get(tx, int(number)) if re.fullmatch("[0-9]{1,15}", number) else None
    job = stored.get(tx, occurrence.job_id) if occurrence else None
    if not occurrence or not job or job.plan.kind != "reminder":
        return "That reminder is gone."
    plan = job.plan
    if not request.person.may_act_for(plan.spec.person):
        return "Only the person who set it, or an owner, can do that."
    if occurrence.detail:
        return occurrence.detail
    outcome = "Done"
    if later:
        again = Reminder(text=plan.definition.prompt, at=later[:100])
        new = reminders.add(
            tx, again, plan.spec.person, request.address, request.zone, plan.outside
        )
        outcome = f"Snoozed until {new.plan.schedule.show(new.next_at or tx.now, tx.now)}"
    history.change(tx, occurrence, detail=outcome)
    return Replace(say(f"{'💤' if later else '✅'} {plan.definition.prompt}", note(outcome)))


def _read(request: Request, typed: str) -> Reminder:
    """The time is the longest run of words at the start, or else at the end, that is one."""
    gaps = list(re.finditer(r"\s+", typed))
    splits = [(typed[: gap.start()], typed[gap.end() :]) for gap in gaps[:MAX_WHEN_WORDS][::-1]]
    splits += [(typed[gap.end() :], typed[: gap.start()]) for gap in gaps[-MAX_WHEN_WORDS:]]
    for when, words in splits:
        try:
            timing = phrases.parse_when(when, request.zone, request.tx.now)
        except phrases.Impossible:
            raise
        except UserError:
            continue
        if not re.search(r"(?i)\s(at|on|and)$", when):
            return Reminder(text=re.sub(r"(?i)^to\s+", "", words), **timing)
    raise UserError(HELP)


def install(rt: Runtime) -> None:
    rt.shared(Commands).add(
        Command("remind", "Send yourself a message later", remind, "WHEN TEXT"),
        Command("reminded", "", reminded),
    )
