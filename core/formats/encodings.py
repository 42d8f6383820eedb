"""Turning bytes into text, in whatever encoding they were saved."""

import re
import sys
from dataclasses import dataclass

# How much of a file is enough to tell text from binary data.
SAMPLE = 65_536

# chardet chooses among these. It takes a short Western text, such as "José Muñoz", for Greek or
# Hebrew, so other scripts are offered only for data that has a word of non-ASCII bytes.
_WESTERN = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
_OTHER = ("cp1251", "koi8-r", "cp1253", "cp1255", "cp1256", "cp932", "cp949", "gb18030", "big5")
_WORD = re.compile(rb"[\x80-\xff]{3}")
_MARK = "\ufeff"
# Text has these too, such as the escapes in a coloured log, but chardet takes them for data.
_CONTROLS = bytes.maketrans(b"\a\b\v\f\x1a\x1b\x7f", b" " * 7)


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
        # With its capital, a text that starts "BMW" would have the signature of a BMP picture.
        (data[:1].lower() + data[1:]).translate(_CONTROLS),
        include_encodings=_WESTERN + _OTHER if _WORD.search(data) else _WESTERN,
        max_bytes=sys.maxsize,  # A long table may have its first accent in the last row.
        compat_names=False,
    )["encoding"]
    # Plain ASCII fits any older encoding that it may declare, and what follows it may be UTF-8.
    plain = data.isascii() and not str(found).startswith("utf")
    encoding = stream_encoding = "utf-8" if plain or not found else found
    if encoding in ("utf-16", "utf-32"):  # These would write in this machine's byte order.
        encoding += "-le" if data[0] == 0xFF else "-be"
    encoding = encoding.removesuffix("-sig")
    mark = _MARK if encoding != stream_encoding else ""
    text = data.decode(encoding, "surrogateescape" if exact else "replace").removeprefix(mark)
    if not exact and _MARK in text:
        text = re.sub(f"(?m)^{_MARK}+", "", text)
    binary = found is None or "\0" in text[:SAMPLE]
    return Decoded(text, binary, encoding, mark, stream_encoding)
