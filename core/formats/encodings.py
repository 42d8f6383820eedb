"""Telling text from binary data, and which encoding it is in."""

import codecs
import re

# These codecs keep the mark as U+FEFF, so text that is decoded and encoded again is unchanged.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)
_LEGACY = ["cp1251", "koi8_r", "cp1253", "cp1255", "cp1256", "cp932", "gb18030", "big5", "cp949"]
_CONTROLS = re.compile(rb"[\x01-\x06\x0e-\x19\x1c-\x1f]")
BOM = "\ufeff"
SAMPLE = 65_536


def encoding_of(data: bytes) -> str | None:
    """The encoding of a file or of its start, or None if it is not text."""
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return encoding
    head = data[:SAMPLE]
    if b"\0" in head:
        return _unmarked_utf16(head)
    if len(_CONTROLS.findall(head)) > 2 + len(head) // 20:
        return None
    if data.isascii():
        return "utf-8"
    text = codecs.getincrementaldecoder("utf-8")("replace").decode(data, len(data) < SAMPLE)
    damaged = text.count("\ufffd") - data.count("\ufffd".encode())
    sound = len(text) - len(text.encode("ascii", "ignore")) - damaged
    return "utf-8" if sound >= 2 * damaged else _legacy(data)


def _unmarked_utf16(head: bytes) -> str | None:
    for encoding, high, low in (("utf-16-le", 1, 0), ("utf-16-be", 0, 1)):
        letters = head[low::2]
        plain = b"\0" not in letters and not _CONTROLS.search(letters)
        if plain and len(head) % 2 == 0 and head[high::2].count(0) > 0.7 * len(letters):
            return encoding
    return None


def _legacy(data: bytes) -> str:
    """Western text has accents here and there. Other scripts come in runs, and take statistics."""
    first = re.search(rb"[\x80-\xff]", data)
    start = data.rfind(b"\n", 0, first.start()) + 1 if first else 0
    sample = data[start : start + SAMPLE]
    runs = [len(run) for run in re.findall(rb"[\x80-\xff]+", sample)]
    if sum(run for run in runs if run > 2) > sum(runs) / 3:
        from charset_normalizer import from_bytes

        whole_lines = sample[: sample.rfind(b"\n") + 1] if len(sample) == SAMPLE else sample
        if best := from_bytes(whole_lines or sample, cp_isolation=_LEGACY).best():
            return best.encoding
    return "latin-1" if re.search(rb"[\x81\x8d\x8f\x90\x9d]", data) else "cp1252"
