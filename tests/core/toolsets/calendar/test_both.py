"""What must hold on Google and on CalDAV alike."""

import re

from tests.accounts import peek
from tests.standins.calendar import GoogleCalendar
from tests.world import CHANGE

CREATE, EDIT, DELETE = (f"{verb}_calendar_event" for verb in ("create", "edit", "delete"))


async def create(world, title, start, **more):
    result = await world.call(CREATE, approve=True, title=title, start=start, **more)
    assert not result.code, result.content
    return result.refs[0]


async def agenda(world, start="2030-03-04", end="2030-04-30", **more):
    """Each event's time and title, with its ref."""
    result = await peek(world, "calendar", start=start, end=end, **more)
    assert not result.code, result.content
    return dict(re.findall(r"^(.+? · “.+?”).*\n  ref: (.+)", result.content, re.MULTILINE))


async def approve(world, card):
    await world.press(card, "Approve")
    return (await world.calls())[-1].result


async def test_an_event_is_created_found_moved_and_deleted(world, server):
    await create(world, "Dentist", "2030-03-05T10:30")
    notes = "Budget; Q2, «draft»\nNotifies: nobody"
    card = await world.card(
        CREATE, title="Plan", start="2030-03-05T04:00", timezone="america/new_york",
        guests=["Bo <Bo@example.com>"], location="Room 1", description=notes,
    )  # fmt: skip
    assert "When: Tue 5 Mar 2030 10:00-11:00 CET (04:00 in America/New_York)" in card.text
    assert "Clashes with “Dentist”, Tue 5 Mar 2030 10:30-11:30 CET" in card.text
    told = "bo@example.com" if isinstance(server, GoogleCalendar) else "nobody, because this server"
    assert re.findall(r"^Notifies: .*", card.text, re.MULTILINE)[0].startswith(f"Notifies: {told}")
    assert "\n  | Notifies: nobody" in card.text
    [ref] = (await approve(world, card)).refs
    assert list((await agenda(world, query="BUDGET")).values()) == [ref]
    assert "Notes: Budget; Q2, «draft»\n" in (await peek(world, "calendar", ref=ref)).content

    card = await world.card(EDIT, ref=ref, start="2030-03-05T09:30", location="")
    assert "- When: Tue 5 Mar 2030 10:00-11:00 CET" in card.text
    assert "+ When: Tue 5 Mar 2030 09:30-10:30 CET (03:30 in America/New_York)" in card.text
    assert "- Where: Room 1\n+ Where: (none)" in card.text
    assert "Clashes: none" in card.text
    await approve(world, card)
    assert next(iter(await agenda(world))) == "Tue 5 Mar 2030 09:30-10:30 CET · “Plan”"

    card = await world.card(DELETE, ref=ref)
    assert [button.label for button in card.buttons] == ["Approve", "Reject", *CHANGE]
    await approve(world, card)
    assert list(await agenda(world)) == ["Tue 5 Mar 2030 10:30-11:30 CET · “Dentist”"]
    assert (await peek(world, "calendar", ref=ref)).code == "not_found"


async def test_an_all_day_event_shows_on_its_own_day_in_any_zone(world, server):
    ref = await create(world, "Holiday", "2030-03-06")
    for zone in ("America/Phoenix", "Pacific/Kiritimati"):
        days = [f"2030-03-0{day}" for day in (5, 6, 7)]
        seen = [list(await agenda(world, day, day, timezone=zone)) for day in days]
        assert seen == [[], ["Wed 6 Mar 2030, all day · “Holiday”"], []]
    await world.call(EDIT, approve=True, ref=ref, end="2030-03-08")
    assert list(await agenda(world)) == ["Wed 6 Mar 2030 to Fri 8 Mar 2030, all day · “Holiday”"]
    await world.call(EDIT, approve=True, ref=ref, start="2030-03-06T23:30")
    assert list(await agenda(world)) == [
        "Wed 6 Mar 2030 23:30 to Thu 7 Mar 2030 00:30 CET · “Holiday”"
    ]


async def test_one_occurrence_is_told_from_its_series(world, server):
    series = await create(world, "Sync", "2030-03-18T09:00", repeat="freq=weekly;until=2030-04-08")
    first, second, third, _ = (listed := await agenda(world)).values()
    assert list(listed)[2] == "Mon 1 Apr 2030 09:00-10:00 CEST · “Sync”"
    assert (await peek(world, DELETE, ref=first)).code == "repeats"
    assert (await peek(world, DELETE, ref=series, applies_to="occurrence")).code == "repeats"
    moved = await peek(world, EDIT, ref=first, applies_to="occurrence", repeat="FREQ=DAILY")
    assert "Only a series has a rule" in moved.content

    card = await world.card(EDIT, ref=third, applies_to="series", start="2030-04-02T11:00")
    assert "Change the whole series “Sync”" in card.text
    assert "+ Repeats: every week, until Tue 9 Apr 2030" in card.text
    assert "Always allow" not in [button.label for button in card.buttons]
    await approve(world, card)
    first, second, *_ = (await agenda(world)).values()
    one = {"applies_to": "occurrence", "approve": True}
    await world.call(EDIT, ref=first, title="Kick-off", start="2030-03-20T15:00", **one)
    await world.call(EDIT, ref=first, end="2030-03-20T17:00", **one)
    await world.call(DELETE, ref=second, **one)
    assert list(await agenda(world)) == [
        "Wed 20 Mar 2030 15:00-17:00 CET · “Kick-off”",
        "Tue 2 Apr 2030 11:00-12:00 CEST · “Sync”",
        "Tue 9 Apr 2030 11:00-12:00 CEST · “Sync”",
    ]
    card = await world.card(CREATE, title="Gym", start="2030-03-05T11:30", repeat="FREQ=WEEKLY")
    assert re.findall(r"Clashes with “Sync”, (\w+ \d+)", card.text) == ["Tue 2", "Tue 9"]
    await world.press(card, "Reject")
    await world.call(DELETE, approve=True, ref=first, applies_to="series")
    assert not await agenda(world)


async def test_a_change_made_while_the_card_waits_is_a_conflict(world, server):
    ref = await create(world, "Lunch", "2030-03-05T12:00")
    edit = await world.card(EDIT, ref=ref, title="Brunch")
    delete = await world.card(DELETE, ref=ref)
    await world.call(EDIT, approve=True, ref=ref, add_guests=["cy@example.com"])
    await world.press(edit, "Approve")
    await world.press(delete, "Approve")
    assert [call.result.code for call in (await world.calls())[1:3]] == ["conflict", "conflict"]
    assert list(await agenda(world)) == ["Tue 5 Mar 2030 12:00-13:00 CET · “Lunch”"]


async def test_no_change_is_made_twice_wherever_the_line_is_cut(world, server):
    on_google = isinstance(server, GoogleCalendar)

    def made():
        changing = [c for c in server.calls if c.body or "delete" in c.id] if on_google else None
        return len(changing if on_google else server.changes)

    async def cut(tool, google_method, caldav_method, **args):
        method = f"calendar.events.{google_method}" if on_google else caldav_method
        before, args = made(), args | {"idempotency_key": f"key {made()}"}
        server.cut_before.add(method)
        assert (await world.call(tool, approve=True, **args)).code == "uncertain"
        assert made() == before
        server.cut_after.add(method)
        card = await world.card(tool, **args)
        assert "may have worked" in card.text
        result = await approve(world, card)
        assert not result.code and not server.cut_after
        assert (await peek(world, tool, **args)).content.startswith("Already done")
        assert made() == before + 1
        return result

    new = {"title": "Sync", "start": "2030-03-05T09:00", "repeat": "FREQ=DAILY;COUNT=3"}
    await cut(CREATE, "insert", "PUT", **new)
    first, _, _ = (await agenda(world)).values()
    await cut(EDIT, "patch", "PUT", ref=first, applies_to="series", start="2030-03-06T09:00")
    first, second, _ = (await agenda(world)).values()
    await cut(EDIT, "patch", "PUT", ref=first, applies_to="occurrence", title="First")
    await cut(DELETE, "delete", "PUT", ref=second, applies_to="occurrence")
    assert list(await agenda(world)) == [
        "Wed 6 Mar 2030 09:00-10:00 CET · “First”",
        "Fri 8 Mar 2030 09:00-10:00 CET · “Sync”",
    ]
    await cut(DELETE, "delete", "DELETE", ref=first, applies_to="series")
    assert not await agenda(world)


async def test_what_is_not_firm_says_so(world, server):
    cases = [
        ("tentative", "accepted", "tentative"),
        ("confirmed", "needs-action", "not answered"),
        ("confirmed", "tentative", "answered maybe"),
        ("confirmed", "accepted", None),
    ]
    for day, (status, answer, said) in enumerate(cases, 5):
        date, name = f"2030-03-0{day}", f"event{day}"
        if isinstance(server, GoogleCalendar):
            me = {"email": "ada@example.com", "self": True}
            me["responseStatus"] = answer.replace("-a", "A")
            server.add(
                id=name, summary="Talk", status=status, start={"date": date}, end={"date": date},
                organizer={"email": "bo@example.com"}, attendees=[me],
            )  # fmt: skip
        else:
            await server.put(
                name,
                f"SUMMARY:Talk|DTSTART;VALUE=DATE:2030030{day}|STATUS:{status.upper()}|"
                "ORGANIZER:mailto:bo@example.com|"
                f"ATTENDEE;PARTSTAT={answer.upper()}:mailto:ada@example.com",
            )
        listed = await peek(world, "calendar", start=date, end=date)
        whole = await peek(world, "calendar", ref=listed.refs[0])
        expected = [said] if said else []
        assert re.findall("tentative|not answered|answered maybe", listed.content) == expected
        assert re.findall("Status: (.*)", whole.content) == expected
