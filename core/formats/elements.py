"""An element of a page that is being read, and the placeholders in its text."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from core.formats import grids
from core.formats.numerals import numeral
from core.text import one_line

HEADINGS = {"h1", "h2", "h3", "h4", "h5", "h6"}
PARAGRAPHS = HEADINGS | {"p", "blockquote", "pre", "hr", "figure"}
LINES = {"div", "tr", "li", "table", "section", "article", "header", "footer", "dt", "dd", "nav"}
LINES |= {"main", "aside", "form", "fieldset", "legend", "address", "center", "caption", "ul"}
LINES |= {"ol", "dl", "details", "summary", "figcaption", "dialog", "text", "mtr", "td", "th"}
TABLE = {"table", "thead", "tbody", "tfoot", "tr", "td", "th"}
PADDING = re.compile("[\0-\x08\x0e-\x1f\u00ad\u034f\u200b\ufeff]|(?<!\\w)\u200c")
# Placeholders, which `PADDING` keeps out of the page's own text. Ends of lines in a row count as
# one, kept spaces are never joined or stripped, and struck-out pieces in a row share one mark.
LINE, SPACE, STRIKE, UNSTRIKE = "\x01", "\x02", "\x03", "\x04"
_GAP = re.compile(f"[ \n{LINE}]{{2,}}|{LINE}")


@dataclass(slots=True)
class Element:
    tag: str
    attributes: Mapping[str, str]
    began: int = 0  # Where its text starts among the writer's parts.
    unseen: bool = False
    hidden: bool = False  # Unlike what is unseen, a script or a click may show it.
    struck: bool = False
    verbatim: bool = False
    in_menu: bool = False
    small: str = ""
    look: str | None = ""  # See `choices`. None in code and the like, where it means nothing.
    declared: str = ""
    font: str = ""
    in_link: bool = False
    state: str = ""  # Selected or disabled.
    pieces: list["Piece"] = field(default_factory=list)
    icon: dict[str, str] | None = None  # See `icons`.
    added: Mapping[str, str] = field(default_factory=dict)  # The style before and after it.
    placing: set[str] | None = None  # Worked out only where text may run on.
    rewrites: bool = False
    children: int = 0
    number: int | None = None  # Of a list's last item.
    has_table: bool = False
    rows: list[list[grids.Cell]] = field(default_factory=list)
    columns: list[str] = field(default_factory=list)  # The shading of each, if any.
    options: list[tuple[str, bool]] = field(default_factory=list)
    layout: Mapping[str, str] = field(default_factory=dict)  # See `cascade`.
    blank: str = ""  # See `grids.Cell`.
    boxes: list["Box"] = field(default_factory=list)


@dataclass(slots=True)
class Piece:
    """An element that has ended, or a text that lies directly in its parent, for `contrast`."""

    kind: str
    size: int
    colours: frozenset[tuple[bool, str]]  # Each with whether it is a link's.
    style: frozenset[str]  # The declarations and the emphasis that all of it has.
    frame: str = ""  # Such as "shaded red" or "boxed".
    role: str | None = None  # None for a text.
    parts: range = range(0)  # Where the writer holds its text, unless that is in cells.
    cells: list[grids.Cell] = field(default_factory=list)
    owns_frame: bool = False  # Or it took it over from its pieces.
    is_marked: bool = False  # Its frame is.
    is_row: bool = False  # It has several cells, or holds such rows.


@dataclass(slots=True)
class Box:
    """A child that has ended, for `layouts`."""

    end: int  # Where its text ends among the writer's parts.
    kind: str  # Its tag and first class.
    layout: Mapping[str, str]
    blank: str


def said(attributes: Mapping[str, str], name: str, limit: int = 2000) -> str:
    return one_line(PADDING.sub("", attributes.get(name, "")), limit)


def tidy(text: str) -> str:
    return _GAP.sub(_gap, text).strip(" \n")


def _gap(found: re.Match[str]) -> str:
    return "\n" * min(2, found[0].count("\n") or LINE in found[0]) or " "


def number_in(element: Element, attribute: str, default: int) -> int:
    given = element.attributes.get(attribute)
    return int(found[1]) if given and (found := re.match(r"\s*(-?\d{1,9})", given)) else default


def item_label(item: Element, parent: Element) -> str:
    """Give an item the number that a browser shows, since the text may refer to it."""
    falls = "reversed" in parent.attributes
    listed = "".join(re.findall(r"list-style[^;]*", f"{parent.declared};{item.declared}")[-1:])
    counts = parent.tag == "ol" or bool(re.search("decimal|alpha|latin|roman", listed))
    if re.search("grid|flex", parent.layout.get("display", "")):  # Such as the days of a month.
        counts = counts and "none" not in {*parent.layout.values(), *item.layout.values()}
    if not counts or (falls and "start" not in parent.attributes):
        return "-"
    step = -1 if falls else 1
    following = number_in(parent, "start", 1) if parent.number is None else parent.number + step
    number = parent.number = number_in(item, "value", following)
    kind = parent.attributes.get("type", "")
    if styled := re.search(r"(low|upp)er-(alpha|latin|roman)", listed):
        kind = "i" if styled[2] == "roman" else "a"
        kind = kind.upper() if styled[1] == "upp" else kind
    return f"{numeral(number, kind)}."
