"""`sayso jobs`, beside the running bot."""

import asyncio
import json

import pytest
from typer.testing import CliRunner

from bot.cli.commands.jobs import command
from bot.cli.shared import App
from core.errors import UserError
from core.settings import Settings
from tests.jobs.rig import HOUR, create, heard, job

TYPED = """\ufeffautomations:\r
  - name: Morning brief\r
    prompt: Say: good morning\r
    cron: @daily\r
    timezone: asia/shanghai\r
    tool_scope: @files, current_time\r
    check:\r
    preapproved:\r
      - {tool: write_file, under: reports, count: 2}\r
"""


@pytest.fixture
def sayso(world, monkeypatch):
    """Runs the subcommand in a thread, with an App and a connection of its own."""

    def with_app(work):
        async def opened():
            app = App(Settings(world.env))
            async with app.opened():
                return await work(app)

        return asyncio.run(opened())

    async def sayso(*arguments):
        arguments = list(map(str, arguments))
        ran = await asyncio.to_thread(
            CliRunner().invoke, command, arguments, catch_exceptions=False
        )
        return ran.output

    monkeypatch.setattr("bot.cli.commands.jobs.with_app", with_app)
    return sayso


async def test_the_running_bot_follows_the_command_line(world, sayso):
    await world.say("hi", chat=-5)
    await create(world, cron="0 9 * * *", timezone="Asia/Shanghai", deliver_to="telegram:-5")
    (listed,) = json.loads(await sayso("list", "--json"))
    assert (listed["name"], listed["next_run"]) == ("brief", "2030-01-05T09:00:00+08:00")
    assert "Sat 5 Jan 09:00 CST  Asia/Shanghai" in await sayso("list")
    assert "until Mon 7 Jan 00:00 CST" in await sayso("pause", "brief", "--until", "monday")
    (listed,) = json.loads(await sayso("list", "--json"))
    assert (listed["next_run"], listed["paused_until"]) == (None, "2030-01-07T00:00:00+08:00")
    assert not await heard(world, 18 * HOUR, -5)
    assert "Next Sun 6 Jan 09:00 CST" in await sayso("resume", "1")
    await sayso("run", "brief")
    await world.telegram.bot_says(-5, r"brief\s+Hello", 30)
    await world.settled()
    (run,) = json.loads(await sayso("history", "brief", "--json"))
    assert (run["status"], run["delivery"], run["report"]) == ("succeeded", "delivered", "Hello")
    assert (await sayso("show", "brief")).startswith("#1 brief\nWhen: At 09:00 every day")
    assert "Nothing will be changed" in await sayso("rehearse", "brief")
    await world.telegram.bot_says(1001, "Rehearsal of “brief”", 30)
    await sayso("delete", "brief")
    assert await sayso() == "Nothing is scheduled.\n"


async def test_yaml_is_imported_whole_or_not_at_all_and_survives_a_round_trip(
    world, sayso, tmp_path
):
    file = tmp_path / "jobs.yaml"
    file.write_text(TYPED + "  - {name: bad, prompt: p, cron: 0 25 * * *}", newline="")
    with pytest.raises(UserError, match=r"jobs.yaml:10: bad: .*bad hour"):
        await sayso("import", file)
    tick = "name: tick, prompt: p, every: 1h, at: 10m, paused: yes, reasoning: off"
    file.write_text(TYPED + f"  - {{{tick}, max_output_tokens: 900}}", newline="")
    assert (await sayso("import", file, "--dry-run")).count("Created") == 2
    assert "write_file in reports/, up to 2 times" in await sayso("import", file)
    before = [await job(world, name) for name in ("morning brief", "tick")]

    await sayso("export", file)
    await world.skip(HOUR)
    assert (await sayso("import", file)).count("Unchanged") == 2
    for each in before:
        await world.say(f"/jobs delete {each.name}")
    await sayso("import", file)
    after = [await job(world, each.name) for each in before]
    assert [(j.plan, j.state) for j in after] == [(j.plan, j.state) for j in before]
    assert after[1].state == "paused"
    assert (after[1].plan.spec.reasoning, after[1].plan.spec.max_output_tokens) == ("off", 900)


async def test_a_file_may_give_a_mapping_or_a_list_as_json_text(world, sayso, tmp_path):
    call = {"tool": "write_file", "args": {"path": "a", "content": '{"b": 1}'}}
    as_text = call | {"args": json.dumps(call["args"])}
    entries = [
        {"name": "one", "every": "1h", "call": json.dumps(call)},
        {"name": "two", "trigger": '{"event": "idle", "after": "1h"}', "call": as_text},
        {"name": "three", "every": "1h", "prompt": "{}", "tool_scope": '["write_file"]'},
    ]
    entries[2] |= {"preapproved": json.dumps([as_text]), "check": '{"tool": "current_time"}'}
    (file := tmp_path / "jobs.yaml").write_text(json.dumps({"automations": entries}))
    assert (await sayso("import", file)).count("Created") == 3
    one, two, three = [(await job(world, entry["name"])).plan for entry in entries]
    assert one.call == two.call == three.spec.preapproved[0] and three.definition.prompt == "{}"
    file.write_text("{name: bad, every: 1h, call: current_time}")
    with pytest.raises(UserError, match="call"):
        await sayso("import", file)
