"""Edits to a text, by exact replacement or by line anchor. Each is exact, or raises."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from itertools import accumulate, islice

from pydantic import Field

from core.secrets import MASK
from core.text import clip, show_call
from core.toolsets.files.content import (
    Span,
    Text,
    anchor,
    bare,
    splice,
    split_lines,
    with_ends,
)
from core.types.input import Input
from core.types.results import ToolError

MAX_TEXT = 1_000_000
MAX_REPLACEMENTS = 10_000
END = "end"
Reading = Callable[..., str]  # Shows the call that reads the text, with any further arguments.
_READ = partial(show_call, "read_file")


class Edit(Input):
    """Give one of `old`, `start` and `after`."""

    old: str = Field("", max_length=MAX_TEXT, description="Exact text that occurs once")
    all: bool = Field(False, description="Replace every occurrence of old")
    start: str = Field("", max_length=20, description="Anchor of the first line to replace")
    end: str = Field("", max_length=20, description="Anchor of the last, if there are several")
    after: str = Field("", max_length=20, description=f'An anchor, or "{END}" to append')
    new: str = Field(max_length=MAX_TEXT)


def apply_edits(text: Text, edits: Sequence[Edit], revision: str, read: Reading = _READ) -> str:
    """Return the edited body. Every edit refers to the text as it was before any of them."""
    spans: list[Span] = []
    lines = (
        _Lines(text, revision, read) if any(edit.start or edit.after for edit in edits) else None
    )
    newline = text.newline
    for edit in edits:
        ways = [way for way in (edit.old, edit.start, edit.after) if way]
        if len(ways) != 1 or (edit.end and not edit.start):
            advice = f'Write {{"old": TEXT, "new": TEXT}}, or {{"after": "{END}", "new": TEXT}}.'
            message = "An edit needs one of old, start (with end) and after."
            sample = {"after": END, "new": "The text to add"}
            raise ToolError("bad_edit", message, advice).for_example(edits=[sample])
        new = with_ends(edit.new, newline)
        if lines and not edit.old:
            spans.append(lines.span(edit, new))
        else:
            spans += _matching_spans(text.body, edit, new, read)
    return splice(text.body, spans, f"Merge them into one. To see the text, call {read()}.")


def _matching_spans(body: str, edit: Edit, new: str, read: Reading) -> list[Span]:
    pattern = re.compile(r"\r?\n".join(map(re.escape, with_ends(edit.old, "\n").split("\n"))))
    matches = list(islice(pattern.finditer(body), MAX_REPLACEMENTS + 1))
    quoted = repr(clip(edit.old, 60))
    if not matches:
        hidden = f"{MASK} stands for a secret, so edit around it." if MASK in edit.old else ""
        advice = hidden or f"Copy it exactly, without line numbers, from {read()}."
        raise ToolError("no_match", f"The text {quoted} is not in the file.", advice)
    if len(matches) > MAX_REPLACEMENTS:
        raise ToolError("too_large", f"{quoted} occurs more than {MAX_REPLACEMENTS:,} times.")
    first = matches[0].start()
    # Searching again from just after the start also finds an occurrence that overlaps the first.
    again = pattern.search(body, first + (2 if matches[0][0].startswith("\r\n") else 1))
    if again and not edit.all:
        one, two = (body.count("\n", 0, at) + 1 for at in (first, again.start()))
        raise ToolError(
            "ambiguous",
            f"The text {quoted} occurs more than once, first in lines {one} and {two}.",
            f"Set all, or include more of the text around it from {read()}.",
        )
    return [(*match.span(), new) for match in matches]


class _Lines:
    """A text's lines, for turning an edit's anchors into a span."""

    def __init__(self, text: Text, revision: str, read: Reading) -> None:
        self.lines = split_lines(text.body)
        self.ends = [0, *accumulate(map(len, self.lines))]
        self.newline = text.newline
        self.revision = revision
        self.read = read

    def span(self, edit: Edit, new: str) -> Span:
        anchored = edit.after or edit.end or edit.start
        last = len(self.lines) if edit.after == END else self._number(anchored)
        first = last + 1 if edit.after else self._number(edit.start)
        if edit.start and first > last:
            message = f"The end {edit.end} comes before the start {edit.start}."
            advice = f"Swap them, or take others from {self.read(view='anchors')}."
            raise ToolError("bad_edit", message, advice)
        if not last or self.lines[last - 1].endswith("\n"):
            new += self.newline if new and not new.endswith("\n") else ""
        else:
            new = (self.newline if edit.after and new else "") + bare(new)
        return self.ends[first - 1], self.ends[last], new

    def _number(self, given: str) -> int:
        if not (found := re.fullmatch(r"\s*(([1-9][0-9]*):[0-9a-f]{4})\|?\s*", given)):
            advice = f'Take one such as "12:a3f0" from {self.read(view="anchors")}.'
            advice += f' To append, use after="{END}".'
            raise ToolError("bad_edit", f"{given!r} is not an anchor.", advice)
        number = int(found[2])
        if number > len(self.lines) or anchor(number, self.revision) != found[1]:
            raise ToolError(
                "write_conflict",
                f"The anchor {found[1]} is not from the file as it is now. Nothing was written.",
                f"Take new anchors from {self.read(view='anchors')}.",
            )
        return number
