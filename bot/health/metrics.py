"""`/healthz` and Prometheus's `/metrics`, on loopback. Neither shows any text from a chat."""

import asyncio
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial

from sqlalchemy import ColumnElement, func, select

from bot.health import watchdog
from core.errors import UserError
from core.gate import approvals
from core.models import spend
from core.runs.hooks import Hooks
from core.runs.runs import Run
from core.runtime import Runtime
from core.settings import Setting
from core.store.db import Tx
from core.store.tables.agent import conversations, waits
from core.store.tables.chat import outbox
from core.store.tables.spend import spend_days

RETRY_SECONDS = 30
SERVICE = "Metrics"


def _parse_port(text: str) -> int | None:
    if text and not (text.isdecimal() and len(text) < 6 and 0 < int(text) < 2**16):
        raise UserError("it must be a port, from 1 to 65535. The address is always 127.0.0.1")
    return int(text) if text else None


PORT = Setting(
    "SAYSO_METRICS_PORT", _parse_port, "", "9464", "Serves /healthz and /metrics on 127.0.0.1"
)


async def serve(rt: Runtime) -> None:
    """Serve both endpoints until cancelled, if a port is set.

    A port that is taken is reported and tried again. It does not stop the bot.
    """
    if not (port := rt.settings[PORT]):
        return
    from aiohttp import web

    metrics = Metrics(rt)

    async def healthz(request: web.Request) -> web.Response:
        working = await watchdog.is_working(rt)
        services = {n: "down" if c.problem else "up" for n, c in rt.health.services.items()}
        body = {"working": working, "services": services}
        return web.json_response(body, status=200 if working else 503)

    async def scrape(request: web.Request) -> web.Response:
        return web.Response(text=await metrics.text())

    site = web.Application()
    site.add_routes([web.get("/healthz", healthz), web.get("/metrics", scrape)])
    runner = web.AppRunner(site, access_log=None, shutdown_timeout=0.1)
    await runner.setup()
    try:
        while not runner.addresses:
            listener = web.TCPSite(runner, "127.0.0.1", port)
            try:
                await listener.start()
            except OSError as error:
                await listener.stop()
                rt.health.down(SERVICE, f"{error.strerror}. Choose another {PORT.name}.")
                await asyncio.sleep(RETRY_SECONDS)
        rt.health.up(SERVICE)
        await asyncio.Event().wait()
    finally:
        await runner.cleanup()


class Metrics:
    def __init__(self, rt: Runtime) -> None:
        self._rt = rt
        self._runs = Counter(dict.fromkeys(("done", "failed", "stopped"), 0))
        rt.shared(Hooks).after_run.append(self._count)

    async def text(self) -> str:
        import psutil

        process, services = psutil.Process(), self._rt.health.services
        up = {name: int(not condition.problem) for name, condition in services.items()}
        lines = [
            *_metric("process_start_time_seconds", process.create_time()),
            *_metric("process_cpu_seconds_total", sum(process.cpu_times()[:2])),
            *_metric("process_resident_memory_bytes", process.memory_info().rss),
            *_metric("sayso_disk_free_bytes", psutil.disk_usage(str(self._rt.home)).free),
            *_metric("sayso_service_up", up, "service"),
            *_metric("sayso_runs_total", dict(self._runs), "state"),
        ]
        with suppress(TimeoutError):  # If the database hangs, still serve the other metrics.
            async with asyncio.timeout(watchdog.STORE_SECONDS):
                lines += await self._rt.store.run_light(self._stored)
        return "\n".join([*lines, ""])

    def _count(self, tx: Tx, run: Run) -> None:
        self._runs[run.state] += 1

    def _stored(self, tx: Tx) -> list[str]:
        unsent = outbox.c.state == "pending"
        by_channel = {n: rows(tx, unsent & (outbox.c.channel == n)) for n in self._rt.channels}
        cards = (waits.c.state == "open") & (waits.c.kind == approvals.KIND)
        spent = tx.get(spend_days, spend.day_of(tx.now, self._rt.settings))
        return [
            *_metric("sayso_conversations_working", rows(tx, conversations.c.wake_at.is_not(None))),
            *_metric("sayso_approvals_waiting", rows(tx, cards)),
            *_metric("sayso_messages_unsent", by_channel, "channel"),
            *_metric("sayso_tokens_today", spent.tokens if spent else 0),
            *_metric("sayso_usd_today", spent.usd if spent else 0),
        ]


def rows(tx: Tx, condition: ColumnElement[bool]) -> int:
    """Count the rows that meet a condition."""
    return int(tx.scalar(select(func.count()).where(condition)))


def _metric(name: str, value: float | Mapping[str, float], label: str = "") -> Iterator[str]:
    yield f"# TYPE {name} {'counter' if name.endswith('_total') else 'gauge'}"
    if not isinstance(value, Mapping):
        yield f"{name} {value}"
        return
    for key, number in value.items():
        escaped = key.replace("\\", r"\\").replace('"', r"\"").replace("\n", r"\n")
        yield f'{name}{{{label}="{escaped}"}} {number}'


def install(rt: Runtime) -> None:
    rt.settings.declare(PORT)
    rt.shared(Hooks).monitors.append(partial(serve, rt))
