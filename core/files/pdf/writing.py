"""A table's rows as lines of text, once its columns are known."""

from collections.abc import Iterator

from core.files.pdf.cells import Cell, Row, misfit
from core.files.pdf.rows import (
    MAX_HEAD,
    Column,
    columns_of,
    entries,
    has_figures,
    is_tabular,
    needed_borders,
    top_of,
)
from core.formats.grids import spanning

BORDER = "[row border]"


def written(rows: list[Row], columns: list[Column], members: list[list[Cell]]) -> Iterator[str]:
    names = [columns_of(cell, columns) for row in rows[: top_of(rows)] for cell in row]
    lines = [[cell for row in entry for cell in row] for entry in entries(rows)]
    borders = needed_borders(lines, columns)
    is_pairs = not columns[2:] and any(map(has_figures, lines))
    for at, cells in enumerate(lines):
        yield from [BORDER] * (at in borders)
        under = columns_of(cells[0], columns)
        is_prose = under[:1] == [0] and (under[1:] or is_pairs)
        if is_tabular(cells) or cells[0].is_figure or not is_prose:
            yield _line(cells, columns, members, names if has_figures(cells) else [])
        else:
            yield str(cells[0])


def loose(row: Row) -> str:
    """Write a row that stands in no table's columns."""
    return " | ".join(map(str, row))


def _line(
    row: Row, columns: list[Column], members: list[list[Cell]], names: list[list[int]]
) -> str:
    texts = [""] * len(columns)
    for cell in row:
        under = columns_of(cell, columns)
        if not under:
            gaps = [max(left - cell.right, cell.left - right) for left, right in columns]
            off = [min((misfit(cell, c) for c in each[:MAX_HEAD]), default=9) for each in members]
            under = [off.index(min(off)) if min(off) < 1.5 else gaps.index(min(gaps))]
        at, text = under[0], str(cell).replace("|", "\\|")
        if len(under) > 1:
            fits = {n: min((misfit(cell, c) for c in members[n]), default=9) for n in under}
            if cell.is_walled or cell.is_spread or min(fits.values()) > 1.5:
                over = [name for name in names if {*name} & {*under}]
                is_own = over == [under] and not cell.is_figure  # It has just the one heading.
                text = text if is_own else spanning(text, len(under))
            else:
                at = min(under, key=lambda n: fits[n] > 1.5)
        texts[at] = f"{texts[at]} {text}".strip()
    return f"| {' | '.join(texts)} |".replace("  ", " ")
