"""A third platform costs one folder: `pigeon/` here, which the real process finds in `bot`."""

import asyncio
import json
import sys
from pathlib import Path

from tests.standins import ToolCall
from tests.standins.process import Bot
from tests.world import PATIENCE, ROOT, World, results_or

HERE = str(Path(__file__).parent)
SAYSO = [sys.executable, "-c", f"import bot.cli; bot.__path__.append({HERE!r}); bot.cli.main()"]


async def test_a_new_folder_is_a_platform_to_chat_approve_and_diagnose_on(tmp_path):
    async with World(tmp_path) as world:
        own = {"PIGEON_LOFT": str(tmp_path), "SAYSO_OWNERS": "pigeon:ada", "TELEGRAM_BOT_TOKEN": ""}
        env, heard = world.env | own | {"PYTHONPATH": str(ROOT)}, tmp_path / "ada.out"

        async def say(number, text, until):
            (tmp_path / "draft").write_text(text)
            (tmp_path / "draft").rename(tmp_path / f"ada.{number}.in")
            await world.model.wait_for(lambda: until in heard.read_text(), PATIENCE)
            return heard.read_text()

        heard.touch()
        notify = ToolCall("notify", {"text": "Coo", "channel": "pigeon"})
        world.script(results_or(notify, ToolCall("write_file", {"path": "a", "content": "Seed"})))
        async with Bot([*SAYSO, "run"], env, tmp_path, tmp_path / "bot.log"):
            card = await say(1, "Write it down", until="/approve ")
            code = card.partition("/approve ")[2].split()[0]
            assert "Sent to pigeon:ada" in await say(2, f"/approve {code}", until="Results:")
            job = json.dumps({"name": "coo", "every": "1h", "prompt": "Coo"})
            terms = await say(3, f"/run create_automation {job}", until="Task: Coo")
            assert "A fancier in Pigeon" in terms and "not connected" not in terms
        assert (world.workspace / "a").read_text() == "Seed"

        doctor = await asyncio.create_subprocess_exec(
            *SAYSO, "doctor", "--json", env=env, cwd=tmp_path, stdout=asyncio.subprocess.PIPE
        )
        findings = json.loads((await doctor.communicate())[0])
        assert {"state": "ok", "check": "Pigeon", "detail": "the loft"} in findings
