"""Taking out the thinking that some models write into their answer."""

import re

_NAMES = ("think", "thinking", "thought")
_NAME = f"({'|'.join(_NAMES)})"
# A tag inside a line or a code block is an answer about such tags, and stays.
_CODE_OR_THINKING = re.compile(
    rf"```.*?(?:```|\Z)|^[ \t]*<{_NAME}>.*?(?:</\1>\s*|\Z)", re.DOTALL | re.MULTILINE
)
# Some chat templates write the opening tag themselves.
_UNOPENED = re.compile(r"\A(?:(?!<think>|```).)*?(?<![` ])</think>\s*", re.DOTALL)


def without_thinking(text: str, *, finished: bool) -> str:
    """Remove thinking tags and what they hold.

    Until the text is finished, an ending that may become such a tag is held back too.
    """
    if "</think>" in text:
        text = _UNOPENED.sub("", text)
    if "<th" in text:
        text = _CODE_OR_THINKING.sub(lambda found: "" if found[1] else found[0], text)
    before, _, last_line = text.rpartition("\n")
    if not finished and any(f"<{name}>".startswith(last_line.lstrip()) for name in _NAMES):
        text = before
    return text.strip()
