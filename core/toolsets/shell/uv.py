"""Stands in for `uv run` in the sandbox, where uv would fetch every package again each time.

This file is copied there, and runs on the machine's own Python, so it imports nothing of Sayso's.
"""

from __future__ import annotations

import ast
import json
import os
import re
import sys
from importlib import import_module, metadata
from pathlib import Path

FLAGS = "-q|--quiet|-s|--script|--no-project"  # These change nothing here.
_BLOCK = re.compile(r"(?m)^# /// script\s*\n((?:#.*\n)*?)# ///\s*$")
_LIST = re.compile(r"""(?m)^\s*dependencies\s*=\s*(\[(?:"[^"]*"|'[^']*'|#.*\n|[^]"'#])*\])""")
_INSTEAD = (
    "In this sandbox, uv only does `uv run [--with PACKAGE] SCRIPT`. Add packages with "
    "install_library, and then run python3 or the package's own program."
)


def declared(script: Path) -> list[str]:
    """Read the dependencies in a script's header (PEP 723)."""
    block = _BLOCK.search(script.read_text("utf-8-sig", "replace"))
    found = _LIST.search(re.sub(r"(?m)^#", "", block[1])) if block else None
    return list(ast.literal_eval(found[1])) if found else []


def is_lacking(written: str) -> bool:
    try:
        requirement = import_module("pip._vendor.packaging.requirements").Requirement(written)
        if requirement.marker and not requirement.marker.evaluate():
            return False
        return not requirement.specifier.contains(metadata.version(requirement.name), True)
    except ImportError:  # Also of pip itself, which comes with the first installation.
        return True


def main(words: list[str]) -> str:
    """Become the script, or else say what to do first."""
    if words[:1] != ["run"]:
        return _INSTEAD
    words, needs = words[1:], []
    while words[1:] and words[0].startswith("-"):
        flag, _, value = words.pop(0).partition("=")
        if flag == "--with":
            needs += re.split(r",(?=\s*\w)(?![^[]*\])", value or words.pop(0))
        elif not re.fullmatch(FLAGS, flag):
            return f"{flag} is not supported. {_INSTEAD}"
    if not words:
        return _INSTEAD
    if words[0].endswith(".py") or ("/" in words[0] and _is_python(Path(words[0]))):
        words.insert(0, "python3")
    if re.fullmatch(r"python3?", words[0]) and words[1:] and Path(words[1]).is_file():
        needs += declared(Path(words[1]))
    if lacking := [one.partition(";")[0].strip() for one in needs if is_lacking(one)]:
        call = f"install_library(packages={json.dumps(lacking)})"
        return f"Not run: it lacks packages. Call {call}, and then run this same command again."
    return os.execvp(words[0], words)


def _is_python(path: Path) -> bool:
    with path.open("rb") as file:
        return bool(re.match(rb"#!.*(python|uv run)|(?s:.*)# /// script", file.read(4096)))


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:]))
    except (OSError, ValueError, SyntaxError) as error:
        sys.exit(f"uv: {error}\n{_INSTEAD}")
