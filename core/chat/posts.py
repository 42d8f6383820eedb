"""An outgoing message, in a form that every platform can draw."""

from collections.abc import Collection
from typing import Literal, Protocol

from core.records import Record

# Only a post's last message can be edited, so keep one that will be edited within this many
# UTF-16 units. A longer one is sent whole, as several messages.
MAX_SINGLE_MESSAGE = 3500


class Someone(Protocol):
    """Whom a post can mention, such as a `Person`."""

    @property
    def name(self) -> str: ...

    @property
    def ids(self) -> Collection[str]: ...


class Piece(Record):
    """A stretch of a block's text. With `ids`, it is the name of the person who has them."""

    text: str
    ids: tuple[str, ...] = ()


class Block(Record):
    """A part of a post's text.

    Only `markdown` is parsed. A `title` is bold and a `note` is quiet.
    """

    kind: Literal["markdown", "text", "title", "note", "code"]
    text: str
    language: str = ""
    fold: str = ""  # A label, under which `code` or a `note` is folded, where that can be done.
    pieces: tuple[Piece, ...] = ()  # The same text, cut at its mentions. See `mentioning`.
    ours: bool | None = None  # Whether Sayso wrote it, if its kind does not tell.

    @property
    def is_ours(self) -> bool:
        """Whether it is in Sayso's own words, so that a platform may respell commands in it."""
        return self.kind in ("text", "note") if self.ours is None else self.ours

    def mentions_on(self, platform: str) -> list[tuple[str, str]]:
        """Cut the text into pieces, each with the id on this platform that it mentions, or ""."""
        if "".join(piece.text for piece in self.pieces) != self.text:
            return [(self.text, "")]
        here = f"{platform}:"
        return [
            (piece.text, next((i.removeprefix(here) for i in piece.ids if i.startswith(here)), ""))
            for piece in self.pieces
            if piece.text
        ]


class Button(Record):
    """A button that runs a chat command, such as `approve kqzt`, as whoever presses it.

    Platforms never see the command. The outbox fills in `data`, and that is what comes back.
    """

    label: str
    command: str
    style: Literal["", "good", "bad"] = ""
    data: str = ""


class File(Record):
    """A file to send. `path`, usually an artifact, must stay as it is until then."""

    name: str
    path: str
    picture: bool = False
    voice: bool = False  # Speech, to be shown as a voice note where the platform has them.


class Post(Record):
    """An outgoing message.

    Files go first, then the blocks, with the buttons under the last part.
    """

    blocks: tuple[Block, ...] = ()
    buttons: tuple[tuple[Button, ...], ...] = ()
    files: tuple[File, ...] = ()
    aside: str = ""  # From an `Incoming` or a `Press`. Only its sender sees the post.
    merged: tuple[int, ...] = ()  # The outbox rows that share its message, with its own among them.
    reply_to: str = ""  # The `Incoming.key` of what it answers. A platform may point at that.
    prompt: str = ""  # It asks for a reply, which is added to this command. It has no buttons.
    form: str = ""  # A command that opens a form for its answer, where a page shows it.

    @property
    def plain(self) -> str:
        return "\n".join(block.text for block in self.blocks)


class Pending(Record):
    """One line of /inbox."""

    text: str
    buttons: tuple[Button, ...] = ()


def markdown(source: str) -> Block:
    return Block(kind="markdown", text=source)


def text(literal: str) -> Block:
    return Block(kind="text", text=literal)


def quoted(literal: str) -> Block:
    """Make literal text that holds the words of a person, a model or a tool. It never changes."""
    return Block(kind="text", text=literal, ours=False)


def mentioning(*parts: str | Someone) -> Block:
    """Make a line of literal text that notifies the people in it: `mentioning("Ask ", ben)`.

    This is the only way to mention someone, so no text can. A platform on which the person has no
    account shows their name. An edit shows a mention, but notifies nobody.
    """
    pieces = tuple(
        Piece(text=p) if isinstance(p, str) else Piece(text=p.name, ids=tuple(sorted(p.ids)))
        for p in parts
    )
    return Block(kind="text", text="".join(piece.text for piece in pieces), pieces=pieces)


def title(literal: str) -> Block:
    return Block(kind="title", text=literal)


def note(literal: str) -> Block:
    return Block(kind="note", text=literal)


def code(literal: str, language: str = "") -> Block:
    return Block(kind="code", text=literal, language=language)


def say(*blocks: Block | str) -> Post:
    """Make a post of these blocks. A string is literal text."""
    return Post(blocks=tuple(text(b) if isinstance(b, str) else b for b in blocks))
