"""The numbers of clauses and list items, which files do not store. Programs count them."""

import re
from dataclasses import dataclass, field
from xml.etree.ElementTree import Element

from core.files.office import marks
from core.files.office.package import child, switch, value, whole

BULLET = "•"
_ROMAN = "1000 m,900 cm,500 d,400 cd,100 c,90 xc,50 l,40 xl,10 x,9 ix,5 v,4 iv,1 i"
_CARDINAL = "one two three four five six seven eight nine ten eleven twelve"
_ORDINAL = "first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth"
_LATIN, _RUSSIAN = "abcdefghijklmnopqrstuvwxyz", "абвгдежзиклмнопрстуфхцчшщыэюя"
_SERIES = {
    "cardinalText": _CARDINAL.title().split(),
    "ordinalText": _ORDINAL.title().split(),
    "decimalEnclosedCircle": [chr(0x2460 + place) for place in range(20)],
    "ideographTraditional": list("甲乙丙丁戊己庚辛壬癸"),
    "ganada": list("가나다라마바사아자차카타파하"),
    "hebrew2": list("אבגדהוזחטיכלמנסעפצקרשת"),
}
_ALPHABETS = {
    "lowerLetter": _LATIN,
    "upperLetter": _LATIN.upper(),
    "russianLower": _RUSSIAN,
    "russianUpper": _RUSSIAN.upper(),
    "chicago": "*†‡§",
}


def numeral(number: int, style: str) -> str:
    """Write a number in one of Word's styles. In a rare style, it is written in digits."""
    if style in ("none", "bullet"):
        return ""
    if not 0 < number < 4000:
        return str(number)
    if letters := _ALPHABETS.get(style):
        rounds, place = divmod(number - 1, len(letters))
        return letters[place] * (rounds + 1)
    if style.endswith("Roman"):
        text = ""
        for size, sign in map(str.split, _ROMAN.split(",")):
            times, number = divmod(number, int(size))
            text += sign * times
        return text.upper() if style == "upperRoman" else text
    if "Counting" in style and number < 100:
        tens, ones = (" 一二三四五六七八九"[digit].strip() for digit in divmod(number, 10))
        return tens * (number > 19) + "十" * (number > 9) + ones
    if style == "ordinal":
        last = 0 if 10 < number % 100 < 14 else number % 10
        return str(number) + {1: "st", 2: "nd", 3: "rd"}.get(last, "th")
    if number <= len(series := _SERIES.get(style, [])):
        return series[number - 1]
    return f"{number:02}" if style == "decimalZero" else str(number)


def bullet(sign: str, font: str = "") -> str:
    """Keep a bullet that says something, such as a tick. Any other is a plain one."""
    sign = marks.in_font(sign, font).strip()
    return sign if re.fullmatch(r"[✓✔✗✘☐☑☒+]|\w\w.*", sign) else BULLET


@dataclass
class _List:
    levels: dict[int, Element]
    counts: dict[int, int]  # Shared by the lists of one definition, which continue each other.
    restarts: dict[int, int] = field(default_factory=dict)


class WordLists:
    def __init__(self, numbering: Element) -> None:
        definitions = {d.get("abstractNumId"): d for d in numbering.iter("abstractNum")}
        styled = {value(d, "styleLink"): d for d in definitions.values() if value(d, "styleLink")}
        counts: dict[Element | None, dict[int, int]] = {}
        self._lists: dict[str, _List] = {}
        for number in numbering.iter("num"):
            definition = definitions.get(value(number, "abstractNumId"))
            definition = styled.get(value(definition, "numStyleLink"), definition)
            levels = [*child(definition, ".").iter("lvl"), *number.iter("lvl")]
            found = _List(
                {whole(level.get("ilvl")): level for level in levels},
                counts.setdefault(definition, {}),
            )
            for override in number.iter("lvlOverride"):
                if start := value(override, "startOverride"):
                    found.restarts[whole(override.get("ilvl"))] = whole(start)
            self._lists[number.get("numId", "")] = found

    def is_numbered(self, name: str) -> bool:
        return name in self._lists and value(self._lists[name].levels.get(0), "numFmt") != "bullet"

    def label(self, name: str, depth: int | None, style: str) -> str:
        """Count a paragraph of a list, and return its indent and its number."""
        if name == "0" or not (found := self._lists.get(name)):
            return ""
        levels, counts = found.levels, found.counts
        if depth is None:
            depth = next((d for d in levels if style and value(levels[d], "pStyle") == style), 0)
        if (level := levels.get(depth)) is None or not 0 <= depth < 10:
            return ""

        def start(at: int) -> int:
            return whole(value(levels.get(at), "start"))

        for above in range(depth):
            if above not in counts:
                counts[above] = found.restarts.pop(above, start(above))
        counts[depth] = found.restarts.pop(depth, counts.get(depth, start(depth) - 1) + 1)
        for below in [at for at in counts if at > depth]:
            if depth < whole(value(levels.get(below), "lvlRestart"), below):
                del counts[below]

        def number(place: re.Match[str]) -> str:
            at = int(place[1]) - 1
            form = value(levels.get(at), ".//numFmt")
            form = "decimal" if switch(level, "isLgl") and form != "decimalZero" else form
            return numeral(counts.get(at, start(at)), form)

        text = value(level, "lvlText")
        if value(level, "numFmt") == "bullet":
            text = text.strip() and bullet(text, child(level, "rPr/rFonts").get("ascii", ""))
        text = re.sub(r"%([1-9])", number, text).strip()
        return f"{'  ' * depth}{text} " if text else ""
