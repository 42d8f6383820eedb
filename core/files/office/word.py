"""The text of a Word file."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from xml.etree.ElementTree import Element

from core.files.office import arrangement, equations, marks, numbering, places, shading
from core.files.office.arrangement import Place
from core.files.office.colours import NAMED, Theme
from core.files.office.drawings import Drawing
from core.files.office.marks import Marks, Span
from core.files.office.package import Package, child, is_on, switch, value, whole
from core.files.office.word_styles import Styles
from core.formats import grids
from core.text import one_line

MAX_COLUMNS = 64
_CONTAINERS = {"document", "body", "tbl", "sdt", "sdtContent", "customXml"}
_SIGNS = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_CHANGES = {"ins": "inserted", "del": "deleted", "moveTo": "moved here", "moveFrom": "moved away"}
_GONE = ("del", "moveFrom")
_GONE_WORDS = tuple(_CHANGES[tag] for tag in _GONE)


@dataclass
class _Field:
    """Something that Word fills in. Its code comes first, and then what it shows."""

    code: str = ""
    showing: bool = False


class Document:
    """What the parts of a document share: its styles, its notes and the counts of its lists."""

    def __init__(self, package: Package, part: str) -> None:
        self.package, self.part = package, part
        self.theme = Theme(package, part)
        self.styles = Styles(package.linked_xml(part, "styles"), self.theme, package.unshown)
        self.lists = numbering.WordLists(package.linked_xml(part, "numbering"))
        self.settings = package.linked_xml(part, "settings")
        self.counts, self.margins = Counter[str](), set[str]()
        self.notes = {
            (kind, note.get("id")): (source, note)
            for kind in ("footnote", "endnote", "comment")
            for source in package.linked(part, f"{kind}s")
            for note in package.xml(source)
        }
        threads = package.linked_xml(part, "commentsExtended")
        self.resolved = {thread.get("paraId") for thread in threads if is_on(thread.get("done"))}

    def lines(self) -> Iterator[str]:
        return _Part(self, self.part).blocks(self.package.stream(self.part, _CONTAINERS))


class _Part:
    """Reads the body, a header or a note. Each has its own links and open fields."""

    def __init__(self, document: Document, part: str, has_columns: bool = True) -> None:
        self._has_columns = has_columns  # A header's tabs only set its parts apart.
        self.document, self.package, self.part = document, document.package, part
        self._drawing = Drawing(self.package, part, document.theme)
        self._fields: list[_Field] = []
        self._frame: dict[str, str] = {}
        self._quoted: dict[str | None, str] = {}  # The words that each comment is about.
        self._quoting = set[str | None]()
        self._boxes: list[tuple[Place, str]] = []  # Those that float beside the current paragraph.

    def blocks(self, parent: Iterable[Element]) -> Iterator[str]:
        unfilled = False
        for block in parent:
            tag = block.tag
            if tag == "p":
                if line := self._with_boxes(self._paragraph(block)):
                    yield line
            elif tag in ("tbl", "tr"):
                yield from shading.table(self._rows([block]))
            elif tag == "sectPr":
                yield from self._margins(block)
            elif tag == "altChunk":
                yield marks.unread("inserted file", "saving the document in Word makes it readable")
            elif tag == "sdtPr":
                unfilled = block.find("showingPlcHdr") is not None
            elif tag == "sdtContent" and unfilled:
                yield from (marks.marked("not filled in", line) for line in self.blocks(block))
            elif tag in _CHANGES:
                yield from (marks.marked(_change(block), line) for line in self.blocks(block))
            elif tag == "AlternateContent":
                yield from next(filter(None, (list(self.blocks(option)) for option in block)), [])
            elif tag in ("r", "oMath", "oMathPara", "commentRangeStart", "commentRangeEnd"):
                yield from filter(
                    None, [self._with_boxes(marks.join(self._spans([block], (), "")))]
                )
            elif not tag.endswith("Pr"):
                yield from self.blocks(block)

    def _with_boxes(self, line: str) -> str:
        boxes, self._boxes = self._boxes, []
        return arrangement.floating(self.package, line, boxes) if boxes else line

    def _paragraph(self, paragraph: Element) -> str:
        own = child(paragraph, "pPr")
        self.document.styles.note(own)
        name = value(own, "pStyle") or self.document.styles.default
        style, label = self.document.styles.paragraph(name), ""
        series = value(own.find("numPr"), "numId", style.series)
        if series and not any(change.tag in _GONE for change in child(own, "rPr")):
            depth = value(own, "numPr/ilvl", style.depth)
            label = self.document.lists.label(series, whole(depth) if depth else None, name)
        elif self.document.lists.is_numbered(series):
            self.package.unshown.add(marks.RENUMBERED)
        text = marks.join(self._spans(paragraph, (), name)).rstrip()
        if self._has_columns:
            step = whole(value(self.document.settings, "defaultTabStop")) / 20 or 36
            self.package.tabs.see(text, lambda: self.document.styles.ruler(name, paragraph, step))
        frame = child(own, "framePr").attrib  # How Word placed text before it had boxes.
        self.package.frames += bool(text and {"x", "y"} <= frame.keys() and frame != self._frame)
        self._frame = frame
        for comment in self._quoting & self._quoted.keys():
            self._quoted[comment] += " "
        if text and style.heading:
            label = f"{'#' * style.heading} {label.lstrip()}"
        line = (label + text).rstrip() if text or label.strip() != numbering.BULLET else ""
        if (section := own.find("sectPr")) is not None:
            return "\n".join(filter(None, (line, *self._margins(section))))
        return line

    def _rows(self, parent: Iterable[Element]) -> Iterator[shading.Line]:
        for block in parent:
            if block.tag == "tr":
                yield self._row(block)
            elif block.tag == "tbl":
                for inner in block:
                    yield from self._rows([inner])
            else:
                yield from map(shading.Line, self.blocks([block]))

    def _row(self, row: Element) -> shading.Line:
        own = child(row, "trPr")
        cells = [""] * min(whole(value(own, "gridBefore")), MAX_COLUMNS)
        spans, first = dict[int, int](), len(cells)  # By the place where each cell starts.
        fills: dict[int, str] = {}
        self.package.unshown |= marks.levelled(_cells(row))
        for cell in _cells(row):
            about = {setting.tag: setting.attrib for setting in child(cell, "tcPr")}
            columns = min(whole(about.get("gridSpan", {}).get("val"), 1), MAX_COLUMNS)
            self.package.tabs.part()
            text = marks.cell(self.blocks(cell))
            if "vMerge" in about and about["vMerge"].get("val") != "restart":
                text = f"{marks.ABOVE} {text}".strip()
            if "hMerge" in about and about["hMerge"].get("val") != "restart" and first < len(cells):
                cells[first] = f"{cells[first]} {text}".strip()
                spans[first], text = len(cells) + columns - first, ""
            else:
                spans[first := len(cells)] = columns
            fills[first] = self.document.styles.note(child(cell, "tcPr"))
            cells += [text, *[""] * (columns - 1)]
        cells = [grids.spanning(text, spans.get(at, 1)) for at, text in enumerate(cells)]
        line = shading.row(cells, [fills.get(at) for at in range(len(cells))])
        change = next((_change(change) for change in own if change.tag in _CHANGES), "")
        return line._replace(before=f"[row {change}] ") if change else line

    def _margins(self, section: Element) -> Iterator[str]:
        """Yield each header and footer that a section shows, the first time that it is met."""
        shown = {"default": ""}
        if switch(section, "titlePg"):
            shown["first"] = " of the first page"
        if switch(self.document.settings, "evenAndOddHeaders"):
            shown["even"] = " of even pages"
        for name in ("header", "footer"):
            for entry in section.findall(f"{name}Reference"):
                if (pages := shown.get(entry.get("type", "default"))) is None:
                    continue
                part = self.package.target(self.part, entry.get("r:id"))
                lines = _Part(self.document, part, has_columns=False).blocks(self.package.xml(part))
                line = marks.aside(f"Page {name}{pages}", lines)
                if line and line not in self.document.margins:
                    self.document.margins.add(line)
                    yield line

    def _spans(self, parent: Iterable[Element], outer: Marks, style: str) -> Iterator[Span]:
        for inner in parent:
            tag, added = inner.tag, tuple[str, ...]()
            if tag == "r":
                yield from self._run(inner, outer, style)
            elif tag == "t":
                yield inner.text or "", outer
            elif tag in ("oMath", "oMathPara"):
                yield marks.aside("equation", [equations.office(inner)]), outer
            elif tag == "commentRangeStart":
                self._quoting.add(inner.get("id"))
            elif tag == "commentRangeEnd":
                self._quoting.discard(inner.get("id"))
            elif tag == "fldSimple" and inner.get("instr", "").split()[:1] == ["PAGE"]:
                yield "[page number]", outer
            elif tag == "subDoc":
                yield marks.unread("linked document"), outer
            elif not tag.endswith("Pr") and tag != "Fallback":
                if tag in _CHANGES:
                    added = (_change(inner),)
                elif tag == "hyperlink" and (
                    to := self.package.target(self.part, inner.get("r:id"))
                ):
                    added = marks.link(f"{to}#{inner.get('anchor', '')}".removesuffix("#"))
                elif tag == "fldSimple":
                    added = _field_link(inner.get("instr", ""))
                elif tag == "sdt" and _is_unfilled(inner):
                    added = ("not filled in",)
                yield from self._spans(inner, outer + added, style)

    def _run(self, run: Element, outer: Marks, style: str) -> Iterator[Span]:
        look, font = self.document.styles.run(style, run.find("rPr"))
        for piece in run:
            tag = piece.tag
            if tag == "fldChar":
                yield self._field_edge(piece), outer
            elif tag in ("instrText", "delInstrText"):
                for field in self._fields[-1:]:
                    field.code += piece.text or ""
            elif tag == "rPr" or any(not field.showing for field in self._fields):
                continue
            elif tag in ("t", "delText", "sym", *_SIGNS):
                text = _SIGNS.get(tag) or marks.in_font(piece.text or "", font)
                if tag == "sym":
                    sign = chr(int(piece.get("char", "20")[:4], 16))
                    text = marks.in_font(sign, piece.get("font", ""))
                for comment in (
                    () if any(m.startswith(_GONE_WORDS) for m in outer) else self._quoting
                ):
                    self._quoted[comment] = (self._quoted.get(comment, "") + text)[:200]
                linked = [link for field in self._fields for link in _field_link(field.code)]
                if any(field.code.split()[:1] == ["PAGE"] for field in self._fields):
                    continue
                yield text, (*linked, *outer, *look)
            elif tag in ("footnoteReference", "endnoteReference", "commentReference"):
                yield self._note(tag.removesuffix("Reference"), piece), outer
            elif tag == "ruby":
                base, reading = (
                    list(self._spans(child(piece, name), outer, style))
                    for name in ("rubyBase", "rt")
                )
                yield from (*base, ("(", outer), *reading, (")", outer))
            else:
                around = outer + (marks.HIDDEN,) * (marks.HIDDEN in look)
                drawn = [(place, text) for place, text in self._drawn(piece) if text]
                self._boxes += ((at, marks.join([(text, around)])) for at, text in drawn if at)
                yield " ".join(text for place, text in drawn if not place), around

    def _field_edge(self, edge: Element) -> str:
        """Follow a field, and return what it shows if the file holds no text for that."""
        kind = edge.get("fldCharType")
        if kind == "begin":
            self._fields.append(_Field())
            if (box := edge.find("ffData/checkBox")) is not None:
                return marks.box(
                    switch(box, "default" if box.find("checked") is None else "checked")
                )
            choices = [entry.get("val", "") for entry in edge.iterfind("ffData/ddList/listEntry")]
            chosen = value(edge, "ffData/ddList/result") or value(edge, "ffData/ddList/default")
            return "".join(choices[whole(chosen) :][:1])
        if not self._fields:
            return ""
        field = self._fields.pop() if kind == "end" else self._fields[-1]
        name, *rest = field.code.split() or [""]
        was_showing, field.showing = field.showing, True
        if kind != "end" or not all(outer.showing for outer in self._fields):
            return ""
        if name == "PAGE":
            return "[page number]"
        if was_showing or name in ("", "XE", "TC", "TA", "SET", "FORMCHECKBOX", "FORMDROPDOWN"):
            return ""
        if name == "MACROBUTTON":
            return " ".join(rest[1:])
        return marks.aside("field with no stored result", [one_line(field.code)])

    def _note(self, kind: str, reference: Element) -> str:
        """Write a footnote, an endnote or a comment at the place that it is about."""
        name, label = reference.get("id"), kind
        part, note = self.document.notes.pop((kind, name), ("", Element("")))
        if kind == "comment":
            resolved = any(p.get("paraId", "") in self.document.resolved for p in note.iter("p"))
            label = marks.comment(note.get("author"), resolved)
            self._quoting.discard(name)
            if quoted := one_line(self._quoted.pop(name, ""), 80):
                label += f' on "{quoted}"'
        elif not is_on(reference.get("customMarkFollows")):
            self.document.counts[kind] += 1
            form = "decimal" if kind == "footnote" else "lowerRoman"
            rules = child(self.document.settings, f"{kind}Pr")
            number = self.document.counts[kind] + whole(value(rules, "numStart"), 1) - 1
            label += f" {numbering.numeral(number, value(rules, 'numFmt', form))}"
        return marks.aside(label, _Part(self.document, part).blocks(note)) or f"[{label}]"

    def _drawn(
        self,
        element: Element,
        about: Iterable[str | None] = (),
        place: Place | None = None,
        fill: str = "",
    ) -> Iterator[tuple[Place | None, str]]:
        """Yield a drawing's pictures, charts, files and text boxes, and where they float."""
        tag = element.tag
        for source in (element, *element.findall("docPr"), *element.findall("nvPicPr/cNvPr")):
            own = source.get("title"), source.get("descr"), source.get("alt")
            about = own if any(own) else about
        if tag == "AlternateContent":
            options = (list(self._drawn(option, about, place)) for option in element)
            yield from next(filter(None, options), [])
        elif tag == "txbxContent":
            lines = _Part(self.document, self.part).blocks(element)
            yield place, marks.aside("text box", shading.box(lines, fill))
        elif tag == "textpath":
            yield place, marks.aside("watermark or WordArt", [element.get("string", "")])
        elif tag == "t":
            yield None, element.text or ""
        elif tag == "object":
            yield None, marks.unread("embedded file", child(element, "OLEObject").get("ProgID"))
        elif tag in ("pic", "imagedata", "blipFill"):
            yield place, self._drawing.picture(element, *about)
        elif tag == "contentPart":
            yield place, marks.unread("handwriting")
        elif tag in ("graphicData", "graphicFrame") and any(
            e.tag in ("chart", "relIds") for e in element
        ):
            yield from ((place, line) for line in self._drawing.graphic(element, *about))
        else:
            if tag in ("wsp", "line", "oval", "rect", "shape") and not any(
                inner.tag in ("txbxContent", "textpath", "imagedata") for inner in element.iter()
            ):
                self.package.unshown.add(marks.SHAPES)
            if element.get("filled") not in ("f", "false"):
                old = element.get("fillcolor", "").partition(" ")[0]
                old = re.sub("([^#])", r"\1\1", old) if re.fullmatch("#...", old) else old
                fill = self._drawing.filling(element) or NAMED.get(old, old) or fill
            for inner in element:
                yield from self._drawn(inner, about, places.in_word(inner, element) or place, fill)


def _cells(parent: Element) -> Iterator[Element]:
    for inner in parent:
        if inner.tag == "tc":
            yield inner
        elif inner.tag == "sdt" and _is_unfilled(inner):
            for cell in _cells(inner):  # The control is around the cell, so it is moved inside.
                control, content = Element("sdt"), Element("sdtContent")
                content.extend(cell)
                control.extend((child(inner, "sdtPr"), content))
                cell[:] = [child(cell, "tcPr"), control]
                yield cell
        else:
            yield from _cells(inner)


def _is_unfilled(control: Element) -> bool:
    return control.find("sdtPr/showingPlcHdr") is not None


def _change(change: Element) -> str:
    return marks.by(_CHANGES[change.tag], change.get("author"))


def _field_link(code: str) -> Marks:
    found = re.match(r'\s*HYPERLINK\s+"?([^"\s\\][^"]*?)("|\s*$)(\s*\\l\s*"(.*?)")?', code)
    return marks.link(f"{found[1]}#{found[4] or ''}".removesuffix("#")) if found else ()
