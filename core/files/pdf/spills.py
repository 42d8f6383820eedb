"""The further columns of a sheet that was too wide for its page, which are printed without labels.

Only its height on the page tells which row an entry belongs to. So each gets the label that is
level with it on the earlier page, and rows that are empty here are kept. The next sheet of a
workbook has rows at the same heights too, so a page that seems to have labels gets only a note.
"""

import re
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

from core.files.pdf.cells import Cell, Row, misfit
from core.files.pdf.grid import GUESSED, Table
from core.files.pdf.rows import has_figures, is_tabular

MAX_PAGES = 12
MAX_ENTRY = 40  # Characters. Longer lines are prose.
SHORT = 350  # Points. A table that is less tall has not filled its page.
FAR = -100_000  # To the left of any page, however it is turned.
LABELLED = (
    "[These columns may continue the table on page {}. Each row is given the label that is level"
    " with it there.]"
)
COUNTED = (
    "[These rows have no labels. They may continue the rows of one of the pages {}, in order, with"
    " the empty ones.]"
)
UNKNOWN = "[These may be more rows of the last page's columns. Their labels are not known.]"
LEVEL = "[This may be another sheet, or more columns of page {}, for these of its rows in turn: {}]"
IN_STEP = "[This may be another sheet, or more columns of page {}, row for row.]"
_KEY = re.compile(r"(19|20)\d\d|\d+([-/.])\d+\2\d+|\d+[-/]\d+")  # A year or a date.
Part = tuple[Table, Table | None]  # With the earlier table that has its heading.


@dataclass
class _Page:
    number: int
    rows: list[Row]  # Those of its tables.
    others: list[Row]
    is_full: bool  # It has no room for another column.
    goes_on: bool  # Its table began on an earlier page, which has the headings.

    def within(self, rows: list[Row]) -> list[Row]:
        top, bottom = self.rows[0][0].base - 3, self.rows[-1][0].base + 3
        return [row for row in rows if top < row[0].base < bottom]

    def is_level_with(self, rows: list[Row]) -> bool:
        """Tell whether a page's entries are at the heights of these rows. Merged ones are not."""
        own = self.within(rows)
        cells = [cell for row in own for cell in row]
        is_bare = all(cell.is_figure for row in own[1:] or own for cell in row)
        if not (own and (self.is_full or is_bare)):
            return False
        for row in (row for row in rows if row not in own):  # Another sheet has its own title.
            twin = next((each for each in self.others if abs(each[0].base - row[0].base) < 1), None)
            if not twin or (misfit(twin[0], row[0]) < 0.5 and letters(twin) != letters(row)):
                return False
        heights = {round(3 * c.base) + off for row in self.rows for c in row for off in (-1, 0, 1)}
        level = sum(round(3 * row[0].base) in heights for row in own)
        return level >= 0.7 * len(own) and all(len(cell.shape) <= MAX_ENTRY for cell in cells)

    def has_more_headings_in(self, rows: list[Row]) -> bool:
        """Tell whether a page starts with other headings, and not with the next of these rows."""
        first, *body = self.within(rows)
        head = (any(map(has_figures, self.rows)) and Table(self.rows, 0).head) or self.rows[:1]
        looks = {row[-1].words[0].look for row in head}
        is_level = first[0].base < head[-1][0].base + 1
        is_other = all(row[0].shape != first[0].shape for row in head)
        if self.goes_on or not (body and is_level and is_other and first[0].words[0].look in looks):
            return False
        if self.rows[-1][-1].words[0].look not in looks:  # Only the headings are bold.
            return True
        if has_figures(first):  # They may be dates, if the earlier headings are too.
            are_dates = all(cell.is_figure and not is_tabular([cell]) for cell in first)
            return are_dates and has_figures(head[-1])
        return (
            all(map(has_figures, body))
            or (len(body) > 5 and max(map(len, body)) <= len(first) < len(head[-1]))
            or self.rows[-1][0].base - first[0].base < SHORT
            or any(row[0].base < rows[0][0].base - 3 for row in self.others)  # A title.
        )


class Spills:
    def __init__(self) -> None:
        self._pages: deque[_Page] = deque(maxlen=MAX_PAGES)
        self._last = -1  # The latest page of further columns,
        self._source = 0  # the page that it continued,
        self._names: Row = []  # and their headings.

    def remember(self, number: int, rows: list[Row], parts: list[Part], edge: float) -> None:
        """Keep a page that has tables. `edge` is its right edge."""
        goes_on = bool(parts and (start := parts[0][1]) and start.page < number)
        tables = (table for table, start in parts if start or table.rows[2:])
        bases = sorted(row[0].base for table in tables for row in table.rows)
        inside: list[Row] = []
        for row in rows if bases else ():  # The last rows may have only their labels.
            is_next = inside and row[0].base - inside[-1][0].base < 1.6 * row[0].size
            inside += [row] if is_next or bases[0] - 1 < row[0].base < bases[-1] + 1 else []
        if (widest := max(inside, key=len, default=[]))[1:]:
            column = max(after.left - cell.left for cell, after in pairwise(widest))
            is_full = widest[-1].right + 2 * column > edge - abs(widest[0].left)
            others = [row for row in rows if row not in inside]
            self._pages.append(_Page(number, inside, others, is_full, goes_on))

    def lines(self, number: int, rows: list[Row]) -> Iterator[str]:
        """Write a page if it holds further columns and no labels, and else nothing."""
        pages, headed = self._sources(number, rows)
        if _has_labels(pages[0].within(rows) if pages else rows):
            return
        if not pages:
            if self._last == number - 1 and self._are_under_names(rows):
                self._last = number
                table = [self._names, *rows]
                lines = Table(table, number).lines() if self._names[1:] else map(_text, table)
                yield from (UNKNOWN, *lines, GUESSED)
            return
        self._last, self._source, own = number, pages[0].number, pages[0].within(rows)
        self._names = own[0] if headed else self._names
        table = _labelled(own, pages[0].rows, numbered=len(pages) > 1)
        table[:0] = [] if headed else [[_label("Row", self._names[0]), *self._names]]
        yield from (_text(row) for row in rows if row[0].base < own[0][0].base)
        yield (COUNTED if pages[1:] else LABELLED).format(", ".join(str(p.number) for p in pages))
        if any(row[1:] for row in (self._names, *own)):
            yield from Table(table, number).lines()
        else:  # One column, however its heading is aligned.
            for row in table:
                sides = ([c for c in row if c.left < FAR], [c for c in row if c.left > FAR])
                yield "| {} | {} |".format(*map(_text, sides)).replace("  ", " ")
        if any(row[0].left > FAR for row in table[1:]):  # It is between rows, as a merged cell is.
            yield GUESSED
        yield from (_text(row) for row in rows if row[0].base > own[-1][0].base)

    def notes(self, number: int, rows: list[Row]) -> Iterator[str]:
        """Follow a page that seems to have labels. It is most likely another sheet."""
        pages, headed = self._sources(number, rows)
        if not pages:
            return
        own = pages[0].within(rows)
        self._last, self._source = number, pages[0].number
        self._names = own[0] if headed else self._names
        table = _labelled(own, pages[0].rows, numbered=bool(pages[1:]))
        used = [at for at, row in enumerate(table) if row[-1].left > FAR]
        if used[-1] - used[0] >= len(used) or (used[0] and not headed):  # Some rows are empty.
            labels = (str(table[at][0]) if table[at][0].left < FAR else "none" for at in used)
            yield from (LEVEL.format(pages[0].number, "; ".join(labels)), GUESSED)
        elif 2 * len(used) > len(table) or not own[0][1:]:
            yield IN_STEP.format(pages[0].number)

    def _sources(self, number: int, rows: list[Row]) -> tuple[list[_Page], bool]:
        """Find the pages that these rows may continue, and tell whether they have headings."""
        level = [page for page in self._pages if page.is_level_with(rows)]
        headed = [page for page in level if page.has_more_headings_in(rows)]
        below = [page for page in level if page.number > self._source and self._last == number - 1]
        return [p for p in headed if p.number > self._source] or headed or below, bool(headed)

    def _are_under_names(self, rows: list[Row]) -> bool:
        cells = [cell for row in rows for cell in row]
        is_short = cells and all(len(cell.shape) <= MAX_ENTRY for cell in cells)
        under = (any(c.left < n.right and n.left < c.right for n in self._names) for c in cells)
        return bool(is_short and sum(under) > 0.7 * len(cells))


def _has_labels(rows: list[Row]) -> bool:
    """Tell whether most rows start with a word, a date or their number."""
    if not (body := rows[1:]):
        return False
    edge = min(row[0].right for row in rows)
    labels = sum(
        row[0].left < edge
        and bool(not row[0].is_figure or _KEY.fullmatch(row[0].shape) or row[0].shape == str(at))
        for at, row in enumerate(body, 1)
    )
    return 2 * labels >= len(body)


def _labelled(rows: list[Row], earlier: list[Row], numbered: bool) -> list[Row]:
    second = min(row[1].left for row in earlier if row[1:])
    labels = enumerate((row[0] for row in earlier if row[0].left < second), 1)
    table = [[_label(f"row {at}" if numbered else str(cell), cell)] for at, cell in labels]
    for row in rows:
        if level := next((each for each in table if abs(each[0].base - row[0].base) < 3), []):
            level += row
        else:
            table.append(row)
    return sorted(table, key=lambda row: row[0].base)


def _label(text: str, beside: Cell) -> Cell:
    word = replace(beside.words[0], text=text, left=FAR - 100, right=FAR, base=beside.base)
    word.look, word.after, word.struck, word.pale, word.is_sign = "", "", False, False, False
    return Cell([word])


def _text(row: Row) -> str:
    return " | ".join(map(str, row))


def letters(row: Row) -> str:
    """Give a row's text without what changes in a page's header from page to page."""
    return re.sub(r"\d", "", _text(row))
