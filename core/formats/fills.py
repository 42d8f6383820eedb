"""A name for each fill or letter colour in a text, so that a key with two blues can be read.

A mark first carries its exact colour, and gets its name when the fills around it are known.
"""

import re
from collections import defaultdict
from xml.etree.ElementTree import Element, tostring
from zlib import crc32

from core.formats import choices

UNKNOWN = "c0c0c0"  # It reads as shaded, with no name.
SIGN = choices.EXACT
ROUNDING = 3  # Of 255. Programs work out a theme's tints a little differently.
CONTRAST = 12  # Of 255, between a light and a dark one.
MAX_COMPARED = 50
_MARK = re.compile(rf"(shaded(?: \w+)?|(?:in|highlighted) \w+){SIGN}({UNKNOWN}x\d+|[\da-f]{{6}})")


def mark(fill: str) -> str:
    shade = choices.shade(fill := fill.lstrip("#").lower()) or "shaded" * _is_pattern(fill)
    return shade and shade + SIGN + fill


def highlight(colour: str) -> str:
    """Give the mark for a highlighter's colour, unless it does not show."""
    shade, _, fill = mark(colour).partition(SIGN)
    name = shade.partition(" ")[2] or ("black" if fill and _light(fill) < 50 else "grey")
    return shade and f"highlighted {name}{SIGN}{fill}"


def marks_in(text: str) -> set[str]:
    return {found[0] for found in _MARK.finditer(text)}


def hue(mark: str) -> str:
    return mark.partition(SIGN)[0]


def pattern(fill: Element) -> str:
    """Stand in for the colour of a hatching or a gradient, which differs only from other ones."""
    return f"{UNKNOWN}x{crc32(tostring(fill))}"


class Names:
    def __init__(self) -> None:
        self._first: dict[tuple[str, str], str] = {}  # The first fill that looks like each one.
        self._alike = defaultdict[str, list[str]](list)  # The different fills of each hue.
        self._names: dict[tuple[str, str], str] = {}
        self._plain = defaultdict[str, int](int)  # How many of a hue are neither light nor dark.

    def __bool__(self) -> bool:
        return bool(self._first)

    def see(self, line: str) -> None:
        for shade, fill in _MARK.findall(line) if SIGN in line else ():
            if (shade, fill) not in self._first:
                same = (one for one in self._alike[shade][:MAX_COMPARED] if _is_same(one, fill))
                self._first[shade, fill] = next(same, fill)
                self._alike[shade] += [fill] * (self._first[shade, fill] == fill)

    def written(self, line: str) -> str:
        """Name the fills in a line that has been seen."""
        return _MARK.sub(lambda m: self._name(m[1], self._first[m[1], m[2]]), line)

    def _name(self, shade: str, fill: str) -> str:
        if (shade, fill) not in self._names and self._alike[shade][0] == fill:
            solid = sorted((one for one in self._alike[shade] if not _is_pattern(one)), key=_light)
            if solid and _light(solid[-1]) - _light(solid[0]) > CONTRAST:
                kind, _, colour = shade.partition(" ")
                self._names[shade, solid[0]] = f"{kind} dark {colour or 'grey'}"
                self._names[shade, solid[-1]] = f"{kind} light {colour or 'grey'}"
        if (shade, fill) not in self._names:
            self._plain[shade] += 1
            self._names[shade, fill] = f"{shade} no. {self._plain[shade]}".removesuffix(" no. 1")
        return self._names[shade, fill]


def _is_pattern(fill: str) -> bool:
    return bool(re.fullmatch(rf"{UNKNOWN}x\d+", fill))


def _is_same(one: str, other: str) -> bool:
    return not (_is_pattern(one) or _is_pattern(other)) and all(
        abs(a - b) <= ROUNDING for a, b in zip(*map(bytes.fromhex, (one, other)), strict=True)
    )


def _light(fill: str) -> float:
    red, green, blue = bytes.fromhex(fill)
    return 0.3 * red + 0.59 * green + 0.11 * blue
