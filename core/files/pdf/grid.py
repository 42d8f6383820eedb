"""Tables: finding their columns from where the cells stand, so that an empty cell stays empty."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from copy import copy
from dataclasses import dataclass
from itertools import groupby, pairwise, takewhile

from core.files.pdf.cells import Cell, Row, misfit
from core.files.pdf.geometry import Word
from core.files.pdf.rows import (
    MAX_HEAD,
    Column,
    are_ruled_apart,
    columns_of,
    has_figures,
    has_low_label,
    is_staggered,
    is_tabular,
    may_cover_more,
    top_of,
    with_empty_columns,
)
from core.files.pdf.ruled import walled
from core.files.pdf.signs import DASH, SUM
from core.files.pdf.writing import BORDER, written

REACH = 6  # Of the font's size: how far above its table a heading may be.
GUESSED = "[Some columns on this page were guessed, so entries may be under the wrong heading.]"
SPACE = 0.35  # Of the font's size.
SAMPLE = 60  # Rows of a table that are kept, to know it again on a later page.
_THOUSANDS = re.compile(r"(?<![\d.,])\d{1,3} \d{3}(?!\d)")


@dataclass
class Table:
    rows: list[Row]
    page: int

    @property
    def head(self) -> list[Row]:
        """Give the rows that name the columns, which are those above the first figures."""
        head = list(takewhile(lambda row: not has_figures(row), self.rows[: MAX_HEAD + 1]))
        head = head if len(head) <= MAX_HEAD else head[:1]
        # An entry that wraps may have its date on its first line, and its figures further down.
        dated = (n for n, row in enumerate(head) if n and re.search(r"\d", str(row[0])))
        head = head[: next((n for n in dated if _strips(head[:n])[2:]), None)]
        # Or it may begin above its date, which is then centred beside it.
        if 1 < len(head) < len(self.rows) and head[-1][0].goes_on_in(self.rows[len(head)][0]):
            head = head[:-1] if len(head[-1]) < 3 else head
        return head if len(_strips(head)) > 2 else []

    def is_continued_by(self, other: "Table", adjoining: bool = False) -> bool:
        """Tell whether the other has no heading, and its cells line up with this one's.

        If it is `adjoining`, it is enough that they fit under this one's heading.
        """
        if other.head and any(map(has_figures, other.rows)):
            return False
        names, last = other.rows[0], other.rows[-1]
        is_bold = names[-1].words[0].look not in ("", last[-1].words[0].look)
        if names[1:] and is_bold and not (adjoining or has_figures(names)) and has_figures(last):
            return False  # Headings of just two columns.
        if other.page == self.page and are_ruled_apart(self.rows, other.rows[0]):
            return False
        ours, theirs = self.rows[:SAMPLE], other.rows[:SAMPLE]
        known = [cell for row in ours if is_tabular(row) for cell in row]
        cells = [cell for row in theirs if is_tabular(row) for cell in row]
        if adjoining and all(len(row) == 1 for row in ours + theirs):
            return len(_strips(ours + theirs)) == 1
        if sum(_is_aligned(c, known) for c in cells) >= 0.6 * len(cells):
            return True
        return adjoining and bool(self.head) and len(_columns(ours + theirs)) <= len(_columns(ours))

    def lines(self, start: "Table | None" = None, ran_over: bool = False) -> Iterator[str]:
        """Write the rows. `start` is their earlier part, surely so if it `ran_over` its page."""
        earlier = start.rows[:SAMPLE] if start else []
        rows = _parted(walled([*earlier, *self.rows]))
        columns = with_empty_columns(_columns(rows), rows)
        members: list[list[Cell]] = [[] for _ in columns]
        rest = _without_groups(rows)
        top = top_of(rest)
        for cell in (c for n, row in enumerate(rest) if n < top or is_tabular(row) for c in row):
            if len(under := columns_of(cell, columns)) == 1:
                members[under[0]].append(cell)
        for n in range(len(rows) - len(rest)):
            rows[n] = [_spread(cell, columns, members) for cell in rows[n]]
        if start:
            names = "\n".join(written(rows[: _named(start)], columns, members))
            doubt = "" if ran_over else ", but may be another table"
            where = "above" if start.page == self.page else f"on page {start.page}{doubt}"
            yield f"[These columns line up with those {where}: {names}]"
            yield from [BORDER] * has_low_label(rows[len(earlier) :], columns)
        yield from written(rows[len(earlier) :], columns, members)
        head = Table(rows, 0).head
        is_unclear = may_cover_more(head, rows[len(head) :], columns)
        if is_unclear or _has_strays(rows, columns) or is_staggered(self.rows):
            yield GUESSED

    def is_headed_by(self, row: Row) -> bool:
        """Tell whether a row just above this table is more of its heading."""
        body = next((each for each in self.rows[:MAX_HEAD] if has_figures(each)), None)
        if not body or has_figures(row) or not any(each[2:] for each in self.rows):
            return False
        drop = (self.rows[0][0].base - row[0].base) / row[0].size
        if drop > REACH or (not row[1:] and row[0].size > 1.3 * body[0].size):  # Or a title.
            return False
        rows = _parted(walled([row, *self.rows[:SAMPLE]]))
        names, is_indented = rows[0], body[0].right < row[0].left
        if not names[1:]:  # Unlike a title, it is short and lines up with what is below.
            fits = any(_is_aligned(row[0], each) for each in self.rows[: top_of(self.rows) or 3])
            return (
                drop < (4 if fits else 0.9 if top_of(self.rows) else 2)
                and is_indented
                and not row[0].words[5:]
            )
        if body is self.rows[0]:
            return len(names) > 2 and 2 * len(names) > len(body)
        before, after = _columns(rows[1:]), _columns(rows)
        if len(after) > len(before):
            return is_indented and drop < 2.6
        return is_indented or len(names) > 2 or drop < 2.6

    @property
    def is_bare(self) -> bool:
        """Tell whether it has only figures, under a heading for each column."""
        names, *body = self.rows
        figures = all(len(row) <= len(names) and all(c.is_figure for c in row) for row in body)
        return len(body) > 1 and figures and not has_figures(names)

    def has_place_for(self, cell: Cell) -> bool:
        """Tell whether a line by itself starts or ends where one of the last cells does."""
        return any(_is_aligned(cell, row) for row in self.rows[-9:] if row[1:])


def _named(table: Table) -> int:
    """Count the rows to repeat as a heading. A table of words has no figures to show its end."""
    first, *others = table.head or table.rows[:1]
    if top_of(table.rows):
        more = takewhile(lambda row: not SUM.search("".join(c.shape for c in row)), others)
    elif first[0].walls and first[0].floors:
        more = takewhile(lambda row: row[0].floors == first[0].floors, others)
    else:
        return 1
    return 1 + len(list(more))


def _is_aligned(cell: Cell, others: Iterable[Cell]) -> bool:
    return any(misfit(cell, other) < 1.5 for other in others)


def _strips(rows: list[Row]) -> list[Column]:
    """Find the fewest strips such that each cell covers one. Neighbours never share a strip."""
    strips: list[Column] = []
    for cell in sorted((c for row in rows if is_tabular(row) for c in row), key=lambda c: c.right):
        if strips and cell.left < strips[-1][1] - 0.5:
            strips[-1] = (max(strips[-1][0], cell.left), strips[-1][1])
        else:
            strips.append((cell.left, cell.right))
    return strips


def _is_grouped(word: Word, after: Word) -> bool:
    """Tell whether only a space for thousands is between them."""
    is_near = 0 < after.left - word.right < SPACE * word.size
    return is_near and bool(_THOUSANDS.search(f"{word.text} {after.text}"))


def _are_apart(word: Word, after: Word) -> bool:
    """Tell whether two words were drawn separately, with no space to join them."""
    return word.layer != after.layer and not (after.spaced and after.order == word.order + 1)


def _is_new(word: Word, after: Word) -> bool:
    """Tell whether other text is drawn just after a figure."""
    if after.layer == word.layer or _is_grouped(word, after):
        return False
    if after.spaced and after.left - word.right < SPACE * word.size:
        return False
    return word.is_sign or bool(re.search(r"\d[-)]?$", word.text))


def has_fused_figures(cell: Cell) -> bool:
    """Tell whether two figures that were drawn separately stand too close to have been parted."""
    pairs = ((a, b) for a, b in pairwise(cell.words) if b.left - a.right > 0.3 * a.size)
    return any((a.text[-1] + b.text[0]).isdigit() and _is_new(a, b) for a, b in pairs)


def _parted(rows: list[Row]) -> list[Row]:
    """Split cells that ran together, where a column starts or a wide space falls between two."""
    head = Table(rows, 0).head
    names = [cell for row in head for cell in row]
    body = (p for row in rows[len(head) :] for p in pairwise(w for c in row for w in c.words))
    breaks = Counter(round(after.left) for word, after in body if _is_new(word, after))
    unspaced = [
        after  # Headings that ran together.
        for cell in names
        for word, after in pairwise(cell.words)
        if word.base == after.base and not (after.spaced or after.text[0].isdigit())
        if breaks[round(after.left)] > 1
    ]
    starts = [cell.left for row in head for cell in row[1:]] + [word.left for word in unspaced]

    def is_break(cell: Cell, word: Word, after: Word) -> bool:
        if after.joins:  # What looked like a sign may have a heading of its own.
            own = [name for name in names if name.left < word.right and cell.left < name.right]
            theirs = (name for name in names if word.right < name.left < after.right)
            return any(name.base == other.base for name in theirs for other in own)
        is_new = _is_new(word, after) or any(after is each for each in unspaced)
        return is_new and any(abs(after.left - left) < 0.2 for left in starts)

    def pieces(cell: Cell) -> Iterator[Cell]:
        start = 0
        for at, (word, after) in enumerate(pairwise([] if cell.is_walled else cell.words), 1):
            if is_break(cell, word, after):
                yield Cell(cell.words[start:at])
                start = at
        yield Cell(cell.words[start:]) if start else cell

    rows = [[piece for cell in row for piece in pieces(cell)] for row in rows]
    strips = _strips(rows)
    # A phone number has a space too, so two figures part only where some row has two cells.
    used = [{n for cell in row for n in columns_of(cell, strips)[:1]} for row in rows]

    lefts, rights = (
        {round(c.words[0].left) for row in rows for c in row},
        {round(c.words[-1].right) for row in rows for c in row},
    )

    def parts(cell: Cell, is_alone: bool, is_name: bool) -> Iterator[Cell]:
        gaps = [after.left - word.right for word, after in pairwise(cell.words)]
        start = 0
        for at, gap in enumerate(
            gaps if columns_of(cell, strips)[1:] and not cell.is_walled else [], 1
        ):
            head, tail = Cell(cell.words[start:at]), Cell(cell.words[at:])
            word, following = cell.words[at - 1 : at + 1]
            wide = (
                gap > 0.4 * cell.size and (len(gaps) == 1 or gap > 1.4 * min(gaps)) and not is_alone
            )
            before, after = columns_of(head, strips), columns_of(tail, strips)
            if head.is_figure and tail.is_figure:
                both = {*before[-1:], *after[:1]}
                wide = not following.spaced or any(both <= each for each in used)
                wide &= not _is_grouped(word, following)
            elif _are_apart(word, following):
                # It takes two further signs that they are two cells.
                is_edge = (
                    round(word.right) in rights or round(following.left) in lefts or tail.is_figure
                )
                wide |= is_name + is_edge + (gap > 0.3 * cell.size) > 1
            if wide and not following.joins and head.shape != "¤" and [] < before[-1:] < after[:1]:
                yield head
                start = at
        yield Cell(cell.words[start:]) if start else cell

    top = top_of(rows)
    return [
        [part for cell in row for part in parts(cell, not row[1:], n < top)]
        if row[1:] or n < top
        else row
        for n, row in enumerate(rows)
    ]


def _without_groups(rows: list[Row]) -> list[Row]:
    """Drop the upper headings that stand over several others, and so over no one column."""
    while below := Table(rows, 0).head[1:]:
        names = [cell for row in below for cell in row]
        wraps = all(_is_aligned(cell, names) for cell in rows[0])
        if wraps or len(rows[0]) >= len(_strips(below)) - 1 or rows[0][0].is_walled:
            break
        rows = rows[1:]
    return rows


def _spread(cell: Cell, columns: list[Column], members: list[list[Cell]]) -> Cell:
    """Widen an upper heading to each column that has anything beneath it."""
    middle = (cell.left + cell.right) / 2
    is_between = not any(each.left < middle < each.right for cells in members for each in cells)
    slack = 1.2 * cell.size * is_between
    span = [(cell.left - slack, cell.right + slack)]
    over = [n for n, cells in enumerate(members) if any(columns_of(each, span) for each in cells)]
    if over:
        cell = copy(cell)
        cell.left, cell.right = columns[over[0]][0], columns[over[-1]][1]
        cell.is_spread = not cell.is_walled
    return cell


def _columns(rows: list[Row]) -> list[Column]:
    """Find the columns. Strips that are one column to the eye are joined."""
    rows = _without_groups(rows)
    columns, top = _strips(rows), len(Table(rows, 0).head)
    cells = [(n, cell) for n, row in enumerate(rows) if is_tabular(row) for cell in row]
    at = 0
    while at < len(columns) - 1:
        # Short entries, some of them indented, under long ones that cover both strips.
        found = [(n, cell, columns_of(cell, columns[at : at + 2])) for n, cell in cells]
        left, right = ({n: c for n, c, under in found if under == [side]} for side in (0, 1))
        bridges = sum(len(under) == 2 for _, _, under in found)
        figures = all(any(cell.is_figure for cell in side.values()) for side in (left, right))
        apart = figures or left.keys() & right.keys()
        # Or a heading on the left that only its longest line joins to its entries.
        is_heading = max(left, default=top) < top <= min(right, default=0)
        if not apart and bridges >= (1 if is_heading else max(1, min(len(left), len(right)))):
            columns[at : at + 2] = [(columns[at][0], columns[at + 1][1])]
        else:
            at += 1
    heads = [[c for n, c in cells if n < top and columns_of(c, [each])] for each in columns]
    bodies = [[c for n, c in cells if n >= top and columns_of(c, [each])] for each in columns]
    for at in sorted(_offset(heads, bodies), reverse=True):
        columns[at : at + 2] = [(columns[at][0], columns[at + 1][1])]
    return columns


def _offset(heads: list[list[Cell]], bodies: list[list[Cell]]) -> Iterator[int]:
    """Find each heading that stands beside its entries, and yield the first of their two strips.

    Mostly the heading is set to the left and the figures to the right.
    """
    for is_lone, group in groupby(range(len(heads)), lambda n: not (heads[n] and bodies[n])):
        run = list(group)
        free = {n for n in run if is_lone and heads[n] and not heads[n][0].is_walled}
        for at in (n for n in run if bodies[n] and not heads[n] and not bodies[n][0].is_walled):
            lefts, rights = zip(*((cell.left, cell.right) for cell in bodies[at]), strict=True)
            lean = (max(rights) - min(rights)) - (max(lefts) - min(lefts))
            leftward = lean > 2 or (lean > -2 and bodies[run[0]] and heads[run[-1]])
            side = 1 if leftward and any(cell.is_figure for cell in bodies[at]) else -1
            if at + side in free:
                free.remove(at + side)
                yield min(at, at + side)


def _has_strays(rows: list[Row], columns: list[Column]) -> bool:
    """Tell whether headings or figures have run together, or a sign has left its figure."""
    top = len(Table(rows, 0).head)
    named = {n for row in rows[:top] for cell in row for n in columns_of(cell, columns)}
    cells = (c for row in rows[:top] for c in row if not (c.is_walled or c.is_spread))
    names = (pair for cell in cells for pair in pairwise(cell.words))
    for a, b in names if top_of(rows) else ():
        if (
            _are_apart(a, b)
            and b.left - a.right > (0.4 if b.order == a.order + 1 else 0.3) * a.size
        ):
            return True
    for row in filter(is_tabular, rows[top:]):
        for cell in (cell for cell in row if cell.words[1:] and not cell.is_walled):
            if len(named & {*columns_of(cell, columns)}) > 1 and is_tabular([Cell(cell.words[:1])]):
                return True
            word, last = cell.words[-2:]
            is_far = last.left - word.right > 0.7 * last.size and not (last.joins or word.is_sign)
            if has_fused_figures(cell) or (is_far and last.text[0].isdigit()):
                return True
        for cell, after in pairwise(row):
            last, has_more = cell.words[-1], bool(cell.words[1:])
            if re.match(r"\W*\d", after.shape) and not (last.joins or last.is_sign):
                is_stray = has_more or not named.issuperset(columns_of(cell, columns))
                if DASH.fullmatch(last.text) and is_stray:
                    return True
                if has_more and last.text.isalpha() and _is_new(*cell.words[-2:]):
                    return True
    return False
