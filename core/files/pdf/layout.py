"""Putting a page's cells in reading order: columns of prose in turn, and tables row by row."""

import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from itertools import groupby, pairwise

from core.files.pdf.cells import Cell, Row, misfit, rows_of, tidied
from core.files.pdf.direction import is_right_to_left
from core.files.pdf.doubts import may_mislead
from core.files.pdf.geometry import Box
from core.files.pdf.grid import GUESSED, REACH, SAMPLE, Table, has_fused_figures
from core.files.pdf.rows import MAX_HEAD, MAX_WRAP, are_ruled_apart, has_figures, is_tabular
from core.files.pdf.spills import Part, Spills, letters
from core.files.pdf.writing import loose

MAX_DEPTH = 12
Traced = tuple[Cell | Table, Table | None]  # With the earlier table that has its heading.


class Layout:
    """Writes the pages of one document. It remembers tables, which may go on without a heading."""

    def __init__(self) -> None:
        self._headed: deque[Table] = deque(maxlen=4)
        self._spills = Spills()
        self._open: list[Table] = []  # The tables that reached the lower part of the last page.
        self._before: set[tuple[int, str]] = set()  # The height and text of the last page's rows.

    def lines(self, cells: list[Cell], page: int, area: Box) -> Iterator[str]:
        found, tables = rows_of(cells), list[Part]()
        level = [tidied(row) for row in found]
        sources = self._spills.sources(page, level)
        if spilled := list(self._spills.lines(page, level, sources)):
            yield from spilled + [GUESSED] * may_mislead(spilled)
            return
        for flow in _flows(found, MAX_DEPTH):
            for run in _runs(self._traced(_blocks([tidied(row) for row in flow], page))):
                tables += ((block, start) for block, start in run if isinstance(block, Table))
                written = [line for block, start in run for line in self._written(block, start)]
                yield from written
                # A heading that is repeated from earlier is checked with the rows.
                rows = re.sub(
                    r"(?ms)^\[These columns line up.*?: (.*?)\]$", r"\1", "\n".join(written)
                )
                has_stray_row = any(
                    isinstance(a, Table) and isinstance(b, Cell) and has_fused_figures(b)
                    for (a, _), (b, _) in pairwise(run)
                )
                if GUESSED not in written and (has_stray_row or may_mislead(rows.splitlines())):
                    yield GUESSED
        yield from self._spills.notes(page, level, sources)
        self._spills.remember(page, level, tables, area.x1)
        low = (part for part in tables if part[0].rows[-1][0].base > area.y1 - area.height / 3)
        self._open = [start or table for table, start in low]
        self._before = {(round(row[0].base), letters(row)) for row in level}

    def _written(self, block: Cell | Table, start: Table | None) -> Iterable[str]:
        if not isinstance(block, Table):
            return [str(block)]
        if start or (block.rows[1:] and any(row[1:] for row in block.rows)):
            return block.lines(start, any(start is table for table in self._open))
        return map(loose, block.rows)

    def _traced(self, blocks: list[Cell | Table]) -> list[Traced]:
        """Pair each block with the earlier table that has its heading, if there is one."""
        traced: list[Traced] = []
        for block in blocks:
            start = None
            if isinstance(block, Table):
                figures = (has_figures(r) if r[2:] else is_tabular(r[-1:]) for r in block.rows)
                known = self._headed if any(figures) else _of_pairs(self._headed, block)
                if self._headed and self._may_go_on(block.rows[0], traced):
                    known = [self._headed[0]] if _is_left_over(block, self._headed[0]) else known
                if not block.is_bare:
                    start = next((t for t in known if t.is_continued_by(block)), None)
                if block.head and not start:
                    self._headed.appendleft(block)
                while start and traced and _is_above(traced[-1][0], block, start):
                    block.rows.insert(0, _rows(traced.pop()[0])[0])
                # It goes on from a part just above it, with a line or two in between.
                at = max((n for n, each in enumerate(traced) if each[1]), default=-9)
                parts = [part for part, _ in traced[at:]]
                near = start and at >= max(0, len(traced) - 4) and traced[at][1] is start
                if near and isinstance(first := parts[0], Table):
                    for part in (*parts[1:], block):
                        first.rows += _rows(part)
                    del traced[at + 1 :]
                    continue
            traced.append((block, start))
        return traced

    def _may_go_on(self, row: Row, above: list[Traced]) -> bool:
        """Tell whether a row is at the top of its page, or just under rows that go on from another.

        One that the last page had too is a page header.
        """
        if (round(row[0].base), letters(row)) in self._before:
            return False
        if above and above[-1][1]:
            return row[0].base - _rows(above[-1][0])[-1][0].base < 4 * row[0].size
        return len(above) < 5 and all(isinstance(block, Cell) for block, _ in above)


def _runs(blocks: list[Traced]) -> Iterator[list[Traced]]:
    """Group the blocks that stand together. Figures may be further off from their heading."""
    run: list[Traced] = []
    for block, start in blocks:
        first = _rows(block)[0][0]
        above = _rows(run[-1][0]) if run else [[first]]
        reach = 2.6 if any(map(has_figures, above)) else REACH
        is_far = first.base - above[-1][0].base > reach * first.size
        # Two addresses side by side start at the margin, and upper headings do not.
        margin = min(row[0].left for row in _rows(block)) + 2 * first.size
        is_pair = max(map(len, above)) < 3 and any(row[0].left < margin for row in above)
        # Nor are they three lines from the margin, above a table with lines all round it.
        is_pair |= bool(first.walls and above[2:]) and all(
            row[0].left < margin and not row[-1].walls for row in above[-3:]
        )
        is_apart = is_pair or (above[1:] and are_ruled_apart(above, _rows(block)[0]))
        if start or is_far or (is_apart and isinstance(block, Table) and block.head):
            yield run
            run = []
        run.append((block, start))
    yield run


def _rows(block: Cell | Table) -> list[Row]:
    return block.rows if isinstance(block, Table) else [[block]]


def _of_pairs(earlier: Iterable[Table], block: Table) -> list[Table]:
    """A label and a whole number may be a footer, so they go on only from rows that are alike."""

    def is_of_pairs(table: Table) -> bool:
        pairs = sum(len(row) == 2 and has_figures(row[1:]) for row in table.rows)
        return 2 * pairs >= sum(map(is_tabular, table.rows))

    return list(filter(is_of_pairs, earlier)) if is_of_pairs(block) else []


def _is_above(line: Cell | Table, block: Table, start: Table) -> bool:
    """Tell whether a line is the top of a tall row, with which a table goes on from a past page."""
    return (
        isinstance(line, Cell)
        and start.page < block.page
        and 0 < block.rows[0][0].base - line.base < 1.6 * line.size
        and any(misfit(line, cell) < 1 for row in start.rows[:SAMPLE] for cell in row)
    )


def _is_left_over(block: Table, earlier: Table) -> bool:
    """Tell whether a row at the top of a page is the last of an earlier table."""
    row, known = block.rows[0], [cell for each in earlier.rows[1:SAMPLE] for cell in each]
    names = [cell for each in earlier.head for cell in each]
    return (
        earlier.page < block.page
        and row[-1].shape != str(block.page)
        and any((c.size, c.words[0].look) == (row[0].size, row[0].words[0].look) for c in known)
        and all(
            any(misfit(cell, other) < 1.5 for other in (*known, *names))
            or (cell.walls and any(cell.walls == name.walls for name in names))
            for cell in row
        )
    )


def _flows(rows: list[Row], depth: int) -> Iterator[list[Row]]:
    """Split rows where they hold columns of prose, and yield the parts in reading order."""
    starts = Counter(round(cell.left) for row in rows for cell in row if _runs_on(cell))
    margin = min((row[0].left for row in rows), default=0)
    gutters = sorted(x - 2 for x, count in starts.items() if count > 1 and x > margin + 60)
    for gutter in gutters if depth else ():
        if not (band := _beside(rows, gutter)):
            continue
        cells = [cell for row in rows[band] for cell in row]
        sides = [[c for c in cells if c.left < gutter], [c for c in cells if c.left >= gutter]]
        if sum(is_right_to_left(cell.words[0].text) for cell in cells) > len(cells) / 2:
            sides.reverse()
        for part in (rows[: band.start], *map(rows_of, sides), rows[band.stop :]):
            yield from _flows(part, depth - 1)
        return
    yield rows


def _beside(rows: list[Row], gutter: float) -> slice | None:
    """Find rows with prose on both sides of a gutter, which the file has one side after the other.

    A table has its cells row by row, or else they are not prose.
    """

    def is_open(each: tuple[int, Row]) -> bool:
        return not any(cell.left < gutter < cell.right for cell in each[1])

    for is_clear, run in groupby(enumerate(rows), is_open):
        placed = sorted(((n, c) for n, row in run for c in row), key=lambda each: each[1].order)
        sides = [list(side) for _, side in groupby(placed, lambda each: each[1].left < gutter)]
        for one, other in zip(sides, sides[1:] if is_clear else (), strict=False):
            ours, theirs = [n for n, _ in one], [n for n, _ in other]
            level = min(max(ours), max(theirs)) > max(min(ours), min(theirs))
            if level and _is_prose(one) and _is_prose(other) and not _is_ruled(one + other):
                return slice(min(ours + theirs), max(ours + theirs) + 1)
    return None


def _is_ruled(placed: list[tuple[int, Cell]]) -> bool:
    """Tell whether most cells are in a grid's columns, with a line on each side and one between."""
    return 2 * sum(bool(cell.walls and cell.uprights[2:]) for _, cell in placed) > len(placed)


def _is_prose(side: list[tuple[int, Cell]]) -> bool:
    return sum(_runs_on(cell) for _, cell in side) >= max(2, len(side) / 6)


def _runs_on(cell: Cell) -> bool:
    """Tell whether a cell looks like a line from the middle of a sentence."""
    first = cell.words[0].text[0]
    return cell.right - cell.left > 8 * cell.size and first.isalpha() and not first.isupper()


def _blocks(rows: list[Row], page: int) -> list[Cell | Table]:
    """Group rows into tables and plain lines."""
    blocks: list[Cell | Table] = []
    for at, row in enumerate(rows):
        table = blocks[-1] if blocks and isinstance(blocks[-1], Table) else None
        if table and _belongs(row, table, rows[at + 1 : at + 5]):
            table.rows.append(row)
        elif is_tabular(row):
            lines = [row]  # With the lines above it, if it is the end of an entry that wraps.
            while blocks and isinstance(above := blocks[-1], Cell) and len(lines) < 5:
                if not above.goes_on_in(lines[0][0]):
                    break
                lines.insert(0, [above])
                blocks.pop()
            blocks.append(Table(lines, page))
        else:
            blocks.append(row[0])
    joined: list[Cell | Table] = []
    for block in blocks:
        last = joined[-1] if joined else None
        if (
            isinstance(last, Table)
            and isinstance(block, Table)
            and last.is_continued_by(block, True)
        ):
            last.rows += block.rows
        else:
            while joined and isinstance(block, Table) and block.is_headed_by(_rows(joined[-1])[-1]):
                *rest, row = _rows(joined.pop())
                block.rows.insert(0, row)
                joined += [Table(rest, page)] * bool(rest)
            joined.append(block)
    for at in range(len(joined) - 1, 0, -1):  # A column by itself has a plain line as its heading.
        if isinstance(name := joined[at - 1], Cell) and isinstance(column := joined[at], Table):
            first, headed = column.rows[0][0], Table([[name], *column.rows], page)
            over = name.left < first.right and first.left < name.right
            if over and first.base - name.base < 5 * first.size and headed.is_bare:
                joined[at - 1 : at + 1] = [headed]
    return joined


def _belongs(row: Row, table: Table, following: list[Row]) -> bool:
    first = row[0]
    drop = (first.base - table.rows[-1][0].base) / first.size
    above = table.rows[-1][0]
    is_in_grid = first.uprights[2:] and first.uprights == above.uprights
    if is_in_grid and first.walls and first.floors == above.floors:
        return True  # More of one ruled row, however far down.
    if first.walls and first.floors and above.floors and (is_in_grid or first.walls == above.walls):
        gap = abs(first.floors[0] - above.floors[1])
        if is_in_grid and gap < 3:
            return True
        drop = min(drop, 1 + gap) if row[1:] else drop  # Ruled rows may be tall.
    if drop > 2.6 and (drop > 5 or is_tabular(row) or not table.has_place_for(first)):
        return False
    if row[1:]:
        if are_ruled_apart(table.rows, row):
            return False
        if drop > 2 and not (has_figures(row) or has_figures(table.rows[-1])):
            return False
        # A heading starts a table of its own, under one that has fewer columns.
        names = len(row) > 2 and not has_figures(row)
        return not (names and len(table.rows) > 1 and len(row) > max(map(len, table.rows)) + 1)
    left = min(each[0].left for each in table.rows)
    right = max(each[-1].right for each in table.rows)
    indented = first.left > left + 2 * first.size
    narrow = first.right - first.left < 0.7 * (right - left)
    return _goes_on(first, table.rows, right) or (
        narrow and (indented or any(map(is_tabular, following)))
    )


def _goes_on(line: Cell, rows: list[Row], right: float) -> bool:
    """Tell whether a line is more of one column: of an entry that wraps, or of the longest list."""
    if not any(row[2:] for row in rows[:MAX_HEAD]) and any(map(has_figures, rows[:MAX_HEAD])):
        return False  # Labels and their figures.
    pitch = rows[-1][0].base - rows[-2:][0][0].base
    if line.base - rows[-1][0].base > max(1.6 * line.size, pitch + 0.5):
        return False
    last = next((row for row in reversed(rows[-MAX_WRAP:]) if row[1:]), [])
    ends = [cell.left for cell in last[1:]] + [right + 2 * line.size]
    return any(
        misfit(cell, line) < 0.5 and line.right < end and cell.size == line.size
        for cell, end in zip(last, ends, strict=False)
    )
