"""The same HTTP failures, through each kind of tool that makes requests."""

import gzip
import socket

from aiohttp import web

from core.accounts import logins
from tests.accounts import peek
from tests.standins.google import Google

SECRET = "s3cret-in-the-path"
READS = {
    "web_fetch": lambda url: {"url": f"{url}/{SECRET}"},
    "web_search": lambda url: {"query": "silt"},
    "calendar": lambda url: {"account": "dav"},
    "search_google_drive": lambda url: {},
}
# What the server does, the words for it, and the codes: of each of READS, then of a write.
FAILURES = [
    (403, "answered 403 Forbidden", "http_error http_error forbidden forbidden forbidden"),
    (409, "answered 409 Conflict", "http_error http_error rejected conflict conflict"),
    (429, "answered 429", "http_error rate_limited rate_limited rate_limited rate_limited"),
    (503, "answered 503", "http_error http_error unreachable unreachable uncertain"),
    ("hangs up", "broke", "unreachable unreachable unreachable unreachable uncertain"),
    ("bad gzip", "is damaged", "unreachable unreachable unreachable unreachable uncertain"),
    ("too long", "over the limit", "too_large too_large too_large too_large uncertain"),
]


class Failing(Google):
    """Signs in as Google does, and answers every other request as `failure` says."""

    async def _api(self, request):
        await request.read()
        match self.failure:
            case "hangs up":
                request.transport.abort()
                return web.Response()
            case "bad gzip":
                return web.Response(body=b"not gzip", headers={"Content-Encoding": "gzip"})
            case "too long":
                return web.Response(headers={"Content-Length": str(10**9)})
        body = gzip.compress(b'{"error": {"message": "Not today"}}')
        return web.Response(status=self.failure, body=body, headers={"Content-Encoding": "gzip"})


async def test_each_failure_has_its_code_and_cause_and_shows_no_secret(start, monkeypatch):
    monkeypatch.setattr("core.accounts.google.PAUSES", ())

    async def world_for(url):
        secret_url = f"{url}/{SECRET}"
        world = await start(SAYSO_FETCH_HOSTS=url, SEARXNG_URL=secret_url, GOOGLE_API_URL=url)
        world.rt.screens.clear()
        server.connect(world)
        dav = logins.CaldavAccount(name="dav", user="ada", password="password", url=secret_url)
        logins.put(world.home, dav)
        return world

    async def check(world, url, words, codes):
        results = [await peek(world, tool, **args(url)) for tool, args in READS.items()]
        results.append(await world.call("create_google_doc", approve=True, title=words))
        assert [result.code for result in results] == codes.split(), words
        for result in results:
            assert words in result.content and SECRET not in result.for_model
        return results

    async with Failing() as server:
        world = await world_for(server.url)
        for server.failure, words, codes in FAILURES:
            *_, written = await check(world, server.url, words, codes)
            assert ("Not today" in written.content) == isinstance(server.failure, int)

        with socket.socket() as deaf:  # It holds a port and does not listen, so nothing is sent.
            deaf.bind(("127.0.0.1", 0))
            url = f"http://127.0.0.1:{deaf.getsockname()[1]}"
            await check(await world_for(url), url, "cannot be reached", "unreachable " * 5)
