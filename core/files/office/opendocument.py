"""The text of OpenDocument texts, presentations and spreadsheets."""

import posixpath
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice, repeat, takewhile
from xml.etree.ElementTree import Element

from core.files.office import arrangement, equations, layers, marks, numbering, pictures, shading
from core.files.office import opendocument_elements as elements
from core.files.office.marks import Marks, Span
from core.files.office.opendocument_sheets import GROUPS, Sheet, repeats
from core.files.office.opendocument_styles import Counts, Styles
from core.files.office.package import Package, child, is_on, whole
from core.files.office.sheets import MAX_COLUMNS

MAX_SPACES = 200
_CONTAINERS = {"document-content", "body", "text", "spreadsheet", "presentation", "section"}
_CONTAINERS |= {"table", *GROUPS}
_SIGNS = {"tab": "\t", "line-break": "\n", "page-number": "[page number]"}
_UNSEEN = {"number", "scripts", "content-validations", "title", "desc", "binary-data"}
_AS_PLAIN = {"h": "p", "list": "list-item", "numbered-paragraph": "list-item"}
_GONE = re.compile(r"\[deleted|\n?$")
_GONE_BREAK = re.compile(r"\[deleted.{0,5000}(?:¶|]\n)|\n\[deleted")
Nesting = tuple[tuple[str, str], ...]  # The family and name of each style around some text.


@dataclass(frozen=True)
class _Place:
    """What a paragraph inherits from the cell, the shape or the list that it is in."""

    styles: Nesting = ()
    list_style: str = ""
    depth: int = 0
    counts: Counts | None = None


class Document:
    def __init__(self, package: Package, exact: bool) -> None:
        self.package, self.exact = package, exact
        self.styles = Styles(package.unshown)
        self._headings: Counts = {}
        self._lists: dict[str, Counts] = {}  # By id, and the last one of each style.
        self._changes: dict[str | None, Element] = {}
        self._changing: dict[str | None, str] = {}
        self._controls: dict[str | None, Element] = {}
        self._masters = {"Standard"}
        self._slides = 0
        self._boxes: list[tuple[arrangement.Place, str]] = []  # Beside the current paragraph.
        self._size: arrangement.Area | None = None

    def lines(self) -> Iterator[str]:
        common = self.package.xml("styles.xml")
        self.styles.add(child(common, "styles"))
        name = child(common, ".//master-page").get("page-layout-name")
        for layout in (each for each in common.iter("page-layout") if each.get("name") == name):
            sides = {s: child(layout, "*").get(f"page-{s}", "") for s in ("width", "height")}
            self._size = elements.area(Element("frame", sides, x="0cm", y="0cm"))
        yield from self._blocks(self.package.stream("content.xml", _CONTAINERS), _Place())
        self.styles.add(child(common, "automatic-styles"))
        pages = {page.get("name", ""): page for page in common.iter("master-page")}
        self._masters |= {pages[n].get("next-style-name", "") for n in self._masters & pages.keys()}
        used = [page for name, page in pages.items() if name in self._masters]
        if not self.exact:
            yield from filter(None, dict.fromkeys(line for m in used for line in self._master(m)))

    def _in_cell(self, blocks: Iterable[Element], style: str) -> Iterator[str]:
        return self._blocks(blocks, _Place((("table-cell", style),)))

    def _master(self, page: Element) -> Iterator[str]:
        for part in page:
            kind, _, pages = part.tag.partition("-")
            if kind in ("header", "footer") and is_on(part.get("display", "true")):
                pages = {"": "", "left": " of even pages"}.get(pages, " of the first page")
                lines = self._blocks(part, _Place((("margin", ""),)))
                yield marks.aside(f"Page {kind}{pages}", lines)
        fixed = [shape for shape in page if shape.tag in elements.SHAPES and not shape.get("class")]
        yield marks.aside("On every slide with one layout", self._blocks(fixed, _Place()))

    def _blocks(self, parent: Iterable[Element], place: _Place) -> Iterator[str]:
        for block in parent:
            yield from filter(None, self._block(block, place))

    def _block(self, block: Element, place: _Place) -> Iterator[str]:
        tag = block.tag
        if tag in ("p", "h"):
            yield self._paragraph(block, place, None)
        elif tag in ("list", "numbered-paragraph"):
            yield from self._list(block, place)
        elif tag == "table":
            yield from shading.table(self._rows(block, []))
        elif tag == "spreadsheet":
            for table in (table for table in block if table.tag == "table"):
                style = self.styles.settings("table", table.get("style-name", ""))
                self._masters.add(style.get("master-page-name", ""))
                yield from Sheet(self._in_cell, self.styles, self.exact).lines(table)
        elif tag == "page":
            yield from self._slide(block)
        elif tag == "notes":
            yield from marks.notes(self._blocks(block, place))
        elif tag == "annotation":
            yield self._comment(block)
        elif tag in elements.SHAPES:
            yield from (lines := list(self._shape(block)))
            self.package.frames += bool(lines and elements.is_box(block) and not self._slides)
        elif tag == "automatic-styles":
            self.styles.add(block)
        elif tag == "tracked-changes":
            self._changes |= {region.get("id"): child(region, "*") for region in block}
        elif tag == "forms":
            self._controls |= {control.get("id"): control for control in block.iter()}
        elif tag.startswith("change"):
            yield marks.join(self._inline(block, (), ()))
        elif tag == "section" and elements.is_hidden(block):
            yield from (marks.marked(marks.HIDDEN, line) for line in self._blocks(block, place))
        elif tag not in _UNSEEN:
            yield from self._blocks(block, place)

    def _paragraph(self, paragraph: Element, place: _Place, label: str | None) -> str:
        style = "paragraph", paragraph.get("style-name", "")
        settings = self.styles.settings(*style)
        self._masters.add(settings.get("master-page-name", ""))
        outer, self._boxes = self._boxes, []
        text = marks.join(
            spans := list(self._spans(paragraph, (*place.styles, style), ()))
        ).rstrip()
        boxes, self._boxes = self._boxes, outer
        if not any(family in ("table-cell", "margin") for family, _ in place.styles):
            self.package.tabs.see(text, lambda: self.styles.ruler(paragraph, *place.styles, style))
        text = text.lstrip(" ")
        indent = "  " * (place.depth - 1)
        if paragraph.tag == "h":
            depth = min(max(whole(paragraph.get("outline-level"), 1), 1), 10)
            unnumbered = (
                is_on(paragraph.get("is-list-header")) or settings.get("list-style-name") == ""
            )
            if label is None and not unnumbered:
                label = self.styles.label(None, depth, self._headings, paragraph.get("start-value"))
            indent = f"{'#' * depth} "
        if label and label != numbering.BULLET and _GONE_BREAK.search(text):
            self.package.unshown.add(marks.RENUMBERED)
        # The number is not for whole paragraphs that were deleted before this one.
        cut = "".join(takewhile(_GONE.match, (words for words, _ in spans))).rfind("\n") + 1
        line = text[:cut] + (text[cut:] and indent + (f"{label} " if label else "") + text[cut:])
        return arrangement.floating(self.package, line, boxes) if boxes else line

    def _list(self, block: Element, place: _Place) -> Iterator[str]:
        first = self.styles.settings("paragraph", child(block, "*/p").get("style-name", ""))
        name = block.get("style-name") or place.list_style or first.get("list-style-name", "")
        single = block.tag == "numbered-paragraph"
        if (counts := place.counts) is None:
            same = name if single or is_on(block.get("continue-numbering")) else ""
            counts = self._lists.get(block.get("continue-list", same) or "-", {})
            self._lists[name] = self._lists[block.get("id", name)] = counts
        depth = whole(block.get("level"), 1) if single else place.depth + 1
        inner = replace(place, list_style=name, depth=depth, counts=counts)
        for item in [block] if single else block:
            counted = item.tag != "list-header"
            for content in item:
                if content.tag in ("p", "h"):
                    start = item.get("start-value")
                    label = self.styles.label(name, depth, counts, start) if counted else ""
                    yield self._paragraph(content, inner, label)
                else:
                    yield from self._block(content, inner)
                counted = counted and content.tag not in ("p", "h", "list")

    def _spans(self, parent: Element, styles: Nesting, outer: Marks) -> Iterator[Span]:
        look, font = self.styles.look(*styles)

        def words(text: str) -> Span:
            text = marks.in_font(re.sub(r"[ \t\r\n]+", " ", text), font)
            return text, (*self._changing.values(), *outer, *look)

        if parent.text:
            yield words(parent.text)
        for inner in parent:
            if inner.tag == "s":
                yield " " * min(whole(inner.get("c"), 1), MAX_SPACES), words("")[1]
            elif inner.tag in _SIGNS:
                yield _SIGNS[inner.tag], words("")[1]
            else:
                yield from self._inline(inner, styles, outer)
            if inner.tail:
                yield words(inner.tail)

    def _inline(self, inner: Element, styles: Nesting, outer: Marks) -> Iterator[Span]:
        tag, name = inner.tag, inner.get("change-id")
        change = child(self._changes.get(name), ".")
        author = change.findtext("change-info/creator")
        if tag == "change-start" and change.tag in ("insertion", "deletion"):
            self._changing[name] = marks.by(
                "inserted" if change.tag == "insertion" else "deleted", author
            )
        elif tag == "change-end":
            self._changing.pop(name, None)
        elif tag == "change":
            self._changes.pop(name, None)
            yield self._deleted(change, author), ()
        elif tag == "note":
            label = f"{inner.get('note-class', 'note')} {inner.findtext('note-citation', '')}"
            yield marks.aside(label.strip(), self._blocks(child(inner, "note-body"), _Place())), ()
        elif tag == "annotation":
            yield self._comment(inner), ()
        elif tag in elements.SHAPES:
            yield from (
                (self._in_text(shape, inner, outer), outer) for shape in elements.ungrouped([inner])
            )
        elif tag == "expression" and not inner.text:
            yield marks.aside("field with no stored result", [inner.get("formula", "")]), outer
        elif tag == "fieldmark":
            yield elements.word_field(inner), outer
        elif tag == "ruby-text":
            yield f"({inner.text or ''})", outer
        elif tag not in ("number", "script", "sheet-name"):
            address = inner.get("href", "") if tag == "a" else ""
            outer += marks.link("" if address.startswith("#") else address)
            outer += ("not filled in",) * (
                tag == "placeholder" or is_on(inner.get("showing-place-holder"))
            )
            outer += (marks.HIDDEN,) * elements.is_hidden(inner)
            yield from self._spans(inner, (*styles, ("text", inner.get("style-name", ""))), outer)

    def _deleted(self, change: Element, author: str | None) -> str:
        """Write deleted text, which is stored in a copy of its list or heading, without numbers."""
        gone = [block for block in change if block.tag != "change-info"]
        for each in change.iter():
            each.tag = _AS_PLAIN.get(each.tag, each.tag)
        text = marks.aside(marks.by("deleted", author), self._blocks(gone, _Place()))
        empty = [not (p.text or len(p)) for block in gone for p in block.iter("p")]
        if len(empty) < 2:  # Of several, an empty one at an end stands for a deleted break.
            return text
        return "\n" * (empty[0] and bool(text)) + text + "\n" * empty[-1]

    def _in_text(self, shape: Element, top: Element, outer: Marks) -> str:
        """Write a shape in a paragraph, but keep a floating text box or picture for its end."""
        lines, anchor = (
            self._shape(shape) if shape.tag in elements.SHAPES else (),
            top.get("anchor-type"),
        )
        text = marks.aside("text box", lines) if elements.is_box(shape) else marks.flat(lines)
        can_float = elements.is_box(shape) or (anchor and shape.find("image") is not None)
        if not (text and can_float) or shape.get("anchor-type") == "as-char":
            return text
        look, ways = (
            self.styles.settings("graphic", top.get("style-name", "")),
            ("horizontal", "vertical"),
        )
        frame = top if anchor == "as-char" else (anchor, *(look.get(f"{way}-rel") for way in ways))
        is_known = all(look.get(f"{way}-pos", "from").startswith("from") for way in ways)
        self._boxes.append(
            ((frame, elements.area(shape) if is_known else None), marks.join([(text, outer)]))
        )
        return ""

    def _comment(self, comment: Element) -> str:
        label = marks.comment(comment.findtext("creator"), is_on(comment.get("resolved")))
        return marks.aside(label, self._blocks(comment, _Place()))

    def _shape(self, shape: Element) -> Iterator[str]:
        about = shape.findtext("title"), shape.findtext("desc")
        self.package.tabs.part()
        if shape.get("class") == "page-number" or is_on(shape.get("placeholder")):
            return
        if shape.tag == "control":
            yield elements.form_field(child(self._controls.get(shape.get("control")), "."))
        elif (embedded := shape.find("object")) is not None:
            yield self._embedded(embedded) or marks.unread("embedded file", *about)
        elif any(inner.tag in ("object-ole", "plugin", "floating-frame") for inner in shape):
            yield marks.unread("embedded file", *about)
        else:
            if shape.find("image") is not None and shape.find("table") is None:
                parts = (posixpath.normpath(i.get("href", "")) for i in shape.findall("image"))
                yield pictures.mark(self.package, parts, *about)
            styles = tuple((f, shape.get("style-name", "")) for f in ("graphic", "presentation"))
            lines = list(self._blocks(shape, _Place(styles)))
            yield from lines if self._slides or not lines else shading.box(lines, self._fill(shape))
            if not lines and shape.tag != "frame":
                self.package.unshown.add(marks.SHAPES)

    def _embedded(self, embedded: Element) -> str:
        """Read an equation or a chart, which is a document of its own inside the file."""
        if folder := embedded.get("href"):
            embedded = self.package.xml(posixpath.normpath(f"{folder}/content.xml"))
        if (equation := next(embedded.iter("math"), None)) is not None:
            return marks.aside("equation", [equations.mathml(equation)])
        if (chart := embedded.find(".//chart/chart")) is None:
            return ""
        titles = (t for t in chart.iter() if t.tag in ("title", "subtitle"))
        lines = ["".join(title.itertext()) for title in titles]
        rows = chart.iter("table-row")
        texts = ((cell.findtext("p", "") for cell in row) for row in rows)
        lines += ["\t".join(text * (text != "NaN") for text in row) for row in texts]
        return marks.aside(f"{chart.get('class', '').rpartition(':')[2]} chart".strip(), lines)

    def _slide(self, page: Element) -> Iterator[str]:
        self._slides += 1
        self._masters.add(page.get("master-page-name", ""))
        yield f"[Slide {self._slides}]"
        if (
            self.styles.settings("drawing-page", page.get("style-name", "")).get("visibility")
            == "hidden"
        ):
            yield "[This slide is hidden]"
        first = [shape for shape in page if shape.tag == "forms" or shape.get("class") == "title"]
        yield from self._blocks(first, _Place())
        stack = [
            layers.Layer(
                elements.area(s),
                list(filter(None, self._block(s, _Place()))),
                self._kind(s),
                self._fill(s),
            )
            for s in elements.ungrouped(shape for shape in page if shape not in first)
        ]
        seen = layers.seen(stack, self._size, self.package.legend)
        yield from arrangement.lines(zip((layer.area for layer in stack), seen, strict=True))

    def _fill(self, shape: Element) -> str:
        name = shape.get("style-name", "")
        is_plain = self.styles.settings("graphic", name).get("fill", "solid") == "solid"
        return self.styles.fill(name, "graphic") * is_plain

    def _kind(self, shape: Element) -> layers.Kind:
        if shape.find("table") is not None:
            return "table"
        look = self.styles.settings("graphic", shape.get("style-name", ""))
        filled = look.get("fill") == "solid" and look.get("opacity", "100%") == "100%"
        form = child(shape, "enhanced-geometry").get("type", shape.tag)
        if filled and re.search("(?i)rect|ellipse|frame", form):
            return "solid"
        return "other" if shape.find("image") is None else "picture"

    def _rows(self, table: Element, columns: list[str]) -> Iterator[shading.Line]:
        """Write the rows of a table in a text or on a slide."""
        for part in table:
            if part.tag == "table-row":
                cells = list(islice(self._cells(part, columns), MAX_COLUMNS))
                line = shading.row([text for text, _ in cells], [fill for _, fill in cells])
                yield from repeat(
                    line, whole(part.get("number-rows-repeated"), 1) * bool(line.text)
                )
            elif part.tag == "table-column" and len(columns) < MAX_COLUMNS:
                columns += [part.get("default-cell-style-name", "")] * repeats(part)
            elif part.tag in GROUPS:
                yield from self._rows(part, columns)
            else:
                yield from map(shading.Line, self._block(part, _Place()))

    def _cells(self, row: Element, columns: list[str]) -> Iterator[tuple[str, str | None]]:
        """Give the text and the fill of a row's cells, as often as each is repeated."""
        self.package.unshown |= marks.levelled(row)
        spanned = 0  # How many more places the cell to the left covers.
        behind, usual = self.styles.fill(row.get("style-name", ""), "table-row"), iter(columns)
        for cell in (cell for cell in row if cell.tag.endswith("table-cell")):
            if not (covered := cell.tag == "covered-table-cell"):
                spanned = whole(cell.get("number-columns-spanned"), 1) - 1
                self.package.tabs.part()
                text = marks.cell(self._blocks(cell, _Place()), spanned + 1)
            for _ in range(repeats(cell)):
                style = cell.get("style-name", row.get("default-cell-style-name", next(usual, "")))
                if covered:
                    yield "" if spanned > 0 else marks.ABOVE, None
                    spanned -= 1
                else:
                    yield text, self.styles.fill(style) or behind
