"""A small database with something of everything, made through the front door.

`python -m tests.core.store.rich` writes it as format-N.sql, to be kept for every later release.
Run it when a format is released, and never again for that format.
"""

import asyncio
import itertools
import sqlite3
import tempfile
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

from core.store import fulltext, schema
from tests.core.memory.talk import remember
from tests.jobs.rig import create
from tests.standins import ToolCall
from tests.world import MEMBER, OWNER, World

MADE_AT = datetime(2030, 1, 4, 8, tzinfo=UTC)
SETTINGS = {"SAYSO_APPROVAL_TIMEOUT": "8h"}


async def fill(world):
    """Returns the card that is left waiting."""
    world.script("Rome is lovely in May.")
    await world.say("I am going to Rome, see https://example.com/rome. 我的猫叫小白")
    await world.say("Hello from a member", MEMBER)
    await remember(world, "the cat is called Miso")
    page = {"path": "trips/rome", "title": "Rome", "body": "Hotels near the [[Pantheon]] #travel"}
    world.script(ToolCall("create_wiki_page", page), "Saved.")
    for shown in await world.say("Start a page"):
        if any(button.label == "Approve" for button in shown.buttons):
            await world.press(shown, "Approve")
    await world.call("write_file", approve=True, path="done.txt", content="Done\n")
    await create(world, "brief", prompt="Write the brief")
    await world.say("/remind in 30m Water the plants")
    world.script(ToolCall("write_file", {"path": "note.txt", "content": "Buy milk\n"}), "Noted.")
    return (await world.say("Note that I need milk"))[-1]


def carry_on_chats(world):
    """A new stand-in would number messages as the old one did, and they would count as repeats."""
    for user in (OWNER, MEMBER):
        world.telegram.add_chat(user)._ids = itertools.count(1000)


async def assert_remembers(world):
    for tool, query, found in [
        ("search_facts", "cats", "Miso"),
        ("search_wiki", "hotel", "trips/rome"),
        ("search_transcripts", "小白", "going to Rome"),
    ]:
        assert found in (await world.call(tool, query=query)).content


def as_text(path):
    """The search indexes are left empty: their triggers fill them as the rows come in."""
    with closing(sqlite3.connect(path)) as database:
        found = database.execute("SELECT type, name, sql FROM sqlite_master").fetchall()
        made = [
            f"{sql};"
            for kind, name, sql in found
            if sql and name != "sqlite_sequence"
            if kind != "table" or "VIRTUAL" in sql or not name.startswith(fulltext.PREFIX)
        ]
        derived = (f'INSERT INTO "{fulltext.PREFIX}', "INSERT INTO sqlite_master")
        rows = [
            line
            for line in database.iterdump()
            if line.startswith(("INSERT", "DELETE")) and not line.startswith(derived)
        ]
    lines = "\n".join(["BEGIN;", *made, *rows, "COMMIT;"]).split("\n")
    return "".join(f"{line.rstrip()}\n" for line in lines)


async def main():
    with tempfile.TemporaryDirectory() as folder:
        async with World(Path(folder), **SETTINGS) as world:
            world.travel(MADE_AT)
            await world.start()
            await fill(world)
        text = as_text(world.home / "sayso.db").replace(str(world.home), "@HOME@")
    target = Path(__file__).with_name(f"format-{schema.latest_version()}.sql")
    target.write_text(text, encoding="utf-8")
    print(f"Wrote {target}")


if __name__ == "__main__":
    asyncio.run(main())
