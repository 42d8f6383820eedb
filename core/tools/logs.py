"""What an added tool says while it runs: its progress, a script's prints, a Python tool's log.

The latest lines are held in memory, where a page can follow them, and stored when the call ends.
"""

from collections import deque
from collections.abc import Iterable

from core.runs import calls
from core.runtime import Runtime
from core.store.db import Tx
from core.text import clip

MAX_LINES, MAX_LINE = 100, 300
MAX_CALLS = 200


class Logs:
    """Get it with `rt.shared`."""

    def __init__(self, rt: Runtime) -> None:
        self._mask = rt.settings.secrets.mask
        self._lines: dict[int, deque[str]] = {}

    def open(self, call_id: int) -> None:
        """Begin a call's log. Lines for any other call are dropped."""
        self._lines[call_id] = deque(maxlen=MAX_LINES)
        for oldest in list(self._lines)[:-MAX_CALLS]:
            self._lines.pop(oldest, None)

    def add(self, call_id: int, text: str) -> None:
        if (lines := self._lines.get(call_id)) is not None:
            lines.extend(self._cut(text))

    def replace(self, call_id: int, text: str) -> None:
        """Set the whole log, for output that arrives in pieces, which may cut a secret in two."""
        if call_id in self._lines:
            self._lines[call_id] = deque(self._cut(text), MAX_LINES)

    def so_far(self, call_id: int) -> str:
        return "\n".join(self._lines.get(call_id, ()))

    def store(self, tx: Tx, call_id: int) -> None:
        if lines := self._lines.pop(call_id, None):
            calls.annotate(tx, call_id, log="\n".join(lines))

    def _cut(self, text: str) -> Iterable[str]:
        return [clip(line, MAX_LINE) for line in self._mask(text).splitlines()[-MAX_LINES:]]
