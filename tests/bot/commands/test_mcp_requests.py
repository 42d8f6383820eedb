"""What an MCP server asks during a call, as /status, /approve and /reject see it."""

import json

from core.runs import waits
from core.toolsets.mcp import requests
from tests.standins.mcp_rig import Scripted, connect, last_result, request_card, tool
from tests.world import MEMBER

NO_FIELDS = {"type": "object", "properties": {}}
COLOUR = NO_FIELDS | {"properties": {"colour": {"type": "string"}}, "required": ["colour"]}


async def test_a_servers_request_is_one_answer_and_is_decided_by_its_id(world, tmp_path):
    allowed = {"tool_policies": {"do": "allow"}, "elicitation": True, "roots": ["/srv/notes"]}
    await connect(world, s=Scripted(tmp_path / "s", tool("do")).entry | allowed)

    async def ask(method, words, **params):
        await world.say(f"/run mcp__s__do {json.dumps({'ask': method, 'each': [params]})}")
        card = await request_card(world, words)
        (waiting,) = await world.rt.store.run(waits.still_open, kind=requests.KIND)
        return card, waiting.code

    async def reply():
        return json.loads((await last_result(world)).content.removeprefix("do "))[0]

    card, code = await ask("roots/list", "/srv/notes")
    assert (await world.ask("/status")).startswith("Waiting for 1 answer.")
    assert await world.ask(f"/approve {code}", MEMBER) == "Only an owner can do that."
    assert "asks each time" in await world.ask(f"/allow always {code}")
    assert f"Approved: {code}" in await world.ask(f"/approve {code}")
    assert (await reply())["roots"][0]["uri"] == "file:///srv/notes"
    assert not card.buttons
    assert "Too late" in await world.ask(f"/reject {code}")

    card, code = await ask("elicitation/create", "Which?", message="Which?", requestedSchema=COLOUR)
    assert f"as in /mcp answer {code} colour=" in await world.ask(f"/approve {code}")
    assert f"Rejected: {code}" in await world.ask(f"/reject {code} not now")
    assert await reply() == {"action": "decline"}
    assert "not now" in card.text

    _, code = await ask("elicitation/create", "Go on?", message="Go on?", requestedSchema=NO_FIELDS)
    await world.say(f"/approve {code}")
    assert await reply() == {"action": "accept", "content": {}}
