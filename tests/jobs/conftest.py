import pytest

from tests.jobs.rig import FRIDAY


@pytest.fixture
async def world(start, monkeypatch):
    """At 08:00 UTC on a Friday."""
    monkeypatch.setattr("core.models.client.RETRY_WAITS", ())
    world = await start()
    world.travel(FRIDAY)
    return world
