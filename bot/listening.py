"""Keeping a port open, and telling the owners while it cannot be had."""

import asyncio
import os
from collections.abc import Callable

from aiohttp import web

from core.chat import people
from core.runs.hooks import contained
from core.runtime import Runtime
from core.settings import Setting

RETRY_SECONDS = 30


async def serve(
    rt: Runtime,
    setting: Setting[tuple[str, int] | None],
    server: web.Server,
    connect: Callable[[], asyncio.Protocol],
    words: tuple[str, str, str],
) -> None:
    """Serve until cancelled. `words` are the service's name and the news of its loss and return."""
    host, port = rt.settings[setting] or ("", 0)
    while True:
        try:
            socket = await asyncio.get_running_loop().create_server(connect, host, port)
            break
        except OSError as error:
            await _report(rt, words, cannot_listen(setting, host, port, error))
            await asyncio.sleep(RETRY_SECONDS)
    try:
        await _report(rt, words, None)
        await asyncio.Event().wait()
    finally:
        socket.close()
        server.pre_shutdown()
        await server.shutdown(0.5)


def cannot_listen(
    setting: Setting[tuple[str, int] | None], host: str, port: int, error: OSError
) -> str:
    cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error
    fix = f"Free that port, or change {setting.name} and restart."
    return f"Sayso cannot listen on {host}:{port}: {cause}. {fix}"


async def _report(rt: Runtime, words: tuple[str, str, str], problem: str | None) -> None:
    """Record whether the port is open, and tell the owners when that changes."""
    service, lost, back = words
    before = rt.health.services.get(service)
    if problem:
        rt.health.down(service, problem)
    else:
        rt.health.up(service)
    if bool(problem) != bool(before):
        news = f"⚠️ {lost} {problem}" if problem else f"✅ {back}"
        await rt.store.run_light(contained, people.tell_owners, rt.settings, news)
