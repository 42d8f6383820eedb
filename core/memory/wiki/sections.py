"""The part of a page that one automation generates.

Its first line holds a digest of what was published, so a person's edit inside it shows, also after
an export and an import.
"""

import hashlib
import re
from collections.abc import Callable

from core.types.results import ToolError

_MARK = "<!-- sayso:"
_OWNER = re.compile(rf"{_MARK}(?:generated|end) (\S+) ")


def publish(text: str, owner: str, content: str) -> str:
    """`text` with the owner's section replaced, or added at the end."""
    if _MARK in content:
        raise ToolError("invalid_arguments", f"The content must not have a {_MARK} marker in it.")
    section = _sealed(owner, content.strip())
    if owner not in _OWNER.findall(text):
        return f"{text.rstrip()}\n\n{section}\n".lstrip("\n")
    if not (found := _intact(text, owner)):
        raise ToolError(
            "section_edited",
            "A person has edited inside the generated section, so nothing was published.",
            "Report this. To resume, they move their words out of the section and delete the "
            "section with both of its marker lines.",
        )
    return text[: found.start()] + section + text[found.end() :]


def resealed(text: str, change: Callable[[str], str]) -> str:
    """Make a change that is not a person's edit, such as mending links."""
    owners = [owner for owner in set(_OWNER.findall(text)) if _intact(text, owner)]
    text = change(text)
    for owner in owners:
        if found := _find(text, owner):
            text = text[: found.start()] + _sealed(owner, found[2].strip()) + text[found.end() :]
    return text


def handwritten(text: str) -> str:
    """`text` without its generated sections."""
    whole = rf"{_MARK}generated (\S+) \w+ -->.*?{_MARK}end \1 -->"
    return re.sub(whole, "", text, flags=re.S).strip()


def _find(text: str, owner: str) -> re.Match[str] | None:
    if _OWNER.findall(text).count(owner) != 2:
        return None
    name = re.escape(owner)
    return re.search(rf"{_MARK}generated {name} (\w+) -->(.*){_MARK}end {name} -->", text, re.S)


def _intact(text: str, owner: str) -> re.Match[str] | None:
    found = _find(text, owner)
    return found if found and found[1] == _digest(found[2]) else None


def _sealed(owner: str, content: str) -> str:
    return f"{_MARK}generated {owner} {_digest(content)} -->\n{content}\n{_MARK}end {owner} -->"


def _digest(content: str) -> str:
    """Editors add and remove white space unasked."""
    return hashlib.sha256(" ".join(content.split()).encode(errors="replace")).hexdigest()[:12]
