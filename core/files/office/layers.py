"""What a slide's shapes hide of each other, and what lies beside the slide."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from core.files.office import marks, shading
from core.files.office.arrangement import MAX_SHAPES, Area, shared
from core.formats import choices, fills

Kind = Literal["solid", "line", "table", "picture", "other"]
OVER_TABLE = "[Shapes lie over this table, and the text does not say on which cells]"


class Layer(NamedTuple):
    area: Area | None
    lines: list[str]
    kind: Kind
    fill: str


def seen(layers: Sequence[Layer], slide: Area | None, key: choices.Legend) -> Iterator[list[str]]:
    """Yield the lines of each shape, from the bottom up, marked if a viewer does not see them."""
    for line in (line for layer in layers for line in layer.lines):
        key.see(line)
    boxes = [box for box in layers if box.lines and box.kind != "table"][:MAX_SHAPES]
    telling = {box.fill for box in boxes if any(_contrast(box, other) for other in boxes)}
    for place, (area, lines, kind, fill) in enumerate(layers):
        if (shade := fills.mark(fill)) and (fill in telling or key.names(fill)):
            is_swatch = (
                kind == "solid" and " " in shade and not (slide and area and _is_band(area, slide))
            )
            lines = shading.box(lines, fill) or [f"[{shade}]"] * is_swatch
        if not (area and lines) or kind == "line":
            yield lines
            continue
        over = [(top.area, top.kind) for top in layers[place + 1 :][:MAX_SHAPES] if top.area]
        solid = max((_share(area, top) for top, sort in over if sort == "solid"), default=0)
        if slide and _share(slide, slide) and _share(area, area) and not _share(area, slide):
            yield [marks.aside("off the slide, so not seen", lines)]
        elif solid > 0.9:
            yield [marks.aside("covered by another shape", lines)]
        elif kind == "table":
            on_it = any(_share(top, area) > 0.5 or _crosses(top, area) for top, _ in over)
            yield [*lines, *[OVER_TABLE] * on_it]
        elif kind != "picture" and (
            solid > 0.3
            or any(sort == "picture" and _share(area, top) > 0.9 for top, sort in over)
            or (len(lines) == 1 and any(s == "line" and _crosses(top, area) for top, s in over))
        ):
            yield [*lines[:-1], f"{lines[-1]} [a shape lies over this]"]
        else:
            yield lines


def _contrast(box: Layer, other: Layer) -> bool:
    """Tell whether two filled boxes are of about one height or width, and differ in colour."""
    if not (box.area and other.area and box.fill and other.fill and box.fill != other.fill):
        return False
    return any(abs(a[1] - b[1]) < a[1] / 10 for a, b in zip(box.area, other.area, strict=True))


def _is_band(area: Area, slide: Area) -> bool:
    return max(map(shared, slide, area)) > 0.9


def _share(area: Area, other: Area) -> float:
    """Tell how much of an area lies within another."""
    across, down = map(shared, area, other)
    return across * down


def _crosses(line: Area, area: Area) -> bool:
    """Tell whether a line runs through the middle of an area, as one that strikes out does."""
    (top, height), (y, drop) = area[1], line[1]
    return shared(line[0], area[0]) > 0.7 and abs(y + drop / 2 - top - height / 2) < height / 4
