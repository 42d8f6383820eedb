import json

import httpx

from tests.standins.mcp_http import RemoteMcp
from tests.standins.mcp_rig import Scripted, configure, told, tool, until
from tests.world import World


async def test_servers_are_added_imported_and_listed_beside_the_running_bot(shell, tmp_path):
    async with World(tmp_path) as world:
        await world.start()
        server = Scripted(tmp_path / "s", tool("do"))
        program = [server.entry["command"], *server.entry["args"]]
        ran = await shell.sayso("mcp", "add", "notes", "--env", "A=b=c", "--", *program)
        assert (ran.status, ran.err) == (0, "")
        assert "mcp__notes__do: asks" in ran.out
        await until(lambda: "mcp__notes__do" in world.rt.tools.by_name)
        seen = await world.call("mcp__notes__do", approve=True, environment=1)
        assert '"A": "b=c"' in seen.content

    other = {"notes": {"command": "x"}, "gone": {"command": "no-such-program"}}
    (tmp_path / "other.json").write_text(json.dumps({"servers": other}))
    ran = await shell.sayso("mcp", "import", "other.json")
    assert "Kept the notes" in ran.out
    assert "Imported 1 server: gone" in ran.out
    ran = await shell.sayso("mcp", "add", "web", "npm:a-server@1", "--headless", PATH="/nowhere")
    assert ran.status == 1
    assert "npx is not installed" in ran.err

    starts = server.logged("start")
    ran = await shell.sayso("mcp", "list", "--json", PYTHONPROFILEIMPORTTIME="1")
    rows = {row["name"]: row for row in json.loads(ran.out)}
    assert rows["web"]["target"] == "npx -y a-server@1 --headless"
    assert [row["state"] for row in rows.values()] == [
        "not available",
        "not connected yet",
        "ready",
    ]
    assert server.logged("start") == starts
    assert "mcp_types" not in ran.err


async def test_m4_a_sign_in_needs_no_browser_here_and_its_loss_blocks_nothing(shell, tmp_path):
    how = "run: sayso mcp login crm"
    async with RemoteMcp() as remote, World(tmp_path) as world:
        await world.start()
        await configure(world, crm={"url": f"{remote.url}/mcp"})
        assert how in told(world)

        login = await shell.spawn("mcp", "login", "crm")
        link = (await login.stdout.readuntil(b"address here:")).decode().splitlines()[2]
        async with httpx.AsyncClient(trust_env=False) as browser:
            landing = (await browser.get(link)).headers["location"]
        out, err = await login.communicate(f" {landing}\r\n".encode())
        assert (login.returncode, err) == (0, b"")
        assert b"crm works, with 1 tool" in out
        assert (world.home / "mcp-oauth/oauth.sqlite3").stat().st_mode & 0o777 == 0o600

        await until(lambda: "mcp__crm__whoami" in world.rt.tools.by_name)
        remote.access.clear()
        assert (await world.call("mcp__crm__whoami", approve=True)).content == "You are [secret]"

        remote.access.clear()
        remote.refresh.clear()
        await world.restart()
        assert await world.ask("hello") == "Hello"
        result = await world.call("mcp__crm__whoami", approve=True)
        assert result.code == "unavailable"
        assert how in result.content
        notices = [m for m in world.telegram.bot_messages(1001) if how in m.text and m.buttons]
        assert len(notices) == 2
