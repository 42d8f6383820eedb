"""Elements that style lays out as a table. Any other way of placing text is reported as lost."""

import re
from collections.abc import Mapping

from core.formats import grids
from core.formats.contrast import MAX_BLOCK, MAX_PARTS
from core.formats.elements import LINE, TABLE, Box, Element, tidy
from core.formats.styles import Styles

NOTE = "[Some layout is lost, so the order of this text may not show what goes with what.]"
MAX_TEXT = 2000  # Of a cell, so that rows within rows are not slow.
MAX_UNWRAPPED = 4  # More items than this in a row that may wrap are likely to.
_SLOTS = ("div.", "span.", "li.", "a.", "button.")
# The declarations of `cascade` that leave text where it is. All the others may move it.
_IN_ORDER = re.compile(
    r"(?:visibility|hidden|unsure|list-.*|grid[\w-]*gap|grid-(?:template|auto)-(?:columns|rows)):.*"
    r"|display:(?!contents|var).*"
    r"|position:(?:static|relative|sticky)|float:left"
    r"|(?:flex-\w+|grid-auto-flow):(?:row|wrap|nowrap| )*"
    r"|flex-\w+:column(?: nowrap)?|(?:top|left|right|bottom):-?(?:\d(?:px)?|0?\.\d+r?em)"
    r"|[\w-]+:(?:0|auto|none|initial|inherit|unset)"
)


class Layouts:
    def __init__(self, parts: list[str], styles: Styles, wraps_cards: bool) -> None:
        self.lost = False
        self._parts, self._styles = parts, styles
        self._table: Element | None = None  # What holds the last row that was written.
        self._wraps_cards = wraps_cards  # Not for a watch, where one new card would move them all.

    def add(self, element: Element, parent: Element) -> None:
        """Note a child that has ended. One that is only invisible still takes its place."""
        is_gone = element.unseen or parent.hidden or element.tag in ("noscript", "link", "meta")
        is_gone |= element.hidden and element.layout.get("display") == "none"
        if not (is_gone or element.tag in TABLE or element.attributes.get("type") == "hidden"):
            kind = f"{element.tag}.{''.join(element.attributes.get('class', '').split()[:1])}"
            is_rule = any(each.kind == "table" and not each.size for each in element.pieces)
            if is_rule or any(box.kind == "br." for box in element.boxes):  # It is no empty slot.
                kind = "p."
            parent.boxes.append(Box(len(self._parts), kind, element.layout, element.blank))

    def arrange(self, element: Element, parent: Element, has_text: bool) -> None:
        """Write the children of an element that ends as rows, if that is plainly their shape."""
        boxes, layout = element.boxes, element.layout
        self.lost |= has_text and _moves(layout)
        if len(boxes) < 2 or element.in_menu or element.look is None or element.icon:
            return
        display = layout.get("display", "")
        is_table = display == "table-row" or all(
            box.layout.get("display") == "table-cell" for box in boxes
        )
        flow = " ".join(value for name, value in layout.items() if name.startswith("flex-"))
        is_grid, is_row = "grid" in display, "flex" in display and "column" not in flow
        is_unknown = self._styles.linked or self._styles.incomplete
        is_beside = bool(re.search("flex|grid|row", parent.layout.get("display", ""))) or any(
            "float" in each or "inline-" in each.get("display", "")
            for each in (layout, *(box.layout for box in boxes))
        )
        if not (is_table or is_grid or is_row or is_beside or is_unknown):
            return
        if not (cells := self._cells(element)):
            has_slot = any(piece.kind == "div" and not piece.size for piece in element.pieces)
            self.lost |= has_text and (is_grid or (is_row and has_slot))
            return
        has_gap = not all(cell.text for cell in cells)
        wraps = "wrap" in flow.split() and len(cells) > MAX_UNWRAPPED
        width = len(cells) * (is_table or (is_row and not wraps))
        if is_grid and not (is_table or self._styles.cascade.places_unknown):
            width = _columns(layout)
            width *= has_gap or self._wraps_cards or len(cells) <= width
        if _moves(layout, "grid", "flex") or any(_moves(box.layout) for box in boxes):
            self.lost |= has_text
        elif width > 1 and not any(grids.is_prose(cell.text, has_gap) for cell in cells):
            has_bullet = len(cells) == 2 and has_gap and boxes[0].kind != boxes[1].kind
            if is_table or not has_bullet or parent is self._table:
                self._table = parent
                self._write(element, cells, width, is_table or len(cells) > width)
        elif is_grid or wraps:
            self.lost |= has_text and width != 1
        elif len(cells) > 2:
            pairs = [(box.kind, cell.text) for box, cell in zip(boxes, cells, strict=True)]
            short = {kind for kind, text in pairs if 0 < len(text) <= MAX_BLOCK}
            self.lost |= any(
                not text and kind.startswith(_SLOTS) and (kind in short or is_table or is_row)
                for kind, text in pairs
            )

    def _cells(self, element: Element) -> list[grids.Cell]:
        """Give each child's text, unless there is text between them or one is large."""
        starts = [element.began, *(box.end for box in element.boxes)]
        if any(piece.role is None for piece in element.pieces):
            return []
        cells = []
        for start, box in zip(starts, element.boxes, strict=False):
            if (
                box.end - start > MAX_PARTS
                or sum(map(len, self._parts[start : box.end])) > MAX_TEXT
            ):
                return []
            text = tidy("".join(self._parts[start : box.end])).removeprefix("| ")  # Of `seams`.
            text = text.removeprefix("- ") if box.kind.startswith("li.") else text
            cells.append(grids.Cell(text, blank=box.blank))
        return cells

    def _write(self, element: Element, cells: list[grids.Cell], width: int, is_sure: bool) -> None:
        varies = len({cell.blank for cell in cells}) > 1 and any(cell.text for cell in cells)
        for cell in cells:
            if cell.blank and varies and (is_sure or cell.blank.startswith("shaded")):
                cell.text = cell.text or f"[{cell.blank}]"
        rows = [
            [cell.text for cell in cells[at : at + width]] for at in range(0, len(cells), width)
        ]
        if lines := [grids.line(row) for row in rows if any(row)]:
            self._parts[element.began : element.boxes[-1].end] = [LINE, "\n".join(lines), LINE]


def _moves(layout: Mapping[str, str], *kinds: str) -> bool:
    """Tell whether any property, or any whose name starts with one of `kinds`, may move text."""
    return any(
        name.startswith(kinds or "") and not _IN_ORDER.fullmatch(f"{name}:{value}")
        for name, value in layout.items()
    )


def _columns(layout: Mapping[str, str]) -> int:
    """Count a grid's columns. It is 0 if that depends on the window or on anything unknown."""
    tracks = layout.get("grid-template-columns", "auto")[:500]
    tracks = re.sub(
        r"(?:minmax|fit-content|calc)\([^()]*\)", "auto", re.sub(r"\[.*?\]", " ", tracks)
    )
    tracks = re.sub(
        r"repeat\(\s*(\d\d?)\s*,([^()]*)\)", lambda found: f" {found[2]} " * int(found[1]), tracks
    )
    return 0 if re.search(r"[()]|subgrid|inherit", tracks) else len(tracks.split())
