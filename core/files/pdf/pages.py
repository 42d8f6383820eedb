"""A PDF page by page, as text or as pictures."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any, BinaryIO

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from core.errors import ToolError
from core.files.pdf import (
    LOOK,
    annotations,
    covered,
    drawings,
    lettering,
    marks,
    ruled,
    shading,
    words,
)
from core.files.pdf.annotations import Annotations
from core.files.pdf.cells import cells_of, collide
from core.files.pdf.drawings import Drawings
from core.files.pdf.geometry import Box, Word
from core.files.pdf.grid import GUESSED
from core.files.pdf.layout import Layout
from core.formats import choices

REOPEN = 25  # Pages. PDFium keeps all that it has read of a file, images too, until it is closed.
MAX_PICTURES = 40
MAX_OUTLINES = 60  # A logo has fewer.
_RED_TWICE = re.compile(r"(\[in red: [^]]{1,200}]) \(in red\)")
TURNED = "[Set at an angle to the rest: {}]"


def lines(file: BinaryIO, name: str, password: str = "") -> Iterator[str]:
    return (_RED_TWICE.sub(r"\1", line) for line in choices.shown(_lines(file, name, password)))


def _lines(file: BinaryIO, name: str, password: str) -> Iterator[str]:
    with _opened(file, name, password) as document:
        count = len(document)
        yield from _about(document)
    layout, dropped = Layout(), set[str]()
    for first in range(0, count, REOPEN):
        with _opened(file, name, password) as document:
            for index in range(first, min(first + REOPEN, count)):
                try:
                    with closing(document[index]) as page:
                        yield from _page(document, page, index + 1, layout, dropped)
                except pdfium.PdfiumError:
                    yield f"[Page {index + 1} is damaged, and was not read]"
    if dropped:
        kinds = ", ".join(sorted(dropped))
        yield f"[Not shown in this text: {kinds}. read_file with `page` shows a page.]"


def drawn(file: BinaryIO, name: str, numbers: list[int], password: str, side: int) -> Iterator[Any]:
    """Yield a picture of each of these pages, whose longer `side` has so many pixels."""
    for number in numbers:
        with _opened(file, name, password) as document:
            if number > len(document):
                raise ToolError("past_the_end", f"{name} ends at page {len(document)}.")
            page = document[number - 1]
            bitmap = page.render((side - 0.5) / max(page.get_size()))
            yield bitmap.to_pil().convert("RGB")


@contextmanager
def _opened(file: BinaryIO, name: str, password: str) -> Iterator[Any]:
    try:
        document = pdfium.PdfDocument(file, password or None)
    except pdfium.PdfiumError as error:
        if error.err_code == raw.FPDF_ERR_SECURITY:
            message = f"{name} is locked to a certificate or to one program."
            raise ToolError("encrypted", message, "Ask for a copy that is not locked.") from None
        if error.err_code != raw.FPDF_ERR_PASSWORD:
            raise
        problem = "does not open with that password" if password else "needs a password"
        advice = "Ask for it and give it to read_file as `password`, or ask for a copy without one."
        raise ToolError("encrypted", f"{name} {problem}.", advice) from None
    with closing(document):
        document.init_forms()
        if document.formenv:
            raw.FPDF_RemoveFormFieldHighlight(document.formenv)
        yield document


def _about(document: Any) -> Iterator[str]:
    if document.get_formtype() == raw.FORMTYPE_XFA_FULL:
        yield (
            "[This is an XFA form, whose questions and answers only Adobe Reader shows. They were"
            " not read. Ask for a copy that was printed to PDF from there.]"
        )
    if names := [
        document.get_attachment(n).get_name() for n in range(document.count_attachments())
    ]:
        yield f"[Files attached to this PDF, which were not read: {', '.join(names)}]"


def _page(
    document: Any, page: Any, number: int, layout: Layout, dropped: set[str]
) -> Iterator[str]:
    """Write a page, and add to `dropped` the kinds of lettering that its text loses."""
    shapes, added, text = drawings.on(page), annotations.on(document, page), page.get_textpage()
    found, area = words.on(text, shapes, added.strikes), Box(*page.get_bbox())
    pictured = sum(_shared(box, area) for box, _ in shapes.images) / (area.width * area.height or 1)
    recognised = pictured > 0.35 and _is_recognised(found, shapes)
    unseen, replaced = set[int](), False
    if found and not recognised:
        unseen, replaced = covered.unseen(page, found, shapes)
    seen = covered.crossed_out([word for word in found if word.order not in unseen])
    annotations.add_appearances(document, number - 1, text, added.entries)
    if not (found or added.entries or added.remarks or added.drawn):
        if not (shapes.images or shapes.shapes or shapes.rules or shapes.fills):
            yield f"[Page {number} has no text]"
            return
        yield f"[Page {number} {LOOK}: it is a scan or a drawing, with no text]"
        return
    kinds = lettering.kinds(seen)  # Links lose theirs below, so as not to pass for choices.
    remarks = [remark.about(seen) for remark in added.remarks] + list(_linked(seen, added))
    reason = _why_look(seen, shapes, added, pictured, recognised)
    # PDFium drops a letter that stands just where the same one was.
    reason = reason or "some of its text was painted over and replaced" * replaced
    if shaded := shading.areas(seen, shapes):
        kinds.add(lettering.SHADING)
    dropped |= kinds
    if not reason and (named := lettering.explained(seen, kinds)):
        reason = f"it may give a meaning to {' and '.join(named)}, which this text leaves out"
    angles = Counter(word.angle for word in seen)
    main, *others = [angle for angle, _ in angles.most_common()] or [page.get_rotation()]
    seen += _entries(added, main, len(found))
    body, guessed, merged, patchy, tinted = list[str](), False, False, False, False
    for angle in (main, *others):
        rules = [rule.turned(angle) for rule in shapes.rules if not angle % 90]
        cells = cells_of([word for word in seen if word.angle == angle], rules)
        lettering.keep_greyed_out(cells)
        if angle == main:
            patchy, tinted = shading.judged(cells, shaded, shapes, angle)
        cells, doubt = ruled.in_rows(cells, rules)
        merged |= doubt
        writer = layout if angle == main else Layout()
        written = list(writer.lines(cells, number, area.turned(angle)))
        guessed |= GUESSED in written
        written = [line for line in written if line != GUESSED]
        body += written if angle == main else [TURNED.format("\n".join(written))]
    reason = reason or "this text may have lost the columns of a table" * guessed
    reason = reason or "some of its cells are shaded, which this text leaves out" * patchy
    yield f"[Page {number} {LOOK}: {reason}]" if reason else f"[Page {number}]"
    yield from body + [GUESSED] * guessed
    yield from remarks
    if hidden := " ".join(word.text for word in found if word.order in unseen):
        yield f"[In the file, but hidden from someone who looks at the page: {hidden}]"
    if not reason and (missing := _left_out(seen, shapes, merged, tinted)):
        yield f"[Left out: {missing}. read_file with page={number} shows the page.]"


def _shared(one: Box, other: Box) -> float:
    across = max(0, min(one.x1, other.x1) - max(one.x0, other.x0))
    return across * max(0, min(one.y1, other.y1) - max(one.y0, other.y0))


def _is_recognised(found: list[Word], shapes: Drawings) -> bool:
    """Tell whether the text is what a scanner made of the picture: invisible, or beneath it."""
    box, layer = max(shapes.images, key=lambda image: image[0].width * image[0].height)
    behind = sum(w.invisible or (w.layer < layer and box.holds(w.box)) for w in found)
    return behind > len(found) / 2


def _why_look(
    seen: list[Word], shapes: Drawings, added: Annotations, pictured: float, recognised: bool
) -> str:
    """Say why a page's text is not enough to go by, if it is not."""
    letters = "".join(word.text for word in seen)
    if recognised:
        return "it is a scan, and this text, which a program made of it, may have mistakes"
    if letters.count(words.UNKNOWN) > len(letters) / 20:
        return f"its font does not say which letters it draws, so they show as {words.UNKNOWN}"
    is_pieced = len(shapes.images) > MAX_PICTURES  # Some programs draw each line of text as one.
    if (
        is_pieced
        or pictured > 0.35
        or (len(letters) < 100 and (pictured > 0.05 or shapes.shapes > 100))
    ):
        return "much of it is a scan or a picture, which this text leaves out"
    if shapes.letters > MAX_OUTLINES:
        return "some of its words seem to be drawn as shapes, which this text leaves out"
    if added.drawn or marks.any_choice(seen, shapes):
        return "it has ticks, stamps, signatures or other marks, which this text leaves out"
    if collide(seen):
        return "some of its text is printed over other text, and may be jumbled here"
    if added.boxed or marks.any_boxed_figure(seen, shapes):
        return "it has digits in boxes, and this text may lose a decimal point between them"
    angles = Counter(word.angle for word in seen)
    if sum(sorted(angles.values())[:-1]) > 12 or marks.any_turned_heading(seen):
        return "its text runs in several directions, and this text loses what belongs to what"
    return ""


def _left_out(seen: list[Word], shapes: Drawings, merged: bool, tinted: bool) -> str:
    bars = sum(not any(box.holds(word.box) for word in seen) for box in shapes.fills[:100])
    count = len(shapes.images)
    parts = {
        "a picture" if count == 1 else f"{count} pictures": count,
        "drawings": shapes.shapes or bars > 2,
        "the colours of cells and other shaded areas": tinted,
        "which rows the taller cells of a table cover": merged,
        f"signs that show as {words.UNKNOWN}": any(words.UNKNOWN in word.text for word in seen),
    }
    return ", ".join(part for part, present in parts.items() if present)


def _linked(seen: list[Word], added: Annotations) -> Iterator[str]:
    """Put each link's address after its words, and yield a note for a link that has none."""
    for areas, address in added.links:
        linked = [word for word in seen if any(area.holds(word.box) for area in areas)]
        for word in linked:
            word.look = ""
        if not linked:
            yield f"[A link to {address}]"
        elif address.removeprefix("mailto:") not in "".join(word.text for word in linked):
            linked[-1].after += f" ({address})"


def _entries(added: Annotations, angle: int, order: int) -> Iterator[Word]:
    for number, entry in enumerate(added.entries, order):
        x0, y0, x1, y1 = entry.box.turned(angle)
        base = min((y0 + y1) / 2, y0 + 10) + 3
        yield Word(str(entry), entry.box, angle, x0, x1, base, 10, number, spaced=True)
