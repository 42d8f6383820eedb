"""OpenDocument's styles, and the numbers that they give to lists and headings."""

import re
from functools import cache
from xml.etree.ElementTree import Element

from core.files.office import marks, numbering
from core.files.office.marks import Marks
from core.files.office.package import child, whole
from core.formats import choices, fills
from core.formats.tabs import Ruler

MAX_ANCESTORS = 30
MAX_DEPTH = 10
_OF_TEXT = ("background-color", "border")  # A paragraph or a cell has these too.
_BORDER = re.compile("border(-(top|bottom|left|right))?|diagonal-..-..")
_POINTS = {"mm": 72 / 25.4, "cm": 72 / 2.54, "in": 72, "pt": 1, "pc": 12, "px": 0.75}
_LENGTH = re.compile(rf"(-?\d{{0,9}}\.?\d+)({'|'.join(_POINTS)})")
Counts = dict[int, int]  # The last number at each level of a list, from 1.
_NUMERALS = {"a": "lowerLetter", "A": "upperLetter", "i": "lowerRoman", "I": "upperRoman"}
_NUMERALS |= {"": "none"}


class Styles:
    def __init__(self, unshown: set[str]) -> None:
        self.unshown = unshown
        self._styles: dict[tuple[str, str], Element] = {}
        self.settings, self.look = cache(self._settings), cache(self._look)

    def add(self, styles: Element) -> None:
        """Learn styles, in the place of any earlier ones with their names."""
        for style in styles:
            name = "" if style.tag == "outline-style" else style.get("name", "")
            self._styles[style.get("family", style.tag), name] = style
        self.settings.cache_clear()
        self.look.cache_clear()

    def _settings(self, family: str, name: str) -> dict[str, str]:
        settings: dict[str, str] = {}
        for _ in range(MAX_ANCESTORS):
            if (style := self._styles.get((family, name))) is None:
                break
            for source in (style, *style):
                own = source.tag == "text-properties"
                stated = {k: v for k, v in source.items() if own or k not in _OF_TEXT}
                settings = stated | settings
                if not own and (fill := _fill(source)) is not None:
                    settings.setdefault("filling", fill)
                if not own and any(_BORDER.fullmatch(k) and v != "none" for k, v in source.items()):
                    self.unshown.add(marks.BORDERS)
                if (stops := source.find("tab-stops")) is not None:
                    places = (f"{s.get('position')}/{s.get('type', '')}" for s in stops)
                    settings.setdefault("stops", " ".join(places))
                if source.tag == "map" and family == "table-cell":
                    self.unshown.add("conditional formatting")
            name = style.get("parent-style-name", "")
        if family != "drawing-page" and marks.is_colour(settings.get("filling")):
            self.unshown.update([marks.COLOURS] * (settings.get("fill", "solid") != "none"))
        return settings

    def fill(self, name: str, family: str = "table-cell") -> str:
        """Give the colour of a cell or a row, if it shows."""
        settings = self.settings(family, name)
        fill = settings.get("filling", "") * (settings.get("fill") != "none")
        return fill if fill and choices.shade(fill) else ""

    def _nested(self, *styles: tuple[str, str]) -> dict[str, str]:
        return {key: text for style in styles for key, text in self.settings(*style).items()}

    def ruler(self, paragraph: Element, *styles: tuple[str, str]) -> Ruler:
        own = self._nested(*styles)
        looks = [own] * any((paragraph.text, *(inner.tail for inner in paragraph)))
        looks += (
            own | self.settings("text", e.get("style-name", "")) for e in paragraph.iter("span")
        )
        sizes = [size for look in looks or [own] for size in points(look.get("font-size", ""))]
        left, first, step = (
            sum(points(own.get(key, "")))
            for key in ("margin-left", "text-indent", "tab-stop-distance")
        )
        stops = {left + sum(points(s)): s.partition("/")[2] for s in own.get("stops", "").split()}
        return Ruler(stops, max(sizes, default=12), left + first, step or 36)

    def _look(self, *styles: tuple[str, str]) -> tuple[Marks, str]:
        """Give the marks and the font of text inside these styles, the outermost first."""
        settings = self._nested(*styles)
        bold, colour = settings.get("font-weight") == "bold", settings.get("color", "")
        underlined = settings.get("text-underline-style", "none") != "none"
        italic = settings.get("font-style") == "italic"
        height = settings.get("text-position", "0").partition(" ")[0]
        script = marks.LOWERED if re.match("sub|-", height) else marks.RAISED
        lettering = marks.lettering(self.unshown, bold, italic, underlined, colour)
        look = (
            marks.HIDDEN * (settings.get("display") == "none"),
            marks.STRUCK * (settings.get("text-line-through-style", "none") != "none"),
            fills.highlight(settings.get("background-color", "")),
            choices.BOXED * (settings.get("border", "none") != "none"),
            script if re.search("su|[1-9]", height) else lettering,
        )
        return tuple(filter(None, look)), settings.get("font-name", "").rstrip("0123456789")

    def label(self, name: str | None, depth: int, counts: Counts, start: str | None) -> str:
        """Count an item of a list, or a heading if there is no name, and return its number."""
        style = self._styles.get(("outline-style", "") if name is None else ("list-style", name))
        levels = {whole(level.get("level")): level for level in child(style, ".")}
        level = levels.get(depth := min(depth, MAX_DEPTH), Element(""))

        def first(at: int) -> int:
            return whole(child(levels.get(at), ".").get("start-value"), 1)

        for at in range(1, MAX_DEPTH + 1):
            if at < depth:
                counts.setdefault(at, first(at))
            elif at > depth:
                counts.pop(at, None)
        counts[depth] = whole(start, counts.get(depth, first(depth) - 1) + 1)
        if level.tag not in ("list-level-style-number", "outline-level-style"):
            return "" if name is None else numbering.bullet(level.get("bullet-char", ""))
        shown = range(max(1, depth - whole(level.get("display-levels"), 1) + 1), depth + 1)
        forms = {at: child(levels.get(at), ".").get("num-format", "") for at in shown}
        numbers = (numbering.numeral(counts[at], _NUMERALS.get(forms[at], "")) for at in shown)
        number = ".".join(filter(None, numbers))
        return f"{level.get('num-prefix', '')}{number}{level.get('num-suffix', '')}".strip()


def points(lengths: str) -> list[float]:
    return [float(number) * _POINTS[unit] for number, unit in _LENGTH.findall(lengths)]


def _fill(properties: Element) -> str | None:
    return properties.get("fill-color") or properties.get("background-color")
