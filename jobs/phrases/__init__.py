"""The one reader of times and schedules as people type them. It takes all of a phrase, or none.

`pieces` finds the words of `vocabulary`, `meaning` lists the schedules that they could mean, and
`sentence` tells them from a reminder's text.
"""

import re
from contextlib import suppress
from datetime import datetime, time
from zoneinfo import ZoneInfo

from core.errors import UserError
from core.times import DAY, MINUTE
from jobs.phrases import meaning
from jobs.phrases.days import Said
from jobs.phrases.parts import Impossible, Unread
from jobs.phrases.pieces import Piece, find
from jobs.phrases.sentence import JOINT, Reading, Understood
from jobs.phrases.sentence import read as read_sentence
from jobs.schedule import Schedule, later, parse_cron, wall_time

__all__ = ["Impossible", "Reading", "Said", "Understood", "Unread", "read_sentence"]

_CRON = r"@[a-zA-Z]+|[\"'`]?[\d*,/-]+ +[\d*,/-]+ +(?!.* (?:until|starting|for) )[\d*Ll].*? \S+ .+"
_HELP = "Write it like 10m, 17:30, tomorrow 9am, friday 14:00 or 2030-01-31 09:00."
_REPEAT_HELP = "Write it like 2h, 2w, weekday, other friday or month on the 1st."


class Ambiguous(UserError):
    """A phrase that has several readings."""

    def __init__(self, text: str, readings: list[Schedule], now: float) -> None:
        shown = " or ".join(f"“{each.describe(now)}”" for each in readings)
        super().__init__(f"{text[:60]!r} could mean {shown}. Say which.")
        self.readings = readings


def readings(text: str, said: Said) -> list[Schedule]:
    """List what a phrase that is all time could mean. Raises Unread or Impossible if nothing."""
    if re.fullmatch(_CRON, text.strip()):
        return [Schedule(timezone=said.zone.key, cron=parse_cron(text))]
    return meaning.schedules(_pieces(text), said)


def parse(
    text: str, zone: ZoneInfo, now: float, before: datetime | None = None, how: str = _HELP
) -> Schedule:
    """Read an argument, as a model or a file gives it. A day without a time means 09:00.

    If it replaces the wall-clock time `before`, that gives the day or the time which is left out.
    `how` ends a refusal.
    """
    try:
        found = readings(text, Said(zone, now, literal=True, before=before))
    except Unread as error:
        raise Unread(f"{text[:60]!r} is not a time: {error}. {how}") from None
    if len(found) > 1:
        raise Ambiguous(text, found, now)
    return found[0]


def parse_once(text: str, zone: ZoneInfo, now: float, before: datetime | None = None) -> Schedule:
    """Read one time in the future."""
    if (schedule := parse(text, zone, now, before)).repeats:
        raise Unread(f"{text[:60]!r} is not a single time. {_HELP}")
    return schedule


def as_repeat(every: str, has_start: bool, zone: ZoneInfo, now: float) -> str:
    """Make a phrase of a repeat such as `2h`, `weekday` or `every other friday`."""
    unit = re.sub(r"(?i)^(?:every )?(?:day|daily)$", "1d", every.strip()) if has_start else every
    # Some write months as 1M, which in lower case is a minute.
    for repeat in () if re.search(r"\dM\b", unit) else (f"every {unit}", unit):
        with suppress(Unread):
            if any(each.repeats for each in readings(repeat, Said(zone, now, literal=True))):
                return repeat
    raise Unread(f"{every[:60]!r} is not a duration or a repeat. {_REPEAT_HELP}")


def parse_end(text: str, zone: ZoneInfo, now: float) -> float | None:
    """Read when something ends. A day counts to its last second."""
    try:
        found = readings(f"every 1s until {text}", Said(zone, now, literal=True))
    except (Unread, Impossible):
        raise Unread(f"{text[:60]!r} is not a time in the future. {_HELP}") from None
    return found[0].until


def parse_pause(text: str, zone: ZoneInfo, now: float) -> Schedule:
    """Read when a pause ends. A day counts from its first second, so that its runs take place."""
    text = re.sub(r"(?i)^(?:until|till?)\s+", "", text.strip())
    delay = "in " + re.sub(r"(?i)^(?:for|in)\s+", "", text)
    if [piece.kind for piece in find(delay)] == ["delay"]:
        text = delay
    elif text.lower().startswith("for "):  # "For the weekend" does not end when that begins.
        raise Unread(f"{text[:60]!r} is not a length. Write it like for 3d or until monday.")
    midnight = datetime.combine(wall_time(now, zone), time())
    return parse_once(text, zone, now, None if names_a_time(text) else midnight)


def shift(text: str) -> float | None:
    """Read by how many seconds to move something: `+1h`, `-30m` or `an hour later`."""
    if not (found := re.fullmatch(r"(?i)([+-]?)(.+?)(?: (later|earlier))?", text.strip())):
        return None
    if not (way := (found[1] or found[3] or "").lower()):
        return None
    seconds = parse_once(f"in {found[2]}", ZoneInfo("UTC"), 0).at or 0
    return -seconds if way in ("-", "earlier") else seconds


def clock_alone(text: str) -> time | None:
    """Read a time of day, or give None if the text says anything else, such as a day."""
    with suppress(UserError, ValueError):
        ((seconds,),) = meaning.times_of_day(_pieces(text), Said(ZoneInfo("UTC"), 0, literal=True))
        return time(*divmod(seconds % DAY // MINUTE, 60), seconds % MINUTE)
    return None


def names_no_day(text: str) -> bool:
    return all(piece.is_time_of_day for piece in find(text))


def names_a_time(text: str) -> bool:
    return any(p.is_time_of_day or p.kind == "window" for p in find(text))


def reread(schedule: Schedule, asked_at: float) -> Schedule:
    """Work out a schedule's first time again, as if it had been asked for at another moment."""
    assert schedule.asked and schedule.at
    again = schedule.but(asked=schedule.asked.but(at=asked_at))
    if not schedule.asked.words:
        return again.but(at=round(later(asked_at, schedule.every or 0, schedule.zone), 3))
    try:
        found = readings(schedule.asked.words, Said(schedule.zone, asked_at))
    except UserError:  # A full date stays as it is, even if it has passed.
        return again
    clock = wall_time(schedule.at, schedule.zone).time()
    best = min(found, key=lambda each: wall_time(each.at or 0, each.zone).time() != clock)
    return again.but(at=best.at or schedule.at, until=best.until or schedule.until)


def _pieces(text: str) -> list[Piece]:
    """Make all of a text into pieces, or raise Unread."""
    pieces = list(find(text := " ".join(text.split()).rstrip("!")))
    edges = [0, *(edge for piece in pieces for edge in (piece.start, piece.end)), len(text)]
    for start, end in zip(edges[::2], edges[1::2], strict=True):
        if not re.fullmatch(rf"(?i){JOINT}\.?", text[start:end]):
            raise Unread(f"I cannot place “{text[start:end].strip()[:30]}”")
    return pieces
