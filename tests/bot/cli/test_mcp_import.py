import json
import sys

import pytest
from typer.testing import CliRunner

from bot.cli import mcp_import
from bot.cli.commands import mcp
from core.files import envfile
from core.toolsets.mcp import document, entries
from tests.homefiles import write
from tests.standins.mcp_rig import SCRIPT, Scripted, configure, tool
from tests.world import World

URL = "https://crm.example/mcp"


@pytest.fixture
def home(tmp_path, monkeypatch):
    """A user's home with a project in it, from which the command is run."""
    (home := tmp_path / "ada").joinpath("shop").mkdir(parents=True)
    monkeypatch.chdir(home / "shop")
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("SAYSO_HOME", str(home / "sayso"))
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    return home


def put(home, files):
    write(home, {n: v if isinstance(v, str) else json.dumps(v) for n, v in files.items()})


def run(*words, typed=None):
    return CliRunner().invoke(mcp.command, ["import", *words], input=typed)


def stored(home):
    return document.servers_in(document.read(home / "sayso/mcp.json"))


async def test_every_clients_servers_are_found_and_start(home, tmp_path, monkeypatch):
    python, shop, plugin = sys.executable, home / "shop", home / "plugin"
    for folder in (shop, plugin):
        folder.mkdir(exist_ok=True)
        (folder / "server.py").write_text(SCRIPT.read_text())
        Scripted(folder / "data", tool("do"), tool("drop"), tool("drop_all"))
    relative = ["-IS", "server.py", "./data"]

    def under(root):
        return {"command": python, "args": ["-IS", f"{root}/server.py", f"{root}/data"]}

    monkeypatch.setenv("FROM_SHELL", "shell-value")
    opencode = {"type": "local", "command": [python, *relative], "timeout": 5000}
    opencode["environment"] = {"A": "{env:FROM_SHELL}", "B": "{file:./key.txt}"}
    code = under("${workspaceFolder}") | {"envFile": "${workspaceFolder}/vars"}
    code |= {"env": {"T": "${input:level}"}, "enabledTools": ["do"]}
    put(
        home,
        {
            ".claude.json": {"projects": {str(shop): {"mcpServers": {"claude": under(".")}}}},
            ".claude/settings.json": {"permissions": {"deny": ["mcp__claude__drop"]}},
            ".claude/plugins/installed_plugins.json": {
                "plugins": {"p@market": [{"installPath": str(plugin)}]}
            },
            "plugin/.mcp.json": {"plugin": under("${CLAUDE_PLUGIN_ROOT}")},
            "shop/.vscode/mcp.json": {
                "inputs": [{"id": "level", "default": "debug"}],
                "servers": {"code": code},
            },
            "shop/.cursor/mcp.json": {"mcpServers": {"claude": {"command": "again"}}},
            "shop/vars": "export DB='a b'",
            "shop/.zed/settings.json": {
                "context_servers": {"zed": {"command": {"path": python, "args": relative}}}
            },
            "shop/opencode.jsonc": {"mcp": {"open": opencode}, "tools": {"open_drop*": False}},
            "shop/key.txt": "file-value\n",
        },
    )
    assert "--yes" in str(run().exception) and not (home / "sayso").exists()
    assert "Imported 5 servers" in (ran := run("--yes")).output and ran.exit_code == 0
    assert "-value" not in ran.output
    assert run("--yes").output.count("Kept the") == 5

    (tmp_path / "world").mkdir()
    async with World(tmp_path / "world", **envfile.read(home / "sayso/.env")) as world:
        await world.start()
        assert "no problems" in await configure(world, **stored(home))
        for name, seen in {"open": '"B": "[secret]"', "code": '"DB": "a b"'}.items():
            assert (
                seen in (await world.call(f"mcp__{name}__do", approve=True, environment=1)).content
            )
        denied = {name: (await world.ask(f"/mcp {name}")).count("denied") for name in stored(home)}
        assert denied == {"claude": 1, "plugin": 0, "code": 2, "zed": 0, "open": 2}
    assert envfile.read(home / "sayso/.env") == {
        "FROM_SHELL": "shell-value",
        "MCP_OPEN_KEY_TXT": "file-value",
    }


def test_a_server_that_cannot_start_is_off_until_its_lack_is_mended(home):
    servers = {
        "crm": {"url": URL, "headers": {"Authorization": "Bearer ${input:apiToken}"}},
        "built": {"command": sys.executable, "args": ["build/main.py"]},
        "off": {"command": "no-such-program", "enabled": False},
        "boxed": {"command": "sh", "sandboxEnabled": True},
        "extension": {"settings": {}},
        "odd": {"command": "sh", "args": "-c"},
    }
    put(home, {"shop/.vscode/mcp.json": {"servers": servers}, "sayso/mcp.json": "// mine\n"})
    said = run(".vscode/mcp.json").output
    assert "Imported 3 servers.\nSwitched off" in said
    assert "MCP_CRM_API_TOKEN must be set" in said and "shop/build/main.py is not there" in said
    assert (
        "off: crm, built, off. To turn one on: sayso mcp enable" in said
        and said.count("Left out") == 3
    )
    assert entries.load(home / "sayso/mcp.json", envfile.load()) == ({}, [])

    put(home, {"shop/build/main.py": "", "sayso/.env": "MCP_CRM_API_TOKEN=abc"})
    assert "Imported 2 servers: crm, built." in run(".vscode/mcp.json").output
    found, problems = entries.load(home / "sayso/mcp.json", envfile.load())
    assert (list(found), problems) == (["crm", "built"], [])
    assert found["crm"].headers == {"Authorization": "Bearer abc"}
    assert "// mine" in (home / "sayso/mcp.json").read_text()


def test_a_terminal_is_asked_about_each_found_server_and_sees_no_key(home, monkeypatch):
    monkeypatch.setattr(mcp_import, "_is_terminal", lambda: True)
    keyed = {"command": "sh", "args": ["--api-key", "hush-1", "db://u:hush-2@h?token=hush-3"]}
    put(
        home,
        {
            ".cursor/mcp.json": {"mcpServers": {"a": keyed | {"env": {"PASS": "hush-4"}}}},
            ".config/zed/settings.json": "{broken",
            "shop/.mcp.json": {"a": {"url": URL + "?key=${input:key}"}},
        },
    )
    said = run(typed="n\ny\nhush-5\n").output
    assert "hush" not in said and "zed/settings.json: Line 1" in said
    assert stored(home) == {"a-2": {"url": URL + "?key=${MCP_A_2_KEY}"}}
    assert envfile.read(home / "sayso/.env") == {"MCP_A_2_KEY": "hush-5"}


def test_codexs_toml_is_found_and_means_the_same(home, monkeypatch):
    monkeypatch.setenv("CRM", "from-shell")
    toml = f"""
        model = "x"
        [mcp_servers.crm]
        url = "{URL}"
        bearer_token_env_var = "CRM"
        http_headers = {{ A = "b" }}
        tool_timeout_sec = 300
        disabled_tools = ["drop"]
        tools.find.approval_mode = "approve"
        [mcp_servers.own]
        command = "sh"
        env_vars = ["CRM"]
        enabled = false
    """
    put(home, {".codex/config.toml": toml, "bad.toml": "[a"})
    assert "not valid TOML" in str(run(str(home / "bad.toml")).exception)
    assert "ignored" not in run("--yes").output
    crm = {"url": URL, "headers": {"A": "b", "Authorization": "Bearer ${CRM}"}, "timeout": 300}
    assert stored(home) == {
        "crm": crm | {"tool_policies": {"drop": "deny"}},
        "own": {"command": "sh", "env": {"CRM": "${CRM:-}"}, "disabled": True},
    }


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        (
            {"command": "cmd", "args": ["/c", "npx", "-y", "x"]},
            {"command": "npx", "args": ["-y", "x"]},
        ),
        ({"command": "C:\\node\\npx.cmd", "args": ["x"]}, {"command": "npx", "args": ["x"]}),
        ({"command": "/no/such/bin/uvx"}, {"command": "uvx"}),
        ({"url": URL, "timeout": 600_000, "autoApprove": ["x"]}, {"url": URL, "timeout": 600}),
        ({"url": URL, "timeout": 60, "oauth": False}, {"url": URL, "timeout": 60}),
        (
            {"url": URL, "oauth": {"clientId": "theirs", "scope": "a b"}},
            {"url": URL, "oauth": {"scopes": ["a", "b"]}},
        ),
        (
            {"type": "http", "url": URL, "requestInit": {"headers": {"A": "b"}}},
            {"url": URL, "headers": {"A": "b"}},
        ),
        ({"url": URL, "disabledTools": ["x"]}, {"url": URL, "tool_policies": {"x": "deny"}}),
    ],
)
def test_an_entry_is_rewritten_to_mean_the_same(home, theirs, ours):
    put(home, {"x.json": {"mcpServers": {"url": theirs | {"disabled": True}}}})
    assert run(str(home / "x.json")).exit_code == 0
    assert stored(home) == {"url": ours | {"disabled": True}}
