import json

from tests.homefiles import reload, write


def agent(**scripts):
    common = {"description": "A script.", "policy": "read"}
    tools = [common | {"name": name} | script for name, script in scripts.items()]
    return json.dumps({"tools": tools}, indent=1)


def body(code, **more):
    return {"inline": f"import os, sys, time, resource as r\ndef run(): {code}", **more}


async def test_a_script_runs_in_a_child_for_its_own_agent_only(start):
    world = await start(SHOP="corner")
    text = """
        builtins: []
        tools:
          - name: add
            description: Add.
            env: [SHOP]
            parameters:
              properties: {a: {type: integer}, b: {type: integer, default: 10}}
              required: [a]
            inline: |
              import os
              def run(a, b):
                  print("adding")
                  return [a // b, os.environ.get("SHOP"), os.environ.get("OPENAI_API_KEY")]
    """
    await reload(
        world,
        {
            "agents/sums.yaml": text,
            "agents/twin.yaml": "# A copy.\n" + text.replace("\n        ", "\n"),
        },
    )
    assert (await world.call("add", a=1)).code == "unknown_tool"
    await world.ask("/agent sums")
    shown = []
    world.rt.screens["telegram"] = lambda address, live: shown.append(live and live.status)
    assert (await world.call("add", approve=True, a=20)).content == '[2, "corner", null]'
    assert "add: adding" in shown
    assert "a: 'x' is not of type 'integer'" in (await world.call("add", a="x")).content
    assert "'c' was unexpected" in (await world.call("add", a=1, c=1)).content
    failed = (await world.call("add", approve=True, a=1, b=0)).content
    assert "ZeroDivisionError" in failed and "(line 13)" in failed and "adding" in failed
    await world.ask("/agent twin")
    assert "(line 15)" in (await world.call("add", approve=True, a=1, b=0)).content


async def test_scripts_are_held_to_their_limits_and_retried_only_when_that_is_safe(world):
    tally = "open('{}', 'a').write('x'); "
    limits = "[r.getrlimit(n)[0] for n in (r.RLIMIT_CPU, r.RLIMIT_NOFILE, r.RLIMIT_FSIZE)]"
    text = agent(
        usual=body(f"return {limits}"),
        flaky=body(
            tally.format("f") + "return 1 / (os.path.getsize('f') == 3)",
            retries=2,
            retry_backoff=0.01,
        ),
        hopeless=body("sys.exit('no')", retries=1, retry_backoff=0),
        hungry=body("bytearray(600 << 20)"),
        busy=body("sum(range(10**12))", limits={"cpu_seconds": 1}),
        wordy=body("return 'x' * 6_000_000"),
        printer=body("os.system('echo said')"),
        stuck=body(
            tally.format("s") + "time.sleep(60)", timeout="2s", retries=3, policy={"asks": False}
        ),
    )
    assert "no problems" in await reload(world, {"agents/default.yaml": text})
    for name, expected in {
        "usual": f"[30, 256, {64 << 20}]",
        "flaky": "1.0",
        "hopeless": "SystemExit: no",
        "hungry": "more than its 512 MB",
        "busy": "used up its 1s of processor time",
        "wordy": "more than 5 MB",
        "printer": "said",
    }.items():
        assert expected in (await world.call(name)).content
    assert (await world.call("stuck")).code == "uncertain"
    assert (world.workspace / "s").read_text() == "x"


async def test_scripts_load_only_from_allowed_folders(start, tmp_path):
    write(tmp_path, {"listed/a.py": "def main(): return 'listed'", "other/a.py": "def run(): ..."})
    world = await start(SAYSO_SCRIPT_FOLDERS=str(tmp_path / "listed"))
    write(world.home, {"workspace/a.py": "def run(): ...", "agents/bad.py": "x = 1\ndef ("})
    (world.home / "agents/link.py").symlink_to(tmp_path / "other/a.py")
    refused = {
        "link.py is outside agents/": {"python_file": "link.py"},
        "The model can write to": {"python_file": "../workspace/a.py"},
        "There is no file gone.py": {"python_file": "gone.py"},
        "agents/bad.py:2: SyntaxError": {"python_file": "bad.py"},
        "needs a function called `run`": {"inline": "x = 1"},
        "Give either `python_file` or `inline`": {},
        "less than or equal to 5": body("...", retries=6),
        "less than or equal to 30": body("...", retry_backoff="1m"),
        "not valid JSON Schema": body("...", parameters={"properties": {"a": {"type": "text"}}}),
        "under `properties`": body("...", parameters={"a": {"type": "string"}}),
        "already a tool named bash": body("...", name="bash"),
    }
    files = {f"agents/a{n}.yaml": agent(it=script) for n, script in enumerate(refused.values())}
    files["agents/default.yaml"] = agent(good={"python_file": str(tmp_path / "listed/a.py")})
    report = await reload(world, files)
    assert [why for why in refused if why not in report] == []
    assert (await world.call("good")).content == "listed"
