"""Measure the real process at scale, under a memory cap. See docs/performance.md."""

import argparse
import asyncio
import contextlib
import itertools
import json
import os
import re
import resource
import sqlite3
import statistics
import sys
import tempfile
import time
from collections import Counter
from collections.abc import AsyncIterator, Sequence
from pathlib import Path

import psutil

from bench.big_output import memory_mib
from tests.standins import ModelRequest, ToolCall
from tests.standins.mcp_rig import Scripted, tool, write
from tests.world import OWNER, ProcessWorld

CAP_BYTES = 512 * 10**6
USERS = range(OWNER, OWNER + 500)
PATIENCE = 300
STORED = 1_000_000
# What a turn leaves behind, and the columns in which its copy number `n` has to differ.
COPIED = {
    "messages": {},
    "passages": {"terms": "'w' || (n % 50000) || ' w' || abs(random() % 50000) || ' ' || terms"},
    "runs": {},
    "outbox": {},
    "spend": {},
    "received": {"key": "key || ':' || n"},
}
numbers = itertools.count()


def script(request: ModelRequest) -> str | ToolCall:
    ping = re.findall(r"ping\d+x", request.last_user_text) or ["a summary"]
    if request.last_role == "tool":
        return f"echo {ping[-1]}" if len(request.tool_results[-1]) > 10_000 else "Too little"
    if "print" in request.last_user_text:
        return ToolCall("bash", {"command": "seq 300000"})
    return f"echo {ping[-1]}"


@contextlib.asynccontextmanager
async def sayso() -> AsyncIterator[ProcessWorld]:
    """Not started. 10,000 turns would pass the default cap on tokens."""
    owners = ",".join(f"telegram:{user}" for user in USERS)
    env = {"SAYSO_OWNERS": owners, "SAYSO_MEMBERS": "", "SAYSO_DAILY_TOKENS": "1000M"}
    with tempfile.TemporaryDirectory() as folder:
        async with ProcessWorld(Path(folder), **env) as world:
            world.model.script = script
            yield world
            print(f"  Peak memory: {memory_mib(world.bot.process.pid, 'VmHWM'):.0f} MiB")


async def start(world: ProcessWorld) -> None:
    await world.start()
    psutil.Process(world.bot.process.pid).rlimit(resource.RLIMIT_DATA, (CAP_BYTES, CAP_BYTES))


async def turns(world: ProcessWorld, users: Sequence[int], words: str = "") -> float:
    """These users write at once. Returns the seconds until each has exactly their own answer."""
    world.telegram.forget()
    world.model.requests.clear()
    pings = {user: f"ping{next(numbers)}x" for user in users}
    started = time.monotonic()
    for user, ping in pings.items():
        await world.telegram.user_says(f"{words} {ping}".strip(), user)

    def answers() -> Counter[tuple[int, str]]:
        return Counter((m.chat_id, m.text) for m in world.telegram.bot_messages())

    expected = Counter((user, f"echo {ping}") for user, ping in pings.items())
    await world.telegram.wait_for(lambda: answers() >= expected, PATIENCE)
    if extra := [text for _, text in answers() - expected if text.startswith("echo")]:
        sys.exit(f"Answers came twice, or in the wrong chat: {extra}")
    return time.monotonic() - started


def weigh(world: ProcessWorld, when: str) -> None:
    process = psutil.Process(world.bot.process.pid)
    print(f"  {when}: {world.bot.rss_mib():.1f} MiB, {process.num_fds()} open files and sockets")


async def crowd() -> None:
    """500 chats write at once."""
    async with sayso() as world:
        await start(world)
        print(f"  All {len(USERS)} had their own answer after {await turns(world, USERS):.1f} s")


async def soak() -> None:
    """10,000 turns in 200 chats, ten at a time."""
    async with sayso() as world:
        await start(world)
        for done in range(10, 10_001, 10):
            await turns(world, USERS[done % 200 :][:10])
            if done in (200, 1000) or done % 2000 == 0:
                weigh(world, f"After {done:,} turns")


async def rounds() -> None:
    """300 rounds of a command that prints 2 MB, each followed by /new."""
    async with sayso() as world:
        await start(world)
        for done in range(1, 301):
            user = USERS[done % 20]
            await turns(world, [user], "print")
            before = time.monotonic()
            await world.telegram.user_says("/new", user)
            await world.telegram.bot_says(user, ".", PATIENCE, after=before)
            if done == 20 or done % 100 == 0:
                weigh(world, f"After {done} rounds")


def age(world: ProcessWorld, copies: int) -> int:
    """Copy the turns so far, and put them behind a summary. Returns how many messages there are."""
    counting = "WITH RECURSIVE copy(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM copy LIMIT ?)"
    with contextlib.closing(sqlite3.connect(world.home / "sayso.db")) as database, database:
        for table, differing in COPIED.items():
            query = "SELECT name FROM pragma_table_info(?) WHERE name != 'id'"
            names = [name for (name,) in database.execute(query, [table])]
            values = ", ".join(differing.get(name, name) for name in names)
            insert = f"INSERT INTO {table}({', '.join(names)}) SELECT {values} FROM {table}, copy"
            database.execute(f"{counting} {insert}", [copies])
        database.execute("UPDATE conversations SET start_id = (SELECT max(id) + 1 FROM messages)")
        return database.execute("SELECT count(*) FROM messages").fetchone()[0]


async def million() -> None:
    """200 turns on a database with a million messages, and on a new one."""
    users = USERS[:50]
    async with sayso() as new, sayso() as old:
        stored = {}
        for world, copies in ((new, 0), (old, STORED // (2 * len(users)) - 1)):
            await start(world)
            await turns(world, users)
            await world.delivered()
            await world.stop()
            stored[world] = await asyncio.to_thread(age, world, copies)
            await start(world)
            await turns(world, users[:1])
        cpu = {world: world.bot.cpu_seconds() for world in stored}
        times: dict[ProcessWorld, list[float]] = {world: [] for world in stored}
        for user in [*users] * 4:
            for world in stored:  # In turn, so that load affects both.
                times[world].append(await turns(world, [user]))
                await asyncio.sleep(0.02)  # Keeps Telegram's limit out of it.
        for world, seconds in times.items():
            each = (world.bot.cpu_seconds() - cpu[world]) / len(seconds)
            print(
                f"  {stored[world]:,} stored: median {1000 * statistics.median(seconds):.1f} ms, "
                f"{1000 * each:.1f} ms of CPU"
            )


async def mcp() -> None:
    """The first request of a chat, with no MCP tools and with 100."""
    fields = {f"field_{n}": {"type": "string", "description": "Some words " * 8} for n in range(6)}
    schema = {"type": "object", "properties": fields}
    tools = [tool(f"tool_{n}", inputSchema=schema) for n in range(100)]
    async with sayso() as world:
        await start(world)
        await turns(world, USERS[:1])
        print(f"  None: {world.model.requests[0].size:,} bytes")
        write(world, {"many": Scripted(world.home / "server", *tools).entry})
        await world.telegram.user_says("/reload")
        async with asyncio.timeout(PATIENCE):
            while not any(re.search(r"\b100 tools", m.text) for m in world.telegram.bot_messages()):
                await asyncio.sleep(1)
                await world.telegram.user_says("/mcp")
        await turns(world, USERS[1:2])
        size = world.model.requests[0].size
        print(f"  100, whose schemas have {len(json.dumps(tools)):,} bytes: {size:,} bytes")


async def main() -> None:
    parts = {part.__name__: part for part in (crowd, rounds, million, mcp, soak)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=parts)
    for name in parser.parse_args().parts:
        print(parts[name].__doc__)
        started = time.monotonic()
        await parts[name]()
        print(f"  It took {time.monotonic() - started:.0f} s. Load: {os.getloadavg()[0]:.1f}")


if __name__ == "__main__":
    asyncio.run(main())
