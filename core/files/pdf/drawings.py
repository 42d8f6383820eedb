"""What a page draws besides text: lines that part cells or strike words out, shapes and images."""

from collections import deque
from collections.abc import Iterator
from ctypes import addressof, c_float, c_int, c_uint
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from core.files.pdf.geometry import Box

MAX_POINTS = 40_000  # A page with more is a map or a plan, and only its picture shows it.
THIN = 2.5
TICK = 20


@dataclass
class Drawings:
    rules: list[Box] = field(default_factory=list)
    fills: list[Box] = field(default_factory=list)  # Solid rectangles, other than white ones.
    patches: list[tuple[Box, int]] = field(default_factory=list)  # All painted areas, with layer.
    images: list[tuple[Box, int]] = field(default_factory=list)  # With layer.
    shapes: int = 0  # Curved or slanted.
    letters: int = 0  # Those that are filled and small, as text that is drawn as outlines is.
    # Small slanted strokes, and small shapes inside a box or a ring.
    ticks: list[Box] = field(default_factory=list)
    boxes: deque[tuple[Box, int]] = field(default_factory=lambda: deque(maxlen=50))  # Small ones.
    spots: list[Box] = field(default_factory=list)  # Small boxes and circles that are filled in,
    blanks: list[Box] = field(default_factory=list)  # and those that are not.
    shades: dict[Box, tuple[int, ...]] = field(default_factory=dict)  # Areas, with their colour.
    rings: list[Box] = field(default_factory=list)  # Curved or slanted strokes.
    layers: dict[int, int] = field(default_factory=dict)  # By the address of a piece of text.
    texts: dict[int, Any] = field(default_factory=dict)  # Those pieces, by their layer.
    read: set[int] = field(default_factory=set)  # The layers that `words` got letters from.


def on(page: Any) -> Drawings:
    found, points = Drawings(), 0
    objects = (raw.FPDFPage_GetObject(page, n) for n in range(raw.FPDFPage_CountObjects(page)))
    for layer, (item, kind, matrix) in enumerate(_flattened(objects, pdfium.PdfMatrix())):
        if kind == raw.FPDF_PAGEOBJ_TEXT:
            found.layers[addressof(item.contents)] = layer
            found.texts[layer] = item
        elif kind == raw.FPDF_PAGEOBJ_SHADING:
            raw.FPDFPageObj_GetBounds(item, *(edges := [c_float() for _ in range(4)]))
            found.patches.append((Box(*matrix.on_rect(*(edge.value for edge in edges))), layer))
        elif kind == raw.FPDF_PAGEOBJ_IMAGE:
            box = Box(*_matrix(item).multiply(matrix).on_rect(0, 0, 1, 1))
            if min(box.width, box.height) > THIN:
                found.images.append((box, layer))
            else:
                found.rules.append(box)
        elif kind == raw.FPDF_PAGEOBJ_PATH:
            if (points := points + raw.FPDFPath_CountSegments(item)) > MAX_POINTS:
                found.shapes += 1
            else:
                _add_path(found, item, _matrix(item).multiply(matrix), layer)
    return found


def colour(getter: Any, item: Any) -> tuple[int, ...]:
    """Give red, green, blue and opacity, each up to 255."""
    parts = [c_uint() for _ in range(4)]
    return tuple(part.value for part in parts) if getter(item, *parts) else (0, 0, 0, 255)


def _flattened(objects: Iterator[Any], matrix: Any) -> Iterator[tuple[Any, int, Any]]:
    for item in objects:
        if (kind := raw.FPDFPageObj_GetType(item)) == raw.FPDF_PAGEOBJ_FORM:
            count = raw.FPDFFormObj_CountObjects(item)
            inner = (raw.FPDFFormObj_GetObject(item, n) for n in range(count))
            yield from _flattened(inner, _matrix(item).multiply(matrix))
        else:
            yield item, kind, matrix


def _matrix(item: Any) -> Any:
    raw.FPDFPageObj_GetMatrix(item, matrix := raw.FS_MATRIX())
    return pdfium.PdfMatrix.from_raw(matrix)


def _add_path(found: Drawings, path: Any, matrix: Any, layer: int) -> None:
    raw.FPDFPath_GetDrawMode(path, fills := c_int(), strokes := c_int())
    paint = colour(raw.FPDFPageObj_GetFillColor, path)
    ink = colour(raw.FPDFPageObj_GetStrokeColor, path)
    filled, white = bool(fills.value and paint[3]), min(paint[:3]) > 250
    stroked = bool(strokes.value and ink[3]) and min(ink[:3]) <= 250
    raw.FPDFPageObj_GetStrokeWidth(path, pen := c_float())
    half = pen.value * abs(matrix.a * matrix.d - matrix.b * matrix.c) ** 0.5 / 2
    is_broad = stroked and half > (THIN if min(ink[:3]) > 150 or ink[3] < 128 else 2 * THIN)
    for points, curved in _outlines(path, matrix):
        box, edges = Box.around(points), [Box.around(ends) for ends in pairwise(points)]
        if is_broad and min(box.width, box.height) <= THIN:  # A stripe, drawn as one stroke.
            x, y = (0, half) if box.width > box.height else (half, 0)
            box = Box(box.x0 - x, box.y0 - y, box.x1 + x, box.y1 + y)
            found.patches.append((box, layer))
            found.shades[box] = ink
            continue
        if min(box.width, box.height) <= THIN:
            found.rules += [box] * (stroked or (filled and not white))
            continue
        found.patches += [(box, layer)] * filled
        slanted = any(min(edge.width, edge.height) > 1 for edge in edges)
        if max(box.width, box.height) < TICK:
            found.ticks += [box] * any(
                under < layer and frame.holds(box) and box.width < 0.85 * frame.width
                for frame, under in found.boxes
            )
            if abs(box.width - box.height) < 2:
                found.boxes.append((box, layer))
                if filled and not white and len(points) < 18 and (curved or not slanted):
                    found.spots.append(box)
                elif stroked:
                    found.blanks.append(box)
        if curved or slanted:
            found.rings += [box] * (stroked and len(points) > 4)
            found.shapes += stroked or filled
            found.letters += filled and len(points) > 14 and box.height < TICK
            found.ticks += [box] * (stroked and not curved and max(box.width, box.height) < TICK)
        else:
            found.rules += edges * stroked
            found.shades |= {box: paint} if filled and not white else {}
            found.fills += [box] * (filled and not white and paint[3] == 255)


def _outlines(path: Any, matrix: Any) -> Iterator[tuple[list[tuple[float, float]], bool]]:
    """Yield the points of each unbroken part of a path, and whether it has a curve."""
    points: list[tuple[float, float]] = []
    curved, x, y = False, c_float(), c_float()
    for number in range(raw.FPDFPath_CountSegments(path)):
        segment = raw.FPDFPath_GetPathSegment(path, number)
        if (kind := raw.FPDFPathSegment_GetType(segment)) == raw.FPDF_SEGMENT_MOVETO:
            if len(points) > 1:
                yield points, curved
            points, curved = [], False
        raw.FPDFPathSegment_GetPoint(segment, x, y)
        points.append(matrix.on_point(x.value, y.value))
        curved = curved or kind == raw.FPDF_SEGMENT_BEZIERTO
    if len(points) > 1:
        yield points, curved
