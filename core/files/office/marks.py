"""How the text says what a reader sees besides the words. It is the same for every format."""

from collections.abc import Iterable, Sequence
from itertools import compress, groupby, pairwise
from xml.etree.ElementTree import Element

from core.formats import choices, grids
from core.formats.numerals import raised_or_lowered
from core.formats.symbols import in_font as in_font

Marks = tuple[str, ...]  # The outermost comes first.
Span = tuple[str, Marks]

STRUCK, HIDDEN, RAISED, LOWERED = "struck out", "hidden", "sup", "sub"
LINK = "->"  # The address follows.
ABOVE = grids.ABOVE
COLOURS = "colours"
BORDERS = "borders"
SHAPES = "drawn shapes"
RENUMBERED = "deleted clauses' numbers (later ones are as they will be once changes are accepted)"
SCRIPTS = {"superscript": RAISED, "subscript": LOWERED}


def join(spans: Iterable[Span], depth: int = 0) -> str:
    """Write runs of text, with one mark around all the neighbours that share it."""
    text = ""
    for mark, group in groupby(spans, lambda span: span[1][depth : depth + 1]):
        if mark:
            text += marked(mark[0], join(group, depth + 1))
        else:
            text += "".join([words for words, _ in group])
    return text


def marked(mark: str, text: str) -> str:
    if not (words := text.strip()):
        return text
    if mark in (RAISED, LOWERED):
        shown = raised_or_lowered(words, mark)
    elif choices.is_look(mark):
        shown = choices.styled(words, mark)
    elif mark.startswith(LINK):
        address, label = mark.removeprefix(LINK), choices.plain(words)
        shown = label if address.removeprefix("mailto:") == label else f"[{label}]({address})"
    else:
        shown = f"[{mark}: {words}]"
    return text.replace(words, shown, 1)


def link(address: str) -> Marks:
    return (LINK + address,) if address else ()


def by(what: str, author: str | None) -> str:
    name = " ".join((author or "").split())
    return f"{what} by {name}" if name else what


def comment(author: str | None, resolved: bool) -> str:
    return by("resolved comment" if resolved else "comment", author)


def flat(lines: Iterable[str]) -> str:
    """Put lines on one, as for a cell. The sign keeps 100 and 200 from reading as one number."""
    parts = (" ".join(part.split()) for line in lines for part in line.splitlines())
    return " ¶ ".join(filter(None, parts))


def aside(label: str, lines: Iterable[str]) -> str:
    """Write something that stands beside the text, such as a comment, on one line."""
    text = flat(line.replace("\t", " | ") for line in lines)
    return f"[{label}: {text}]" if text else ""


def notes(lines: Iterable[str]) -> list[str]:
    """Mark every line of a speaker's notes, or the rest would pass for the slide's own text."""
    return [
        f"Note: {line}"
        for text in lines
        for line in text.splitlines()
        if line.strip() not in ("", "[page number]")
    ]


def unread(what: str, *descriptions: str | None) -> str:
    return described(f"{what}, not shown", *descriptions)


def described(label: str, *descriptions: str | None) -> str:
    return aside(label, dict.fromkeys(filter(None, descriptions))) or f"[{label}]"


def cell(lines: Iterable[str], columns: int = 1) -> str:
    """Write a table's cell. The rows of a table inside it get bars between their cells."""
    return grids.spanning(flat([line.replace("\t", " | ") for line in lines]), columns)


def levelled(cells: Iterable[Element]) -> set[str]:
    """Name what is lost if empty paragraphs set a cell's lines level with those of another."""
    lines = [[bool("".join(p.itertext()).strip()) for p in cell.iter("p")] for cell in cells]
    spaced = any((False, True) in pairwise(each) for each in lines[1:])
    is_lost = spaced and sum(len(each) > 1 for each in lines) > 1
    return {"which lines of neighbouring cells are level"} if is_lost else set()


def row(cells: Sequence[str]) -> str:
    return "\t".join(cells).rstrip()


def lettering(unshown: set[str], bold: bool, italic: bool, underlined: bool, colour: str) -> str:
    """Give the mark for some lettering, and add its kinds to the line on what is not shown."""
    white = colour.lower().endswith(("ffffff", "white"))
    kinds = ("bold", "italics", "underlining", COLOURS, "which text is white")
    unshown.update(compress(kinds, (bold, italic, underlined, is_colour(colour), white)))
    return choices.exact_look(underlined, bold, colour, italic)


def is_colour(colour: str | None) -> bool:
    name = (colour or "").lower().lstrip("#")
    return name not in ("", "auto", "transparent", "ffffff", "000000", "white", "black")


def box(ticked: bool) -> str:
    return "☒" if ticked else "☐"
