import asyncio
from dataclasses import replace
from pathlib import Path

import httpx
import pytest
from openai.types.chat import ChatCompletionChunk
from openai.types.chat.completion_create_params import CompletionCreateParamsStreaming as Params

from core.models.thinking import without_thinking
from core.models.wire import Usage
from core.types.messages import ModelError, ToolSpec
from tests.core.models.rig import HELLO, after, awkward, exchange, fits, sse

MODEL = "ollama:qwen3:8b"
HEADER = {"id": "c", "object": "chat.completion.chunk", "created": 0, "model": "m"}
USAGE = {"prompt_tokens": 1000, "completion_tokens": 40, "total_tokens": 1040}


def chunks(*deltas, finish="stop", usage=USAGE):
    choices = [*({"delta": d} for d in deltas), {"delta": {}, "finish_reason": finish}]
    events = [HEADER | {"choices": [{"index": 0} | choice]} for choice in choices]
    return [*events, HEADER | {"choices": [], "usage": usage}, "[DONE]"]


def part(arguments, name="clock", **more):
    return {"tool_calls": [{"function": {"name": name, "arguments": arguments}, **more}]}


PLAIN = chunks({"content": "Hi"})
A, B = '{"zone": "A"}', '{"zone": "B"}'


async def test_the_standard_stream_is_read_and_answered():
    answer = chunks(
        {"role": "assistant", "content": "Grüße\u2028"},
        {"content": "🙂"},
        part("", id="a", index=0, type="function"),
        part(A[:5], None, index=0),
        part(A[5:], None, index=0),
        finish="tool_calls",
        usage=USAGE | {"prompt_tokens_details": {"cached_tokens": 900}},
    )
    for event in answer[:-1]:
        ChatCompletionChunk.model_validate(event)
    first = await exchange(MODEL, HELLO, b": keep-alive\n\n" + sse(answer), piece=1)
    assert str(first.sent.url) == "http://localhost:11434/v1/chat/completions"
    assert first.shown == ["Grüße", "Grüße\u2028🙂"]
    assert first.usage == Usage(1000, 40, cache_read=900)
    body = (await exchange(MODEL, after(first.reply.message), PLAIN)).body
    assert fits(body, Params)
    call = {"id": "a", "type": "function", "function": {"name": "clock", "arguments": A}}
    assert body["messages"][2]["tool_calls"] == [call]


@pytest.mark.parametrize(
    "deltas",
    [
        pytest.param([part(A, id="a", index=0), part(B, id="b", index=0)], id="all index 0"),
        pytest.param([part(A, id="a"), part(B, id="b")], id="no index"),
        pytest.param([part(A), part(B)], id="no index or id"),
        pytest.param([part(A, id="a", index=0), part(B, id="a", index=1)], id="one id twice"),
        pytest.param([part({"zone": "A"}, index=0), part({"zone": "B"}, index=1)], id="objects"),
        pytest.param(
            [part(text, id=f"c{n}", index=n) for n, text in [(0, "{"), (1, B), (0, A[1:])]],
            id="interleaved, with id and name repeated",
        ),
    ],
)
async def test_calls_are_told_apart_however_a_server_marks_them(deltas):
    first = (await exchange(MODEL, HELLO, chunks(*deltas))).reply.message
    assert [(c.name, c.arguments) for c in first.calls] == [("clock", A), ("clock", B)]
    second = (await exchange(MODEL, after(first), chunks(*deltas))).reply.message
    assert len({call.id for call in first.calls + second.calls} - {""}) == 4


async def test_each_servers_thinking_is_hidden_and_goes_back_as_it_came():
    detail = {"type": "reasoning.text", "index": 0}
    extra = {"google": {"thought_signature": "sig"}}
    for deltas, replayed in [
        ([{"reasoning_content": ""}], {"reasoning_content": ""}),
        ([{"reasoning_content": "Hid"}, {"reasoning_content": "e"}], {"reasoning_content": "Hide"}),
        ([{"reasoning": "Hidden"}], {"reasoning": "Hidden"}),
        (
            [
                {"reasoning": "Hid", "reasoning_details": [detail | {"text": "Hid"}]},
                {"reasoning_details": [detail | {"text": "den", "signature": "sig"}]},
            ],
            {"reasoning_details": [detail | {"text": "Hidden", "signature": "sig"}]},
        ),
        ([{"content": piece} for piece in "<think>Hidden</think>\n"], {}),
    ]:
        first = await exchange(MODEL, HELLO, chunks(*deltas, part(A, extra_content=extra)))
        assert (first.shown, first.reply.message.text) == ([], "")
        sent = (await exchange(MODEL, after(first.reply.message), PLAIN)).body["messages"][2]
        assert sent.pop("tool_calls")[0]["extra_content"] == extra
        assert sent == {"role": "assistant", "content": ""} | replayed


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        ("<think>a\nb</think>\n\nYes", "Yes"),
        ("<think>never closed", ""),
        ("One\n<thinking>a</thinking>\nTwo", "One\nTwo"),
        ("the template opened it\n</think>\nYes", "Yes"),
        ("Models write `<think>` and `</think>`.", None),
        ("Close it with </think> then.", None),
        ("```\n<think>a</think>\n```", None),
        ("1 < 2\n<", None),
    ],
)
def test_inline_thinking_goes_and_talk_about_it_stays(written, shown):
    assert without_thinking(written, finished=True) == (written if shown is None else shown)


async def test_another_models_transcript_is_made_acceptable(tmp_path):
    body = (await exchange(MODEL, awkward(tmp_path), PLAIN)).body
    assert fits(body, Params)
    assert "FOREIGN" not in str(body)
    roles = " ".join(message["role"] for message in body["messages"])
    assert roles == "system user assistant user assistant tool tool user"
    assert all(m["content"] or m["tool_calls"] for m in body["messages"])
    assert [c["function"]["arguments"] for c in body["messages"][4]["tool_calls"]] == ["{}"] * 2
    assert body["max_tokens"] == 50


async def test_each_service_gets_its_own_dialect(tmp_path):
    async def body_for(url):
        name, request = "openai-compatible:m", awkward(tmp_path)
        return (await exchange(name, request, PLAIN, OPENAI_BASE_URL=url)).body

    assert (await body_for("https://api.openai.com/v1"))["max_completion_tokens"] == 50
    assert (await body_for("https://api.deepseek.com"))["messages"][4]["reasoning_content"] == ""
    priced = chunks({"content": "Hi"}, usage=USAGE | {"cost": 0.25})
    routed = await exchange("openrouter:anthropic/claude-sonnet-5.5", HELLO, priced)
    assert (routed.body["cache_control"], routed.usage.usd) == ({"type": "ephemeral"}, 0.25)
    many = [ToolSpec(f"t{n}", "", {}) for n in range(200)]
    tools = (await exchange(MODEL, replace(HELLO, loaded=many), PLAIN)).body["tools"]
    assert len(tools) == 128
    assert [tools[n]["function"]["name"] for n in (0, -1)] == ["clock", "t199"]


async def test_a_stream_recorded_from_llama_cpp_is_read():
    found = await exchange(MODEL, HELLO, Path(__file__).with_name("llama_cpp.sse").read_bytes())
    assert (found.reply.message.text, found.usage) == (
        "The capital of France is Paris.",
        Usage(37, 8),
    )


async def test_a_stream_that_never_ends_is_cut_off_whether_it_talks_or_only_keeps_alive():
    async def endless(data):
        yield sse(PLAIN[:1])
        while True:
            await asyncio.sleep(0.01)
            yield data

    talking = httpx.Response(200, content=endless(sse(chunks({"content": "a" * 200_000})[:1])))
    assert (await exchange(MODEL, HELLO, talking)).reply.stop == "length"
    idling = httpx.Response(200, content=endless(b": keep-alive\n\n"))
    with pytest.raises(ModelError, match="sent nothing"):
        await exchange(MODEL, HELLO, idling, patience=0.1)


async def test_a_server_that_does_not_stream_works_and_a_web_page_is_named_as_the_fault():
    whole = {"choices": [{"message": {"content": "Hi"}, "finish_reason": "stop"}]}
    assert (
        await exchange(MODEL, HELLO, httpx.Response(200, json=whole))
    ).reply.message.text == "Hi"
    for answer, words in [
        (httpx.Response(200, html="<html>"), "Check OLLAMA_BASE_URL"),
        (b"data: {broken\n\n", "cannot read"),
        ([{"choices": 5}], "cannot read"),
        (PLAIN[:1], "broke off"),
        ([PLAIN[0], {"error": {"code": 502, "message": "Upstream died"}}], "Upstream died"),
    ]:
        with pytest.raises(ModelError, match=words):
            await exchange(MODEL, HELLO, answer)


async def test_what_fails_a_whole_request_is_taken_out_of_a_schema():
    word, said = {"type": "string", "pattern": r"\S"}, {"type": "string"}
    said["description"] = r"(pattern \S)"
    array = {"type": "array"}
    given, expected = zip(
        ({"anyOf": [word]}, {"anyOf": [said]}),
        ({"properties": {"pattern": word}}, {"properties": {"pattern": said}}),
        (array | {"maxItems": 3}, array | {"maxItems": 3, "items": {}}),
        (array | {"items": [word]}, array | {"items": {"anyOf": [said]}}),
        ({"description": "Rows", "maxItems": 5000}, {"description": "Rows (maxItems 5000)"}),
        ({"default": {"pattern": "a"}, "propertyNames": {}}, {"default": {"pattern": "a"}}),
        ("object", {}),
        strict=True,
    )
    tool = ToolSpec("odd", "A tool", {"$schema": "x", "properties": dict(enumerate(given))})
    body = (await exchange(MODEL, replace(HELLO, tools=[tool]), PLAIN)).body
    sent = body["tools"][0]["function"]["parameters"]
    assert sent == {"type": "object", "properties": {str(n): e for n, e in enumerate(expected)}}
    assert "pattern" in word
