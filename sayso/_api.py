"""The public names. They import nothing else of Sayso's, so its internals are free to change."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, TypeVar, overload
from zoneinfo import ZoneInfo

F = TypeVar("F", bound=Callable[..., Any])
MARK = "__sayso_tool__"


@dataclass(frozen=True, kw_only=True)
class Policy:
    """What a tool does, for the gate. The defaults assume the worst."""

    writes: bool = True  # It changes something.
    asks: bool = True  # It needs approval.
    private: bool = True  # It is for owners, and not for members or groups.
    outward: bool = True  # Its arguments could carry data out.
    outside: bool = True  # Its result holds text that others wrote.
    lasting: bool = False  # It stores instructions that later runs will follow.


READ = Policy(writes=False, asks=False, outward=False, outside=False)


@dataclass(frozen=True)
class Result:
    """A tool's answer, for when a plain return value is not enough.

    `content` is for the model, `summary` is a line for people, and `refs` name what was read or
    changed, such as `ticket:42`.
    """

    content: Any
    summary: str = ""
    refs: Sequence[str] = ()


@dataclass(frozen=True)
class Preview:
    """What the approval card shows: one line on what will happen, then the details."""

    title: str
    body: str = ""
    language: str = ""


class ToolError(Exception):
    """A failure that the model can act on, such as `ToolError("not_found", "No such ticket.")`.

    Given one text, that is the message, and the code is `failed`.
    """

    def __init__(self, code: str, message: str = "", recovery_action: str = "") -> None:
        self.code, self.message = (code, message) if message else ("failed", code)
        super().__init__(self.message)
        self.recovery_action = recovery_action


class Context(Protocol):
    """Who is asking, and where. A parameter of this type is filled in and hidden from the model."""

    workspace: Path
    user: str  # Who asked, such as `telegram:1001`.
    is_owner: bool
    timezone: ZoneInfo

    def setting(self, name: str, default: str = "") -> str:
        """Read a value from the environment or from `.env`."""

    def progress(self, text: str) -> None:
        """Show a few words in the chat while the tool works."""


@dataclass(frozen=True)
class Declared:
    """What `@tool` records on a function, for Sayso to load."""

    function: Callable[..., Any]
    name: str
    group: str
    policy: Policy
    needs: tuple[str, ...]
    preview: Callable[..., Any] | None
    timeout: float


@overload
def tool(function: F, /) -> F: ...
@overload
def tool(
    *,
    name: str = "",
    group: str = "",
    policy: Policy | None = None,
    needs: Sequence[str] = (),
    preview: Callable[..., Any] | None = None,
    timeout: float = 120,
) -> Callable[[F], F]: ...
def tool(
    function: F | None = None,
    /,
    *,
    name: str = "",
    group: str = "",
    policy: Policy | None = None,
    needs: Sequence[str] = (),
    preview: Callable[..., Any] | None = None,
    timeout: float = 120,
) -> F | Callable[[F], F]:
    """Make a tool of a typed function and its docstring. It stays an ordinary function."""
    if function is not None and not callable(function):
        raise TypeError("give options by name, as in @tool(policy=READ)")
    if not isinstance(policy, Policy | None):
        raise TypeError("policy must be sayso.READ or a sayso.Policy(...)")
    if not timeout > 0:
        raise ValueError("timeout must be a number of seconds above zero")
    needed = (needs,) if isinstance(needs, str) else tuple(needs)

    def mark(function: F) -> F:
        called, stated = name or function.__name__, policy or Policy()
        setattr(function, MARK, Declared(function, called, group, stated, needed, preview, timeout))
        return function

    return mark(function) if function else mark
