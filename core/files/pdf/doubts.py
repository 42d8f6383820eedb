"""A last check of tables as they are written, which knows nothing of how their columns were found.

However a heading is misplaced, it leaves a row of another width, or figures with no heading.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import combinations, groupby, pairwise, takewhile

from core.files.pdf.rows import MAX_HEAD, NAME, NOT_A_SUM
from core.files.pdf.signs import CURRENCY, SUM
from core.formats import choices

_SPAN = re.compile(r"\[spans (\d+) columns\]")
_MARK = re.compile(r"\[[^]:]*: |\]|\(in red\)")
_LABEL = re.compile(r"(:|[nN][or]\.)$")  # As of “Invoice no.”, whose figure needs no heading.
_UNIT = re.compile(rf"{CURRENCY}|[%/(]")
_WORD = re.compile(r"[^\W\d]{2}")
_PRICED = re.compile(rf"[^\W\d]{{3}}[ .…]+(?:{CURRENCY} ?\d[\d.,]*|\d+[.,]\d\d ?(?:{CURRENCY})?)$")
Texts = list[str]  # The cells of a row.


def may_mislead(lines: Iterable[str]) -> bool:
    """Tell whether these lines, which stand together on a page, may put a figure wrongly."""
    parted = (re.split(r"(?<!\\)\|", choices.plain(line)) for line in lines)
    rows = (row if row[0] else row[1:-1] for row in parted if row[1:])
    above: list[Texts] = []
    for _, group in groupby(([cell.strip() for cell in row] for row in rows), len):
        block = list(group)
        top = len(list(takewhile(lambda row: not _has_figures(row), block)))
        if above and top < len(block) and _is_cut_off(above, block[top], bool(top)):
            return True
        top = top if top < min(len(block), MAX_HEAD + 1) else 1
        if _lacks_a_heading(block[:top], block[top:]) or _is_two_lists(block):
            return True
        above = block
    return False


def _is_cut_off(above: list[Texts], first: Texts, is_headed: bool) -> bool:
    """Tell whether rows of another width are the headings of these figures, or more of them."""
    texts = [text for row in above for text in row if text]
    figures = sum(map(_is_figure, texts))
    if not figures or (above[0][2:] and 4 * figures < len(texts) and not _has_figures(above[0])):
        return len(first) > 2
    if not _has_figures(above[-1]):
        return len(first) > 2 and sum(map(bool, above[-1])) > 2
    # A total has its own label, so it is only figures side by side that need a heading.
    bare = any(_is_figure(a) and _is_figure(b) for a, b in pairwise(filter(None, first)))
    return bare and not is_headed


def _is_two_lists(rows: list[Texts]) -> bool:
    """Tell whether two lists of names and prices stand side by side, and are out of step."""
    priced: dict[int, set[int]] = defaultdict(set)  # Rows, by the column of their name.
    for at, row in enumerate(rows):
        for (n, name), (_, after) in pairwise([*(e for e in enumerate(row) if e[1]), (0, "")]):
            is_name = _WORD.search(name) and not _is_figure(name)
            if _PRICED.search(name) or (is_name and _is_price(after)):
                priced[n].add(at)
    lists = [n for n, found in priced.items() if any(NAME.search(rows[at][n]) for at in found)]
    for left, right in combinations(lists[:MAX_HEAD], 2):
        ours, theirs = priced[left], priced[right]
        if between := set(range(max(min(ours), min(theirs)), min(max(ours), max(theirs)))):
            beside = (rows[at][right if at in ours else left] for at in ours ^ theirs)
            alternate = between & (ours - theirs) and between & (theirs - ours)
            if alternate or any(map(_WORD.search, beside)):
                return True
    return False


def _is_price(text: str) -> bool:
    return _is_figure(text) and not re.search(r"\d{5}|\d[-/.]\d\d?[-/.]\d", text)  # Codes, dates.


def _is_figure(text: str) -> bool:
    text = _MARK.sub("", text)
    if not re.search(r"\d", text) or NAME.search(text) or NOT_A_SUM.fullmatch(text):
        return False
    return bool(SUM.search(text) or not re.search(r"[^\W\d]", text))


def _has_figures(row: Texts) -> bool:
    return any(map(_is_figure, row))


def _lacks_a_heading(head: list[Texts], body: list[Texts]) -> bool:
    """Tell whether figures have no heading of their own, or one stands beside its entries."""
    entries = [(n, text) for row in body for n, text in enumerate(row) if text]
    filled = {n for n, _ in entries}
    wordy = Counter(n for n, text in entries if not _is_figure(text) and re.search(r"\w", text))
    counts = Counter(
        n
        for row in body
        for (_, label), (n, text) in pairwise((n, t) for n, t in enumerate(row) if t or not n)
        if _is_figure(text) and not _LABEL.search(label)
    )
    figures = {n for n in counts if counts[n] >= wordy[n]}
    named, own = set[int](), set[int]()
    for row in head:
        texts = [row[n] for n in figures]
        is_alike = len(set(texts)) == 1 or (head[1:] and all(map(_UNIT.search, texts)))
        is_units = texts[1:] and is_alike and max(map(len, texts)) < 9
        for n, text in enumerate(row):
            span = _SPAN.search(text)
            under = set(range(n, n + (int(span[1]) if span else bool(text))))
            named |= under
            if len(under & figures) > 1:
                own -= under  # Each of them needs a heading beneath this one.
            elif not is_units:
                own |= under
    if len(named) < (1 if len(figures) > 1 else 2):
        return False
    if sum(min(figures) < n < max(figures) for n in filled - named if figures) > 1:
        return True  # Their signs, it may be.
    bare = {n for row in head for n, text in enumerate(row) if text and not _SPAN.search(text)}
    bare -= filled
    beside = (
        m for row in head for n in bare if row[n] for m in figures & {n - 1, n + 1} if not row[m]
    )
    return any(beside) or bool(figures - own) or any({n - 1, n + 1} & bare for n in filled - named)
