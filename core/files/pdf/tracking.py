"""Headings whose letters are spaced out, which would otherwise pass for a row of a table."""

from collections.abc import Iterator
from itertools import pairwise
from statistics import median

from core.files.pdf.geometry import Box, Word

MAX_STEP = 0.75  # Between letters, of the font's size. Columns stand further apart.
SPACE = 0.7  # The widest that a font has.


def closed_up(words: list[Word]) -> list[Word]:
    """Join spaced-out letters into words, and bring those within a space of each other."""
    runs: list[list[Word]] = []
    for word in words:
        if runs and _follows(runs[-1][-1], word):
            runs[-1].append(word)
        else:
            runs.append([word])
    return [word for run in runs for word in (_joined(run) if run[4:] else run)]


def _follows(one: Word, other: Word) -> bool:
    return (
        max(len(one.text), len(other.text)) < 3  # Kerning may hold two letters together.
        and (one.angle, one.struck) == (other.angle, other.struck)
        and abs(one.base - other.base) < 0.1 * one.size
        and 0 < other.left - one.right < (2 * MAX_STEP + SPACE) * one.size
    )


def _joined(run: list[Word]) -> Iterator[Word]:
    last, size = run[0], run[0].size
    step = median(other.left - one.right for one, other in pairwise(run))
    letters = [word.text for word in run if len(word.text) == 1 and word.text.isalpha()]
    is_text = len(letters) > 0.4 * len(run) and len(set(letters)) > 3 and letters != sorted(letters)
    if step > MAX_STEP * size or not is_text:
        yield from run
        return
    for word in run[1:]:
        gap = word.left - last.right
        if gap < step + 0.2 * size and not word.spaced:
            last.text, last.right = last.text + word.text, word.right
            last.box = Box.around(last.box.corners + word.box.corners)
            last.after = last.after or word.after
            continue
        if gap < 2 * step + SPACE * size:
            last.right, word.spaced = max(last.right, word.left - 0.3 * size), True
        yield last
        last = word
    yield last
