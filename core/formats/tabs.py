"""Columns that were lined up by hand, with the Tab key or with spaces.

Where such a value stands depends on the width of the letters before it, so counting the tabs can
put money out under "In". The widths are only estimated, so the text says that it cannot tell.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import NamedTuple

from core.formats import choices

REACH = 3  # Lines. A subheading may stand between a table's rows.
NOTE = (
    "[Note: Some lines from about here on are lined up with typed tabs or spaces, whose "
    "number does not tell which column a value stands in. To see that, ask for the file as a PDF.]"
)
_GAP = re.compile(r"[ \xa0]{3}[\t \xa0]*|\t[\t \xa0]*")
_PROSE = re.compile(  # An indented sentence, or a list's item with its typed number.
    r"\s+[^\t]{40,}|\s*(?:\(?\w{1,4}[.)]|\d+(?:\.\d+)+\.?|[^\w\s])\s+\S+(?: {1,2}\S+)*"
)
_SELF_EXPLAINING = re.compile(  # An entry of a table of contents, or labels with their values.
    r"(?:(?:\w+ )?[\dA-Z][\d.IVX]*\t)?(?=[^\t]*[^\W\d])[^\t]+\t+(?:\d{1,4}|[ivx]+|Page)"
    r"|\t*(?:[^\t]+: ?\t+[^\t]+(?:\t+|$))+"
)
_MARK = re.compile(r"\[[^\[\]:\t]{1,80}: |\]\([^\s)]*\)")
_WIDTHS = dict.fromkeys("fijlrtI .,:;'()-/", 0.3) | dict.fromkeys("mwMW", 0.85)  # In font sizes.
_FONTS = (0.85, 1.4)  # A narrow one and a typewriter's, against Arial.
_BEFORE = {"r": 1, "e": 1, "d": 0.7, "c": 0.5}  # Of a text, at a right, decimal or centre stop.


class Ruler(NamedTuple):
    """A paragraph's measures, in points."""

    stops: Mapping[float, str]  # With the format's own word for their alignment.
    size: float  # Of its letters.
    indent: float
    step: float = 36  # Between the default stops, which follow its own.

    def landings(self, line: str, font: float) -> Iterator[float]:
        """Yield the stop that each tab reaches. Just past the last one is still in its column."""
        first, *pieces = _MARK.sub("", line).split("\t")
        end = self.indent + _width(first) * self.size * font
        for piece in pieces:
            default = (end // self.step + 1) * self.step
            stop = min((at for at in self.stops if at > end), default=default)
            yield min(stop, max(self.stops)) if len(pieces) <= len(self.stops) else round(stop)
            width = _width(piece) * self.size * font
            end = max(end, stop - width * _BEFORE.get(self.stops.get(stop, "")[:1], 0)) + width


class _Line(NamedTuple):
    gaps: list[int]  # The number of tabs in each.
    stops: list[list[float]]  # The one for each tab in each font, if there are only tabs.
    is_ruled: bool  # It has a stop of its own for each tab.
    needs_headings: bool


class Tabs:
    """Compares each line of a document with the fullest of its neighbours above."""

    def __init__(self) -> None:
        self._unclear, self._since, self._last = False, REACH, _Line([], [], False, False)

    def see(self, paragraph: str, measure: Callable[[], Ruler]) -> None:
        for text in filter(None, map(str.rstrip, choices.plain(paragraph).split("\n"))):
            self._since += 1
            gaps = [gap.count("\t") for gap in _GAP.findall(text)]
            if self._unclear or not gaps or _PROSE.fullmatch(text):
                continue
            ruler, last = measure(), self._last
            stops = [list(ruler.landings(text, font)) for font in _FONTS if all(gaps)]
            is_ruled = all(gaps) and sum(gaps) <= len(ruler.stops)
            line = _Line(gaps, stops, is_ruled, not _SELF_EXPLAINING.fullmatch(text))
            differ = (gaps != last.gaps and not (is_ruled and last.is_ruled)) or any(
                own[: len(theirs)] != theirs[: len(own)]
                for own, theirs in zip(stops, last.stops, strict=False)
            )
            has_columns = max(len(gaps), len(last.gaps)) > 1  # More than a label and its value.
            matters = has_columns and (line.needs_headings or last.needs_headings)
            self._unclear = differ and matters and self._since <= REACH
            if len(gaps) >= len(last.gaps) or self._since > REACH:
                self._last = line
            self._since = 0

    def part(self) -> None:
        """Keep the lines so far apart from those that follow, as at the edge of a box."""
        self._since = REACH

    def noted(self, lines: Iterable[str]) -> Iterator[str]:
        """Pass on a document's lines as they are made, with the note where it is first needed."""
        said = False
        for line in lines:
            if self._unclear and not said:
                said = True
                yield NOTE
            yield line


def _width(text: str) -> float:
    return sum(_WIDTHS.get(c, 1 if c >= "\u2e80" else 0.7 if c.isupper() else 0.55) for c in text)
