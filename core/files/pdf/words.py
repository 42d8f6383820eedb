"""The words of a page, each with its place, and whether it is struck out or cannot be seen."""

import math
import re
import unicodedata
from bisect import bisect
from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from ctypes import addressof, c_double, c_int, create_string_buffer
from functools import cache
from itertools import pairwise
from typing import Any, NamedTuple

import pypdfium2.raw as raw

from core.files.pdf.direction import is_right_to_left, spelled
from core.files.pdf.drawings import Drawings, colour
from core.files.pdf.geometry import Box, Word, turn
from core.files.pdf.marks import MAX_LOOKED_AT
from core.files.pdf.signs import CURRENCY
from core.files.pdf.tracking import closed_up
from core.formats import choices
from core.formats.symbols import SIGNS

UNKNOWN = "\ufffd"
_PRICE = rf"\d|{CURRENCY}"
ITALIC = 64  # Among a font's flags.
LINE_END_HYPHEN = 2  # PDFium's own code for it.
# These fonts have pictures where others have letters.
SYMBOLS = {
    font.replace(" ", ""): {ord(letter): sign for letter, sign in SIGNS[font].items()}
    for font in ("wingdings 2", "wingdings 3", "wingdings", "webdings")
}
SYMBOLS["wingdings"] |= dict.fromkeys((0x6C, 0x76, 0x9F, 0xA7, 0xD8), "•")


class Style(NamedTuple):
    angle: int
    size: float
    layer: int
    invisible: bool
    red: bool
    look: str
    italic: bool
    pale: bool
    symbols: dict[int, str] | None
    greek: bool  # The font Symbol, whose signs PDFium mostly knows.


def on(text: Any, drawn: Drawings, strikes: Sequence[Box]) -> list[Word]:
    """Collect a page's words. `strikes` are the areas that annotations strike out."""

    @cache
    def level_rules(angle: int) -> list[Box]:
        turned = (rule.turned(angle) for rule in drawn.rules if not angle % 90)
        return sorted((rule for rule in turned if rule.width > 2 * rule.height), key=_height_of)

    words: list[Word] = []
    starts: list[float] = []  # Of each letter of the last word.
    placed: list[list[tuple[float, str]]] = []  # The letters of each word, with their middles.
    underlined: dict[Box, list[Word]] = defaultdict(list)
    crossed: dict[Box, list[Word]] = defaultdict(list)
    spaced, lettering = False, ("", False)
    for letter, style, box, origin in _letters(text, drawn):
        if letter.isspace():
            spaced = True
            continue
        (start, base), seen = turn(*origin, style.angle), box.turned(style.angle)
        # A font may be drawn in units of its own, and then its size says nothing.
        size = style.size if 0.3 < seen.height / (style.size or 1e-9) < 3 else seen.height or 1
        left, right = (start, start + 0.6 * size) if style.angle % 90 else (seen.x0, seen.x1)
        left = start if letter == "J" and 0 < start - left < 0.3 * size else left  # Its tail.
        struck = bool(strikes) and any(area.holds(box) for area in strikes)
        line, through, middle = None, None, (left + right) / 2
        if rules := level_rules(style.angle):
            through = _rule_at(rules, middle, base - 0.45 * size, 0.3 * size)
            if through and through.width < 0.9 * min(right - left, size):
                through = None  # It is the letter's own bar, in text that is drawn as outlines.
            line = _rule_at(rules, middle, base, 0.3 * size)
        struck = struck or bool(through)
        last = words[-1] if words else None
        em = size if not last or size == last.size else spacing(last, letter, size) or size
        if (
            last
            and not spaced
            and not ("/" in (letter, last.text[-1]) and lettering != (style.look, bool(line)))
            and (last.angle, last.struck) == (style.angle, struck)
            and abs(base - last.base) < 0.15 * size
            and max(left - last.right, last.left - right) < (1 if last.angle % 90 else 0.15) * em
            and not (letter.isalnum() and _runs_into(last, letter, left, style))
        ):
            # A decimal point may be drawn after the digits on both its sides.
            late = letter.isascii() and left < starts[-1] - 0.1 * size
            at = bisect(starts, left) if late else len(starts)
            starts[at:at] = [left] * len(letter)
            last.text = last.text[:at] + letter + last.text[at:]
            last.layer = style.layer
            if letter.isdigit():  # A price may be far larger than its currency sign.
                last.size = max(last.size, size)
            last.left, last.right = min(left, last.left), max(right, last.right)
            x0, y0, x1, y1 = last.box
            last.box = Box(min(x0, box.x0), min(y0, box.y0), max(x1, box.x1), max(y1, box.y1))
        else:
            last = Word(letter, box, style.angle, left, right, base, size, len(words), style.layer)
            last.spaced, last.struck, last.invisible = spaced, struck, style.invisible
            last.pale = style.pale
            words.append(last)
            starts = [left] * len(letter)
            placed.append([])
        placed[-1].append((middle, letter))
        lettering = style.look, bool(line)
        if letter.isalnum() or "■" <= letter <= "◿":
            last.look, last.italic = style.look, style.italic
        if line:
            underlined[line].append(last)
        if through:
            crossed[through].append(last)
        if style.red and letter.isdigit():
            last.after = " (in red)"  # Which can be all that tells a debt from a credit.
        spaced = False
    for word, letters in zip(words, placed, strict=True):
        if is_right_to_left(word.text):
            word.text = spelled(letters)
        # A letter outside the basic plane comes in two halves.
        word.text = word.text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    for line, cut in crossed.items():
        for word in cut if _is_between_rows(line, cut, level_rules(cut[0].angle), crossed) else ():
            word.struck = any(area.holds(word.box) for area in strikes)
    snug = {line for line, above in underlined.items() if _is_underline(line, above, drawn)}
    for line in snug:
        # A table's line may be drawn a cell at a time.
        first, rules = underlined[line][0], level_rules(underlined[line][0].angle)
        ends = (line.x0 - first.size, line.x1 + first.size)
        beyond = (_rule_at(rules, x, _height_of(line) - 0.2, 0.4) for x in ends)
        if snug.issuperset(filter(None, beyond)):
            for word in underlined[line]:
                word.look = choices.UNDERLINED + word.look.lstrip(choices.UNDERLINED)
    return closed_up(_without_doubles(words))


def spacing(word: Word, following: str, size: float) -> float | None:
    """Give the size of a small word beside a large price, since their space may be as small."""
    if size > 1.3 * word.size and word.text[-1].isalpha() and re.match(_PRICE, following):
        return word.size
    if word.size > 1.3 * size and word.text[-1].isdigit() and following[0].isalpha():
        return size
    return None


def _runs_into(word: Word, letter: str, left: float, style: Style) -> bool:
    """Tell whether a letter starts other text, on top of a word that overflows its cell."""
    overlaps = style.layer != word.layer and left < word.right - 0.25 * word.size
    return overlaps and not style.angle % 90 and (word.text[-1] + letter).isascii()


def _height_of(rule: Box) -> float:
    return (rule.y0 + rule.y1) / 2


def _rule_at(rules: list[Box], middle: float, top: float, depth: float) -> Box | None:
    first, last = (bisect(rules, y, key=_height_of) for y in (top, top + depth))
    return next((rule for rule in rules[first:last] if rule.x0 <= middle <= rule.x1), None)


def _is_between_rows(line: Box, cut: list[Word], rules: list[Box], crossed: Container[Box]) -> bool:
    """Tell whether it is a table's line, and the words that it cuts have overflowed their row.

    Such a line has twins that cut nothing. One that strikes a row out cuts its first cell too.
    """
    twins = (r for r in rules[:MAX_LOOKED_AT] if abs(r.x0 - line.x0) + abs(r.x1 - line.x1) < 1)
    is_inside = min(word.left for word in cut) > line.x0 + 3 * cut[0].size
    return is_inside and sum(twin not in crossed for twin in twins) > 1


def _is_underline(line: Box, above: list[Word], drawn: Drawings) -> bool:
    """Tell it from a table's line, which is longer than its words or meets an upright one."""
    if any(after.left - word.right > 2 * word.size for word, after in pairwise(above)):
        return False  # It runs on from cell to cell.
    left, right = min(word.left for word in above), max(word.right for word in above)
    return max(left - line.x0, line.x1 - right) < 0.7 * above[0].size and not any(
        y1 - y0 > 2 * (x1 - x0) + 2
        and y0 - 1 < line.y0 < y1 + 1
        and any(x0 - 0.3 < end < x1 + 0.3 for end in (line.x0, line.x1))
        for x0, y0, x1, y1 in (rule.turned(above[0].angle) for rule in drawn.rules[:MAX_LOOKED_AT])
    )


def _letters(text: Any, drawn: Drawings) -> Iterator[tuple[str, Style, Box, tuple[float, float]]]:
    styles: dict[int, Style] = {}
    rect, x, y, handle = raw.FS_RECTF(), c_double(), c_double(), text.raw
    for index in range(text.count_chars()):
        code = raw.FPDFText_GetUnicode(handle, index)
        if code in (10, 13, 32) and raw.FPDFText_IsGenerated(handle, index):
            continue
        if not (item := raw.FPDFText_GetTextObject(handle, index)):
            continue
        if not (style := styles.get(address := addressof(item.contents))):
            style = styles[address] = _style(handle, index, item, drawn.layers.get(address, 0))
            drawn.read.add(style.layer)
        raw.FPDFText_GetLooseCharBox(handle, index, rect)
        raw.FPDFText_GetCharOrigin(handle, index, x, y)
        if code == LINE_END_HYPHEN and raw.FPDFText_IsHyphen(handle, index):
            letter = "-"
        elif style.symbols and code & 0xFF != 32 and (code < 0x100 or code >> 8 == 0xF0):
            letter = style.symbols.get(code & 0xFF, UNKNOWN)
        elif style.greek and re.fullmatch("[a-zA-Z£³¹»]", chr(min(code, 0x100))):
            letter = SIGNS["symbol"].get(chr(code), UNKNOWN)
        elif code != 32 and raw.FPDFText_HasUnicodeMapError(handle, index):
            letter = UNKNOWN
        else:
            letter = _letter(code)
        yield letter, style, Box(rect.left, rect.bottom, rect.right, rect.top), (x.value, y.value)


@cache
def _letter(code: int) -> str:
    letter = {0xAD: "-", 0xF0B7: "•", 0xF020: " "}.get(code) or chr(min(code, 0x10FFFF))
    if 0xFB00 <= code <= 0xFEFC:  # Ligatures, and the joined forms of Arabic letters.
        return unicodedata.normalize("NFKC", letter)
    unknown = unicodedata.category(letter) in ("Cc", "Co", "Cn") and not letter.isspace()
    return UNKNOWN if unknown else letter


def _style(text: Any, index: int, item: Any, layer: int) -> Style:
    raw.FPDFText_GetMatrix(text, index, matrix := raw.FS_MATRIX())
    size = raw.FPDFText_GetFontSize(text, index)
    angle = math.degrees(math.atan2(matrix.b, matrix.a)) + 180 * (size < 0)
    square = round(angle / 90) * 90
    name, flags = create_string_buffer(200), c_int()
    raw.FPDFText_GetFontInfo(text, index, name, len(name), flags)
    font = re.sub(r"[^a-z0-9]", "", name.value.decode("latin-1").lower())
    *paint, opacity = colour(raw.FPDFPageObj_GetFillColor, item)
    red, green, blue = paint = [255 - (255 - part) * opacity // 255 for part in paint]
    slant = matrix.a * matrix.c + matrix.b * matrix.d
    slanted = abs(slant) > 0.1 * abs(matrix.a * matrix.d - matrix.b * matrix.c)
    mode = raw.FPDFTextObj_GetTextRenderMode(item)
    bold = (
        re.search("bold|black|heavy|demi|cmbx", font) or mode == raw.FPDF_TEXTRENDERMODE_FILL_STROKE
    )
    return Style(
        angle=(square if abs(angle - square) < 10 else round(angle)) % 360,  # A scan is askew.
        size=abs(size) * math.hypot(matrix.c, matrix.d),
        layer=layer,
        invisible=mode == raw.FPDF_TEXTRENDERMODE_INVISIBLE,
        red=red > 170 and max(green, blue) < 70,
        look=choices.look(False, bold, bytes(paint).hex()),
        italic=bool(flags.value & ITALIC or slanted or re.search("ital|obliq", font)),
        pale=min(paint) > 140 and max(paint) < min(235, min(paint) + 30),
        symbols=next((symbols for key, symbols in SYMBOLS.items() if key in font), None),
        greek=bool(re.fullmatch("(?:[a-z]{6})?symbol(?:mt)?", font)),
    )


def _without_doubles(words: list[Word]) -> list[Word]:
    """Drop the copies of a word that is printed several times over, to look bold."""
    kept: list[Word] = []
    near: dict[tuple[str, int], list[Word]] = {}
    for word in words:
        line, reach = round(word.base), min(0.1 * word.size, 1)
        others = (other for n in (-1, 0, 1) for other in near.get((word.text, line + n), ()))
        if same := next((o for o in others if abs(o.left - word.left) < reach), None):
            same.layer = max(same.layer, word.layer)
            same.look += choices.BOLD
        else:
            near.setdefault((word.text, line), []).append(word)
            kept.append(word)
    return kept
