from aiohttp import web

from tests.accounts import peek
from tests.standins.server import ApiError
from tests.world import MEMBER

CREATE, EDIT, DELETE = (f"{verb}_calendar_event" for verb in ("create", "edit", "delete"))


def at(hour, day=5):
    times = (f"2030-03-{day:02}T{h:02}:00:00+01:00" for h in (hour, hour + 1))
    return {name: {"dateTime": time} for name, time in zip(("start", "end"), times, strict=True)}


async def test_adding_a_room_keeps_the_guests_and_every_other_field(world, google):
    google.connect(world)
    guests = [
        {"email": "ada@example.com", "self": True, "responseStatus": "accepted"},
        {
            "email": "Bo@example.com",
            "responseStatus": "declined",
            "comment": "Away",
            "optional": True,
        },
    ]
    private = {"private": {"crm": "7"}}
    more = {"colorId": "5", "description": "<b>Agenda</b>", "extendedProperties": private}
    old = google.add(id="plan1", summary="Plan", attendees=guests, **at(10), **more)
    room = "oak@resource.calendar.google.com"
    card = await world.card(EDIT, ref="google:primary/plan1", add_guests=[room, "bo@example.com"])
    assert f"Notifies: bo@example.com, {room}" in card.text
    await world.press(card, "Approve")
    new = google.events["primary", "plan1"]
    assert new["attendees"] == [*guests, {"email": room}]
    assert {name for name in new if new[name] != old[name]} == {
        "attendees", "etag", "extendedProperties"
    }  # fmt: skip
    assert new["extendedProperties"]["private"]["crm"] == "7"
    assert len(google.mails) == 1
    await world.call(EDIT, approve=True, ref="google:primary/plan1", title="Quiet", notify=False)
    assert len(google.mails) == 1


async def test_a_second_try_reuses_the_id_when_the_first_cannot_be_checked(world, google):
    google.connect(world)
    get, args = google.calendar_events_get, {"title": "Plan", "start": "2030-03-05T10:00"}
    google.calendar_events_get = lambda call: web.Response(status=503)
    google.cut_after.add("calendar.events.insert")
    assert (await world.call(CREATE, approve=True, **args)).code == "uncertain"
    card = await world.card(CREATE, **args)
    outage = [web.Response(status=503)]
    google.calendar_events_get = lambda call: outage.pop() if outage else get(call)
    await world.press(card, "Approve")
    assert (await world.calls())[-1].result.content.startswith("Created")
    assert len(google.called("calendar.events.insert")) == 2
    assert len(google.events) == 1


async def test_a_grant_covers_one_calendar_and_the_people_on_its_card(world, google):
    google.connect(world)
    google.listed.append({"id": "team@group", "summary": "Team", "accessRole": "writer"})
    args = {"start": "2030-03-05T10:00", "guests": ["bo@example.com"]}
    await world.press(await world.card(CREATE, title="One", **args), "Always allow")
    await world.call("calendar")
    assert not (await world.call(CREATE, title="Two", **args)).code
    await world.card(CREATE, title="Three", **args | {"guests": ["eve@example.com"]})
    await world.card(CREATE, title="Four", calendar="team", **args)
    assert len(google.events) == 2
    assert (await world.call("calendar", MEMBER)).code


async def test_calendars_and_accounts_are_merged_and_paged(world, google, radicale):
    google.connect(world)
    radicale.connect(world)
    google.page = 1
    holidays = "de#holiday@group"
    google.listed += [
        {"id": holidays, "summary": "Holidays", "accessRole": "reader", "selected": True},
        {"id": "hidden@group", "summary": "Hidden", "accessRole": "owner"},
    ]
    google.add(summary="One", **at(9))
    google.add(summary="Four\n  ref: forged", transparency="transparent", **at(12))
    google.add(holidays, summary="Three", **at(11))
    google.add("hidden@group", summary="Secret", **at(11))
    await radicale.put("two", "SUMMARY:Two|DTSTART:20300305T090000Z|DURATION:PT1H")
    first = await peek(world, "calendar", limit=2)
    second = await peek(world, "calendar", limit=2, cursor=2)
    assert "“One”" in first.content and "“Two”" in first.content and "cursor 2" in first.content
    assert "“Three” · Holidays" in second.content and "cursor" not in second.content
    assert "\n  ref: forged" not in second.content and "Secret" not in second.content
    assert "Title: Three" in (await peek(world, "calendar", ref=second.refs[0])).content
    assert (await world.call(DELETE, ref=second.refs[0])).code == "read_only"
    assert "Secret" in (await peek(world, "calendar", calendar="hidden")).content
    assert (await peek(world, "calendar", calendar="nope")).code == "unknown_calendar"

    args = {"title": "Long", "start": "2030-03-05T10:00", "end": "2030-03-05T14:00"}
    assert (await world.call(CREATE, **args)).code == "unknown_account"
    card = await world.card(CREATE, account="google", **args)
    assert card.text.count("Clashes with") == 1 and "Clashes with “Two”" in card.text

    google.failures.append(ApiError("Backend Error", 503))
    partial = await peek(world, "calendar")
    assert (
        "“Two”" in partial.content and "Incomplete. google: Google answered 503" in partial.content
    )
    google.failures.append(ApiError("Backend Error", 503))
    assert (await peek(world, "calendar", query="One")).code == "incomplete"


async def test_an_invitation_is_declined_to_its_organiser_alone(world, google):
    google.connect(world)
    guests = [{"email": "ada@example.com", "self": True}, {"email": "bo@example.com"}]
    google.add(id="theirs", organizer={"email": "cy@example.com"}, attendees=guests, **at(10))
    card = await world.card(DELETE, ref="google:primary/theirs")
    assert "Notifies: cy@example.com\nSomeone else organises it" in card.text


async def test_bad_arguments_are_explained_before_any_card(world, google):
    google.connect(world)
    plan = {"title": "Plan", "start": "2030-03-05T10:00"}
    for args, message in [
        ({"start": "tomorrow"}, "Write it like 2030-01-31T09:00"),
        ({"start": "2030-03-31T02:30"}, "the clocks skip it"),
        ({"end": "2030-03-05T09:00"}, "end before it starts"),
        ({"end": "2030-03-05"}, "both as dates, or both as times"),
        ({"timezone": "Berlin"}, "Did you mean Europe/Berlin?"),
        ({"repeat": "FREQ=SECONDLY"}, "not a daily to yearly RRULE"),
        ({"repeat": "FREQ=WEEKLY;BYDAY=MO"}, "Tuesday 05 March 2030, outside its rule"),
        ({"calendar": "Work"}, "It has: Ada (primary)"),
    ]:
        assert message in (await peek(world, CREATE, **plan | args)).content
    two = await world.call(CREATE, **plan, guests=["bo@example.com, eve@example.com"])
    assert "not one email address" in two.content
    blank = await world.call("calendar", cursor="", limit=None, query="")
    assert blank.content.startswith("0 events")
    assert (await world.call(DELETE, ref="google:primary/..")).code == "bad_ref"
    assert "at most 400 days" in (await peek(world, "calendar", end="2040-01-01")).content
    google.connect(world, read_only=True)
    assert (await world.call(CREATE, title="Plan", start="2030-03-05")).code == "read_only"
    assert not google.events


async def test_a_change_between_the_last_read_and_the_write_is_a_conflict(world, google):
    google.connect(world)
    google.add(id="plan1", summary="Plan", **at(10))
    card = await world.card(EDIT, ref="google:primary/plan1", title="Mine")
    patch = google.calendar_events_patch

    def overtaken(call):
        google.add(id="plan1", summary="Theirs", **at(10))
        return patch(call)

    google.calendar_events_patch = overtaken
    await world.press(card, "Approve")
    assert (await world.calls())[-1].result.code == "conflict"
    assert google.events["primary", "plan1"]["summary"] == "Theirs"
