"""Bold, italics, colour and shading, which the text drops, and the legends that explain them."""

import re

from core.files.pdf.geometry import Word
from core.formats import choices

SHADING = "shading"
_HUE = r"(?:red|orange|amber|yellow|green|blue|purple|pink|gr[ae]y)"
_COLOUR = (
    rf"\b(?:in|marked|printed) {_HUE}\b|\b{_HUE}(?: \w+)? ?(?:[:=]|(?:means?|shows?|indicates?)\b)"
    rf"|\b{_HUE} (?:text|type|item|date|day|time|figure|number|cell|row|box|entr)"
    r"|\b(?:gr[ae]yed|colou?red|colou?r.cod|highlighted|farbig|ausgegraut|gris[ée]e?s?\b)"
    r"|\b(?:rot|grün|blau|gelb|grau) (?:markiert|gedruckt|hinterlegt|=)"
    r"|\b(?:en|in|em) (?:rouge|vert|bleu|jaune|gris|rojo|verde|azul|rosso|rot|grün|blau|grau)\b"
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
