"""What a file holds: its revision, and its text in the form that it was saved in."""

import hashlib
import io
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import BinaryIO, TextIO

from core.errors import ToolError
from core.files.paths import open_file
from core.formats import encodings

Span = tuple[int, int, str]
MAX_LOADED = 4 * 2**20
CHUNK = 2**18


@dataclass(frozen=True)
class Snapshot:
    """A file as it was at one moment."""

    revision: str
    size: int
    mode: int
    data: bytes | None  # None for a file too large to load.


def revision_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:12]


def snapshot_of(file: BinaryIO) -> Snapshot:
    """Load an open file. One that is too large gets a revision from its size and time instead."""
    status = os.fstat(file.fileno())
    mode = status.st_mode & 0o777
    if status.st_size <= MAX_LOADED and len(data := file.read(MAX_LOADED + 1)) <= MAX_LOADED:
        return Snapshot(revision_of(data), len(data), mode, data)
    stamp = f"{status.st_size} {status.st_mtime_ns}".encode()
    return Snapshot(revision_of(stamp), status.st_size, mode, None)


def snapshot(path: Path) -> Snapshot | None:
    try:
        with open_file(path) as file:
            return snapshot_of(file)
    except FileNotFoundError:
        return None


@dataclass(frozen=True)
class Text:
    """A file's text, and the form to save it in.

    `body` has no byte order mark. Its lines end in LF or CRLF, each as in the file.
    """

    body: str
    encoding: str = "utf-8"
    mark: str = ""
    classic: bool = False  # The file's lines end in a lone CR.
    doubt: str = ""  # Why its letters may be wrong.

    @property
    def newline(self) -> str:
        """The line ending that most of the body's lines have."""
        return "\r\n" if 2 * self.body.count("\r\n") > self.body.count("\n") else "\n"

    def encode(self, body: str) -> bytes:
        """Encode a new body with this file's encoding, byte order mark and lone CRs, if any."""
        if self.classic:
            body = with_ends(body, "\r")
        try:
            return (self.mark + body).encode(self.encoding, "surrogateescape")
        except UnicodeEncodeError as error:
            raise ToolError(
                "cannot_encode",
                f"The file is in {self.encoding}, which has no {error.object[error.start]!r}.",
                "Leave that character out, or write a file of another name, which will be UTF-8.",
            ) from None


def decode(data: bytes, encoding: str = "") -> Text | None:
    """Decode a file for editing. Return None unless it is text that encodes back to `data`."""
    try:
        if encoding:
            text = Text(data.decode(encoding, "surrogateescape"), encoding)
        elif (decoded := encodings.decode(data, exact=True)).binary:
            return None
        else:
            # What an edit adds to plain ASCII is saved as UTF-8, whatever else would fit so far.
            plain = decoded.text.isascii() and not decoded.encoding.startswith("utf")
            text = Text(decoded.text, "utf-8" if plain else decoded.encoding, decoded.mark)
            text = replace(text, doubt=decoded.doubt)
        if "\r" in text.body and "\n" not in text.body:
            text = replace(text, body=text.body.replace("\r", "\n"), classic=True)
        return text if text.encode(text.body) == data else None
    except (UnicodeError, ToolError):
        return None


def with_ends(text: str, newline: str) -> str:
    return text.replace("\r\n", "\n").replace("\n", newline)


def split_lines(text: str) -> list[str]:
    """Split into lines that keep their endings. Unlike `splitlines`, it splits only at LF."""
    return re.findall(r"[^\n]*\n|[^\n]+", text)


def bare(line: str) -> str:
    return line[:-1].removesuffix("\r") if line.endswith("\n") else line


def anchor(number: int, revision: str) -> str:
    """Make the label by which an edit names a line of one revision.

    It hashes the line's number, since a hash of its text would fit every line with that text.
    """
    return f"{number}:{revision_of(f'{revision} {number}'.encode())[:4]}"


def stream(
    file: BinaryIO, whole: bytes | None = None, encoding: str = ""
) -> tuple[TextIO | None, str]:
    """Open a file as a stream of text, or None if it is binary, with any doubt about its encoding.

    Unless `encoding` is given, it is found from `whole`, if the file is loaded already, or else
    from the file's start.
    """
    file.seek(0)
    head = encodings.decode(whole or file.read(encodings.SAMPLE))
    if head.binary and not encoding:
        return None, ""
    file.seek(0)
    newline = None if "\r" in head.text and "\n" not in head.text else "\n"
    text = io.TextIOWrapper(file, encoding or head.stream_encoding, "replace", newline)
    return text, "" if encoding else head.doubt


def chunks(text: TextIO) -> Iterator[tuple[int, str]]:
    """Yield blocks of lines, each with its first line's number. Only a very long line is cut."""
    text.seek(0)
    number = 1
    while chunk := text.read(CHUNK) + text.readline(CHUNK):
        yield number, chunk
        number += chunk.count("\n")


def pieces(text: TextIO, first: int) -> Iterator[tuple[int, str]]:
    """Yield numbered lines from `first` on. A very long one comes in pieces with one number."""
    for start, chunk in chunks(text):
        if start + chunk.count("\n") >= first:
            yield from islice(enumerate(split_lines(chunk), start), max(0, first - start), None)


def count_lines(text: TextIO) -> int:
    text.seek(0)
    ends, last = 0, "\n"
    while chunk := text.read(CHUNK):
        ends, last = ends + chunk.count("\n"), chunk[-1]
    return ends + (last != "\n")


def size_in_words(size: int) -> str:
    for unit, shift in (("GB", 30), ("MB", 20), ("KB", 10)):
        if size >> shift:
            return f"{size / 2**shift:.1f} {unit}"
    return f"{size} B"


def splice(body: str, spans: Iterable[Span], if_overlapping: str = "") -> str:
    """Replace each span of `body` with its new text. Spans must not overlap."""
    parts, position, added = [], 0, 0
    for start, end, new in sorted(spans, key=lambda span: span[:2]):
        if start < position:
            raise ToolError("bad_edit", "Two edits overlap.", if_overlapping)
        if (added := added + len(new)) > MAX_LOADED:
            raise ToolError("too_large", f"The edits add more than {MAX_LOADED >> 20} MB.")
        parts += [body[position:start], new]
        position = end
    return "".join(parts) + body[position:]
