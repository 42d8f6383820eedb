"""Keeps the two ends of a command's output, however much of it there is."""

import re

from core.runtime import Runtime

KEPT = 2**20  # Bytes at each end.
SHOWN = 49_000  # With the notes around it, a result stays under 50 KB.
HEAD, TAIL = 8_000, 16_000
_LONGEST_WORD = 4096
_WORD = bytes(range(33, 127))
_COLOURS = re.compile(r"\x1b\[[0-9;]*[mK]")


class Output:
    def __init__(self) -> None:
        self.size = 0
        self._head = bytearray()
        self._tail = bytearray()

    def add(self, chunk: bytes) -> None:
        self.size += len(chunk)
        room = KEPT - len(self._head)
        self._head += chunk[:room]
        self._tail += chunk[room:]
        del self._tail[:-KEPT]

    def render(self, rt: Runtime) -> tuple[str, tuple[str, ...]]:
        """Return the text for the model, and the ref of an artifact if it is too long. Blocks."""
        text = _COLOURS.sub("", self._kept().decode(errors="replace").replace("\0", "\ufffd"))
        whole = rt.settings.secrets.mask(text).encode()
        if len(whole) <= SHOWN:
            return whole.decode(), ()
        head, tail = (end.decode(errors="ignore") for end in (whole[:HEAD], whole[-TAIL:]))
        size = f"The output has {self.size:,} bytes."
        try:
            ref = f"artifact:{rt.artifacts.save(whole).name}"
        except OSError as error:  # The command has run, and its result must not be lost.
            return f"{head}\n[{size} The rest could not be kept: {error.strerror}.]\n{tail}", ()
        holds = "all of it" if self.size <= 2 * KEPT else "its first and last megabyte"
        return f"{head}\n[{size} read_file {ref} gives {holds}.]\n{tail}", (ref,)

    def _kept(self) -> bytearray:
        if self.size <= 2 * KEPT:
            return self._head + self._tail
        # Drop the words that the cuts went through, since half of a secret would not be masked.
        head = self._head[:-_LONGEST_WORD] + self._head[-_LONGEST_WORD:].rstrip(_WORD)
        tail = self._tail[:_LONGEST_WORD].lstrip(_WORD) + self._tail[_LONGEST_WORD:]
        return head + f"\n[{self.size - len(head) - len(tail):,} bytes left out]\n".encode() + tail
