import socket

import pytest
import respx

from core.toolsets.web import ssrf


@pytest.fixture
def names(monkeypatch):
    """A resolver that knows these names, and numbers. A list of lists answers in turn."""
    known = {"example.com": ["93.184.216.34"], "other.org": ["151.101.1.1"]}

    async def resolve(host):
        if host in known:
            answer = known[host]
            return answer.pop(0) if isinstance(answer[0], list) else answer
        return [e[4][0] for e in socket.getaddrinfo(host, None, flags=socket.AI_NUMERICHOST)]

    monkeypatch.setattr(ssrf, "resolve", resolve)
    return known


@pytest.fixture
def net(names):
    """The transport. A request without a route fails, and connects to nothing."""
    with respx.mock(assert_all_called=False) as router:
        yield router


@pytest.fixture
def online(start, net):
    """`start`, where only the world's own stand-ins are really connected to."""

    def is_stand_in(request):
        return request if request.url.path.startswith(("/bot", "/v1/chat/")) else None

    net.route(host="127.0.0.1", method="POST").mock(side_effect=is_stand_in)
    return start
