"""What a tool is."""

from __future__ import annotations

import inspect
import json
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, Self, TypeVar, get_type_hints

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from core.agent.models.messages import ToolSpec
from core.records import Json, Record
from core.tools.results import Result, Waiting
from core.tools.schemas import schema_of

if TYPE_CHECKING:
    from core.agent.runs import Run
    from core.tools.context import Context

DEFAULT_TIMEOUT = 120.0
INTENT = "intent"
_OF_TEXT = ("string_", "value_error")
_STRUCTURES = ("list_type", "tuple_type", "dict_type", "model_type")


class Input(BaseModel):
    """The base of a tool's arguments. Give every string, list and number its bounds."""

    model_config = ConfigDict(extra="forbid", defer_build=True)

    @model_validator(mode="wrap")
    @classmethod
    def _as_models_write(cls, given: Any, check: Callable[[Any], Self]) -> Self:
        """Where it would be refused, null means left out, as does "" in place of something that is
        not text, and a list or object may be JSON text."""
        try:
            return check(given)
        except ValidationError as error:
            if not isinstance(given, dict):
                raise
            mended = dict(given)
            for problem in error.errors():
                name = str(next(iter(problem["loc"]), ""))
                value = given.get(name)
                if value is None or (value == "" and not problem["type"].startswith(_OF_TEXT)):
                    mended.pop(name, None)
                elif problem["type"] in _STRUCTURES and value is problem["input"]:
                    with suppress(ValueError, TypeError, RecursionError):
                        mended[name] = json.loads(value, parse_constant=str)
            if mended == given:
                raise
        return check(mended)


class Policy(Record):
    """What a tool does, as the gate needs to know it. The defaults are the careful ones."""

    writes: bool = True  # It changes something.
    asks: bool = True  # It needs approval by default.
    private: bool = True  # It reaches what is the owners' own, so members and groups lack it.
    personal: bool = False  # It changes only what is the asker's own, so members need no owner.
    outward: bool = False  # It could carry data out.
    lasting: bool = False  # It plants instructions that later runs will follow.
    widens: bool = False  # It adds authority, so it asks whatever was allowed before.
    outside: bool = False  # Its result holds text that others wrote.
    plumbing: bool = False  # It acts only on the run itself, so no scope needs to name it.
    unordered: bool = False  # Its calls stand alone, so none waits for a decision on another.
    facet: str = ""  # A part of its group that a pattern can name, as in `@wiki:organize`.
    needs: tuple[str, ...] = ()  # Services, as named in `Registry.need`.


READ = Policy(writes=False, asks=False)
PUBLIC_READ = Policy(writes=False, asks=False, private=False)
CHANGE = Policy()
PLUMBING = Policy(writes=False, asks=False, private=False, plumbing=True)


class Target(Record):
    """One thing that a call acts on, in the terms in which it can be granted.

    A `path` is resolved, and relative if it is in the workspace; a grant covers a folder of them.
    Other kinds match by equality, so normalise them. `recipient` and `host` pin where data goes.
    """

    kind: Literal["path", "command", "network command", "recipient", "host"]
    value: str


class Assessment(Record):
    """A tool's policy for one call's arguments.

    `grantable` says which rule can cover the call: one for each of its `targets` (or for the whole
    tool, if it has none), one for these exact arguments, or none at all.
    """

    policy: Policy
    reason: str = ""  # Why it asks, as the end of "This asks because ...".
    targets: tuple[Target, ...] = ()
    grantable: Literal["targets", "exact", "never"] = "targets"


class Preview(Record):
    """What a card shows: one line on what will happen, then everything that will run."""

    title: str
    body: str = ""
    language: str = ""
    pin: Json = {}  # noqa: RUF012  What was shown, such as a revision. Returns as `ctx.pin`.
    buttons: dict[str, str] = {}  # noqa: RUF012  Label to command; `{id}` is the approval's id.


Outcome = Result | Waiting | str
A = TypeVar("A", bound=BaseModel)


@dataclass(frozen=True, eq=False)
class Tool:
    """`assess` and `preview` change nothing. Any of the three may raise ToolError or UserError,
    and from the first two that refuses the call before any card."""

    name: str
    description: str
    input: type[BaseModel]
    policy: Policy
    run: Callable[[Any, Context], Awaitable[Outcome]]
    assess: Callable[[Any, Context], Awaitable[Assessment]] | None = None
    # A Result in place of a Preview settles the call with no card.
    preview: Callable[[Any, Context], Awaitable[Preview | Result]] | None = None
    timeout: float = DEFAULT_TIMEOUT
    always: bool = False  # Offered without `load_tools`.
    applies: Callable[[Run], bool] | None = None  # It exists only in these runs.
    schema: Json | None = None  # Sent in place of the input model's.
    version: str = ""  # Approvals and grants lapse when this changes.
    group: str = ""

    @cached_property
    def parameters(self) -> Json:
        return self.schema or schema_of(self.input)

    @property
    def has_own_intent(self) -> bool:
        return INTENT in self.parameters.get("properties", {})

    @cached_property
    def spec(self) -> ToolSpec:
        """What the model is told. Any call may have an `intent`; tools that ask advertise it."""
        schema = self.parameters
        if self.policy.asks and not self.has_own_intent:
            properties = schema.get("properties", {}) | {INTENT: {"type": "string"}}
            schema = schema | {"properties": properties}
        return ToolSpec(self.name, self.description, schema)

    def canonical(self, args: Json) -> Json:
        """Valid arguments in the one form by which calls and rules are compared."""
        return self.input.model_validate(args).model_dump(mode="json", exclude_defaults=True)


def tool(
    policy: Policy,
    *,
    assess: Callable[[Any, Context], Awaitable[Assessment]] | None = None,
    preview: Callable[[Any, Context], Awaitable[Preview]] | None = None,
    timeout: float = DEFAULT_TIMEOUT,
    always: bool = False,
    applies: Callable[[Run], bool] | None = None,
) -> Callable[[Callable[[A, Context], Awaitable[Outcome]]], Tool]:
    """Make a tool of `async def name(args: SomeInput, ctx: Context)` and its docstring."""

    def build(function: Callable[[A, Context], Awaitable[Outcome]]) -> Tool:
        description = " ".join((inspect.getdoc(function) or "").split())
        model = get_type_hints(function)["args"]
        return Tool(
            function.__name__,
            description,
            model,
            policy,
            function,
            assess=assess,
            preview=preview,
            timeout=timeout,
            always=always,
            applies=applies,
        )

    return build
