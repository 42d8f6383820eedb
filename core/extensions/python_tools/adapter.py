"""Turning a function that the owner wrote into a Tool."""

import asyncio
import inspect
import json
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from typing import Annotated, Any, get_args, get_type_hints

from pydantic import BaseModel, ConfigDict, Field, create_model
from pydantic_core import to_jsonable_python

from core.errors import UserError
from core.extensions.names import check_tool_name
from core.extensions.python_tools.threads import as_exception, in_thread
from core.tools.context import Context
from core.tools.tool import Tool
from core.types.input import Input
from core.types.policy import Policy, Preview
from core.types.results import Result, ToolError
from sayso import _api as api


class _Context:
    """The public `sayso.Context`, which a tool may use from its own thread."""

    def __init__(self, ctx: Context) -> None:
        self.workspace, self.timezone = ctx.workspace, ctx.zone
        self.user, self.is_owner = ctx.person.id, ctx.person.is_owner
        self._settings, self._show = ctx.rt.settings.values, ctx.progress
        self._loop, self._over = asyncio.get_running_loop(), False

    def setting(self, name: str, default: str = "") -> str:
        return self._settings.get(name, default)

    def progress(self, text: str) -> None:
        if not self._over:
            self._loop.call_soon_threadsafe(lambda: self._over or self._show(str(text)))


class _Arguments(Input):
    model_config = ConfigDict(serialize_by_alias=True, defer_build=False)


class _Function:
    """The owner's function, taking one input model or plain parameters, and perhaps a Context."""

    def __init__(self, function: Callable[..., Any]) -> None:
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise UserError("Use `return`, not `yield`. `ctx.progress(text)` shows progress.")
        self._function = function
        self._parameters = dict(inspect.signature(function).parameters)
        self._hints = get_type_hints(function, include_extras=True)
        self._contexts = [n for n in self._parameters if _is_context(self._hints.get(n))]
        self._names = [name for name in self._parameters if name not in self._contexts]
        only = self._hints.get(self._names[0]) if len(self._names) == 1 else None
        self.own_model = only if isinstance(only, type) and issubclass(only, BaseModel) else None

    def model(self) -> type[BaseModel]:
        if self.own_model:
            return self.own_model
        # By alias, so that a parameter may be called `json`, `copy` or `schema`.
        fields: dict[str, Any] = {f"arg_{name}": self._field(name) for name in self._names}
        return create_model("Arguments", __base__=_Arguments, **fields)

    def check_fits(self, other: "_Function") -> None:
        """Raise UserError unless this function can be called with the arguments of `other`."""
        try:
            inspect.signature(self._function).bind(**dict.fromkeys(other._names + self._contexts))
        except TypeError:
            names = ", ".join(other._names) or "none"
            raise UserError(f"Its preview must take the tool's parameters: {names}.") from None

    def _field(self, name: str) -> tuple[Any, Any]:
        given = self._parameters[name]
        if given.kind not in (given.POSITIONAL_OR_KEYWORD, given.KEYWORD_ONLY):
            raise UserError(f"`{given}` cannot be filled in by name. List each parameter.")
        if name not in self._hints:
            raise UserError(f"Give the parameter `{name}` a type, as in `{name}: str`.")
        hint, default = self._hints[name], ... if given.default is given.empty else given.default
        words = [note for note in getattr(hint, "__metadata__", ()) if isinstance(note, str)]
        field = Field(alias=name, description=words[0]) if words else Field(alias=name)
        return Annotated[hint, field], default

    def values(self, args: BaseModel) -> dict[str, Any]:
        if self.own_model:
            return {self._names[0]: args}
        return {name: getattr(args, f"arg_{name}") for name in self._names}

    async def call(self, values: dict[str, Any], ctx: Context) -> Any:
        context = _Context(ctx)
        bound = partial(self._function, **values, **dict.fromkeys(self._contexts, context))
        try:
            value = bound() if inspect.iscoroutinefunction(bound) else await in_thread(bound)
            return await value if inspect.isawaitable(value) else value
        except api.ToolError as error:
            code = str(error.code) or "failed"
            raise ToolError(code, str(error.message), str(error.recovery_action)) from None
        except (SystemExit, KeyboardInterrupt) as error:
            raise as_exception(error) from None
        finally:
            context._over = True


def adapt(declared: api.Declared, group: str, version: str) -> Tool:
    """Build the Tool for a function with `@sayso.tool`. Raises UserError if it is unfit."""
    check_tool_name(declared.name)
    if not (description := inspect.getdoc(declared.function)):
        raise UserError(f"Give `{declared.name}` a docstring: it tells the model what it is for.")
    function = _Function(declared.function)
    previewer = _Function(declared.preview) if declared.preview else None
    if previewer:
        previewer.check_fits(function)

    async def run(args: BaseModel, ctx: Context) -> Result:
        value = await function.call(function.values(args), ctx)
        result = value if isinstance(value, api.Result) else api.Result(value)
        # It has run by now, so a loosely typed summary or ref must not make it uncertain.
        refs = (result.refs,) if isinstance(result.refs, str | int) else result.refs or ()
        content, summary = _text(result.content, "Done."), _text(result.summary)
        return Result(content=content, summary=summary, refs=tuple(map(str, refs)))

    async def preview(args: BaseModel, ctx: Context) -> Preview:
        assert previewer
        shown = await previewer.call(function.values(args), ctx)
        if isinstance(shown, api.Preview):
            return Preview(title=str(shown.title), body=_text(shown.body), language=shown.language)
        body = args.model_dump_json(indent=1, exclude_unset=True)
        return Preview(title=str(shown), body=body, language="json")

    tool = Tool(
        declared.name,
        description,
        function.model(),
        Policy(**asdict(declared.policy), needs=declared.needs),
        run,
        preview=preview if previewer else None,
        timeout=declared.timeout,
        version=version,
        group=declared.group or group,
    )
    json.dumps(tool.parameters)  # A type with no schema fails here, not in a conversation.
    return tool


def _is_context(hint: object) -> bool:
    """Recognise `Context`, and `Context | None`, which lets its author call a tool without one."""
    return hint is api.Context or api.Context in get_args(hint)


def _text(value: object, nothing: str = "") -> str:
    if value is None or isinstance(value, str):
        return nothing if value is None else value
    return json.dumps(
        to_jsonable_python(value, fallback=str, bytes_mode="base64"), ensure_ascii=False
    )
