"""Time every page of the console with 100,000 runs stored. See docs/performance.md."""

import argparse
import asyncio
import contextlib
import json
import os
import re
import sqlite3
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from sqlalchemy import create_engine, event

from bench import automations
from bot.console.server import PAGES
from core.memory.wiki import changes
from core.models.spend import splits
from core.processes import heap
from core.settings import Settings
from core.store import transfer
from core.store.backend import locate
from tests.bot.console.visitors import CODE, Client
from tests.core.memory.talk import remember
from tests.standins import ToolCall, mcp_rig
from tests.standins.mail import free_port
from tests.standins.postgres import Postgres
from tests.world import MEMBER, OWNER, PATIENCE, ProcessWorld, World

JOBS, SPAN, TARGET_MS, SLOW_QUERY_MS = 200, 28 * 86_400, 100, 5
TURNS, IDLE_SECONDS = 10, 10
CLEANED_UP_SECONDS = 65  # The first clean-up comes a minute after the start.
NOT_PAGES = ("/events", "/files/")  # A stream, and downloads.
QUERIES = (
    *("/activity?q=zeppelin", "/activity?q=pears", "/activity?q=w77", "/activity?outcome=stopped"),
    *("/activity?tool=bash", "/activity?tool=read_file", "/activity?job=7", "/activity?before=900"),
    f"/activity?person=telegram:{MEMBER}&kind=job&outcome=done&tool=read_file",
    *("/activity?to=2001-01-01", "/activity/3", "/activity/4"),  # A diff, and a subagent.
    "/usage?period=365",
)
# These pages need a query.
NAMED = {
    "/memory/wiki/history": "?path=Pears",
    "/tools/agents/edit": "?name=clerk",
    "/tools/servers/review": "?name=stock",
}
COPIED = ("conversations", "runs", "messages", "calls", "waits", "spend", "passages")
# The table whose ids a column holds.
POINTS = {
    **dict.fromkeys(("run_id", "task_id", "root_id"), "runs"),
    **dict.fromkeys(("wait_id", "approval_id"), "waits"),
    **{"conversation_id": "conversations", "calls.step": "messages"},
    **{"runs.parent_id": "runs", "conversations.parent_id": "conversations"},
}
_OF_JOB = "replace(replace({0}, 'job:1', 'job:' || (n % {1} + 1)), 'job 0', 'job ' || (n % {1}))"
# Other columns in which copy number `n` differs.
DIFFERS = {
    **{name: _OF_JOB.format(name, JOBS) for name in ("spec", "family", "label")},
    "current": "0",
    "code": "code || n",
    "fingerprint": "fingerprint || n",
    "day": "date(:began + n * :apart, 'unixepoch')",
    "terms": "'w' || (n % 5000) || ' ' || terms",
    "key": "(key + n * :conversations) || ':' "
    "|| (substr(key, instr(key, ':') + 1) + n * :messages)",
}


async def live_a_little(world: World) -> None:
    """Make the runs that are copied: requests, a change, a subagent, and a job's runs."""
    (world.workspace / "stock.txt").write_text("Twelve crates of pears.\n" * 40)
    read, report = ToolCall("read_file", {"path": "stock.txt"}), "There are **12** crates of pears."
    for user in (OWNER, MEMBER):
        await world.say("Are the pears in?", user)
    world.script(ToolCall("write_file", {"path": "order.txt", "content": "Pears\n" * 40}), "Saved.")
    await world.press((await world.say("Write the order"))[-1], "Approve")
    helper = ToolCall("call_agent", {"name": "clerk", "task": "Count", "purpose": "A clerk"})
    world.script(helper, read, report)
    await world.say("Have the stock counted")
    for _ in range(3):
        world.script(read, report)
        await world.say("/jobs run #1")


def copy(path: Path, runs: int) -> None:
    """Copy all that has run until there are this many runs, spread evenly over four weeks."""
    counting = "WITH RECURSIVE copy(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM copy LIMIT :copies)"
    with contextlib.closing(sqlite3.connect(path)) as database, database:
        last = {t: database.execute(f"SELECT max(id) FROM {t}").fetchone()[0] for t in COPIED}
        copies = -(-runs // last["runs"]) - 1
        given = last | {"copies": copies, "apart": SPAN / copies, "began": time.time() - SPAN}
        for table in COPIED:
            query = "SELECT name FROM pragma_table_info(?)"
            names = [name for (name,) in database.execute(query, [table])]
            values = ", ".join(_copied(table, name) for name in names)
            only = " WHERE kind = 'message'" * (table == "passages")
            rows = f"SELECT {values} FROM copy CROSS JOIN (SELECT * FROM {table}{only})"
            database.execute(f"{counting} INSERT INTO {table}({', '.join(names)}) {rows}", given)
        database.executescript("""
            INSERT OR REPLACE INTO spend_days
                (day, tokens, weighed, usd, chat_tokens, chat_weighed, chat_usd, caps, told)
            SELECT day, sum(input + output), sum(weighed), sum(usd), 0, 0, 0, '{}', '[]'
            FROM spend GROUP BY day;
            INSERT INTO job_occurrences
                (job_id, how, due_at, started_at, times, run_id, status, detail, delivery)
            SELECT substr(family, 5), 'schedule', created_at, created_at, 1, id, 'succeeded', '', ''
            FROM (SELECT *, row_number() OVER (PARTITION BY family ORDER BY id DESC) AS age
                FROM runs WHERE kind = 'job') WHERE age <= 100 ORDER BY id;
        """)


def _copied(table: str, name: str) -> str:
    if target := table if name == "id" else POINTS.get(f"{table}.{name}", POINTS.get(name)):
        return f"CASE WHEN {name} THEN {name} + n * :{target} ELSE {name} END"
    return f"{name} - {SPAN} + n * :apart" if name.endswith("_at") else DIFFERS.get(name, name)


def move(path: Path, url: str) -> None:
    """Move the database to PostgreSQL, as a backup and its restore would."""
    engine = create_engine(locate(Settings({"DATABASE_URL": url})))
    with transfer.sqlite_file(path) as source, engine.begin() as target:
        transfer.load(source, target, {}, json.loads)
        target.exec_driver_sql("ANALYZE")
    engine.dispose()


async def fill(world: World, runs: int) -> None:
    await automations.store(world, automations.dormant(JOBS))
    await world.start()
    await live_a_little(world)
    await world.stop()
    await asyncio.to_thread(copy, world.home / "sayso.db", runs)
    await world.start()
    await world.rt.store.run(partial(splits.sweep, world.rt.settings))  # As each hour's clean-up.
    await remember(world, "the pears come on Fridays")
    await world.rt.store.run(changes.create, "Pears", "They come on Fridays.\n" * 40, "the owner")
    (world.home / ".env").write_text("SAYSO_TIMEZONE=UTC\n")  # Reading one loads chardet.
    (world.home / "agents").mkdir(exist_ok=True)
    (world.home / "agents/clerk.yaml").write_text("description: A clerk\nprompt: Count things.\n")
    server = mcp_rig.Scripted(world.home.parent / "stock", mcp_rig.tool("count"))
    await mcp_rig.configure(world, stock=server.entry)
    await world.card("bash", command="touch rare")  # It waits, and is the only call of bash.
    await world.stop()


async def sign_in(world: World, client: Client) -> None:
    code, before = CODE.search((await client.get("/")).text)[0], time.monotonic()
    await world.telegram.user_says(f"/{code}")
    await world.telegram.bot_says(OWNER, "(?i)signed in", PATIENCE, after=before)


async def addresses(client: Client, memory: Callable[[], float] = float) -> dict[str, float]:
    """Visit each page, and note how much memory grew. For a route with a variable, follow links."""
    routes = [p for module in PAGES for p in module.routes.pages if not p.startswith(NOT_PAGES)]
    found = [route + NAMED.get(route, "") for route in routes if "{" not in route] + list(QUERIES)
    patterns = {route: re.sub(r"\{[^/]*\}", "[^/?]+", route) for route in routes if "{" in route}
    left = dict.fromkeys(patterns, 3)
    growth = {}
    for path in found:  # It grows meanwhile.
        before = memory()
        links = (await client.get(path)).tree.xpath("//a/@href")
        growth[path] = memory() - before
        for link in (link for link in dict.fromkeys(links) if link not in found):
            for route in (r for r in patterns if left[r] and re.fullmatch(patterns[r], link)):
                left[route] -= 1
                found.append(str(link))
    if missed := [route for route, n in left.items() if n == 3]:
        print(f"No link leads to: {', '.join(missed)}")
    return growth


async def weigh(world: ProcessWorld, when: str, off: float = 0) -> float:
    await asyncio.sleep(heap.PAUSE + 1)  # Sayso gives back what it has freed.
    size = world.bot.rss_mib()
    print(f"Memory {when}: {size:.1f} MiB" + f" ({size - off:+.1f})" * bool(off))
    return size


async def chat(world: ProcessWorld) -> float:
    """Ask for a file to be read a few times, and give the median turn in ms."""
    times = []
    for _ in range(TURNS):
        world.script(ToolCall("read_file", {"path": "stock.txt"}), "There are **12** crates.")
        started, before = time.perf_counter(), time.monotonic()
        await world.telegram.user_says("How many pears are there?")
        await world.telegram.bot_says(OWNER, "12", PATIENCE, after=before)
        times.append(1000 * (time.perf_counter() - started))
        await asyncio.sleep(1)  # Telegram takes one message a second in a chat.
    return statistics.median(times)


async def chat_and_idle(world: ProcessWorld, when: str) -> None:
    turn, cpu = await chat(world), world.bot.cpu_seconds()
    await asyncio.sleep(IDLE_SECONDS)
    idle = 1000 * (world.bot.cpu_seconds() - cpu) / IDLE_SECONDS
    print(f"Time {when}: {turn:.0f} ms for a turn, {idle:.0f} ms of CPU for an idle second")


async def keep_home_open(client: Client) -> None:
    """Fetch Home at each event, as the page's script does."""
    async with client.http.get("/events?page=/") as events:
        async for line in events.content:
            if line.startswith(b"data:"):
                async with client.http.get("/", headers={"X-Live": "1"}) as response:
                    await response.read()


async def measure(world: ProcessWorld, listen: dict[str, str], repeats: int) -> bool:
    """Print the memory and each page's time. Returns whether all were quick enough."""
    off = 0.0
    for env, when in (({}, "with the console off"), (listen, "with it on and idle")):
        await world.restart(**env)
        cleaned_up = time.monotonic() + CLEANED_UP_SECONDS
        await chat_and_idle(world, when)
        await asyncio.sleep(cleaned_up - time.monotonic())
        size = await weigh(world, when, off)
        off = off or size
    medians = []
    async with Client(world) as client:
        await sign_in(world, client)
        paths = await addresses(client, world.bot.rss_mib)
        await weigh(world, "after every page", off)
        print(
            "| Page | Status | Median ms | Slowest ms | CPU ms | First visit MiB |\n"
            + "| --- " * 6
            + "|"
        )
        for path in paths:
            times, cpu = [], world.bot.cpu_seconds()
            for _ in range(repeats):
                started = time.perf_counter()
                async with client.http.get(path) as response:
                    await response.read()
                times.append(1000 * (time.perf_counter() - started))
            cpu = 1000 * (world.bot.cpu_seconds() - cpu) / repeats
            medians.append(median := statistics.median(times))
            figures = f"{median:.0f} | {max(times):.0f} | {cpu:.0f} | {paths[path]:+.1f}"
            print(f"| `{path}` | {response.status} | {figures} |")
        await weigh(world, f"after every page {repeats} times more", off)
        tab = asyncio.create_task(keep_home_open(client))
        await chat_and_idle(world, "with Home open")
        tab.cancel()
        with contextlib.suppress(asyncio.CancelledError):
            await tab
    print(f"The slowest median is {max(medians):.0f} ms. Load: {os.getloadavg()[0]:.1f}")
    return max(medians) < TARGET_MS


async def explain(world: World, listen: dict[str, str]) -> None:
    """Run Sayso in this process, and print each page's slow queries with SQLite's plans."""
    await world.restart(**listen)
    queries = []
    async with Client(world) as client:
        await sign_in(world, client)
        paths, connection = (
            await addresses(client),
            await world.rt.store.run(lambda t: t.connection),
        )
        event.listen(connection, "after_cursor_execute", lambda *all: queries.append(all[2:4]))
        with contextlib.closing(sqlite3.connect(world.home / "sayso.db")) as database:
            for path in paths:
                queries.clear()
                await client.get(path)
                reads = [query for query in queries if query[0].startswith(("SELECT", "WITH"))]
                print(f"{path}: {len(reads)} queries")
                for sql, values in reads:
                    started = time.thread_time()
                    database.execute(sql, values).fetchall()
                    if (cpu := 1000 * (time.thread_time() - started)) > SLOW_QUERY_MS:
                        plan = database.execute(f"EXPLAIN QUERY PLAN {sql}", values)
                        print(f"  {cpu:.0f} ms of CPU: {' '.join(sql.split())[-300:]}")
                        print(*(f"    {step}" for *_, step in plan), sep="\n")


async def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=100_000)
    parser.add_argument("--repeats", type=int, default=20)
    how = parser.add_mutually_exclusive_group()
    how.add_argument("--plans", action="store_true", help="explain slow queries, and time no page")
    how.add_argument("--postgres", action="store_true", help="use a PostgreSQL server of its own")
    options = parser.parse_args()
    if options.runs < 100 or options.repeats < 1:
        parser.error("--runs must be at least 100, and --repeats at least 1")
    env = {
        "SAYSO_MODEL_PRICES": "openai-compatible:stand-in=0.20/0.80",
        "SAYSO_DAILY_TOKENS": "off",
    }
    listen = {"SAYSO_CONSOLE_LISTEN": f"127.0.0.1:{(port := free_port())}"}
    async with contextlib.AsyncExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        url = stack.enter_context(Postgres()).database() if options.postgres else ""
        world = await stack.enter_async_context(World(folder, **env))
        await fill(world, options.runs)
        real = ProcessWorld(folder, **world.env, DATABASE_URL=url)
        real.telegram, real.model = world.telegram, world.model
        real.console_url = world.console_url = f"http://127.0.0.1:{port}"
        stack.push_async_callback(real.stop)
        if options.plans:
            await explain(world, listen)
            return 0
        if url:
            await asyncio.to_thread(move, world.home / "sayso.db", url)
        return not await measure(real, listen, options.repeats)


if __name__ == "__main__":
    sys.exit(asyncio.run(main()))
