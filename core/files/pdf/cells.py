"""Joining words into cells, which are phrases with a gap on each side, and cells into rows."""

import re
from bisect import bisect
from collections.abc import Iterable
from itertools import groupby, pairwise

from core.files.pdf import signs
from core.files.pdf.direction import in_reading_order, is_right_to_left
from core.files.pdf.geometry import Box, Word
from core.files.pdf.words import spacing
from core.formats import choices
from core.formats.numerals import bracketed

GAP = 0.85  # Of the font's size. One space is narrower, even a typewriter's.
NEAR = 100  # Rules that are looked at, on each side of a cell.
_FIGURE = re.compile(
    r"(?:[-\u2212¤] ){0,2}\W{0,3}\d[\d.,'\u2019/ -]*\W{0,2}(?: ¤){0,2}(?: ?[A-Z]{2,3})?"
    r"|-?[^\W\d]{0,3}\W?\d+(?:[., ]\d{3})*[.,]\d{2,3}[-)]?[^\W\d]{0,3}"  # Its currency touches it.
    r"|¤ -|- ¤"  # Nil, as accountants write it.
)
_BULLET = re.compile(r"[o•◦▪■●○‣☐☑☒✓✗\ufffd]|\(?(\d{1,2}(\.\d{1,2})*|[A-Za-z]|[ivx]+)[.)]")
_CURRENCY = re.compile(rf"\(?{signs.CURRENCY}\(?")
_CENTS = re.compile(rf"[.,]?\d\d?(?:\*|{signs.CURRENCY})?")


class Cell:
    def __init__(self, words: list[Word]) -> None:
        self.words = words
        self.left, self.right = words[0].left, max(word.right for word in words)
        main = max(words, key=lambda word: (round(word.size), len(word.text)))
        self.base, self.size, self.order = main.base, main.size, main.order
        self.shape = " ".join("¤" if word.is_sign else word.text for word in words)
        self.is_figure = bool(_FIGURE.fullmatch(self.shape))
        self.walls: tuple[float, float] | None = None  # The nearest upright line on each side.
        self.uprights: list[float] = []  # All such lines that cross its row.
        self.is_walled = False  # `left` and `right` are those lines, and not the words' ends.
        self.is_spread = False  # They are the edges of the columns that seem to be beneath it.
        self.floors: tuple[int, int] | None = None  # The nearest level line above and below.

    def goes_on_in(self, below: "Cell") -> bool:
        """Tell whether the next line is between the same rules, or interlocks with this one."""
        if (
            self.floors
            and self.floors == below.floors
            and self.floors[1] - self.floors[0] < 10 * self.size
        ):
            return True
        return below.base - self.base < 0.8 * min(self.size, below.size)

    def __str__(self) -> str:
        pieces: list[tuple[str, str]] = []
        words = in_reading_order(self.words)
        high = [w for w in words if w.size < 0.9 * self.size and w.base < self.base - self.size / 5]
        is_phrase = sum(word.text.isalpha() and len(word.text) > 2 for word in high) > 1
        for before, word in zip([None, *words], words, strict=False):
            text = word.text
            gap = max(word.left - before.right, before.left - word.right) if before else 0
            size = (before and spacing(before, text, word.size)) or self.size
            if before and (before.size, before.base) == (word.size, word.base):
                size = min(size, word.size)
            touches = -0.5 * self.size < gap < 0.15 * size and not word.spaced
            if word in high and (not is_phrase or (touches and not text.isalpha())):
                ordinal = text in ("st", "nd", "rd", "th", "®", "™")
                text = text if ordinal else f"^{text}" if text.isalnum() else f"^{bracketed(text)}"
            elif before and word.base > before.base + 0.1 * self.size:
                touches = touches and not (before.text[-1].isdigit() and text[0].isdigit())
            mark = "struck out" if word.struck else "greyed out" * word.pale
            text = text if word.pale else choices.styled(text, word.look)
            pieces.append((" " * (bool(before) and not touches) + text + word.after, mark))
        runs = (("".join(p[0] for p in run), mark) for mark, run in groupby(pieces, lambda p: p[1]))
        return "".join(re.sub(r"\S.*", rf"[{m}: \g<0>]", t) if m else t for t, m in runs)


Row = list[Cell]


def misfit(one: Cell, other: Cell) -> float:
    """Give how far two cells are from lining up on the left, on the right or in the middle."""
    left, right = one.left - other.left, one.right - other.right
    return min(abs(left), abs(right), abs(left + right) / 2)


def cells_of(words: list[Word], rules: list[Box]) -> list[Cell]:
    """Join the words that stand together, unless one of the `rules` parts them."""
    floors = sorted((rule for rule in rules if rule.width > 2 * rule.height), key=lambda r: r.y0)
    heights = [rule.y0 for rule in floors]
    rules = sorted(rule for rule in rules if rule.height > 2 * rule.width)
    edges = [rule.x0 for rule in rules]

    def together(one: Word, other: Word) -> bool:
        size, gap = max(one.size, other.size), other.left - one.right
        if _is_raised_on(other, one):
            return True
        if other.joins is False or gap > GAP * size or abs(one.base - other.base) > 0.6 * size:
            return False
        figures = _FIGURE.fullmatch(one.text) and _FIGURE.fullmatch(other.text)
        thousands = re.fullmatch(r"\d{1,3} \d{3}([.,]\d+)?", f"{one.text} {other.text}")
        if figures and not (other.spaced or thousands) and gap > 0.4 * size:
            return False
        between = rules[bisect(edges, one.right - 1) : bisect(edges, other.left + 1)]
        return gap < 0.1 * size or not any(r.y0 < one.base - size / 3 < r.y1 for r in between)

    words = _with_raised_in_place(words)
    signs.tie([[c.words[0] for c in row] for row in rows_of(Cell([w]) for w in words)], GAP)
    # Words that the file has in a row come first, or a column would borrow from the next one.
    runs: list[list[Word]] = []
    for word in words:
        last = runs[-1][-1] if runs else None
        if last and word.left > last.right - _overlap(last, word) and together(last, word):
            runs[-1].append(word)
        else:
            runs.append([word])
    cells = []
    for row in rows_of(map(Cell, runs)):
        joined = [row[0].words]
        for before, cell in pairwise(row):
            reach = cell.size * (GAP if is_right_to_left(cell.words[0].text) else 0.65)
            close = -_overlap(before.words[-1], cell.words[0]) < cell.left - before.right < reach
            if close and together(before.words[-1], cell.words[0]):
                joined[-1] = joined[-1] + cell.words
            elif cell.right < before.right and not collide(joined[-1] + cell.words):
                joined[-1] = joined[-1] + cell.words  # It was drawn into a gap that was left.
            else:
                joined.append(cell.words)
        y = row[0].base - row[0].size / 3  # It may be just where two pieces of a line meet.
        level = [rule.x0 for rule in rules if rule.y0 - 1 < y < rule.y1 + 1]
        for cell in (Cell(sorted(each, key=lambda word: word.left)) for each in joined):
            at, cell.uprights = bisect(level, cell.left + 2), level
            if 0 < at < len(level) and cell.right < level[at] + 2:
                cell.walls = level[at - 1], level[at]
            at = bisect(heights, cell.base - cell.size / 3)
            above = _first_across(reversed(floors[max(0, at - NEAR) : at]), cell)
            if above and (below := _first_across(floors[at : at + NEAR], cell)):
                cell.floors = round(above.y0), round(below.y0)
            cells.append(cell)
    return cells


def _is_raised_on(small: Word, large: Word) -> bool:
    """Tell whether small cents or a currency sign stand against the top of a large figure."""
    gap = max(small.left - large.right, large.left - small.right)
    if small.size > 0.9 * large.size or not -0.1 * large.size < gap < 0.2 * large.size:
        return False
    if small.left > large.left:
        fits = large.text.rstrip(".,")[-1:].isdigit() and _CENTS.fullmatch(small.text)
    else:
        fits = large.text[0].isdigit() and _CURRENCY.fullmatch(small.text)
    return bool(fits) and 0.2 < (large.base - small.base) / large.size < 0.8


def _with_raised_in_place(words: list[Word]) -> list[Word]:
    """Put raised cents and signs next to their figure. A file may draw each size in turn."""
    figures = sorted((w for w in words if re.search(r"\d", w.text)), key=lambda word: word.base)
    bases = [word.base for word in figures]

    def place(word: Word) -> float:
        if _CENTS.fullmatch(word.text) or _CURRENCY.fullmatch(word.text):
            first = bisect(bases, word.base + 0.2 * word.size)
            for large in figures[first : bisect(bases, word.base + 3 * word.size)][:NEAR]:
                if _is_raised_on(word, large):
                    if word.left > large.left:
                        return large.order + 0.5
                    word.base = large.base  # A sign means the same, however high it is.
                    return large.order - 0.5
        return word.order

    return sorted(words, key=place)


def collide(words: list[Word]) -> bool:
    """Tell whether words are printed on top of each other, as in a row that is too low."""
    solid = (word for word in words if not word.angle % 90 and any(map(str.isalnum, word.text)))
    ordered = sorted(solid, key=lambda word: (word.angle, word.base))
    for at, one in enumerate(ordered, 1):
        for other in ordered[at : at + NEAR]:
            if one.angle != other.angle or (drop := other.base - one.base) > 0.7 * one.size:
                break
            shared = min(one.right, other.right) - max(one.left, other.left)
            if drop < 0.7 * other.size and shared > 0.4 * max(one.size, other.size):
                return True
    return False


def _first_across(rules: Iterable[Box], cell: Cell) -> Box | None:
    return next((r for r in rules if r.x0 < cell.left + 2 and cell.right - 2 < r.x1), None)


def _overlap(one: Word, other: Word) -> float:
    """Give how far a word may run into the one before it. More is an entry that overflows."""
    return other.size * (0.2 if (one.text[-1] + other.text[0]).isalnum() else 0.8)


def rows_of(cells: Iterable[Cell]) -> list[Row]:
    """Sort cells into lines, from the top and from the left."""
    rows: list[Row] = []
    for cell in sorted(cells, key=lambda cell: cell.base - 0.3 * cell.size):
        first = rows[-1][0] if rows else cell
        drop = cell.base - first.base - 0.3 * (cell.size - first.size)
        size = min(cell.size, first.size)
        is_label = first.is_figure and cell.words[0].text[0].isalpha()  # Of a far larger price.
        if rows and (drop < 0.55 * size or (is_label and abs(cell.base - first.base) < 0.1 * size)):
            rows[-1].append(cell)
        else:
            rows.append([cell])
    return [sorted(row, key=lambda cell: cell.left) for row in rows]


def tidied(row: Row) -> Row:
    """Join what only looks like cells: a bullet and its item, a sign and its sum, loose prose."""
    if len(row) == 1:
        return row
    words = [word for cell in row for word in cell.words]
    gaps = [(b.left - a.right) / a.size for a, b in pairwise(words)]
    lower = sum(word.text[0].islower() for word in words)
    is_one = len({cell.walls for cell in row}) == 1 and len({word.text for word in words}) > 1
    is_one &= all(after.order == word.order + 1 for word, after in pairwise(words))
    if is_one and max(gaps) < 2 and min(gaps) > 0.4 and lower > len(words) / 2:
        return [Cell(words)]
    is_item = len(row) == 2 and not row[1].is_figure and row[0].walls == row[1].walls
    if is_item and _BULLET.fullmatch(choices.plain(str(row[0]))):
        return [Cell(words)]
    joined = [row[0]]
    for cell in row[1:]:
        is_sum = cell.is_figure and _CURRENCY.fullmatch(choices.plain(str(joined[-1])))
        is_boxed_in = cell.walls == joined[-1].walls
        if is_sum or (cell.words[0].joins and (is_boxed_in or not cell.walls)):
            joined[-1] = Cell(joined[-1].words + cell.words)
            joined[-1].walls, joined[-1].floors = cell.walls, cell.floors
            joined[-1].uprights = cell.uprights
        else:
            joined.append(cell)
    return joined
