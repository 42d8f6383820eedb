"""`POST /hooks/NAME`: verify, store, then answer. No model is called in between."""

import asyncio
import logging
import time
import zlib
from collections import Counter
from contextlib import suppress
from functools import partial
from typing import cast

from aiohttp import web
from aiohttp.http import HttpProcessingError

from bot import listening
from bot.webhooks.connections import Connection
from core.errors import Blocked
from core.runtime import Runtime
from core.store.db import Tx
from core.store.tables.jobs import jobs
from core.times import MINUTE
from jobs.definition import Trigger
from jobs.events import intake, signatures, webhooks
from jobs.events.intake import MAX_BODY
from jobs.events.signatures import Delivery, Unproven
from jobs.stored import Job

log = logging.getLogger(__name__)

SERVICE = "Webhooks"
WORDS = (SERVICE, "Webhooks are not received.", "Webhooks are back.")
# Requests in a minute: proven ones for each hook, and all the others together.
MAX_PROVEN, MAX_UNPROVEN = 1200, 60
_UNPROVEN = 0  # In place of a job's id.

Hook = tuple[Job, Trigger]


class Refusal(Exception):
    """Its arguments are the status and the text of the answer."""


_TOO_LARGE = (413, "The body may have at most 1 MB.")
_TOO_MANY = (429, "Too many requests. Try again in a minute.")


class Listener:
    def __init__(self, rt: Runtime) -> None:
        self._rt = rt
        self._counts = Counter[int]()
        self._counted_since = time.monotonic()
        self._reading = asyncio.Semaphore(2)  # Parsed, a body takes many times its size.

    async def run(self) -> None:
        """Serve until cancelled. An address that cannot be used is reported and tried again."""
        server, peers = web.Server(self._answer), list[Connection]()
        connect = partial(Connection, server, peers)
        await listening.serve(self._rt, webhooks.LISTEN, server, connect, WORDS)

    async def _answer(self, request: web.BaseRequest) -> web.Response:
        try:
            status, text = 200, await self._receive(request)
        except Refusal as refusal:
            status, text = refusal.args
        except Exception:
            log.exception("A webhook could not be stored")
            status, text = 503, "It could not be stored. Try again."
        headers = {429: {"Retry-After": "60"}, 405: {"Allow": "POST"}}.get(status, {})
        response = web.Response(status=status, text=f"{text}\n", headers=headers | {"Server": "-"})
        response.force_close()
        return response

    async def _receive(self, request: web.BaseRequest) -> str:
        name = request.path.removeprefix("/hooks/")
        if name == request.path:
            raise Refusal(404, "Hooks are at /hooks/NAME.")
        if request.method != "POST":
            raise Refusal(405, "Use POST.")
        raw = await _read(request)
        headers = {key.lower(): value for key, value in request.headers.items()}
        with cast(Connection, request.protocol).complete():
            return await self._take_in(name, headers, raw)

    async def _take_in(self, name: str, headers: dict[str, str], raw: bytes) -> str:
        rt = self._rt
        hooks = await rt.store.run_light(_hooks, name)
        # Nothing waits between inflating and proving, so strangers hold one such body at most.
        got = Delivery(headers, _inflated(raw, headers.get("content-encoding", "")), time.time())
        job, trigger, delivery_id = self._prove(hooks, got, raw)
        if self._count(job.id) > MAX_PROVEN:
            raise Refusal(*_TOO_MANY)
        async with self._reading:
            event = await asyncio.to_thread(
                intake.prepare, job, trigger, got, delivery_id, rt.settings.secrets
            )
        result = (
            event if isinstance(event, str) else await rt.store.run(intake.store, job.id, event)
        )
        if result == "duplicate":  # Anyone who has seen a request can send it again.
            self._counts[job.id] -= 1
        if result == "full":
            raise Refusal(429, "Too many events are waiting. Try again later.")
        return result

    def _prove(self, hooks: list[Hook], got: Delivery, raw: bytes) -> tuple[Job, Trigger, str]:
        """Find the hook whose sender this is. An unknown one is refused like a bad signature."""
        reasons = []
        for job, trigger in hooks:
            for body in {got.body, raw}:  # A sender may sign before or after it compresses.
                try:
                    secret = webhooks.secret(self._rt.settings, trigger)
                    signed = Delivery(got.headers, body, got.at)
                    return job, trigger, signatures.SCHEMES[trigger.scheme](trigger, secret, signed)
                except (Unproven, Blocked) as reason:
                    reasons.append(f"“{job.name}” was refused: {reason}")
        if self._count(_UNPROVEN) > MAX_UNPROVEN:
            raise Refusal(*_TOO_MANY)
        if reasons:
            log.warning("A request for the webhook %s", reasons[0])
        raise Refusal(401, "The hook's name or the signature is wrong.")

    def _count(self, whose: int) -> int:
        if time.monotonic() - self._counted_since >= MINUTE:
            self._counts, self._counted_since = Counter(), time.monotonic()
        self._counts[whose] += 1
        return self._counts[whose]


def _hooks(tx: Tx, name: str) -> list[Hook]:
    found = map(Job.model_validate, tx.find(jobs, watch=webhooks.watch(name)))
    return [(job, trigger) for job in found if (trigger := job.plan.definition.trigger)]


async def _read(request: web.BaseRequest) -> bytes:
    if (request.content_length or 0) > MAX_BODY:
        raise Refusal(*_TOO_LARGE)
    body = bytearray()
    try:
        if request.headers.get("Expect", "").lower() == "100-continue" and request.transport:
            request.transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        async for piece in request.content.iter_any():
            body += piece
            if len(body) > MAX_BODY:
                raise Refusal(*_TOO_LARGE)
    # aiohttp raises RuntimeError for a connection that was closed before the read.
    except (OSError, RuntimeError, web.RequestPayloadError, HttpProcessingError):
        raise Refusal(400, "The body did not arrive whole.") from None
    return bytes(body)


def _inflated(raw: bytes, encoding: str) -> bytes:
    if encoding.lower() in ("", "identity"):
        return raw
    inflater = zlib.decompressobj(zlib.MAX_WBITS | 32)  # Takes a gzip or a zlib header.
    with suppress(zlib.error):
        if len(body := inflater.decompress(raw, MAX_BODY + 1)) > MAX_BODY:
            raise Refusal(*_TOO_LARGE)
        if inflater.eof and not inflater.unused_data:
            return body
    raise Refusal(415, "Send the body as it is, or as one whole gzip or deflate stream.")
