"""Asking a model: within the budget, with retries, and then its fallbacks."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import Callable
from typing import TYPE_CHECKING

from core.agent.models import providers
from core.agent.models.failures import Failure
from core.agent.models.messages import ModelError, Reply, Request, UserMessage
from core.agent.models.providers import FALLBACK_MODELS, MODEL, PROVIDERS, Model
from core.agent.models.wire import Draft
from core.errors import UserError
from core.runtime import Runtime
from core.settings import Setting
from core.times import parse_duration

if TYPE_CHECKING:
    from core.agent.runs import Run

log = logging.getLogger(__name__)

MODEL_TIMEOUT = Setting(
    "SAYSO_MODEL_TIMEOUT", parse_duration, "3m", "10m", "How long a model may send nothing"
)
RETRY_WAITS = (0.25, 1.0, 3.0)
MAX_RETRY_AFTER = 60
NO_MODEL = (
    "No model is connected yet. Run `sayso setup`, or set SAYSO_MODEL and its key, such as "
    f"SAYSO_MODEL={MODEL.example} and ANTHROPIC_API_KEY. Then restart Sayso."
)


def install(rt: Runtime) -> None:
    rt.settings.declare(MODEL, FALLBACK_MODELS, MODEL_TIMEOUT)
    for provider in PROVIDERS.values():
        rt.settings.declare(provider.key, provider.url)
    for name in providers.configured(rt.settings):
        providers.resolve(rt.settings, name)


async def ask(
    rt: Runtime,
    run: Run,
    request: Request,
    *,
    model: str | None = None,
    on_text: Callable[[str], None] | None = None,
) -> Reply:
    """`on_text` gets the whole answer so far. Raises ModelError."""
    first = choose(rt, model)
    try:
        reply = await _with_retries(rt, run, first, request, on_text)
    except Failure as failure:
        rt.health.down("Model", str(failure))
        raise
    rt.health.up("Model")
    return reply


async def check(rt: Runtime, model: str) -> None:
    """Try the key and the model with a request of a few tokens. Raises ModelError."""
    from core.agent.models.stream import stream

    request = Request("", [UserMessage(text="Say OK.")], max_tokens=16)
    await stream(rt.http, choose(rt, model), request, Draft(), rt.settings[MODEL_TIMEOUT])


def choose(rt: Runtime, name: str | None) -> Model:
    """The named model, or the default one."""
    if not (name := name or rt.settings[MODEL]):
        raise ModelError("unconfigured", NO_MODEL)
    try:
        return providers.resolve(rt.settings, name)
    except UserError as error:
        raise ModelError("unconfigured", str(error)) from None


async def _with_retries(
    rt: Runtime, run: Run, model: Model, request: Request, on_text: Callable[[str], None] | None
) -> Reply:
    from core.agent.models.stream import stream

    waits = list(RETRY_WAITS)
    while True:
        try:
            patience = rt.settings[MODEL_TIMEOUT]
            return await stream(rt.http, model, request, Draft(), patience, on_text)
        except Failure as failure:
            if not failure.retry or not waits or (failure.wait or 0) > MAX_RETRY_AFTER:
                raise
            log.info("Trying %s again: %s", model, failure)
            usual = waits.pop(0)
            await asyncio.sleep(usual if failure.wait is None else failure.wait)
