"""How posts look in a terminal. Nothing that others wrote can move the cursor or hide text."""

import re
from collections.abc import Iterable
from typing import TextIO

from core.chat.posts import Block, Post, text

_SEQUENCES = re.compile(
    r"(?:\x1b\[|\x9b)[0-?]*[ -/]*[@-~]"  # Colours and cursor movement.
    r"|\x1b[\]PX^_][^\x07\x1b\n]*(?:\x07|\x1b\\)"  # Titles, links and the clipboard.
    r"|[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]"
)
_STYLES = {"title": "bold", "note": "dim"}


def clean(source: str) -> str:
    """Remove the control characters and escape sequences that a terminal would obey."""
    return _SEQUENCES.sub("", source)


def blocks_of(post: Post) -> list[Block]:
    """List a post's blocks. Files are shown by their paths, since they are on this machine."""
    return [*(text(f"📎 {file.name}: {file.path}") for file in post.files), *post.blocks]


def write(stream: TextIO, blocks: Iterable[Block]) -> None:
    """Print blocks: styled on a terminal, and as they were written to a pipe."""
    for block in blocks:
        source = clean(block.text).rstrip("\n")
        if stream.isatty():
            _draw(stream, block.but(text=source))
        else:
            print(source, file=stream, flush=True)


def _draw(stream: TextIO, block: Block) -> None:
    from markdown_it import MarkdownIt
    from rich.console import Console
    from rich.markdown import Markdown
    from rich.padding import Padding
    from rich.syntax import Syntax

    console = Console(file=stream, markup=False, emoji=False, highlight=False)
    if block.kind == "markdown":
        drawn = Markdown("", code_theme="ansi_dark", hyperlinks=False)
        # Rich's own parser takes `<name>` for HTML, and leaves it out.
        parser = MarkdownIt("commonmark", {"html": False}).enable(["strikethrough", "table"])
        drawn.parsed = parser.parse(block.text)
        console.print(drawn)
    elif block.kind == "code":
        code = Syntax(block.text, block.language or "text", theme="ansi_dark", word_wrap=True)
        console.print(Padding(code, (0, 0, 0, 2), expand=False))
    else:
        console.print(block.text, style=_STYLES.get(block.kind), soft_wrap=True)
