"""`/remind`, and the buttons on a reminder."""

import re

from bot.commands import Command, Commands, Replace, Reply, Request
from core.chat.posts import Button, note, say
from core.errors import UserError
from core.runtime import Runtime
from jobs import phrases
from jobs.operations import reminders
from jobs.reminders import MAX_TEXT, Reminder, confirmation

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
    job = request.do(reminders.add, request.address, reminder)
    cancel = Button(label="Cancel", command=f"jobs erase #{job.id}")
    return say(confirmation(request.tx, job), note(job.name)).but(buttons=((cancel,),))


def reminded(request: Request) -> Reply:
    """Answer a reminder's button: Done, or Snooze, which adds a time."""
    number, _, later = request.args.partition(" ")
    occurrence = int(number) if re.fullmatch("[0-9]{1,15}", number) else 0
    done = request.do(reminders.answer, request.address, occurrence, later)
    return Replace(say(f"{'💤' if later else '✅'} {done.text}", note(done.outcome)))


def _read(request: Request, typed: str) -> Reminder:
    """Split off the time: the most words at the start, or else at the end, that parse as one."""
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
