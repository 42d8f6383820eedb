"""Delivering the outbox to one platform: in order within a chat, and all chats concurrently."""

import asyncio
import contextlib
import logging
import math
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from sqlalchemy import bindparam, select

from bot.delivery import previews, receipts
from bot.delivery.pacing import Pacer
from bot.delivery.previews import Preview
from core.chat import chats, outbox
from core.chat.address import Address
from core.chat.channel import Channel, Live, Moved, Refused, TryLater
from core.chat.posts import Post
from core.runs.hooks import Hooks
from core.runtime import Runtime
from core.store.db import Tx
from core.store.tables.chat import outbox as rows
from core.times import backoff, show_duration

log = logging.getLogger(__name__)
T = TypeVar("T")

SEND_TIMEOUT = 300
PREVIEW_TIMEOUT = 5
MAX_CRASHES = 3
# Parsing more characters than this could hold up the event loop.
LONG_POST = 1000

_PENDING = (rows.c.state == "pending") & (rows.c.channel == bindparam("channel"))
_WAITING_CHATS = select(rows.c.chat).where(_PENDING).distinct()
# Removals come last, so that an answer is there before its preview goes.
_NEXT_TWO = (
    rows.select()
    .where(_PENDING, rows.c.chat == bindparam("chat"))
    .order_by(rows.c.post.is_(None), rows.c.id)
    .limit(2)
)


class Courier:
    """Sends, edits and deletes one channel's messages, with a Lane for each chat that has work.

    `only_chat` is for a process that serves one chat of a channel, as a terminal does.
    """

    def __init__(self, rt: Runtime, channel: Channel[Any], only_chat: str | None = None) -> None:
        self.rt = rt
        self.channel = channel
        self.pacer = Pacer(channel)
        self._only_chat = only_chat
        self._lanes: dict[str, Lane] = {}
        self._tasks = asyncio.TaskGroup()
        self._started = asyncio.Event()
        self._running = False

    async def run(self) -> None:
        """Deliver until cancelled."""
        store, poll = self.rt.store, asyncio.Event()
        async with self._tasks:
            self._running = True
            self.rt.screens[self.channel.name] = self._show
            try:
                with (
                    store.listening("outbox", self._on_pending),
                    store.listening("poll", lambda _: poll.set()),
                ):
                    await self.record(self._recover)
                    self._started.set()
                    while True:
                        poll.clear()
                        for chat in await self.record(self._waiting_chats):
                            self._on_pending(Address(channel=self.channel.name, chat=chat))
                        self.pacer.forget_idle()
                        await poll.wait()
            finally:
                self._running = False
                self.rt.screens.pop(self.channel.name, None)

    async def record(self, work: Callable[..., T], *arguments: object) -> T:
        """Retry a transaction until it succeeds, since a lost receipt would repeat its message."""
        failures = 0
        while True:
            try:
                return await self.rt.store.run_light(work, *arguments)
            except Exception:
                if not failures:
                    log.exception("Messages for %s wait for the database", self.channel.name)
                failures += 1
                await asyncio.sleep(backoff(failures))

    def _recover(self, tx: Tx) -> None:
        """Restore the saved waits, and queue the removal of previews that a killed process left."""
        self.pacer.restore(tx)
        left = (rows.c.state == "live") & (rows.c.channel == self.channel.name)
        if self._only_chat:
            left &= rows.c.chat == self._only_chat
        tx.update(rows, left, state="pending")

    def _waiting_chats(self, tx: Tx) -> Sequence[str]:
        return tx.connection.scalars(_WAITING_CHATS, {"channel": self.channel.name}).all()

    def _on_pending(self, address: Address) -> None:
        if lane := self._lane(address):
            lane.has_pending = True
            lane.wake.set()

    def _show(self, address: Address, live: Live | None) -> None:
        if lane := self._lane(address):
            lane.show(address, live)

    def _lane(self, address: Address) -> "Lane | None":
        chat = address.chat
        ours = address.channel == self.channel.name and self._only_chat in (None, chat)
        if not ours or not self._running:
            return None
        if chat not in self._lanes:
            self._lanes[chat] = Lane(self, chat)
            self._tasks.create_task(self._serve(chat))
        return self._lanes[chat]

    async def _serve(self, chat: str) -> None:
        await self._started.wait()
        await self._lanes[chat].run()
        del self._lanes[chat]


class Lane:
    """Delivers to one chat. It makes one call at a time, and lives for as long as it has work."""

    def __init__(self, courier: Courier, chat: str) -> None:
        self.has_pending = False
        self.wake = asyncio.Event()
        self._chat = chat
        self._channel, self._pacer, self._record = courier.channel, courier.pacer, courier.record
        self._hooks, self._mask = courier.rt.shared(Hooks), courier.rt.settings.secrets.mask
        self._previews: dict[Address, Preview] = {}
        self._ended: list[Preview] = []
        self._failures = self._crashes = 0

    def show(self, address: Address, live: Live | None) -> None:
        if live is not None:
            self._previews.setdefault(address, Preview(address, live)).live = live
        elif preview := self._previews.pop(address, None):
            self._ended.append(preview)
        self.wake.set()

    async def run(self) -> None:
        while self.has_pending or self._previews or self._ended:
            self.wake.clear()
            if delay := await self._step():
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(None if delay == math.inf else delay):
                        await self.wake.wait()

    async def _step(self) -> float:
        """Do the most urgent thing, or return the seconds until it can be done."""
        if self._ended:
            if row_id := self._ended.pop().row_id:
                await self._record(lambda tx: tx.update(rows, row_id, state="pending"))
                self.has_pending = True
        elif self.has_pending:
            if delay := self._pacer.delay(self._chat):
                return delay
            await self._deliver_next()
        else:
            preview = min(self._previews.values(), key=lambda p: (p.delay, p.earliest))
            turn = self._pacer.delay(self._chat, previews.SHARE, previews.OVERALL_SHARE)
            if delay := max(preview.delay, turn):
                return delay
            await self._draw(preview)
        return 0

    async def _deliver_next(self) -> None:
        self.has_pending = False
        lane = {"channel": self._channel.name, "chat": self._chat}
        waiting = await self._record(lambda tx: tx.connection.execute(_NEXT_TWO, lane).all())
        self.has_pending |= len(waiting) > 1
        if not waiting:
            return
        if await self._try_delivery(waiting[0]):
            self._failures = self._crashes = 0
        else:
            self.has_pending = True

    async def _try_delivery(self, row: Any) -> bool:
        """Deliver a row and record the outcome. Returns False if it has to be tried again."""
        try:
            await self._deliver(row)
        except (TryLater, TimeoutError) as error:
            await self._hold(error)
            return False
        except Moved as error:
            await self._record(receipts.moved, self._hooks, row, error.chat)
        except Refused as error:
            await self._record(receipts.refused, self._hooks, row, self._mask(str(error)))
        except Exception as error:
            log.exception("Sending to %s failed", Address.model_validate(row))
            self._crashes += 1
            if self._crashes < MAX_CRASHES:
                self._pacer.hold(self._chat, backoff(self._crashes))
                return False
            cause = f"a fault in Sayso ({type(error).__name__}); the log has the details"
            await self._record(receipts.crashed, self._hooks, row, cause)
        return True

    async def _deliver(self, row: Any) -> None:
        address, ref = Address.model_validate(row), row.ref
        parts = await self._render(outbox.drawable(row)) if row.post is not None else ()
        if ref is not None and parts:
            await self._call(self._channel.edit, address, ref, parts[-1])
        elif ref is not None:
            await self._call(self._channel.delete, address, ref)
            ref = None
        elif parts:
            # An edit may have left fewer parts than were already sent.
            for sent, part in enumerate(parts[row.parts_sent : -1], row.parts_sent + 1):
                await self._call(self._channel.send, address, part)
                if not await self._record(receipts.part_sent, row, sent):
                    self.has_pending = True
                    return
            ref = await self._call(self._channel.send, address, parts[-1])
        await self._record(receipts.done, self._hooks, row, ref)

    async def _render(self, post: Post) -> Sequence[Any]:
        if len(post.plain) > LONG_POST:
            return await asyncio.to_thread(self._channel.render, post)
        return self._channel.render(post)

    async def _call(self, method: Callable[..., Any], *arguments: object) -> Any:
        await self._pacer.take(self._chat)
        async with asyncio.timeout(SEND_TIMEOUT):
            return await method(*arguments)

    async def _hold(self, error: Exception) -> None:
        """Pause this chat for as long as the platform asked, or else with a growing back-off."""
        self._failures += 1
        named = error.wait if isinstance(error, TryLater) else None
        self._pacer.hold(self._chat, named or backoff(self._failures))
        if named:
            await self._record(self._pacer.save, self._chat, named)
        if named or self._failures == 1:
            how_long = f" {show_duration(named)}" if named else ""
            cause = self._mask(str(error)) or "no answer in time"
            log.warning(
                "Messages to %s:%s wait%s: %s", self._channel.name, self._chat, how_long, cause
            )

    async def _draw(self, preview: Preview) -> None:
        live, before = preview.live, preview.ref
        masked = Live(self._mask(live.text), self._mask(live.status))
        try:
            async with asyncio.timeout(PREVIEW_TIMEOUT):
                ref = await self._call(self._channel.show_live, preview.address, masked, before)
        except (TryLater, TimeoutError) as error:
            preview.postpone(self._channel.chat_rate(self._chat))
            if isinstance(error, TryLater) and error.wait:
                await self._hold(error)
        except Moved as error:
            preview.give_up()
            await self._record(chats.move, preview.address, error.chat)
        except Refused as error:
            preview.give_up()
            log.info("No progress is shown in %s: %s", preview.address, error)
        except Exception:
            preview.give_up()
            log.exception("Showing progress in %s failed", preview.address)
        else:
            preview.postpone(self._channel.chat_rate(self._chat))
            preview.shown(live, ref)
            if preview.ref != before:
                preview.row_id = await self._record(previews.save, preview)
