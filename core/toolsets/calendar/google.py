"""Google Calendar."""

from contextlib import suppress
from datetime import date, datetime
from zoneinfo import ZoneInfo

from core.accounts.google import CALENDAR, Google, segment
from core.accounts.logins import GoogleAccount
from core.errors import UserError
from core.formats.calendar.events import ONE_DAY, Event, Guest, Ref
from core.records import Json
from core.runtime import Runtime
from core.text import one_line
from core.times import parse_zone
from core.toolsets.calendar.events import (
    MAX_EVENTS,
    Calendar,
    Found,
    Invitations,
    changed_meanwhile,
    gone,
    unread,
)
from core.types.results import ToolError

PAGE = 250
MAX_PAGES = 8  # A page may be short, or even empty.
_ODD = "its time is missing or out of range"
_TEXTS = {"title": "summary", "location": "location", "description": "description"}


class GoogleCalendars:
    def __init__(self, rt: Runtime, account: GoogleAccount, zone: ZoneInfo) -> None:
        self.account = account
        self._google = Google(rt, account)
        self._zone = zone

    async def calendars(self) -> list[Calendar]:
        url = f"{CALENDAR}/users/me/calendarList"
        listed = (await self._google.call("GET", url, params={"maxResults": PAGE})).get("items", [])
        return [
            Calendar(
                "primary" if item.get("primary") else item["id"],
                item.get("summaryOverride") or item.get("summary", ""),
                own=item.get("accessRole") == "owner",
                shown=bool(item.get("primary") or item.get("selected")),
                writable=item.get("accessRole") not in ("reader", "freeBusyReader"),
            )
            for item in sorted(listed, key=lambda item: not item.get("primary"))
        ]

    async def invitations(self) -> Invitations:
        return "optional"

    async def between(self, calendar: str, start: datetime, end: datetime, words: str) -> Found:
        params: Json = {"timeMin": start.isoformat(), "timeMax": end.isoformat()}
        params |= {"singleEvents": "true", "orderBy": "startTime", "maxResults": PAGE}
        params |= {"q": words} if words else {}
        found, broken = Found(), []
        for _ in range(MAX_PAGES):
            page = await self._google.call("GET", _events(calendar), params=params)
            items = [item for item in page.get("items", []) if item.get("status") != "cancelled"]
            for item in items:
                try:
                    found.events.append(self._event(calendar, item))
                except ToolError:
                    broken.append(f"“{one_line(item.get('summary', 'No title'), 80)}”: {_ODD}")
            found.gaps = unread(broken)
            if not page.get("nextPageToken"):
                return found
            if len(found.events) >= MAX_EVENTS:
                break
            params["pageToken"] = page["nextPageToken"]
        found.gaps.append(f"Only its first {len(found.events)} events were read. Use fewer days.")
        return found

    async def get(self, ref: Ref) -> Event:
        item = await self._send("GET", ref)
        if item.get("status") == "cancelled":
            raise gone()
        return self._event(ref.calendar, item)

    async def create(self, new: Event, notify: bool) -> Event:
        body = {"id": new.ref.event} | _body(None, new)
        try:
            url = _events(new.ref.calendar)
            made = await self._google.call("POST", url, json=body, params=_updates(notify))
        except ToolError as error:
            if error.code != "conflict":
                raise
            return await self.get(new.ref)  # An earlier try arrived after all.
        return self._event(new.ref.calendar, made)

    async def update(self, old: Event, new: Event, notify: bool) -> None:
        options = {"params": _updates(notify), "headers": {"If-Match": old.etag}}
        await self._send("PATCH", old.ref, json=_body(old, new), **options)

    async def delete(self, old: Event, notify: bool) -> None:
        await self._send("DELETE", old.ref, params=_updates(notify), headers={"If-Match": old.etag})

    async def _send(self, method: str, ref: Ref, **options: object) -> Json:
        name = ref.event + ref.occurrence if ref.occurrence[:1] in ("", "_") else ref.occurrence
        try:
            url = f"{_events(ref.calendar)}/{segment(name)}"
            return await self._google.call(method, url, **options)
        except ToolError as error:
            clearer = {"conflict": changed_meanwhile(), "not_found": gone()}
            raise clearer.get(error.code, error) from None

    def _event(self, calendar: str, item: Json) -> Event:
        series = item.get("recurringEventId") or item["id"]
        short = item["id"] == series or item["id"].startswith(f"{series}_")
        occurrence = item["id"].removeprefix(series) if short else item["id"]
        rules = [line for line in item.get("recurrence", []) if line.startswith("RRULE:")]
        organizer = item.get("organizer", {})
        try:
            start = self._when(item["start"])
            end = self._when(item.get("end") or item["start"])
        except (KeyError, ValueError, OverflowError):
            raise ToolError("unreadable", f"The event cannot be read: {_ODD}.") from None
        ways = item.get("conferenceData", {}).get("entryPoints", [])
        links = (way.get("uri", "") for way in ways if way.get("entryPointType") == "video")
        return Event(
            Ref(self.account.name, calendar, series, occurrence),
            item.get("summary", ""),
            start,
            end if isinstance(start, datetime) else max(end, start + ONE_DAY),
            location=item.get("location", ""),
            description=item.get("description", ""),
            guests=tuple(map(_guest, item.get("attendees", []))),
            organizer="" if organizer.get("self") else organizer.get("email", "").lower(),
            rule=rules[0].removeprefix("RRULE:") if rules else "",
            repeats=bool(occurrence or item.get("recurrence")),
            busy=item.get("transparency") != "transparent",
            tentative=item.get("status") == "tentative",
            call_link=item.get("hangoutLink") or next(links, ""),
            etag=item.get("etag", ""),
            token=_private(item).get("sayso", ""),
            doubts=("It has no set end.",) * bool(item.get("endTimeUnspecified")),
            stored=item,
        )

    def _when(self, given: Json) -> date:
        when = datetime.fromisoformat(given.get("dateTime") or given["date"])
        when = when.replace(year=min(max(when.year, 2), 9998))  # Leaves room for any zone.
        if not given.get("dateTime"):
            return when.date()
        zone = self._zone
        with suppress(UserError):  # Imported events have zones such as GMT+02:00.
            zone = parse_zone(given.get("timeZone") or zone.key)
        return when.replace(tzinfo=when.tzinfo or zone).astimezone(zone)


def _events(calendar: str) -> str:
    return f"{CALENDAR}/calendars/{segment(calendar)}/events"


def _updates(notify: bool) -> Json:
    return {"sendUpdates": "all" if notify else "none"}


def _private(item: Json) -> Json:
    private: Json = item.get("extendedProperties", {}).get("private", {})
    return private


def _guest(entry: Json) -> Guest:
    answer = entry.get("responseStatus", "").replace("needsAction", "")
    return Guest(
        entry.get("email", "").lower(),
        answer,
        bool(entry.get("self")),
        entry.get("displayName", ""),
    )


def _body(old: Event | None, new: Event) -> Json:
    """Build a request's body from the fields that change.

    A patch replaces whole lists, so a list that changes is sent with its other entries.
    """
    stored = old.stored if old else {}
    body: Json = {"extendedProperties": {"private": _private(stored) | {"sayso": new.token}}}
    for ours, theirs in _TEXTS.items():
        if getattr(new, ours) != getattr(old, ours, ""):
            body[theirs] = getattr(new, ours)
    # A series needs a zone, which a single event may lack.
    if not old or not old.same_time(new) or old.rule != new.rule:
        blank = dict.fromkeys(("date", "dateTime", "timeZone")) if old else {}
        body |= {"start": blank | _time(new.start), "end": blank | _time(new.end)}
    if new.rule != (old.rule if old else ""):
        kept = [line for line in stored.get("recurrence", []) if not line.startswith("RRULE:")]
        body["recurrence"] = [f"RRULE:{new.rule}", *kept] if new.rule else []
    if new.guests != (old.guests if old else ()):
        if stored.get("attendeesOmitted"):
            raise ToolError("forbidden", "Google hides some of the guests, who would be lost.")
        known = {_guest(entry): entry for entry in stored.get("attendees", [])}
        body["attendees"] = [known.get(guest, {"email": guest.address}) for guest in new.guests]
    return body


def _time(when: date) -> Json:
    if isinstance(when, datetime):
        return {"dateTime": when.isoformat(), "timeZone": str(when.tzinfo)}
    return {"date": when.isoformat()}
