"""Parsing Markdown for every platform, and detecting what the parser would silently drop."""

from __future__ import annotations

import re
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

MAX_NESTING = 20  # The time that a run of brackets takes to parse grows with this.
_CELL_SEPARATOR = re.compile(r"(?<!\\)\|")


def tokenize(source: str) -> list[Token] | None:
    """Parse Markdown into tokens.

    Returns None if it is nested so deeply that text would be lost.
    """
    tokens = _parser().parse(source)
    levels = (inner.level for token in tokens for inner in (token, *(token.children or ())))
    return tokens if max(levels, default=0) < MAX_NESTING - 1 else None


def lines_of(source: str) -> list[str]:
    """Split the source into lines, as a token's `map` counts them."""
    return re.split(r"\r\n?|\n", source)


def is_ragged(table: list[str], columns: int) -> bool:
    """Whether a line of a table has cells with no heading, which the parser drops."""
    rows = (line.lstrip(" \t>").rstrip().removeprefix("|").removesuffix("|") for line in table)
    return any(len(_CELL_SEPARATOR.split(row)) > columns for row in rows)


@cache
def _parser() -> MarkdownIt:
    from markdown_it import MarkdownIt

    # Without `reference`, a list of sources such as `[1]: https://…` stays in view.
    options = {"html": False, "maxNesting": MAX_NESTING}
    parser = MarkdownIt("commonmark", options).enable(["table", "strikethrough"])
    parser.disable("reference").parse("a")  # Its rules compile at first use, unsafely for threads.
    return parser
