"""The cells of a ruled table, which its lines give: some wrap, and some cover several rows."""

from bisect import bisect
from collections import Counter, defaultdict
from copy import copy
from dataclasses import replace
from itertools import pairwise

from core.files.pdf.cells import NEAR, Cell, Row, rows_of
from core.files.pdf.geometry import Box
from core.files.pdf.rows import NAME, top_of
from core.formats import choices
from core.formats.grids import from_above

MAX_LINES = 8  # A box with more is a panel, or a column with no lines between its rows.
MAX_UPRIGHTS = 5000
SLACK = 3  # Points by which two lines may miss each other.
Band = tuple[float, float]  # The lines above and below a row.


def in_rows(cells: list[Cell], rules: list[Box]) -> tuple[list[Cell], bool]:
    """Bring each box's text to its row's first line, and repeat it in other rows that it covers.

    Also tell whether some box covers several rows and could not be read so.
    """
    levels = _levels(rules)
    uprights = [rule for rule in rules if rule.height > 2 * rule.width][:MAX_UPRIGHTS]
    boxes = _boxes(cells, levels, uprights)
    boxed = {cell for lines in boxes.values() for cell in lines}
    loose = sorted(cell.base for cell in cells if cell not in boxed)
    rows: dict[Band, list[list[Cell]]] = defaultdict(list)
    tall: list[tuple[list[Cell], list[Band]]] = []
    sides: dict[Band, list[tuple[float, float]]] = defaultdict(list)
    for box, lines in boxes.items():
        if (bands := _bands(box, levels))[1:]:
            tall.append((lines, bands))
        else:
            rows[bands[0]].append(lines)
            sides[bands[0]].append((box.x0, box.x1))
    tops = {band: min(lines[0].base for lines in row) for band, row in rows.items()}
    new: dict[Cell, list[Cell]] = {}

    def move(lines: list[Cell], band: Band, text: str) -> Cell:
        base = tops.setdefault(band, (sum(band) + lines[0].size) / 2)
        return _with_text(lines, text, base, band)

    for band, row in rows.items():
        stacked = any(one[1] > other[0] + SLACK for one, other in pairwise(sorted(sides[band])))
        if stacked or bisect(loose, band[0]) < bisect(loose, band[1]):
            continue  # The lines do not account for all that is in this row.
        if row[1:] and all(_is_one_text(each) and not _is_list(each, row) for each in row):
            for lines in (each for each in row if each[1:] or each[0].base > tops[band] + 1):
                new |= {line: [] for line in lines} | {lines[0]: [move(lines, band, _text(lines))]}
    starts = Counter(box.y0 for box in boxes)
    doubt = any(_is_at_line_end(c, levels) for c in cells if c not in boxed and c.uprights[2:])
    for lines, bands in tall:
        listed = _is_list(lines, [each for band in bands for each in rows.get(band, ())])
        # A chart has lines too, but no other boxes of text that start where its rows do.
        known = sum(starts[top] > (top == bands[0][0]) for top, _ in bands)
        if known < 2 or not _is_one_text(lines) or (listed and lines[-1].base > bands[0][1]):
            doubt |= bool(known)
            continue
        first = lines if listed else [move(lines, bands[0], _text(lines))]
        again = [move(lines, band, from_above(choices.plain(_text(lines)))) for band in bands[1:]]
        new |= {line: [] for line in lines} | {lines[0]: first + again}
    return [each for cell in cells for each in new.get(cell, [cell])], doubt


def walled(rows: list[Row]) -> list[Row]:
    """Widen each cell to the lines on both its sides, unless some row has two cells there."""
    pairs = [(a, b) for row in rows for a, b in pairwise(row) if a.walls == b.walls]
    shared = {
        walls
        for walls in {cell.walls for row in rows for cell in row}
        if walls and any(walls[0] - 2 < a.left and b.right < walls[1] + 2 for a, b in pairs)
    }

    # The one heading of a panel is over both its labels and their figures.
    panels = Counter(cell.walls for row in rows[: top_of(rows)] for cell in row)
    labelled = {a.walls for a, b in pairs if NAME.search(a.shape) and b.is_figure}
    labelled -= {a.walls for a, _ in pairs if not a.shape[0].isalpha()}
    titles = [c for c in rows[0] if rows[0][1:] and panels[c.walls] == 1 and c.walls in labelled]

    def widened(cell: Cell) -> Cell:
        if cell.walls and (cell.walls not in shared or cell in titles):
            walls, cell = cell.walls, copy(cell)
            cell.left, cell.right, cell.is_walled = walls[0] + 2, walls[1] - 2, True
        return cell

    return [[widened(cell) for cell in row] for row in rows]


def _levels(rules: list[Box]) -> list[Box]:
    """Give the level lines from the top, each in one piece, however it was drawn."""
    pieces = sorted((rule for rule in rules if rule.width > 2 * rule.height), key=lambda r: r.y0)
    heights: dict[float, list[Box]] = defaultdict(list)
    y = float("-inf")
    for piece in pieces:
        y = y if piece.y0 - y < SLACK else piece.y0
        heights[y].append(piece)
    lines: list[Box] = []
    for y, level in heights.items():
        for x0, _, x1, _ in sorted(level):
            if lines and lines[-1].y0 == y and x0 < lines[-1].x1 + SLACK:
                lines[-1] = lines[-1]._replace(x1=max(x1, lines[-1].x1))
            else:
                lines.append(Box(x0, y, x1, y))
    return lines


def _boxes(cells: list[Cell], levels: list[Box], uprights: list[Box]) -> dict[Box, list[Cell]]:
    """Group cells by the lines round them. A table may have none down its outer sides."""
    boxes: dict[Box, list[Cell]] = defaultdict(list)
    for cell in cells:
        y, left, right = cell.base - cell.size / 3, cell.left + 2, cell.right - 2
        across = [rule.x0 for rule in uprights if rule.y0 - 1 < y < rule.y1 + 1]
        x0 = max((x for x in across if x <= left), default=None)
        x1 = min((x for x in across if x > left), default=None)
        at = bisect(levels, y, key=lambda line: line.y0)
        start, end = left if x0 is None else x0 + SLACK, right if x1 is None else x1 - SLACK
        top, bottom = (
            next((line for line in side if line.x0 < start and line.x1 > end), None)
            for side in (reversed(levels[max(0, at - NEAR) : at]), levels[at : at + NEAR])
        )
        if across and top and bottom and (x1 is None or right < x1):
            x0, x1 = top.x0 if x0 is None else x0, top.x1 if x1 is None else x1
            boxes[Box(round(x0), top.y0, round(x1), bottom.y0)].append(cell)
    return boxes


def _bands(box: Box, levels: list[Box]) -> list[Band]:
    """Give the rows that a box covers. Their lines come from outside and stop at its sides."""
    first, last = (bisect(levels, y, key=lambda n: n.y0) for y in (box.y0 + 6, box.y1 - 6))
    stops = {
        line.y0
        for line in levels[first:last][:NEAR]
        if min(abs(line.x1 - box.x0), abs(line.x0 - box.x1)) < SLACK
    }
    return list(pairwise([box.y0, *sorted(stops), box.y1]))


def _is_at_line_end(cell: Cell, levels: list[Box]) -> bool:
    """Tell whether it is level with a row's border, as in a tall box that the page's edge cuts."""
    first, last = (bisect(levels, cell.base - up, key=lambda n: n.y0) for up in (cell.size, 0))
    return any(
        abs(line.x1 - cell.uprights[-1]) < SLACK < cell.left - line.x1
        for line in levels[first:last]
    )


def _is_one_text(lines: list[Cell]) -> bool:
    return (
        len(rows_of(lines)) == len(lines) <= MAX_LINES
        and sum(line.is_figure for line in lines) < 2
        and all(below.base - line.base < 2 * line.size for line, below in pairwise(lines))
    )


def _is_list(lines: list[Cell], row: list[list[Cell]]) -> bool:
    """Tell whether several lines each have other text level with them, which may be theirs."""
    others = [cell.base for each in row if each is not lines for cell in each]
    return sum(any(abs(line.base - base) < 1 for base in others) for line in lines) > 1


def _text(lines: list[Cell]) -> str:
    """Join a box's lines. If they look like a list of names, a sign keeps them apart."""
    is_list = all(
        line.shape.istitle() and line.shape[-1].isalpha() and (line.words[1:] or lines[2:])
        for line in lines
    )
    return (" ¶ " if is_list else " ").join(map(str, lines))


def _with_text(lines: list[Cell], text: str, base: float, band: Band) -> Cell:
    left, right = min(line.left for line in lines), max(line.right for line in lines)
    word = replace(lines[0].words[0], text=text, left=left, right=right, base=base)
    word.size, word.look, word.after, word.struck, word.pale = lines[0].size, "", "", False, False
    word.joins, word.is_sign = None, False
    cell = Cell([word])
    cell.is_figure = lines[0].is_figure and text == str(lines[0])
    cell.walls, cell.floors = lines[0].walls, (round(band[0]), round(band[1]))
    cell.uprights = lines[0].uprights
    return cell
