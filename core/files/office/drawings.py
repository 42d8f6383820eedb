"""Shapes, their text, tables, pictures and diagrams, which all Office formats store alike."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from xml.etree.ElementTree import Element

from core.files.office import charts, equations, marks, numbering, pictures, shading
from core.files.office.colours import Theme
from core.files.office.marks import Marks, Span
from core.files.office.package import Package, child, is_on, whole
from core.formats import fills
from core.formats.tabs import Ruler
from core.text import one_line

_STYLES = {"alphaLc": "lowerLetter", "alphaUc": "upperLetter"}
_STYLES |= {"romanLc": "lowerRoman", "romanUc": "upperRoman"}
_ENDINGS = {"ParenBoth": "({})", "ParenR": "{})", "Plain": "{}"}
POINT = 12700
_SHAPES = ("sp", "pic", "graphicFrame", "cxnSp", "grpSp", "contentPart", "AlternateContent")


class Drawing:
    """The shapes of one part, such as a slide."""

    marks_fills = True  # A slide has many boxes, and decides for itself.

    def __init__(self, package: Package, part: str, theme: Theme) -> None:
        self.package, self.part, self.theme = package, part, theme
        self._words: dict[str, str] = {}

    def know(self, tree: Iterable[Element]) -> None:
        """Learn the shapes that a line may join."""
        for shape in (shape for top in tree for shape in top.iter("sp")):
            words = re.sub(rf"{fills.SIGN}\w+", "", " ".join(self.text(child(shape, "txBody"))))
            self._words[child(shape, "*/cNvPr").get("id", "")] = one_line(words, 80)

    def shapes(self, tree: Sequence[Element]) -> Iterator[str]:
        self.know(tree)
        for shape in tree:
            yield from self.shape(shape)

    def shape(self, shape: Element) -> Iterator[str]:
        if shape.tag not in _SHAPES:
            return
        about = child(shape, "*/cNvPr")
        lines = filter(None, self._content(shape, about))
        if is_on(about.get("hidden")):
            yield marks.aside(marks.HIDDEN, lines)
        elif address := self._link(about):
            yield marks.join([(marks.flat(lines) or "link", address)])
        else:
            yield from lines

    def _content(self, shape: Element, about: Element) -> Iterator[str]:
        description = about.get("title"), about.get("descr")
        if shape.tag == "AlternateContent":
            options = ([line for s in option for line in self.shape(s)] for option in shape)
            yield from next(filter(None, options), [])
        elif shape.tag == "grpSp":
            yield from (line for inner in shape for line in self.shape(inner))
        elif shape.tag == "graphicFrame":
            yield from self.graphic(child(shape, "graphic/graphicData"), *description)
        elif shape.tag == "cxnSp":
            yield self._connector(shape)
        elif shape.tag == "contentPart":
            yield marks.unread("handwriting")
        elif shape.tag == "pic":
            media = (kind for kind in ("video", "audio") if child(shape, f".//{kind}File").tag)
            kind = next(media, "")
            yield marks.unread(kind, *description) if kind else self.picture(shape, *description)
        elif lines := list(self.text(child(shape, "txBody"), self.list_styles(shape))):
            fill = self.filling(shape)
            yield from shading.box(lines, fill * self.marks_fills)
        elif shape.find("spPr/blipFill") is not None:
            yield self.picture(shape, *description)
        elif shape.find(".//ph") is None:
            self.package.unshown.add(marks.SHAPES)

    def list_styles(self, shape: Element) -> list[Element]:
        """Give the styles that a shape's paragraphs inherit, the nearest first."""
        return [child(shape, "txBody/lstStyle")]

    def _connector(self, line: Element) -> str:
        ends = [
            self._words.get(child(line, f".//{end}Cxn").get("id", "-")) for end in ("st", "end")
        ]
        if not all(ends):
            self.package.unshown.add(marks.SHAPES)
            return ""
        head, tail = (
            child(line, f".//{e}End").get("type", "none") != "none" for e in ("head", "tail")
        )
        sign = "↔" if head and tail else "←" if head else "→" if tail else "—"
        return marks.aside("line", [f"{ends[0]} {sign} {ends[1]}"])

    def graphic(self, data: Element, *description: str | None) -> Iterator[str]:
        """Read a table, a chart or a diagram, and name anything else."""
        if (table := data.find("tbl")) is not None:
            yield from shading.table(self._row(row.findall("tc")) for row in table.findall("tr"))
        elif (chart := data.find("chart")) is not None:
            yield charts.describe(self._linked(chart.get("r:id")))
        elif (diagram := data.find("relIds")) is not None:
            yield self._diagram(self._linked(diagram.get("r:dm")))
        elif (embedded := data.find(".//oleObj")) is not None:
            yield marks.unread("embedded file", embedded.get("progId"), *description)
        elif data.find("pic") is not None:
            yield self.picture(data, *description)
        else:
            yield marks.unread("object", *description)

    def picture(self, holder: Element, *description: str | None, what: str = "picture") -> str:
        parts = pictures.linked(self.package, self.part, holder)
        return pictures.mark(self.package, parts, *description, what=what)

    def _linked(self, link: str | None) -> Element:
        return self.package.xml(self.package.target(self.part, link))

    def fill(self, look: Element) -> str:
        """Give the colour of a shape or a cell, and note that the text may not show it."""
        colour = self.theme.drawn(look)
        if marks.is_colour(colour) or any(each.tag in ("gradFill", "pattFill") for each in look):
            self.package.unshown.add(marks.COLOURS)
        return colour

    def filling(self, shape: Element) -> str:
        """Give the colour of a shape, which is that of its style unless it has its own."""
        own, style = child(shape, "spPr"), child(shape, "style")
        if any(s.tag.endswith("Fill") for s in own) or not whole(
            child(style, "fillRef").get("idx")
        ):
            return self.fill(own) or self.theme.drawn(own, "gradFill/gsLst/gs")
        return self.theme.drawn(style, "fillRef")

    def _row(self, cells: list[Element]) -> shading.Line:
        if any(side.find("solidFill") is not None for c in cells for side in child(c, "tcPr")):
            self.package.unshown.add(marks.BORDERS)
        self.package.unshown |= marks.levelled(cells)
        colours = [
            None if is_on(c.get("hMerge") or c.get("vMerge")) else self.fill(child(c, "tcPr"))
            for c in cells
        ]
        return shading.row(list(map(self._cell, cells)), colours)

    def _cell(self, cell: Element) -> str:
        if is_on(cell.get("hMerge")):
            return ""
        if is_on(cell.get("vMerge")):
            return marks.ABOVE
        return marks.cell(self.text(child(cell, "txBody")), whole(cell.get("gridSpan")))

    def _diagram(self, model: Element) -> str:
        """Write SmartArt in its order, with what is under an item in brackets after it."""
        points = {point.get("modelId"): point for point in model.iter("pt")}
        under: dict[str | None, list[str | None]] = {}
        for tie in sorted(model.iter("cxn"), key=lambda tie: whole(tie.get("srcOrd"))):
            if tie.get("type", "parOf") == "parOf":
                under.setdefault(tie.get("srcId"), []).extend(
                    (tie.get("parTransId"), tie.get("destId"), tie.get("sibTransId"))
                )

        def branch(name: str | None) -> str:
            words = marks.flat(self.text(child(points.pop(name, None), "t")))
            inner = "; ".join(filter(None, map(branch, under.pop(name, []))))
            return f"{words} ({inner})" if words and inner else words or inner

        first = sorted(points, key=lambda name: points[name].get("type") != "doc")
        return marks.aside("diagram", map(branch, first)) or marks.unread("diagram")

    def text(self, body: Element, styles: Sequence[Element] = ()) -> Iterator[str]:
        counts: dict[int, tuple[object, int]] = {}
        self.package.tabs.part()
        for paragraph in body.findall("p"):
            own = child(paragraph, "pPr")
            depth = min(whole(own.get("lvl")), 8)
            if not (line := marks.join(self._spans(paragraph)).rstrip()):
                continue
            levels = (own, *(child(style, f"lvl{depth + 1}pPr") for style in styles))
            self.package.tabs.see(line, partial(_ruler, paragraph, levels))
            kinds = ("buNone", "buChar", "buBlip", "buAutoNum")
            sign = next((s for level in levels for s in level if s.tag in kinds), Element("buNone"))
            series, last = counts.get(depth, (None, 0))
            counts = {at: count for at, count in counts.items() if at < depth}
            if sign.tag == "buAutoNum":
                number = last + 1 if series == sign.attrib else whole(sign.get("startAt"), 1)
                counts[depth] = sign.attrib, number
                line = f"{_number(number, sign.get('type', ''))} {line}"
            elif sign.tag != "buNone":
                font = child(own, "buFont").get("typeface", "")
                line = f"{numbering.bullet(sign.get('char', ''), font)} {line}"
            yield "  " * depth + line

    def _spans(self, paragraph: Element) -> Iterator[Span]:
        for run in paragraph:
            if run.tag == "br":
                yield "\n", ()
            elif run.tag in ("r", "fld"):
                look = child(run, "rPr")
                text = marks.in_font(
                    run.findtext("t", ""), child(look, "latin").get("typeface", "")
                )
                if re.search("[\uf020-\uf0ff]", text):
                    font = child(look, "sym").get("typeface", "")
                    text = "".join(marks.in_font(c, font) if c >= "\uf020" else c for c in text)
                yield text, self._marks(look)
            elif run.tag == "m":
                yield marks.aside("equation", map(equations.office, run)), ()
            elif run.tag == "AlternateContent":
                yield from self._spans(child(run, "*"))

    def _marks(self, look: Element) -> Marks:
        bold, underlined = is_on(look.get("b")), look.get("u", "none") != "none"
        italic, colour = is_on(look.get("i")), self.theme.drawn(look)
        lettering = marks.lettering(self.package.unshown, bold, italic, underlined, colour)
        height = whole(look.get("baseline", "").rstrip("%"))
        return (
            *self._link(look),
            *[marks.STRUCK] * (look.get("strike", "noStrike") != "noStrike"),
            *filter(None, [fills.highlight(self.theme.drawn(look, "highlight"))]),
            *[marks.RAISED if height > 0 else marks.LOWERED] * (height != 0),
            *[lettering] * bool(lettering and not height),
        )

    def _link(self, element: Element) -> Marks:
        link = self.package.links(self.part).get(child(element, "hlinkClick").get("r:id", ""))
        return marks.link(link.target) if link and link.kind == "hyperlink" else ()


def _ruler(paragraph: Element, levels: Sequence[Element]) -> Ruler:
    stops = next((s for level in levels for s in level.findall("tabLst")), ())
    looks = (look for level in levels[::-1] for look in (level, child(level, "defRPr")))
    usual = {key: whole(setting) for look in looks for key, setting in look.items()}
    sizes = (whole(child(r, "rPr").get("sz"), usual.get("sz", 1800)) for r in paragraph.iter("r"))
    own = {whole(stop.get("pos")) / POINT: stop.get("algn", "") for stop in stops}
    step = usual.get("defTabSz", 0) / POINT or 72
    return Ruler(own, max(sizes, default=0) / 100, usual.get("marL", 0) / POINT, step)


def _number(number: int, kind: str) -> str:
    form = next((form for ending, form in _ENDINGS.items() if kind.endswith(ending)), "{}.")
    return form.format(numbering.numeral(number, _STYLES.get(kind[:7], "decimal")))
