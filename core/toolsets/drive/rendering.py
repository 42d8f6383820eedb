"""A Doc as it looks, with headings, lists and tables as in Markdown."""

import re
from collections import Counter
from functools import partial

from core.formats import choices, fills, grids
from core.formats.numerals import numeral, raised_or_lowered
from core.formats.tabs import Ruler, Tabs
from core.records import Json

_NUMERALS = {"DECIMAL": "1", "ZERO_DECIMAL": "1", "ALPHA": "a", "UPPER_ALPHA": "A"}
_NUMERALS |= {"ROMAN": "i", "UPPER_ROMAN": "I"}
_OFFSETS = {"SUPERSCRIPT": "sup", "SUBSCRIPT": "sub"}


def text_of(tab: Json) -> str:
    writer = _Writer(tab)
    lines = list(writer.tabs.noted(writer.content(tab["body"]["content"]).rstrip("\n").split("\n")))
    for kind in ("header", "footer", "footnote"):
        for key, part in tab.get(f"{kind}s", {}).items():
            if text := " ".join(writer.content(part.get("content", [])).split()):
                lines.append(f"[{kind.title()}{writer.footnotes.get(key, '')}: {text}]")
    legend = choices.Legend()
    for line in lines:
        legend.see(line)
    (names := fills.Names()).see(text := "\n".join(choices.shown(lines, legend)))
    return names.written(text)


def plain(element: Json) -> str:
    """Return an element's text. Docs write a line break within a paragraph as a vertical tab."""
    return str(element["textRun"]["content"]).replace("\v", "\n")


class _Writer:
    def __init__(self, tab: Json) -> None:
        self.footnotes: dict[str, str] = {}
        self.tabs = Tabs()
        self._lists: Json = tab.get("lists", {})
        self._items = Counter[tuple[str, int]]()  # How many a list has had at each level.

    def content(self, content: list[Json]) -> str:
        lines = []
        for block in content:
            if paragraph := block.get("paragraph"):
                pictures = "[picture] " * len(paragraph.get("positionedObjectIds", ()))
                text = "".join(map(self._element, paragraph["elements"]))
                self.tabs.see(text, partial(_ruler, paragraph))
                lines.append(self._lead(paragraph) + pictures + text)
            for place, row in enumerate(block.get("table", {}).get("tableRows", [])):
                cells = row["tableCells"]
                shades = [_colour(c.get("tableCellStyle", {}), "backgroundColor") for c in cells]
                if not place and len(set(shades)) == 1:  # A heading.
                    shades = [""] * len(cells)
                lines.append(f"| {' | '.join(map(self._cell, cells, shades))} |\n")
        return "".join(lines)

    def _cell(self, cell: Json, fill: str) -> str:
        """Write a cell. Those that a merged one covers are still there, and empty."""
        text = "; ".join(filter(None, self.content(cell["content"]).split("\n"))).strip()
        if shade := fills.mark(fill):
            text = f"[{shade}: {text}]" if text else f"[{shade}]"
        style = cell.get("tableCellStyle", {})
        text, rows = grids.spanning(text, style.get("columnSpan", 1)), style.get("rowSpan", 1)
        return f"{text} [spans {rows} rows]" if text and rows > 1 else text

    def _lead(self, paragraph: Json) -> str:
        style = paragraph.get("paragraphStyle", {}).get("namedStyleType", "")
        if (bullet := paragraph.get("bullet")) is not None:
            level = bullet.get("nestingLevel", 0)
            return f"{'  ' * level}{self._label(bullet.get('listId', ''), level)} "
        return f"{'#' * int(style[-1])} " if re.fullmatch(r"HEADING_\d", style) else ""

    def _label(self, name: str, level: int) -> str:
        """Number an item as the Doc does. In its format, %0 is the first level's number."""
        levels = self._lists.get(name, {}).get("listProperties", {}).get("nestingLevels", [])
        self._items[name, level] += 1
        for deeper in range(level + 1, len(levels)):
            self._items[name, deeper] = 0
        if level >= len(levels) or levels[level].get("glyphType") not in _NUMERALS:
            return "-"

        def number(found: re.Match[str]) -> str:
            about = levels[at := min(int(found[1]), level)]
            value = about.get("startNumber", 1) + max(0, self._items[name, at] - 1)
            return numeral(value, _NUMERALS.get(about.get("glyphType"), "1"))

        return re.sub(r"%(\d)", number, levels[level].get("glyphFormat", f"%{level}."))

    def _element(self, element: Json) -> str:
        match element:
            case {"textRun": run}:
                return re.sub(r"\S(?:.*\S)?", lambda words: _marked(words[0], run), plain(element))
            case {"footnoteReference": {"footnoteId": key, "footnoteNumber": number}}:
                self.footnotes[key] = f" {number}"
                return f"[footnote {number}]"
            case {"person": {"personProperties": {"email": email}}}:
                return f"[{email}]"
            case {"richLink": {"richLinkProperties": {"title": title, "uri": url}}}:
                return f"[{title}]({url})"
            case {"dateElement": {"dateElementProperties": {"displayText": day}}}:
                return f"[{day}]"
            case {"inlineObjectElement": _}:
                return "[picture]"
            case {"equation": _}:
                return "[equation, not shown]"
        return ""


def _ruler(paragraph: Json) -> Ruler:
    def points(holder: Json, name: str, default: float = 0) -> float:
        return float(holder.get(name, {}).get("magnitude", default))

    style = paragraph.get("paragraphStyle", {})
    stops = {points(s, "offset"): s.get("alignment", "").lower() for s in style.get("tabStops", [])}
    looks = (element.get("textRun", {}).get("textStyle", {}) for element in paragraph["elements"])
    size = max(points(look, "fontSize", 11) for look in looks)
    return Ruler(stops, size, points(style, "indentFirstLine"))


def _colour(style: Json, name: str) -> str:
    rgb = style.get(name, {}).get("color", {}).get("rgbColor")
    parts = () if rgb is None else ("red", "green", "blue")
    return bytes(round(255 * rgb.get(part, 0)) for part in parts).hex()


def _marked(text: str, run: Json) -> str:
    style = run.get("textStyle", {})
    if way := _OFFSETS.get(style.get("baselineOffset")):
        text = raised_or_lowered(text, way)
    if (url := style.get("link", {}).get("url")) and url not in text:
        text = f"[{text}]({url})"
    elif not url:
        colour = _colour(style, "foregroundColor")
        look = choices.exact_look(style.get("underline"), style.get("bold"), colour)
        text = choices.styled(text, look)
    pen = fills.highlight(_colour(style, "backgroundColor"))
    marks = {
        pen: pen,
        "struck out": style.get("strikethrough"),
        "suggested insertion": run.get("suggestedInsertionIds"),
        "suggested deletion": run.get("suggestedDeletionIds"),
    }
    for mark in filter(marks.get, marks):
        text = f"[{mark}: {text}]"
    return text
