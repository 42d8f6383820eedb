import json

import pytest
from google.genai import types

from core.models.gemini import UNSIGNED
from core.models.wire import Usage
from core.types.messages import ModelError
from tests.core.models.rig import HELLO, KEY, after, awkward, exchange, sse

MODEL = "gemini:gemini-3.8-flash"
USAGE = {
    "promptTokenCount": 1000,
    "cachedContentTokenCount": 900,
    "candidatesTokenCount": 10,
    "thoughtsTokenCount": 30,
}


def chunk(*parts, **candidate):
    content = {"role": "model", "parts": list(parts)}
    event = {"candidates": [{"content": content, **candidate}], "usageMetadata": USAGE}
    types.GenerateContentResponse.model_validate_json(json.dumps(event))
    return event


def check(body):
    """The SDK's types refuse unknown keys."""
    kinds = {
        "contents": types.Content,
        "systemInstruction": types.Content,
        "tools": types.Tool,
        "toolConfig": types.ToolConfig,
        "generationConfig": types.GenerationConfig,
    }
    for name, value in body.items():
        for item in value if isinstance(value, list) else [value]:
            kinds[name].model_validate_json(json.dumps(item))


PLAIN = [chunk({"text": "Hi"}, finishReason="STOP")]
SIGNED = {"functionCall": {"name": "clock", "args": {"zone": "UTC"}}, "thoughtSignature": "c2ln"}


@pytest.mark.parametrize("ids", [False, True])
async def test_thoughts_are_hidden_and_signatures_go_back_in_their_parts(ids):
    calls = [SIGNED, {"functionCall": {"name": "clock", "args": {}}}]
    if ids:
        calls = [
            c | {"functionCall": c["functionCall"] | {"id": f"g{n}"}} for n, c in enumerate(calls)
        ]
    answer = [
        chunk({"text": "Hidden", "thought": True}),
        chunk({"text": "One "}),
        chunk({"text": "moment."}, *calls),
        chunk({"text": ""}, finishReason="STOP"),
    ]
    first = await exchange(MODEL, HELLO, sse(answer, "\r\n"))
    assert (
        first.sent.url.raw_path == b"/v1beta/models/gemini-3.8-flash:streamGenerateContent?alt=sse"
    )
    assert first.sent.headers["x-goog-api-key"] == KEY
    assert first.shown == ["One", "One moment."]
    assert first.usage == Usage(1000, 40, cache_read=900)
    assert len({call.id for call in first.reply.message.calls}) == 2

    body = (await exchange(MODEL, after(first.reply.message), PLAIN)).body
    check(body)
    assert body["contents"][1] == {"role": "model", "parts": [{"text": "One moment."}, *calls]}
    result = {"name": "clock", "response": {"output": "12:00"}} | ({"id": "g0"} if ids else {})
    assert body["contents"][2]["parts"][0] == {"functionResponse": result}


async def test_another_models_transcript_is_made_acceptable(tmp_path):
    body = (await exchange(MODEL, awkward(tmp_path), PLAIN)).body
    check(body)
    assert "FOREIGN" not in str(body)
    assert "'text': ''" not in str(body)
    calls, results, _ = (content["parts"] for content in body["contents"][-3:])
    assert calls[0]["thoughtSignature"] == UNSIGNED
    assert [list(part) for part in results] == [["functionResponse"]] * 2
    assert body["toolConfig"]["functionCallingConfig"]["allowedFunctionNames"] == ["clock"]


async def test_every_way_to_stop_is_told_apart():
    for event, stop in [
        (chunk(finishReason="MAX_TOKENS"), "length"),
        (chunk(finishReason="SAFETY"), "refusal"),
        ({"promptFeedback": {"blockReason": "PROHIBITED_CONTENT"}}, "refusal"),
    ]:
        assert (await exchange(MODEL, HELLO, [event])).reply.stop == stop
    with pytest.raises(ModelError) as caught:
        await exchange(MODEL, HELLO, [chunk(finishReason="MALFORMED_FUNCTION_CALL")])
    assert caught.value.retry
