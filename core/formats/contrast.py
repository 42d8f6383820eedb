"""The elements of a page that stand out from their siblings by colour, shading or a box.

A greyed-out step has not happened, and a shaded day is unlike the others. A colour that all the
siblings share says nothing, so it gets no mark.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from core.formats import choices, grids

INLINE = "inline"
MAX_PARTS = 200  # Of an element that gets a mark, so that deep nesting is not slow.
MAX_ITEM, MAX_BLOCK = 300, 80  # Characters. Longer blocks are parts of a layout, and no options.


@dataclass(slots=True)
class Piece:
    """An element that has ended, or a text that lies directly in its parent."""

    kind: str
    size: int
    colour: str | None  # The placeholder that all its text has. None if it is mixed or a link.
    frame: str = ""  # Such as "shaded red" or "boxed".
    parts: range = range(0)  # Where the writer holds its text, unless that is in cells.
    cells: list[grids.Cell] = field(default_factory=list)


def whole(kind: str, frame: str, pieces: list[Piece]) -> Piece:
    """Sum up an element from its pieces. It takes the frame of one that holds all its text."""
    written = [piece for piece in pieces if piece.size]
    colours, frames = {piece.colour for piece in written}, {piece.frame for piece in written}
    frame = frame or (frames.pop() if len(frames) == 1 else "")
    size = sum(piece.size for piece in written)
    return Piece(kind, size, colours.pop() if len(colours) == 1 else None, frame)


def mark(pieces: list[Piece], parts: list[str], quoted: bool) -> Iterator[str]:
    """Mark the siblings that stand out, and yield the kinds of difference that got no mark."""
    if len({(piece.colour or "", piece.frame) for piece in pieces}) == 1:
        return
    groups = defaultdict[str, list[Piece]](list)
    for piece in pieces:
        groups[piece.kind] += [piece] * bool(piece.size or piece.kind == "td")
    for kind, peers in groups.items():
        is_item = kind in (INLINE, "li")
        longest = MAX_ITEM if kind == "tr" else MAX_BLOCK
        alike = is_item or (len(peers) > 2 and all(peer.size <= longest for peer in peers))
        alike &= sum(bool(peer.size) for peer in peers) > (kind != "td")
        colours = {peer.colour for peer in peers} - {None}
        is_grid = all(peer.frame for peer in peers)  # Then a box sets nothing apart.
        own = ["" if is_grid and peer.frame == choices.BOXED else peer.frame for peer in peers]
        frames = Counter(own)
        for peer, frame in zip(peers, own, strict=True):
            is_quick = len(peer.parts) <= MAX_PARTS
            fits = alike and is_quick and peer.size <= MAX_ITEM
            if peer.colour and len(colours) > 1:
                if fits or (quoted and is_quick):  # In a quote, it is often somebody's answer.
                    _edit(peer, parts, "")
                else:
                    yield "colours"
            is_usual = 2 * frames[frame] > len(peers)
            if frame and not (is_usual and (frame == choices.BOXED or not frames[""])):
                is_stripe = not is_item and kind != "td" and 3 * frames[frame] > len(peers)
                if fits and not is_stripe and (peer.size or len(peers) > 3):
                    _edit(peer, parts, frame)
                elif peer.size:
                    yield "boxes" if frame == choices.BOXED else "shading"


def _edit(piece: Piece, parts: list[str], frame: str) -> None:
    """Mark a piece's frame, or else its colour, in the place where its text is held."""

    def framed(text: str) -> str:
        line = r"((?:^(?:-|\w{1,4}\.) )?)([^\s\x01\x02](?:[^\n\x01]*[^\s\x01\x02])?)"
        return re.sub(line, rf"\1[{frame}: \2]", text)

    change = framed if frame else choices.insisted
    for cell in piece.cells:
        cell.text = change(cell.text) or f"[{frame}]" * bool(frame and piece.kind == "td")
    if places := piece.parts:
        text = change("".join(parts[places.start : places.stop]))
        parts[places.start : places.stop] = [text, *[""] * (len(places) - 1)]
