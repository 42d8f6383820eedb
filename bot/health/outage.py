"""While the database cannot be written: hold all work, warn the owners, and make room."""

import asyncio
import logging
import time
from contextlib import suppress

from core import retention
from core.chat import people
from core.chat.address import Address
from core.chat.channel import DeliveryError
from core.chat.posts import say
from core.runs.hooks import Hooks
from core.runtime import Runtime
from core.times import HOUR, MINUTE

log = logging.getLogger(__name__)

SERVICE = "Database"
POLL_SECONDS = 1.0
WARN_AFTER = 5.0  # A restart of the server is not worth a message.
SEND_SECONDS = 20
BACK = "✅ I can store things again, and am catching up."


class Outages:
    def __init__(self, rt: Runtime) -> None:
        self._rt = rt
        self._owners = list(rt.settings[people.OWNERS])
        self._warned: dict[str, float] = {}

    async def run(self) -> None:
        """Make transactions wait out outages, and handle each outage, until cancelled.

        Transactions stop waiting when this is cancelled, so a full disk cannot hold up a shutdown.
        """
        with self._rt.store.waiting_out_outages():
            async with asyncio.TaskGroup() as group:
                group.create_task(self._cache_owners())
                while True:
                    await asyncio.sleep(POLL_SECONDS)
                    if self._rt.store.outage:
                        await self._handle_outage()

    async def _cache_owners(self) -> None:
        """Keep the list of owners at hand, since paired ones cannot be read during an outage."""
        while True:
            self._owners = await self._rt.store.run_light(people.owners, self._rt.settings)
            await asyncio.sleep(MINUTE)

    async def _handle_outage(self) -> None:
        """Free space and warn the owners until the outage ends, then tell them that it has."""
        rt, began, warned = self._rt, time.monotonic(), False
        pruning = rt.spawn(retention.make_room(rt), "Making room")
        while cause := rt.store.outage:
            rt.health.down(SERVICE, cause)
            if time.monotonic() - began >= WARN_AFTER:
                warned |= await self._warn(cause)
            await asyncio.sleep(POLL_SECONDS)
        pruning.cancel()
        rt.health.up(SERVICE)
        if warned:
            rt.spawn(rt.store.run(people.tell_owners, rt.settings, BACK), "Telling the owners")

    async def _warn(self, cause: str) -> bool:
        """Warn each owner, at most once an hour. Returns whether a warning was sent.

        It goes straight to the platform, since the outbox is in the database.
        """
        post = say(
            f"⚠️ I cannot store anything: {cause}. Your messages wait, and I carry on by myself "
            "once that is mended."
        )
        sent = False
        for owner in self._owners:
            address, now = Address.parse(owner), time.monotonic()
            channel = self._rt.channels.get(address.channel)
            if not channel or now < self._warned.get(owner, 0):
                continue
            self._warned[owner] = now + MINUTE
            with suppress(TimeoutError):
                try:
                    async with asyncio.timeout(SEND_SECONDS):
                        await channel.send(address, channel.render(post)[0])
                    self._warned[owner], sent = now + HOUR, True
                except DeliveryError as error:
                    log.warning("%s could not be warned: %s", owner, error)
        return sent


def install(rt: Runtime) -> None:
    rt.shared(Hooks).monitors.append(lambda: Outages(rt).run())
