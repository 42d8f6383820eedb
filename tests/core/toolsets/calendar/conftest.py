from datetime import UTC, datetime

import pytest

MONDAY = datetime(2030, 3, 4, 8, tzinfo=UTC)


@pytest.fixture
async def world(start, google, monkeypatch):
    """In Berlin, at 09:00 on a Monday four weeks before summer time. Nothing is connected yet."""
    monkeypatch.setattr("core.accounts.google.PAUSES", ())
    world = await start(GOOGLE_API_URL=google.url, SAYSO_TIMEZONE="Europe/Berlin")
    world.rt.screens.clear()  # As in `connected`.
    world.travel(MONDAY)
    return world


@pytest.fixture(params=["google", "radicale"])
def server(request, world):
    """Each provider in turn, connected."""
    server = request.getfixturevalue(request.param)
    server.connect(world)
    return server
