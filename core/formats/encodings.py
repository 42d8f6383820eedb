"""Turning bytes into text, in whatever encoding they were saved."""

import re
import sys
from dataclasses import dataclass

# How much of a file is enough to tell text from binary data.
SAMPLE = 65_536

# chardet chooses among these alone. Each one more is another way to misread a short file.
_CANDIDATES = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1250", "cp1252", "cp1253", "cp1255", "cp1256", "koi8-r", "kz1048"),
    *("cp932", "cp949", "gb18030", "big5"),
)
_READ_AS = {
    "ascii": "utf-8",  # An edit may add any character.
    # It attracts short Western texts that chardet would otherwise take for Cyrillic or Greek.
    "cp1250": "cp1252",
    # It has the same Russian letters. With cp1251 itself, chardet reads an Italian "è" as Cyrillic.
    "kz1048": "cp1251",
}
_MARK = "\ufeff"
_UNREADABLE = re.compile("[\ufffd\udc80-\udcff]")


@dataclass(frozen=True)
class Decoded:
    """Text, and how it was saved: `(mark + text).encode(encoding)` writes it in the same form."""

    text: str
    binary: bool  # The data is not text, so `text` is only its readable parts.
    encoding: str
    mark: str  # The byte order mark, if the data began with one.
    stream_encoding: str  # For opening the same data as a stream. It skips the mark.


def decode(data: bytes, *, exact: bool = False) -> Decoded:
    """Decode a file, or the start of one, in the encoding that chardet finds. This blocks.

    Bytes that do not fit become U+FFFD, and the marks that joined files leave at the start of a
    line are dropped. With `exact`, both are kept so that the text can be encoded back, and
    damaged UTF-16 or UTF-32 raises UnicodeError.
    """
    import chardet

    found = chardet.detect(
        data,
        include_encodings=_CANDIDATES,
        max_bytes=sys.maxsize,  # A long table may have its first accent in the last row.
        compat_names=False,
    )["encoding"]
    encoding = stream_encoding = _READ_AS.get(found or "ascii", str(found))
    if encoding in ("utf-16", "utf-32"):  # These would write in this machine's byte order.
        encoding += "-le" if data[0] == 0xFF else "-be"
    encoding = encoding.removesuffix("-sig")
    mark = _MARK if encoding != stream_encoding else ""
    text = data.decode(encoding, "surrogateescape" if exact else "replace").removeprefix(mark)
    if not exact and _MARK in text:
        text = re.sub(f"(?m)^{_MARK}+", "", text)
    # chardet also finds no encoding for a coloured log, or for a text that starts as "BMW" does.
    binary = "\0" in text or (found is None and bool(_UNREADABLE.search(text)))
    return Decoded(text, binary, encoding, mark, stream_encoding)
