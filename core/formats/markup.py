"""HTML as the text that a person sees, with its meaning. Mail, files and web pages all use this.

Libraries that pick out an article drop the short lines that matter in a receipt or a shop, and
those that convert a whole page lose struck-out text, exponents or the columns of merged cells.
"""

import re
from collections.abc import Mapping

from core.formats import (
    choices,
    contrast,
    controls,
    fills,
    grids,
    icons,
    layouts,
    seams,
    styles,
    symbols,
)
from core.formats.cascade import MAX_ANCESTORS, Names, names_of
from core.formats.controls import EMBEDDED, MAX_LINK
from core.formats.elements import (
    HEADINGS,
    LINE,
    LINES,
    PADDING,
    PARAGRAPHS,
    SPACE,
    STRIKE,
    UNSTRIKE,
    Element,
    item_label,
    number_in,
    said,
    tidy,
)
from core.formats.numerals import SMALL, raised_or_lowered
from core.text import count, one_line

MAX_REWRITES = 40  # How many nested elements may each rewrite the text inside them.
UNLOADED = {  # By whether a page has style sheets, and whether it has scripts.
    (True, False): "style sheets: what they hide, strike out or colour is unmarked",
    (False, True): "scripts: what they add or change is missing",
    (True, True): "style sheets and scripts: what they add is missing, and what they hide, "
    "strike out or colour is unmarked",
}
MAY_HIDE = "[The page may hide some of this text, by rules that could not be followed.]"
_UNSEEN = {"script", "style", "template", "title", "desc", "metadata", "datalist", "rp"}
_UNSEEN |= {"annotation", "annotation-xml", "noframes", "noembed"}
_REWRITTEN = HEADINGS | {"a", "table", "td", "th", "li", "blockquote", "pre", "select", "option"}
_REWRITTEN |= {"b", "strong", "code", "q", "rt", "button", "textarea", "msqrt"}
_ENCLOSED = {"select", "option", "q", "rt", "button", "textarea", "msqrt"}
_UNLABELLED = {"link", "meta", "select", "option", "table", "tr", "form", "body", "html"}
_UNSTYLED = {"pre", "code", "textarea", "select", "math"}
_FORMULAS = {"msup": " ^", "msub": " _", "msubsup": " _^", "mfrac": " /", "mroot": " √"}


def html_to_text(page: str) -> str:
    return Writer().convert(page)


class Writer:
    """A target for lxml's parser, so that no tree is built and no nesting is too deep."""

    marks_looks = True  # Whether icons, and what stands out from its siblings, are written.

    def __init__(self, *, show_hidden: bool = False) -> None:
        self._show_hidden = show_hidden
        self._styles = styles.Styles()

    def convert(self, page: str) -> str:
        self._styles.read(page)
        text = self._read(page, set())
        if (told := fills.marks_in(text)) & self._contrasts.unmarked:  # Or those would seem plain.
            text = self._read(page, told)
        (names := fills.Names()).see(text)
        text = "\n".join(choices.shown(names.written(text).split("\n")))
        text = re.sub(f"{UNSTRIKE}( *){STRIKE}", r"\1", text)
        text = text.replace(STRIKE, "[struck out: ").replace(UNSTRIKE, "]").replace(SPACE, " ")
        return "\n\n".join(filter(None, [text, *self._notes(text)]))

    def _read(self, page: str, told: set[str]) -> str:
        """Read a page from its start, and mark the `told` fills wherever they are."""
        from lxml import etree  # type: ignore[import-untyped, unused-ignore]

        self.title = ""
        self.hidden_characters = 0
        self.has_scripts = False  # Never in mail, whose readers run none either.
        self._parts: list[str] = []
        self._open = [Element("", {})]
        self._path: list[Names] = []
        self._rewriting: list[Element] = []
        self._pictures = 0
        self._seam = seams.Seam()
        self._doubted = self._may_hide = False
        self._drawings: dict[str, str] = {}
        self._layouts = layouts.Layouts(self._parts, self._styles, self.marks_looks)
        self._contrasts = contrast.Contrasts(self._parts, told, self._nearest)
        # Without `huge_tree`, the parser silently stops at a very long text or attribute.
        parser = etree.HTMLParser(target=self, encoding="utf-8", huge_tree=True)
        # A browser shows what follows these end tags, and the parser would drop it.
        parser.feed(re.sub(r"(?i)</(?:body|html)\s*>", "", page).encode(errors="replace") or b" ")
        return str(parser.close())

    def _notes(self, text: str) -> list[str]:
        kinds, about_looks = self._contrasts.gaps(text), text and self.marks_looks
        kinds += ["words or numbers that style rules add"] * self._styles.adds_unknown
        kinds += ["effects of complex style rules"] * self._styles.skipped
        pictures = count(self._pictures, "picture")
        notes = {
            f"[Not shown here: {pictures} with no description.]": self._pictures,
            f"[Not shown in this text: some {', '.join(kinds)}]": about_looks and kinds,
            seams.NOTE: self._doubted,
            MAY_HIDE: about_looks and self._may_hide,
            layouts.NOTE: about_looks and self._layouts.lost,
            self.unloaded(): about_looks,
        }
        return [note for note, applies in notes.items() if applies]

    def unloaded(self) -> str:
        missing = UNLOADED.get((self._styles.linked, self.has_scripts))
        return f"[Read as usual without its {missing}.]" if missing else ""

    def inline(self, element: Element, text: str) -> str:
        """Write a link or a heading, or text that is bold or code."""
        link = element.attributes.get("href", "").strip() if element.tag == "a" else ""
        if link.startswith(("mailto:", "tel:")):
            link = link.partition(":")[2].partition("?")[0]
        elif not re.fullmatch(r"https?://\S+", link):
            return text
        shown = link if len(link) <= MAX_LINK else link[:60] + "…"
        return text if link in text else f"{text} ({shown})"

    def describe(self, tag: str, attributes: Mapping[str, str], parent: Element) -> Element:
        layout = self._styles.cascade.of(attributes, self._path)
        hides = parent.hidden or "hidden" in layout or tag == "noscript"
        is_menu = tag in ("nav", "footer") or attributes.get("role") == "navigation"
        look, in_link = parent.look, parent.in_link or tag == "a"
        declared = self._styles.lettering(tag, attributes, self._path)
        looks, added = styles.looks_of(tag, attributes, declared), self._styles.added(self._path)
        for side in added:
            if side not in self._styles.redrawn and icons.strikes(added[side], tag, layout):
                looks |= {"struck"}
        if look is None or looks & SMALL.keys() or tag in _UNSTYLED:
            look = None
        elif in_link:  # It has a colour of its own, and its underline says nothing.
            own = "color:#000;" * (tag == "a") + declared
            look = styles.look_of(own, look).replace(choices.UNDERLINED, "") * self.marks_looks
        elif declared:
            look = styles.look_of(declared, look)
        return Element(
            tag,
            attributes,
            unseen=parent.unseen or tag in _UNSEEN or parent.tag in EMBEDDED,
            hidden=hides and not self._show_hidden,
            struck=parent.struck or "struck" in looks,
            verbatim=parent.verbatim or tag in ("pre", "textarea"),
            in_menu=parent.in_menu or is_menu,
            small=max(looks & SMALL.keys(), default="") * (tag not in LINES),
            look=look,
            declared=declared,
            font=symbols.font_of(declared, parent.font),
            in_link=in_link,
            layout=layout,
            added=added,
            state=controls.state(attributes) if attributes and not parent.in_menu else "",
        )

    def start(self, tag: str, attributes: Mapping[str, str]) -> None:
        parent = self._open[-1]
        attributes = attributes or {}  # The empty mapping that lxml gives is slow to ask.
        self._path.append(names_of(tag, attributes))
        self._open.append(element := self.describe(tag, attributes, parent))
        parent.children, tag = parent.children + 1, element.tag
        if element.unseen or element.hidden:
            return
        if tag in ("tr", "td", "th") and (table := self._nearest("table")):
            table.rows += [[]] * (tag == "tr" or not table.rows)
        if tag == "table" and (cell := self._nearest("td", "th")):
            cell.has_table = True
        self._parts += [self._break(element), self._struck(self.opening(tag, attributes), element)]
        element.began = len(self._parts)
        if any(self._parts[-2:]) or tag in _ENCLOSED or parent.tag in _FORMULAS:
            self._seam.before = ""
        if tag not in LINES and tag not in PARAGRAPHS:
            in_row = "row" in self._placing(parent, self._path[-MAX_ANCESTORS:-1])
            in_row |= element.layout.get("display") == "table-cell"
            element.placing = self._placing(element, self._path) | ({"item"} if in_row else set())
            self._seam.start(element.placing)
        wanted = tag in _REWRITTEN or element.small or element.state or parent.tag in _FORMULAS
        if wanted and len(self._rewriting) < MAX_REWRITES:
            element.rewrites = True
            self._rewriting.append(element)
        element.icon = icons.clues(tag, attributes, parent.icon)
        self._add("before")

    def _add(self, side: str) -> None:
        """Write the words or the swatch that style rules put on one side of an element."""
        element = self._open[-1]
        if element.unseen or element.hidden or not (declared := element.added.get(side)):
            return
        if text := styles.words_added(declared, element.attributes):
            self.data(text)
        elif self.marks_looks and side not in self._styles.redrawn:
            is_control = element.in_menu or self._nearest("a", "button")
            if not is_control and (fill := icons.swatch_added(declared)):
                self._parts.append(f" [{fill}] ")

    def _add_label(self, element: Element) -> None:
        """Give an element that has no text the words that pointing at it would show."""
        name = next(filter(element.attributes.get, ("placeholder", "aria-label", "title")), "")
        if not (name and self.marks_looks) or element.tag in _UNLABELLED or element.icon:
            return
        has_text = any(piece.size for piece in element.pieces) or element.attributes.get("value")
        if element.hidden or element.in_menu or has_text:
            return
        inner = self._parts[element.began - 1 : element.began + contrast.MAX_PARTS]
        inner = [part for part in inner if fills.SIGN not in part]  # A swatch needs its label.
        if not tidy("".join(inner)) and (words := said(element.attributes, name, 200)):
            form = "empty, hint: {}" if name == "placeholder" else "label: {}"
            self.data((form if element.tag in _ENCLOSED else f" [{form}] ").format(words))

    def end(self, tag: str) -> None:
        if len(self._open) == 1:
            return
        self._add("after")
        self._add_label(self._open[-1])
        element = self._open.pop()
        self._path.pop()
        if element.unseen or element.hidden:
            self._layouts.add(element, self._open[-1])
            return
        piece = None
        if self.marks_looks and not element.in_menu:
            piece = self._contrasts.add(element, self._open[-1], self._styles.linked)
        has_text = bool(piece and piece.size)
        self._may_hide |= has_text and "unsure" in element.layout
        if piece and element.icon is not None and element.icon is not self._open[-1].icon:
            places = bool(self._nearest("a", "button")), bool(self._nearest("td", "li"))
            icon = "" if has_text else icons.drawn(element, *places, self._drawings)
            self._pictures += icon is None or (has_text and element.tag == "svg")  # A chart.
            self._parts.append(icon or "")
        self._layouts.arrange(element, self._open[-1], has_text)
        if element.rewrites:
            self._rewriting.pop()
            inner = "".join(self._parts[element.began :])
            before, after = inner[: len(inner) - len(inner.lstrip(" \n" + LINE))], inner[-1:]
            text = self._rewritten(element, tidy(inner))
            self._parts[element.began :] = [before, text, after * (after in " \n" + LINE)]
        if piece and piece.kind in ("tbody", "thead"):
            piece.cells = [cell for row in element.pieces for cell in row.cells]
        elif piece and piece.kind in ("td", "th", "tr") and (table := self._nearest("table")):
            cells = table.rows[-1] if table.rows else []
            piece.cells = cells if piece.kind == "tr" else cells[-1:]
        elif piece:
            piece.parts = range(element.began, len(self._parts))
        self._parts.append(self._break(element))
        self._layouts.add(element, self._open[-1])
        if element.placing is not None:
            self._seam.end(element.placing, len(self._open))
        if self._parts[-1] or element.tag in _ENCLOSED or self._open[-1].tag in _FORMULAS:
            self._seam.before = ""

    def data(self, text: str) -> None:
        element = self._open[-1]
        if element.tag == "title" and (clues := self._open[-2].icon) is not None and text.strip():
            clues["name"] = one_line(PADDING.sub("", text), 100)
        if element.tag == "title" and self._open[-2].tag == "head":
            self.title += text
        if element.unseen or element.tag in EMBEDDED:
            return
        if element.hidden:
            self.hidden_characters += len(text.strip())
            return
        text = symbols.in_font(PADDING.sub("", text), element.font)
        if element.verbatim:
            text = re.sub(r"\r\n?", "\n", text).expandtabs(4)
        else:
            text = re.sub(r"\s+", " ", text)
        if size := len(text.strip()):
            text = self._joined(text, element)
            is_label = element.in_link and any(map(str.isalnum, text))  # And no mere arrow.
            look, place = element.look or "", len(self._parts)
            element.pieces.append(contrast.text(size, look, is_label, place))
        elif text and self._seam.before:
            self._seam.before = self._seam.before.rstrip() + " "
        text = text.replace(" ", SPACE) if element.verbatim else text
        self._parts.append(self._struck(choices.styled(text, element.look or ""), element))

    def _joined(self, text: str, element: Element) -> str:
        """Set a text apart from the one before it, outside the elements that have just started."""
        seam, small = self._seam, [each.small for each in self._rewriting if each.small]
        if not small and seam.raises(text):
            text = re.sub(r"\d+", lambda cents: raised_or_lowered(cents[0], "sup"), text)
        elif filling := seam.filling(text, (element.struck, small)):
            self._doubted |= filling == seams.DOUBT
            if seam.depth < len(self._open):
                self._parts[self._open[seam.depth].began - 1] += filling
            else:
                self._parts.append(filling)
        self._seam = seams.Seam(text, (element.struck, small), len(self._open))
        return text

    def close(self) -> str:
        while len(self._open) > 1:
            self.end("")
        return tidy("".join(self._parts))

    def _placing(self, element: Element, path: list[Names]) -> set[str]:
        if element.placing is None and path:
            style = element.attributes.get("style", "")
            element.placing = self._styles.placing(element.tag, style, path)
        return element.placing or set()

    def _nearest(self, *tags: str) -> Element | None:
        if len(self._rewriting) == MAX_REWRITES:  # The right one may not be among them.
            return None
        return next((each for each in reversed(self._rewriting) if each.tag in tags), None)

    def _struck(self, text: str, element: Element) -> str:
        return re.sub(r"\S(?:.*\S)?", f"{STRIKE}\\g<0>{UNSTRIKE}", text) if element.struck else text

    def _break(self, element: Element) -> str:
        if element.tag in PARAGRAPHS or (element.tag in ("ul", "ol") and not self._nearest("li")):
            return f"{LINE}\n\n"
        return LINE if element.tag in LINES else ""

    def opening(self, tag: str, attributes: Mapping[str, str]) -> str:
        """Write what an element shows that is not text inside it."""
        if tag == "img" and not (controls.is_spacer(attributes) or said(attributes, "alt")):
            self._pictures += 1
            name = said(attributes, "src").partition("?")[0].rpartition("/")[2]
            if cell := self._nearest("td"):
                cell.blank = f"picture: {name}" if 0 < len(name) <= 40 else "picture"
        return controls.shown(tag, attributes)

    def _rewritten(self, element: Element, text: str) -> str:
        parent = self._open[-1]
        if element.small:
            text = raised_or_lowered(text, element.small)
        if element.state and text and "\n" not in text and element.tag != "select":
            text = f"{element.state}: {text}"
            text = text if element.tag in ("button", "textarea") else f"[{text}]"
        if signs := _FORMULAS.get(parent.tag):
            sign = signs[min(parent.children, len(signs)) - 1].strip()
            return sign + (text if len(text) == 1 else f"({text})")
        match element.tag:
            case "td" | "th" if table := self._nearest("table"):
                columns, rows = (number_in(element, name, 1) for name in ("colspan", "rowspan"))
                cell = grids.Cell(text, columns, rows, element.tag == "th", element.has_table)
                cell.blank = element.blank
                table.rows[-1].append(cell)
                return ""
            case "table":  # Its own text is its caption, and whatever lies outside its cells.
                if any(element.columns):
                    grids.shade_columns(element.rows, element.columns)
                if grids.fill_blanks(element.rows):
                    self._contrasts.unshown.add("shading")
                return "\n".join(filter(None, [text, *grids.lines(element.rows)]))
            case "li":
                label = item_label(element, parent)
                return text and label + " " + re.sub(r"\n+", "\n" + SPACE * 2, text)
            case "blockquote":
                return text and "\n".join(f"> {line}".strip() for line in text.split("\n"))
            case "option" if select := self._nearest("select"):
                select.options.append((text, "selected" in element.attributes))
                return ""
            case "select":
                return controls.choice(element.options, "multiple" in element.attributes)
            case "q" | "rt" | "msqrt" | "button" | "textarea":
                forms = {"q": "“{}”", "rt": "({})", "msqrt": "√({})"}
                return text and forms.get(element.tag, " [{}] ").format(text)
        return self.inline(element, text)
