"""Underlining, bold and colour, which are marked only where they may show a choice.

"Furnished / unfurnished" says nothing without its underline, but a mark on every bold heading would
bury the text. So each format's reader wraps such words with `styled`, and `shown` then decides from
the finished line which of them get a mark.
"""

import re
from collections.abc import Iterable, Iterator
from colorsys import rgb_to_hsv

MAX_OPTION = 60  # Characters.
MAX_OPTIONS = 12  # Lines.
MAX_SHADES = 12  # Of one colour in a line.
REACH = 30  # Lines for which "delete as appropriate" holds.
KEY_LINES = 6  # The samples under the word "Key".
_HUES = {20: "red", 45: "orange", 70: "yellow", 170: "green", 186: "turquoise", 250: "blue"}
_HUES |= {330: "purple"}
_NAMES = ["underlined", "bold", *(f"in {name}" for name in (*_HUES.values(), "pink", "grey"))]
# Placeholders, from the characters that Unicode keeps for a program's own use.
_SIGNS = {name: chr(0xFDD1 + number) for number, name in enumerate(_NAMES)}
_END, UNDERLINED, BOLD = "\ufdd0", _SIGNS["underlined"], _SIGNS["bold"]
_ALWAYS = "\ufddc"  # After a placeholder, if its look is known to stand out.
_ITALIC = "\ufddd"  # It is marked only if the document names it.
_HEX, _DIGITS = "0123456789abcdef", "".join(map(chr, range(0xFDE0, 0xFDF0)))  # Before a colour's.
EXACT = "\ufddf"  # In a mark. The exact colour follows, until `fills` gives it a name.
_ANY = re.compile("([\ufdd0-\ufddd\ufde0-\ufdef]+)")
_COLOUR = re.compile("([\ufdd3-\ufddb])\ufddc?")
BOXED = "boxed"
_CALLED = {  # The words that a key may use for each hue. People draw the lines differently.
    "red": "red|pink|brown|maroon|rot|rouge|rojo|rosso",
    "orange": "orange|amber|gold|brown",
    "yellow": "yellow|amber|gold|gelb|jaune",
    "green": "green|teal|grün|vert|verde",
    "turquoise": "turquoise|teal|cyan|aqua|blue|green",
    "blue": "blue|navy|indigo|lavender|turquoise|teal|cyan|aqua|blau|bleu|azul",
    "purple": "purple|violet|lilac|lavender|indigo|mauve|magenta|pink",
    "pink": "pink|magenta|purple|violet|lilac|mauve|red",
    "grey": "grey|gray|grau|gris",
}
_CALL = f"(?:{'|'.join(_CALLED.values())})"
COLOUR_KEY = (
    rf"\b(?:in|en|em|marked|printed|shaded|colou?red) (?:dark |light |pale |bright )?{_CALL}\b"
    rf"|\b{_CALL}(?:(?: \w+)? ?(?:[:=]|(?:mean|show|indicate|denote)s?\b)|\t| [-\u2013\u2014] "
    r"| (?:text|type|font|item|name|date|day|time|figure|number|cell|row|box|entr"
    r"|markiert|gedruckt|hinterlegt))"
)
_KEY = re.compile(r"(?:^|\t)[^\w\t]*(?:colou?r )?(?:key|l[eé]gende?) ?(?:[:\t]|$)")
_LEGEND = re.compile(  # It names a look, which then counts to the end of the document.
    r"(underlin|unterstr[ei]+ch|soulign|subray|sublinh|sottoline|onderstre|подчерк)"
    r"|(in bold|(?<!\[)\bbold(?:ed|face)?(?=(?: \w+){0,2} ?(?:=|mean|indicate|denote|shows? ))"
    r"|(?:^\W*|[.,;:!?(\t\n] ?)(?<!\[)bold(?:ed|face)?(?=(?: \w+)? ?(?::|are |[-\u2013\u2014] ))"
    r"|fett ?gedruckt|en gras\b|negrit[ao]|grassetto)"
    r"|\[(?:row|shaded|highlighted|icon|in) [^]:]*|\(in red\)(?!:)"  # A mark is no key.
    rf"|({COLOUR_KEY})"
    r"|(\bit[aá]li(?:c|que)|kursiv|cursi(?:va|ef)|corsivo|курсив)"
)
_REQUEST = re.compile(
    r"(?:delete|mark|select|choose|circle|indicate|highlight) (?:\w+ ){0,2}"
    r"(?:appropriate|applicable|that appl|which appl|your (?:choice|answer))|zutreffendes"
)
_LIGHT = re.compile(r"(?:\t|\| )[■-◿](?:\t| \||$)")  # A cell that is a coloured dot.
_ANSWER = r"(?:yes|no|true|false|ja|nein|nee|oui|non|s[ií]|sim|não)"
_ITEM = re.compile(r"\s*(?:[^\w\s\[#(]|\(?(?:\d\d?|[a-zA-Z])[.)])\s")
_WORDS = r"[^\W\d][\w' -]{0,30}"
_OPTIONS = re.compile(  # Yes beside no, or a question with only short cells after it.
    rf"\b{_ANSWER}(?:(?:\W{{1,9}}|\Wor\W){_ANSWER}\b)+"
    rf"|(?<=[?:])\W{{0,5}}{_WORDS}(?:(?:[|\t]\W{{0,3}}){_WORDS}){{1,9}}\W{{0,9}}$",
    re.I,
)


def look(underlined: object, bold: object, colour: str = "") -> str:
    """Give the placeholders for some lettering."""
    sign = _SIGNS.get(f"in {colour_name(colour)}", "")
    return UNDERLINED * bool(underlined) + BOLD * bool(bold) + sign


def exact_look(underlined: object, bold: object, colour: str, italic: bool = False) -> str:
    """Keep the exact colour too, for a reader that passes its lines through `fills.Names`."""
    sign = _SIGNS.get(f"in {colour_name(colour, faintest=44)}", "")  # Office's palest green.
    if sign and re.fullmatch(r"#?[\da-fA-F]{6}", colour):
        sign = colour[-6:].lower().translate(str.maketrans(_HEX, _DIGITS)) + sign
    return look(underlined, bold) + sign + _ITALIC * italic


def colour_name(colour: str, faintest: int = 60) -> str:
    """Name a colour that is six hex digits or a word. Black and white have no name here."""
    name = colour.lower().replace("gray", "grey")
    if re.fullmatch(r"#?[\da-f]{6}", name):
        hue, strength, light = rgb_to_hsv(*bytes.fromhex(name[-6:]))
        name = next((name for end, name in _HUES.items() if hue * 360 < end), "red")
        if 42 < hue * 360 < 47:  # Amber, whose tints look yellow.
            name = "orange" if strength > 0.85 else "yellow"
        elif light > 200 and 295 < hue * 360 < (342 if strength > 0.5 else 351):
            name = "pink"
        name = name if strength * light > faintest else "grey" * (120 < light < 230)
    return name * (f"in {name}" in _SIGNS)


def shade(colour: str) -> str:
    """Give the mark for a background of six hex digits, unless it is nearly white."""
    if not re.fullmatch(r"#?[\da-fA-F]{6}", colour) or min(bytes.fromhex(colour[-6:])) > 238:
        return ""
    return f"shaded {colour_name(colour, faintest=15)}".removesuffix("grey").strip()


def colour_in(signs: str) -> str:
    return signs.lstrip(UNDERLINED + BOLD)


def name_of(signs: str) -> str:
    """Say which colour some placeholders stand for, as in "in red"."""
    return next((name for name in _NAMES[2:] if _SIGNS[name] in signs), "")


def sole_colour(text: str) -> str:
    """Name the colour that all the words of a styled text have, apart from those of marks."""
    name = name_of(text) if _END in text and "://" not in text else ""
    if not (name and _is_all(re.sub(r"\[[^\[\]:\ufdd0-\ufddd]*[]:]", "", text), _SIGNS[name])):
        return ""
    first, *others = _shades(text, name, _SIGNS[name])
    return name if others else first[0]


def _shades(text: str, name: str, sign: str) -> list[tuple[str, str]]:
    """List the mark and the placeholders of each exact colour that a look has in a text."""
    found = dict.fromkeys(re.findall(f"([{_DIGITS}]{{6}}){sign}", text))
    if not 0 < len(found) <= MAX_SHADES:
        return [(name, sign)]
    return [(name + EXACT + d.translate(str.maketrans(_DIGITS, _HEX)), d + sign) for d in found]


def _is_all(text: str, sign: str) -> bool:
    pieces = ["", *_ANY.split(text)]
    rest = "".join(t for s, t in zip(pieces[::2], pieces[1::2], strict=True) if sign not in s)
    return sign in text and not re.search(r"\w", _ITEM.sub("", f"{rest} ", 1))


def insisted(text: str, signs: str) -> str:
    """Have some colours in a styled text marked, whatever the rest of its line says."""
    return _COLOUR.sub(lambda one: one[1] + _ALWAYS if one[1] in signs else one[0], text)


def insisted_in(text: str) -> str:
    return "".join(set(re.findall(f"(.){_ALWAYS}", text)))


def is_look(mark: str) -> bool:
    return bool(_ANY.fullmatch(mark))


def styled(text: str, signs: str) -> str:
    return re.sub(r"\S(?:.*\S)?", f"{signs}\\g<0>{_END}", text) if signs else text


def plain(text: str) -> str:
    return _ANY.sub("", text)


class Legend(set[str]):
    """The placeholders of the looks that a document names, or of which its key has samples."""

    _samples = 0  # How many more lines may hold some.

    def see(self, line: str) -> None:
        text = plain(line).lower()
        for underlined, bold, colour, italic in _LEGEND.findall(text):
            self.update(UNDERLINED * bool(underlined), BOLD * bool(bold), _ITALIC * bool(italic))
            for name, words in _CALLED.items() if colour else ():
                self.update(_SIGNS[f"in {name}"] * bool(re.search(rf"\b(?:{words})\b", colour)))
        if key := _KEY.search(text):
            heading, *rest = re.split("(?i)key|l[eé]gend", line, maxsplit=1)
            self.update(set(_COLOUR.findall("".join(rest))) - set(heading))
            self._samples = 0 if text[key.end() :].strip() else KEY_LINES
        elif self._samples:
            self._samples -= 1
            self.update(_COLOUR.findall(line))

    def names(self, fill: str) -> bool:
        return _SIGNS.get(f"in {colour_name(fill, faintest=15)}") in self


def shown(lines: Iterable[str], ahead: Legend | None = None) -> Iterator[str]:
    """Turn the placeholders in a document's lines into marks, or drop them.

    A caller that reads ahead gives a legend that has seen the later lines too.
    """
    named, until = Legend() if ahead is None else ahead, -1
    for number, line in enumerate(_with_options(lines)):
        text = plain(line)
        if ahead is None:
            named.see(line)
        until = number + REACH if _REQUEST.search(text.lower()) else until
        if text != line:
            text = "\n".join(_marked(each, named, number <= until) for each in line.split("\n"))
        yield text


def _with_options(lines: Iterable[str]) -> Iterator[str]:
    """Find options that each have a line: a list's short items, or short lines after a question."""
    held, is_list, asked = list[str](), False, False
    for line in lines:
        text = plain(line).rstrip()
        asks, is_item = text.endswith(("?", ":")), bool(_ITEM.match(text))
        fits = 0 < len(text) <= MAX_OPTION and not (asks or re.search(r"^[\[#|]|\n|\w\t", text))
        if held and not (fits and is_item == is_list and len(held) < MAX_OPTIONS):
            yield from _chosen(held) if asked or len(held) > 2 else held
            held, asked = [], False
        if fits and (asked or is_item):
            held, is_list = [*held, line], is_item
        else:
            asked = asks or (asked and not text)
            yield "\n".join(_with_options(line.split("\n"))) if "\n" in line else line
    yield from _chosen(held) if asked or len(held) > 2 else held


def _chosen(options: list[str]) -> list[str]:
    """Insist on a look that up to half of some options have throughout, and the others lack."""
    for sign in _SIGNS.values():
        have = [option for option in options if sign in option]
        if 0 < 2 * len(have) <= len(options) and all(_is_all(option, sign) for option in have):
            options = [option.replace(sign, sign + _ALWAYS) for option in options]
    return options


def _marked(line: str, named: set[str], asked: bool) -> str:
    pieces = ["", *_ANY.split(line)]
    text = "".join(pieces[1::2])
    runs = list(zip(pieces[::2], pieces[1::2], strict=True))
    edits: list[tuple[int, int, str]] = []
    looks = [*_SIGNS.items(), *[("in italics", _ITALIC)] * (_ITALIC in named)]
    for name, sign in (one for pair in looks if pair[1] in line for one in _shades(line, *pair)):
        # The same line twice, with only the words that have this look and with only the others.
        own = "".join(t if sign in s else re.sub(r"[^ ]", "\0", t) for s, t in runs)
        rest = "".join(" " * len(t) if sign in s else t for s, t in runs)
        stands_out = sign == UNDERLINED and re.search(r"[^\W\d]{2}", rest)
        always = "".join(("1" if sign + _ALWAYS in s else "0") * len(t) for s, t in runs)
        listed = {
            place
            for options in _OPTIONS.finditer(text)
            if re.search(r"\w", rest[options.start() : options.end()])
            for place in range(*options.span())
        }
        for found in re.finditer(r"[^\0\s/](?:[^\0\t]*[^\0\s/])?", own):
            (start, end), words = found.span(), found[0]
            edges = text[max(0, start - 1) : start + 1], text[end - 1 : end + 1]
            cuts_word = any(re.fullmatch(r"[\da-zA-Z]{2}", edge) for edge in edges)
            is_light = name_of(sign) and _LIGHT.search(text, max(0, start - 2), end + 2)
            is_sure = ("1" in always[start:end] and not cuts_word) or (is_light and not words[1:])
            telling = r"[^\W_]|[■-➿⭐]" if is_sure else r"[^\W_]"  # Such as the stars of a rating.
            if not re.search(telling, words) or re.search(r"://|www\.|\w@\w", words):
                continue
            is_option = len(words) <= MAX_OPTION and (
                asked
                or (stands_out and re.search(r"[^\W\d_]|^\d\d?$", words))
                or (start in listed and end - 1 in listed)
                or re.search(r"\w[^\w/]{0,3}/\W{0,3}$", rest[max(0, start - 9) : start])
                or re.match(r"[^\w/]{0,3}/[^\w/]{0,3}\w", rest[end : end + 9])
            )
            if is_sure or is_option or sign[-1] in named:
                edits += [(start, start - end, f"[{name}: "), (end, -len(text) - 1, "]")]
    parts, last = [], 0
    for place, _, mark in sorted(edits, key=lambda edit: edit[:2]):
        parts += [text[last:place], mark]
        last = place
    return "".join(parts) + text[last:]
