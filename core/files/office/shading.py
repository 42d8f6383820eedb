"""The cells and rows of a table that stand out by their colour. Headings and stripes don't."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple

from core.files.office import marks
from core.formats import choices
from core.formats.fills import SIGN, hue, mark

SAMPLE = 2000  # The rows from which a table's usual look is learnt.


class Line(NamedTuple):
    text: str
    shade: str = ""  # Of the whole row, or else of its label.
    colour: str = ""  # Of all its letters.
    is_label: bool = False
    is_full: bool = False  # It has several cells, so it is no title or note.
    before: str = ""


def row(cells: Sequence[str], fills: Sequence[str | None]) -> Line:
    """Mark the cells that are shaded unlike the rest of their row. A covered one's fill is None."""
    shades = [mark(fill) if fill else "" for fill in fills]
    seen = [shade for shade, fill in zip(shades, fills, strict=True) if fill is not None]
    text = marks.row(cells)
    line = Line(text, colour=choices.sole_colour(text), is_full="\t" in text.lstrip())
    if not any(seen):
        return line
    if text and len(set(seen)) == 1:
        return line._replace(shade=seen[0], is_label=len(seen) == 1)
    if cells[0] and not any(shades[1:]):
        return line._replace(shade=shades[0], is_label=True)
    for at in range(1, len(cells)):  # A merged cell without text is a bar, whose length matters.
        if fills[at] is None and not (cells[at] or cells[at - 1]):
            shades[at] = shades[at - 1]
    pairs = zip(cells, shades, strict=True)
    cells = [(marks.marked(shade, own) or f"[{shade}]") if shade else own for own, shade in pairs]
    return line._replace(text=marks.row(cells), is_full=True)


def box(lines: Iterable[str], fill: str) -> list[str]:
    """Mark the lines of a filled shape."""
    shade, lines = mark(fill), list(lines)
    return marks.marked(shade, "\n".join(lines)).split("\n") if shade and lines else lines


def table(rows: Iterable[Line]) -> Iterator[str]:
    """Write a table's rows, with a mark on those that look unlike the others."""
    rows = (line for line in rows if line.text)
    sample = list(islice(rows, SAMPLE))
    start = next((at for at, line in enumerate(sample) if line.is_full), 0) + 1
    body = sample[start:]
    usual = _usual([(line.shade, line.is_full) for line in body])
    usual |= _usual([(line.colour, line.is_full) for line in body])
    # Above the body, only a key to the colours in it gets a mark.
    used = {look for line in body for look in (line.shade, line.colour)}
    used.update(*(re.findall(rf"\[(shaded[ \w{SIGN}]*)", line.text) for line in body))
    for at, line in enumerate(chain(sample, rows)):
        text, looks = line.text, [line.shade, line.colour]
        looks = [
            look for look in looks if look and look not in usual and (at >= start or look in used)
        ]
        if line.is_label and line.shade in looks:
            label = text.lstrip("\t").partition("\t")[0]
            text = text.replace(label, marks.marked(looks.pop(0), label), 1)
        if at >= SAMPLE and line.is_full and not (line.shade or line.colour) and "" in usual:
            looks = ["without the colour of those above"]
        *above, before = line.before.split("\n")
        yield from above
        yield before + (f"[row {', '.join(looks)}] " if looks else "") + text


def _usual(rows: list[tuple[str, bool]]) -> set[str]:
    """Find the look that all rows have, which comes with "", or those of regular stripes."""
    full = [look for look, is_full in rows if is_full] or [look for look, _ in rows]
    keys = {look for look, is_full in rows if not is_full} if len(full) < len(rows) else set()
    if len(set(full)) == 1 and len(full) > 1:
        return {full[0], ""} if full[0] else set()
    return {
        look
        for own, other in ((full[::2], full[1::2]), (full[1::2], full[::2]))
        for look in set(own) - set(other) - keys
        if all(own[:-1])  # The last row may be a total.
        and 2 * own.count(look) > len(own)
        and own.count(look) > (1 if hue(look) in ("shaded", "shaded blue") else 2)
    } - {""}
