"""Asking a model: within the budget, with retries, and then its fallbacks."""

import asyncio
import logging
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from core.chat import notices
from core.errors import UserError
from core.models import providers, reasoning, refusals, remedies, sizes, spend, windows
from core.models.failures import Failure
from core.models.providers import FALLBACK_MODELS, MODEL, Model
from core.models.reasoning import MAX_OUTPUT_TOKENS, REASONING
from core.models.wire import Draft, Usage
from core.runs.runs import Run
from core.runtime import Runtime
from core.settings import Setting
from core.times import parse_duration
from core.types.messages import AssistantMessage, ModelError, Reply, Request, UserMessage

log = logging.getLogger(__name__)

MODEL_TIMEOUT = Setting(
    "SAYSO_MODEL_TIMEOUT", parse_duration, "3m", "10m", "How long a model may send nothing"
)
RETRY_WAITS = (0.25, 1.0, 3.0)
MAX_WAIT = 60
MAX_WAIT_BEFORE_FALLBACK = 5
USUAL_REPLY_TOKENS = 1000
MAX_RESERVED_TOKENS = 8000  # Reserving all of a very long limit would pause every other chat.
THINKING_TOKENS_A_SECOND = 80  # A guess, for thinking that ended before it was counted.
MAX_GUESSED_THINKING = 32_000
CHECK_SECONDS = 60
NO_MODEL = (
    "No model is connected yet. Run `sayso setup`, or set SAYSO_MODEL and its key, such as "
    f"SAYSO_MODEL={MODEL.example} and ANTHROPIC_API_KEY. Then restart Sayso. "
    "The console's Settings page does it too."
)
_SHORT_CAUSES = {
    "auth": "refused the key",
    "credit": "has no credit left",
    "rate_limit": "is over its rate limit",
    "outage": "is not answering",
    "refused": "refused the request",
}


def install(rt: Runtime) -> None:
    rt.settings.declare(MODEL, FALLBACK_MODELS, MODEL_TIMEOUT, windows.CONTEXT_TOKENS)
    rt.settings.declare(REASONING, MAX_OUTPUT_TOKENS)
    providers.install(rt.settings)


async def ask(
    rt: Runtime,
    run: Run,
    request: Request,
    *,
    model: str | None = None,
    on_text: Callable[[str], None] | None = None,
    purpose: str = "",
    fallbacks: bool = True,
) -> Reply:
    """Ask a model, with retries, and then each fallback in turn. Raises ModelError.

    `on_text` is called with the whole answer so far. `purpose` labels the cost in /usage. A
    request without one is a step of the run, and gets the run's reasoning and length.
    """
    if not purpose:
        length = run.spec.max_output_tokens or rt.settings[MAX_OUTPUT_TOKENS]
        level = run.spec.reasoning or rt.settings[REASONING]
        request = replace(request, reasoning=level, max_tokens=request.max_tokens or length)
    first, payer = choose(rt, model), spend.Payer(purpose or run.spec.kind, run=run)
    if not _may_ask(run, str(first)):
        allowed = ", ".join(run.spec.providers or ()) or "no provider"
        why = f"This agent may use only models of {allowed}, and {first} is not one. See /model."
        raise ModelError("unconfigured", why)
    shown = partial(attempt, rt, payer, on_text=on_text)
    trial = partial(attempt, rt, spend.Payer("tool check", run=run))
    send = partial(refusals.ask, rt, run, shown, trial)
    if not fallbacks:  # The caller has its own, so a failure says nothing about Sayso's health.
        return await with_retries(rt, payer, first, request, send, MAX_WAIT_BEFORE_FALLBACK)
    spare = [choose(rt, name) for name in rt.settings[FALLBACK_MODELS] if _may_ask(run, name)]
    chain = list(dict.fromkeys([first, *spare]))
    # A task stays with the fallback that took it on, or every step would wait for the same failure.
    chain.sort(key=lambda candidate: str(candidate) != _model_in_use(request))
    failures: dict[Model, Failure] = {}
    for candidate in chain:
        max_wait = MAX_WAIT if candidate == chain[-1] else MAX_WAIT_BEFORE_FALLBACK
        try:
            reply = await with_retries(rt, payer, candidate, request, send, max_wait)
        except Failure as failure:
            if candidate == first:
                if failure.kind in ("overflow", "image"):
                    raise
                # A name that one chat or agent got wrong says nothing about the others' model.
                if failure.kind != "refused" or str(first) in providers.configured(rt.settings):
                    rt.health.down("Model", str(failure))
            failures[candidate] = failure
            rt.shared(_latest_causes)[candidate] = _SHORT_CAUSES.get(failure.kind, "failed")
            continue
        if candidate == first:
            rt.health.up("Model")
            return reply
        cause = rt.shared(_latest_causes).get(first, "failed")  # It may be from an earlier step.
        notice = f"{notices.FALLBACK}{candidate} answered, because {first} {cause}."
        return replace(reply, notice=f"{reply.notice}\n\n{notice}".strip())
    main = failures.pop(first)
    others = [f"The fallback {other} failed too: {cause}" for other, cause in failures.items()]
    raise ModelError(main.kind, "\n".join([str(main), *others]))


async def check(rt: Runtime, model: str) -> None:
    """Try the key and the model with a request of a few tokens. Raises ModelError."""
    from core.models.stream import stream

    request = Request("", [UserMessage(text="Say OK.")], max_tokens=16)
    await stream(rt.http, choose(rt, model), request, Draft(), CHECK_SECONDS)


def choose(rt: Runtime, name: str | None) -> Model:
    """Resolve the named model, or the default one. Raises ModelError if it is not set up."""
    if not (name := name or rt.settings[MODEL]):
        raise ModelError("unconfigured", NO_MODEL)
    try:
        return providers.resolve(rt.settings, name)
    except UserError as error:
        raise ModelError("unconfigured", str(error)) from None


def _may_ask(run: Run, model: str) -> bool:
    allowed = run.spec.providers
    return allowed is None or model.partition(":")[0] in map(str.lower, allowed)


def _model_in_use(request: Request) -> str:
    """Name the model whose tool calls this request brings the results of, if there is one."""
    for message in request.messages[-2:-1]:
        if isinstance(message, AssistantMessage) and message.calls:
            return message.model
    return ""


def _with_learnt_quirks(rt: Runtime) -> dict[Model, Model]:
    return {}


def output_limit(rt: Runtime, name: str) -> int:
    """Give the limit on output that a model has been held to since the start, or 0."""
    learnt = rt.shared(_with_learnt_quirks).values()
    return next((model.provider.output_limit for model in learnt if str(model) == name), 0)


def _latest_causes(rt: Runtime) -> dict[Model, str]:
    return {}


def _known_to_ignore_level(rt: Runtime) -> set[str]:
    return set()


def _with_notice_of_level(rt: Runtime, payer: spend.Payer, model: Model, reply: Reply) -> Reply:
    """Say once, under an answer in a chat, that the model answered without the level."""
    told = rt.shared(_known_to_ignore_level)
    if str(model) in told or reply.message.calls or payer.purpose != "chat":
        return reply
    told.add(str(model))
    return replace(reply, notice=f"{notices.NO_LEVEL}{model}, which answered in its usual way.")


async def with_retries(
    rt: Runtime,
    payer: spend.Payer,
    model: Model,
    request: Request,
    send: refusals.Send,
    max_wait: float = MAX_WAIT,
) -> Reply:
    """Ask one model until it answers, and remember the quirks that made it answer."""
    learnt, waits, level = rt.shared(_with_learnt_quirks), list(RETRY_WAITS), request.reasoning
    tried, asked = learnt.get(model, model), reasoning.length(model, request) or 0
    if 0 < tried.provider.output_limit < asked:
        request = replace(request, max_tokens=tried.provider.output_limit)
    while True:
        try:
            reply = await send(tried, request)
        except Failure as failure:
            if remedy := remedies.find(tried, request, failure):
                (tried, request), wait = remedy, 0.0
            elif not (failure.retry and waits) or (failure.wait or 0) > max_wait:
                raise
            else:
                usual_wait = waits.pop(0)
                wait = usual_wait if failure.wait is None else failure.wait
            log.info("Trying %s again in %g s: %s", model, wait, failure)
            await asyncio.sleep(wait)
        else:
            if tried != model:
                learnt[model] = tried
            if 0 < (request.max_tokens or 0) < asked or 0 < tried.provider.output_limit <= asked:
                reply = replace(reply, could_be_longer=False)
            ignored = level and not reasoning.level(tried, request)
            return _with_notice_of_level(rt, payer, model, reply) if ignored else reply


async def attempt(
    rt: Runtime,
    payer: spend.Payer,
    model: Model,
    request: Request,
    on_text: Callable[[str], None] | None = None,
    draft: Draft | None = None,
) -> Reply:
    """Send one request, and book it. A `draft` shows the caller how the reply came."""
    from core.models.stream import stream

    draft = draft or Draft()
    length = min(request.max_tokens or USUAL_REPLY_TOKENS, MAX_RESERVED_TOKENS)
    estimate = Usage(sizes.of_request(request), length)
    async with spend.metered(rt, payer, str(model), model.url, estimate) as meter:
        try:
            return await stream(rt.http, model, request, draft, rt.settings[MODEL_TIMEOUT], on_text)
        finally:
            meter.estimated = not (draft.stop and draft.usage and draft.usage.tokens)
            most = reasoning.length(model, request) or MAX_GUESSED_THINKING
            meter.used = _estimate_usage(draft, estimate, most) if meter.estimated else draft.usage


def _estimate_usage(draft: Draft, estimate: Usage, most_thinking: int) -> Usage:
    """Estimate an attempt's usage, when it was cut off or the provider reported none."""
    if not draft.accepted:
        return Usage()
    known = draft.usage if draft.usage and draft.usage.input else estimate
    written = draft.text + "".join(call.name + call.arguments for call in draft.calls)
    thought = draft.native.get("reasoning_content") or draft.native.get("reasoning") or ""
    counted = draft.usage.output if draft.usage else 0
    unseen = 0 if draft.stop else round(THINKING_TOKENS_A_SECOND * draft.seconds_of_thinking())
    guess = max(
        sizes.of_text(written + thought), sizes.of_text(written) + min(unseen, most_thinking)
    )
    return replace(known, output=max(counted, guess))
