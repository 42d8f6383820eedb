"""The elements of a page that stand out from their siblings by colour, bold, shading or a box.

A greyed-out step has not happened, and a shaded day is unlike the others. A colour that all the
siblings share says nothing, so it gets no mark. Any other difference in style is reported as a gap.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable
from functools import lru_cache
from itertools import filterfalse
from typing import Any

from core.formats import choices, grids, icons, styles
from core.formats.elements import HEADINGS, LINES, PARAGRAPHS, Element, Piece, number_in, said, tidy

INLINE, LINK, OTHER = "inline", "a", "styling"
MAX_PARTS = 200  # Of an element that gets a mark, so that deep nesting is not slow.
MAX_ITEM, MAX_BLOCK = 300, 80  # Characters. Longer blocks are parts of a layout, and no options.
_KINDS = {tag: tag for tag in (*LINES, *PARAGRAPHS, LINK, "thead", "tbody")} | {"tfoot": "tbody"}
_ROLES = {LINK, "th", "thead", *HEADINGS}  # Meant to look unlike the text.
_ROWS = {"tr", "tbody", "thead", "div", "ul", "ol"}
_FILL = re.compile(r"background(?:-color)?:(?!.*\([^\d])")
_PAINT = re.compile(f"(?:border[a-z-]*)?color:|{_FILL.pattern}")
_EMPHASIS = {choices.BOLD, choices.UNDERLINED, styles.ITALIC}
# Equal sets are held once, so that a long table needs none for each row.
_held: Callable[[Hashable], frozenset[Any]] = lru_cache(maxsize=256)(frozenset)


def text(size: int, look: str, in_link: bool, place: int) -> Piece:
    colours = _held(((in_link, choices.colour_in(look)),))
    return Piece(
        INLINE, size, colours, _held(frozenset(look) & _EMPHASIS), parts=range(place, place + 1)
    )


class Contrasts:
    """Marks what stands out in one page, and gathers the kinds of difference that got no mark."""

    def __init__(
        self, parts: list[str], told: set[str], nearest: Callable[..., Element | None]
    ) -> None:
        self.unshown = set[str]()
        self.unmarked = set[str]()  # The frames that got no mark in some place.
        self._parts, self._told = parts, told  # The fills that get a mark in every place.
        self._meant = {("", ""): frozenset[str]()}  # The style behind each role and mark.
        self._nearest = nearest
        self._shades = defaultdict[str, set[str]](set)  # The colours of letters that share a name.

    def add(self, element: Element, parent: Element, lacks_sheet: bool) -> Piece | None:
        """Mark what stands out inside an element that ends, and add it to its parent's pieces."""
        tag, declared = element.tag, element.declared
        frame = "" if element.state or element.look is None else styles.frame_of(declared)
        if tag in ("col", "colgroup") and (table := self._nearest("table")):
            shade = styles.frame_of(f"{parent.declared * (tag == 'col')};{declared}")
            span = min(number_in(element, "span", 1), grids.MAX_COLUMNS) * (not element.children)
            table.columns += [shade * (shade != choices.BOXED)] * span
            del table.columns[grids.MAX_COLUMNS :]
            return None
        quoted = len(element.pieces) > 1 and bool(self._nearest("blockquote"))
        kind = _KINDS.get(tag, INLINE)
        piece = self._whole(kind, frame, styles.visible(declared), element.pieces, quoted)
        if frame.startswith("shaded") and not (piece.size or self._nearest("a", "button")):
            inner = "".join(self._parts[element.began : element.began + MAX_PARTS])
            has_space = kind == INLINE and bool(inner or "padding" in declared)
            if not tidy(inner) and icons.is_swatch(element, parent, has_space):
                self._parts.append(f" [{frame}] ")
                return None
        if piece.size and element.look and (colour := styles.values_in(declared).get("color")):
            self._shades[choices.name_of(element.look)] |= {styles.colour_of(colour)} - {""}
        if piece.frame.startswith("shaded"):
            element.blank = piece.frame
        elif lacks_sheet and not (piece.size or element.blank):
            element.blank = (name := said(element.attributes, "class", 60)) and f"class: {name}"
        parent.pieces.append(piece)
        return piece

    def gaps(self, text: str) -> list[str]:
        """Name what a page's finished text does not show. Two shades of letters get one mark."""
        alike = (name for name, shades in self._shades.items() if len(shades) > 1)
        shades = {f"shades of {name[3:]}" for name in alike if name and f"[{name}: " in text}
        return sorted(self.unshown | shades)

    def _whole(
        self, kind: str, frame: str, style: frozenset[str], pieces: list[Piece], quoted: bool
    ) -> Piece:
        """Compare an element's pieces, and sum them up. It takes over what they all share."""
        written = [piece for piece in pieces if piece.size]
        shared = frozenset.intersection(*[piece.style for piece in written] or [frozenset()])
        data = [piece for piece in written if piece.kind != "th"] or written  # Without its label.
        colours = _held(frozenset(colour for piece in data for colour in piece.colours))
        frames = {piece.frame for piece in data or pieces}
        roles = {piece.role for piece in written}
        if len(colours) > 1 or any(each.style != shared or each.frame for each in pieces):
            groups = defaultdict[str, list[Piece]](list)
            for piece in pieces:
                if piece.size or piece.kind in ("td", "th"):
                    groups[piece.kind].append(piece)
                elif piece.style - _EMPHASIS:  # A dot or a bar.
                    self._leave_out(piece.style - _EMPHASIS)
            for peers in groups.values():  # Emphasis in a sentence is no difference.
                usual = (
                    shared | _EMPHASIS
                    if None in roles and peers[0].kind in (INLINE, LINK)
                    else shared
                )
                self._mark(peers, usual, quoted)
            self._spread([piece for piece in written if piece.is_row])
        taken = frames.pop() if len(frames) == 1 else ""
        role = kind if kind in _ROLES else (len(roles) == 1 and roles.pop()) or ""
        kind = LINK if (kind, role) == (INLINE, LINK) else kind
        size, style = sum(piece.size for piece in written), _held(style | shared)
        whole = Piece(kind, size, colours, style, frame or taken, role, owns_frame=bool(frame))
        whole.is_marked = whole.frame == taken and all(each.is_marked for each in data or [whole])
        whole.is_row = kind in _ROWS and None not in roles and _is_row(kind, pieces)
        return whole

    def _spread(self, rows: list[Piece]) -> None:
        """Mark in all rows the colours of letters that are marked in any of them."""
        rows = [row for row in rows if _is_markable(row)]
        texts = [cell.text for row in rows for cell in row.cells]
        texts += [self._parts[place] for row in rows for place in row.parts]
        if signs := choices.insisted_in("".join(texts)):
            for row in rows:
                _edit(row, self._parts, signs=signs)

    def _leave_out(self, style: frozenset[str]) -> None:
        self.unshown |= {"colours" if _PAINT.match(each) else OTHER for each in style}

    def _mark(self, peers: list[Piece], usual: frozenset[str], quoted: bool) -> None:
        kind = peers[0].kind
        is_item = kind in (INLINE, LINK, "li")
        longest = MAX_ITEM if kind == "tr" else MAX_BLOCK
        alike = is_item or (len(peers) > 2 and all(peer.size <= longest for peer in peers))
        shown = sum(bool(peer.size) or _is_picture(peer) for peer in peers)
        alike &= shown > (kind != "td") and kind != "tbody"
        compared = (
            peer for peer in peers if len(peer.colours) == 1 or (kind in ("tr", "div") and alike)
        )
        colours = Counter(in_link for in_link, _ in {c for peer in compared for c in peer.colours})
        is_grid = all(peer.frame for peer in peers)  # Then a box sets nothing apart.
        is_grid |= any(each.startswith("border:") for each in usual)
        has_photos = all(peer.frame for peer in peers if _is_picture(peer))
        own = [
            ""
            if peer.frame == choices.BOXED and (is_grid or (has_photos and _is_picture(peer)))
            else peer.frame
            for peer in peers
        ]
        frames, bold = Counter(own), sum(choices.BOLD in peer.style for peer in peers)
        for peer, frame in zip(peers, own, strict=True):
            is_quick = len(peer.parts) <= MAX_PARTS and kind != "tbody"
            fits = alike and is_quick and peer.size <= MAX_ITEM
            in_link, colour = min(peer.colours) if len(peer.colours) == 1 else (False, "")
            marks, style = "", peer.style - usual
            if colour and colours[in_link] > 1:
                marks += colour
                if fits or (quoted and is_quick):  # In a quote, it is often somebody's answer.
                    _edit(peer, self._parts, signs=colour)
                else:
                    self.unshown.add("colours")
            if choices.BOLD in style and fits and bold < len(peers) and kind != INLINE:
                marks += "bold"
                _edit(peer, self._parts, "bold")
            is_usual = 2 * frames[frame] > len(peers)
            is_told = frame in self._told
            if is_told or (frame and not (is_usual and (frame == choices.BOXED or not frames[""]))):
                marks += frame
                is_stripe = not is_item and kind != "td" and 3 * frames[frame] > len(peers)
                is_entry = is_item or peer.is_row or (kind == "td" and len(peers) > 1)
                if (fits and not is_stripe and (peer.size or len(peers) > 3)) or (
                    is_told and _is_markable(peer) and (is_entry or peer.size <= MAX_BLOCK)
                ):
                    if not peer.is_marked:
                        _edit(peer, self._parts, frame)
                    peer.is_marked = True
                elif peer.size and not peer.is_marked:
                    self.unshown.add("boxes" if frame == choices.BOXED else "shading")
                if peer.is_marked and frame != choices.BOXED:  # Its name stands for this very fill.
                    marks, style = (
                        marks.removesuffix(frame),
                        frozenset(filterfalse(_FILL.match, style)),
                    )
            if not peer.is_marked:
                self.unmarked.add(frame)
            if style or peer.size:  # The text may give two looks in the same way.
                self._leave_out(style ^ self._meant.setdefault((peer.role or "", marks), style))


def _is_row(kind: str, pieces: list[Piece]) -> bool:
    has_cells = kind == "tr" or all(each.size <= MAX_BLOCK and each.kind != "tr" for each in pieces)
    return (has_cells and len(pieces) > 1) or any(each.is_row for each in pieces)


def _is_markable(piece: Piece) -> bool:
    """Tell whether a piece is an item or cells of a table, and no part of a page's layout."""
    if piece.cells:
        return not any(cell.has_table for cell in piece.cells)
    return piece.size <= MAX_ITEM and len(piece.parts) <= MAX_PARTS


def _is_picture(piece: Piece) -> bool:
    return not piece.size and any("picture" in cell.blank + cell.text for cell in piece.cells)


def _framed(label: str, text: str, mark: str) -> str:
    is_done = mark.startswith("shaded") and text.startswith(f"[{mark}") and text.endswith("]")
    return label + (text if is_done else f"[{mark}: {text}]")


def _edit(piece: Piece, parts: list[str], frame: str = "", signs: str = "") -> None:
    """Mark a piece's frame, or else some colours, in the place where its text is held."""

    def change(text: str, mark: str = frame) -> str:
        line = r"[^\s\x01\x02](?:[^\n\x01]*[^\s\x01\x02])?"
        text = text.replace(choices.BOLD, "") if mark == "bold" else text  # Or it is marked twice.
        if not mark:
            return choices.insisted(text, signs)
        return re.sub(
            rf"((?:^(?:-|\w{{1,4}}\.) )?)({line})",
            lambda found: _framed(found[1], found[2], mark),
            text,
        )

    for cell in piece.cells:
        mark = frame
        if frame.startswith("shaded"):  # A cell's own fill covers that of its row.
            mark = cell.blank if cell.blank.startswith("shaded") else frame * piece.owns_frame
            cell.blank = mark or cell.blank
        cell.text = change(cell.text, mark) or f"[{mark}]" * bool(mark and piece.kind == "td")
    if places := piece.parts:
        text = change("".join(parts[places.start : places.stop]))
        parts[places.start : places.stop] = [text, *[""] * (len(places) - 1)]
