"""The terminal as a channel. It cannot change what it printed, so an edit prints what is new."""

import secrets
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

from bot.terminal.drawing import blocks_of
from core.chat.address import Address
from core.chat.channel import Channel, Desk, Live
from core.chat.people import TERMINAL
from core.chat.posts import Block, Button, Post, note, text

MAX_REMEMBERED = 200


# Buttons are pressed by number. At a keyboard each number is used `once`, so a card that arrives
# while someone types cannot take an answer meant for another. A script cannot see the numbers, so
# they start over with `each line`, and reach only what that line brought up.
Numbering = Literal["once", "each line", "none"]


class Screen(Protocol):
    numbering: Numbering

    async def show(self, blocks: Sequence[Block]) -> None: ...

    def show_live(self, live: Live) -> None: ...


@dataclass
class _Shown:
    post: Post
    buttons: dict[int, Button]


class Terminal(Channel[Post]):
    name = TERMINAL

    def __init__(self, screen: Screen) -> None:
        self._screen = screen
        self._shown: dict[str, _Shown] = {}
        self._last_number = 0
        self._edits: deque[tuple[Block, ...]] = deque(maxlen=MAX_REMEMBERED)  # Since the last line.

    async def listen(self, desk: Desk) -> None:
        """Do nothing, since the front end reads the keyboard itself."""

    def render(self, post: Post) -> Sequence[Post]:
        return [post.but(buttons=()) if self._screen.numbering == "none" else post]

    async def send(self, address: Address, part: Post) -> str:
        ref = secrets.token_hex(8)
        await self._show(ref, part, blocks_of(part))
        return ref

    async def edit(self, address: Address, ref: str, part: Post) -> None:
        blocks, before = blocks_of(part), self._shown.get(ref)
        if before and before.post == part:
            return
        # A card that was shown again, as by /pending, has copies, and each gets the same edit.
        if part.blocks in self._edits:
            if before:
                left = {button.data for row in part.buttons for button in row}
                kept = {n: button for n, button in before.buttons.items() if button.data in left}
                self._shown[ref] = _Shown(part, kept)
            return
        self._edits.append(part.blocks)
        if before and not part.buttons:
            old = blocks_of(before.post)
            blocks = [b for b in blocks if b.kind == "title" or (b not in old and b.kind != "note")]
        await self._show(ref, part, blocks)

    async def delete(self, address: Address, ref: str) -> None:
        self._shown.pop(ref, None)

    async def show_live(self, address: Address, live: Live, ref: str | None) -> str | None:
        self._screen.show_live(live)
        return None

    def read(self, line: str) -> Button | None:
        """Take note of a typed line. Returns the button that one such as `2` stands for."""
        self._edits.clear()
        found = {str(n): b for shown in self._shown.values() for n, b in shown.buttons.items()}
        button = found.get(line.strip("[]. "))
        scripted = self._screen.numbering == "each line"
        # After an ordinary message, a menu's numbers stop working. A card's styled buttons stay.
        moved_on = not button and not line.startswith("/")
        for shown in self._shown.values():
            if scripted or (moved_on and not any(b.style for b in shown.buttons.values())):
                shown.buttons = {}
        if scripted:
            self._last_number = 0
        return button

    async def _show(self, ref: str, post: Post, blocks: list[Block]) -> None:
        before = self._shown.pop(ref, None)
        numbers = {b.data: n for n, b in before.buttons.items()} if before else {}
        self._shown[ref] = shown = _Shown(post, {})
        if len(self._shown) > MAX_REMEMBERED:
            del self._shown[next(iter(self._shown))]
        for row in post.buttons:
            numbered = {numbers.get(b.data) or self._next_number(): b for b in row}
            shown.buttons |= numbered
            blocks.append(text("  ".join(f"[{n}] {b.label}" for n, b in numbered.items())))
        if shown.buttons:
            blocks.append(note("Type a number to choose."))
        await self._screen.show(blocks)

    def _next_number(self) -> int:
        self._last_number += 1
        return self._last_number
