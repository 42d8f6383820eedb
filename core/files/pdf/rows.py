"""What a row of cells holds, and which rows are one entry."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import groupby, pairwise, permutations

from core.files.pdf.cells import Cell, Row
from core.files.pdf.signs import CURRENCY

MAX_HEAD = 8
MAX_WRAP = 6
_AMOUNT = re.compile(r"^\D*\d[\d ']*([.,]\d{3})*[.,]\d{2,3}\D*$|" + CURRENCY)
NAME = re.compile(r"[^\W\d]{5}")  # A word that is too long to be a currency or a unit.
NOT_A_SUM = re.compile(  # A year, a unit or a range, which may be a heading.
    r"\(?(19|20)\d\d([-/]\d+)?[)*]?|\D{1,2}000s?|[1-9]\d{0,2}(-[1-9]\d{0,2}|\+)"
)
Column = tuple[float, float]  # The strip that all of its cells cover.


def is_tabular(row: Row) -> bool:
    """Tell whether a row has several cells, or else an amount, which a page's number is not."""
    return len(row) > 1 or (row[0].is_figure and bool(_AMOUNT.search(row[0].shape)))


def has_figures(row: Row) -> bool:
    """Tell whether a row has a figure other than a year, which may be a heading."""
    return any(c.is_figure and not NOT_A_SUM.fullmatch(c.words[0].text) for c in row)


def top_of(rows: list[Row]) -> int:
    """Count the rows above the first figures, if they are few enough to be headings."""
    return next((n for n, row in enumerate(rows[: MAX_HEAD + 1]) if has_figures(row)), 0)


def columns_of(cell: Cell, columns: list[Column]) -> list[int]:
    return [n for n, (left, right) in enumerate(columns) if cell.left < right and cell.right > left]


def may_cover_more(head: list[Row], body: list[Row], columns: list[Column]) -> bool:
    """Tell whether an upper heading, with no lines round it, may also be for a column beside it.

    It is not if it goes on in small letters or a unit, and that column starts with a capital.
    """
    placed = [{n: cell for cell in row for n in columns_of(cell, columns)} for row in head]
    figures = (n for row in body for c in row[1:] if c.is_figure for n in columns_of(c, columns))
    taken = set(range(min(figures, default=1)))  # The labels' columns, and those whose name began.
    for at, row in enumerate(placed, 1):
        below = {n: cell.shape[0] for each in reversed(placed[at:]) for n, cell in each.items()}
        free = below.keys() - row.keys() - taken
        for n, cell in row.items():
            if n in below and n not in taken and not (cell.is_walled or cell.shape[0] == "("):
                goes_on = below[n].islower() or not below[n].isalnum()
                if row.get(n + 1) is cell and n + 1 in below and not cell.is_spread:
                    return True  # It reaches over two, and may be written in either.
                if any(not (goes_on and below[m].isupper()) for m in free & {n - 1, n + 1}):
                    return True
        taken |= {n for n, cell in row.items() if columns_of(cell, columns) == [n]}
    return False


def are_ruled_apart(above: list[Row], row: Row) -> bool:
    """Tell whether a row is in another grid: after a gap, and with other upright lines.

    Upper headings and totals may have only some of their table's lines.
    """
    last = next((each[-1] for each in reversed(above[-4:]) if each[1:]), row[-1])
    if not (last.walls and last.floors and row[-1].walls and (floors := row[-1].floors)):
        return False
    upper, lower = (
        any(all(abs(x - other) > 3 for other in theirs) for x in ours)
        for ours, theirs in permutations((last.uprights, row[-1].uprights))
    )
    return floors[0] - last.floors[1] > 5 and upper and (lower or not has_figures(row))


def with_empty_columns(columns: list[Column], rows: list[Row]) -> list[Column]:
    """Add the ruled columns that hold nothing, so that the others can be counted off."""
    cells = [row[-1] for row in rows if row[1:]]
    counts = Counter(pair for cell in cells for pair in set(pairwise(map(round, cell.uprights))))
    is_grid = all(cell.is_walled for cell in cells)  # Then the outer ones count too.
    empty = [
        (x0 + 2, x1 - 2)
        for (x0, x1), count in counts.items()
        if 2 * count > len(cells) and x1 - x0 > cells[0].size
        if (columns[0][0] < x0 and x1 < columns[-1][1]) or (is_grid and x1 - x0 > 4 * cells[0].size)
        if not any(cell.left < x1 and x0 < cell.right for row in rows if row[1:] for cell in row)
    ]
    return sorted([*columns, *empty])


def is_staggered(rows: list[Row]) -> bool:
    """Tell whether rows are two lists: they are not level, and the file has one after the other."""
    drops: dict[int, list[float]] = defaultdict(list)  # By where the right side starts.
    for one, other in (pair for row in rows for pair in pairwise(row)):
        drops[round(other.left)].append(other.base - one.base)
    cells = sorted((cell for row in rows for cell in row), key=lambda cell: cell.order)
    return any(
        len(list(groupby(cell.left < left - 2 for cell in cells))) == 2
        for left, each in drops.items()
        if sum(abs(drop) > 1 for drop in each) > 2 and max(each) - min(each) > 1
    )


def needed_borders(lines: list[Row], columns: list[Column]) -> set[int]:
    """Find the lines that start a row, if only rules or gaps tell which lines belong together.

    That is so when a tall row has its label lower down, or has more lines in the first column.
    A rule counts only if it crosses the labels' column, as one above a total does not.
    """
    labelled = {at for at, line in enumerate(lines) if 0 in columns_of(line[0], columns)}
    rules = {y for at in labelled for y in lines[at][0].floors or ()}
    ruled, drops = list[int](), list[float]()
    for at, (above, line) in enumerate(pairwise(lines), 1):
        upper, lower = max(cell.base for cell in above), min(cell.base for cell in line)
        ruled += [at] * any(upper < y < lower - 3 for y in rules)
        drops.append((lower - upper) / line[0].size)
    whole = (drop * 2 if drop < 0.75 else drop for drop in drops)  # A centred label is half-way.
    pitch = min((drop for drop in whole if 1 < drop < 1.5), default=99)
    starts = ruled if ruled[1:] else [at for at, drop in enumerate(drops, 1) if drop > pitch + 0.15]
    top = top_of(lines)
    rows = [range(first, end) for first, end in pairwise([0, *starts, len(lines)]) if end > top]
    labels = [[at for at in row if at in labelled] for row in rows]
    if not ruled[1:] and (not starts or any(len(each) != 1 for each in labels[not top :])):
        return set()  # Gaps set many things apart.
    is_needed = any(
        each[0] > max(row.start, top)
        or (each[1:] and columns[2:] and not lines[each[-1]][1:])
        or any(lines[at][0].shape[0].islower() and lines[at][0].walls for at in each[1:])
        for row, each in zip(rows, labels, strict=True)
        if each
    )
    return set(starts if is_needed else ())


def has_low_label(lines: list[Row], columns: list[Column]) -> bool:
    """Tell whether the first lines are one ruled row, whose label is not on the first of them."""
    first, *others = (line[0] for line in lines[:MAX_WRAP])
    labels = (cell for cell in others if 0 in columns_of(cell, columns))
    is_shared = first.floors and any(label.floors == first.floors for label in labels)
    return bool(is_shared) and 0 not in columns_of(first, columns)


def entries(rows: list[Row]) -> Iterator[list[Row]]:
    """Group the lines of a row whose cells wrap, so that an amount stays with all its words."""
    groups: list[list[Row]] = []
    for row in rows:
        if groups and groups[-1][-1][0].goes_on_in(row[0]):
            groups[-1].append(row)
        else:
            groups.append([row])
    for group in groups:
        yield from [group] if _is_one_entry(group) else ([row] for row in group)


def _is_one_entry(rows: list[Row]) -> bool:
    """Tell whether only one line has amounts, and the others have only words to their left."""
    amounts = [(row, cell) for row in rows for cell in row if is_tabular([cell])]
    if len(rows) > MAX_WRAP or not amounts or any(row is not amounts[0][0] for row, _ in amounts):
        return False
    others = [row for row in rows if row is not amounts[0][0]]
    edge = min(cell.left for _, cell in amounts)
    return all(len(row) < 3 and row[-1].right < edge for row in others)
