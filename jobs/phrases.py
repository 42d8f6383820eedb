"""Times and schedules as people type them."""

import re
from datetime import date, datetime, time, timedelta
from zoneinfo import ZoneInfo

from core.errors import UserError
from core.times import MAX_DURATION, parse_duration, show_time
from jobs.schedule import instant, parse_cron, wall_time

_DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_DAY_NUMBERS = {name: n for n, day in enumerate(_DAYS) for name in (day, day[:3])}
_CRON_DAYS = {"day": "*", "weekday": "1-5", "weekend": "0,6"} | {
    name: str((n + 1) % 7) for name, n in _DAY_NUMBERS.items()
}
_CLOCK = re.compile(r"(\d{1,2})(?::(\d\d)(?::(\d\d))?)? ?(am|pm)?")
_FILLERS = {"at", "on", "and"}
_USUAL_TIME = time(9)
_TIME_HELP = "Write it like 10m, 17:30, tomorrow 9am, friday 14:00 or 2030-01-31 09:00."


class Impossible(UserError):
    """It reads as a time or a schedule, but as one that cannot be kept."""


def parse_moment(text: str, zone: ZoneInfo, now: float) -> float:
    """A time in the future. A day without a time is 09:00."""
    try:
        moment = _moment(text.strip(), zone, now)
    except (ValueError, OverflowError, UserError):
        raise UserError(f"{text[:60]!r} is not a time. {_TIME_HELP}") from None
    if moment <= now:
        raise Impossible(f"{text!r} is in the past. It is now {show_time(now, zone)}.")
    if moment > now + MAX_DURATION:
        raise Impossible(f"{text!r} is more than ten years away.")
    return moment


def parse_when(text: str, zone: ZoneInfo, now: float) -> dict[str, str]:
    """A phrase as one of the arguments `cron`, `every` and `at`."""
    words = _words(text)
    if text.strip().startswith("@") or (
        len(words) >= 5 and re.match(r"[\"'`]?[\d*,/-]+ [\d*]", text)
    ):
        return {"cron": parse_cron(text)}
    if words[:1] in (["daily"], ["weekdays"], ["hourly"]):
        words = ["every", {"daily": "day", "hourly": "hour"}.get(words[0], words[0]), *words[1:]]
    if words[:1] != ["every"]:
        parse_moment(text, zone, now)
        return {"at": text}
    days = [_CRON_DAYS[day] for word in words[1:] if (day := word.removesuffix("s")) in _CRON_DAYS]
    if not days or words[1].removesuffix("s") not in _CRON_DAYS:
        interval = " ".join(words[1:])
        interval = interval if interval[:1].isdigit() else f"1 {interval}"
        parse_duration(interval)
        return {"every": interval}
    try:
        clock = parse_clock(" ".join(words[1 + len(days) :]) or "9")
    except ValueError:
        raise UserError(f"{text[:60]!r} is not a schedule like every monday at 9:00.") from None
    return {"cron": parse_cron(f"{clock.minute} {clock.hour} * * {','.join(days)}")}


def parse_clock(text: str) -> time:
    """`17:30`, `5pm` or `noon`. Raises ValueError."""
    found = _CLOCK.fullmatch({"noon": "12", "midnight": "0"}.get(text, text))
    if not found or (found[4] and not 1 <= int(found[1]) <= 12):
        raise ValueError(f"{text[:20]!r} is not a time of day")
    hour = int(found[1]) % 12 + 12 * (found[4] == "pm") if found[4] else int(found[1])
    return time(hour, int(found[2] or 0), int(found[3] or 0))


def _words(text: str) -> list[str]:
    return [word for word in text.lower().replace(",", " ").split() if word not in _FILLERS]


def _moment(text: str, zone: ZoneInfo, now: float) -> float:
    words = _words(text)
    if re.match(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(?! ?[ap]m)", text, re.IGNORECASE):
        given = datetime.fromisoformat(text.upper())
        return given.timestamp() if given.tzinfo else instant(given, zone)
    if span := re.fullmatch(r"(?:in |\+)?(an? |[\d.]+ ?)([smhdw].*)", " ".join(words)):
        amount = "1" if span[1].startswith("a") else span[1]
        if span[2].split()[0] not in _DAY_NUMBERS:
            return now + parse_duration(amount + span[2])
    today = wall_time(now, zone).date()
    days, clock_words = [today, today + timedelta(1)], words
    for position in (0, -1) if words else ():
        if named := _days(words[position], today):
            days, clock_words = named, words[1:] if position == 0 else words[:-1]
            break
    if text.isdecimal() or not words:
        raise ValueError("A bare number could be minutes or an hour")
    clock = parse_clock(" ".join(clock_words)) if clock_words else _USUAL_TIME
    moments = [instant(datetime.combine(day, clock), zone) for day in days]
    return next((moment for moment in moments if moment > now), moments[0])


def _days(word: str, today: date) -> list[date]:
    """The dates that a word could mean, the nearest first."""
    if word in _DAY_NUMBERS:
        ahead = (_DAY_NUMBERS[word] - today.weekday()) % 7
        return [today + timedelta(ahead), today + timedelta(ahead + 7)]
    if word in ("today", "tomorrow"):
        return [today + timedelta(word == "tomorrow")]
    return [date.fromisoformat(word)] if re.fullmatch(r"\d{4}-\d\d-\d\d", word) else []
