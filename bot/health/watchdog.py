"""Heartbeats for outside monitors: systemd's watchdog and a ping URL."""

import asyncio
import logging
import socket
from functools import partial

from core.runs.hooks import Hooks
from core.runtime import Runtime
from core.settings import Setting, parse_url
from core.times import MINUTE

log = logging.getLogger(__name__)

PING_URL = Setting(
    "SAYSO_PING_URL",
    parse_url,
    "",
    "https://hc-ping.com/your-id",
    "Fetched every minute while Sayso works, for a service that alerts when that stops",
)
PING_SECONDS = MINUTE
STORE_SECONDS = 5
RECHECK_SECONDS = 1


def platforms_up(rt: Runtime) -> list[str]:
    """List the names of the channels that are connected."""
    services = rt.health.services
    return [n for n in rt.channels if (known := services.get(n.title())) and not known.problem]


async def is_working(rt: Runtime) -> bool:
    """Whether a message could come in and be stored."""
    if rt.store.outage or not platforms_up(rt):
        return False
    return await _store_answers(rt, STORE_SECONDS)


async def feed_systemd(rt: Runtime) -> None:
    """Send heartbeats to systemd, which restarts Sayso if the loop or the database's thread hangs.

    They go on during an outage or with a full disk, which a restart would not mend.
    """
    if not (address := rt.settings.values.get("NOTIFY_SOCKET")):
        return
    _notify(address, b"READY=1")
    microseconds = rt.settings.values.get("WATCHDOG_USEC", "")
    while microseconds.isdecimal():
        beat = int(microseconds) / 1e6 / 4
        if rt.store.outage or await _store_answers(rt, beat):
            _notify(address, b"WATCHDOG=1")
        await asyncio.sleep(beat)


async def ping(rt: Runtime) -> None:
    if not (url := rt.settings[PING_URL]):
        return
    rt.settings.secrets.add(url)  # Whoever has it can hide an outage.
    while True:
        working = await is_working(rt)
        if working and (problem := await _fetch(rt, url)):
            rt.health.down("Ping URL", problem)
        elif working:
            rt.health.up("Ping URL")
        await asyncio.sleep(PING_SECONDS if working else RECHECK_SECONDS)


async def _fetch(rt: Runtime, url: str) -> str | None:
    """Fetch the ping URL. Returns what went wrong, if anything."""
    import httpx

    try:
        async with rt.http.stream("GET", url, follow_redirects=True) as response:
            cause = f"answers with status {response.status_code}" if response.is_error else None
    except (httpx.HTTPError, httpx.InvalidURL, ValueError) as error:
        cause = f"cannot be reached ({type(error).__name__})"
    return cause and f"{PING_URL.name} {cause}. Check the address and the network."


async def _store_answers(rt: Runtime, seconds: float) -> bool:
    try:
        async with asyncio.timeout(seconds):
            await rt.store.run_light(lambda tx: None)
    except Exception as error:  # noqa: BLE001  Whoever needs the database reports it.
        log.debug("The database does not answer: %r", error)
        return False
    return True


def _notify(address: str, message: bytes) -> None:
    try:
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
            systemd.setblocking(False)
            systemd.sendto(message, "\0" + address[1:] if address[0] == "@" else address)
    except OSError as error:
        log.warning("systemd cannot be told that Sayso is alive: %s", error)


def install(rt: Runtime) -> None:
    rt.settings.declare(PING_URL)
    rt.shared(Hooks).monitors += [partial(feed_systemd, rt), partial(ping, rt)]
