"""Fixtures for the services behind `sayso connect`. Real servers start once for all tests."""

import contextlib

import pytest

from core.accounts import oauth
from core.agent.invocation import bind
from core.types.results import Result
from tests.standins.calendar import GoogleCalendar, Radicale, radicale_process
from tests.standins.drive import Drive
from tests.standins.gmail import Gmail
from tests.standins.google import Google
from tests.standins.mail import Dovecot, Mail


@contextlib.asynccontextmanager
async def least_scope(server, service):
    """It allows only what `sayso connect` asks for, and may not have refused any request."""
    async with server:
        server.scopes = oauth.scopes([service], read_only=False)
        yield server
    assert not server.refusals


@pytest.fixture
async def gmail():
    async with least_scope(Gmail(), "mail") as server:
        yield server


@pytest.fixture
async def google():
    async with least_scope(GoogleCalendar(), "calendar") as server:
        yield server


@pytest.fixture
async def drive():
    async with least_scope(Drive(), "drive") as server:
        yield server


@pytest.fixture(scope="session")
def dovecot():
    with Dovecot() as server:
        yield server


@pytest.fixture
async def mail(dovecot):
    async with Mail(dovecot) as servers:
        yield servers


@pytest.fixture(params=["gmail", "mail"])
def provider(request):
    """Each kind of mailbox in turn."""
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session")
def radicale_url(tmp_path_factory):
    with radicale_process(tmp_path_factory.mktemp("radicale")) as url:
        yield url


@pytest.fixture
async def radicale(radicale_url):
    async with Radicale(radicale_url) as server:
        yield server


@pytest.fixture
def connected(start):
    """`await connected(provider)` gives a World with that provider's account, named `home`."""

    async def connected(provider, name="home", **options):
        options |= {"GOOGLE_API_URL": provider.url} if isinstance(provider, Google) else {}
        world = await start(**options)
        provider.connect(world, name=name)
        if world.app:  # The status line is tested elsewhere, and is slow to draw.
            world.rt.screens.clear()
        return world

    return connected


async def peek(world, tool, **args):
    """Like `world.call` for a call that changes nothing: a read, or one refused before its card.

    Most of a call's cost is the chat around it. So only a World's first goes through the chat,
    and later ones borrow its run.
    """
    if not (earlier := await world.calls()):
        return await world.call(tool, **args)
    call = earlier[0].but(tool=tool, args=args, assessment=None, preview=None)
    invocation = await world.rt.store.run(bind, world.rt, call)
    assert invocation, "These arguments are refused at once. Use world.call."
    if not invocation.tool.policy.writes:
        return await invocation.run()
    verdict = await invocation.assess()
    refusal = verdict if isinstance(verdict, Result) else await invocation.preview()
    assert isinstance(refusal, Result), f"It raises a card: {refusal}"
    return refusal
