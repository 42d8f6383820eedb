"""CalDAV: a handful of requests, on the HTTP client that Sayso already has."""

from __future__ import annotations

import asyncio
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta
from html import escape
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote, urlsplit
from xml.etree import ElementTree
from zoneinfo import ZoneInfo

from core.accounts import dav
from core.accounts.connected import Accounts
from core.accounts.google import segment
from core.accounts.logins import CaldavAccount
from core.formats.calendar.events import Event, Ref, stamp
from core.runtime import Runtime
from core.text import count
from core.tools import http
from core.toolsets.calendar.events import (
    Calendar,
    Found,
    Invitations,
    changed_meanwhile,
    gone,
)
from core.toolsets.calendar.providers import load_files
from core.types.results import ToolError

if TYPE_CHECKING:
    import httpx

    from core.toolsets.calendar.ical import Files

LOOK_BACK = timedelta(days=100)
_NAMESPACES = {"d": "DAV:", "c": "urn:ietf:params:xml:ns:caldav"}
_XMLNS = " ".join(f'xmlns:{short}="{name}"' for short, name in _NAMESPACES.items())
_CALENDARS = f"""<d:propfind {_XMLNS}><d:prop><d:resourcetype/><d:displayname/>
<d:current-user-privilege-set/><c:supported-calendar-component-set/></d:prop></d:propfind>"""
_EVENTS = f"""<c:calendar-query {_XMLNS}><d:prop><c:calendar-data/></d:prop><c:filter>
<c:comp-filter name="VCALENDAR"><c:comp-filter name="VEVENT">{{}}
</c:comp-filter></c:comp-filter></c:filter></c:calendar-query>"""
_NAMED = (
    f"<c:calendar-multiget {_XMLNS}><d:prop><c:calendar-data/></d:prop>{{}}</c:calendar-multiget>"
)
_WRITING = {f"{{DAV:}}{name}" for name in ("all", "write", "write-content", "bind")}


class _ServerFailed(ToolError):
    """The server was reached, and broke down over a search."""


class CaldavCalendars:
    def __init__(self, rt: Runtime, account: CaldavAccount, zone: ZoneInfo) -> None:
        self.account = account
        self._rt = rt
        self._zone = zone
        self._urls: dict[Calendar, str] = {}

    async def calendars(self) -> list[Calendar]:
        if not self._urls:
            site = urlsplit(self.account.url)
            for path, entry in await self._query("PROPFIND", self.account.url, _CALENDARS):
                if calendar := _calendar(path, entry):
                    # Whatever host the answer names, the password goes only to the account's.
                    self._urls[calendar] = f"{site.scheme}://{site.netloc}/{path.strip('/')}/"
        return sorted(self._urls, key=lambda calendar: (not calendar.writable, calendar.name))

    async def invitations(self) -> Invitations:
        features = (await self._request("OPTIONS", self.account.url)).headers.get("DAV", "")
        return "always" if "calendar-auto-schedule" in features else "never"

    async def between(self, calendar: str, start: datetime, end: datetime, words: str) -> Found:
        """Ask for the period, and then for all that is recent or still to come.

        Servers misplace some events, such as those after a change to "this and all later ones". The
        second answer has those too. A search for series alone takes Radicale many seconds.
        """
        near, gaps = await self._stored(calendar, f'start="{stamp(start)}" end="{stamp(end)}"')
        try:
            far, _ = await self._stored(calendar, f'start="{stamp(start - LOOK_BACK)}"')
        except ToolError as error:
            far = {}
            gaps.append(f"Events that the server misplaces may be missing. {error.message}")
        files, unasked = await self.files(), far.keys() - near.keys()
        found = await asyncio.to_thread(files.between, far | near, start, end, words, unasked)
        return Found(found.events, found.gaps + gaps)

    async def _stored(self, calendar: str, period: str) -> tuple[dict[Ref, str], list[str]]:
        """Get the files that the server places in a period, and say what it left out."""
        url, gaps = await self._url(calendar), []
        try:
            entries = await self._query("REPORT", url, _EVENTS.format(f"<c:time-range {period}/>"))
        except _ServerFailed:
            # One event whose dates the server cannot work out fails its whole search by time.
            entries = await self._query("REPORT", url, _EVENTS.format(""))
        texts = {path: _text(entry) for path, entry in entries if _name(path) != calendar}
        if lacking := [path for path, text in texts.items() if not text]:
            # Some servers answer a search with names alone.
            names = "".join(f"<d:href>{escape(path)}</d:href>" for path in lacking)
            with suppress(ToolError):  # They are counted below.
                named = await self._query("REPORT", url, _NAMED.format(names))
                texts |= {path: _text(entry) for path, entry in named}
        files = {Ref(self.account.name, calendar, _name(p)): t for p, t in texts.items() if t}
        if withheld := len({_name(path) for path in texts}) - len(files):
            gaps.append(f"The server did not hand over {count(withheld, 'event')}.")
        if any(" 507" in entry.findtext("d:status", "", _NAMESPACES) for _, entry in entries):
            gaps.append("The server cut its answer short. Use fewer days.")
        return files, gaps

    async def get(self, ref: Ref) -> Event:
        response = await self._request("GET", await self._url(ref.calendar, ref.event))
        text = response.content.decode(errors="replace")  # As in a search, so that both agree.
        event = await asyncio.to_thread((await self.files()).read, ref, text)
        return replace(event, etag=response.headers.get("ETag", ""))

    async def series_file(self, series: Event) -> str:
        return str(series.stored)

    async def create(self, new: Event, notify: bool) -> Event:
        content = await asyncio.to_thread((await self.files()).created, new)
        try:
            await self._put(new.ref, content, {"If-None-Match": "*"})
        except ToolError as error:
            if error.code != "conflict":
                raise
            return await self.get(new.ref)  # An earlier try arrived after all.
        return new

    async def update(self, old: Event, new: Event, notify: bool) -> None:
        content = await asyncio.to_thread((await self.files()).edited, old, new)
        await self._put(old.ref, content, _if_match(old))

    async def delete(self, old: Event, notify: bool) -> None:
        files = await self.files()
        if old.ref.occurrence and (rest := await asyncio.to_thread(files.without, old)):
            await self._put(old.ref, rest, _if_match(old))
        else:
            url = await self._url(old.ref.calendar, old.ref.event)
            await self._request("DELETE", url, headers=_if_match(old))

    async def files(self) -> Files:
        return await load_files((self.account.address or self.account.user).lower(), self._zone)

    async def _url(self, calendar: str, event: str = "") -> str:
        for known in await self.calendars():
            if known.id == calendar:
                return self._urls[known] + (segment(event) if event else "")
        raise gone()

    async def _put(self, ref: Ref, content: bytes, condition: dict[str, str]) -> None:
        headers = condition | {"Content-Type": "text/calendar; charset=utf-8"}
        url = await self._url(ref.calendar, ref.event)
        await self._request("PUT", url, content=content, headers=headers)

    async def _query(
        self, method: str, url: str, body: str
    ) -> list[tuple[str, ElementTree.Element]]:
        """Send a WebDAV query, and return the path and the XML of each entry in its answer."""
        headers = {"Depth": "1", "Content-Type": "application/xml; charset=utf-8"}
        try:
            answer = await self._request(method, url, content=body, headers=headers)
            tree = await asyncio.to_thread(dav.parse, answer.content)
        except (ToolError, ElementTree.ParseError) as error:
            if isinstance(error, ToolError) and error.code != "not_found":
                raise
            advice = f"If they have moved, an owner can run `{self.account.reconnect_command}`."
            raise ToolError("rejected", f"There are no calendars at {url}.", advice) from None
        return [
            (urlsplit(entry.findtext("d:href", "", _NAMESPACES).strip()).path, entry)
            for entry in tree.findall("d:response", _NAMESPACES)
        ]

    async def _request(self, method: str, url: str, **options: Any) -> httpx.Response:
        accounts, host = self._rt.shared(Accounts), str(urlsplit(url).hostname)
        await accounts.require_login(self.account)
        # Compressing proxies alter ETags, which then match nothing.
        options |= {"headers": {"Accept-Encoding": "identity"}} if method == "GET" else {}
        response = await dav.request(self._rt, self.account, host, method, url, **options)
        if response.is_success:
            return response
        status, words = response.status_code, dav.own_words(response)
        if status == 401:
            said = f", saying “{words}”" if words else ""
            raise await accounts.refused(self.account, f"the server refused the password{said}")
        if status == 412:
            raise changed_meanwhile()
        error = http.status_error(host, status, writes=http.is_write(method), reason=words)
        if status == 500 and method == "REPORT":
            raise _ServerFailed(error.code, error.message, error.recovery_action)
        raise gone() if error.code == "not_found" else error


def _if_match(old: Event) -> dict[str, str]:
    return {"If-Match": old.etag.removeprefix("W/") or "*"}


def _text(entry: ElementTree.Element) -> str:
    return entry.findtext(".//c:calendar-data", "", _NAMESPACES).strip()


def _name(path: str) -> str:
    return unquote(path.rstrip("/").rpartition("/")[2])


def _calendar(path: str, entry: ElementTree.Element) -> Calendar | None:
    holds = {kind.get("name") for kind in entry.findall(".//c:comp", _NAMESPACES)} or {"VEVENT"}
    if entry.find(".//d:resourcetype/c:calendar", _NAMESPACES) is None or "VEVENT" not in holds:
        return None
    rights = {right.tag for right in entry.findall(".//d:privilege/*", _NAMESPACES)}
    writable = not rights or bool(rights & _WRITING)
    name = entry.findtext(".//d:displayname", "", _NAMESPACES) or _name(path)
    return Calendar(_name(path), name, own=writable, writable=writable)
