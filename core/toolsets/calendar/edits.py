"""Working out from a call's arguments what an event is now, and what it would become."""

import asyncio
import re
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, timedelta
from typing import Annotated, Literal
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, Field

from core.errors import UserError, example
from core.formats.calendar import describe
from core.formats.calendar.events import ONE_DAY, Event, Guest, Ref, moment
from core.text import clip
from core.times import zone_argument
from core.tools import idempotency
from core.tools.context import Context
from core.toolsets.calendar import times
from core.toolsets.calendar.calendars import Calendars
from core.toolsets.calendar.events import Calendar, Outcome, gone
from core.toolsets.calendar.providers import Provider, opened
from core.types.results import ToolError

USUAL_LENGTH = timedelta(hours=1)


def _address(text: str) -> str:
    found = re.fullmatch(
        r"(?:[^<>@]*<)?([\w.!#$%&'*+/=?^`{|}~-]+@[\w-]+(?:\.[\w-]+)+)>?", text.strip()
    )
    if not found:
        raise ValueError(f"{clip(text, 60)!r} is not one email address")
    return found[1].lower()


def _plain(text: str) -> str:
    """Remove control characters, which iCalendar and the XML around it cannot hold."""
    return re.sub(r"[\x00-\x08\x0e-\x1f\x7f\ufffe\uffff]", "", "\n".join(text.splitlines()))


Guests = Annotated[
    list[Annotated[str, Field(max_length=320), AfterValidator(_address)]], Field(max_length=50)
]
Line = Annotated[str, Field(max_length=500), AfterValidator(lambda t: " ".join(_plain(t).split()))]
Notes = Annotated[str, Field(max_length=8000), AfterValidator(_plain)]
Time = Annotated[str, Field(max_length=60)]


class Notifying(idempotency.Keyed):
    notify: bool = Field(True, description="Tell the guests")


class Create(Notifying):
    title: Line = Field(min_length=1)
    start: Time = Field(min_length=1, description="ISO time, or a date for all day")
    end: Time = Field("", description="For all day, the last day. Default: an hour or a day")
    timezone: Time = ""
    repeat: str = Field("", max_length=200, description="RRULE, such as FREQ=WEEKLY;COUNT=4")
    location: Line = ""
    description: Notes = ""
    guests: Guests = Field([], description="Email addresses")
    account: str = Field("", max_length=200)
    calendar: str = Field("", max_length=300)


class Existing(Notifying):
    ref: str = Field(max_length=2000)
    applies_to: Literal["occurrence", "series"] | None = Field(None, description="If it repeats")

    @property
    def target(self) -> Ref:
        ref = Ref.parse(self.ref)
        return ref.series if self.applies_to == "series" else ref


class Edit(Existing):
    title: Line | None = None
    start: Time = Field("", description="ISO time or date for this ref. A series moves with it")
    end: Time = Field("", description="For all day, the last day. Default: the same length")
    timezone: Time = ""
    repeat: str | None = Field(None, max_length=200, description="RRULE; empty to stop repeating")
    location: Line | None = None
    description: Notes | None = None
    add_guests: Guests = Field([], description="Email addresses of people or rooms")
    remove_guests: Guests = []  # noqa: RUF012


@dataclass(frozen=True)
class Plan:
    """A change to one event that has not been made yet."""

    calendars: Calendars
    provider: Provider
    calendar: Calendar
    old: Event  # For a new event, the same as `new`.
    new: Event
    outcome: Outcome | None = None  # If a whole series is edited.

    @property
    def exceptions(self) -> list[str]:
        """The series' exceptions in brief. At Google, they change without its ETag."""
        found = self.outcome.exceptions if self.outcome else []
        return sorted(f"{one.kind} {one.was} {one.old and one.old.start}" for one in found)

    @property
    def people(self) -> list[str]:
        """Everyone who could see the change."""
        everyone = [*self.old.others, *self.new.others, self.old.organizer]
        for one in self.outcome.exceptions if self.outcome else ():
            everyone += one.old.others if one.old else []
        return list(dict.fromkeys(filter(None, everyone)))


async def creating(args: Create, ctx: Context, token: str = "") -> Plan:
    calendars = Calendars(ctx.rt, ctx.zone)
    start, end = _times(args, None, ctx.zone)
    rule = times.parse_rule(args.repeat, start) if args.repeat else ""
    if rule:
        await asyncio.to_thread(_require_first, args, None, rule, start, end)
    provider = calendars.provider(args.account, to_change=True)
    calendar = await calendars.calendar(provider, args.calendar)
    name = f"{token}.ics" if provider.account.kind == "caldav" else token
    new = Event(
        Ref(provider.account.name, calendar.id, name),
        args.title,
        start,
        end,
        location=args.location,
        description=args.description,
        guests=tuple(map(Guest, dict.fromkeys(args.guests))),
        rule=rule,
        repeats=bool(rule),
        token=token,
    )
    return Plan(calendars, provider, calendar, new, new)


async def finding(args: Existing, ctx: Context) -> Plan:
    """Look up a call's event. `old` is what the call acts on, `new` the occurrence it named."""
    calendars, ref = Calendars(ctx.rt, ctx.zone), Ref.parse(args.ref)
    provider = calendars.provider(ref.account, to_change=True)
    try:
        calendar = await calendars.calendar(provider, ref.calendar)
    except ToolError as error:
        raise gone() if error.code == "unknown_calendar" else error from None
    if calendar.id != ref.calendar:
        raise gone()
    named = await opened(provider, ref)
    if named.repeats and not args.applies_to:
        advice = 'Set applies_to to "occurrence" or "series". Ask the person if it is not clear.'
        raise ToolError("repeats", "This event repeats.", advice).for_example(
            applies_to="occurrence"
        )
    if named.repeats and args.applies_to == "occurrence" and not named.ref.occurrence:
        advice = "List that day with the calendar tool, and use the ref shown there."
        raise ToolError("repeats", "This ref names the whole series.", advice).suggesting(
            "calendar", query=named.title[:100]
        )
    whole = args.applies_to == "series" and named.ref.occurrence
    old = await provider.get(named.ref.series) if whole else named
    return Plan(calendars, provider, calendar, old, named)


async def editing(args: Edit, ctx: Context) -> Plan:
    plan = await finding(args, ctx)
    old, named = plan.old, plan.new
    start, end = _times(args, named, ctx.zone)
    asked = start if named is not old and args.start else None
    if named is not old:
        start, end = await asyncio.to_thread(_series_times, args, old, named, start, end)
    rule = old.rule if start == old.start else times.moved_rule(old.rule, old.start, start)
    if args.repeat is not None:
        if old.ref.occurrence:
            raise UserError('Only a series has a rule. Set applies_to to "series".').retry_with(
                applies_to="series"
            )
        rule = times.parse_rule(args.repeat, start) if args.repeat else ""
    if rule and (rule != old.rule or start != old.start):
        try:
            await asyncio.to_thread(_require_first, args, old, rule, start, end)
        except ToolError:
            if asked and not await asyncio.to_thread(times.has, rule, start, asked):
                raise _not_an_occurrence(asked, old, ctx.zone) from None
            raise
    texts = args.model_dump(include={"title", "location", "description"}, exclude_none=True)
    new = replace(old, start=start, end=end, rule=rule, guests=_guests(args, old), **texts)
    if old.is_series:
        files, text = await plan.provider.files(), await plan.provider.series_file(old)
        outcome = await asyncio.to_thread(files.outcome, text, old, new, datetime.now(ctx.zone))
        plan = replace(plan, outcome=outcome)
        for one in outcome.exceptions if asked else ():
            if one.old and one.old.start == named.start != one.was:
                cause = "This occurrence was moved on its own, so it cannot move the series."
                advice = (
                    f'To move only it, set applies_to to "occurrence". {_use_series(old, ctx.zone)}'
                )
                raise ToolError("repeats", cause, advice).suggesting("calendar", ref=str(old.ref))
        if asked:
            at = moment(asked, ctx.zone)
            near = await asyncio.to_thread(
                files.between, {old.ref: outcome.file}, at, at + ONE_DAY, ""
            )
            if asked not in (event.start for event in near.events):
                raise _not_an_occurrence(asked, old, ctx.zone)
    if new == old and new.same_time(old):
        raise ToolError("no_change", "The event is already like that, so nothing was done.")
    return replace(plan, new=new)


def _require_first(
    args: Create | Edit, old: Event | None, rule: str, start: date, end: date
) -> None:
    """Refuse a series whose start breaks its own rule, as calendars disagree on it. This blocks.

    One that another program wrote like that may stay so.
    """
    first, day = times.first_start(rule, start), f"{start:%A %d %B %Y}"
    stays = old and old.rule and _date(old.start) == _date(start) and (first or not args.repeat)
    if first == start or (old and stays and not times.has(old.rule, old.start, old.start)):
        return
    if not first:
        cause = f"The rule {rule} has no date from {day} on, when the series would start."
        error = ToolError("invalid_arguments", cause, "Check the rule's days and its UNTIL.")
        if old and old.is_series and "UNTIL" in rule and not args.start:
            error.recovery_action += " To move it, give a `start`. To keep none of it, delete it."
            error.suggesting("delete_calendar_event", ref=str(old.ref), applies_to="series")
        raise error
    cause = f"The series would start on {day}, outside its rule {rule}."
    error = ToolError("invalid_arguments", cause, "Give a `start` and a `repeat` that agree.")
    if old and not args.repeat:
        raise error.for_example(repeat=times.fitted(rule, old.start, start))
    last = first + (end - start) - ONE_DAY * (not isinstance(first, datetime))
    when = {"start": first.isoformat(), "end": last.isoformat() if args.end else None}
    raise error.retry_with(**when, ref=old and str(old.ref))


def _not_an_occurrence(asked: date, series: Event, zone: ZoneInfo) -> ToolError:
    cause = f"Moved like that, the series would have nothing on {describe.time(asked, zone)}."
    how = "Give a `repeat` that has that day (BYMONTHDAY=-1 is a month's last day)."
    error = ToolError("repeats", cause, f"{how} {_use_series(series, zone)}")
    return error.suggesting("calendar", ref=str(series.ref))


def _use_series(series: Event, zone: ZoneInfo) -> str:
    return (
        f"To set the series' own time, use the ref {series.ref} with a new `start` for its first "
        f"occurrence, which is now {describe.time(series.start, zone)}."
    )


def _times(args: Create | Edit, old: Event | None, usual: ZoneInfo) -> tuple[date, date]:
    """Work out an event's start and end.

    Times are read in the asker's zone, but an event keeps its own zone unless one is named.
    """
    zone = zone_argument(args.timezone, usual)
    with example(start=f"{datetime.now(zone).date()}T09:00", end=None):
        start = old.start if old and not args.start else times.parse(args.start, zone)
    timed = isinstance(start, datetime)
    length = USUAL_LENGTH if timed else ONE_DAY
    if old and old.all_day != timed:
        length = _utc(old.end) - _utc(old.start)
    end = (_utc(start) if timed else start) + length
    last = end.astimezone(zone) if isinstance(end, datetime) else end - ONE_DAY
    with example(end=last.isoformat()):
        end = times.parse_end(args.end, zone) if args.end else end
        if isinstance(end, datetime) != timed:
            raise UserError("Give `start` and `end` both as dates, or both as times.")
        if args.end and _utc(end) <= _utc(start):
            raise UserError("The event would end before it starts. Check `end`.")
    if not (isinstance(start, datetime) and isinstance(end, datetime)):
        return start, end
    own = getattr(old.start, "tzinfo", zone) if old and not args.timezone else zone
    if str(own) == "UTC" and args.repeat and not (old and old.repeats):
        own = zone  # Many clients store single events in UTC, which has no summer time.
    return start.astimezone(own), end.astimezone(own)


def _series_times(
    args: Edit, old: Event, named: Event, start: date, end: date
) -> tuple[date, date]:
    """Move a series as its occurrence moves: by as many days, and to the same time of day.

    A monthly series goes to the same day of the month. This blocks.
    """
    if not (args.start or args.end or args.timezone):
        return old.start, old.end
    if args.start:
        was, by = _date(old.start), (_date(named.start), _date(start))
        days = [times.moved(was, *by, old.rule), times.moved(was, *by), was]
        firsts = [start + (day - _date(start)) for day in days]
        first = firsts[0]
        rule = (
            re.sub(r";COUNT=\d+", "", times.parse_rule(args.repeat, start)) if args.repeat else ""
        )
        if rule and times.has(rule, start, start):
            # A new rule may move only some of its days, or each by another amount.
            firsts += [firsts[1] + n * ONE_DAY for n in sorted(range(-16, 17), key=abs)]
            fitting = (one for one in firsts if all(times.has(rule, one, t) for t in (one, start)))
            first = next(fitting, first)
    elif isinstance(start, datetime) and isinstance(old.start, datetime):
        first = old.start.astimezone(start.tzinfo)
    else:
        first = old.start
    keeps_length = not args.end and isinstance(first, datetime) != old.all_day
    return first, first + (old.end - old.start if keeps_length else end - start)


def _guests(args: Edit, old: Event) -> tuple[Guest, ...]:
    known = [guest.address for guest in old.guests]
    if unknown := [address for address in args.remove_guests if address not in known]:
        error = ToolError("not_a_guest", f"{unknown[0]} is not a guest.", "Read the event first.")
        raise error.suggesting("calendar", ref=...)
    added = [Guest(address) for address in dict.fromkeys(args.add_guests) if address not in known]
    return (*(guest for guest in old.guests if guest.address not in args.remove_guests), *added)


def _utc(when: date) -> datetime:
    return moment(when, UTC).astimezone(UTC)


def _date(when: date) -> date:
    return moment(when, UTC).date()
