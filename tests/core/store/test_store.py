"""What the rest of the code relies on, on both databases."""

import asyncio
import contextlib
import math
import sys

import pytest
from sqlalchemy import func, select, text
from sqlalchemy.exc import DBAPIError

from core.errors import UserError
from core.memory import search
from core.runs import untrusted
from core.runtime import Runtime
from core.settings import Settings
from core.store import state
from core.store.backend import Replaced, Unavailable
from core.store.fulltext import shared
from core.store.postgres import Postgres
from core.store.tables.chat import received
from core.store.tables.gate import links
from tests.standins.postgres import PASSWORD


@pytest.fixture
async def opened(tmp_path):
    """Each Runtime has its own connection, as another process would."""
    async with contextlib.AsyncExitStack() as stack:

        async def opened(url):
            rt = Runtime(Settings({"SAYSO_HOME": str(tmp_path), "DATABASE_URL": url}))
            stack.push_async_callback(rt.close)
            await rt.open()
            return rt

        yield opened


def count_up(tx):
    state.put(tx, "count", number := state.get(tx, "count", 0) + 1)
    return number


async def test_transactions_of_different_processes_never_overlap(opened, database):
    stores = [(await opened(database)).store for _ in range(3)]
    counted = await asyncio.gather(*(s.run_light(count_up) for s in stores for _ in range(20)))
    assert sorted(counted) == list(range(1, 61))


async def test_values_order_and_failures_are_the_same(opened, database):
    store = (await opened(database)).store
    await store.run(state.put, "odd\0", {"text": "a\0b\ud800é", "number": math.nan})
    assert await store.run(state.get, "odd\0") == {"text": "a\0b?é", "number": None}

    def work(tx):
        for key in ("b", "B", "a/b", "ab", "é"):
            tx.insert(received, key=key, at=0)
        with pytest.raises(DBAPIError), tx.attempt():
            tx.insert(received, key="b", at=0)
        first = tx.insert(links, conversation_id=2**40, digest="")
        total = tx.scalar(select(func.sum(links.c.conversation_id)))
        tx.delete(links, first)
        assert tx.insert(links, conversation_id=1, digest="") > first
        return tx.scalars(select(received.c.key).order_by("key")), total * 0.5

    assert await store.run(work) == (["B", "a/b", "ab", "b", "é"], 2**39)
    with pytest.raises(DBAPIError):
        await store.run(lambda tx: (count_up(tx), tx.one(text("SELECT nothing"))))
    assert await store.run(count_up) == 1


async def test_marks_are_found_by_their_start(opened, database):
    store = (await opened(database)).store
    await store.run(untrusted.put, ["file:Zoë.txt", "filed", "wiki:a"], "a page")
    assert await store.run(untrusted.on_files) == {"Zoë.txt": "a page"}


async def test_search_finds_and_ranks_the_same(opened, database, monkeypatch):
    store = (await opened(database)).store

    def put(tx, pages, kind="wiki", audience="a", title=""):
        for key, body in pages.items():
            search.put(tx, kind, key, body, audience=audience, title=title)

    async def keys(words, audience="a"):
        hits = await store.run(search.find_text, search.Query("wiki", words, [audience]))
        return [hit.key for hit in hits]

    await store.run(put, {"named": "somewhere warm"}, title="Hotels")
    await store.run(put, {"cafe": "Running to the Café Zürich", "cat": "我的猫叫小白"})
    await store.run(put, {"hotel": "a hotel room", "not": "to be or not"})
    await store.run(put, {"fact": "hotel"}, "fact")
    for words, found in {
        "zurich runs": ["cafe"],
        "小白": ["cat"],
        "hotel": ["named", "hotel"],
        "to be": ["not", "cafe"],
        "'); -- & !:* {\"%": [],
    }.items():
        assert await keys(words) == found, words
    await store.run(search.remove, "wiki", "cafe")
    assert await keys("zurich") == []

    for module in (
        shared,
        sys.modules[f"{shared.__package__}.{'postgres' if database else 'sqlite'}"],
    ):
        monkeypatch.setattr(module, "MAX_SCORED", 10)
    await store.run(put, {"rare": "meeting otter", "both": "meeting notes"})
    await store.run(put, {"mine": "meeting"}, audience="b")
    await store.run(put, {f"{w}{n}": w for n in range(15) for w in ("meeting", "notes")})
    assert (await keys("meeting otter"))[0] == "rare"
    assert (await keys("meeting notes"))[0] == "both"
    assert await keys("meeting", "b") == ["mine"]


async def test_a_dropped_connection_neither_loses_nor_repeats_work(opened, postgres, monkeypatch):
    store = (await opened(url := postgres.database())).store
    postgres.drop_connections(url)
    assert await store.run(count_up) == 1

    drops = [url]

    def drop_once():
        if drops:
            postgres.drop_connections(drops.pop())

    assert await store.run(lambda tx: (count_up(tx), drop_once())[0]) == 2

    # During the commit, which either reached the server or did not.
    receipt = Postgres.receipt
    for expected, arrives in ((3, True), (4, False)):

        def cut(self, connection, arrives=arrives):
            found = receipt(self, connection)
            if drops and arrives:
                connection.connection.driver_connection.execute("COMMIT; BEGIN")
            drop_once()
            return found

        drops.append(url)
        monkeypatch.setattr(Postgres, "receipt", cut)
        assert await store.run(count_up) == expected == await store.run(state.get, "count")


async def test_a_role_survives_a_drop_unless_another_had_it_meanwhile(opened, postgres):
    url = postgres.database()
    first, second = (await opened(url)).store, (await opened(url)).store
    with pytest.raises(Replaced):
        async with first.holding("bot"):
            postgres.drop_connections(url)
            assert await first.run(count_up) == 1
            assert await second.run(second.is_taken, "bot")

            postgres.drop_connections(url)
            async with second.holding("bot"):
                pass
            await first.run(count_up)
    assert await second.run(state.get, "count") == 1


async def test_a_wrong_address_is_explained_without_its_password(opened, postgres, monkeypatch):
    url = postgres.database()
    for wrong, message in {
        url.replace(f":{postgres.port}", f":{postgres.closed_port}"): "Connection refused",
        url.replace(PASSWORD, f"{PASSWORD}x"): "password authentication failed",
        f"{url}x": "does not exist",
        f"{url}?sslmod=require": "sslmod",
        url.replace(PASSWORD, f"a@{PASSWORD}"): "written as %40",
        url.replace("postgres:", "mysql:"): "must start with postgres://",
        PASSWORD: "not a database address",
    }.items():
        with pytest.raises(UserError, match=message) as raised:
            await opened(wrong)
        assert "DATABASE_URL" in str(raised.value) and PASSWORD not in str(raised.value)

    store = (await opened(url)).store
    await store.run(state.put, "said", f"it is {PASSWORD}")
    assert await store.run(state.get, "said") == "it is [secret]"
    monkeypatch.setitem(sys.modules, "core.store.postgres", None)
    with pytest.raises(UserError, match=r"pip install 'psycopg\[binary\]'"):
        await opened(url)


async def test_after_a_full_disk_nothing_more_runs_even_if_the_error_is_caught(opened):
    store = (await opened("")).store

    def careless(tx):
        tx.one(text("PRAGMA max_page_count=1"))
        with contextlib.suppress(Exception), tx.attempt():
            state.put(tx, "large", "x" * 100_000)
        count_up(tx)

    with pytest.raises(Unavailable, match="the disk is full"):
        await store.run(careless)
    assert await store.run(state.get, "count") is None
