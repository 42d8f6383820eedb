"""One conversation with a real llama.cpp server. The default suite does not collect it:

LLAMA_GGUF=model.gguf pytest -s tests/live/llama_cpp.py
"""

import asyncio
import os
import socket

import httpx
import pytest

from core.store.tables.spend import spend
from tests import world as worlds

WINDOW = 4096


@pytest.fixture
async def llama(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = f"--host 127.0.0.1 --port {port} -c {WINDOW} -np 1 -n 32 --temp 0 --jinja".split()
    with (tmp_path / "llama.log").open("w") as log:
        server = await asyncio.create_subprocess_exec(
            "llama-server", "-m", os.environ["LLAMA_GGUF"], *options, stdout=log, stderr=log
        )
    try:
        transport = httpx.AsyncHTTPTransport(retries=8)
        async with asyncio.timeout(120), httpx.AsyncClient(transport=transport) as http:
            while not (await http.get(f"http://127.0.0.1:{port}/health")).is_success:
                await asyncio.sleep(0.2)
        yield f"http://127.0.0.1:{port}/v1"
    finally:
        server.terminate()
        await server.wait()


@pytest.mark.timeout(900)
async def test_a_conversation_goes_on_past_the_servers_window(llama, start, monkeypatch):
    monkeypatch.setattr(worlds, "PATIENCE", 300)
    world = await start(OPENAI_BASE_URL=llama, SAYSO_MODEL="openai-compatible:local")
    numbers = " ".join(map(str, range(1000, 1700)))  # Digits take a token each.
    for text in ("What is the capital of France?", numbers, numbers, "Thanks!", "/usage purpose"):
        answer = await world.ask(text)
        print(f"> {text[:60]}\n{answer}\n")
        assert answer
        assert "⚠️" not in answer
    calls = await world.rt.store.run(lambda tx: tx.all(spend.select()))
    assert {call.purpose for call in calls} == {"chat", "summary"}
    assert all(0 < call.input <= WINDOW and not call.estimated for call in calls)
