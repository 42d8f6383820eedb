"""A sheet's rows as lines, with tabs between cells, for Excel and OpenDocument alike."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from core.files.office import marks
from core.formats import cells, choices
from core.text import count

MAX_COLUMNS = 16384
UNCALCULATED = "[formula with no stored result]"
COLOURS = "the colours and fonts of cells"
NOTE = "[Note: "  # Starts a line that says what a sum of the rows includes.


@dataclass(slots=True)
class Cell:
    text: str
    columns: int = 1
    continues: bool = False  # It is merged with the cell above.
    hidden: bool = False  # With its column.
    struck: bool = False
    fill: str = ""  # Six hex digits.


@dataclass(slots=True)
class Row:
    number: int
    cells: dict[int, Cell]  # By column, from 0.
    hidden: bool


def lines(name: str, hidden: bool, rows: Iterable[Row], exact: bool) -> Iterator[str]:
    yield f"[Sheet {' '.join(name.split())}]"
    if hidden:
        yield f"{NOTE}This sheet is hidden.]"
    filled = (row for row in rows if any(cell.text for cell in row.cells.values()))
    yield from _exact(filled) if exact else _shown(filled)


def _shown(rows: Iterable[Row]) -> Iterator[str]:
    """Write the rows as they look. After a gap a row is numbered, so that B7 can be found."""
    last = 0
    for row in rows:
        if row.number != last + 1:
            yield f"[Row {row.number}]"
        last, texts = row.number, [""] * (max(row.cells) + 1)
        _mark_shaded([cell for _, cell in sorted(row.cells.items()) if not cell.continues])
        for column, cell in row.cells.items():
            if cell.continues:
                texts[column] = f"{marks.ABOVE} {cell.text}".strip()
            elif cell.text:
                text = marks.cell([cell.text.replace("\t", " ")], cell.columns)
                texts[column] = marks.marked("hidden column", text) if cell.hidden else text
        yield "[hidden row] " * row.hidden + marks.row(texts)


def _mark_shaded(row: list[Cell]) -> None:
    if any(cell.fill for cell in row):
        texts = marks.shaded([cell.text for cell in row], [cell.fill for cell in row])
        for cell, text in zip(row, texts, strict=True):
            cell.text = text


def _exact(rows: Iterable[Row]) -> Iterator[str]:
    """Write the rows for adding up. A merged label counts for each row, but an amount once."""
    above, odd = list[str](), Counter[str]()
    for row in rows:
        texts = [""] * (max(row.cells) + 1)
        for column, cell in row.cells.items():
            label = above[column] if cell.continues and column < len(above) else ""
            text = " ".join(choices.plain(cell.text).split())
            texts[column] = text or ("" if cells.numbers(label) else label)
        odd["hidden row"] += row.hidden
        odd["struck-out row"] += any(cell.struck and cell.text for cell in row.cells.values())
        above = texts
        yield " " * texts[0].startswith("[") + marks.row(texts)
    for kind, times in (+odd).items():
        yield f"{NOTE}The sheet has {count(times, kind)}, read like any other.]"
