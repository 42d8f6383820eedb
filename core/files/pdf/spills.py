"""The further columns of a sheet that was too wide for its page, which are printed without labels.

Only its height on the page tells which row an entry belongs to. So each gets the label that is
level with it on the earlier page, and rows that are empty here are kept.
"""

import re
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace

from core.files.pdf.cells import Cell, Row
from core.files.pdf.grid import GUESSED, Table, misfit
from core.files.pdf.rows import has_figures

MAX_PAGES = 12
FAR = -100_000  # To the left of any page, however it is turned.
MAX_ENTRY = 40  # Characters. Longer lines are prose.
LABELLED = (
    "[These columns may continue the table on page {}. Each row is given the label that is level"
    " with it there.]"
)
COUNTED = (
    "[These rows have no labels. They may continue the rows of one of the pages {}, in order, with"
    " the empty ones.]"
)


@dataclass
class _Page:
    number: int
    rows: list[Row]  # Those of its tables.
    others: list[Row]


class Spills:
    def __init__(self) -> None:
        self._pages: deque[_Page] = deque(maxlen=MAX_PAGES)
        self._last = -1  # The latest page of further columns,
        self._source = 0  # and the page that it continued.

    def remember(self, number: int, rows: list[Row], tables: list[Table]) -> None:
        if spans := [(t.rows[0][0].base, t.rows[-1][0].base) for t in tables if t.rows[1:]]:
            top, bottom = min(spans)[0] - 1, max(end for _, end in spans) + 1
            inside = [row for row in rows if top < row[0].base < bottom]
            others = [row for row in rows if not top < row[0].base < bottom]
            self._pages += [_Page(number, inside, others)] if inside[2:] else []

    def lines(self, number: int, rows: list[Row]) -> Iterator[str]:
        """Write a page if it holds further columns, and else nothing."""
        follows = self._last == number - 1
        pages = [page for page in self._pages if _continues(rows, page, follows)]
        if not (pages := [page for page in pages if page.number > self._source] or pages):
            return
        page = pages[0]
        self._last, self._source = number, page.number
        own = _within(rows, page)
        numbers = [str(each.number) for each in pages]
        second = min((row[1].left for row in page.rows if row[1:]), default=FAR)
        labels = [row[0] for row in page.rows if row[0].left < second]
        table = [
            [_label(f"row {at}" if numbers[1:] else str(label), label)]
            for at, label in enumerate(labels, 1)
        ]
        for row in own:
            if level := next((each for each in table if abs(each[0].base - row[0].base) < 3), []):
                level += row
            else:
                table.append(row)
        table.sort(key=lambda row: row[0].base)
        yield from (_text(row) for row in rows if row[0].base < own[0][0].base)
        yield (COUNTED if numbers[1:] else LABELLED).format(", ".join(numbers))
        if any(row[1:] for row in own):
            yield from Table(table, number).lines()
        else:  # One column, however its heading is aligned.
            for row in table:
                sides = ([c for c in row if c.left < FAR], [c for c in row if c.left > FAR])
                yield "| {} | {} |".format(*map(_text, sides)).replace("  ", " ")
        if any(row[0].left > FAR for row in table[1:]):  # It is between rows, as a merged cell is.
            yield GUESSED
        yield from (_text(row) for row in rows if row[0].base > own[-1][0].base)


def _continues(rows: list[Row], page: _Page, follows_another: bool) -> bool:
    own = _within(rows, page)
    if not (len(own) > (0 if follows_another else 1) and _are_level(own, page)):
        return False
    for row in rows:  # Another sheet has a name or a title of its own.
        twin = next((each for each in page.others if abs(each[0].base - row[0].base) < 1), None)
        if twin and misfit(twin[0], row[0]) < 0.5 and letters(twin) != letters(row):
            return False
    cells = [cell for row in own for cell in row]
    is_bare = all(cell.is_figure for row in own[1:] or own for cell in row)
    right = max(row[-1].right for row in page.rows) - 3 * cells[0].size
    is_narrow = max(map(len, own)) < max(map(len, page.rows)) and all(
        cell.right < right and len(cell.shape) <= MAX_ENTRY for cell in cells
    )
    first = own[0]
    head = Table(page.rows, 0).head or page.rows[:1]
    is_headed = (
        not has_figures(first)
        and first[0].base < head[-1][0].base + 1
        and any(row[-1].words[0].look == first[0].words[0].look for row in head)
        and all(row[0].shape != first[0].shape for row in head)
    )
    is_same_grid = first[0].uprights[2:] and first[0].uprights == page.rows[-1][0].uprights
    is_few = len(rows) - len(own) <= len(page.others)
    return (
        is_few and (is_headed or follows_another) and (is_bare or (is_narrow and not is_same_grid))
    )


def _within(rows: list[Row], page: _Page) -> list[Row]:
    return [
        row for row in rows if page.rows[0][0].base - 3 < row[0].base < page.rows[-1][0].base + 3
    ]


def _are_level(rows: list[Row], page: _Page) -> bool:
    """Tell whether most rows have one at their height. Merged and wrapped cells have none."""
    heights = {round(cell.base) + off for row in page.rows for cell in row for off in (-1, 0, 1)}
    return sum(round(row[0].base) in heights for row in rows) >= 0.7 * len(rows)


def _label(text: str, beside: Cell) -> Cell:
    """Make a cell to the left of the page."""
    word = replace(beside.words[0], text=text, left=FAR - 100, right=FAR, base=beside.base)
    word.look, word.after, word.struck, word.pale, word.is_sign = "", "", False, False, False
    return Cell([word])


def _text(row: Row) -> str:
    return " | ".join(map(str, row))


def letters(row: Row) -> str:
    """Give a row's text without what changes in a page's header from page to page."""
    return re.sub(r"\d", "", _text(row))
