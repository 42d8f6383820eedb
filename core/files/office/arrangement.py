"""Shapes in the order in which they are read. The file has them as they were made.

Shapes that line up in rows and columns are written as a table. Nothing tells whether a price
belongs to the box above it or to the one beside it, and a table keeps both pairings.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from core.files.office import marks
from core.files.office.package import Package

MAX_SHAPES = 200  # More are read from the top down, since arranging them would be slow.
OVERLAP = 0.4  # Boxes are often larger than their text, so neighbours may overlap by this share.
MANY = 6  # Shapes that are not in a stack. Fewer are seldom a plan or a map.
UNCLEAR = "[Where these shapes stand is not fully shown. A PDF or a screenshot shows it]"
ACROSS, DOWN = 0, 1
_HEADING = re.compile(r"(?:\[shaded[^]:]*: )?([^][\n]{1,40})]?")

Extent = tuple[float, float]  # Where a shape starts, and its length.
Area = tuple[Extent, Extent]  # Across, and down.
Place = tuple[object, Area | None]  # With what it is measured from.


class Box(NamedTuple):
    area: Area
    lines: list[str]


def lines(shapes: Iterable[tuple[Area | None, Iterable[str]]]) -> Iterator[str]:
    """Put the lines of shapes in order. Those with no known place come last."""
    boxes, unplaced = list[Box](), list[str]()
    for area, given in shapes:
        if (texts := list(filter(None, given))) and area:
            boxes.append(Box(area, texts))
        else:
            unplaced += texts
    if len(boxes) > MAX_SHAPES:
        for row in _lanes(boxes, DOWN):
            yield from (line for box in sorted(row) for line in box.lines)
    else:
        _place_bars(boxes)
        yield from _arranged(boxes)
    yield from [UNCLEAR] * (len(boxes) > MAX_SHAPES or _is_guess(boxes))
    yield from unplaced


def floating(package: Package, line: str, boxes: list[tuple[Place, str]]) -> str:
    """Add what floats beside a paragraph to it, in order where it is measured from one point."""
    frames: dict[object, list[tuple[Area | None, list[str]]]] = {}
    for (frame, area), text in boxes:
        frames.setdefault(frame if area else object(), []).append((area, [text]))
    package.frames += sum(any("[text box" in t for _, [t] in frame) for frame in frames.values())
    ordered = (text for frame in frames.values() for text in lines(frame))
    return ("\n" if len(boxes) > 1 else "").join(filter(None, (line, *ordered)))


def shared(extent: Extent, other: Extent) -> float:
    """Tell how much of an extent lies within another."""
    length = min(sum(extent), sum(other)) - max(extent[0], other[0])
    return max(0, length) / extent[1] if extent[1] > 0 else 0


def _place_bars(boxes: list[Box]) -> None:
    """Say which headings each bar of a timeline lies under. A table cannot hold bars that overlap.

    A timeline has a row of headings, and then rows that each start with a label.
    """
    rows = _lanes(boxes, DOWN)
    for place, row in enumerate(rows):
        are_headings = all(_HEADING.fullmatch("\n".join(box.lines)) for box in row)
        if len(row) < 3 or not are_headings or len(_lanes(row, ACROSS)) < len(row):
            continue
        bars = []
        for label, *others in map(sorted, rows[place + 1 :]):
            for bar in others:
                heads = [h for h in sorted(row) if shared(h.area[0], bar.area[0]) > OVERLAP]
                bars += [(bar, heads)] * bool(heads and label.area[0] < heads[0].area[0])
        if any(len(heads) > 1 for _, heads in bars):
            for bar, heads in bars:
                ends = dict.fromkeys(_HEADING.sub(r"\1", h.lines[0]) for h in (heads[0], heads[-1]))
                bar.lines[-1] += f" [under {' to '.join(ends)}]"
            return


def _arranged(boxes: list[Box]) -> Iterator[str]:
    if len(boxes) <= 1:
        yield from (line for box in boxes for line in box.lines)
    elif len(_lanes(boxes, DOWN)) > 1:
        for rows in _aligned(boxes, DOWN):
            yield from _table(rows)
    elif len(blocks := _aligned(boxes, ACROSS)) > 1:
        if len(blocks) > 2 and (rows := _around_tall(boxes)):
            yield from _table(rows)
            return
        for columns in blocks:
            yield from _arranged([box for column in columns for box in column])
    else:  # The others lie on the largest one, as on a background, or overlap it like tiles.
        sizes = [box.area[ACROSS][1] * box.area[DOWN][1] for box in boxes]
        least = max(sizes) - abs(max(sizes)) / 20
        large = (box for box, size in zip(boxes, sizes, strict=True) if size >= least)
        largest = min(large, key=lambda box: box.area[ACROSS][0] + box.area[DOWN][0])
        yield from largest.lines
        yield from _arranged([box for box in boxes if box is not largest])


def _around_tall(boxes: list[Box]) -> list[list[Box]]:
    """Give the rows of a grid in which some columns are one tall box, if the boxes make one."""
    columns = _lanes(boxes, ACROSS)
    rows = _lanes([box for column in columns if column[1:] for box in column], DOWN)
    if any(len(_lanes(row, ACROSS)) < len(row) for row in rows):
        return []
    for [tall] in (column for column in columns if not column[1:]):
        beside = [row for row in rows if shared(row[0].area[DOWN], tall.area[DOWN]) > OVERLAP]
        if not beside:
            return []
        for row in beside:
            row.append(tall if row is beside[0] else Box(tall.area, [marks.ABOVE]))
    return rows


def _is_guess(boxes: list[Box]) -> bool:
    """Tell whether many boxes are neither a stack, two columns nor one grid, on any background."""
    boxes = [b for b in boxes if any(min(map(shared, o.area, b.area)) < OVERLAP for o in boxes)]
    wide = [rows for rows in _aligned(boxes, DOWN) if rows[1:] or rows[0][1:]]
    free = [box for rows in wide for row in rows for box in row]
    if len(free) < MANY:
        return False
    columns = _lanes(free, ACROSS)
    if len(columns) <= 2 and all(len(_lanes(own, DOWN)) == len(own) for own in columns):
        return False
    is_scattered = len(wide[0]) == len(free)  # No two share a row, so they get no table.
    return len(wide) > 1 or is_scattered or any(len(_lanes(r, ACROSS)) < len(r) for r in wide[0])


def _table(rows: list[list[Box]]) -> Iterator[str]:
    if len(rows) == 1 or all(len(_lanes(row, ACROSS)) == 1 for row in rows):
        yield from (line for row in rows for line in _arranged(row))
        return
    columns = _lanes([box for row in rows for box in row], ACROSS)
    for row in rows:
        own = set(map(id, row))
        cells = ([box for box in column if id(box) in own] for column in columns)
        yield marks.row([marks.cell(map(_indented, _arranged(cell))) for cell in cells])


def _indented(line: str) -> str:
    """Keep the level of a list's item, which a cell would lose with the spaces before it."""
    return re.sub(r"^(  )+", lambda spaces: ">" * (len(spaces[0]) // 2) + " ", line)


def _lanes(boxes: Sequence[Box], way: int) -> list[list[Box]]:
    """Split boxes into rows, going down, or into columns, going across."""
    lanes, end, last = list[list[Box]](), 0.0, 0.0
    for box in sorted(boxes, key=lambda box: box.area[way]):
        start, length = box.area[way]
        if not lanes or end - start < OVERLAP * min(length, last):
            lanes.append([])
        if not lanes[-1] or start + length > end:
            end, last = start + length, length
        lanes[-1].append(box)
    return lanes


def _aligned(boxes: Sequence[Box], way: int) -> list[list[list[Box]]]:
    """Group neighbouring rows that share their columns, or columns that share their rows."""
    blocks: list[list[list[Box]]] = []
    for lane in _lanes(boxes, way):
        if blocks and _line_up([box for each in blocks[-1] for box in each], lane, 1 - way):
            blocks[-1].append(lane)
        else:
            blocks.append([lane])
    return blocks


def _line_up(some: list[Box], others: list[Box], way: int) -> bool:
    """Tell whether they make several lanes together, without running any of their own into one."""
    shared = _lanes(some + others, way)
    places = {id(box): place for place, lane in enumerate(shared) for box in lane}
    return len(shared) > 1 and all(
        len({places[id(box)] for box in part}) >= len(_lanes(part, way)) for part in (some, others)
    )
