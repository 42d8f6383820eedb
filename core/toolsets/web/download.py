"""Getting a URL that the model picked, within limits of place, size and time."""

from __future__ import annotations

import asyncio
import zlib
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

from core import tls
from core.errors import UserError
from core.runtime import Runtime
from core.text import one_line
from core.toolsets.web import ssrf
from core.types.results import ToolError

if TYPE_CHECKING:
    import httpx

MAX_BYTES = 10_000_000
MAX_REDIRECTS = 5
MAX_ADDRESSES = 4
SECONDS = 30.0
USER_AGENT = "Mozilla/5.0 (compatible; Sayso/0.1; self-hosted assistant)"
_HEADERS = {
    "User-Agent": USER_AGENT,
    "Accept": "text/markdown, text/html;q=0.9, */*;q=0.8",
    "Accept-Encoding": "gzip",
}


@dataclass(frozen=True)
class Download:
    url: httpx.URL  # After redirects.
    media_type: str
    charset: str | None
    body: bytes


async def download(rt: Runtime, url: httpx.URL, *, same_site: bool) -> Download:
    """With `same_site`, a redirect to another host is refused."""
    import httpx

    try:
        async with asyncio.timeout(SECONDS):
            return await _follow(rt, url, same_site)
    except (TimeoutError, httpx.TimeoutException):
        raise ToolError("timeout", f"{url.host} took too long.", "Try another source.") from None
    except (httpx.HTTPError, zlib.error) as error:
        cause = one_line(str(error)) or type(error).__name__
        raise ToolError("unreachable", f"Could not read from {url.host}: {cause}") from None


async def _follow(rt: Runtime, url: httpx.URL, same_site: bool) -> Download:
    listed = rt.settings[ssrf.FETCH_HOSTS]
    allowed = listed if ssrf.is_listed(url, listed) else frozenset()
    for _ in range(MAX_REDIRECTS + 1):
        response = await _get(rt, url, await ssrf.checked_addresses(url, allowed))
        try:
            if not response.has_redirect_location:
                _check_status(url, response)
                media_type = response.headers.get("content-type", "").split(";")[0].strip().lower()
                return Download(url, media_type, response.charset_encoding, await _body(response))
            url = _redirected(url, response.headers["location"], same_site)
        finally:
            await response.aclose()
    raise ToolError("too_many_redirects", f"It redirected more than {MAX_REDIRECTS} times.")


def _redirected(url: httpx.URL, location: str, same_site: bool) -> httpx.URL:
    import httpx

    try:
        target = ssrf.parse_address(str(url.join(location)))
    except (httpx.InvalidURL, ValueError, UserError):
        raise ToolError(
            "bad_redirect", "It redirects to something that is not a web page."
        ) from None
    if same_site and len({ssrf.host_of(u).removeprefix("www.") for u in (url, target)}) > 1:
        raise ToolError(
            "redirected",
            f"It redirects to another host: {target}",
            "Fetch that address if you still need it.",
        )
    return target


async def _get(rt: Runtime, url: httpx.URL, addresses: list[str]) -> httpx.Response:
    import httpx

    async def at(address: str) -> httpx.Response:
        request = httpx.Request(
            "GET",
            url.copy_with(host=address),
            headers={"Host": url.netloc.decode(), **_HEADERS},
            extensions={"sni_hostname": ssrf.host_of(url), "timeout": {"connect": 7}},
        )
        return await rt.shared(_transport).handle_async_request(request)

    *others, last = addresses[:MAX_ADDRESSES]
    for address in others:
        # Many hosts have a route for only one of IPv4 and IPv6. The last failure is reported.
        with suppress(httpx.ConnectError, httpx.ConnectTimeout):
            return await at(address)
    return await at(last)


def _transport(rt: Runtime) -> httpx.AsyncHTTPTransport:
    """No client, so no cookies and no proxy. Connections are pooled by address, so keeping one
    would let a second name pass on the first one's certificate."""
    import httpx

    transport = httpx.AsyncHTTPTransport(
        verify=tls.context(), limits=httpx.Limits(max_connections=8, max_keepalive_connections=0)
    )
    rt.cleanup.push_async_callback(transport.aclose)
    return transport


def _check_status(url: httpx.URL, response: httpx.Response) -> None:
    from httpx import codes

    if not response.is_success:
        status = f"{response.status_code} {codes.get_reason_phrase(response.status_code)}".strip()
        raise ToolError("http_error", f"{url.host} answered {status}.", "Try another source.")


async def _body(response: httpx.Response) -> bytes:
    """httpx would inflate each piece whole, and a piece can grow a thousandfold."""
    too_large = ToolError("too_large", f"It is over the limit of {MAX_BYTES // 10**6} MB.")
    length = response.headers.get("content-length", "")
    if length.isdecimal() and int(length) > MAX_BYTES:
        raise too_large
    encoding = response.headers.get("content-encoding", "").lower()
    if encoding in ("br", "zstd") or "," in encoding:
        raise ToolError("unsupported", "It is compressed in a way that was not asked for.")
    inflater = zlib.decompressobj(zlib.MAX_WBITS | 32)  # Takes a gzip or a zlib header.
    packed = encoding in ("gzip", "x-gzip", "deflate")
    body, received = bytearray(), 0
    async for piece in response.aiter_raw():
        received += len(piece)
        body += inflater.decompress(piece, MAX_BYTES + 1 - len(body)) if packed else piece
        if max(received, len(body)) > MAX_BYTES:
            raise too_large
    return bytes(body)
