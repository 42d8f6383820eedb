"""Small helpers for text that people read."""

import difflib
import json
import re
import unicodedata
from collections.abc import Iterable

# Letters and marks that draw nothing, although Unicode does not class them as controls.
_BLANKS = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\uffa0\ufe00-\ufe0e"
    "\U000e0100-\U000e01ef]"
)
_HIDDEN_CATEGORIES = {"Cc", "Cf", "Cs", "Co", "Zl", "Zp", "Zs"}
_UNUSUAL = re.compile(r"[^\x20-\x7e\n\t]")


def visible(text: str) -> str:
    """Spell out invisible and direction-changing characters, as in `<U+202E>`."""

    def spell(found: re.Match[str]) -> str:
        hidden = unicodedata.category(found[0]) in _HIDDEN_CATEGORIES or _BLANKS.match(found[0])
        return f"<U+{ord(found[0]):04X}>" if hidden else found[0]

    return _UNUSUAL.sub(spell, text)


def clip(text: str, limit: int) -> str:
    """Cut text to at most `limit` characters, ending in an ellipsis if any were cut."""
    return text if len(text) <= limit else text[: limit - 1] + "…"


def both_ends(text: str, limit: int) -> str:
    """Keep `limit` characters from the start and the end, where a log has its error, and say so."""
    if (cut := len(text) - limit) <= 0:
        return text
    note = f"[{count(cut, 'more character')} cut here.]"
    return f"{text[: limit // 2]}\n{note}\n{text[limit // 2 + cut :]}"


def one_line(text: str, limit: int = 120) -> str:
    return clip(" ".join(text[: limit * 8].split()), limit)


def clip_bytes(text: str, limit: int) -> str:
    """Cut text to at most `limit` bytes of UTF-8, without splitting a character."""
    return text[:limit].encode(errors="replace")[:limit].decode(errors="ignore")


def utf16_length(text: str) -> int:
    return len(text.encode("utf-16-le", errors="replace")) // 2


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def did_you_mean(wrong: str, names: Iterable[str]) -> str:
    """Suggest the nearest names in a sentence with a leading space. Empty if none is near."""
    near = similar(wrong, names)
    return f" Did you mean {' or '.join(near)}?" if near else ""


def similar(wrong: str, names: Iterable[str], cutoff: float = 0.6) -> list[str]:
    """List up to three names that are spelled much like this one, the nearest first."""
    by_key = {comparable(name): name for name in names}
    near = difflib.get_close_matches(comparable(wrong[:100]), by_key, n=3, cutoff=cutoff)
    return [by_key[key] for key in near]


def comparable(name: str) -> str:
    return re.sub(r"[\s_-]", "", name.casefold()).replace("\u2019", "'")


def show_call(tool: str, /, **args: object) -> str:
    """Write a call for a model to make, such as `read_file(path="a.txt")`.

    Values are JSON on one line, so none can break out of its quotes. `...` shows as `<as before>`.
    """

    def escape(found: re.Match[str]) -> str:
        return found[0] if visible(found[0]) == found[0] else json.dumps(found[0])[1:-1]

    def show(value: object) -> str:
        return "<as before>" if value is ... else json.dumps(value, ensure_ascii=False)

    listed = ", ".join(f"{name}={show(value)}" for name, value in args.items())
    return f"{tool}({_UNUSUAL.sub(escape, listed)})"
