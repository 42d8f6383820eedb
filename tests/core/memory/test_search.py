import asyncio
import json
import subprocess
import sys
from pathlib import Path

import httpx
import pytest
import respx
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.app import App
from core.chat import chats, people
from core.chat.address import Address
from core.errors import UserError
from core.memory import embedders, embeddings, privacy, search, tokenizer
from core.models import spend
from core.runtime import Runtime
from core.settings import Settings
from core.store.tables.memory import passages, vectors
from tests.core.memory.talk import recalled, remember
from tests.world import OWNER, PATIENCE, ROOT

PAGES = {
    "cafe": "Meeting at the Café Zürich in Łódź",
    "tokyo": "来週、東京の会議に出席します",
    "kyoto": "京都のホテルを予約した",
    "cat": "我的猫叫小白",
    "hindi": "मुझे किताब पसंद है",
    "russian": "Ёлка стоит в Москве",
    "code": "C++ AND user_name NEAR bob@example.com",
    "hotels": "Booking hotels",
}
QUERIES = {
    "CAFE zurich": ["cafe"],
    "cafe\u0301": ["cafe"],
    "lodz": ["cafe"],
    "東京": ["tokyo"],
    "ﾎﾃﾙ": ["kyoto"],
    "猫": ["cat"],
    "我的猫叫什么名字": ["cat"],
    "किताब": ["hindi"],
    "елка": ["russian"],
    "where did I book the hotel?": ["hotels"],
    "bob@example.com": ["code"],
    'NEAR("name" *': ["code"],
    "AND": ["code"],
    "title: -^\"'\0\ud800": [],
    "": [],
    "zz " * 50_000: [],
}


@pytest.fixture
async def opened(tmp_path):
    made = []

    async def open_(**env):
        made.append(Runtime(Settings({"SAYSO_HOME": str(tmp_path), **env})))
        await made[-1].open()
        return made[-1]

    yield open_
    for rt in made:
        await rt.close()


async def put(rt, pages, audience="a"):
    def work(tx):
        for key, text in pages.items():
            search.put(tx, "wiki", key, text, audience=audience)

    await rt.store.run(work)


async def keys(rt, text, audience="a", kind="wiki", **options):
    return [h.key for h in await search.find(rt, search.Query(kind, text, [audience], **options))]


async def test_any_query_is_safe_and_finds_text_in_any_script(opened):
    rt = await opened(SOME_API_KEY="Hunter2-Hunter2-Hunter2")
    await put(rt, PAGES)
    assert {query: await keys(rt, query) for query in QUERIES} == QUERIES
    assert await keys(rt, "cafe", audience="b") == await keys(rt, "cafe", kind="fact") == []
    assert await keys(rt, "cafe 猫", prefixes=["caf"]) == ["cafe"]
    assert await keys(rt, "cafe", prefixes=["%", "CAF"]) == []

    await put(rt, {"cafe": "Filler words here. " * 200 + "An otter, Hunter2-Hunter2-Hunter2"})
    assert await keys(rt, "zurich") == await keys(rt, "hunter2") == []
    (hit,) = await search.find(rt, search.Query("wiki", "otters", ["a"]))
    assert hit.snippet.startswith("…")
    assert "otter" in hit.snippet
    assert await keys(rt, "filler") == ["cafe"]
    assert len(await keys(rt, "filler", every_passage=True)) == 4
    await rt.store.run(search.remove, "wiki", "cafe")
    assert await keys(rt, "otter") == []


@settings(derandomize=True, max_examples=30, deadline=None)
@given(st.text(), st.integers(1, 300))
def test_passages_lose_nothing_and_terms_hold_no_query_syntax(text, times):
    parts = list(tokenizer.split(text * times))
    assert max(map(len, parts)) <= tokenizer.PASSAGE
    assert "".join("".join(parts).split()) == "".join((text * times).split())
    *terms, last = tokenizer.terms(f'{text} "Rome*"')
    assert last == "rome"
    assert all(char.isalnum() or not char.isascii() for char in "".join([*terms, last]))


async def test_a_group_keeps_its_memory_when_it_gets_a_new_id(opened):
    rt, old = await opened(), Address.parse("telegram:-5")

    def seen(tx):
        chats.move(tx, old, "-1005")
        person = people.find(tx, rt.settings, "telegram:1")
        return {privacy.audiences_at(tx, person, old.but(chat=chat)) for chat in ("-5", "-1005")}

    both = ("telegram:-1005", "telegram:-5", privacy.SHARED)
    assert await rt.store.run(seen) == {privacy.Audiences("telegram:-1005", both)}


def meaning(request):
    """Two meanings: animals, and everything else."""
    texts = json.loads(request.content)["input"]
    rows = [[1.0, 0.0] if "dog" in text or "pet" in text else [0.0, 1.0] for text in texts]
    data = [{"index": at, "embedding": row} for at, row in enumerate(rows)]
    return httpx.Response(200, json={"data": data[::-1], "usage": {"prompt_tokens": 100}})


@pytest.fixture
def api():
    with respx.mock(assert_all_called=False) as router:
        route = router.post(path__regex="/embeddings$").mock(side_effect=meaning)
        router.route(host="127.0.0.1").pass_through()
        yield route


async def indexed(world, model):
    def is_done(tx):
        made = tx.all(vectors.select().where(vectors.c.model == model))
        return len(made) == len(tx.all(passages.select()))

    async with asyncio.timeout(PATIENCE):
        while not await world.rt.store.run(is_done):
            await asyncio.sleep(0.01)


async def test_embeddings_follow_in_the_background_and_a_failure_leaves_full_text(
    start, api, monkeypatch
):
    world = await start(SAYSO_EMBEDDINGS="openai-compatible:one")
    await world.skip(3600)
    assert not api.called
    await remember(world, "my dog is Rex")
    await remember(world, "my car is red")
    monkeypatch.setattr("core.memory.recall.MAX_KNOWN_BYTES", 0)  # As if others filled the opening.
    await indexed(world, "openai-compatible:one")
    assert (await world.call("search_facts", query="pet")).content == "f1: my dog is Rex"
    assert "Rex" not in await world.ask("/memory pet", chat=-100500)
    sent = await recalled(world, "Do I have a pet?")
    assert "f1: my dog is Rex" in sent and "my car" not in sent
    assert "Rex" not in await recalled(world, "Do I have a pet?", chat=-100500)

    await world.restart(SAYSO_EMBEDDINGS="openai-compatible:two")
    await indexed(world, "openai-compatible:two")
    assert "Rex" in await world.ask("/memory pet")
    await world.say("/memory erase f1 yes")
    await indexed(world, "openai-compatible:two")

    api.side_effect = lambda request: httpx.Response(401)
    assert "f2: my car is red" in await recalled(world, "car?")
    await remember(world, "my bike is blue")
    await world.telegram.wait_for(
        lambda: [m for m in world.telegram.bot_messages(OWNER) if "refused the API key" in m.text],
        PATIENCE,
    )


async def test_api_embeddings_are_spend_and_leave_half_of_the_cap_to_chats(opened, api):
    rt = await opened(SAYSO_EMBEDDINGS="ollama:m", SAYSO_DAILY_TOKENS="590")
    await put(rt, {str(n): "dog" for n in range(embeddings.BATCH * 5)})
    await embeddings.catch_up(rt)
    assert api.call_count == 3
    assert (await rt.store.run(spend.today, rt.settings)).tokens == 300
    api.side_effect = lambda request: httpx.Response(200, json={"data": []})
    assert len(await keys(rt, "dog")) == 10
    assert "did not answer with embeddings" in rt.health.services["Embeddings"].problem


async def test_gemini_embeds_though_it_sends_no_usage_and_no_first_index(opened, api):
    data = [{"embedding": [1, 0]}, {"index": 1, "embedding": [0, 1]}]
    api.side_effect = lambda request: httpx.Response(200, json={"data": data})
    rt = await opened(SAYSO_EMBEDDINGS="gemini:gemini-embedding-001", GEMINI_API_KEY="key-0000")
    assert (await embedders.embed(rt, ["a", "b"])).tolist() == [[1, 0], [0, 1]]
    request = api.calls.last.request
    assert request.url == "https://generativelanguage.googleapis.com/v1beta/openai/embeddings"
    assert request.headers["authorization"] == "Bearer key-0000"


@pytest.fixture(scope="module")
def local_model():
    """With this scope it is downloaded before a test's connections are kept to loopback."""
    from huggingface_hub import hf_hub_download

    files = [hf_hub_download(embedders.LOCAL_MODEL, name) for name in embedders.LOCAL_FILES]
    return Path(files[0]).parent


async def test_the_local_model_finds_a_paraphrase(opened, local_model):
    rt = await opened(SAYSO_EMBEDDINGS=f"local:{local_model}")
    await put(rt, {"car": "The Volvo is due for a service", "diet": "Ann never eats meat " * 99})
    assert await keys(rt, "vegetarian?") == []
    await embeddings.catch_up(rt)
    assert await keys(rt, "vegetarian?") == ["diet"]


def test_a_provider_without_embeddings_is_refused_at_the_start():
    with pytest.raises(UserError, match="SAYSO_EMBEDDINGS is wrong: Anthropic has no embedding"):
        App(Settings({"SAYSO_EMBEDDINGS": "anthropic:claude"}))


def test_the_numeric_libraries_stay_out_until_they_are_needed():
    code = "import sys, bot.app as a; a.App(a.Settings({})); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True).split()
    assert "core.memory.embeddings" in loaded
    assert not {"numpy", "onnxruntime", "tokenizers"} & set(loaded)
