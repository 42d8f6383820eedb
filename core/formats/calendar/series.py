"""An event with its repetitions and their exceptions.

Listing and opening an occurrence both go through `between`, so they cannot disagree.
"""

import heapq
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from itertools import islice
from zoneinfo import ZoneInfo

from core.formats.calendar import describe, parts, rules
from core.formats.calendar.events import ONE_DAY, Event, Ref, moment, stamp, wall
from core.formats.calendar.lines import Block
from core.formats.calendar.parts import Part
from core.formats.calendar.rules import Rule, Unreadable
from core.formats.calendar.zones import Zones

MAX_RULES = 5
NEXT = 5
AHEAD = timedelta(days=4 * 366)
MARGIN = 2 * ONE_DAY  # More than any two zones differ by.
EARLIEST, LATEST = datetime(1, 2, 1), datetime(9998, 6, 1)
UNREADABLE = (ValueError, OverflowError)  # The second is from dates near the years 1 and 9999.


def why(error: Exception) -> str:
    return str(error) if isinstance(error, Unreadable) else "its dates are out of range"


def grouped(calendar: Block) -> list[list[Block]]:
    """Group a calendar's events into series.

    Feeds give one UID to many events, so a block counts as another's older copy only if its
    SEQUENCE is lower or its start is the same.
    """
    by_uid: dict[object, list[Block]] = {}
    for block in calendar.inside("VEVENT"):
        by_uid.setdefault(block.value("UID") or block, []).append(block)
    groups = []
    for blocks in by_uid.values():
        mains = [block for block in blocks if not block.all("RECURRENCE-ID")]
        newest = max(map(sequence, mains), default=0)
        kept = {(b.value("DTSTART"), b.value("SUMMARY")): b for b in mains if sequence(b) == newest}
        first, *others = [[block] for block in kept.values()] or [[]]
        groups += [first + [block for block in blocks if block.all("RECURRENCE-ID")], *others]
    return groups


def sequence(block: Block) -> int:
    return int(text) if (text := block.value("SEQUENCE")[:9]).isdecimal() else 0


class Series:
    """The blocks of one event, which need not repeat. Any step may raise Unreadable."""

    def __init__(self, blocks: list[Block], zones: Zones) -> None:
        self.zones = zones
        self.main = parts.read(blocks[0], zones)
        self.whole = self.main.origin is None  # If not, only some occurrences were shared.
        self.rules, self._barred = self._rules("RRULE"), self._rules("EXRULE")
        self._doubts: list[str] = []
        self._known_until, self._known = datetime.min, set[datetime]()
        self.added = dict(self.dates("RDATE"))
        self.skipped = {when for when, _ in self.dates("EXDATE")}
        self.overrides: dict[str, Part] = {}
        for block in sorted(blocks[self.whole :], key=sequence):
            self._add_override(block)
        self.main = replace(self.main, doubts=(*self.main.doubts, *self._doubts))
        self.repeats = bool(self.rules or self.added or self.overrides)

    def event(self, part: Part, ref: Ref, zone: ZoneInfo, me: str = "") -> Event:
        """Give the series or an occurrence as an event, with the occurrence's id in its ref."""
        one = part is not self.main and part.origin is not None and self.repeats
        ref = replace(ref, occurrence=stamp(part.origin) if one and part.origin else "")
        rule = self.rules[0] if self.rules and not one else {}
        if "UNTIL" in rule and not isinstance(part.start, datetime):
            rule = rule | {"UNTIL": stamp(self.until(rule).date())}
        event = part.event(ref, self.zones, zone, me)
        return replace(event, rule=rules.joined(rule), repeats=self.repeats)

    def between(self, start: datetime, end: datetime) -> Iterator[Part]:
        """Yield the occurrences in a period, and some near it. Cancelled ones are included."""
        low, high = max(wall(start), EARLIEST) - MARGIN, min(wall(end), LATEST) + MARGIN
        for part in self.overrides.values():
            if wall(part.start) <= high and wall(part.end) >= low:
                yield part
        if not self.whole:
            return
        ranges = [(self.main, self.main.start)]
        ranges += sorted(
            (
                (part, part.origin)
                for part in self.overrides.values()
                if part.onward and part.origin
            ),
            key=lambda pair: wall(pair[1]),
        )
        back = max(wall(origin) - wall(self.align(part.start)) for part, origin in ranges)
        for when in self.origins(high + min(back, LATEST - high + MARGIN)):
            source, since = next((r for r in reversed(ranges) if wall(r[1]) <= when), ranges[0])
            first = self.align(source.start) if source.onward else source.start
            begins = when + (wall(first) - wall(since))
            span = parts.length(source.start, source.end)
            if begins > high or (low - begins > span and not self.added):
                continue
            origin = self._typed(when)
            if stamp(origin) in self.overrides or self._is_skipped(origin):
                continue
            part = self._repeated(source, origin, self._typed(begins))
            if wall(part.end) >= low:
                yield part

    def coming(self, since: datetime, zone: ZoneInfo, limit: int) -> list[Part]:
        """List the next occurrences. Changed ones come first from `between`, in no order."""
        near = (part for part in self.between(since, since + AHEAD) if not part.cancelled)
        ahead = (part for part in near if moment(parts.zoned(part.end, zone), zone) > since)
        found = islice(ahead, limit + len(self.overrides))
        return sorted(found, key=lambda part: moment(parts.zoned(part.start, zone), zone))[:limit]

    def schedule(self, coming: list[Part], zone: tzinfo | None) -> dict[str, str]:
        """Say by label what the first rule does not tell about the series' dates."""
        cancelled = {p.origin for p in self.overrides.values() if p.cancelled and p.origin}
        dates = {
            "Not on": sorted(self.skipped | cancelled, key=wall),
            "Also on": sorted(self.added, key=wall),
            "Next": [part.start for part in coming if self.repeats],
        }
        return {
            "Also repeats": "; ".join(map(rules.joined, self.rules[1:])),
            "Except": "; ".join(line.parts()[1] for line in self.main.block.all("EXRULE")),
            **{key: "; ".join(describe.time(one, zone) for one in dates[key]) for key in dates},
        }

    def find(self, occurrence: str) -> Part | None:
        """Find an occurrence by its id, wherever it was moved to."""
        if not self.repeats or occurrence in self.overrides:
            return self.overrides.get(occurrence)
        try:
            origin = wall(datetime.fromisoformat(occurrence))
            onward = [(p.start, p.origin) for p in self.overrides.values() if p.onward and p.origin]
            near = [origin, *(origin + (wall(start) - wall(was)) for start, was in onward)]
        except (ValueError, OverflowError):
            return None
        found = self.between(min(near), max(near))
        return next((p for p in found if p.origin and stamp(p.origin) == occurrence), None)

    def skipped_date(self, occurrence: str) -> date | None:
        """Give the date that an occurrence's id names, if the series has it but skips it."""
        origin = self.align(datetime.fromisoformat(occurrence))
        own = self.overrides.get(stamp(origin))
        skipped = own.cancelled if own else self._is_skipped(origin)
        return origin if skipped and self.gives(origin) else None

    def align(self, when: date) -> date:
        """Give a time the form and the zone of the series' start, which programs often do not."""
        start = self.main.start
        if not isinstance(when, datetime):
            return self._typed(datetime.combine(when, wall(start).time()))
        if isinstance(start, datetime):
            both = when.tzinfo and start.tzinfo
            return self._typed(wall(when.astimezone(start.tzinfo) if both else when))
        # Outlook names a day by its midnight, which in UTC may be on the evening before.
        evening = when.tzinfo and when.hour > 12 and not when.second and not when.minute % 15
        return when.date() + ONE_DAY * bool(evening and str(when.tzinfo) == "UTC")

    def dates(self, name: str) -> Iterator[tuple[date, date | None]]:
        """Yield the dates of an EXDATE or RDATE, each with its end if it has its own."""
        for line in self.main.block.all(name) if self.whole else ():
            for text in filter(None, map(str.strip, line.parts()[1].split(","))):
                first, _, last = text.partition("/") if text[0].isdigit() else (text, "", "")
                try:
                    when = parts.time_of(line, self.zones, self._doubts, first)
                    end = parts.later(when, last) if "P" in last.upper() else None
                    if last and not end:
                        end = parts.time_of(line, self.zones, self._doubts, last)
                except (ValueError, OverflowError):
                    what = "is skipped" if name == "EXDATE" else "also takes place"
                    self._doubts.append(f"A date on which it {what} could not be read.")
                    continue
                whole_day = name == "EXDATE" and not isinstance(when, datetime)
                yield when if whole_day else self.align(when), end and self.align(end)

    def override(self, block: Block) -> tuple[Part, date]:
        """Read a block that changes an occurrence, and work out which one."""
        part = parts.read(block, self.zones)
        assert part.origin is not None
        origin = self.align(part.origin) if self.whole else part.origin
        if self.whole and wall(part.origin).time() == time() and not self.gives(origin):
            by_day = self.align(wall(part.origin).date())  # Older Outlooks name only the day.
            origin = by_day if self.gives(by_day) else origin
        return part, origin

    def _rules(self, name: str) -> list[Rule]:
        texts = dict.fromkeys(line.parts()[1] for line in self.main.block.all(name) if self.whole)
        if len(texts) > MAX_RULES:
            raise Unreadable("it has too many rules")
        found = [rules.parse(text) for text in texts]
        for rule in found:
            self.until(rule)
        return found

    def until(self, rule: Rule) -> datetime:
        """Give the last time that a rule allows. A bare date includes that day."""
        try:
            until = datetime.fromisoformat(text := rule.get("UNTIL", "99980101"))
        except ValueError:
            raise Unreadable(f"its last day “{text}” is not a date") from None
        if not EARLIEST.year < until.year < LATEST.year:
            return LATEST if until.year > 2000 else EARLIEST
        return wall(self.align(until)) if "T" in text else datetime.combine(until, time.max)

    def _add_override(self, block: Block) -> None:
        try:
            part, origin = self.override(block)
        except Unreadable as error:
            self._doubts.append(f"A change to one of its dates was left out: {error}.")
            return
        older = sequence(block) < sequence(self.main.block)
        if self._is_skipped(origin):
            if older:
                return
            doubt = "Its series both skips and changes this date, so it may not take place."
            part = replace(part, doubts=(*part.doubts, doubt))
        elif self.whole and older and not self.gives(origin):
            if block.all("RRULE"):  # A copy of the series as it was.
                return
            doubt = "Its series no longer has this date, so it may not take place."
            part = replace(part, doubts=(*part.doubts, doubt))
        if not block.all("DTSTART"):  # It only says what differs, such as that it is cancelled.
            span = parts.length(self.main.start, self.main.end)
            part = replace(part, start=origin, end=origin + span)
        self.overrides[stamp(origin)] = replace(part, origin=origin)

    def gives(self, origin: date) -> bool:
        """Tell whether the series has this date. Its dates are kept, for the next override."""
        if wall(origin) > self._known_until:
            self._known_until = min(wall(origin), LATEST - 400 * ONE_DAY) + 400 * ONE_DAY
            self._known = set(self.origins(self._known_until))
        return wall(origin) in self._known

    def origins(self, last: datetime) -> Iterator[datetime]:
        """Yield the wall-clock times that the start, the rules and the added dates give."""
        start = wall(self.main.start)

        def times(rule: Rule) -> Iterator[datetime]:
            if not isinstance(self.main.start, datetime):
                rule = {
                    n: v for n, v in rule.items() if n not in ("BYHOUR", "BYMINUTE", "BYSECOND")
                }
            return rules.times(rule, start, min(last, self.until(rule)))

        over = self.rules and all(self.until(rule).date() < start.date() for rule in self.rules)
        given = sorted(map(wall, [*self.added, *([] if over else [start])]))
        barred, previous = {when for rule in self._barred for when in times(rule)}, None
        for when in heapq.merge(given, *map(times, self.rules)):
            when = wall(self._typed(when))
            if when != previous and when not in barred:
                yield when
            previous = when

    def _repeated(self, source: Part, origin: date, start: date) -> Part:
        """Make the occurrence that `source` has at another time."""
        if isinstance(start, datetime) != isinstance(source.start, datetime):
            start = source.start + (wall(start).date() - wall(self.align(source.start)).date())
        span, zone = parts.length(source.start, source.end), getattr(source.end, "tzinfo", None)
        end = start + span
        if isinstance(start, datetime) and start.tzinfo and zone and zone is not start.tzinfo:
            end = (start.astimezone(UTC) + span).astimezone(zone)
        own = self.added.get(origin)
        end = own if own and parts.length(start, own) > timedelta() else end
        return replace(source, start=start, end=end, origin=origin, onward=False)

    def _is_skipped(self, origin: date) -> bool:
        return origin in self.skipped or wall(origin).date() in self.skipped

    def _typed(self, when: datetime) -> date:
        start = self.main.start
        return when.replace(tzinfo=start.tzinfo) if isinstance(start, datetime) else when.date()
