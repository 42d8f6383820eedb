"""Matching and rewriting code with ast-grep. It runs in a process of its own."""

from __future__ import annotations

import ast
import re
import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from core.errors import ToolError
from core.text import did_you_mean, one_line, similar
from core.toolsets.files.content import Span, Text, splice, with_ends

if TYPE_CHECKING:
    from ast_grep_py import SgNode

LANGUAGES = {
    "bash": "sh",
    "c": "h",
    "cpp": "cc cxx hpp c++",
    "csharp": "cs c#",
    "css": "",
    "elixir": "ex exs",
    "go": "golang",
    "haskell": "hs",
    "html": "htm",
    "java": "",
    "javascript": "js jsx mjs cjs",
    "json": "",
    "kotlin": "kt kts",
    "lua": "",
    "php": "",
    "python": "py pyi",
    "ruby": "rb",
    "rust": "rs",
    "scala": "",
    "swift": "",
    "tsx": "",
    "typescript": "ts mts cts",
    "yaml": "yml",
}
BY_NAME = {alias: name for name, more in LANGUAGES.items() for alias in (name, *more.split())}
Operation = tuple[str, str]  # A pattern, and what its matches become.
_VARIABLE = re.compile(r"\$(\$\$)?([A-Z][A-Z0-9_]*)")


def language_of(name: str) -> str:
    """Find ast-grep's name for a language, given a usual name or a file's suffix."""
    if language := BY_NAME.get(name.strip().lstrip(".").lower()):
        return language
    message = f"No language is known for {name!r}.{did_you_mean(name, LANGUAGES)}"
    error = ToolError(
        "unknown_language", message, f"Set language to one of {', '.join(LANGUAGES)}."
    )
    raise error.for_example(language=[*similar(name, LANGUAGES), "python"][0])


def _parse(body: str, language: str) -> SgNode:
    from ast_grep_py import SgRoot

    # One character for each byte that is not text, so that positions stay as they are.
    return SgRoot(body.encode(errors="replace").decode(), language).root()


def matches(body: str, language: str, pattern: str) -> list[SgNode]:
    root = _parse(body, language)
    try:
        return root.find_all(pattern=pattern)
    except RuntimeError as error:
        message = f"That is not a pattern for {language}: {one_line(str(error), 200)}"
        refusal = ToolError("bad_pattern", message, "Write one whole piece of valid code.")
        raise refusal.for_example(pattern="print($$$ARGS)") from None


def rewrite_all(
    sources: Sequence[tuple[Text, str]], operations: Sequence[Operation]
) -> list[tuple[str, int, int]]:
    """Apply the operations in order to texts, each with its language.

    Give each new body, how many matches in it were skipped for being inside another, and the line
    that was broken, or 0. Every operation must match somewhere, though its pattern need not suit
    every language.
    """
    texts, nested = [text for text, _ in sources], [0] * len(sources)
    for number, (pattern, template) in enumerate(operations, 1):
        matched, refusals = False, []
        for at, (_, language) in enumerate(sources):
            try:
                nodes = matches(texts[at].body, language, pattern)
            except ToolError as error:
                refusals.append(error)
                continue
            if nodes:
                matched = True
                spans = _rewrites(texts[at], nodes, template)
                texts[at] = replace(texts[at], body=splice(texts[at].body, spans))
                nested[at] += len(nodes) - len(spans)
        if not matched:
            refused = len(refusals) == len(sources)
            raise numbered(refusals[0] if refused else no_match(), number, operations)
    return [
        (new.body, skipped, _broken_line(old.body, new.body, language))
        for (old, language), new, skipped in zip(sources, texts, nested, strict=True)
    ]


def _broken_line(old: str, new: str, language: str) -> int:
    """Give the line of a syntax error in `new`, or 0 if it has none or `old` had one too."""
    if language == "python" and not _python_error(old):  # ast-grep lets bad indents pass.
        return _python_error(new)
    line = _error(new, language)
    return line if line and not _error(old, language) else 0


def _python_error(body: str) -> int:
    try:
        with warnings.catch_warnings(action="ignore"):
            ast.parse(body)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        return getattr(error, "lineno", None) or 1
    return 0


def _error(body: str, language: str) -> int:
    """Find what the parser skipped, or made up: a token that is missing is there, but empty."""
    for node in _parse(body, language).find_all(any=[{"kind": "ERROR"}, {"regex": "^$"}]):
        if node.kind() == "ERROR" or node.kind().endswith("identifier") or not node.is_named():
            return node.range().start.line + 1
    return 0


def no_match() -> ToolError:
    return ToolError("no_match", "The pattern matches nothing.", "See how the code is written.")


def check(operations: Sequence[Operation]) -> None:
    """Refuse a rewrite that uses a variable which its pattern lacks."""
    for number, (pattern, template) in enumerate(operations, 1):
        known = {found[0] for found in _VARIABLE.finditer(pattern)}
        for found in _VARIABLE.finditer(template):
            if found[0] not in known:
                message = f"The rewrite uses {found[0]}, but the pattern does not."
                error = ToolError("bad_pattern", message).for_example(rewrite=f"wrap({pattern})")
                raise numbered(error, number, operations)


def numbered(error: ToolError, number: int, operations: Sequence[Operation]) -> ToolError:
    """Say which operation an error is about, if there are several."""
    if len(operations) == 1:
        return error
    message = f"Operation {number}: {error.message} No operation was applied."
    named = ToolError(error.code, message, error.recovery_action)
    if not error.next_call:
        return named
    listed: list[dict[str, object]] = [{"pattern": old, "rewrite": new} for old, new in operations]
    listed[number - 1] |= error.next_call[1]
    return named.for_example(operations=listed, pattern=None, rewrite=None)


def _rewrites(text: Text, nodes: list[SgNode], template: str) -> list[Span]:
    """Fill in `template` for each node. Of nested ones, take the outermost."""
    spans: list[Span] = []
    body, template = text.body, with_ends(template, text.newline)
    for node in nodes:
        start, end = node.range().start.index, node.range().end.index
        if not spans or start >= spans[-1][1]:
            line = body[body.rfind("\n", 0, start) + 1 : start]
            indent = line[: len(line) - len(line.lstrip())]
            spans.append((start, end, _fill(template.replace("\n", "\n" + indent), node, body)))
    return spans


def _fill(template: str, node: SgNode, body: str) -> str:
    def captured(found: re.Match[str]) -> str:
        one = node.get_match(found[2])
        nodes = [one] if one else node.get_multiple_matches(found[2])
        return body[nodes[0].range().start.index : nodes[-1].range().end.index] if nodes else ""

    return _VARIABLE.sub(captured, template)
