"""A post, or a run's progress, as Telegram messages."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

from bot.telegram.markdown import add_markdown
from bot.telegram.styled import Styled
from core.chat.channel import Live
from core.chat.posts import Block, Button, File, Post, markdown, note
from core.records import Json
from core.text import one_line

# Longer answers become a file: nobody reads four screens of messages on a phone.
MAX_CHARACTERS = 12_000
MAX_MESSAGES = 8
SHOWN_START = 1500
SHOWN_LIVE = 3000

_BLOCK_STYLES = {"title": "bold", "note": "italic", "code": "pre"}
_BUTTON_STYLES = {"good": {"style": "success"}, "bad": {"style": "danger"}, "": {}}


@dataclass(frozen=True)
class Text:
    styled: Styled
    keyboard: Sequence[Sequence[Json]] = ()


@dataclass(frozen=True)
class Document:
    name: str
    content: bytes


Part = Text | File | Document


def render(post: Post) -> list[Part]:
    parts: list[Part] = [*post.files]
    too_long = len(post.plain) > MAX_CHARACTERS
    pieces = [] if too_long else list(islice(_styled(post.blocks).split(), MAX_MESSAGES + 1))
    if too_long or len(pieces) > MAX_MESSAGES:
        name = "answer.md" if any(b.kind == "markdown" for b in post.blocks) else "message.txt"
        whole = "\n\n".join(block.text for block in post.blocks)
        parts.append(Document(name, whole.encode(errors="replace")))
        pieces = [_start(post.blocks, f"That is the start. The whole text is in {name}.")]
    keyboard = [[_key(button) for button in row] for row in post.buttons if row]
    if keyboard and not pieces:
        pieces = [Styled("Choose:")]
    parts += [Text(piece) for piece in pieces[:-1]]
    return parts + [Text(piece, keyboard) for piece in pieces[-1:]]


def render_live(live: Live) -> Text | None:
    """The start of the answer so far, and the status under it. None if both are empty."""
    if not (live.text.strip() or live.status.strip()):
        return None
    return Text(_start([markdown(live.text)], one_line(live.status, 200), SHOWN_LIVE))


def _start(blocks: Sequence[Block], footnote: str, limit: int = SHOWN_START) -> Styled:
    kept, room = [], 2 * limit
    for block in blocks:
        kept.append(block.but(text=block.text[:room]))
        room -= len(kept[-1].text)
    pieces = _styled(kept).split(limit)
    first = next(pieces, Styled())
    if next(pieces, None):
        first.new_line()
        first.add("…")
    return next(_styled([note(footnote)], first).split())


def _styled(blocks: Sequence[Block], out: Styled | None = None) -> Styled:
    out, spaced = out or Styled(), True
    for block in blocks:
        if not block.text.strip():
            continue
        out.new_line(blank=spaced or block.kind == "markdown")
        spaced = block.kind == "markdown"
        if block.kind == "markdown":
            add_markdown(out, block.text)
        else:
            language = block.language if block.kind == "code" else ""
            out.add(block.text, _BLOCK_STYLES.get(block.kind, ""), language)
    return out


def _key(button: Button) -> Json:
    label = one_line(button.label, 64) or "…"
    return {"text": label, "callback_data": button.data, **_BUTTON_STYLES[button.style]}
