"""The slides of a PowerPoint file, with their notes and comments."""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from xml.etree.ElementTree import Element

from core.files.office import arrangement, layers, marks, places
from core.files.office.arrangement import Area, Extent
from core.files.office.colours import Theme
from core.files.office.drawings import Drawing
from core.files.office.package import Package, child, is_on, whole

_TITLES = ("title", "ctrTitle")
_FOOTERS = ("ftr", "dt")


class Deck:
    def __init__(self, package: Package, part: str) -> None:
        self.package, self.part = package, part
        self._template = cache(package.xml)
        self._theme = cache(lambda top: Theme(package, top, self._template(top).find("clrMap")))
        self._seen = set[str]()
        self._size: Area | None = None
        authors = (package.linked_xml(part, kind) for kind in ("commentAuthors", "authors"))
        self._authors = {one.get("id"): one.get("name") for some in authors for one in some}

    def lines(self) -> Iterator[str]:
        deck = self.package.xml(self.part)
        size = child(deck, "sldSz")
        self._size = (0, whole(size.get("cx"))), (0, whole(size.get("cy")))
        listed = deck.findall("sldIdLst/sldId")
        for number, entry in enumerate(listed, 1):
            part = self.package.target(self.part, entry.get("r:id"))
            if not self.package.has(part):
                yield f"[Slide {number} is missing from the file]"
                continue
            slide = self.package.xml(part)
            yield f"[Slide {number}]"
            if not is_on(slide.get("show", "1")):
                yield "[This slide is hidden]"
            yield from filter(None, self._slide(part, slide))

    def _slide(self, part: str, slide: Element) -> Iterator[str]:
        layouts = self.package.linked(part, "slideLayout")[:1]
        layouts += [m for layout in layouts for m in self.package.linked(layout, "slideMaster")[:1]]
        theme = self._theme(layouts[-1] if layouts else self.part)
        drawing = _Slide(self.package, part, theme, [self._template(layout) for layout in layouts])
        shapes = [shape for shape in child(slide, "cSld/spTree") if _role(shape) != "sldNum"]
        yield from drawing.arranged(shapes, self._size)
        if slide.find("cSld/bg//blip") is not None:
            yield drawing.picture(child(slide, "cSld/bg"), what="background picture")
        for layout in layouts:
            if not is_on(slide.get("showMasterSps", "1")):
                break
            slide = self._template(layout)
            if layout not in self._seen:
                self._seen.add(layout)
                fixed = [shape for shape in child(slide, "cSld/spTree") if not _role(shape)]
                lines = _Slide(self.package, layout, theme, []).arranged(fixed, self._size)
                yield marks.aside("On every slide with this layout", lines)
        for notes in self.package.linked(part, "notesSlide"):
            tree = child(self.package.xml(notes), "cSld/spTree")
            written = [
                shape for shape in tree if _role(shape) in ("", "body") and not _is_number(shape)
            ]
            yield from marks.notes(Drawing(self.package, notes, theme).shapes(written))
        for comments in self.package.linked(part, "comments"):
            for comment in self.package.xml(comments).iter():
                if comment.tag in ("cm", "reply"):
                    words = comment.findtext("text", ""), *drawing.text(child(comment, "txBody"))
                    author = self._authors.get(comment.get("authorId"))
                    yield marks.aside(
                        marks.comment(author, comment.get("status") == "resolved"), words
                    )


class _Slide(Drawing):
    marks_fills = False

    def __init__(self, package: Package, part: str, theme: Theme, layouts: list[Element]) -> None:
        super().__init__(package, part, theme)
        self._layouts = layouts

    def arranged(self, shapes: list[Element], size: Area | None) -> Iterator[str]:
        """Yield the title's lines, and then those of the other shapes by where they stand."""
        self.know(shapes)
        placed = list(self._placed(shapes))
        stack = [
            layers.Layer(
                at,
                list(filter(None, self.shape(s))),
                _kind(s),
                self.filling(s) * (_role(s) not in _TITLES),
            )
            for at, s in placed
        ]
        others, seen = [], layers.seen(stack, size, self.package.legend)
        for (area, shape), lines in zip(placed, seen, strict=True):
            if _role(shape) in _TITLES:
                yield from lines
            else:
                is_apart = shape.tag == "cxnSp" or _role(shape) in _FOOTERS
                others.append((None if is_apart else area, lines))
        yield from arrangement.lines(others)

    def _placed(self, shapes: Iterable[Element]) -> Iterator[tuple[Area | None, Element]]:
        """Give each shape its area. A group is taken apart, unless it is hidden or a link."""
        for shape in shapes:
            about = child(shape, "*/cNvPr")
            if shape.tag == "grpSp" and not (is_on(about.get("hidden")) or self._link(about)):
                outer, inner = places.area(shape), places.area(shape, "chOff", "chExt")
                for area, member in self._placed(shape):
                    if area and outer and inner:
                        across, down = map(_scaled, area, inner, outer)
                        area = across, down
                    yield area, member
            else:
                areas = map(places.area, (shape, *self._models(shape)))
                yield next(filter(None, areas), None), shape

    def _models(self, shape: Element) -> Iterator[Element]:
        """Yield the placeholders that a shape inherits from: its layout's, then its master's."""
        if not (self._layouts and (role := _role(shape))):
            return
        place = child(shape, "*/nvPr/ph").get("idx", "0")
        for model in self._layouts[0].iter("sp"):
            if _role(model) and child(model, "*/nvPr/ph").get("idx", "0") == place:
                yield model
        role = "body" if role in ("obj", "subTitle") else role
        yield from (
            m for master in self._layouts[1:] for m in master.iter("sp") if _role(m) == role
        )

    def list_styles(self, shape: Element) -> list[Element]:
        """Add the styles of a placeholder's layout, which can number its paragraphs."""
        styles = super().list_styles(shape)
        styles += [child(model, "txBody/lstStyle") for model in self._models(shape)]
        if self._layouts and _role(shape) in ("body", "obj"):
            styles.append(child(self._layouts[-1], "txStyles/bodyStyle"))
        return styles


def _kind(shape: Element) -> layers.Kind:
    look = child(shape, "spPr")
    if is_on(child(shape, "*/cNvPr").get("hidden")):
        return "other"
    if shape.tag == "cxnSp" or child(look, "prstGeom").get("prst") == "line":
        return "line"
    if shape.find("graphic/graphicData/tbl") is not None:
        return "table"
    fill = next((each for each in look if each.tag.endswith("Fill")), None)
    if fill is None:
        filled = whole(child(shape, "style/fillRef").get("idx")) > 0
    else:
        filled = fill.tag in ("solidFill", "gradFill") and fill.find(".//alpha") is None
    is_full = re.search(r"(?i)rect|ellipse|flowChart", child(look, "prstGeom").get("prst", ""))
    return "picture" if shape.tag == "pic" else "solid" if filled and is_full else "other"


def _scaled(extent: Extent, inner: Extent, outer: Extent) -> Extent:
    """Convert from a group's own measure to that of what holds the group."""
    scale = outer[1] / inner[1] if inner[1] else 1
    return outer[0] + (extent[0] - inner[0]) * scale, extent[1] * scale


def _is_number(shape: Element) -> bool:
    number = shape.findall(".//fld[@type='slidenum']/t")
    return bool(number) and number == [text for text in shape.iter("t") if text.text]


def _role(shape: Element) -> str:
    """Tell which placeholder a shape fills, if any."""
    placeholder = shape.find("*/nvPr/ph")
    return "" if placeholder is None else placeholder.get("type", "obj")
