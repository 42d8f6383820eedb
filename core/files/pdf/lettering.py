"""Bold, italics, colour and shading, which the text drops, and the legends that explain them."""

import re

from core.files.pdf.cells import NEAR, Cell
from core.files.pdf.geometry import Word
from core.formats import choices

SHADING = "shading"
_COLOUR = (
    rf"{choices.COLOUR_KEY}"
    r"|\b(?:gr[ae]yed|colou?red|colou?r.cod|highlighted|farbig|ausgegraut|gris[ée]e?s?\b)"
)
_LEGENDS = {
    "bold": r"\bbold(?:ed|face)?\b|\bfett(?:druck|gedruckt|\b)|\ben gras\b|negrit[ao]|grassetto"
    r"|vetgedrukt|жирн",
    "italics": r"\bit[aá]lic(?:s|i[sz]ed|o)?\b|italique|[ck]ursiv|corsivo|cursief|курсив",
    "underlining": r"underlined|unterstrichen|souligné|subrayad|sublinhad|sottolineat",
    "colours": _COLOUR,
    SHADING: rf"{_COLOUR}|\bshad(?:ed|ing)\b|hinterlegt|schattiert|sombread|surlign|gearceerd",
}


def kinds(words: list[Word]) -> set[str]:
    """Name the kinds of lettering that set some of these words apart from the others."""
    looks = [
        (
            choices.BOLD in word.look,
            word.italic,
            choices.UNDERLINED in word.look,
            word.look.strip(choices.BOLD + choices.UNDERLINED),
        )
        for word in words
        if any(map(str.isalnum, word.text))
    ]
    found = zip(_LEGENDS, zip(*looks, strict=True), strict=False)
    return {kind for kind, values in found if len(set(values)) > 1}


def explained(words: list[Word], present: set[str]) -> list[str]:
    """Give those of a page's kinds of lettering or shading that its text names."""
    text = " ".join(word.text for word in words).lower()
    return [kind for kind in sorted(present) if re.search(_LEGENDS[kind], text)]


def keep_greyed_out(cells: list[Cell]) -> None:
    """Leave `pale` only on entries that it sets apart from their siblings.

    Siblings are of one size, and near in a line or a list. Labels and small print are often grey.
    """
    ordered = sorted(cells, key=lambda cell: cell.base)
    dark = {cell for cell in cells if not all(word.pale for word in cell.words)}
    greyed = sum(any(word.pale for word in cell.words) for cell in cells)
    is_rare = greyed <= max(2, len(cells) / 5)
    for at, cell in enumerate(ordered):
        if not (pale := [word for word in cell.words if word.pale]):
            continue
        near = ordered[max(0, at - NEAR) : at + NEAR]
        alike = [other for other in near if abs(other.size - pale[0].size) < 0.3]
        top = cell.base
        listed = False  # It follows a dark entry in its list or column.
        for other in reversed(alike):
            is_aligned = min(abs(other.left - cell.left), abs(other.right - cell.right)) < 1.5
            if is_aligned and 1 < top - other.base < 2.6 * cell.size:
                top, listed = other.base, listed or other in dark
        beside = any(
            other in dark
            and -1 < other.base - cell.base < 2.6 * cell.size
            and (other.base < cell.base + 1 or abs(other.left - cell.left) < 1.5)
            for other in alike
        )
        if pale[-1].text.endswith(":") or not (listed or (beside and is_rare)):
            for word in pale:
                word.pale, word.look = False, ""
