"""The further columns of a sheet that was too wide for its page, which are printed without labels.

Only its height on the page tells which row an entry belongs to. So each gets the label that is
level with it on the earlier page, and rows that are empty here are kept. The next sheet of a
workbook has rows at the same heights too, so a page that seems to have labels gets only a note.
"""

import re
from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

from core.files.pdf.cells import Cell, Row, misfit
from core.files.pdf.grid import GUESSED, Table
from core.files.pdf.rows import has_figures, is_tabular
from core.files.pdf.writing import loose
from core.formats.choices import BOLD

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
UNKNOWN = "[These rows have no labels. If they continue an earlier page's, empty ones are missing.]"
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
        own, every = self.within(rows), (*self.rows, *self.others)
        if not own or any(len(cell.shape) > MAX_ENTRY for row in own for cell in row):
            return False
        heights = {round(3 * c.base) + off for row in every for c in row for off in (-1, 0, 1)}
        return sum(round(3 * row[0].base) in heights for row in rows) >= 0.7 * len(rows)

    def shares_labels_with(self, rows: list[Row]) -> bool:
        ours = {(round(row[0].base), row[0].shape) for row in self.rows}
        return 2 * sum((round(row[0].base), row[0].shape) in ours for row in rows) > len(rows)

    def has_other_title_than(self, rows: list[Row]) -> bool:
        pairs = ((a, b) for a in self.others for b in rows if abs(a[0].base - b[0].base) < 1)
        return any(misfit(a[0], b[0]) < 0.5 and letters(a) != letters(b) for a, b in pairs)

    def has_more_headings_in(self, rows: list[Row]) -> bool:
        """Tell whether a page starts with other headings, and not with the next of these rows."""
        first, *body = self.within(rows)
        head = (any(map(has_figures, self.rows)) and Table(self.rows, 0).head) or self.rows[:1]
        is_alike = any(_is_bold(row[-1]) == _is_bold(first[0]) for row in (self.rows[0], *head))
        is_level = first[0].base < head[-1][0].base + 1
        is_other = all(row[0].shape != first[0].shape for row in head)
        if self.goes_on or not (body and is_level and is_other and is_alike):
            return False
        if _is_bold(first[0]) and not all(_is_bold(row[-1]) for row in self.rows):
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


Sources = tuple[list[_Page], bool]


class Spills:
    def __init__(self) -> None:
        self._pages: deque[_Page] = deque(maxlen=MAX_PAGES)
        self._last = -1  # The latest page of further columns,
        self._source = 0  # the page that it continued,
        self._names: Row = []  # and their headings.

    def remember(self, number: int, rows: list[Row], parts: list[Part], edge: float) -> None:
        """Keep a page that has tables. `edge` is its right edge."""
        goes_on = bool(parts and (start := parts[0][1]) and start.page < number)
        tables = (table for table, start in parts if start or table.rows[2:] or table.rows[0][2:])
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

    def lines(self, number: int, rows: list[Row], sources: Sources) -> Iterator[str]:
        """Write a page if it holds further columns and no labels, and else nothing."""
        pages, headed = sources
        if not pages or _has_labels(pages[0].within(rows)) or pages[0].shares_labels_with(rows):
            return
        own, table = self._follow(number, rows, sources)
        table[:0] = [[_label("Row", own[0][0]), *self._names]] if self._names and not headed else []
        yield from (loose(row) for row in rows if row[0].base < own[0][0].base)
        yield (COUNTED if pages[1:] else LABELLED).format(", ".join(str(p.number) for p in pages))
        if any(row[1:] for row in (self._names, *own)):
            yield from Table(table, number).lines()
        else:  # One column, however its heading is aligned.
            for row in table:
                sides = ([c for c in row if c.left < FAR], [c for c in row if c.left > FAR])
                yield "| {} | {} |".format(*map(loose, sides)).replace("  ", " ")
        if any(row[0].left > FAR for row in table[1:]):  # It is between rows, as a merged cell is.
            yield GUESSED
        yield from (loose(row) for row in rows if row[0].base > own[-1][0].base)

    def notes(self, number: int, rows: list[Row], sources: Sources) -> Iterator[str]:
        """Follow a page that was given no labels, if it may be further columns all the same."""
        pages, headed = sources
        if not pages:
            bare = sum(all(map(_is_mark, row)) for row in rows)
            if bare > max(2, 0.7 * len(rows)) and any(_has_labels(p.rows) for p in self._pages):
                yield from (UNKNOWN, GUESSED)
            return
        own, table = self._follow(number, rows, sources)
        used = [at for at, row in enumerate(table) if row[-1].left > FAR]
        if used[-1] - used[0] >= len(used) or (used[0] and not headed):  # Some rows are empty.
            labels = (str(table[at][0]) if table[at][0].left < FAR else "none" for at in used)
            yield from (LEVEL.format(pages[0].number, "; ".join(labels)), GUESSED)
        elif 2 * len(used) > len(table) or not own[0][1:]:
            yield IN_STEP.format(pages[0].number)

    def _follow(
        self, number: int, rows: list[Row], sources: Sources
    ) -> tuple[list[Row], list[Row]]:
        """Take a page for more of its first source. Give its rows, without and with the labels."""
        (page, *others), headed = sources
        own = page.within(rows)
        self._last, self._source = number, page.number
        if headed or not page.goes_on:
            self._names = own[0] if headed else []
        return own, _labelled(own, page.rows, numbered=bool(others))

    def sources(self, number: int, rows: list[Row]) -> Sources:
        """Find the pages that these rows may continue, and tell whether they have headings."""
        follows = self._last == number - 1
        level = [
            p for p in self._pages if p.is_level_with(rows) and not p.has_other_title_than(rows)
        ]
        # A page with no labels cannot be the next rows of a table that has them.
        bare = [p for p in level if _has_labels(p.rows) and _is_bare(p.within(rows), follows)]
        level = [page for page in level if page.is_full or _is_bare(page.within(rows), follows)]
        headed = [page for page in level if page.has_more_headings_in(rows)]
        below = [page for page in level if follows and page.goes_on]
        # Programs print the pages downwards first, or else across. So the next one is likeliest.
        later, same = range(self._source + 1, number), [self._source] * follows
        tried = [(n, pages) for n in (later, same) for pages in (headed, below, bare)]
        for numbers, pages in (*tried, (range(number), headed), (range(number), bare)):
            if found := [page for page in pages if page.number in numbers]:
                return found, pages is headed
        return [], False


def _is_bold(cell: Cell) -> bool:
    return BOLD in str(cell)


def _is_mark(cell: Cell) -> bool:
    """Tell whether a cell is a figure or a tick, which names no row."""
    return not _KEY.fullmatch(cell.shape) and (cell.is_figure or len(cell.shape) < 2)


def _starting(rows: list[Row]) -> list[int]:
    """Find the rows that have something in the first column. Its heading may be aligned apart."""
    edge = min(row[0].right for row in rows)
    second = min((row[1].left for row in rows if row[1:]), default=-FAR)
    return [at for at, row in enumerate(rows) if row[0].left < (max(edge, second) if at else edge)]


def _has_labels(rows: list[Row]) -> bool:
    """Tell whether the first column has mostly words, dates or the rows' numbers."""
    column = [(at, rows[at][0]) for at in _starting(rows) if at]
    labels = sum(not _is_mark(cell) or cell.shape == str(at) for at, cell in column)
    return 2 * labels >= len(column) > 0


def _is_bare(rows: list[Row], follows: bool) -> bool:
    cells = [cell for row in rows[1:] or rows[:follows] for cell in row]
    return 2 * sum(map(_is_mark, cells)) > len(cells) and not _has_labels(rows)


def _labelled(rows: list[Row], earlier: list[Row], numbered: bool) -> list[Row]:
    named = [earlier[at] for at in _starting(earlier)]
    counts = Counter(row[0].shape for row in named)

    def text_of(label: Cell, *more: Cell) -> str:
        """A label that repeats, as a date does, needs the next cell too."""
        is_vague = counts[label.shape] > 1
        return f"{label}, {more[0]}" if is_vague and more and not _is_mark(more[0]) else str(label)

    table = [
        [_label(f"row {at}" if numbered else text_of(*row), row[0])]
        for at, row in enumerate(named, 1)
    ]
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


def letters(row: Row) -> str:
    """Give a row's text without what changes in a page's header from page to page."""
    return re.sub(r"\d", "", loose(row))
