"""The card of a change to a series says what the calendar will hold."""

import random
import re
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from dateutil.rrule import rrulestr

from core.formats.calendar import describe
from tests.accounts import peek
from tests.core.toolsets.calendar.test_both import CREATE, DELETE, EDIT, agenda, approve, create
from tests.core.toolsets.calendar.test_exports import BERLIN, FILES, MARCH, REF, calendar
from tests.standins.calendar import GoogleCalendar

ONE = {"applies_to": "occurrence", "approve": True}


async def change(world, ref, **args):
    """Give the card and the starts that result, which must be those that the card foretold."""
    card = await world.card(EDIT, ref=ref, applies_to="series", **args)
    text = card.text
    assert not (result := await approve(world, card)).code, result.content
    starts = [line.partition("-")[0] for line in await agenda(world, end="2030-08-31")]
    foretold = re.search("Next: (.*)", text)[1]
    assert re.findall(r"\w+ \d+ \w+ 2030 [\d:]+", foretold) == starts[:5]
    return text, [start[4:].replace(" 2030", "") for start in starts]


async def test_exceptions_stay_on_the_days_that_a_series_keeps(world, server):
    series = await create(world, "Clean", "2030-03-04T13:00", repeat="FREQ=WEEKLY;BYDAY=MO,TH")
    refs = list((await agenda(world)).values())
    await world.call(EDIT, ref=refs[2], title="Windows", **ONE)
    await world.call(DELETE, ref=refs[3], **ONE)
    await world.call(EDIT, ref=refs[5], start="2030-03-22T16:00", **ONE)
    unclear = await peek(world, EDIT, ref=refs[5], applies_to="series", start="2030-03-22T17:00")
    assert "moved on its own" in unclear.content and f"use the ref {series} " in str(unclear)

    rule = "FREQ=WEEKLY;BYDAY=TU,TH"
    card, starts = await change(world, refs[0], start="2030-03-05T13:00", repeat=rule)
    assert starts[2:6] == ["12 Mar 13:00", "19 Mar 13:00", "22 Mar 16:00", "26 Mar 13:00"]
    assert "Still skipped: Thu 14 Mar 2030 13:00 CET\n" in card
    assert "Stays put: “Clean”, Fri 22 Mar 2030 16:00-17:00 CET, in place of Thu 21 Mar" in card
    assert "Moves along: “Windows”, Mon 11 Mar 2030 13:00-14:00 CET, to Tue 12 Mar" in card
    for server.resets, hour in ((False, 14), (False, 13), (True, 15)):
        _, starts = await change(world, series, start=f"2030-03-05T{hour}:00")
        assert starts[2:5] == [f"12 Mar {hour}:00", f"19 Mar {hour}:00", "22 Mar 16:00"]

    card, starts = await change(world, series, repeat=f"{rule};UNTIL=2030-03-15")
    assert "removed: “Clean”, Fri 22 Mar 2030 16:00-17:00 CET. The series will have nothing" in card
    assert ", and no more" in card and "answer again" not in card
    assert starts == ["5 Mar 15:00", "7 Mar 15:00", "12 Mar 15:00"]
    assert "Windows" in list(await agenda(world))[2]


async def test_a_card_says_what_a_new_rule_leaves_of_the_exceptions(world, server):
    series = await create(world, "Raj", "2030-03-04T14:00", repeat="FREQ=WEEKLY;BYDAY=MO,TH")
    refs = list((await agenda(world)).values())
    await world.call(DELETE, ref=refs[3], **ONE)
    await world.call(EDIT, ref=refs[5], start="2030-03-22T14:00", **ONE)
    for tool, args in ((EDIT, {"title": "Back", "applies_to": "occurrence"}), ("calendar", {})):
        refused = await peek(world, tool, ref=refs[3], **args)
        assert "is skipped: the series has nothing on Thu 14 Mar 2030 14:00" in refused.content
        assert "To have it back" in str(refused)
    card, starts = await change(world, series, repeat="FREQ=WEEKLY;BYDAY=MO,FR")
    assert starts[2:6] == ["11 Mar 14:00", "18 Mar 14:00", "22 Mar 14:00", "25 Mar 14:00"]
    assert "Still skipped: Fri 15 Mar" in card and "Clashes: none" in card
    card, starts = await change(world, series, start="2030-03-14T14:00", repeat="FREQ=WEEKLY")
    assert "Still skipped: Thu 14 Mar" in card and starts[:2] == ["21 Mar 14:00", "28 Mar 14:00"]
    await world.call(
        EDIT, ref=next(iter((await agenda(world)).values())), start="2030-03-23T14:30", **ONE
    )
    card, _ = await change(world, series, repeat="FREQ=WEEKLY;BYDAY=TH,SA")
    assert "Clashes with itself: Sat 23 Mar 2030 14:00-15:00 CET and Sat 23 Mar 2030 14:30" in card
    card, _ = await change(world, series, start="2030-03-16T14:00", repeat="FREQ=WEEKLY")
    assert "14:00 CET. The series will have nothing that day, and that week has Sat 16 Mar" in card
    assert "23 Mar 2030 14:30-15:30 CET. The series will have Sat 23 Mar 2030 14:00 CET\n" in card


async def test_a_card_names_a_past_exception_only_if_it_is_lost(world, server):
    series = await create(world, "Old", "2020-03-02T14:00", repeat="FREQ=WEEKLY;BYDAY=MO,TH")
    refs = list((await agenda(world, start="2020-03-01", end="2020-03-15")).values())
    for ref in refs[2:4]:
        await world.call(DELETE, ref=ref, **ONE)
    card = await world.card(EDIT, ref=series, applies_to="series", repeat="FREQ=WEEKLY")
    assert "Skip removed: Thu 12 Mar 2020" in card.text and "9 Mar 2020" not in card.text


async def test_a_monthly_series_moves_to_the_day_asked_for_or_says_why_not(world, server):
    await create(world, "Rent", "2030-04-01T13:00", repeat="FREQ=MONTHLY;UNTIL=2030-07-31")

    async def ref(index):
        return list((await agenda(world, end="2030-08-31")).values())[index]

    _, starts = await change(world, await ref(1), start="2030-04-30T13:00")
    assert starts == [f"30 {month} 13:00" for month in ("Mar", "Apr", "May", "Jun")]
    _, starts = await change(world, await ref(1), start="2030-05-01T13:00")
    assert starts == [f"1 {month} 13:00" for month in ("Apr", "May", "Jun", "Jul")]
    last = {"ref": await ref(1), "start": "2030-05-31T13:00"}
    refused = await peek(world, EDIT, applies_to="series", **last)
    assert "nothing on Fri 31 May 2030" in refused.content
    _, starts = await change(world, repeat="FREQ=MONTHLY;BYMONTHDAY=-1;COUNT=2", **last)
    assert starts == ["30 Apr 13:00", "31 May 13:00"]


async def test_a_series_keeps_its_rule_and_shows_its_dates(world, server):
    rule = "FREQ=WEEKLY;BYDAY=TU;UNTIL=2030-04-02"
    series = await create(world, "Club", "2030-03-05T19:00", repeat=rule, location="Court")
    refs = list((await agenda(world)).values())
    await world.call(DELETE, ref=refs[1], **ONE)
    await world.call(EDIT, ref=refs[2], title="Quiz", start="2030-03-23T10:00", **ONE)
    card, _ = await change(world, series, start="2030-03-06T19:00")
    assert "+ Repeats: every week on Wed, until Wed 3 Apr 2030" in card
    edit = {"title": "Night", "location": "Hall", "add_guests": ["bo@example.com"]}
    result = await world.call(EDIT, approve=True, ref=series, applies_to="series", **edit)
    assert "Keeps its own title: “Quiz”, Sat 23 Mar" in result.content
    listed = (await peek(world, "calendar", start="2030-03-23", end="2030-03-23")).content
    assert "“Quiz” · at Hall · with bo@example.com" in listed
    opened = (await peek(world, "calendar", ref=series)).content
    for text in (opened, (await world.card(DELETE, ref=series, applies_to="series")).text):
        assert "Not on: Wed 13 Mar 2030 19:00 CET\nNext: Wed 6 Mar 2030 19:00 CET; Sat 23" in text
        assert "Changed: “Quiz”, Sat 23 Mar 2030 10:00-11:00 CET, in place of Wed 20 Mar" in text


async def test_a_series_of_added_dates_shows_them_before_it_is_deleted(world, server):
    added = "RDATE:20300320T130000Z,20300403T120000Z"
    if isinstance(server, GoogleCalendar):
        when = {"dateTime": "2030-03-06T13:00:00Z", "timeZone": "UTC"}
        server.add(summary="League", start=when, end=when, recurrence=[added])
    else:
        await server.put("league", f"SUMMARY:League|DTSTART:20300306T130000Z|{added}")
    *_, ref = (await agenda(world)).values()
    card = await world.card(DELETE, ref=ref, applies_to="series")
    assert "Also on: Wed 20 Mar 2030 14:00 CET; Wed 3 Apr 2030 14:00 CEST" in card.text


async def test_a_series_moves_to_another_weekday_of_the_month(world, server):
    await create(world, "Board", "2030-04-02T19:00", repeat="FREQ=MONTHLY;BYDAY=1TU;COUNT=3")
    may = list((await agenda(world, end="2030-08-31")).values())[1]
    move, rule = {"start": "2030-05-02T19:00"}, "FREQ=MONTHLY;COUNT=3;BYDAY=1TH"
    card, starts = await change(world, may, repeat=rule, **move)
    assert "+ Repeats: every month on the first Thu, 3 times" in card
    assert starts == ["4 Apr 19:00", "2 May 19:00", "6 Jun 19:00"]
    series = may.rpartition("/")[0]
    refused = await peek(world, EDIT, ref=series, applies_to="series", start="2030-04-12T19:00")
    assert "FREQ=MONTHLY;COUNT=3;BYDAY=2FR" in str(refused)


async def test_a_start_and_a_rule_that_disagree_get_a_call_that_keeps_the_days(world, radicale):
    radicale.connect(world)
    series = await create(world, "Gym", "2030-03-04T09:00", repeat="FREQ=WEEKLY;BYDAY=MO,TH")
    rule, whole = "FREQ=WEEKLY;BYDAY=TU,TH", {"ref": series, "applies_to": "series"}
    new = {"title": "Trip", "start": "2030-03-04", "end": "2030-03-04", "repeat": rule}
    later = whole | {"ref": f"{series}/20300311T080000Z"}
    for tool, args, call in [
        (CREATE, new, f'start="2030-03-05", end="2030-03-05", repeat="{rule}")'),
        (EDIT, later | {"repeat": rule}, f'"{rule}", start="2030-03-05T09:00:00+01:00")'),
        (EDIT, later | {"repeat": rule}, f'(ref="{series}", '),
        (EDIT, whole | {"start": "2030-03-05T09:00"}, f'repeat="{rule}")'),
        (EDIT, later | {"repeat": f"{rule};UNTIL=2030-03-01"}, f'{DELETE}(ref="{series}", '),
    ]:
        assert call in (await peek(world, tool, **args)).recovery_action
    await world.call(DELETE, approve=True, **whole)

    monday = "DTSTART;TZID=Europe/Berlin:20300304T090000|DURATION:PT1H"
    await radicale.put("odd", f"SUMMARY:Odd|{monday}|RRULE:FREQ=WEEKLY;BYDAY=TU;COUNT=2")
    _, starts = await change(world, "dav:work/odd.ics/20300305T080000Z", start="2030-03-05T14:00")
    assert starts == ["4 Mar 14:00", "5 Mar 14:00", "12 Mar 14:00"]


async def test_google_keeps_a_changed_occurrence_whole(world, google):
    google.connect(world)
    guests = ["al@example.org", "bo@example.org"]
    series = await create(world, "Club", "2030-03-05T09:00", repeat="FREQ=WEEKLY", guests=guests)
    await world.call(EDIT, ref=list((await agenda(world)).values())[1], title="Final", **ONE)
    al = {"email": guests[0], "responseStatus": "declined", "optional": True, "additionalGuests": 2}
    own = {
        "visibility": "private", "colorId": "11", "guestsCanModify": True,
        "attachments": [{"fileUrl": "https://a.example/c"}],
        "conferenceData": {"conferenceId": "abc"}, "extendedProperties": {"shared": {"a": "b"}},
        "reminders": {"useDefault": False, "overrides": [{"method": "popup", "minutes": 5}]},
    }  # fmt: skip

    def final():
        live = (e for e in google.events.values() if e.get("status") != "cancelled")
        [event] = [e for e in live if e["summary"] == "Final"]
        return event

    final().update(own, attendees=[al, {"email": guests[1]}])
    for google.resets, hour, gone in ((False, 10, guests[1:]), (True, 11, [])):
        card, _ = await change(world, series, start=f"2030-03-05T{hour}:00", remove_guests=gone)
        assert "may have to answer again" in card
        assert final() == final() | own | {"attendees": [al]}
    opened = await peek(world, "calendar", ref=list((await agenda(world)).values())[1])
    assert "Guests: al@example.org (declined, optional, brings 2)" in opened.content


def test_times_rules_and_guests_are_put_in_words():
    def shown(lines):
        return describe.whole(FILES.read(REF, calendar(lines)), BERLIN)

    night = "DTSTART:20300330T190000Z|DTEND:20300331T013000Z|"
    text = shown(f"{night}ATTENDEE;ROLE=OPT-PARTICIPANT;X-NUM-GUESTS=1:mailto:al@example.org")
    assert "Sat 30 Mar 2030 20:00 CET to Sun 31 Mar 2030 03:30 CEST" in text
    assert "al@example.org (optional, brings 1)" in text
    for day, rule, words in [
        ("0131", "MONTHLY", "every month (months with no day 31 are left out), "),
        ("0131", "MONTHLY;BYMONTHDAY=-1", "every month on the last day, "),
        ("0229", "YEARLY", "every year (29 Feb is only in leap years), "),
        ("0328", "YEARLY;BYMONTH=3;BYDAY=-1SU", "every year on the last Sun in Mar, "),
        ("0301", "MONTHLY;BYDAY=MO,TU;BYSETPOS=1", "every month on the first of Mon, Tue, "),
        ("0213", "MONTHLY;BYDAY=FR;BYMONTHDAY=13", "FREQ=MONTHLY;BYDAY=FR;BYMONTHDAY=13"),
    ]:
        assert f"Repeats: {words}" in shown(f"DTSTART;VALUE=DATE:2032{day}|RRULE:FREQ={rule}")


async def test_google_says_when_it_did_only_part_of_a_change_or_search(world, google):
    google.connect(world)
    series = await create(world, "Café", "2030-03-05T09:00", repeat="FREQ=DAILY;COUNT=9")
    first, *_ = (await agenda(world)).values()
    await world.call(EDIT, ref=first, add_guests=["bo@example.com"], **ONE)
    card = await world.card(EDIT, ref=series, applies_to="series", start="2030-03-05T10:00")
    assert "Notifies: bo@example.com" in card.text
    google.cut_before.add("calendar.events.delete")
    assert "may not have followed" in (await approve(world, card)).content
    google.page = 1
    found = (await peek(world, "calendar", query="café", end="2030-03-13")).content
    assert "Only its first 8 events were read" in found
    found = (await peek(world, "calendar", query="bo@example.com", end="2030-03-13")).content
    assert found.startswith("2 events") and "accents may have to match" in found


def test_any_change_leaves_the_new_rule_with_the_exceptions_that_it_names():
    dice, end = random.Random(21), datetime(2031, 3, 1, tzinfo=BERLIN)
    rules = ["DAILY", "DAILY;INTERVAL=3", "WEEKLY", "WEEKLY;BYDAY=MO,TH", "WEEKLY;BYDAY=TU,TH"]
    rules += ["WEEKLY;BYDAY=MO,FR"]
    rules += ["WEEKLY;INTERVAL=2", "MONTHLY", "MONTHLY;BYDAY=1TU", "MONTHLY;BYMONTHDAY=-1"]

    def series(kind, start=None):
        rule = f"FREQ={kind};COUNT={dice.randint(4, 6)}"
        other = datetime(2030, 3, dice.randint(2, 31), dice.choice([9, 13]), tzinfo=BERLIN)
        return rule, list(rrulestr(rule, dtstart=start or other))

    def at(name, when):
        return f"{name}:{when.astimezone(UTC):%Y%m%dT%H%M%SZ}"

    for _ in range(200):
        rule, before = series(kind := dice.choice(rules))
        new_rule, after = series(
            dice.choice([kind, dice.choice(rules)]), dice.choice([None, None, before[0]])
        )
        if (rule, before) == (new_rule, after):
            continue
        skipped, renamed, moved = dice.sample(before, 3)
        own = moved + timedelta(hours=27)
        text = calendar(
            f"DTSTART;TZID=Europe/Berlin:{before[0]:%Y%m%dT%H%M%S}|RRULE:{rule}|"
            + at("EXDATE", skipped),
            f"SUMMARY:Own|{at('RECURRENCE-ID', renamed)}|{at('DTSTART', renamed)}",
            f"{at('RECURRENCE-ID', moved)}|{at('DTSTART', own)}",
            head="BEGIN:VTIMEZONE|TZID:Europe/Berlin|END:VTIMEZONE",
        )
        old = FILES.read(REF, text)
        new = replace(old, start=after[0], end=after[0], rule=new_rule)
        outcome = FILES.outcome(text, old, new, MARCH)
        places = {one.was: one.now for one in outcome.exceptions}
        assert places.keys() == {skipped, renamed, moved}
        if abs(after[0] - before[0]) >= timedelta(hours=12):
            days = {when.date(): when for when in after}
            assert all(now == days.get(was.date(), now) for was, now in places.items())
        step = abs(after[0].date() - before[0].date()).days
        if kind in ("WEEKLY", "MONTHLY", "MONTHLY;BYDAY=1TU") and f"={kind};C" in new_rule:
            period, small = ("%V", 1) if kind == "WEEKLY" else ("%m", 4)
            periods = {f"{when:{period}}": when for when in after}
            for was in (skipped, moved) if step > small else ():
                assert places[was] == periods.get(f"{was:{period}}")
            if step == 1 and kind == "WEEKLY":
                assert places[skipped] == dict(zip(before, after, strict=False)).get(skipped)
        right = [when for when in after if when not in (places[skipped], places[moved])]
        stored = FILES.between({REF: FILES.edited(old, new).decode()}, MARCH, end, "").events
        assert [e.start for e in stored] == sorted(right + [own] * bool(places[moved]))
        assert [e.start for e in stored if e.title] == list(filter(None, [places[renamed]]))
        assert outcome.coming == stored


async def test_an_event_is_found_without_its_accents_and_opened_whole(world, server):
    if on_google := isinstance(server, GoogleCalendar):
        server.add(
            summary="Inspeção", start={"date": "2030-03-05"}, end={"date": "2030-03-06"},
            organizer={"email": "rui@example.org", "displayName": "Rui"}, visibility="private",
            source={"url": "https://a.example/5"},
            attachments=[{"title": "list.pdf", "fileUrl": "https://a.example/c"}],
            reminders={"overrides": [{"minutes": 15}]},
            conferenceData={"entryPoints": [{"uri": "tel:123", "pin": "44"}]},
        )  # fmt: skip
    else:
        await server.put(
            "visit",
            "SUMMARY:Inspeção|DTSTART;VALUE=DATE:20300305|ORGANIZER;CN=Rui:mailto:rui@example.org|"
            "CLASS:PRIVATE|URL:https://a.example/5|ATTACH;FILENAME=list.pdf:https://a.example/c|"
            "CATEGORIES:Unpaid|COMMENT:Gate 44|LOCATION:Rua A|GEO:38.7;-9.1|DESCRIPTION:Keys|"
            "X-APPLE-STRUCTURED-LOCATION;X-TITLE=Rua A:geo:38.7|X-ALT-DESC:<p>Keys</p>|"
            "BEGIN:VALARM|ACTION:DISPLAY|DESCRIPTION:Soon|TRIGGER:-PT15M|END:VALARM",
        )
    [ref] = (await agenda(world, query="inspecao")).values()
    whole = (await peek(world, "calendar", ref=ref)).content.lower().splitlines()
    assert set(whole) >= {
        "organiser: rui <rui@example.org>",
        "privacy: private",
        "link: https://a.example/5",
        "attached: list.pdf (https://a.example/c)",
        "reminders: 15 minutes before the start",
        *(
            ["also join by: tel:123 pin 44"]
            if on_google
            else ["categories: unpaid", "comment: gate 44"]
        ),
    }
    if not on_google:
        await world.call(EDIT, approve=True, ref=ref, location="Avenida B", description="Pass")
        assert not re.search(r"Rua A|38\.7|Keys", await server.everything())
