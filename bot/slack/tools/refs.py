"""Ids, refs and links, as people and models write them."""

import re

CHANNEL = re.compile(r"[CDG](?=[A-Z]*\d)[A-Z0-9]{2,20}|[CDG][A-Z]{8,12}")
USER = re.compile(r"[UW](?=[A-Z]*\d)[A-Z0-9]{2,20}|[UW][A-Z]{8,12}")
FILE = re.compile(r"\bF[A-Z0-9]{6,20}\b")
_REF = re.compile(r"(.+)[:/](\d{9,11}\.\d{6})")
_LINK = re.compile(r"https?://[^/]+/archives/(\w+)(?:/p(\d{9,11})(\d{6}))?/?(?:\?.*)?")
_MARKUP = re.compile(r"<[@#]?([^<>|]+)(?:\|[^<>]*)?>")


def split(text: str) -> tuple[str, str]:
    """Split a ref or a link into a chat or a person, and a message's timestamp if it has one."""
    text = text.strip().removeprefix("slack:")
    if marked := _MARKUP.fullmatch(text):
        text = marked[1]
    if link := _LINK.fullmatch(text):
        return link[1], f"{link[2]}.{link[3]}" if link[2] else ""
    ref = _REF.fullmatch(text)
    return (ref[1], ref[2]) if ref else (text, "")
