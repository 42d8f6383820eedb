"""Sayso with a real llama.cpp server. The default suite does not collect this:

LLAMA_GGUF=model.gguf pytest -s tests/live/llama_cpp.py
"""

import asyncio
import os
import socket

import httpx
import pytest

from core.models import client
from core.models.stream import stream
from core.models.wire import Draft
from core.store.tables.spend import spend
from core.tools.registry import Registry
from core.types.messages import Request, UserMessage
from tests import world as worlds

WINDOW = 4096
# With a template that has no calls, the server never looks at the tools' schemas.
TEMPLATE = """\
{%- if tools %}<|im_start|>system
Tools: {% for t in tools %}{{ t.function.name }} {% endfor %}<|im_end|>
{% endif %}{%- for m in messages %}<|im_start|>{{ m.role }}
{{ m.content or '' }}{% for c in m.tool_calls or [] %}<tool_call>
{"name": "{{ c.function.name }}", "arguments": {{ c.function.arguments | tojson }}}
</tool_call>{% endfor %}<|im_end|>
{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant
{% endif %}"""


@pytest.fixture
async def llama(tmp_path, request):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = f"--host 127.0.0.1 --port {port} -c {WINDOW} -np 1 -n 32 --temp 0 --jinja".split()
    options += getattr(request, "param", [])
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


@pytest.mark.timeout(300)
@pytest.mark.parametrize("llama", [["--chat-template", TEMPLATE]], indirect=True, ids=["calls"])
async def test_every_tools_schema_becomes_a_grammar(llama, start, tmp_path):
    rt = (await start(with_slack=True, OPENAI_BASE_URL=llama)).rt
    tools = [tool.spec for tool in rt.shared(Registry).by_name.values()]
    request = Request("", [UserMessage(text="Hi")], tools, max_tokens=1)
    await stream(rt.http, client.choose(rt, None), request, Draft(), 200)
    assert "error parsing grammar" not in (tmp_path / "llama.log").read_text()
