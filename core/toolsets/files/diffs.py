"""A change to a file, and the difference that its card shows."""

import difflib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from core.gate import previews
from core.processes.isolated import run_isolated
from core.toolsets.files import content
from core.types.policy import Preview

# Comparing can take quadratic time, so longer files are compared where that can be stopped.
MAX_LINES_HERE = 1000
_NO_BREAK = "\\ No newline at end of file"
_HUNK = re.compile(r"@@ -\d+(?:,\d+)? \+(\d+)")


@dataclass(frozen=True)
class File:
    """An allowed path, and what is there now."""

    path: Path
    name: str
    found: content.Snapshot | None
    encoding: str = ""  # The one that was named when it was last read.

    @property
    def revision(self) -> str | None:
        return self.found.revision if self.found else None

    @property
    def text(self) -> content.Text | None:
        data = self.found.data if self.found else None
        return None if data is None else content.decode(data, self.encoding)


@dataclass(frozen=True)
class Change:
    file: File
    data: bytes | None  # None deletes it.
    moved_from: File | None = None
    note: str = ""  # For the result.

    @property
    def source(self) -> File:
        return self.moved_from or self.file

    @property
    def revision(self) -> str | None:
        return None if self.data is None else content.revision_of(self.data)


def listed(changes: Sequence[Change]) -> list[Change]:
    """List the changes to show, leaving out the deletion that is half of a move."""
    moved = {change.moved_from.path for change in changes if change.moved_from}
    return [change for change in changes if change.file.path not in moved]


def describe(change: Change, *, done: bool = False) -> str:
    if change.moved_from:
        return f"{'Moved' if done else 'Move'} {change.moved_from.name} to {change.file.name}"
    verb = "Delete" if change.data is None else "Change" if change.file.found else "Create"
    return f"{verb}{'d' if done else ''} {change.file.name}"


def diff(change: Change) -> list[str]:
    """Write a change as a unified diff: two names, and then what `readable` puts on a card."""
    source, old = change.source, change.source.text
    lines = [
        f"--- {source.name if source.found else '/dev/null'}",
        f"+++ {'/dev/null' if change.data is None else change.file.name}",
    ]
    if source.found and not old:
        size = content.size_in_words(source.found.size)
        lines.append(f"\\ Its {size} of content, binary or too large to show, goes to the trash")
    if old and old.doubt and change.data:
        lines.append(f"\\ Letters may be wrong: {old.doubt}")
    form = old or content.Text("")
    after = (change.data or b"").decode(form.encoding, "surrogateescape").removeprefix(form.mark)
    a = content.split_lines(form.body)
    b = content.split_lines(after.replace("\r", "\n") if form.classic else after)
    lines += (changed := compare(a, b))
    if not changed and (old or not source.found or change.data == b""):
        lines.append("\\ The content stays the same" if a and b else "\\ The file is empty")
    hunk_lines = "\n".join(lines[2:]).split("\n")
    return [line.encode(errors="replace").decode() for line in lines[:2] + hunk_lines]


def readable(lines: Sequence[str]) -> list[str]:
    """Put the notation of a diff's hunks into words. Each line of content keeps its sign.

    A missing last line break is mentioned only if the change adds or removes it.
    """
    shown: list[str] = []
    changes_break = lines.count(_NO_BREAK) == 1 and {"+", "-"} <= {line[:1] for line in lines}
    for line in lines:
        if hunk := _HUNK.match(line):
            shown += [f"From line {hunk[1]}:"] * (int(hunk[1]) > 1)
        elif line == _NO_BREAK:
            shown += ["(no line break after it)"] * (changes_break and shown[-1][0] != " ")
        else:
            shown.append(f"({line[2:]})" if line.startswith("\\") else line)
    return shown


def between(old: str, new: str) -> str:
    """Show the difference between two texts, ignoring their last line breaks. This blocks."""
    a, b = (content.split_lines(text and text.removesuffix("\n") + "\n") for text in (old, new))
    return "\n".join(readable(compare(a, b)))


def preview(title: str, parts: Sequence[tuple[str, str]]) -> Preview:
    """Show differences, each under what it does. If some are folded, a list of all comes first."""
    if len(parts) == 1:
        return Preview(title=title, body=parts[0][1], language="diff")
    body = "\n".join(f"{what}:\n{lines}" if lines else what for what, lines in parts)
    if previews.fold_at(body) == len(body):
        return Preview(title=title, body=body, language="diff")
    return previews.with_head(title, [what for what, _ in parts], body).but(language="diff")


def fingerprint(each: Sequence[list[str]]) -> str:
    """Hash the lines that some diffs remove and add, ignoring the lines around them."""
    lines = (line for diff in each for line in diff if line.startswith(("+", "-")))
    return content.revision_of("\n".join(lines).encode())


def compare(a: list[str], b: list[str]) -> list[str]:
    """Return the diff hunks between two lists of lines that have their endings. This blocks."""
    return run_isolated(hunks, a, b) if min(len(a), len(b)) > MAX_LINES_HERE else hunks(a, b)


def hunks(a: list[str], b: list[str]) -> list[str]:
    return [
        content.bare(line) if line.endswith("\n") else f"{line}\n{_NO_BREAK}"
        for line in list(difflib.unified_diff(a, b, n=1))[2:]
    ]
