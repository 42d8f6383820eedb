"""Shaded areas, which the text drops: whether they only decorate a table or may say something."""

from itertools import takewhile

from core.files.pdf.cells import Cell, rows_of
from core.files.pdf.drawings import Drawings
from core.files.pdf.geometry import Box, Word
from core.files.pdf.marks import MAX_HEIGHT, MAX_LOOKED_AT
from core.files.pdf.rows import has_figures

MAX_BARS = 3  # Rows of a chart that may have only a label and a bar, below its headings.


def areas(seen: list[Word], shapes: Drawings) -> list[Box]:
    """Only a page's background, which is behind all of its words, is sure to mean nothing."""
    return [box for box in shapes.shades if not all(box.holds(word.box) for word in seen)]


def judged(cells: list[Cell], shaded: list[Box], shapes: Drawings, angle: int) -> tuple[bool, bool]:
    """Tell whether some cells are shaded unlike their row, and whether more than headings are."""
    low = {box: box.turned(angle) for box in shaded[:MAX_LOOKED_AT]}
    low = {box: turned for box, turned in low.items() if turned.height < MAX_HEIGHT}
    rows, held = [], set[Box]()
    for row in rows_of(cells) if low else ():
        y = row[0].base - row[0].size / 3
        level = [box for box, turned in low.items() if turned.y0 < y < turned.y1]
        behind = [[box for box in level if box.holds(cell.words[0].box)] for cell in row]
        held.update(*behind)
        rows.append((row, level, behind))
    patchy, headings = False, set[Box]()
    for at, (row, level, behind) in enumerate(rows):
        colours = [shapes.shades[boxes[-1]] if boxes else None for boxes in behind]
        # A row may start with a tinted label, or with the headings of a table beside another.
        start = len(list(takewhile(bool, behind)))
        if start > 1 and len(set(colours[1:start])) == 1 and not has_figures(row[:start]):
            is_top = not any(above[1:] for above, _, _ in rows[max(0, at - 3) : at])
            headings.update(level * is_top)
        elif row[2:] or any(above[3:] for above, _, _ in rows[max(0, at - MAX_BARS) : at]):
            empty = (box for box in level if box not in held and low[box].x0 > row[0].right)
            found = {*colours[bool(start and row[2:]) :], *(shapes.shades[box] for box in empty)}
            patchy |= len(found) > 1
    return patchy, not headings.issuperset(shaded)
