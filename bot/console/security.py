"""What every request must pass and every response carries, whoever sent it."""

import asyncio
import hmac
import ipaddress
import logging
import time
from collections import Counter
from contextlib import suppress
from typing import Any

from aiohttp import web

from core.operations.console import LISTEN, URL
from core.settings import Settings
from core.times import MINUTE

log = logging.getLogger(__name__)

MAX_CONNECTIONS, MAX_PEERS = 200, 1000
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "img-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; "
    "frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "Server": "-",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}


def check_source(request: web.Request, settings: Settings) -> None:
    """Refuse a request that names another host, as after DNS rebinding, or that a site has sent."""
    host = request.headers.get("Host", "").lower()
    if not _is_ours(host, settings):
        raise web.HTTPMisdirectedRequest(
            text=f"The console does not answer to that name. To allow it, set {URL.name}.\n"
        )
    ours = (settings[URL],) if _is_public(host, settings) else (f"http://{host}", settings[URL])
    origin = request.headers.get("Origin")
    fetched = request.headers.get("Sec-Fetch-Site", "none") not in ("same-origin", "none")
    is_link = request.method == "GET" and request.headers.get("Sec-Fetch-Dest") == "document"
    if (origin is not None and (not origin or origin not in ours)) or (fetched and not is_link):
        raise web.HTTPForbidden(
            text=f"That came from another site. Behind a proxy, set {URL.name} to its address.\n"
        )


def _is_public(host: str, settings: Settings) -> bool:
    return bool(host) and host == settings[URL].partition("://")[2]


def _is_ours(host: str, settings: Settings) -> bool:
    """Any port will do, since a tunnel may change it, and any address: only names are rebound."""
    name = host.rpartition(":")[0] if host.rpartition(":")[2].isdecimal() else host
    with suppress(ValueError):
        return bool(ipaddress.ip_address(name.strip("[]")))
    return _is_public(host, settings) or name in ("localhost", (settings[LISTEN] or "-")[0].lower())


def csrf_token(session_token: str) -> str:
    return hmac.digest(session_token.encode(errors="replace"), b"csrf", "sha256").hex()


def check_csrf(session_token: str, sent: str) -> None:
    if not hmac.compare_digest(csrf_token(session_token).encode(), sent.encode(errors="replace")):
        raise web.HTTPForbidden(text="That form is from another session. Go back and reload it.\n")


class Cookie:
    """A strict cookie. Its name has the port in it, since cookies do not tell ports apart."""

    def __init__(self, purpose: str, request: web.Request, settings: Settings) -> None:
        host, url = request.headers.get("Host", "").lower(), settings[URL]
        # A proxy may pass on its own name for the console in place of the browser's.
        through_proxy = _is_public(host, settings) or "X-Forwarded-For" in request.headers
        self._secure = through_proxy and url.startswith("https:")
        port = (settings[LISTEN] or ("", 0))[1]
        self._name = f"{'__Host-' * self._secure}sayso-{purpose}-{port}"
        self.value = request.cookies.get(self._name, "")

    def set(self, response: web.StreamResponse, value: str, seconds: float) -> None:
        flags: dict[str, Any] = {"httponly": True, "samesite": "Strict", "secure": self._secure}
        response.set_cookie(self._name, value, max_age=int(seconds), **flags)


class Attempts:
    """A limit on what each address may do in a minute without being signed in."""

    def __init__(self, per_minute: int) -> None:
        self._limit, self._counts, self._since = per_minute, Counter[str](), time.monotonic()

    def count(self, request: web.Request) -> None:
        if time.monotonic() - self._since > MINUTE:
            self._counts, self._since = Counter(), time.monotonic()
        peer = request.remote or ""
        peer = peer if peer in self._counts or len(self._counts) < MAX_PEERS else ""
        self._counts[peer] += 1
        if self._counts[peer] > self._limit:
            text = "Too many attempts to sign in. Try again in a minute.\n"
            raise web.HTTPTooManyRequests(text=text, headers={"Retry-After": "60"})


class Connection(web.RequestHandler):
    """A connection that, at the limit, makes the oldest one without a session give way."""

    def __init__(self, server: web.Server, peers: list["Connection"]) -> None:
        options: dict[str, Any] = {"access_log": None, "auto_decompress": False}
        super().__init__(server, loop=asyncio.get_running_loop(), keepalive_timeout=75, **options)
        self._peers, self.signed_in = peers, False

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        self._peers.append(self)
        if len(self._peers) > MAX_CONNECTIONS:
            self._peers.remove(oldest := next(c for c in self._peers if not c.signed_in))
            oldest.force_close()

    def connection_lost(self, exc: BaseException | None) -> None:
        if self in self._peers:
            self._peers.remove(self)
        super().connection_lost(exc)

    def log_exception(self, *args: Any, **options: Any) -> None:
        """Keep malformed requests out of the log, which strangers could otherwise fill."""
        log.debug(*args, **options)
