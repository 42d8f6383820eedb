"""Errors whose text is written for a person to read."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Self


class Correctable(Exception):
    """An error that may know the call that would work. Only a tool's caller is shown that."""

    meant: tuple[str, str] | None = None
    next_call: tuple[str | None, dict[str, object]] | None = None  # No tool means the same one.
    is_example = False
    choices: Sequence[dict[str, object]] = ()

    def meaning(self, typed: str, likely: Sequence[str]) -> Self:
        """Note that the argument `typed` probably meant the first of these names, if any."""
        self.meant = (typed, likely[0]) if likely else None
        return self

    def retry_with(self, **changes: object) -> Self:
        """Note that the same call would work with these arguments. None leaves one out."""
        self.next_call = (None, changes)
        return self

    def for_example(self, **changes: object) -> Self:
        """Like `retry_with`, for values that show only the form and are not what was asked for."""
        self.is_example = any(value is not None for value in changes.values())
        return self.retry_with(**changes)

    def one_of(self, *choices: dict[str, object]) -> Self:
        """Like `retry_with`, for a call with several readings. None of them is favoured."""
        self.choices = choices
        return self

    def suggesting(self, tool: str, /, **args: object) -> Self:
        """Note the call to make next. `...` stands for the failed call's argument of that name."""
        self.next_call = (tool, args)
        return self


class UserError(Correctable):
    """Bad input or configuration. The text names the cause and the fix, and is shown as it is."""


class Blocked(UserError):
    """Rights, set-up or the state of things stand in the way. No other arguments would help."""


@contextmanager
def example(**changes: object) -> Iterator[None]:
    """Add `for_example` to an error from a parser, which cannot know the argument that it reads."""
    try:
        yield
    except Correctable as error:
        if not (error.meant or error.next_call or error.choices or isinstance(error, Blocked)):
            error.for_example(**changes)
        raise


class ToolError(Correctable):
    """A typed failure. The code `uncertain` says that a change may or may not have happened.

    It is defined here so that a parser's own process can raise it without loading pydantic.
    """

    def __init__(self, code: str, message: str, recovery_action: str = "") -> None:
        super().__init__(message)
        self.code = code
        self.message = message
        self.recovery_action = recovery_action


@dataclass(frozen=True)
class Problem:
    """Something wrong in a file, such as `agents/chef.yaml`, or with a server."""

    source: str
    why: str
    line: int | None = None

    def __str__(self) -> str:
        return f"{self.source}{f':{self.line}' if self.line else ''}: {self.why}"


class BadFile(UserError):
    """A file cannot be used. The text lists every problem that was found, one to a line."""

    def __init__(self, *problems: Problem) -> None:
        super().__init__("\n".join(map(str, problems)))
        self.problems = list(problems)


def unwrap_group(error: Exception) -> Exception:
    """Take a lone error out of the exception groups that task groups wrap around it."""
    while isinstance(error, ExceptionGroup) and len(error.exceptions) == 1:
        error = error.exceptions[0]
    return error
