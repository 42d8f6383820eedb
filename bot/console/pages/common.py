"""What every page uses: signing out, and the news that something changed."""

import asyncio
from contextlib import ExitStack, suppress

from aiohttp import web

from bot.console.channel import PROGRESS
from bot.console.visit import Routes, Visit
from core.chat import console_sessions
from core.operations import console
from core.runtime import Runtime

routes = Routes()

SIGNALS = ("outbox", "wake", "idle", console_sessions.CHANGED)
# Another process sends no signal, so a page looks again after this long in any case.
QUIET_SECONDS, PAUSE_SECONDS = 3, 0.25
MAX_STREAMS = 20


class Streams:
    """The pages that wait for news. Get it with `rt.shared`."""

    def __init__(self, rt: Runtime) -> None:
        self.open: set[asyncio.Event] = set()


@routes.action("/sign-out")
async def sign_out(visit: Visit) -> None:
    await visit.do(console.revoke, visit.session.name)


@routes.page("/events")
async def events(visit: Visit) -> web.StreamResponse:
    """Send an empty event at each change, until the session ends. It carries no data itself."""
    streams, changed = visit.rt.shared(Streams).open, asyncio.Event()
    if len(streams) >= MAX_STREAMS:
        raise web.HTTPTooManyRequests(text="Too many pages are open.\n")
    headers = {"Content-Type": "text/event-stream", "X-Accel-Buffering": "no"}
    response = web.StreamResponse(headers=headers)
    with ExitStack() as stack, suppress(ConnectionError):  # The page was closed.
        streams.add(changed)
        stack.callback(streams.discard, changed)
        for topic in (*SIGNALS, PROGRESS) if visit["page"] == "/chat" else SIGNALS:
            stack.enter_context(visit.rt.store.listening(topic, lambda _: changed.set()))
        await response.prepare(visit.request)
        while await _is_signed_in(visit):
            await response.write(b"data: changed\n\n")
            await asyncio.sleep(PAUSE_SECONDS)
            with suppress(TimeoutError):
                await asyncio.wait_for(changed.wait(), QUIET_SECONDS)
            changed.clear()
        await response.write(b"data: ended\n\n")
    return response


async def _is_signed_in(visit: Visit) -> bool:
    found = await visit.rt.store.run_light(console_sessions.in_force, visit.rt.settings)
    return any(session.name == visit.session.name for session in found)
