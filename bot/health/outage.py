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
LOOK_SECONDS = 1.0
WARN_AFTER = 5.0  # A restart of the server is not worth a message.
SEND_SECONDS = 20
BACK = "✅ I can store things again, and am catching up."


class Outages:
    def __init__(self, rt: Runtime) -> None:
        self._rt = rt
        self._owners = list(rt.settings[people.OWNERS])
        self._warned: dict[str, float] = {}

    async def run(self) -> None:
        """It is cancelled with everything else, so that stopping waits for no disk."""
        with self._rt.store.patiently():
            async with asyncio.TaskGroup() as group:
                group.create_task(self._know_owners())
                while True:
                    await asyncio.sleep(LOOK_SECONDS)
                    if self._rt.store.outage:
                        await self._sit_out()

    async def _know_owners(self) -> None:
        """Beforehand, since those who were paired are in the database."""
        while True:
            self._owners = await self._rt.store.run_light(people.owners, self._rt.settings)
            await asyncio.sleep(MINUTE)

    async def _sit_out(self) -> None:
        rt, began, warned = self._rt, time.monotonic(), False
        pruning = rt.spawn(retention.make_room(rt), "Making room")
        while cause := rt.store.outage:
            rt.health.down(SERVICE, cause)
            if time.monotonic() - began >= WARN_AFTER:
                warned |= await self._warn(cause)
            await asyncio.sleep(LOOK_SECONDS)
        pruning.cancel()
        rt.health.up(SERVICE)
        if warned:
            rt.spawn(rt.store.run(people.tell_owners, rt.settings, BACK), "Telling the owners")

    async def _warn(self, cause: str) -> bool:
        """Straight to the platform, since the outbox is in the database. Once an hour at most."""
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
