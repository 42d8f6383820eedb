"""When the next call to a chat may go out: rate limits, and the waits that a platform asks for."""

import asyncio
import time
from collections import deque
from typing import Any

from core.chat.channel import Channel, Rate
from core.store import state
from core.store.db import Tx


class Window:
    """A sliding window of at most `burst` calls in `burst / per_second` s, as platforms count."""

    def __init__(self, rate: Rate | None) -> None:
        self._calls: deque[float] = deque(maxlen=rate.burst if rate else 0)
        self._length = rate.burst / rate.per_second if rate else 0.0

    def delay(self, share: float = 1) -> float:
        """Return the seconds until one more call fits into this share of the limit."""
        allowed = max(1, int((self._calls.maxlen or 0) * share))
        if len(self._calls) < allowed:
            return 0
        return max(0, self._calls[-allowed] + self._length - time.monotonic())

    def count(self) -> None:
        self._calls.append(time.monotonic())

    @property
    def is_empty(self) -> bool:
        return not self.delay(share=0)


class Pacer:
    """Tracks one channel's rate limits, for each chat and overall."""

    def __init__(self, channel: Channel[Any]) -> None:
        self._channel = channel
        self._overall = Window(channel.overall_rate)
        self._windows: dict[str, Window] = {}
        self._held: dict[str, float] = {}
        self._state_key = f"silenced:{channel.name}"

    def delay(self, chat: str, share: float = 1, overall_share: float = 1) -> float:
        held = self._held.get(chat, 0) - time.time()
        return max(held, self._window(chat).delay(share), self._overall.delay(overall_share))

    async def take(self, chat: str) -> None:
        """Wait for a turn, and use it."""
        while delay := self.delay(chat):  # noqa: ASYNC110 - time passing is the event
            await asyncio.sleep(delay)
        self._window(chat).count()
        self._overall.count()

    def hold(self, chat: str, seconds: float) -> None:
        self._held[chat] = time.time() + seconds

    def save(self, tx: Tx, chat: str, seconds: float) -> None:
        """Store a wait that the platform asked for, because a restart does not end it."""
        waits = state.get(tx, self._state_key, {}) | {chat: tx.now + seconds}
        state.put(tx, self._state_key, {c: end for c, end in waits.items() if end > tx.now})

    def restore(self, tx: Tx) -> None:
        self._held = state.get(tx, self._state_key, {})

    def forget_idle(self) -> None:
        self._windows = {chat: w for chat, w in self._windows.items() if not w.is_empty}
        self._held = {chat: end for chat, end in self._held.items() if end > time.time()}

    def _window(self, chat: str) -> Window:
        if chat not in self._windows:
            self._windows[chat] = Window(self._channel.chat_rate(chat))
        return self._windows[chat]
