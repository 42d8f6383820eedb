from core.store.tables.jobs import jobs
from tests.homefiles import reload
from tests.standins import ToolCall
from tests.world import OWNER, results_or

BAKER = """
    prompt: Talk like a baker.
    builtins: []
    tools:
      - {name: oven, description: Heat., policy: read, inline: "def run(): return '220 degrees'"}
    schedules:
      - name: bread
        every: 1h
        prompt: Check the oven.
"""


async def stored(world):
    rows = await world.rt.store.run(lambda tx: tx.all(jobs.select()))
    return [(row.id, row.key, row.next_at) for row in rows]


def last(world):
    return world.telegram.bot_messages(OWNER)[-1].text


async def test_an_agent_files_schedules_follow_the_file(world):
    assert "no problems" in await reload(world, {"agents/baker.yaml": BAKER})
    before = await stored(world)
    await world.restart()
    await reload(world, {"agents/baker.yaml": BAKER.replace("Check", "Mind")})
    assert await stored(world) == before

    world.script(results_or(ToolCall("oven")))
    await world.skip(3601)
    assert "220 degrees" in last(world)
    first = world.model.requests[0]
    assert "Talk like a baker." in first.text and "Mind the oven." in first.text
    assert "read_file" not in first.tool_names

    await reload(world, {"agents/baker.yaml": BAKER.replace("builtins", "bultins")})
    for _ in range(2):
        await world.skip(3600)
    told = [m.text for m in world.telegram.bot_messages(OWNER) if "could not run" in m.text]
    assert len(told) == 1 and "baker.yaml:2" in told[0]
    assert len(world.model.requests) == 2

    report = await reload(world, {"agents/baker.yaml": BAKER.replace("1h", "often")})
    assert "baker.yaml:6: bread: 'often' is not a duration" in report
    report = await reload(world, {"agents/baker.yaml": BAKER.replace("every", "evry")})
    assert "baker.yaml:7: `schedules.evry` is not a known key" in report
    await world.skip(3600)
    assert any("works again" in m.text for m in world.telegram.bot_messages(OWNER))

    await reload(world, {"agents/baker.yaml": BAKER.replace("bread", "buns")})
    assert [key for _, key, _ in await stored(world)] == ["buns"]
    (world.home / "agents/baker.yaml").unlink()
    await world.ask("/reload")
    assert await stored(world) == []


async def test_an_automation_can_name_an_agent_and_its_card_says_so(world):
    await reload(world, {"agents/poet.yaml": "prompt: Rhyme.", "agents/cook.yaml": "prompt: Hi"})
    job = {"name": "ode", "prompt": "Write.", "every": "1h"}
    assert (
        "Did you mean poet?" in (await world.call("create_automation", **job, agent="pet")).content
    )
    card = await world.card("create_automation", **job, agent="Poet")
    assert "Agent: poet" in card.text
    await world.press(card, "Approve")
    await world.skip(3601)
    assert "Rhyme." in world.model.requests[0].text
    assert (
        "the agent cook" in (await world.card("update_automation", name="ode", agent="cook")).text
    )
    (world.home / "agents/poet.yaml").unlink()
    await world.ask("/reload")
    assert "There is no agent 'poet'" in await world.ask("/jobs run ode")
