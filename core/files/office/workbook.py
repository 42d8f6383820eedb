"""The sheets of an Excel file."""

import re
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime, timedelta
from functools import lru_cache
from typing import NamedTuple
from xml.etree.ElementTree import Element

from core.files.office import marks, number_formats, sheets
from core.files.office.colours import Theme
from core.files.office.drawings import Drawing
from core.files.office.marks import Marks
from core.files.office.package import Package, child, is_on, switch, value, whole
from core.files.office.sheets import MAX_COLUMNS, Cell, Row
from core.formats import choices, fills

_MARGIN_CODE = re.compile(r'&("[^"]*"|\d+|K.{6}|.)')
_MARGIN_WORDS = {"&": "&", "P": "[page number]", "N": "[pages]", "D": "[date]", "T": "[time]"}
_MARGIN_WORDS |= {"A": "[sheet name]", "F": "[file name]", "G": marks.unread("picture")}
_MARGIN_WORDS |= dict.fromkeys("LCR", "\n")


class Style(NamedTuple):
    code: str = "General"
    marks: Marks = ()
    font: str = ""
    unshown: tuple[str, ...] = ()
    fill: str = ""


class Area(NamedTuple):
    top: int
    left: int
    bottom: int
    right: int


class Workbook:
    def __init__(self, package: Package, part: str, exact: bool) -> None:
        self.package, self.part, self.exact = package, part, exact
        self.book = package.xml(part)
        self.in_1904 = is_on(child(self.book, "workbookPr").get("date1904"))
        # A program that cannot calculate stores 0 for each formula, and leaves the rest to Excel.
        self.uncalculated = is_on(child(self.book, "calcPr").get("fullCalcOnLoad"))
        self.theme, styles = Theme(package, part), package.linked_xml(part, "styles")
        self._palette = [colour.get("rgb", "") for colour in styles.iter("rgbColor")]
        self.styles = dict(self._styles(styles))
        self.people = {
            p.get("id"): p.get("displayName") for p in package.linked_xml(part, "person")
        }
        self.strings = [
            self.string(entry)
            for source in filter(package.has, package.linked(part, "sharedStrings"))
            for entry in package.stream(source, {"sst"})
        ]

    def _styles(self, sheet: Element) -> Iterator[tuple[str, Style]]:
        codes = number_formats.BUILT_IN | {
            whole(form.get("numFmtId")): form.get("formatCode", "")
            for form in sheet.iterfind("numFmts/numFmt")
        }
        fonts, fillings, borders = (
            dict(enumerate(sheet.iterfind(f"{kind}s//{kind}")))
            for kind in ("font", "fill", "border")
        )
        for place, style in enumerate(sheet.iterfind("cellXfs//xf")):
            font, unshown = child(fonts.get(whole(style.get("fontId"))), "."), set[str]()
            code, filling = (
                codes.get(whole(style.get("numFmtId")), "General"),
                whole(style.get("fillId")),
            )
            if filling > 1 or re.search(
                r"(?i)\[(red|green|blue|yellow|cyan|magenta|white|color)", code
            ):
                unshown.add(marks.COLOURS)
            sides = child(borders.get(whole(style.get("borderId"))), ".")
            if any(side.get("style", "none") != "none" for side in sides):
                unshown.add(marks.BORDERS)
            look, fill = self._font(font, unshown), self._fill(child(fillings.get(filling), "*"))
            yield str(place), Style(code, look, value(font, "name"), tuple(unshown), fill)

    def _fill(self, fill: Element) -> str:
        """Give a fill's colour, if it shows."""
        if fill.get("patternType") != "solid":
            hatched = fill.get("patternType", "none") != "none"
            return fills.pattern(fill) * (hatched or fill.tag == "gradientFill")
        colour = self.theme.in_excel(child(fill, "fgColor"), self._palette)
        return colour if choices.shade(colour) else ""

    def _font(self, font: Element, unshown: set[str]) -> Marks:
        struck, bold, italic = (switch(font, tag) for tag in ("strike", "b", "i"))
        underlined = font.find("u") is not None and value(font, "u") != "none"
        colour = self.theme.in_excel(child(font, "color"), self._palette)
        look = marks.lettering(unshown, bold, italic, underlined, colour)
        look = marks.SCRIPTS.get(value(font, "vertAlign"), look)
        return tuple(filter(None, (marks.STRUCK * struck, look)))

    def string(self, entry: Element) -> str | list[tuple[str, Marks | None]]:
        """Read a text, or its runs if it has several. A run without a font has the cell's."""
        if not (runs := entry.findall("r")):
            return _unescaped(entry.findtext("t", ""))
        runs.insert(0, entry)  # It may start with plain text.
        fonts = (run.find("rPr") for run in runs)
        return [
            (
                marks.in_font(_unescaped(run.findtext("t", "")), value(font, "rFont")),
                None if font is None else self._font(font, self.package.unshown),
            )
            for run, font in zip(runs, fonts, strict=True)
        ]

    def lines(self) -> Iterator[str]:
        for entry in self.book.iterfind("sheets/sheet"):
            name, hidden = entry.get("name", ""), entry.get("state", "visible") != "visible"
            if not self.package.has(part := self.package.target(self.part, entry.get("r:id"))):
                yield f"{sheets.NOTE}The sheet {name!r} is missing from the file.]"
                continue
            sheet = _Sheet(self, part)
            yield from sheets.lines(name, hidden, sheet.rows(), self.exact)
            if not self.exact:
                yield from filter(None, sheet.extras())


class _Sheet:
    def __init__(self, book: Workbook, part: str) -> None:
        self.book, self.package, self.part = book, book.package, part
        self.about = self.package.around(part, "sheetData")
        self._formulas: dict[str | None, tuple[str, str]] = {}
        self._hidden = {
            column
            for run in self.about.iterfind("cols/col")
            if is_on(run.get("hidden")) or run.get("width") == "0"
            for column in range(whole(run.get("min")) - 1, min(whole(run.get("max")), MAX_COLUMNS))
        }
        for run in self.about.iterfind("cols/col"):
            self._style(run.get("style"))
        self._links = {
            _area(link.get("ref", ""))[:2]: self.package.target(part, link.get("r:id"))
            for link in self.about.iterfind("hyperlinks/hyperlink")
        }
        self._comments = defaultdict[str, str](str)
        for place, comment in () if book.exact else self._read_comments():
            self._comments[place] += f" {comment}"

    def rows(self) -> Iterator[Row]:
        merges = (_area(merge.get("ref", "")) for merge in self.about.iter("mergeCell"))
        ahead, merged, number = sorted(merges, reverse=True), list[Area](), 0
        for data in self.package.stream(self.part, {"worksheet", "sheetData"}):
            for row in data if data.tag == "sheetData" else ():
                number = whole(row.get("r"), number + 1)
                while ahead and ahead[-1].top <= number:
                    merged.append(ahead.pop())
                merged = [area for area in merged if area.bottom >= number]
                cells = dict(self._cells(row, number))
                for area in merged:
                    _merge(cells, area, number)
                fill = self._style(row.get("s") if is_on(row.get("customFormat")) else "").fill
                yield Row(number, cells, is_on(row.get("hidden")) or row.get("ht") == "0", fill)

    def _style(self, name: str | None) -> Style:
        style = self.book.styles.get(name or "") or Style()
        self.package.unshown.update(style.unshown)
        return style

    def _cells(self, row: Element, number: int) -> Iterator[tuple[int, Cell]]:
        column = -1
        for cell in row.findall("c"):
            letters = cell.get("r", "").rstrip("0123456789")
            column = _column(letters) if letters else column + 1
            style = self._style(cell.get("s", "0"))
            text = self._text(cell, style) if len(cell) else ""
            if not self.book.exact and (address := self._links.get((number, column))):
                text = marks.join([(text, marks.link(address))])
            text = (text + self._comments.pop(cell.get("r", ""), "")).strip()
            if text or (style.fill and not self.book.exact):
                struck, hidden = marks.STRUCK in style.marks, column in self._hidden
                yield column, Cell(text, hidden=hidden, struck=struck, fill=style.fill)

    def _text(self, cell: Element, style: Style) -> str:
        book, kind, text = self.book, cell.get("t", "n"), cell.findtext("v") or ""
        own, address = () if book.exact else style.marks, ""
        if (formula := cell.find("f")) is not None:
            if formula.text and formula.get("t") == "shared":
                self._formulas[formula.get("si")] = formula.text, cell.get("r", "A1")
            empty = not text and kind != "inlineStr" and (kind != "str" or cell.find("v") is None)
            if empty or (book.uncalculated and text == "0"):
                text = f"{self._formula(formula, cell.get('r', 'A1'))} {sheets.UNCALCULATED}"
                return marks.join([(text, own)])
            if not book.exact and (to := re.match(r'HYPERLINK\("([^"]+)"[,)]', formula.text or "")):
                address = to[1]
        if kind == "d" and text:
            kind, text = "n", str(_serial(text, book.in_1904))
        if kind == "n" and (number := number_formats.number(text)) is not None:
            write = number_formats.exact if book.exact else number_formats.shown
            text = write(number, style.code, book.in_1904)
        elif kind == "b":
            text = text and ("TRUE" if is_on(text) else "FALSE")
        elif kind == "e":
            text = marks.unread("picture or linked data") if cell.get("vm") else text
        else:
            held = book.strings[int(text)] if kind == "s" and text.strip() else _unescaped(text)
            held = book.string(child(cell, "is")) if cell.find("is") is not None else held
            if not isinstance(held, str):
                return marks.join((words, own if look is None else look) for words, look in held)
            text = held and number_formats.shown_text(marks.in_font(held, style.font), style.code)
        return marks.join([(text, marks.link(address) + own)]) if own or address else text

    def _formula(self, formula: Element, place: str) -> str:
        """Write a formula. One that was filled down is stored only for its first cell."""
        if formula.text or formula.get("si") not in self._formulas:
            return f"={formula.text or ''}"
        from openpyxl.formula.translate import Translator

        text, origin = self._formulas[formula.get("si")]
        return str(Translator(f"={text}", origin).translate_formula(place))

    def _read_comments(self) -> Iterator[tuple[str, str]]:
        threaded = set[str]()
        for comment in self.package.linked_xml(self.part, "threadedComment").iter(
            "threadedComment"
        ):
            threaded.add(place := comment.get("ref", ""))
            label = marks.comment(
                self.book.people.get(comment.get("personId")), is_on(comment.get("done"))
            )
            yield place, marks.aside(label, [comment.findtext("text", "")])
        notes = self.package.linked_xml(self.part, "comments")
        authors = {str(at): author.text for at, author in enumerate(notes.iter("author"))}
        for note in notes.iter("comment"):
            if (place := note.get("ref", "")) not in threaded:  # Those have a copy here.
                held = self.book.string(child(note, "text"))
                text = held if isinstance(held, str) else marks.join((t, m or ()) for t, m in held)
                label = marks.by("comment", authors.get(note.get("authorId", "")))
                yield place, marks.aside(label, [text])

    def extras(self) -> Iterator[str]:
        """Yield what is not in a cell: shapes, charts, check boxes, headers and footers."""
        yield from (f"[At {place}]{comments}" for place, comments in self._comments.items())
        states = {
            control.get("shapeId"): self.package.xml(
                self.package.target(self.part, control.get("r:id"))
            )
            for control in self.about.iter("control")
        }
        for part in self.package.linked(self.part, "drawing"):
            drawing, tree = Drawing(self.package, part, self.book.theme), self.package.xml(part)
            drawing.know(tree)
            for top in tree:
                anchor = child(top, "*/*") if top.tag == "AlternateContent" else top
                state = states.get(child(anchor, "sp/*/cNvPr").get("id"), Element(""))
                if state.get("objectType") in ("CheckBox", "Radio"):
                    label = " ".join(drawing.text(child(anchor, "sp/txBody")))
                    lines = [f"{marks.box(state.get('checked') == 'Checked')} {label}".strip()]
                    del states[child(anchor, "sp/*/cNvPr").get("id")]
                else:
                    lines = [line for shape in anchor for line in drawing.shape(shape) if line]
                if (boxes := len(anchor.findall("grpSp//txBody//t/../../.."))) > 1:
                    self.package.frames += boxes
                if lines:
                    yield _position(child(anchor, "from")) + marks.flat(lines)
        for margin in child(self.about, "headerFooter"):
            text = _MARGIN_CODE.sub(lambda code: _MARGIN_WORDS.get(code[1], ""), margin.text or "")
            pages = {"odd": "", "even": " of even pages"}.get(margin.tag[:-6], " of the first page")
            yield marks.aside(f"Page {margin.tag[-6:].lower()}{pages}", [text])
        has_old_controls = self.about.find("legacyDrawing") is not None and any(
            re.search(rb'ObjectType="(?!Note)', self.package.open(part).read(2**22))
            for part in filter(self.package.has, self.package.linked(self.part, "vmlDrawing"))
        )
        if states or (has_old_controls and self.about.find(".//control") is None):
            self.package.unshown.add("form controls")
        for tag, what in (
            ("conditionalFormatting", "conditional formatting"),
            ("sparkline", "charts inside cells"),
            ("oleObject", "embedded files"),
            ("picture", "background pictures"),
        ):
            if self.about.find(f".//{tag}") is not None:
                self.package.unshown.add(what)


def _merge(cells: dict[int, Cell], area: Area, row: int) -> None:
    """Show merged cells as one. A value that one of them still holds is not seen."""
    first = (row == area.top, area.left)
    for column in [c for c in cells if area.left <= c <= area.right and first != (True, c)]:
        del cells[column]
    if row > area.top:
        cells[area.left] = Cell("", continues=True)
    elif area.left in cells:
        cells[area.left].columns = area.right - area.left + 1


def _unescaped(text: str) -> str:
    if "_x" not in text:
        return text
    return re.sub(r"_x(00[0-9A-Fa-f]{2})_", lambda code: chr(int(code[1], 16) or 32), text)


def _serial(moment: str, in_1904: bool) -> float:
    """Give Excel's number for an ISO date or time."""
    start = "1904-01-01" if in_1904 else "1899-12-30"
    text = moment if "-" in moment[:5] else f"{start}T{moment.removeprefix('T')}"
    elapsed = datetime.fromisoformat(text).replace(tzinfo=None) - datetime.fromisoformat(start)
    return elapsed / timedelta(days=1)


@lru_cache(maxsize=MAX_COLUMNS)
def _column(letters: str) -> int:
    number = 0
    for letter in letters.upper().strip("$"):
        number = number * 26 + ord(letter) - ord("A") + 1
    return min(max(number, 1), MAX_COLUMNS) - 1


def _area(name: str) -> Area:
    corners = re.findall(r"([A-Za-z]+)\$?(\d+)", name) or [("A", "0")]
    (left, top), (right, bottom) = corners[0], corners[-1]
    return Area(int(top), _column(left), int(bottom), _column(right))


def _position(corner: Element) -> str:
    column, letters = whole(corner.findtext("col"), -1) + 1, ""
    while column > 0:
        column, letter = divmod(column - 1, 26)
        letters = chr(ord("A") + letter) + letters
    return f"[At {letters}{whole(corner.findtext('row')) + 1}] " if letters else ""
