import pytest

from tests.standins.gmail import Gmail
from tests.standins.google import Google
from tests.standins.mail import Dovecot, Mail


@pytest.fixture(scope="session")
def dovecot():
    with Dovecot() as server:
        yield server


@pytest.fixture
async def mail(dovecot):
    async with Mail(dovecot) as servers:
        yield servers


@pytest.fixture
async def gmail():
    async with Gmail() as server:
        yield server
    assert not server.refusals


@pytest.fixture(params=["gmail", "mail"])
def provider(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def connected(start):
    """`await connected(provider)` gives a World with that provider's account, named `home`."""

    async def connected(provider, **options):
        options |= {"GOOGLE_API_URL": provider.url} if isinstance(provider, Google) else {}
        world = await start(**options)
        provider.connect(world, name="home")
        return world

    return connected
