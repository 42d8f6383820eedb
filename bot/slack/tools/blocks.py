"""Block Kit from a model, made safe: it can show text, and do nothing else."""

import re
import unicodedata
from typing import Any

from bot.slack import reading
from bot.slack.render import MAX_BLOCKS, MAX_MESSAGE, MAX_TEXT, draw
from bot.slack.richtext import LINKABLE
from core.chat import posts
from core.errors import UserError
from core.records import Json
from core.text import clip, utf16_length

MAX_OWN_BLOCKS = MAX_BLOCKS - 2  # The others are for mentions and the signature.
MAX_HEADER = 150
TEXTS = ("plain_text", "mrkdwn")
SPANS = ("text", "link", "emoji")
PARAGRAPHS = ("rich_text_section", "rich_text_list", "rich_text_quote", "rich_text_preformatted")
BLOCKS = ("header", "section", "context", "divider", "markdown", "rich_text", "table")
# For each type of element, the fields that hold child elements, and the types allowed there.
INSIDE: dict[str, dict[str, tuple[str, ...]]] = {
    "header": {"text": ("plain_text",)},
    "section": {"text": TEXTS, "fields": TEXTS},
    "context": {"elements": TEXTS},
    "rich_text": {"elements": PARAGRAPHS},
    "table": {"rows": ("raw_text", "rich_text")},
    **{kind: {"elements": SPANS} for kind in PARAGRAPHS},
    "rich_text_list": {"elements": ("rich_text_section",)},
}
WORDS = {"link": ("url", "text"), "emoji": ("name",)} | dict.fromkeys(
    (*TEXTS, "markdown", "raw_text", "text"), ("text",)
)
LAYOUT = ("style", "indent", "offset", "border", "emoji", "expand")
STYLES = ("bold", "italic", "strike", "code")
NOT_A_LINK = re.compile(r"<(?!(?:https?://|mailto:)[^<>\s|]+(?:\|[^<>]*)?>)")
CARD_WORDS = re.compile(
    r"(?<![\w/])(?:[/!]|/sayso )(?:approve|allow)\b|^asks because\b|^allow would cover\b",
    re.MULTILINE,
)


def from_markdown(text: str) -> list[Json]:
    blocks = draw([posts.markdown(text)])
    if sum(block["type"] == "table" for block in blocks) > 1:  # Slack takes one in a message.
        blocks = draw([posts.markdown(text)], tables=False)
    return _checked(blocks)


def from_model(given: list[Json]) -> list[Json]:
    """Rebuild a model's blocks from known fields, so that only what the card shows goes out."""
    blocks: list[Json] = []
    for number, block in enumerate(given):
        clean = _clean(block, BLOCKS, f"blocks[{number}]")
        is_markdown = clean["type"] == "markdown"  # Slack's own would ping and fetch pictures.
        blocks += draw([posts.markdown(clean["text"])], tables=False) if is_markdown else [clean]
    return _checked(blocks)


def shown(blocks: list[Json]) -> str:
    """Extract all the words of blocks, with the address of every link."""
    return reading.content({"bot_id": "ours", "blocks": blocks})


def _clean(node: Any, allowed: tuple[str, ...], path: str) -> Json:
    kind = node.get("type") if isinstance(node, dict) else None
    if kind not in allowed:
        raise UserError(
            f"{path} cannot be {clip(repr(kind), 40)}. Use {', '.join(allowed)}. A post holds no "
            "buttons, inputs or pictures, and notifies only through `mentions`."
        )
    if "accessory" in node:
        raise UserError(f"{path} has an accessory. A post holds no buttons, inputs or pictures.")
    clean = {"type": kind} | {key: _layout(node[key]) for key in LAYOUT if key in node}
    for key, kinds in INSIDE.get(kind, {}).items():
        if key in node:
            clean[key] = _children(node[key], kinds, f"{path}.{key}", 2 if key == "rows" else 1)
    for key in WORDS.get(kind, ()):
        if isinstance(node.get(key), str) and node[key]:
            clean[key] = node[key].encode(errors="replace").decode()
        elif (kind, key) != ("link", "text"):
            raise UserError(f"{path} needs `{key}`, as text that is not empty.")
    if kind in INSIDE and not clean.keys() & INSIDE[kind].keys():
        raise UserError(f"{path} needs `{'` or `'.join(INSIDE[kind])}`.")
    if kind == "link" and not LINKABLE.fullmatch(clean["url"]):
        raise UserError(f"{path} must link to an http, https or mailto address.")
    if kind == "mrkdwn":
        clean |= {"text": NOT_A_LINK.sub("&lt;", clean["text"]), "verbatim": True}
    if kind in TEXTS and utf16_length(clean["text"]) > MAX_TEXT:
        raise UserError(f"{path} is longer than {MAX_TEXT:,} characters. Split it.")
    if kind == "header" and len(clean["text"]["text"]) > MAX_HEADER:
        raise UserError(f"{path} is longer than {MAX_HEADER} characters. Shorten it.")
    return clean


def _children(value: Any, allowed: tuple[str, ...], path: str, depth: int) -> Any:
    if not depth or path.endswith(".text"):
        return _clean(value, allowed, path)
    if not isinstance(value, list) or not value:
        raise UserError(f"{path} must be a list that is not empty.")
    return [_children(child, allowed, f"{path}[{n}]", depth - 1) for n, child in enumerate(value)]


def _layout(value: Any) -> Any:
    if isinstance(value, dict):
        return {style: True for style in STYLES if value.get(style)}
    if isinstance(value, int) or value in ("bullet", "ordered"):
        return value
    raise UserError(f"{clip(repr(value), 40)} is not a style or a layout that Slack knows.")


def _checked(blocks: list[Json]) -> list[Json]:
    """Refuse a post that is empty, is too long or could pass for an approval card."""
    text = shown(blocks)
    if not text.strip():
        raise UserError("The post has no text.")
    if len(blocks) > MAX_OWN_BLOCKS or utf16_length(text) > MAX_MESSAGE:
        raise UserError(
            f"A post holds at most {MAX_OWN_BLOCKS} blocks and {MAX_MESSAGE:,} characters. "
            "Shorten it, or post the rest in its thread."
        )
    letters = unicodedata.normalize("NFKC", text).casefold()
    bare = "".join(c for c in letters if c not in "*_~`" and unicodedata.category(c) != "Cf")
    if found := CARD_WORDS.search(re.sub(r"[^\S\n]+", " ", bare)):
        raise UserError(f"With “{found[0]}” the post could pass for an approval card. Reword it.")
    return blocks
