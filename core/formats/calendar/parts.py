"""One VEVENT: when it is, and what it says."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from urllib.parse import unquote
from zoneinfo import ZoneInfo

import icalendar

from core.formats.calendar import describe
from core.formats.calendar.events import ONE_DAY, Event, Guest, Ref, moment, wall
from core.formats.calendar.lines import Block, Line
from core.formats.calendar.rules import Unreadable
from core.formats.calendar.zones import Zones
from core.formats.markup import html_to_text
from core.text import count, one_line

TOKEN = "X-SAYSO-CHANGE"
ALL_DAY = ("X-MICROSOFT-CDO-ALLDAYEVENT", "X-MICROSOFT-MSNCALENDAR-ALLDAYEVENT")
NEVER = "19760401T005545Z"  # The time that Apple gives to an alarm that has none.
OLD_TIMES = {"X-MS-OLDSTART": "Start before the proposal", "X-MS-OLDEND": "End before the proposal"}
SAID = "X-RESPONSE-COMMENT"  # What a guest wrote with their answer.
_CALLS = ("CONFERENCE", "X-GOOGLE-CONFERENCE", "X-MICROSOFT-SKYPETEAMSMEETINGURL")
_DETAILS = {
    "URL": "Link",
    "ATTACH": "Attached",
    "IMAGE": "Picture",
    "COMMENT": "Comment",
    "X-CALENDARSERVER-ATTENDEE-COMMENT": "A guest's comment",
    "X-CALENDARSERVER-PRIVATE-COMMENT": "Comment to the organiser",
    "CONTACT": "Contact",
    "CATEGORIES": "Categories",
    "RESOURCES": "Resources",
    "GEO": "Map position",
    "CLASS": "Privacy",
    "PRIORITY": "Priority (1 is highest)",
    "COLOR": "Colour",
}
_USUAL = {("CLASS", "PUBLIC"), ("PRIORITY", "0"), ("PRIORITY", "5")}
_TIME = re.compile(
    r"(\d{4}-?\d\d-?\d\d)(?:[T ](\d\d:?\d\d(?::?\d\d)?)(?:\.\d+)?(Z|[+-]\d\d:?\d\d)?|[TZ])?"
)


@dataclass(frozen=True)
class Part:
    """An event, a series or one occurrence. A time with no zone is that time wherever one is."""

    block: Block
    start: date
    end: date
    doubts: tuple[str, ...] = ()
    origin: date | None = None  # When its series would have had this occurrence.
    onward: bool = False  # It changes the later occurrences too.

    @property
    def cancelled(self) -> bool:
        return self.block.value("STATUS").upper() in ("CANCELLED", "CANCELED")

    def event(self, ref: Ref, zones: Zones, zone: ZoneInfo, me: str = "") -> Event:
        """Give the event as it is for someone in `zone`, whose address is `me`."""
        block = self.block
        organizer = next(map(address, block.all("ORGANIZER")), "")
        shown = block.value("X-MICROSOFT-CDO-BUSYSTATUS") or block.value("TRANSP")
        busy = shown.upper() not in ("TRANSPARENT", "FREE")
        calls = dict.fromkeys(line.parts()[1] for name in _CALLS for line in block.all(name))
        call, *others = calls or [""]
        details = {"Also join by": others, "Shows as": ["free"] * (not busy)}
        alarms = (one for one in block.inside("VALARM") if one.value("ACTION").upper() != "NONE")
        details["Reminders"] = [_reminder(alarm, zones, zone) for alarm in alarms]
        for name, label in OLD_TIMES.items():
            details[label] = [readable_time(line, zones, zone) for line in block.all(name)]
        for name, label in _DETAILS.items():
            details[label] = [readable(x) for x in block.all(name) if _is_unusual(x)]
        for line in block.all("ATTENDEE"):
            if said := line.parts()[0].get(SAID):
                details["Comment"].append(f"{address(line)}: {said}")
        return Event(
            ref,
            block.value("SUMMARY"),
            zoned(self.start, zone),
            zoned(self.end, zone),
            location=block.value("LOCATION"),
            description=block.value("DESCRIPTION") or _formatted_notes(block),
            guests=tuple(_guest(line, me) for line in block.all("ATTENDEE")),
            organizer="" if organizer == me else organizer,
            organizer_name=next((x.parts()[0].get("CN", "") for x in block.all("ORGANIZER")), ""),
            busy=busy,
            tentative=block.value("STATUS").upper() == "TENTATIVE",
            call_link=call,
            details=tuple((label, ", ".join(texts)) for label, texts in details.items() if texts),
            token=block.value(TOKEN),
            doubts=tuple(dict.fromkeys(self.doubts)),
        )


def read(block: Block, zones: Zones) -> Part:
    """Work out when a block is, or raise Unreadable. What had to be guessed is in `doubts`."""
    doubts = [] if block.closed else ["The file breaks off in this event."]
    if not (starts := block.all("DTSTART") or block.all("RECURRENCE-ID")):
        raise Unreadable("it has no start")
    start = time_of(starts[0], zones, doubts)
    if len({line.parts()[1] for line in starts}) > 1:
        doubts.append("It has several starts, and the first is shown.")
    try:
        end = _end(block, start, zones, doubts)
    except (ValueError, OverflowError):
        doubts.append("Its end could not be read.")
        end = start
    if isinstance(start, datetime) or isinstance(end, datetime):
        zone = getattr(start, "tzinfo", None) or getattr(end, "tzinfo", None)
        start, end = (
            wall(t).replace(tzinfo=getattr(t, "tzinfo", None) or zone) for t in (start, end)
        )
    if length(start, end) < timedelta():
        doubts.append(f"Its end is given as {wall(end):%Y-%m-%d %H:%M}, before its start.")
        end = start
    midnights = wall(start).time() == wall(end).time() == time()
    if midnights and "TRUE" in (block.value(name).upper() for name in ALL_DAY):
        start, end = wall(start).date(), wall(end).date()
    if start == end and not isinstance(start, datetime):
        end = start + ONE_DAY
    origin, onward = None, False
    for line in block.all("RECURRENCE-ID")[:1]:
        origin = time_of(line, zones, [])
        onward = line.parts()[0].get("RANGE", "").upper() == "THISANDFUTURE"
    return Part(block, start, end, tuple(doubts), origin, onward)


def time_of(line: Line, zones: Zones, doubts: list[str], text: str = "") -> date:
    """Parse the date or time on a line, or `text`, which is one of several there."""
    params, value = line.parts()
    name, text = params.get("TZID", ""), text or value
    if name and text == value and not _TIME.fullmatch(text.upper()):
        # Outlook leaves out the quotes around a name such as "(UTC+01:00) Amsterdam".
        rest, _, text = text.rpartition(":")
        name = f"{name}:{rest}" if rest else name
    try:
        if not (found := _TIME.fullmatch(text.strip().upper())):
            raise ValueError(text)
        when = datetime.fromisoformat(f"{found[1]}T{found[2] or '00'}{found[3] or ''}")
    except ValueError:
        raise Unreadable(f"its time “{one_line(text or value, 60)}” is not understood") from None
    when = min(max(wall(when), datetime(2, 1, 1)), datetime(9998, 1, 1)).replace(tzinfo=when.tzinfo)
    if not found[2] or (params.get("VALUE", "").upper() == "DATE" and when.time() == time()):
        return when.date()
    zone, doubt = zones.find(name) if name else (None, "")
    if not when.tzinfo:
        doubts += [doubt] if doubt else []
        return when.replace(tzinfo=zone or zones.usual)
    if zone and when.astimezone(zone).utcoffset() != when.utcoffset():
        doubts.append(f"Its time is marked both as {when.tzinfo} and as {zone}. The first is used.")
    return when.astimezone(zone or zones.usual or ZoneInfo("UTC"))


def later(start: date, text: str) -> date:
    """Add a duration. Days follow the clock when it changes, and hours do not."""
    parse: Callable[[str], timedelta] = icalendar.vDuration.from_ical
    whole, days = parse(text.upper()), parse(text.upper().partition("T")[0] + "T0S")
    start, rest = start + days, whole - days
    if not isinstance(start, datetime):
        return wall(start) + rest if rest % ONE_DAY else start + rest
    return (start.astimezone(UTC) + rest).astimezone(start.tzinfo) if start.tzinfo else start + rest


def length(start: date, end: date) -> timedelta:
    """Measure from one time to another: by the clock, if both are in one zone."""
    return moment(end, UTC) - moment(start, UTC)


def zoned(when: date, zone: ZoneInfo) -> date:
    return when.replace(tzinfo=when.tzinfo or zone) if isinstance(when, datetime) else when


def address(line: Line) -> str:
    """Give a person's address. Apple puts an id in its place, and Outlook may have only a name."""
    params, value = line.parts()
    if re.match(r"(?i)(mailto:)?[^:/]+@", value):
        return unquote(value).lower().removeprefix("mailto:")
    return params.get("EMAIL", "").lower() or params.get("CN") or value


def readable(line: Line) -> str:
    """Give a line's value, with the name of the file that it holds or links to."""
    params, value = line.parts()
    name = next((text for key, text in params.items() if key.endswith("FILENAME")), "")
    if params.get("VALUE", "").upper() == "BINARY" or value.startswith("data:"):
        return f"{name or 'a file'} (inside the calendar, not read)"
    return f"{name} ({value})" if name else value


def readable_time(line: Line, zones: Zones, zone: tzinfo | None) -> str:
    doubts: list[str] = []
    try:
        return " ".join([describe.time(time_of(line, zones, doubts), zone), *doubts])
    except (ValueError, OverflowError):
        return f"{line.parts()[1]} (not understood)"


def _is_unusual(line: Line) -> bool:
    return (line.name, line.parts()[1].upper()) not in _USUAL


def _reminder(alarm: Block, zones: Zones, zone: ZoneInfo) -> str:
    if alarm.value("TRIGGER") in ("", NEVER):
        return "at no set time"
    params, text = (line := alarm.all("TRIGGER")[0]).parts()
    if not re.fullmatch(r"[+-]?P(T?\d{1,6}[WDHMS])+", text):
        return f"at {readable_time(line, zones, zone)}"
    units = {"W": "week", "D": "day", "H": "hour", "M": "minute", "S": "second"}
    amounts = [count(int(n), units[unit]) for n, unit in re.findall(r"(\d+)(\D)", text) if int(n)]
    side = f"{' '.join(amounts)} {'before' if text[0] == '-' else 'after'}" if amounts else "at"
    return f"{side} the {'end' if params.get('RELATED') == 'END' else 'start'}"


def _guest(line: Line, me: str) -> Guest:
    params, who = line.parts()[0], address(line)
    answer = params.get("PARTSTAT", "").lower().replace("needs-action", "")
    optional = params.get("ROLE", "").upper() == "OPT-PARTICIPANT"
    brings = int(more) if (more := params.get("X-NUM-GUESTS", "")[:9]).isdecimal() else 0
    return Guest(who, answer, who == me, params.get("CN", ""), optional, brings)


def _formatted_notes(block: Block) -> str:
    return html_to_text(page) if (page := block.value("X-ALT-DESC")) else ""


def _end(block: Block, start: date, zones: Zones, doubts: list[str]) -> date:
    if ends := block.all("DTEND"):
        return time_of(ends[0], zones, doubts)
    end = later(start, text) if (text := block.value("DURATION")) else start
    if not 1 < end.year < 9999:
        raise OverflowError
    return end
