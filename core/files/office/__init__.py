"""The text of Word, Excel, PowerPoint and OpenDocument files, as they look.

These files are zipped XML. The libraries that read them hold a whole document in memory and drop
much that a reader sees, such as the numbers of clauses, so they are streamed here.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import IO, BinaryIO
from zipfile import ZipFile

from core.errors import ToolError
from core.files.office import marks, opendocument, slides, word, workbook
from core.files.office.package import Package
from core.formats import choices, fills
from core.text import count

MAX_UNPACKED = 200 * 2**20
AHEAD = 100_000  # Characters. A legend often stands below what it explains.
_ROOTS = {"document", "presentation", "workbook", "document-content"}
_USUAL_PARTS = ("word/document.xml", "xl/workbook.xml", "ppt/presentation.xml", "content.xml")


def lines(file: BinaryIO, name: str, exact: bool = False, enclosed: bool = False) -> Iterator[str]:
    """Yield a document's lines, or raise if it is too large, encrypted or a plain zip file.

    With `exact`, sheets hold their stored values and no marks, for adding up.
    """
    package, names = Package(ZipFile(file), enclosed), fills.Names()
    found = _read_ahead(package.tabs.noted(_lines(package, name, exact)), package.legend.see)
    found = map(choices.plain, found) if exact else choices.shown(found, package.legend)
    yield from map(names.written, _read_ahead(found, names.see))
    if package.frames > 1:
        package.unshown.add("where text boxes stand")
    if marks.COLOURS in package.unshown and names:
        package.unshown ^= {marks.COLOURS, "any unmarked colours"}
    if package.unshown and not exact:
        yield f"[Not shown in this text: {', '.join(sorted(package.unshown))}]"


def _read_ahead(found: Iterable[str], see: Callable[[str], None]) -> Iterator[str]:
    """Hold lines back until the colours or the legends that follow them have been seen."""
    held, size = deque[str](), 0
    for line in found:
        see(line)
        held.append(line)
        size += len(line) + 1
        while size > AHEAD:
            size -= len(held[0]) + 1
            yield held.popleft()
    yield from held


def open_pictures(file: BinaryIO, name: str, numbers: list[int]) -> Iterator[IO[bytes]]:
    """Open the pictures that a document's text gives these numbers."""
    package = Package(ZipFile(file))
    for _ in _lines(package, name, exact=False):
        if len(package.pictures) >= max(numbers):
            break
    if (total := len(parts := list(package.pictures))) < max(numbers):
        message = f"{name} has {count(total, 'picture')} to show, and `page` counts those."
        raise ToolError("past_the_end", message, "Its text is read by `offset`, in lines.")
    return (package.open(parts[number - 1]) for number in numbers)


def _lines(package: Package, name: str, exact: bool) -> Iterator[str]:
    parts = package.archive.infolist()
    if sum(p.file_size for p in parts if p.filename.endswith((".xml", ".rels"))) > MAX_UNPACKED:
        raise ToolError("too_large", f"{name} unpacks to more than {MAX_UNPACKED >> 20} MB.")
    if package.xml("META-INF/manifest.xml").find(".//encryption-data") is not None:
        raise ToolError("encrypted", f"{name} needs a password.", "Ask for a copy without one.")
    main = next(filter(package.has, (*package.linked("", "officeDocument"), *_USUAL_PARTS)), "")
    kind = main.endswith(".xml") and package.stream(main, _ROOTS).tag
    if main == "content.xml":
        yield from opendocument.Document(package, exact).lines()
    elif kind == "document":
        yield from word.Document(package, main).lines()
    elif kind == "presentation":
        yield from slides.Deck(package, main).lines()
    elif kind == "workbook":
        yield from workbook.Workbook(package, main, exact).lines()
    else:
        raise ToolError("unsupported", f"{name} is a zip archive, not a document.", "Unpack it.")
