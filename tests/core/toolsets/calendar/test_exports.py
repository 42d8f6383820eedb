"""Events as other programs write them: on a server, in a file and in a mail."""

import random
import re
from dataclasses import replace
from datetime import datetime, timedelta
from email.message import EmailMessage
from io import BytesIO
from zoneinfo import ZoneInfo

import icalendar
import pytest

from core.files import agendas
from core.formats.calendar import describe
from core.formats.calendar.events import Ref
from core.toolsets.calendar.ical import Files
from core.types.results import ToolError
from tests.accounts import peek
from tests.standins.server import Upload

BERLIN = ZoneInfo("Europe/Berlin")
MARCH, MAY = (datetime(2030, month, 1, tzinfo=BERLIN) for month in (3, 5))
FILES, REF = Files("ada@example.com", BERLIN), Ref("dav", "work", "a.ics")
NINE = "DTSTART;TZID=Europe/Berlin:20300325T090000|DURATION:PT1H"
TWICE = f"{NINE}|RRULE:FREQ=WEEKLY;COUNT=2"


def calendar(*events, head=""):
    inner = "".join(f"BEGIN:VEVENT|UID:1|{event}|END:VEVENT|" for event in events)
    return f"BEGIN:VCALENDAR|{head}|{inner}END:VCALENDAR|".replace("|", "\r\n")


def outlook_zone(name, winter, summer):
    return (
        f"BEGIN:VTIMEZONE|TZID:{name}|BEGIN:STANDARD|DTSTART:16010101T020000|TZOFFSETFROM:{summer}|"
        f"TZOFFSETTO:{winter}|RRULE:FREQ=YEARLY;BYDAY=1SU;BYMONTH=11|END:STANDARD|BEGIN:DAYLIGHT|"
        f"DTSTART:16010101T020000|TZOFFSETFROM:{winter}|TZOFFSETTO:{summer}|"
        "RRULE:FREQ=YEARLY;BYDAY=2SU;BYMONTH=3|END:DAYLIGHT|END:VTIMEZONE"
    )


def listed(text):
    found = FILES.between({REF: text}, MARCH, MAY, "")
    assert not found.gaps
    return found.events


def times(text):
    """Each event's time, with a ? if there is doubt. Opening it must give the same."""
    events = listed(text)
    assert [FILES.read(event.ref, text) for event in events] == events
    spans = (describe.span(event, BERLIN) + "?" * bool(event.doubts) for event in events)
    return [re.sub(r"^... | 2030| CES?T|, all day", "", span) for span in spans]


CUSTOM = "DTSTART;TZID=Customized Time Zone:20300305T090000|RRULE:FREQ=WEEKLY;COUNT=2"
ONWARD = calendar(
    f"{NINE}|RRULE:FREQ=WEEKLY;COUNT=4",
    "RECURRENCE-ID;RANGE=THISANDFUTURE:20300401T070000Z|DTSTART:20300404T120000Z|DURATION:PT2H",
)
# fmt: off
# ruff: noqa: E501
EXPORTS = [
    (calendar(f"{NINE}|RRULE:|EXDATE:|RDATE:|EXDATE;VALUE=DATE:"), "25 Mar 09:00-10:00"),
    (calendar(f"{NINE}|RRULE:freq=weekly;BYDAY=MO, TU;COUNT=2;"), "25 Mar 09:00-10:00", "26 Mar 09:00-10:00"),
    (calendar(f"{NINE}|RRULE:FREQ=WEEKLY;UNTIL=20300401"), "25 Mar 09:00-10:00", "1 Apr 09:00-10:00"),
    (calendar(f"{TWICE}|EXDATE:20300325T090000,"), "1 Apr 09:00-10:00"),
    (calendar(f"{TWICE}|EXDATE;VALUE=DATE:20300401"), "25 Mar 09:00-10:00"),
    (calendar(f"{TWICE}|EXRULE:FREQ=MONTHLY;BYMONTHDAY=1"), "25 Mar 09:00-10:00"),
    (calendar(f"{TWICE}|EXDATE:soon,20300325T080000Z"), "1 Apr 09:00-10:00?"),
    (calendar(f"{NINE}|RDATE;VALUE=PERIOD:20300402T100000Z/PT3H"), "25 Mar 09:00-10:00", "2 Apr 12:00-15:00"),
    (calendar(f"{NINE}|RRULE:FREQ=HOURLY;COUNT=3|EXDATE:20300325T090000Z"), "25 Mar 09:00-10:00", "25 Mar 11:00-12:00"),
    (calendar(f"{NINE}|RRULE:FREQ=DAILY;BYMONTH=2;BYMONTHDAY=30"), "25 Mar 09:00-10:00"),
    (calendar("DTSTART:20300305T090000", head="X-WR-TIMEZONE:America/New_York"), "5 Mar 15:00-15:00"),
    (calendar("DTSTART:20300305T090000|RRULE:FREQ=WEEKLY;COUNT=2", head="X-WR-TIMEZONE:America/New_York"), "5 Mar 15:00-15:00", "12 Mar 14:00-14:00"),
    (calendar(CUSTOM, head=outlook_zone("Customized Time Zone", "-0500", "-0400")), "5 Mar 15:00-15:00", "12 Mar 14:00-14:00"),
    (calendar(CUSTOM, head=outlook_zone("Customized Time Zone", "-0800", "-0700")), "5 Mar 18:00-18:00", "12 Mar 17:00-17:00"),
    (calendar(CUSTOM), "5 Mar 09:00-09:00?", "12 Mar 09:00-09:00?"),
    (calendar("DTSTART;TZID=(UTC-05:00) Eastern Time (US & Canada):20300405T090000"), "5 Apr 15:00-15:00?"),
    (calendar("DTSTART;TZID=/mozilla.org/20070129_1/Asia/Tokyo:20300305T090000"), "5 Mar 01:00-01:00"),
    (calendar("DTSTART;TZID=GMT+0530:2030-03-05T09:00:00"), "5 Mar 04:30-04:30"),
    (calendar("DTSTART| ;VALUE=DATE| :20300305|DTEND:20300305"), "5 Mar"),
    (calendar("DTSTART;TZID=Asia/Tokyo;VALUE=DATE:20300305"), "5 Mar"),
    (calendar("DTSTART;TZID=Tokyo Standard Time:20300305T000000|DURATION:P1D|RRULE:FREQ=DAILY;COUNT=2|X-MICROSOFT-CDO-ALLDAYEVENT:TRUE"), "5 Mar", "6 Mar"),
    (calendar("DTSTART;VALUE=DATE:20300305|RRULE:FREQ=WEEKLY;UNTIL=20300311T230000Z", "RECURRENCE-ID;TZID=W. Europe Standard Time:20300305T000000|DTSTART;VALUE=DATE:20300307"), "7 Mar", "12 Mar"),
    (calendar("DTSTART;VALUE=DATE:16040306|RRULE:FREQ=YEARLY;UNTIL=99991231T235959Z"), "6 Mar"),
    (calendar("DTSTART:20300305T090000Z|DTEND:20300305T080000Z"), "5 Mar 10:00-10:00?"),
    (calendar("DTSTART;TZID=Europe/Berlin:20300331T010000|DURATION:PT2H"), "31 Mar 01:00-04:00"),
    (calendar(TWICE, "RECURRENCE-ID:20300401T070000Z|STATUS:CANCELLED"), "25 Mar 09:00-10:00"),
    (calendar(TWICE, "RECURRENCE-ID:20300401T070000Z|DTSTART:soon"), "25 Mar 09:00-10:00?", "1 Apr 09:00-10:00?"),
    (calendar(f"{TWICE}|EXDATE:20300325T080000Z", "SEQUENCE:2|RECURRENCE-ID:20300401T070000Z|DTSTART:20300402T120000Z", "SEQUENCE:1|RECURRENCE-ID:20300401T070000Z|DTSTART:20300403T120000Z"), "2 Apr 14:00-14:00"),
    (calendar("RECURRENCE-ID:20300401T070000Z|DTSTART:20300402T120000Z"), "2 Apr 14:00-14:00"),
    (ONWARD, "25 Mar 09:00-10:00", "4 Apr 14:00-16:00", "11 Apr 14:00-16:00", "18 Apr 14:00-16:00"),
]
# fmt: on


def test_each_event_is_listed_and_opened_at_its_time_or_marked_unsure():
    assert [times(text) for text, *_ in EXPORTS] == [right for _, *right in EXPORTS]


def test_changing_or_deleting_one_occurrence_leaves_the_others():
    for text in (text for text, *_ in EXPORTS if "soon" not in text):
        for event in (event for event in listed(text) if event.ref.occurrence):
            old, before = FILES.read(event.ref, text), listed(text)
            edited = FILES.edited(old, replace(old, title="New"))
            assert listed(edited.decode()) == [
                replace(e, title="New") if e == old else e for e in before
            ]
            rest = FILES.without(old)
            assert (listed(rest.decode()) if rest else []) == [e for e in before if e != old]


def test_a_series_in_a_zone_of_its_own_keeps_it_when_it_moves():
    text = calendar(CUSTOM, head=outlook_zone("Customized Time Zone", "-0500", "-0400"))
    old, hour = FILES.read(REF, text), timedelta(hours=1)
    moved = FILES.edited(old, replace(old, start=old.start + hour, end=old.end + hour))
    assert times(moved.decode()) == ["5 Mar 16:00-16:00", "12 Mar 15:00-15:00"]
    [event] = icalendar.Calendar.from_ical(moved).events
    assert event["DTSTART"].params["TZID"] == "Customized Time Zone"


def test_people_notes_and_links_are_found_where_programs_put_them():
    [event] = listed(
        calendar(
            f"{NINE}|SUMMARY;ENCODING=QUOTED-PRINTABLE:Gr=C3=BC=|=C3=9Fe|LOCATION:Hall|Floor: 2|"
            "ATTENDEE;EMAIL=Ada@example.com;PARTSTAT=DECLINED:/123/principal/|"
            'ATTENDEE;CN="Berg, Bo";RSVP:invalid:nomail|X-MICROSOFT-CDO-BUSYSTATUS:FREE|'
            "X-ALT-DESC;FMTTYPE=text/html:<p>Bring &amp\\; buy</p>|"
            "X-GOOGLE-CONFERENCE:https://meet.example/a"
        )
    )
    assert (event.title, event.location) == ("Grüße", "Hall\nFloor: 2")
    assert (event.declined, event.others, event.busy) == (True, ["Berg, Bo"], False)
    assert (event.description, event.call_link) == ("Bring & buy", "https://meet.example/a")


def test_no_damage_to_one_event_costs_another():
    dice, good = random.Random(1), calendar(f"{NINE}|SUMMARY:Good")
    odd = ["", "0", "-1", "9999", "0001", "99991231T235959Z", '"', ";", ":", ",", "/", "\r\n", "²"]
    for _ in range(80):
        pieces = re.split(r"(\d{4}|\W)", dice.choice(EXPORTS)[0])
        for _ in range(2):
            pieces[dice.randrange(len(pieces))] = dice.choice(odd)
        text = "".join(pieces)
        found = FILES.between({REF: text, replace(REF, event="b"): good}, MARCH, MAY, "")
        assert any("Good" in describe.whole(event, BERLIN) for event in found.events[::-1])
        assert all(describe.brief(event, BERLIN, "") for event in found.events)
        assert "Title: Good" in "\n".join(
            agendas.lines(BytesIO(f"{text}\n{good}".encode()), "", MAY)
        )


async def test_an_odd_event_at_google_costs_only_itself(world, google):
    google.connect(world)
    start = {"dateTime": "2030-03-05T09:00:00Z"}
    items = [{"id": "a", "summary": "Odd"}, {"id": "b", "summary": "Plan", "start": start}]
    google.calendar_events_list = lambda call: {"items": items}
    said = (await peek(world, "calendar")).content
    assert "10:00-10:00 CET · “Plan”" in said and "1 event could not be read (“Odd”" in said


INVITATION = calendar(
    "SUMMARY:Budget review|DTSTART;TZID=Pacific Standard Time:20300305T090000|DURATION:PT1H|"
    "RRULE:FREQ=WEEKLY;BYDAY=TU;COUNT=3|EXDATE;TZID=Pacific Standard Time:20300312T090000|"
    "ORGANIZER;CN=Bo Berg:mailto:bo@example.com",
    head="METHOD:REQUEST|" + outlook_zone("Pacific Standard Time", "-0800", "-0700"),
)
ANSWER = (
    'ATTENDEE;X-RESPONSE-COMMENT="Away: till 4":mailto:bo@example.com|COMMENT:Sorry|'
    "X-MS-OLDSTART:20300325T110000Z"
)
AS_READ = """[This is an invitation, with 1 event.]

Title: Budget review
When: Tue 5 Mar 2030 18:00-19:00 CET (09:00 in Pacific Standard Time)
Repeats: every week on Tue, 3 times
Organiser: Bo Berg <bo@example.com>
Not on: Tue 12 Mar 2030 17:00 CET
Next: Tue 5 Mar 2030 18:00 CET; Tue 19 Mar 2030 17:00 CET"""


@pytest.mark.parametrize(
    ("data", "said"),
    [
        (
            INVITATION.replace("REQUEST", "CANCEL").encode("utf-16"),
            "cancellation.*Status: cancelled",
        ),
        (calendar("DTSTART:20300305|STATUS:TENTATIVE").encode(), "all day\nStatus: tentative$"),
        (INVITATION[:-30].encode(), "file breaks off"),
        (INVITATION.replace("Budget", "Bü").encode().replace(b"\xbc", b"\r\n \xbc"), "Bü review"),
        (calendar("DTSTART:20300305T090000").encode(), "09:00-09:00, local time"),
        (calendar("SUMMARY:Odd|DTSTART:soon").encode(), r"as written.*Odd.*soon \(not understood"),
        (
            calendar("SUMMARY:Old|DTSTART:20290101", "SUMMARY:New|DTSTART:20310101").encode(),
            "2 events, the coming ones first.*New.*Old",
        ),
        (
            calendar(head="BEGIN:VTODO|SUMMARY:Pay|DUE:20300305T090000Z|END:VTODO").encode(),
            r"\[Task\]\nSUMMARY: Pay\nDUE: Tue 5 Mar 2030 10:00 CET",
        ),
        (
            INVITATION.replace("0305T09", "0305T20").encode(),
            r"When: Wed 6 .*\(Tue 20:00 in Pac.*on Tue, 3 times \(these are the days in Pacific",
        ),
        (
            re.sub(r"[^\r\n]+", "\x1b[1;32m\\g<0>\x1b[0m", INVITATION).encode(),
            f"^{re.escape(AS_READ)}$",
        ),
        (
            calendar("UID:a|LOCATION Room 4|DTSTART:20300305|> DTEND:20300309").encode(),
            "2 lines could not be read.*“LOCATION Room 4”, “> DTEND:20300309”",
        ),
        (
            calendar(f"{NINE}|{ANSWER}|X-MS-OLDEND:20300325T120000Z").encode(),
            "Start before the proposal: Mon 25 Mar 2030 12:00 CET\nEnd before .* 13:00 CET\n"
            "Comment: Sorry, bo@example.com: Away: till 4",
        ),
        (calendar(ANSWER).encode(), "Away: till 4.*Sorry.*OLDSTART: Mon 25 Mar 2030 12:00 CET"),
    ],
    ids=range(13),
)
def test_a_file_says_what_it_is(data, said):
    assert re.search(said, "\n".join(agendas.lines(BytesIO(data), "a.ics", MARCH)), re.DOTALL)


async def test_an_invitation_reads_the_same_in_a_chat_a_file_and_a_mail(world, mail):
    (world.workspace / "a.ics").write_text(INVITATION)
    assert (await world.call("read_file", path="a.ics", view="raw")).content.endswith(AS_READ)
    assert "DTSTART" in (await peek(world, "read_file", path="a.ics", encoding="utf-8")).content
    await world.say("When is it?", document=Upload("invite", INVITATION.encode()))
    assert AS_READ in world.model.requests[-1].last_user_text
    message = EmailMessage()
    message.set_content("See you there")
    message.add_alternative(INVITATION, subtype="calendar")  # As Outlook sends it.
    mail.connect(world)
    mail.receive(message.as_bytes())
    [ref] = (await peek(world, "emails")).refs
    read = (await peek(world, "read_email", ref=ref)).content
    assert AS_READ in read and read.endswith("See you there")


def test_events_that_share_a_file_are_listed_and_none_is_changed_in_anothers_place():
    text = calendar(f"{NINE}|SUMMARY:Dentist", "DTSTART:20300402T100000Z|SUMMARY:Lunch")
    assert [event.title for event in listed(text)] == ["Dentist", "Lunch"]
    with pytest.raises(ToolError, match="its file holds several events"):
        FILES.read(REF, text)
