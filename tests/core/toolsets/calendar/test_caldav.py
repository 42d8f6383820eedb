"""Against real Radicale, with files as other clients write them."""

import re

import pytest

from core.accounts import logins
from core.accounts.discovery import discover
from core.errors import UserError
from tests.accounts import peek
from tests.standins.calendar import sabre_error

CREATE, EDIT, DELETE = (f"{verb}_calendar_event" for verb in ("create", "edit", "delete"))
BERLIN = "TZID=Europe/Berlin"


async def agenda(world):
    result = await peek(world, "calendar", end="2030-04-30")
    return re.findall(r"^(.+? · “.+?”)", result.content, re.MULTILINE)


async def test_adding_a_room_keeps_the_guests_and_every_other_field(world, radicale):
    radicale.connect(world)
    await radicale.put(
        "plan 1@x",
        "SUMMARY:Plan|DTSTART:20300305T090000Z|DURATION:PT45M|CATEGORIES:Money|X-CRM:7|"
        "ORGANIZER:mailto:ada@example.com|ATTENDEE;CN=Bo;PARTSTAT=ACCEPTED:MAILTO:Bo@example.com|"
        "BEGIN:VALARM|ACTION:DISPLAY|DESCRIPTION:Soon|TRIGGER:-PT10M|END:VALARM",
    )
    before = set((await radicale.everything()).splitlines())
    [ref] = (await peek(world, "calendar")).refs
    radicale.schedules = True
    args = {"ref": ref, "add_guests": ["oak@example.com"]}
    assert (await world.call(EDIT, notify=False, **args)).code == "must_notify"
    card = await world.card(EDIT, **args)
    assert "Notifies: bo@example.com, oak@example.com" in card.text
    await world.press(card, "Approve")
    after = set((await radicale.everything()).splitlines())
    assert [line for line in before - after if not line.startswith("DTSTAMP")] == []
    assert "ATTENDEE;PARTSTAT=NEEDS-ACTION;RSVP=TRUE:mailto:oak@example.com" in after
    await world.call(EDIT, approve=True, ref=ref, repeat="FREQ=MONTHLY")
    assert (await agenda(world))[1] == "Fri 5 Apr 2030 10:00-10:45 CEST · “Plan”"


async def test_a_series_that_moves_takes_its_exceptions_along(world, radicale):
    radicale.connect(world)

    def on(day, hour="09"):
        return f"DTSTART;{BERLIN}:2030{day}T{hour}0000|DURATION:PT1H"

    await radicale.put(
        "sync",
        f"SUMMARY:Sync|{on('0311')}|RRULE:FREQ=WEEKLY;UNTIL=20300408T070000Z|EXDATE:20300401T070000Z",
        f"SUMMARY:Retro|{on('0318')}|RECURRENCE-ID;{BERLIN}:20300318T090000",
        f"SUMMARY:Sync|{on('0326', '16')}|RECURRENCE-ID;{BERLIN}:20300325T090000",
    )
    args = {"ref": "dav:work/sync.ics", "applies_to": "series", "approve": True}
    await world.call(EDIT, start="2030-03-11T10:00", title="Weekly", **args)
    assert await agenda(world) == [
        "Mon 11 Mar 2030 10:00-11:00 CET · “Weekly”",
        "Mon 18 Mar 2030 10:00-11:00 CET · “Retro”",
        "Tue 26 Mar 2030 16:00-17:00 CET · “Weekly”",
        "Mon 8 Apr 2030 10:00-11:00 CEST · “Weekly”",
    ]
    await world.call(EDIT, repeat="", **args)
    assert await agenda(world) == ["Mon 11 Mar 2030 10:00-11:00 CET · “Weekly”"]


async def test_odd_events_are_read_or_reported(world, radicale):
    radicale.connect(world)
    await radicale.put("float", "SUMMARY:Floating|DTSTART:20300305T080000|DTEND:20300305T083000")
    await radicale.put("off", "SUMMARY:Off|DTSTART:20300305T080000Z|STATUS:CANCELLED")
    await radicale.put("born", "SUMMARY:Birthday|DTSTART;VALUE=DATE:19900306|RRULE:FREQ=YEARLY")
    await radicale.put(
        "flood", "SUMMARY:Flood|DTSTART:20300305T080000Z|RRULE:FREQ=MINUTELY;COUNT=9"
    )
    assert await agenda(world) == [
        "Tue 5 Mar 2030 08:00-08:30 CET · “Floating”",
        "Wed 6 Mar 2030, all day · “Birthday”",
    ]
    listed = await peek(world, "calendar")
    assert "1 event could not be read" in listed.content
    await world.call(DELETE, approve=True, ref=listed.refs[1], applies_to="occurrence")
    assert "EXDATE;VALUE=DATE:20300306" in await radicale.everything()


async def test_events_that_the_server_misplaces_are_listed_and_clash(world, radicale):
    radicale.connect(world)
    await radicale.put(
        "shifted",
        "SUMMARY:Shifted|DTSTART:20300305T090000Z|DURATION:PT1H|RRULE:FREQ=WEEKLY;COUNT=3",
        "SUMMARY:Shifted|RECURRENCE-ID;RANGE=THISANDFUTURE:20300312T090000Z|"
        "DTSTART:20300315T130000Z|DURATION:PT1H",
    )
    rule = "RRULE:FREQ=WEEKLY;BYDAY=FR;COUNT=2"
    await radicale.put("off-rule", f"SUMMARY:Last|DTSTART:20300311T150000Z|{rule}")
    await radicale.put("back", "SUMMARY:Backwards|DTSTART:20300322T170000Z|DTEND:20300301T170000Z")
    await radicale.put("flood", "DTSTART:20300305T080000Z|RRULE:FREQ=MINUTELY;COUNT=9")
    day = {"start": "2030-03-22", "end": "2030-03-22"}
    listed = (await peek(world, "calendar", **day)).content
    assert re.findall("“(.+)”", listed) == ["Shifted", "Last", "Backwards"]
    card = await world.card(CREATE, title="Plan", start="2030-03-22T14:00")
    assert "Clashes with “Shifted”" in card.text and "Not checked" not in card.text
    radicale.alter = lambda _, asked, *got: (
        (403, b"No") if re.search(b'start="\\w+"/', asked) else got
    )
    assert "misplaces may be missing" in (await peek(world, "calendar", **day)).content


async def test_a_move_takes_a_fixed_reminder_along_and_counts_as_a_change(world, radicale):
    radicale.connect(world)
    alarm = "BEGIN:VALARM|ACTION:DISPLAY|DESCRIPTION:Soon|TRIGGER{}|END:VALARM".format
    alarms = f"{alarm(';VALUE=DATE-TIME:20300305T080000Z')}|{alarm(':-PT5M')}"
    await radicale.put("a", f"DTSTART:20300305T090000Z|RRULE:FREQ=WEEKLY|{alarms}")
    series, first = "dav:work/a.ics", "dav:work/a.ics/20300305T090000Z"
    move = {"ref": first, "applies_to": "occurrence", "start": "2030-04-04T15:00"}
    await world.call(EDIT, approve=True, **move)
    for ref, when in {
        first: "Thu 4 Apr 2030 14:00 CEST",
        series: "Tue 5 Mar 2030 09:00 CET",
    }.items():
        opened = (await peek(world, "calendar", ref=ref)).content
        assert f"Reminders: at {when}, 5 minutes before the start" in opened
    await world.call(CREATE, approve=True, title="New", start="2030-03-06T10:00")
    assert sorted(re.findall(r"SEQUENCE:(\d+)", await radicale.everything())) == ["0", "1"]


async def test_text_stays_text_in_the_file(world, radicale):
    radicale.connect(world)
    notes = "C:\\temp\x00\r\nATTENDEE:mailto:eve@example.com\r\nEND:VEVENT"
    args = {"title": "A\nB", "start": "2030-03-05T10:00", "description": notes}
    [ref] = (await world.call(CREATE, approve=True, **args)).refs
    stored = await radicale.everything()
    assert "\nATTENDEE" not in stored and "\nTZID:Europe/Berlin" in stored
    read = await peek(world, "calendar", ref=ref)
    assert "Notes: C:\\temp\n  | ATTENDEE:mailto:eve@example.com\n  | END:VEVENT" in read.content


async def test_a_refused_password_is_reported_once(world, radicale):
    radicale.connect(world, password="no longer right")
    answers = [await world.ask("/run calendar {}") for _ in range(2)]
    assert [answer.count("run: sayso connect caldav --name dav") for answer in answers] == [2, 1]


async def test_a_change_between_the_last_read_and_the_write_is_a_conflict(world, radicale):
    radicale.connect(world)
    await radicale.put("plan", "SUMMARY:Plan|DTSTART:20300305T090000Z")
    card = await world.card(EDIT, ref="dav:work/plan.ics", title="Mine")
    request = radicale.client.request

    async def overtaken(method, path, **options):
        if method == "PUT":
            radicale.client.request = request
            await radicale.put("plan", "SUMMARY:Theirs|DTSTART:20300305T090000Z")
        return await request(method, path, **options)

    radicale.client.request = overtaken
    await world.press(card, "Approve")
    assert (await world.calls())[-1].result.code == "conflict"
    assert "SUMMARY:Theirs" in await radicale.everything()


async def test_a_server_that_wants_digest_works_and_is_quoted(world, radicale):
    radicale.connect(world, url=radicale.url)
    radicale.digest = True
    [account] = logins.load(world.home)
    with pytest.raises(UserError, match=r"refused the login \(Username or password was incorrect"):
        await discover(world.rt, account.but(password="wrong"))
    assert await discover(world.rt, account) == (account.but(url=f"{radicale.url}/ada/"), 1)
    radicale.connect(world)
    await world.call(CREATE, approve=True, title="Plan", start="2030-03-05T10:00")
    radicale.digest = False
    assert await agenda(world) == ["Tue 5 Mar 2030 10:00-11:00 CET · “Plan”"]
    assert radicale.changes == ["PUT"]
    for body, words in {
        sabre_error("Quota &amp; more"): "Quota & more",
        b'<error xmlns="DAV:"><need-privileges/></error>': "need-privileges",
        b"<!doctype html><title>Maintenance</title><p>": "Maintenance",
        b"Account\nlocked": "Account locked",
    }.items():
        radicale.alter = lambda *_, body=body: (403, body)
        assert f"403 Forbidden: {words}." in (await peek(world, "calendar")).content


async def test_an_event_that_trips_the_server_costs_only_itself(world, radicale):
    radicale.connect(world)
    await radicale.put("a", "SUMMARY:Plan|DTSTART:20300305T090000Z")
    await radicale.put("b", "SUMMARY:Odd one|DTSTART:20300306T090000Z")

    def stray_bytes(method, asked, status, body):
        return status, body.replace(b"Odd one", b"Odd\x0b&#1;caf\xe9")

    def fails_by_time(method, asked, status, body):
        return (500, sabre_error("Bad rule")) if b"time-range" in asked else (status, body)

    def names_alone(method, asked, status, body):
        hidden = rb"(?s)BEGIN:VCAL.*?END:VCALENDAR" if b"calendar-query" in asked else b"^$"
        return status, re.sub(hidden, b"", body)

    def withholds(method, asked, status, body):
        return status, re.sub(rb"BEGIN:VCAL[^<]*Odd one[^<]*", b"", body)

    for radicale.alter in (stray_bytes, fails_by_time, names_alone, withholds):
        listed = (await peek(world, "calendar")).content
        whole = radicale.alter is not withholds
        assert "“Plan”" in listed and ("“Odd" in listed) == whole
        assert ("did not hand over 1 event" in listed) != whole
