"""Text with styled spans, and how it is cut into messages that Telegram accepts.

Styles travel beside the text as entities, so no character in the text is ever markup.
"""

import re
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from telegram import MessageEntity

from core.text import utf16_length

MAX_UNITS = 4096
# Telegram ignores entities beyond this number.
MAX_ENTITIES = 100

_MENTION = re.compile(r"(?<![^\W_])@[A-Za-z0-9_]{2,}")
_NO_MENTIONS_INSIDE = ("code", "pre", "text_link")
_WORD_JOINER, _EMOJI_JOINER = "\u2060", "\u200d"
_FLAG_HALVES = "".join(map(chr, range(0x1F1E6, 0x1F200)))
_MODIFIER = re.compile("[\u200d\U0001f3fb-\U0001f3ff\U000e0020-\U000e007f]")


@dataclass(frozen=True)
class Span:
    """`start` and `end` index the text. `detail` is a link's address or a code language."""

    kind: str
    start: int
    end: int
    detail: str = ""


@dataclass
class Styled:
    text: str = ""
    spans: list[Span] = field(default_factory=list)

    def add(self, text: str, kind: str = "", detail: str = "") -> None:
        with self.style(kind, detail):
            self.text += text

    @contextmanager
    def style(self, kind: str, detail: str = "") -> Iterator[None]:
        """Applies to what is added inside the block."""
        start = len(self.text)
        yield
        end = len(self.text.rstrip("\n"))
        if kind and end > start:
            self.spans.append(Span(kind, start, end, detail))

    def new_line(self, blank: bool = False) -> None:
        if self.text:
            self.text = self.text.rstrip("\n") + ("\n\n" if blank else "\n")

    def entities(self) -> list[MessageEntity]:
        return [self._entity(span) for span in self.spans]

    def unstyled(self) -> str:
        """The text alone, still with its links' addresses and still without pings."""
        text = self.text
        for span in reversed([span for span in self.spans if span.kind == "text_link"]):
            text = f"{text[: span.end]} {span.detail} {text[span.end :]}"
        return _MENTION.sub(lambda found: f"@{_WORD_JOINER}{found[0][1:]}", text)

    def split(self, limit: int = MAX_UNITS) -> Iterator["Styled"]:
        """One piece for each message. A style that crosses a cut goes on in the next piece."""
        start = 0
        while self.text[start:].strip():
            end = self._break_before(start, start + limit)
            while (fitting := self._piece(start, end)._fitting(limit)) < end - start:
                end = self._break_before(start, start + fitting)
            if self.text[start:end].strip():
                yield self._piece(start, end)
            start = end

    def _piece(self, start: int, end: int) -> "Styled":
        text = self.text[start:end]
        spans = [
            replace(span, start=max(span.start - start, 0), end=min(span.end, end) - start)
            for span in self.spans
            if span.start < end and span.end > start
        ]
        # Telegram finds mentions by itself, except inside code.
        shields = [span for span in spans if span.kind in _NO_MENTIONS_INSIDE]
        for found in _MENTION.finditer(text):
            if not any(s.start < found.end() and s.end > found.start() for s in shields):
                spans.append(Span("code", *found.span()))
        return Styled(text, sorted(spans, key=lambda span: (span.start, -span.end)))

    def _fitting(self, limit: int) -> int:
        """The length of the text if it fits one message, styled or not, or a shorter guess."""
        entities = MAX_ENTITIES * limit // MAX_UNITS
        if len(self.spans) > entities:
            return max(1, self.spans[entities].start)
        return max(1, len(self.text) * limit // max(limit, utf16_length(self.unstyled())))

    def _break_before(self, start: int, end: int) -> int:
        if end >= len(self.text):
            return len(self.text)
        for span in self.spans:
            fits_alone = span.end - span.start < MAX_UNITS
            if span.kind in _NO_MENTIONS_INSIDE and start < span.start < end < span.end:
                end = span.start if fits_alone else end
        for gap in ("\n\n", "\n", " "):
            at = self.text.rfind(gap, (start + end) // 2, end)
            if at >= 0 and not any(s.start > start and _cuts(s, at, end) for s in self.spans):
                return at + len(gap)
        whole = (at for at in range(end, max(start, end - 32), -1) if self._is_boundary(at))
        return next(whole, end)

    def _is_boundary(self, at: int) -> bool:
        """Whether a cut here leaves accents, joined emoji and flags in one piece."""
        before, after = self.text[:at], self.text[at]
        return not (
            unicodedata.category(after).startswith("M")
            or _MODIFIER.match(after)
            or before.endswith(_EMOJI_JOINER)
            or (len(before) - len(before.rstrip(_FLAG_HALVES))) % 2
        )

    def _entity(self, span: Span) -> MessageEntity:
        detail = span.detail or None
        return MessageEntity(
            span.kind,
            offset=utf16_length(self.text[: span.start]),
            length=utf16_length(self.text[span.start : span.end]),
            url=detail if span.kind == "text_link" else None,
            language=detail if span.kind == "pre" else None,
        )


def _cuts(span: Span, at: int, end: int) -> bool:
    """Whether a cut at `at` parts code or a link that a cut at `end` would leave whole."""
    return span.kind in _NO_MENTIONS_INSIDE and span.start <= at < span.end <= end
