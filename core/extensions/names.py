"""Finding, naming and versioning what the owner adds."""

import hashlib
import re
from pathlib import Path

from core.errors import Problem, UserError

MAX_ENTRIES = 1000


def entries(folder: Path) -> tuple[list[Path], list[Problem]]:
    """List a folder, without hidden files and editors' drafts. A missing folder is empty."""
    try:
        found = sorted(path for path in folder.iterdir() if not path.name.startswith((".", "#")))
    except FileNotFoundError:
        return [], []
    except OSError as error:
        return [], [Problem(f"{folder.name}/", f"It cannot be read: {error.strerror}.")]
    over = Problem(f"{folder.name}/", f"Only the first {MAX_ENTRIES:,} entries are read.")
    return found[:MAX_ENTRIES], [over] * (len(found) > MAX_ENTRIES)


def file_in(folder: Path, *names: str) -> Path | None:
    """Find a file with one of these lower-case names, in any letter case."""
    return next((path for path in entries(folder)[0] if path.name.lower() in names), None)


def slug(name: str) -> str:
    """Make the id of an agent or a skill from its name as someone typed it."""
    return re.sub(r"[^\w]+", "-", name.casefold()).strip("-")


def check_tool_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]{0,63}", name):
        raise UserError(f"{name[:80]!r} cannot name a tool. Use up to 64 of a-z, 0-9 and _.")
    if name.startswith(("mcp__", "agent__")):
        raise UserError("Names that start with mcp__ or agent__ are taken. Choose another.")
    return name


def digest(*parts: bytes) -> str:
    return hashlib.sha256(b"\0".join(parts)).hexdigest()[:16]
