"""Reading and editing the iCalendar file of one event on a CalDAV server.

A change edits the stored file, so every line that it does not name is kept.

Everything here blocks, and the module is slow to import.
"""

import re
from collections.abc import Container, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, timedelta
from itertools import islice
from zoneinfo import ZoneInfo

import icalendar

from core.errors import Blocked
from core.formats.calendar import describe, lines, parts
from core.formats.calendar.events import ONE_DAY, Event, Guest, Ref, moment, stamp, wall
from core.formats.calendar.lines import Block, Line
from core.formats.calendar.parts import Part
from core.formats.calendar.rules import Unreadable
from core.formats.calendar.series import LATEST, NEXT, UNREADABLE, Series, grouped, sequence, why
from core.formats.calendar.zones import Zones
from core.text import one_line
from core.toolsets.calendar.events import (
    MAX_EVENTS,
    Carried,
    Found,
    Outcome,
    gone,
    mentions,
    reschedules,
    unread,
)
from core.toolsets.calendar.exceptions import TEXTS, following, like, refit
from core.types.results import ToolError

MAX_OCCURRENCES = 500  # Of one series, so that it cannot crowd out the other events.
MAX_COMING = 60
# Other forms of a field, which programs would go on showing in its place.
_TWINS = {
    "description": ("X-ALT-DESC", "STYLED-DESCRIPTION"),
    "location": (
        "GEO",
        "VLOCATION",
        "X-APPLE-STRUCTURED-LOCATION",
        "X-APPLE-TRAVEL-DURATION",
        "X-MICROSOFT-LOCATIONS",
        "X-MICROSOFT-LOCATIONDISPLAYNAME",
        "X-MICROSOFT-LOCATIONURI",
        "X-MICROSOFT-LATITUDE",
        "X-MICROSOFT-LONGITUDE",
    ),
}
_REPEATING = ("RRULE", "RDATE", "EXDATE", "EXRULE")


@dataclass(frozen=True)
class Files:
    """Converts between events and iCalendar files, for the account whose address is `me`."""

    me: str
    zone: ZoneInfo  # For times that have none.

    def between(
        self,
        texts: Mapping[Ref, str],
        start: datetime,
        end: datetime,
        words: str,
        elsewhere: Container[Ref] = (),
    ) -> Found:
        """List the occurrences between two times that mention `words`, and say what is missing.

        An unreadable file that the server places `elsewhere` is no gap, or each day would have one.
        """
        events, gaps, broken = [], [], []
        for ref, text in texts.items():
            try:
                found = (
                    series.event(part, ref, self.zone, self.me)
                    for _, series in _all(text)
                    for part in series.between(start, end)
                    if not part.cancelled
                )
                inside = (event for event in found if event.overlaps(start, end, self.zone))
                own = list(islice(inside, MAX_OCCURRENCES + 1))
            except UNREADABLE as error:
                broken += [] if ref in elsewhere else [f"{_title(text)}: {why(error)}"]
                continue
            if len(own) > MAX_OCCURRENCES:
                gaps.append(
                    f"{_title(text)} is listed only {MAX_OCCURRENCES} times. Use fewer days."
                )
            events += [event for event in own[:MAX_OCCURRENCES] if mentions(event, words)]
        events.sort(key=lambda event: moment(event.start, self.zone))
        if len(events) > MAX_EVENTS:
            gaps.append(f"Only its first {MAX_EVENTS} events were read. Use fewer days.")
        return Found(events[:MAX_EVENTS], unread(broken) + gaps)

    def read(self, ref: Ref, text: str) -> Event:
        try:
            series = _open(text)[1]
            part = _named(series, ref)
            return replace(series.event(part, ref, self.zone, self.me), stored=text)
        except UNREADABLE as error:
            raise _unreadable(error) from None

    def created(self, new: Event) -> bytes:
        file = Block("VCALENDAR", blocks=[block := Block("VEVENT")])
        file.add("VERSION", "2.0")
        file.add("PRODID", "-//Sayso//EN")
        block.add("UID", new.token)
        self._write(block, None, new)
        return _finish(file, new)

    def edited(self, old: Event, new: Event) -> bytes:
        file, series = _open(old.stored)
        part = _named(series, old.ref)
        block = _single_out(file, series, part) if old.ref.occurrence else part.block
        self._write(block, old, new)
        if not old.ref.occurrence:
            self._carry_over(file, series, old, new)
        return _finish(file, new)

    def outcome(self, text: str, old: Event, new: Event, now: datetime) -> Outcome:
        """Make a change to a copy of a series, and read what comes of it."""
        try:
            file, series = _open(text)
            self._write(series.main.block, old, new)
            exceptions = self._carry_over(file, series, old, new)
            after = _open(text := _finish(file, new).decode())[1]
            since = max(now, moment(new.start, self.zone) - 366 * ONE_DAY)
            found = after.coming(since, self.zone, MAX_COMING)
            lost, week = [wall(one.start) for one in exceptions if not one.now], 7 * ONE_DAY
            around = after.between(min(lost) - week, max(lost) + week) if lost else ()
            near = sorted((part.start for part in around if not part.cancelled), key=wall)
        except UNREADABLE as error:
            raise _unreadable(error) from None
        dates = [line.text for line in after.main.block.lines if line.name in ("EXDATE", "RDATE")]
        coming = [after.event(part, old.ref, self.zone, self.me) for part in found]
        return Outcome(text, coming, exceptions, dates, near)

    def skipped_date(self, text: str, ref: Ref) -> date | None:
        """Give the date of an occurrence, if its series skips it. Google's ids end in that date."""
        try:
            return _open(text)[1].skipped_date(ref.occurrence.rpartition("_")[2])
        except UNREADABLE:
            return None

    def schedule(self, text: str, ref: Ref) -> dict[str, str]:
        """Say by label which dates a series skips, adds and changes, and which are next."""
        series, zone, changed = _open(text)[1], self.zone, []
        # A move of the series leaves skipped dates behind at its old times.
        series.skipped = {when for when in series.skipped if series.gives(series.align(when))}
        for part in sorted(series.overrides.values(), key=lambda part: wall(part.start)):
            if part.origin and not part.cancelled:
                own = series.event(part, ref, zone)
                was = f", in place of {describe.time(part.origin, zone)}"
                was = was * (part.origin != part.start) + ", and the later ones" * part.onward
                changed.append(f"{describe.name(own)}, {describe.span(own, zone)}{was}")
        coming = series.coming(datetime.now(zone), zone, NEXT)
        return series.schedule(coming, zone) | {"Changed": "; ".join(changed)}

    def assembled(
        self, series: Event, dates: list[str], exceptions: Iterable[tuple[date, Event | None]]
    ) -> str:
        """Write a series from elsewhere as a file. An exception with no event is skipped."""
        file = Block("VCALENDAR", blocks=[main := Block("VEVENT")])
        self._write(main, None, replace(series, rule=""))
        main.lines += [Line(re.split("[;:]", text)[0].upper(), text) for text in dates]
        for origin, event in exceptions:
            if event:
                file.blocks.append(block := Block("VEVENT"))
                self._write(block, None, event)
                block.add("RECURRENCE-ID", origin)
            else:
                main.add("EXDATE", origin)
        for block in file.blocks:
            block.add("UID", "series")
        return file.written().decode()

    def without(self, old: Event) -> bytes | None:
        """Remove one occurrence from its series. Return the file, or None if nothing is left."""
        file, series = _open(old.stored)
        part = _named(series, old.ref)
        _single_out(file, series, part)
        assert part.origin is not None
        file.blocks = [b for b in file.blocks if _origin(series, b) != old.ref.occurrence]
        if series.whole:
            series.main.block.lines.append(like(series.main, "EXDATE", part.origin))
            _touch(series.main.block)
        return file.written() if file.inside("VEVENT") else None

    def _write(self, block: Block, old: Event | None, new: Event) -> None:
        for ours, theirs in TEXTS.items():
            if getattr(new, ours) != getattr(old, ours, ""):
                block.set(theirs, getattr(new, ours))
                block.drop(*(twins := _TWINS.get(ours, ())))
                block.blocks = [inner for inner in block.blocks if inner.name not in twins]
        if not old or not old.same_time(new):
            block.drop("DURATION", *parts.ALL_DAY)
            block.set("DTSTART", new.start)
            block.set("DTEND", new.end)
        if old and old.start != new.start:
            was, now = (moment(event.start, self.zone).astimezone(UTC) for event in (old, new))
            block.blocks = [_moved_alarm(inner, now - was) for inner in block.blocks]
        if new.rule != (old.rule if old else ""):
            block.drop(*(() if new.rule else _REPEATING))
            block.set("RRULE", new.rule and icalendar.vRecur.from_ical(new.rule))
        if new.guests != (old.guests if old else ()):
            self._invite(block, new.guests)
        block.set(parts.TOKEN, new.token)
        _touch(block, is_new=not old)

    def _invite(self, block: Block, guests: tuple[Guest, ...]) -> None:
        if not block.all("ORGANIZER"):
            if "@" not in self.me:
                raise Blocked("This account has no email address to invite guests from.")
            block.set("ORGANIZER", f"mailto:{self.me}")
        known = {parts.address(line): line for line in block.all("ATTENDEE")}
        block.drop("ATTENDEE")
        for guest in guests:
            if guest.address in known:
                block.lines.append(known[guest.address])
            else:
                block.add(
                    "ATTENDEE", f"mailto:{guest.address}", PARTSTAT="NEEDS-ACTION", RSVP="TRUE"
                )

    def _carry_over(self, file: Block, series: Series, old: Event, new: Event) -> list[Carried]:
        """Apply a change, which the series' own block has already, to its exceptions.

        An override keeps the values in which it differed from the series.
        """
        main, zone = series.main.block, self.zone
        refits = series.whole and reschedules(old, new)
        places, carried = refit(series, old, new) if refits else ({}, [])
        for part in (part for part in series.overrides.values() if part.block is not main):
            assert part.origin is not None
            own, origin = series.event(part, old.ref, zone, self.me), parts.zoned(part.origin, zone)
            place, edited = places.get(wall(origin)) if refits else origin, None
            if place:
                edited = following(own, origin, parts.zoned(place, zone), old, new)
                self._write(part.block, own, edited)
            if part.cancelled:
                carried.append(Carried("skipped", origin, place))
            else:
                carried.append(Carried("changed", origin, place, own, edited))
        if refits:  # Older copies of an override go too, or they would be left at its old date.
            kept = {
                p.block for p in series.overrides.values() if p.origin and wall(p.origin) in places
            }
            file.blocks = [b for b in file.blocks if b in kept or not _origin(series, b)]
        for part in series.overrides.values():
            place = part.origin and places.get(wall(part.origin))
            if place and (place != part.origin or not old.same_time(new)):
                reach = ";RANGE=THISANDFUTURE" * part.onward
                line = like(parts.read(main, series.zones), "RECURRENCE-ID", place, reach)
                part.block.drop("RECURRENCE-ID")
                part.block.lines.append(line)
        return carried


def _unreadable(error: Exception) -> ToolError:
    advice = "Ask the person to look at it in their calendar program."
    return ToolError("unreadable", f"The event cannot be read: {why(error)}.", advice)


def _all(text: str) -> list[tuple[Block, Series]]:
    """List a file's series. CalDAV allows one, but some servers store a whole import as it came."""
    files = ((file, Zones(file)) for file in lines.parse(text))
    found = [(file, Series(group, zones)) for file, zones in files for group in grouped(file)]
    if not found:
        raise Unreadable("it is not iCalendar")
    return found


def _open(text: str) -> tuple[Block, Series]:
    first, *others = _all(text)
    if others:
        raise Unreadable("its file holds several events")
    return first


def _title(text: str) -> str:
    titles = (b.value("SUMMARY") for file in lines.parse(text) for b in file.inside("VEVENT"))
    return f"“{one_line(next(titles, ''), 80) or 'No title'}”"


def _named(series: Series, ref: Ref) -> Part:
    part = series.find(ref.occurrence) if ref.occurrence else series.main
    if not part or part.cancelled:
        raise gone()
    return part


def _origin(series: Series, block: Block) -> str:
    """Give the id of the occurrence that a block overrides, also if a newer block replaces it."""
    if block.name == "VEVENT" and block.all("RECURRENCE-ID"):
        with suppress(Unreadable):
            return stamp(series.override(block)[1])
    return ""


def _single_out(file: Block, series: Series, part: Part) -> Block:
    """Return a block for this occurrence alone, which is added to the file if there is none."""
    assert part.origin is not None
    if stamp(part.origin) not in series.overrides:
        return _override(file, series, part, "")
    if part.onward:  # The next occurrence must now carry the change to those after it.
        rest = series.between(wall(part.start), LATEST)
        if later := next((p for p in rest if p.block is part.block and p is not part), None):
            _override(file, series, later, ";RANGE=THISANDFUTURE")
        part.block.drop("RECURRENCE-ID")
        part.block.lines.append(like(series.main, "RECURRENCE-ID", part.origin))
    return part.block


def _override(file: Block, series: Series, part: Part, reach: str) -> Block:
    assert part.origin is not None
    source = parts.read(part.block, series.zones)
    block = Block("VEVENT", part.block.lines, part.block.blocks)
    block.drop(*_REPEATING, "RECURRENCE-ID", "DTSTART", "DTEND", "DURATION")
    block.lines += [like(source, "DTSTART", part.start), like(source, "DTEND", part.end)]
    block.lines.append(like(series.main, "RECURRENCE-ID", part.origin, reach))
    file.blocks.append(block)
    return block


def _finish(file: Block, new: Event) -> bytes:
    """Define the zone that the change may have brought in, and write the file."""
    defined = {block.value("TZID") for block in file.inside("VTIMEZONE")}
    zone = getattr(new.start, "tzinfo", None)
    starts = (line for block in file.inside("VEVENT") for line in block.all("DTSTART"))
    if zone and str(zone) in {line.parts()[0].get("TZID") for line in starts} - defined:
        year = timedelta(days=366)
        today, first = datetime.now(UTC).date(), moment(new.start, UTC).date()
        made = icalendar.Timezone.from_tzinfo(
            zone, str(zone), first - year, max(first, today) + 20 * year
        )
        file.blocks[:0] = lines.parse(made.to_ical().decode())[0].blocks
    return file.written()


def _moved_alarm(alarm: Block, by: timedelta) -> Block:
    """Move an alarm that has a fixed time. It is copied, since an occurrence shares its series'."""
    alarm = replace(alarm)
    for line in alarm.all("TRIGGER") if alarm.value("TRIGGER") != parts.NEVER else ():
        with suppress(*UNREADABLE):  # It is no time, but a distance such as -PT10M.
            when = stamp(datetime.fromisoformat((value := line.parts()[1]).upper()) + by)
            alarm.drop("TRIGGER")
            alarm.lines.append(Line("TRIGGER", line.text.replace(value, when)))
    return alarm


def _touch(block: Block, is_new: bool = False) -> None:
    block.set("SEQUENCE", str(0 if is_new else sequence(block) + 1))
    for name in ("DTSTAMP", "LAST-MODIFIED"):
        block.set(name, datetime.now(UTC))
