"""An iCalendar file as text: an invitation, an export or a feed. It runs in the parser's process.

A model that reads the raw lines misses time zones, exceptions and cancellations.
"""

import re
import time
from collections.abc import Iterator
from datetime import date, datetime
from typing import BinaryIO
from zoneinfo import ZoneInfo

from core.errors import ToolError
from core.formats.calendar import describe, parts
from core.formats.calendar.events import Ref, wall
from core.formats.calendar.lines import Block, parse
from core.formats.calendar.parts import Part
from core.formats.calendar.series import NEXT, UNREADABLE, Series, grouped, why
from core.formats.calendar.zones import Zones
from core.formats.encodings import decode
from core.text import count, one_line

SECONDS = 40  # Of the parser's 60. What was read by then is kept.
MAX_STRAYS = 10
_METHODS = {
    "REQUEST": "an invitation",
    "CANCEL": "a cancellation",
    "REPLY": "an answer to an invitation",
    "COUNTER": "a proposal to change an event",
    "DECLINECOUNTER": "a refusal of a proposed change",
}
_OTHERS = {"VTODO": "Task", "VJOURNAL": "Journal entry", "VFREEBUSY": "Free and busy times"}
_UNSEEN = re.compile(r"UID|DTSTAMP|CREATED|LAST-MODIFIED|SEQUENCE|X-(?!MS-OLD|.*-COMMENT).*")
_TIMES = ("DTSTART", "DTEND", "DUE", "COMPLETED", "RECURRENCE-ID", *parts.OLD_TIMES)
_SEEN_PARAMS = ("TZID", "FBTYPE", "CN", "PARTSTAT", parts.SAID)
_Entry = tuple[float, str]  # Its place in the order, and its text.


def lines(file: BinaryIO, name: str, now: datetime | None) -> Iterator[str]:
    """Yield every entry. With `now`, times are in its zone, and the coming events are first."""
    deadline = time.monotonic() + SECONDS
    # Some programs fold a line in the middle of a letter.
    found = decode(re.sub(rb"\r?\n[ \t](?=[\x80-\xbf])", b"", file.read()))
    strays: list[str] = []
    if not (calendars := parse(found.text, strays.append)):
        raise ToolError("damaged", f"{name} is damaged: there is no calendar in it.")
    if found.doubt:
        yield f"[Letters may show wrongly in this text: {found.doubt}.]"
    if strays:
        quoted = ", ".join(f"“{one_line(line, 200)}”" for line in strays[:MAX_STRAYS])
        lost = f"{count(len(strays), 'line')} could not be read, so something may be missing below"
        yield f"[{lost}: {quoted}{' and more' * (len(strays) > MAX_STRAYS)}.]"
    del found, strays
    today = now and now.replace(hour=0, minute=0, second=0, microsecond=0)
    for calendar in calendars:
        zones, groups, entries = Zones(calendar), grouped(calendar), list[_Entry]()
        method = calendar.value("METHOD").upper()
        for blocks in groups:
            if time.monotonic() < deadline:
                entries.append(_entry(blocks, zones, today, cancelled=method == "CANCEL"))
        title = one_line(calendar.value("X-WR-CALNAME") or calendar.value("NAME"), 200)
        what = _METHODS.get(method, "a calendar") + f" named “{title}”" * bool(title)
        order = ", the coming ones first" * bool(today and groups[1:])
        yield f"[This is {what}, with {count(len(groups), 'event')}{order}.]"
        if about := calendar.value("X-WR-CALDESC") or calendar.value("DESCRIPTION"):
            yield _field("About", about)
        if not calendar.closed:
            yield "[The file breaks off, so events may be missing.]"
        if left := len(groups) - len(entries):
            yield f"[There was no time to read {count(left, 'event')}. Export a shorter period.]"
        yield from (f"\n{text}" for _, text in sorted(entries, key=lambda entry: entry[0]))
        for block in calendar.blocks:
            if block.name not in ("VEVENT", "VTIMEZONE"):
                yield f"\n[{_OTHERS.get(block.name) or one_line(block.name, 40)}]"
                yield from _as_written(block, zones, today)


def _entry(blocks: list[Block], zones: Zones, today: datetime | None, cancelled: bool) -> _Entry:
    try:
        series = Series(blocks, zones)
        coming = series.coming(today, _zone(today), NEXT) if today and not cancelled else []
        shown = [_event(series, series.main, today, cancelled, coming)] * series.whole
        for part in sorted(series.overrides.values(), key=lambda part: wall(part.start)):
            assert part.origin is not None
            later = ", and to the later ones" * part.onward
            shown.append(f"[A change to its occurrence of {_time(part.origin, today)}{later}]")
            shown.append(_event(series, part, today, cancelled, []))
    except UNREADABLE as error:
        written = (line for block in blocks for line in _as_written(block, zones, today))
        return 0, "\n".join([f"[This event is shown as written, since {why(error)}.]", *written])
    if not today:
        return 0, "\n".join(shown)
    start = coming[0].start if coming else series.main.start
    away = abs((wall(start) - wall(today)).total_seconds())
    is_past = not coming and wall(start) < wall(today)
    return away + 1e12 * is_past, "\n".join(shown)


def _event(
    series: Series, part: Part, today: datetime | None, cancelled: bool, coming: list[Part]
) -> str:
    block, zone = part.block, _zone(today or part.start)
    event = describe.with_names(series.event(part, Ref("", "", ""), zone))
    status = "cancelled" if cancelled or part.cancelled else block.value("STATUS").lower()
    fields = describe.fields(event, zone)
    fields["Title"] = fields["Title"] or "No title"
    if isinstance(part.start, datetime) and not part.start.tzinfo:
        fields["When"] = f"{fields['When'].rpartition(' ')[0]}, local time (no zone is given)"
    if status not in ("", "confirmed", *event.standing):
        fields["Status"] = one_line(status, 200)
    more = series.schedule(coming, today.tzinfo if today else None) if part is series.main else {}
    notes = fields.pop("Notes")
    shown = [f"{label}: {text}" for label, text in fields.items() if text]
    shown += [_field(label, text) for label, text in more.items() if text]
    return "\n".join(shown + [f"Notes: {notes}"] * bool(notes))


def _as_written(block: Block, zones: Zones, today: datetime | None) -> Iterator[str]:
    """Yield a block's properties under their own names, with the times that can be read."""
    for line in block.lines:
        params, value = line.parts()[0], parts.readable(line)
        if not value or _UNSEEN.fullmatch(line.name):
            continue
        if line.name in _TIMES:
            value = parts.readable_time(line, zones, today.tzinfo if today else None)
            params = params if value.endswith("(not understood)") else {}
        said = ", ".join(params[key] for key in _SEEN_PARAMS if key in params)
        yield _field(line.name, value + f" ({said})" * bool(said))
    for inner in block.blocks:
        if inner.name != "VALARM":
            yield from _as_written(inner, zones, today)


def _field(label: str, text: str) -> str:
    """Indent further lines, so that they cannot pass for another field."""
    return f"{label}: " + "\n  | ".join(text.splitlines())


def _zone(when: date) -> ZoneInfo:
    zone = getattr(when, "tzinfo", None)
    return zone if isinstance(zone, ZoneInfo) else ZoneInfo("UTC")


def _time(when: date, today: datetime | None) -> str:
    return describe.time(when, today.tzinfo if today else None)
