"""Two real processes on one PostgreSQL database, each with its own home and stand-ins."""

import signal
import time

from tests.core.store.rich import carry_on_chats
from tests.standins import ToolCall
from tests.standins.postgres import PASSWORD
from tests.world import OWNER, PATIENCE, ProcessWorld


class Standby(ProcessWorld):
    async def _connected(self):
        await self.telegram.wait_for(lambda: "take over" in self.log.read_text(), PATIENCE)


async def test_a_second_bot_waits_and_takes_over_and_the_first_starts_nothing_more(
    start, postgres, tmp_path
):
    url = postgres.database()
    first = await start(process=True, DATABASE_URL=url)
    first.script(ToolCall("write_file", {"path": "a.txt", "content": "A"}))
    await first.telegram.user_says("Write it")
    card = await first.telegram.bot_asks(OWNER, "Approve", PATIENCE)
    await first.delivered()
    async with Standby(tmp_path / "second", DATABASE_URL=url) as second:
        carry_on_chats(second)
        await second.start()
        assert not second.telegram.calls

        # Cut off, as by the network, with an approval on its way to it.
        first.bot.process.send_signal(signal.SIGSTOP)
        postgres.drop_connections(url)
        cut = time.monotonic()
        await first.telegram.user_presses(card, "Approve")
        await second.telegram.connected(PATIENCE)
        assert time.monotonic() - cut < 10
        first.bot.process.send_signal(signal.SIGCONT)
        assert await first.bot.process.wait() == 1
        log = first.log.read_text()
        assert "Another Sayso has taken over" in log and "Traceback" not in log, log
        assert PASSWORD not in log
        assert first.telegram.unconfirmed and not (first.workspace / "a.txt").exists()

        [(code,)] = postgres.sql(url, "SELECT code FROM waits WHERE state = 'open'")
        await second.telegram.user_says(f"/approve {code}")
        await second.telegram.bot_says(OWNER, "Hello", PATIENCE)
        assert (second.workspace / "a.txt").read_text() == "A"
