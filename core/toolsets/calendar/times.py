"""Parsing and moving times and recurrence rules."""

import re
from calendar import monthrange
from datetime import UTC, date, datetime, time, tzinfo
from itertools import islice, takewhile

from core.errors import UserError
from core.formats.calendar.events import ONE_DAY, moment, stamp, wall
from core.text import clip

MAX_STARTS = 20_000
MAX_WAIT = 12 * 366 * ONE_DAY  # For the first time that a rule has.
_DAY = "(?:MO|TU|WE|TH|FR|SA|SU)"
_RULE_PARTS = {
    "FREQ": "DAILY|WEEKLY|MONTHLY|YEARLY",
    "INTERVAL": r"[1-9]\d{0,2}",
    "COUNT": r"[1-9]\d{0,2}",
    "UNTIL": r"\d{8}(T\d{6}Z?)?",
    "BYDAY": rf"([+-]?[1-5])?{_DAY}(,([+-]?[1-5])?{_DAY})*",
    "BYMONTHDAY": r"-?[1-9]\d?(,-?[1-9]\d?)*",
    "BYMONTH": r"[1-9]\d?(,[1-9]\d?)*",
    "BYSETPOS": r"-?[1-9]\d?(,-?[1-9]\d?)*",
    "WKST": _DAY,
}


def parse(text: str, zone: tzinfo) -> date:
    """Parse a bare date or a time. A time without an offset is taken to be in `zone`."""
    text = text.strip().upper()
    try:
        given = datetime.fromisoformat(text)
    except ValueError:
        how = "Write it like 2030-01-31T09:00, or 2030-01-31 for a whole day."
        raise UserError(f"{clip(text, 60)!r} is not a date or a time. {how}") from None
    if not 1900 <= given.year <= 2200:
        raise UserError(f"{text} is out of range. Use a year from 1900 to 2200.")
    if len(text) <= len("2030-01-31"):
        return given.date()
    local = given.replace(tzinfo=given.tzinfo or zone, microsecond=0)
    there = local.astimezone(UTC).astimezone(zone)
    if not given.tzinfo and there.time() != local.time():
        raise UserError(f"There is no {text} in {zone}: the clocks skip it. Choose another time.")
    return there


def parse_end(text: str, zone: tzinfo) -> date:
    """Parse an end. People name the last day, and calendars store the day after it."""
    end = parse(text, zone)
    return end if isinstance(end, datetime) else end + ONE_DAY


def parse_rule(text: str, start: date) -> str:
    """Check and normalise an RRULE. Its UNTIL becomes a date or a time, to match `start`."""
    parts = _parts("".join(text.upper().split()).removeprefix("RRULE:"))
    if "UNTIL" in parts:
        parts["UNTIL"] = re.sub("[:-]", "", parts["UNTIL"])
    known = all(re.fullmatch(_RULE_PARTS.get(name, "(?!)"), part) for name, part in parts.items())
    try:
        if not known or "FREQ" not in parts or {"COUNT", "UNTIL"} <= parts.keys():
            raise ValueError(text)
        if "UNTIL" in parts:
            parts["UNTIL"] = stamp(_until(parts["UNTIL"], start))
    except (ValueError, OverflowError):
        how = "Write it like FREQ=WEEKLY;BYDAY=MO,WE, with at most one of COUNT and UNTIL."
        raise UserError(f"{clip(text, 80)!r} is not a daily to yearly RRULE. {how}").for_example(
            repeat="FREQ=WEEKLY"
        ) from None
    return _joined(parts)


def moved_rule(rule: str, old: date, new: date) -> str:
    """Adjust the rule of a series that moves. UNTIL moves too, or the last occurrence is lost.

    So does the day, if the rule names only the one that the series started on.
    """
    parts = _parts(rule)
    if parts.get("FREQ") == "WEEKLY" and parts.get("BYDAY") == _weekday(old):
        parts["BYDAY"] = _weekday(new)
    if parts.get("FREQ") == "MONTHLY" and parts.get("BYMONTHDAY") == str(old.day):
        parts["BYMONTHDAY"] = str(new.day)
    if "UNTIL" in parts:
        until = _until(parts["UNTIL"], old)
        if isinstance(until, datetime) and isinstance(old, datetime):
            until = until.astimezone(old.tzinfo)
        if isinstance(until, datetime) and until.time() < time(23, 59):
            parts["UNTIL"] = stamp(moved(until, old, new, rule))
        else:  # It names a whole day.
            last = moved(wall(until).date(), wall(old).date(), wall(new).date(), rule)
            parts["UNTIL"] = stamp(_until(stamp(last), new))
    return _joined(parts)


def moved(when: date, old: date, new: date, rule: str = "") -> date:
    """Shift `when` by the wall-clock difference between `old` and `new`.

    Months differ in length, so under a `rule` that names a day of the month, it goes to that day.
    """
    if isinstance(when, datetime) and isinstance(old, datetime) and when.tzinfo:
        when = when.astimezone(old.tzinfo)
    shifted = wall(when) + (wall(new) - wall(old))
    was, now = wall(old).date(), wall(new).date()
    if was != now and re.search("MONTHLY|YEARLY", rule) and not re.search("BYDAY|DAY=-|,", rule):
        months = (now.year - was.year) * 12 + now.month - was.month - (when.day < was.day)
        year, month = divmod(when.year * 12 + when.month - 1 + months, 12)
        day = date(year, month + 1, min(now.day, monthrange(year, month + 1)[1]))
        shifted += (day - wall(when).date()) - (now - was)
    return shifted.replace(tzinfo=new.tzinfo) if isinstance(new, datetime) else shifted.date()


def starts(rule: str, start: date, until: datetime) -> list[date]:
    """List when a series occurs. This blocks: a rule that never matches takes a second or two."""
    from dateutil.rrule import rrulestr

    first = start if isinstance(start, datetime) else wall(start)
    last = until if first.tzinfo else wall(until)
    rule = moved_rule(rule, start, start)  # Gives UNTIL the form that dateutil demands.
    found = takewhile(lambda one: one <= last, islice(rrulestr(rule, dtstart=first), MAX_STARTS))
    return [one if isinstance(start, datetime) else one.date() for one in found]


def has(rule: str, start: date, when: date) -> bool:
    """Tell whether a series has an occurrence that starts at a time. This blocks."""
    try:
        return when in starts(rule, start, moment(when, UTC))
    except (ValueError, IndexError):
        return False


def first_start(rule: str, start: date) -> date | None:
    """Give the first time from `start` on that a rule has, if it has any. This blocks."""
    try:
        return next(iter(starts(rule, start, moment(start, UTC) + MAX_WAIT)), None)
    except (ValueError, IndexError, OverflowError):
        return None


def fitted(rule: str, old: date, new: date) -> str:
    """Give a rule like this one for a series whose start moves to a day that the rule lacks."""
    parts = {name: part for name, part in _parts(rule).items() if not name.startswith("BY")}
    days = _parts(rule).get("BYDAY")
    if days and parts["FREQ"] == "MONTHLY":
        parts["BYDAY"] = f"{(new.day + 6) // 7 if new.day < 29 else -1}{_weekday(new)}"
    elif days and parts["FREQ"] != "YEARLY":
        others = (day for day in days.split(",") if day not in (_weekday(old), _weekday(new)))
        parts["BYDAY"] = ",".join([_weekday(new), *others])
    return _joined(parts)


def _weekday(when: date) -> str:
    return f"{when:%a}"[:2].upper()


def _until(text: str, start: date) -> date:
    until = datetime.fromisoformat(text)
    if not isinstance(start, datetime):
        return until.date()
    if "T" not in text:
        until = until.replace(hour=23, minute=59, second=59)
    return until.replace(tzinfo=until.tzinfo or start.tzinfo)


def _parts(rule: str) -> dict[str, str]:
    return dict(part.partition("=")[::2] for part in rule.split(";") if part)


def _joined(parts: dict[str, str]) -> str:
    first = sorted(parts.items(), key=lambda part: part[0] != "FREQ")
    return ";".join(f"{name}={value}" for name, value in first)
