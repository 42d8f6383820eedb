"""Word's styles, through which text can be struck out, raised, hidden or numbered."""

import re
from functools import cache
from typing import NamedTuple
from xml.etree.ElementTree import Element

from core.files.office import marks
from core.files.office.colours import NAMED, Theme
from core.files.office.marks import Marks
from core.files.office.package import child, is_on, value, whole
from core.formats import choices, fills
from core.formats.tabs import Ruler

MAX_ANCESTORS = 30
_PLAIN = ("0", "false", "off", "none", "auto", "000000")


class Paragraph(NamedTuple):
    heading: int
    series: str  # The list that it belongs to, and its level there.
    depth: str


class Styles:
    def __init__(self, styles: Element, theme: Theme, unshown: set[str]) -> None:
        self._styles = {style.get("styleId", ""): style for style in styles.findall("style")}
        self._theme, self._unshown = theme, unshown
        usual = (
            name
            for name, style in self._styles.items()
            if style.get("type") == "paragraph" and is_on(style.get("default"))
        )
        self.default = next(usual, "")
        self._size = whole(value(styles, "docDefaults/rPrDefault/rPr/sz"), 20)  # In half points.
        self.paragraph, self._inherited = cache(self._paragraph), cache(self._settings)

    def _ancestry(self, name: str) -> list[Element]:
        """List a style and those that it is based on, the nearest first."""
        found: list[Element] = []
        while name in self._styles and len(found) < MAX_ANCESTORS:
            found.append(self._styles[name])
            name = value(found[-1], "basedOn")
        return found

    def _paragraph(self, name: str) -> Paragraph:
        def setting(path: str) -> str:
            return next(filter(None, (value(style, path) for style in self._ancestry(name))), "")

        named = re.fullmatch(r"(?i)heading ?([1-9])", setting("name") or name)
        heading = int(named[1]) if named else (whole(setting("pPr/outlineLvl"), 9) + 1) % 10
        for style in self._ancestry(name):
            self.note(child(style, "pPr"))
        return Paragraph(heading, setting("pPr/numPr/numId"), setting("pPr/numPr/ilvl"))

    def ruler(self, name: str, paragraph: Element, step: float) -> Ruler:
        levels = (*self._ancestry(name)[::-1], paragraph)
        stops = {
            whole(s.get("pos")): s.get("val", "") for e in levels for s in child(e, "pPr/tabs")
        }
        ind = {key: whole(at) for e in levels for key, at in child(e, "pPr/ind").items()}
        start = ind.get("left", ind.get("start", 0)) + ind.get("firstLine", 0)
        if ind.get("hanging"):  # The indent is a stop too.
            stops[start] = "left"
        usual = whole(self._inherited(name).get("sz"), self._size)
        size = max((whole(value(run, "rPr/sz"), usual) for run in paragraph.iter("r")), default=0)
        own = {at / 20: kind for at, kind in stops.items() if kind not in ("clear", "bar", "num")}
        return Ruler(own, size / 2, (start - ind.get("hanging", 0)) / 20, step)

    def note(self, settings: Element) -> str:
        """Note the borders and the shading of a paragraph or a cell, and give its fill."""
        fill = ""
        for setting in settings:
            if setting.tag == "shd":
                fill = self._theme.in_word(setting, "fill", "themeFill")
                if setting.get("val", "clear") not in ("clear", "nil") and not choices.shade(fill):
                    fill = fills.pattern(setting)
                if marks.is_colour(fill):
                    self._unshown.add(marks.COLOURS)
            elif setting.tag in ("pBdr", "tcBorders") and any(
                side.get("val") not in ("nil", "none") for side in setting
            ):
                self._unshown.add(marks.BORDERS)
        return fill

    def _settings(self, *names: str) -> dict[str, str]:
        settings: dict[str, str] = {}
        for style in (style for name in names for style in reversed(self._ancestry(name))):
            settings |= self._stated(child(style, "rPr"))
        return settings

    def run(self, paragraph: str, own: Element | None) -> tuple[Marks, str]:
        """Give the marks of a run of text, and its font."""
        stated = {} if own is None else self._stated(own)
        if not (settings := self._inherited(paragraph, stated.get("rStyle", "")) | stated):
            return (), ""
        seen = stated if self.paragraph(paragraph).heading else settings
        has = {tag for tag, setting in seen.items() if setting not in _PLAIN}
        marks.lettering(self._unshown, "b" in has, "i" in has, "u" in has, seen.get("color", ""))
        height = whole(settings.get("position"))  # In half points.
        moved = marks.RAISED if height > 5 else marks.LOWERED if height < -5 else ""
        underlined = settings.get("u", "none") not in _PLAIN
        bold, italic = is_on(settings.get("b")), is_on(settings.get("i"))
        look = (
            marks.HIDDEN * is_on(settings.get("vanish")),
            marks.STRUCK * (is_on(settings.get("strike")) or is_on(settings.get("dstrike"))),
            fills.highlight(NAMED.get(settings["highlight"], ""))
            if "highlight" in settings
            else "",
            choices.BOXED * (settings.get("bdr", "nil") not in ("nil", "none")),
            fills.mark(settings.get("shd", "")),
            marks.SCRIPTS.get(settings.get("vertAlign", ""), moved)
            or choices.exact_look(underlined, bold, settings.get("color", ""), italic),
        )
        return tuple(filter(None, look)), settings.get("rFonts", "")

    def _stated(self, settings: Element) -> dict[str, str]:
        """Read the settings of a run. A switch with no value is on."""
        stated = {s.tag: s.get("ascii" if s.tag == "rFonts" else "val", "1") for s in settings}
        if "shd" in stated:
            stated["shd"] = self.note(settings)
        if "color" in stated:
            stated["color"] = self._theme.in_word(child(settings, "color"), "val", "themeColor")
        return stated
