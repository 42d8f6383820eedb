import json
import sys

import pytest

from core.errors import UserError
from core.toolsets.mcp import forms, requests
from tests.standins import ToolCall
from tests.standins.mcp_rig import Scripted, connect, last_result, request_card, told, tool
from tests.world import MEMBER

SAMPLING, ELICITATION = "sampling/createMessage", "elicitation/create"
COLOUR = {"type": "string", "enum": ["Red", "Blue"]}
QUESTION = {
    "message": "Which colour?",
    "requestedSchema": {"type": "object", "properties": {"colour": COLOUR}},
}
CURRENT_SERVER = """
import mcp_types as types
from mcp.server.mcpserver import Context, MCPServer

server = MCPServer("current")

@server.tool()
def paint(ctx: Context) -> str | types.InputRequiredResult:
    if ctx.input_responses:
        return f"Painted {ctx.input_responses['q'].content['colour']}"
    question = types.ElicitRequest(params=types.ElicitRequestFormParams.model_validate(%r))
    return types.InputRequiredResult(input_requests={"q": question})

server.run()
"""


def prompt(tokens, **more):
    said = {"role": "user", "content": {"type": "text", "text": "A haiku, please"}}
    return {"messages": [said], "maxTokens": tokens, **more}


async def set_up(world, tmp_path, **allowed):
    server = Scripted(tmp_path / "s", tool("do"))
    await connect(world, s=server.entry | {"tool_policies": {"do": "allow"}} | allowed)


async def begin(world, method, *each):
    await world.say(f"/run mcp__s__do {json.dumps({'ask': method, 'each': each})}")


async def replies(world):
    return json.loads((await last_result(world)).content.removeprefix("do "))


async def test_requests_are_denied_unless_the_entry_allows_them(world, tmp_path):
    await set_up(world, tmp_path)
    for method, params in [(SAMPLING, prompt(9)), (ELICITATION, QUESTION), ("roots/list", {})]:
        await begin(world, method, params)
        assert "not supported" in (await replies(world))[0]
    assert not world.model.requests
    assert "During the call" not in told(world)


async def test_sampling_asks_each_time_gets_no_tools_and_has_ceilings(world, tmp_path, monkeypatch):
    await set_up(world, tmp_path, sampling=True)
    with_tools = prompt(9, tools=[tool("bash")])
    await begin(world, SAMPLING, with_tools, prompt(65_537), *[prompt(65_536)] * 5, prompt(1))
    for number, label in enumerate(["Reject", *["Approve"] * 4], 1):
        card = await request_card(world, "The MCP server s wants to use your model", number)
        assert "During the call do" in card.text
        assert "user: A haiku, please" in card.text
        assert len(world.model.requests) == max(0, number - 2)
        await world.press(card, label)
    tools, too_big, rejected, *answered, over = await replies(world)
    assert tools == "Sampling gets no tools."
    assert "65,536" in too_big
    assert "rejected" in rejected
    assert [reply["content"]["text"] for reply in answered] == ["Hello"] * 4
    assert "262,144" in over
    sampled = [(list(r.tool_names), r.text.strip()) for r in world.model.requests]
    assert sampled == [([], "A haiku, please")] * 4

    monkeypatch.setattr(requests, "MAX_REQUESTS", 1)
    await begin(world, SAMPLING, prompt(5), prompt(5))
    await world.press(await request_card(world, "up to 5 tokens"), "Reject")
    assert (await replies(world))[1] == "A run may make 1 sampling requests."


async def test_a_question_does_not_block_its_chat_and_ends_with_its_call(world, tmp_path):
    await set_up(world, tmp_path, elicitation=True, roots=["/srv/my notes"])
    call = ToolCall("mcp__s__do", {"ask": ELICITATION, "each": [QUESTION]})
    world.script(call, "Still here", lambda request: request.last_user_text)
    await world.say("paint it")
    card = await request_card(world, "Which colour?")
    assert await world.ask("are you there?") == "Still here"
    command = card.text.split("To answer, send: ")[1].split(" colour=")[0]
    assert "Only an owner" in await world.ask(f"{command} red", MEMBER)
    assert "is not one of" in await world.ask(f"{command} green")
    assert "The MCP server s has a question" in await world.ask("/inbox")
    await world.press((await world.say("/pending"))[0], "Blue")
    assert await replies(world) == [{"action": "accept", "content": {"colour": "Blue"}}]
    assert "Outcome of your earlier call" in told(world)
    assert "Too late" in await world.ask(f"{command} red")

    await begin(world, "roots/list", {})
    await world.press(await request_card(world, "/srv/my notes"), "Approve")
    assert (await replies(world))[0]["roots"][0]["uri"] == "file:///srv/my%20notes"

    await begin(world, ELICITATION, QUESTION)
    await request_card(world, "Which colour?", 4)  # After /inbox and /pending.
    await world.skip(301)
    assert await replies(world) == [{"action": "cancel"}]

    for number, cut_off in [(3, world.restart), (4, lambda: world.say("/stop"))]:
        await begin(world, ELICITATION, QUESTION | {"message": f"Which colour? {number}"})
        card = await request_card(world, f"Which colour? {number}")
        await cut_off()
        assert (await last_result(world)).code == "uncertain"
        assert "Withdrawn" in card.text
        assert not card.buttons


async def test_a_server_of_the_current_revision_asks_through_its_result(world, tmp_path):
    (script := tmp_path / "current.py").write_text(CURRENT_SERVER % QUESTION)
    entry = {"command": sys.executable, "args": [str(script)], "elicitation": True}
    await connect(world, s=entry)
    await world.press(await world.card("mcp__s__paint"), "Approve")
    await world.press(await request_card(world, "Which colour?"), "Red")
    assert (await last_result(world)).content == "Painted Red"


FORM = {
    "properties": {
        "name": {"type": "string"},
        "age": {"type": "integer", "minimum": 0},
        "agree": {"type": "boolean", "default": False},
        "colours": {"type": "array", "items": COLOUR},
    },
    "required": ["name"],
}


@pytest.mark.parametrize(
    ("typed", "answer"),
    [
        ("name=Ada", {"name": "Ada", "agree": False}),
        ("Name = a; b\nage=7; agree=yes;", {"name": "a; b", "age": 7, "agree": True}),
        ("name=1; colours=red, BLUE", {"name": "1", "agree": False, "colours": ["Red", "Blue"]}),
        ('{"name": "a=b;c=d"}', {"name": "a=b;c=d", "agree": False}),
        ("", "'name' is a required"),
        ("Ada", "name=value"),
        ("nmae=Ada", "Did you mean name"),
        ("name=Ada; age=old", "age: 'old' is not of type"),
    ],
)
def test_a_form_is_filled_in_as_people_type(typed, answer):
    if isinstance(answer, dict):
        assert forms.fill(FORM, typed) == answer
    else:
        with pytest.raises(UserError, match=answer):
            forms.fill(FORM, typed)
