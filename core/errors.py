"""Errors whose text is written for a person to read."""

from dataclasses import dataclass


class UserError(Exception):
    """Bad input or configuration. The text names the cause and the fix, and is shown as it is."""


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
