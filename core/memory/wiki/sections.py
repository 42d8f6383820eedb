"""Generated sections: the part of a page that one automation writes.

A section's first line holds a digest of what was published. That reveals a person's edit inside it,
even after an export and an import.
"""

import hashlib
import re
from collections.abc import Callable

from core.types.results import ToolError

_MARKER = "<!-- sayso:"
_OWNER = re.compile(rf"{_MARKER}(?:generated|end) (\S+) ")


def publish(text: str, owner: str, content: str) -> str:
    """Replace the owner's section in `text`, or add it at the end.

    Raises ToolError if a person has edited inside the section.
    """
    if _MARKER in content:
        raise ToolError("invalid_arguments", f"The content must not have a {_MARKER} marker in it.")
    section = _with_markers(owner, content.strip())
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


def rewrite(text: str, change: Callable[[str], str]) -> str:
    """Apply a change of Sayso's own, such as repairing links, and renew the sections' digests.

    The change then does not count as a person's edit. A section that was already edited keeps its
    old digest.
    """
    owners = [owner for owner in set(_OWNER.findall(text)) if _intact(text, owner)]
    text = change(text)
    for owner in owners:
        if found := _find(text, owner):
            text = (
                text[: found.start()] + _with_markers(owner, found[2].strip()) + text[found.end() :]
            )
    return text


def handwritten(text: str) -> str:
    """Return `text` without its generated sections."""
    whole = rf"{_MARKER}generated (\S+) \w+ -->.*?{_MARKER}end \1 -->"
    return re.sub(whole, "", text, flags=re.S).strip()


def _find(text: str, owner: str) -> re.Match[str] | None:
    if _OWNER.findall(text).count(owner) != 2:
        return None
    name = re.escape(owner)
    return re.search(rf"{_MARKER}generated {name} (\w+) -->(.*){_MARKER}end {name} -->", text, re.S)


def _intact(text: str, owner: str) -> re.Match[str] | None:
    found = _find(text, owner)
    return found if found and found[1] == _digest(found[2]) else None


def _with_markers(owner: str, content: str) -> str:
    return f"{_MARKER}generated {owner} {_digest(content)} -->\n{content}\n{_MARKER}end {owner} -->"


def _digest(content: str) -> str:
    """Hash a section's content, ignoring the white space that editors add and remove."""
    return hashlib.sha256(" ".join(content.split()).encode(errors="replace")).hexdigest()[:12]
