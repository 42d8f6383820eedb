import asyncio
import json
import sys

from tests.world import MEMBER, OWNER, PATIENCE, ROOT


async def sayso(world, *words):
    process = await asyncio.create_subprocess_exec(
        *[sys.executable, "-m", "bot", *words],
        env=world.env | {"PYTHONPATH": str(ROOT)},
        cwd=world.home,
        stdout=asyncio.subprocess.PIPE,
    )
    return (await process.communicate())[0].decode()


async def test_overrides_are_set_with_buttons(world):
    [page] = await world.say("/tools")
    await world.press(page, "^files")
    await world.press(page, "^write_file")
    assert [b.label for b in page.buttons][:4] == ["Default", "Approve", "Ask", "Deny"]
    await world.press(page, "Approve")
    assert not (await world.call("write_file", path="a.txt", content="x")).code

    await world.say("/tools ask @files")
    await world.card("read_file", path="a.txt")
    assert "But @files is Ask" in await world.ask("/tools write_file approve")
    assert "Did you mean write_file" in await world.ask("/tools writefile deny")
    assert "Only an owner" in await world.ask("/tools * approve", MEMBER)


async def test_a_pattern_that_stops_matching_is_reported_once(world):
    await world.say("/tools web_* deny")
    world.rt.tools.remove(["web_fetch", "web_search"])
    await world.skip(3600)
    await world.telegram.bot_says(OWNER, r"No tool matches web_\* any more", PATIENCE)
    await world.skip(3600)
    assert sum("any more" in message.text for message in world.telegram.bot_messages()) == 1
    assert "is set to Default" in await world.ask("/tools web_* default")


async def test_the_command_line_works_beside_the_bot(world):
    await world.call("write_file", approve=True, path="a.txt", content="x", intent="why not")
    assert "set to Deny" in await sayso(world, "tools", "set", "read_file", "deny")
    assert (await world.call("read_file", path="a.txt")).code == "denied"

    tools = {tool["name"]: tool for tool in json.loads(await sayso(world, "tools", "--json"))}
    assert (tools["read_file"]["available"], tools["write_file"]["available"]) == (False, True)
    written, refused = json.loads(await sayso(world, "audit", "--json"))
    expected = {
        "asked_by": "telegram:1001",
        "arguments": {"path": "a.txt", "content": "x"},
        "intent": "why not",
        "verdict": "ask",
        "rule": "policy",
        "decision": "approved",
        "decided_by": "telegram:1001",
        "decided_in": "telegram:1001",
        "outcome": "ok",
    }
    assert {name: written[name] for name in expected} == expected and written["duration_ms"] >= 0
    assert (refused["rule"], refused["outcome"]) == ("override", "denied")


async def test_help_status_and_time_zone(world):
    assert "/grants" in await world.ask("/help") and "/grants" not in await world.ask(
        "/help", MEMBER
    )
    assert "say-so" in await world.ask("/start")
    assert "Telegram: up" in await world.ask("/status")
    assert "not a time zone" in await world.ask("/timezone Mars")
    await world.say("/timezone america/new york")
    assert "America/New_York" in (await world.call("current_time")).content
