"""Running the host's own programs, and making their output fit to show."""

import re
import shutil
from collections.abc import Iterable

from core.processes import spawn
from core.secrets import MASK
from core.text import one_line
from core.types.policy import Policy
from core.types.results import ToolError

ON_HOST = Policy(outward=False, outside=False, needs=("host",))
SECONDS = 20
_CREDENTIAL = r"(?:password|passwd|secret|token|api[_-]?key|access[_-]?key)"
_BEFORE_SECRET = re.compile(
    rf"""(?ix)
    ( {_CREDENTIAL} ["']? (?: = | :\ ? ) | --[\w-]{{0,30}}{_CREDENTIAL}\ (?!-) | \bBearer\  )
    (?: "[^"\n]*" | '[^'\n]*' | [^\s&]+ )
    | ( ://[^\s:/@]{{0,100}}: ) [^\s/]{{1,200}} (?=@)
    """
)


def installed(programs: Iterable[str]) -> str | None:
    """Return the first of these programs that is on PATH."""
    return next((program for program in programs if shutil.which(program)), None)


async def output(*argv: str, changes: bool = False) -> str:
    """Run a program and return its output. If it fails, raise ToolError with what it printed.

    Pass `changes` if it changes something, so that a timeout is reported as uncertain.
    """
    done = await spawn.run(argv, seconds=SECONDS, env={"LC_ALL": "C.UTF-8"})
    if done.timed_out:
        raise ToolError("uncertain" if changes else "timeout", f"{argv[0]} did not finish in time.")
    if done.code and not done.truncated:
        cause = one_line(done.errors or done.text, 300) or f"exit code {done.code}"
        raise ToolError("failed", f"{argv[0]} failed: {cause}")
    return done.text.strip()


def redact(text: str) -> str:
    """Hide what looks like another program's password. Sayso's own are masked by value."""
    return _BEFORE_SECRET.sub(lambda found: (found[1] or found[2]) + MASK, text)


def size(number: float) -> str:
    return f"{number / 2**30:,.1f} GB" if number >= 2**30 else f"{number / 2**20:,.0f} MB"
