"""Reading messages whose events never came. Slack stops offering an event after a few minutes."""

import asyncio
import logging
import time

from sqlalchemy import func, select

from bot.slack.api import Api
from bot.slack.incoming import Reader
from bot.slack.settings import FIRST_CONNECTED, READ_UNTIL
from core.chat.address import Address
from core.chat.channel import Desk, Refused, TryLater
from core.chat.people import MEMBERS, OWNERS
from core.gate import routes
from core.records import Json
from core.runs.clock import Clock
from core.runtime import Runtime
from core.store import state
from core.store.db import Tx
from core.store.tables.agent import conversations
from core.store.tables.chat import people
from core.times import DAY

log = logging.getLogger(__name__)

OVERLAP_SECONDS = 60  # Slack's clock is not ours. The desk drops duplicates.
MAX_GAP_SECONDS = 14 * DAY  # Well within the time for which the desk recognises duplicates.
MAX_CONVERSATIONS = 100
MAX_ATTEMPTS = 6


class CatchUp:
    def __init__(self, rt: Runtime, api: Api, reader: Reader, desk: Desk) -> None:
        self._rt = rt
        self._api = api
        self._reader = reader
        self._desk = desk
        self.due = asyncio.Event()

    async def run(self) -> None:
        """Read the history whenever `due` is set, from where the last full reading began."""
        while await self.due.wait():
            self.due.clear()
            try:
                await self._read_all()
            except TryLater as error:
                log.warning("Slack's history will be read at the next connection: %s", error)
            except Exception:
                log.exception("Slack's history will be read at the next connection")

    async def _read_all(self) -> None:
        started = time.time()
        await self._rt.store.run_light(self._rt.shared(Clock).check)
        if read_until := await self._rt.store.run_light(state.get, READ_UNTIL):
            first = await self._rt.store.run_light(state.get, FIRST_CONNECTED, 0)
            since = max(read_until - OVERLAP_SECONDS, started - MAX_GAP_SECONDS, first)
            for chat, threads in (await self._rt.store.run_light(self._known)).items():
                await self._read_chat(chat, threads, since)
        else:
            await self._rt.store.run_light(state.put, FIRST_CONNECTED, int(started))
        await self._rt.store.run_light(state.put, READ_UNTIL, started)

    def _known(self, tx: Tx) -> dict[str, set[str]]:
        """List the chats to read, each with the threads that the bot is in."""
        latest = tx.all(
            select(conversations.c.chat, conversations.c.thread)
            .where(conversations.c.chat.startswith("slack:"), conversations.c.kind == "chat")
            .group_by(conversations.c.chat, conversations.c.thread)
            .order_by(func.max(conversations.c.active_at).desc())
            .limit(MAX_CONVERSATIONS)
        )
        settings = self._rt.settings
        paired = tx.scalars(select(people.c.identity).where(people.c.role.is_not(None)))
        addresses = [
            *map(Address.parse, [*settings[OWNERS], *settings[MEMBERS], *paired]),
            *settings[routes.CHATS],
            *(route.chat for route in routes.load(tx)),
            *(Address.parse(chat).but(thread=thread) for chat, thread in latest),
        ]
        known: dict[str, set[str]] = {}
        for address in addresses:
            if address.channel == "slack":
                known.setdefault(address.chat, set()).update(filter(None, [address.thread]))
        return known

    async def _read_chat(self, chat: str, threads: set[str], since: float) -> None:
        found = await self._list("conversations.history", chat, since)
        for thread in threads | {m["ts"] for m in found if m.get("reply_count")}:
            found += await self._list("conversations.replies", chat, since, ts=thread)
        by_time = {message["ts"]: message for message in found}
        for ts in sorted(by_time):
            if message := await self._reader.message(await self._api.channel_id(chat), by_time[ts]):
                await self._desk.receive(message)

    async def _list(self, method: str, chat: str, since: float, **params: str) -> list[Json]:
        attempt = 0
        while True:
            try:
                channel = await self._api.channel_id(chat)
                found = self._api.messages(method, channel=channel, oldest=f"{since:.6f}", **params)
                # A thread's first message is listed however old it is.
                return [message async for message in found if float(message["ts"]) > since]
            except Refused as error:
                log.warning("The history of slack:%s cannot be read: %s", chat, error)
                return []
            except TryLater as error:
                if (attempt := attempt + 1) == MAX_ATTEMPTS:
                    raise
                await asyncio.sleep(error.wait or 2**attempt)
