"""Words that are in the file, but that a reader does not see, or sees crossed out."""

import re
from bisect import bisect
from collections.abc import Iterator
from itertools import islice
from typing import Any

import pypdfium2.raw as raw

from core.files.pdf.drawings import Drawings
from core.files.pdf.geometry import Box, Word
from core.files.pdf.marks import MAX_LOOKED_AT


def unseen(page: Any, words: list[Word], drawn: Drawings) -> tuple[set[int], bool]:
    """Find the `order` of each word that is blacked out, painted over, white or off the page.

    Also tell whether other words stand in the place of some, as when an amount is corrected.
    """
    area = Box(*page.get_bbox())
    scale = min(1.5, 2000 / max(area.width, area.height, 1))
    picture, found, places = _picture(page, scale), set(), {}
    for word in words:
        x0, y0, x1, y1 = word.box
        x, y = min(1, word.box.width / 4), min(word.size * 0.3, word.box.height * 0.3)
        core = (x0 + x - area.x0, area.y1 - y1 + y, x1 - x - area.x0, area.y1 - y0 - y)
        x0, y0, x1, y1 = (round(edge * scale) for edge in core)
        if not area.holds(word.box):
            found.add(word.order)
        # Other scripts come out blank where the file has no font for them and the server none.
        elif x1 - x0 > 1 and y1 - y0 > 1:
            places[word.order] = x0, y0, x1, y1
            darkest, lightest = picture.crop(places[word.order]).getextrema()
            if lightest - darkest < 4 and re.search(r"[A-Za-z0-9]", word.text):
                found.add(word.order)
            elif lightest - darkest < 4:
                del places[word.order]
    replaced = False
    # A patch may let words show through, so the page is drawn again without them to compare.
    pairs = (each for each in _beneath(words, drawn) if each[0].order in places)
    if beneath := list(islice(pairs, 5 * MAX_LOOKED_AT)):
        # All text goes but what stands on top, since PDFium lists a repeated word only once.
        on_top = (other for word, later in beneath for other in later if _meet(word, other))
        kept = {word.layer - n for word in on_top for n in range(len(word.text))} & drawn.read
        gone = drawn.texts.keys() - kept | {word.layer for word, _ in beneath}
        items = [drawn.texts[layer] for layer in gone]
        modes = [raw.FPDFTextObj_GetTextRenderMode(item) for item in items]
        for item in items:
            raw.FPDFTextObj_SetTextRenderMode(item, raw.FPDF_TEXTRENDERMODE_INVISIBLE)
        without = _picture(page, scale)
        for item, mode in zip(items, modes, strict=True):
            raw.FPDFTextObj_SetTextRenderMode(item, mode)
        for word, later in beneath:
            if picture.crop(places[word.order]) == without.crop(places[word.order]):
                found.add(word.order)
                replaced |= bool(later)
    return found, replaced


def _meet(word: Word, other: Word) -> bool:
    x0, y0, x1, y1 = word.box
    a0, b0, a1, b1 = other.box
    return min(x1, a1) - max(x0, a0) > 1 and min(y1, b1) - max(y0, b0) > 0.25 * word.size


def _picture(page: Any, scale: float) -> Any:
    rotation = page.get_rotation()
    page.set_rotation(0)
    picture = page.render(scale, grayscale=True, draw_annots=False, may_draw_forms=False).to_pil()
    page.set_rotation(rotation)
    return picture


def _beneath(words: list[Word], drawn: Drawings) -> Iterator[tuple[Word, list[Word]]]:
    """Yield each word that something is later painted on, with the words that are on that."""
    ordered = sorted(words, key=lambda word: word.box.y0 + word.box.y1)
    heights = [(word.box.y0 + word.box.y1) / 2 for word in ordered]
    for patch, layer in (*drawn.images[-MAX_LOOKED_AT:], *drawn.patches[-MAX_LOOKED_AT:]):
        band = ordered[bisect(heights, patch.y0) : bisect(heights, patch.y1)]
        inside = [word for word in band if patch.holds(word.box)]
        later = [word for word in inside if word.layer > layer][:MAX_LOOKED_AT]
        for word in (each for each in inside if each.layer < layer and each.layer in drawn.texts):
            if patch.x0 - 1 < word.box.x0 and word.box.x1 < patch.x1 + 1:
                yield word, later


def crossed_out(words: list[Word]) -> list[Word]:
    """Mark as struck the words that a row of X's or slashes is typed over, and drop that row."""
    spent = set()
    for row in [word for word in words if re.fullmatch(r"[Xx/]{2,}", word.text)][:MAX_LOOKED_AT]:
        for word in words:
            level = word.angle == row.angle and abs(word.base - row.base) < 0.3 * row.size
            shared = min(word.right, row.right) - max(word.left, row.left)
            if level and word.order < row.order and shared > 0.6 * (word.right - word.left):
                word.struck = True
                spent.add(row.order)
    return [word for word in words if word.order not in spent]
