"""Every database that a release has made must open whole. rich.py makes them."""

import json
import re
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from pydantic import TypeAdapter
from sqlalchemy import JSON, create_engine

from bot.app import App
from core.agent.cache import _Pace
from core.chat.posts import Post
from core.health import Condition
from core.memory import fact_changes, transcript
from core.memory.facts import Origin
from core.memory.wiki.pages import Page
from core.runs import inbox
from core.runs.calls import Call
from core.runs.clock import Readings
from core.runs.conversations import Conversation
from core.runs.runs import Run
from core.settings import Settings
from core.store import schema, transfer
from core.tools.idempotency import Attempt
from core.tools.registry import Registry
from core.toolsets import plan_mode
from core.toolsets.mcp.catalog import ServerState
from core.types.rules import Rule
from core.types.waits import Wait
from core.workflows.flows import Flow
from core.workflows.graph import Workflow
from jobs import history, terms
from jobs.areas.state import Area
from jobs.stored import Job
from tests.core.store import rich
from tests.world import OWNER, PATIENCE, World

# The latest format has no sample until it is released.
VERSIONS = sorted(int(p.stem.partition("-")[2]) for p in Path(__file__).parent.glob("format-*.sql"))

# The tables whose rows Sayso loads whole, with a field for each JSON column.
ROW_RECORDS = {
    "areas": Area,
    "attempts": Attempt,
    "calls": Call,
    "conversations": Conversation,
    "fact_plans": fact_changes.Plan,
    "flows": Flow,
    "job_occurrences": history.Occurrence,
    "jobs": Job,
    "mcp_servers": ServerState,
    "runs": Run,
    "waits": Wait,
    "wiki_pages": Page,
}
STATE_TYPES = {
    "health": dict[str, Condition],
    "rate": tuple[float, int, str],
    "caps": dict[str, tuple[str, str]],
    "authors marked": bool,
    "clock": Readings,
    "pace of telegram": _Pace,
}
# The JSON columns that it loads singly, each with a function from the row to the value's type.
COLUMN_TYPES = {
    "chats.private_tools": lambda row: list[str],
    "drafts.content": lambda row: Workflow if row.name.startswith("workflow:") else plan_mode.Plan,
    "fact_events.origin": lambda row: Origin,
    "grants.rule": lambda row: Rule,
    "inbox.entry": lambda row: inbox.Entry,
    "job_events.content": lambda row: history.Text,
    "messages.body": lambda row: transcript._ROLES[row.role],
    "outbox.actions": lambda row: dict[str, str],
    "outbox.post": lambda row: Post,
    "people.widened": lambda row: list[str],
    "people.approves": lambda row: list[str],
    "spend_days.caps": lambda row: dict[str, float],
    "spend_days.told": lambda row: list[str],
    "state.value": lambda row: STATE_TYPES[row.key.partition(":")[0]],
}


def write_released(version, path, home):
    """Make the SQLite file that a release left, and return its SQL."""
    dump = Path(__file__).with_name(f"format-{version}.sql").read_text(encoding="utf-8")
    with closing(sqlite3.connect(path)) as database:
        database.executescript(dump.replace("@HOME@", str(home)))
    return dump


def json_columns(table):
    return [column.name for column in table.c if isinstance(column.type, JSON)]


def reloaded(kind, value):
    """Load a value as this type, and give it back as JSON data."""
    adapter = TypeAdapter(kind)
    return adapter.dump_python(adapter.validate_python(value), mode="json")


def readings(table, row, tools):
    """Yield each JSON value of a row: its name, what was stored, and what Sayso reads of it."""
    record = ROW_RECORDS.get(table.name)
    whole = record.model_validate(row).model_dump(mode="json") if record else {}
    for column in json_columns(table):
        name = f"{table.name}.{column}"
        if (stored := row._mapping[column]) is not None:
            loaded = whole[column] if record else reloaded(COLUMN_TYPES[name](row), stored)
            yield name, stored, loaded
    # These fields are plain JSON to their record, and are loaded further where they are used.
    if table.name == "waits" and row.kind == "approval":
        yield "waits.data.rules", row.data["rules"], reloaded(list[Rule], row.data["rules"])
    if table.name == "calls":
        yield "calls.args as input", row.args, reloaded(tools[row.tool].input, row.args)
        if plan := row.preview and row.preview["pin"].get("plan"):
            yield "calls.preview.pin.plan", plan, reloaded(terms.Plan, plan)


def losses(path, stored, loaded):
    """Yield each stored key or value that is missing or changed. A new key is no loss."""
    if isinstance(stored, dict) and isinstance(loaded, dict):
        for key, value in stored.items():
            if key in loaded:
                yield from losses(f"{path}.{key}", value, loaded[key])
            else:
                yield f"{path}.{key} is dropped"
    elif isinstance(stored, list) and isinstance(loaded, list) and len(stored) == len(loaded):
        for pair in zip(stored, loaded, strict=True):
            yield from losses(f"{path}[]", *pair)
    elif stored != loaded:
        yield f"{path} was {stored!r}, and is read as {loaded!r}"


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


def test_every_json_column_has_a_known_reader():
    columns = {f"{table.name}.{name}" for table in schema.tables() for name in json_columns(table)}
    fields = {
        f"{table}.{name}" for table, kind in ROW_RECORDS.items() for name in kind.model_fields
    }
    assert columns - fields == COLUMN_TYPES.keys()


@pytest.mark.parametrize("version", VERSIONS)
async def test_released_json_loads_into_its_records_and_loses_nothing(tmp_path, database, version):
    """pydantic ignores unknown keys, so a renamed field with a default would load with no error."""
    write_released(version, file := tmp_path / "sayso.db", tmp_path)
    with transfer.sqlite_file(file) as released:
        schema.upgrade(released)

    def restore(tx):
        with transfer.sqlite_file(file) as released:
            transfer.load(released, tx.connection, {}, json.loads)

    def read_all(tx, tools):
        rows = [(table, row) for table in schema.tables() for row in tx.all(table.select())]
        return [reading for table, row in rows for reading in readings(table, row, tools)]

    app = App(Settings({"SAYSO_HOME": str(tmp_path), "DATABASE_URL": database}))
    async with app.opened():
        if database:
            await app.rt.store.run(restore)
        found = await app.rt.store.run(read_all, app.rt.shared(Registry).by_name)
    assert len(found) > 100
    assert {loss for reading in found for loss in losses(*reading)} == set()


@pytest.mark.parametrize("version", VERSIONS)
async def test_a_released_database_opens_whole(tmp_path, version):
    async with World(tmp_path, DATABASE_URL="", **rich.SETTINGS) as world:
        path, fresh = world.home / "sayso.db", tmp_path / "fresh.db"
        dump = write_released(version, path, world.home)
        with closing(sqlite3.connect(path)) as database:
            before = counts(database, {*re.findall(r'^INSERT INTO "(\w+)"', dump, re.MULTILINE)})
        for file in (path, fresh):
            engine = create_engine(f"sqlite:///{file}")
            with engine.begin() as connection:
                schema.upgrade(connection)
            engine.dispose()

        with closing(sqlite3.connect(path)) as database, closing(sqlite3.connect(fresh)) as new:
            assert shape(database) == shape(new), "A table has changed without a migration"
            assert len(before) > 15 and counts(database, before) == before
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
