"""Making a Tool of a function that a worker has described."""

import asyncio
import logging
from concurrent.futures import Future

from pydantic import RootModel, ValidationError
from pydantic_core import InitErrorDetails, PydanticCustomError

from core.extensions.python_tools.forking import START_SECONDS
from core.extensions.python_tools.workers import IMPORT_TIMEOUT, Died, Host
from core.gate import previews
from core.records import Json
from core.runs import outcomes
from core.times import show_duration
from core.tools.context import Context
from core.tools.tool import Tool
from core.types.policy import Policy, Preview
from core.types.results import Result, ToolError

log = logging.getLogger(__name__)


class _Unchecked(RootModel[Json]):
    """Any arguments. The real input model may hold the owner's code, so it stays in the worker."""

    model_config = {"defer_build": True}


class _Remote:
    """The steps of one tool, each carried out by the worker of its file."""

    def __init__(self, host: Host, name: str, timeout: float) -> None:
        self._host, self._name, self._timeout = host, name, timeout
        self._loop = asyncio.get_running_loop()

    def check(self, args: Json) -> Future[Json]:
        seconds = max(self._timeout, self._host.rt.settings[IMPORT_TIMEOUT])
        return asyncio.run_coroutine_threadsafe(self._ask("check", args, seconds), self._loop)

    async def preview(self, args: _Unchecked, ctx: Context) -> Preview:
        shown = await self._ask("preview", args.root, self._timeout, ctx)
        return previews.of_arguments(**shown) if "args" in shown else Preview(**shown)

    async def run(self, args: _Unchecked, ctx: Context) -> Result:
        return Result(**await self._ask("run", args.root, self._timeout, ctx))

    async def _ask(self, step: str, args: Json, seconds: float, ctx: Context | None = None) -> Json:
        """Have the worker take a step. Starting a worker does not count against `seconds`."""
        worker = await self._host.worker()
        if not worker.tools:
            why = "; ".join(map(str, worker.problems))
            raise ToolError("unavailable", f"It could not be loaded again. {why}")
        request = {"step": step, "tool": self._name, "args": args} | (_context(ctx) if ctx else {})
        try:
            async with asyncio.timeout(seconds):
                reply = await worker.ask(request, ctx.progress if ctx else None)
        except TimeoutError:
            code, cause = "timeout", f"It timed out after {show_duration(seconds)}."
        except Died as death:
            code, cause = "tool_error", str(death)
        else:
            if "error" not in reply:
                return _value(reply, step)
            log.error("%s failed\n%s", self._name, reply["traceback"].rstrip())
            code, cause = "tool_error", f"It failed with {reply['error']}"
        if step == "run" and ctx and ctx.assessment.policy.writes:
            result = outcomes.uncertain(cause)
            raise ToolError(result.code, result.content, result.recovery_action)
        raise ToolError(code, cause)


def adapt(host: Host, description: Json) -> Tool:
    remote = _Remote(host, description["name"], description["timeout"])
    return Tool(
        description["name"],
        description["about"],
        _Unchecked,
        Policy(**description["policy"]),
        remote.run,
        preview=remote.preview if description["has_preview"] else None,
        # Each step keeps its own time. This only has to be longer.
        timeout=description["timeout"] + 2 * (host.rt.settings[IMPORT_TIMEOUT] + START_SECONDS),
        schema=description["schema"],
        check=remote.check,
        version=host.source.version,
        group=description["group"] or host.source.group,
    )


def _context(ctx: Context) -> Json:
    context = {
        "workspace": str(ctx.workspace),
        "timezone": ctx.zone.key,
        "user": ctx.person.id,
        "is_owner": ctx.person.is_owner,
        "settings": ctx.rt.settings.values,
    }
    return {"context": context, "run": ctx.run.id, "call": ctx.call_id}


def _value(reply: Json, step: str) -> Json:
    """Take the value from a reply, or raise the refusal that it holds."""
    if "refusal" in reply:
        raise ToolError(*reply["refusal"])
    if "invalid" in reply and step != "check":  # A validator has changed its mind since.
        raise ToolError("invalid_arguments", "; ".join(why for _, why in reply["invalid"]))
    if "invalid" in reply:
        problems = [
            InitErrorDetails(type=PydanticCustomError("invalid", why), loc=tuple(place), input=None)
            for place, why in reply["invalid"]
        ]
        raise ValidationError.from_exception_data("Arguments", problems)
    value: Json = reply["value"]
    return value
