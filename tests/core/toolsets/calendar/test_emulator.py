"""The emulator lists, inserts and deletes events. It has no get or patch, and picks its own ids."""

import httpx

from tests.accounts import peek
from tests.standins.emulator import TOKEN, emulated_google


async def test_events_are_created_found_and_deleted_in_the_emulator(start, monkeypatch):
    async with emulated_google() as google, httpx.AsyncClient(trust_env=False) as client:
        forward = google._answer

        async def get_from_the_list(request, call, data):
            if call.id != "calendar.events.get":
                return await forward(request, call, data)
            url = f"{google.upstream}/calendar/v3/calendars/primary/events"
            listed = await client.get(url, headers={"Authorization": f"Bearer {TOKEN}"})
            return next(e for e in listed.json()["items"] if e["id"] == call.path["eventId"])

        monkeypatch.setattr(google, "_answer", get_from_the_list)
        world = await start(GOOGLE_API_URL=google.url, SAYSO_TIMEZONE="America/Phoenix")
        google.connect(world)
        args = {"title": "Plan", "start": "2030-03-06T18:00", "guests": ["bo@example.com"]}
        [ref] = (await world.call("create_calendar_event", approve=True, **args)).refs
        card = await world.card("create_calendar_event", title="Holiday", start="2030-03-06")
        assert "Clashes with “Plan”" in card.text
        await world.press(card, "Approve")

        wednesday = {"start": "2030-03-06", "end": "2030-03-06"}
        listed = (await peek(world, "calendar", **wednesday)).content.splitlines()
        assert listed[1] == "Wed 6 Mar 2030, all day · “Holiday”"
        assert listed[3] == "Wed 6 Mar 2030 18:00-19:00 MST · “Plan” · with bo@example.com"
        assert not (await peek(world, "calendar", start="2030-03-05", end="2030-03-05")).refs
        assert (await peek(world, "calendar", query="plan", **wednesday)).refs == (ref,)
        assert not (await world.call("delete_calendar_event", approve=True, ref=ref)).code
        assert len((await peek(world, "calendar", **wednesday)).refs) == 1
