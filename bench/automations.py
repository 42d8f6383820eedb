"""Measure what stored automations cost the real process. See docs/automations.md."""

import argparse
import asyncio
import random
import statistics
import tempfile
import time
from datetime import UTC, datetime
from pathlib import Path

from bench.measure import percentile
from bot.app import App
from core.chat.address import Address
from core.runs.runs import RunSpec
from core.settings import Settings
from core.store.db import Tx
from core.store.tables.jobs import occurrences
from jobs import stored, terms
from jobs.definition import Definition
from tests.world import OWNER, ProcessWorld

MAKER = RunSpec(person=f"telegram:{OWNER}", address=Address.parse(f"telegram:{OWNER}"))
ZONES = ("UTC", "Europe/Berlin", "America/New_York", "Asia/Kolkata")


async def store(world: ProcessWorld, definitions: list[Definition]) -> None:
    """From outside the bot's process, as `sayso jobs import` does."""

    def add(tx: Tx) -> None:
        for definition in definitions:
            stored.add(tx, terms.build(tx, rt, definition, MAKER))

    async with App(Settings(world.env)).opened() as rt:
        await rt.store.run(add)


def dormant(number: int) -> list[Definition]:
    """Monthly jobs, none of which is due within two days."""
    day = (datetime.now(UTC).day + 12) % 28 + 1
    return [
        Definition(
            name=f"job {n}",
            prompt="Report",
            cron=f"{n % 60} {n % 24} {day} * *",
            timezone=ZONES[n % 4],
        )
        for n in range(number)
    ]


async def start_seconds(world: ProcessWorld) -> float:
    """From launch until a message is answered."""
    started = time.monotonic()
    await world.start()
    await world.telegram.user_says("hi")
    await world.telegram.bot_says(OWNER, "Hello", 60, after=started)
    return time.monotonic() - started


async def idle_percent(world: ProcessWorld, seconds: float) -> float:
    await asyncio.sleep(5)
    before = world.bot.cpu_seconds()
    await asyncio.sleep(seconds)
    return 100 * (world.bot.cpu_seconds() - before) / seconds


async def delays_ms(world: ProcessWorld, number: int) -> dict[str, list[float]]:
    """From each due time until the run is claimed, and until the model has its request."""
    chance, first, asked = random.Random(1), time.time() + 5, []
    due = [round(first + n + chance.random() / 2, 3) for n in range(number)]
    world.model.script = lambda request: asked.append(time.time()) or ""
    times = [datetime.fromtimestamp(moment, UTC).isoformat() for moment in due]
    await store(world, [Definition(name=f"at {at}", prompt="Go", at=at) for at in times])
    await world.model.wait_for(lambda: len(asked) == number, number + 60)
    async with App(Settings(world.env)).opened() as rt:
        rows = await rt.store.run(Tx.all, occurrences.select())
    return {
        "claimed": [1000 * (row.started_at - row.due_at) for row in rows],
        "model asked": [1000 * (when - moment) for when, moment in zip(asked, due, strict=True)],
    }


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stored", type=int, default=10_000)
    parser.add_argument("--starts", type=int, default=5)
    parser.add_argument("--idle", type=float, default=60, metavar="SECONDS")
    parser.add_argument("--due", type=int, default=30)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        async with (
            ProcessWorld(Path(folder, "a")) as empty,
            ProcessWorld(Path(folder, "b")) as full,
        ):
            await store(empty, [])
            await store(full, dormant(options.stored))
            starts: dict[ProcessWorld, list[float]] = {empty: [], full: []}
            for world in [empty, full] * options.starts:  # In turn, so that load affects both.
                await world.stop()
                starts[world].append(await start_seconds(world))
            idle = await asyncio.gather(*(idle_percent(world, options.idle) for world in starts))
            for (world, times), percent in zip(starts.items(), idle, strict=True):
                print(
                    f"{options.stored * (world is full):,} stored: start "
                    f"{statistics.median(times):.2f} s, idle {percent:.2f}% of a core, "
                    f"{world.bot.rss_mib():.0f} MiB"
                )
            await empty.stop()
            for name, values in (await delays_ms(full, options.due)).items():
                middle, most = percentile(values, 0.5), max(values)
                print(f"Due until {name}: median {middle:.1f} ms, longest {most:.1f} ms")


if __name__ == "__main__":
    asyncio.run(main())
