from datetime import UTC, datetime

import pytest

from core.accounts import consent
from tests.standins.calendar import GoogleCalendar, Radicale, radicale_process

MONDAY = datetime(2030, 3, 4, 8, tzinfo=UTC)


@pytest.fixture(scope="session")
def radicale_url(tmp_path_factory):
    with radicale_process(tmp_path_factory.mktemp("radicale")) as url:
        yield url


@pytest.fixture
async def radicale(radicale_url):
    async with Radicale(radicale_url) as server:
        yield server


@pytest.fixture
async def google():
    async with GoogleCalendar() as server:
        server.scopes = consent.scopes(["calendar"], read_only=False)
        yield server
    assert not server.refusals


@pytest.fixture
async def world(start, google, monkeypatch):
    """In Berlin, at 09:00 on a Monday four weeks before summer time. Nothing is connected yet."""
    monkeypatch.setattr("core.accounts.google.PAUSES", ())
    world = await start(GOOGLE_API_URL=google.url, SAYSO_TIMEZONE="Europe/Berlin")
    world.travel(MONDAY)
    return world


@pytest.fixture(params=["google", "radicale"])
def server(request, world, google, radicale):
    """Each provider in turn, connected."""
    server = google if request.param == "google" else radicale
    server.connect(world)
    return server
