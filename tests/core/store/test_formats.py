"""Every database that a release has made must open whole. rich.py makes them."""

import json
import re
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from sqlalchemy import JSON, create_engine

from core.store import schema
from tests.core.store import rich
from tests.world import OWNER, PATIENCE, World


def shape(database):
    """Whatever the order of the columns, since a migration adds them at the end."""
    found = {}
    for kind, name, sql in database.execute("SELECT type, name, sql FROM sqlite_master").fetchall():
        if kind == "table" and "VIRTUAL" not in sql:
            columns = database.execute(f"PRAGMA table_info('{name}')")
            found[name] = {(c[1], c[2], c[3], c[5]) for c in columns}, "AUTOINCREMENT" in sql
        else:
            found[name] = " ".join((sql or "").split())
    return found


def counts(database, names):
    return {name: database.execute(f'SELECT count(*) FROM "{name}"').fetchone() for name in names}


@pytest.mark.parametrize("version", range(1, schema.latest_version() + 1))
async def test_a_released_database_opens_whole(tmp_path, version):
    dump = Path(__file__).with_name(f"format-{version}.sql").read_text(encoding="utf-8")
    async with World(tmp_path, DATABASE_URL="", **rich.SETTINGS) as world:
        path, fresh = world.home / "sayso.db", tmp_path / "fresh.db"
        with closing(sqlite3.connect(path)) as database:
            database.executescript(dump.replace("@HOME@", str(world.home)))
            before = counts(database, {*re.findall(r'^INSERT INTO "(\w+)"', dump, re.MULTILINE)})
        for file in (path, fresh):
            engine = create_engine(f"sqlite:///{file}")
            with engine.begin() as connection:
                schema.upgrade(connection)
            engine.dispose()

        with closing(sqlite3.connect(path)) as database, closing(sqlite3.connect(fresh)) as new:
            assert shape(database) == shape(new), "A table has changed without a migration"
            assert len(before) > 15 and counts(database, before) == before
            for table in schema.tables():
                for column in (c.name for c in table.c if isinstance(c.type, JSON)):
                    for (text,) in database.execute(f'SELECT "{column}" FROM "{table.name}"'):
                        assert text is None or json.loads(str(text)) is not None
            [(code,)] = database.execute("SELECT code FROM waits WHERE state = 'open'")

        world.travel(rich.MADE_AT.timestamp() + 600)
        rich.carry_on_chats(world)
        await world.start()
        # The stand-in never saw the card, so it refuses the edit.
        assert "Hello" in await world.ask(f"/approve {code}")
        assert (world.workspace / "note.txt").read_text() == "Buy milk\n"
        assert "going to Rome" in world.model.requests[-1].text
        assert len(await world.calls()) > 4
        await rich.assert_remembers(world)
        world.script("The brief")
        await world.skip(3600)
        await world.telegram.bot_says(OWNER, "The brief", PATIENCE)
        await world.telegram.bot_says(OWNER, "Water the plants", PATIENCE)
