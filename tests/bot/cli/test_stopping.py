import asyncio
import json
import resource
import subprocess
import sys

from tests.world import MEMBER, OWNER, PATIENCE, ROOT

# A thread cannot be cancelled, and Python waits for it on the way out.
STUCK = '''
import asyncio, pathlib, time
from sayso import tool

@tool
async def stuck(marker: str) -> str:
    """Never returns."""
    pathlib.Path(marker).touch()
    return await asyncio.to_thread(time.sleep, 600)
'''


async def test_sigterm_ends_the_bot_during_a_stuck_call_and_a_hung_send(shell):
    (shell.home / "tools").mkdir()
    (shell.home / "tools/stuck.py").write_text(STUCK)
    marker, telegram = shell.home / "started", shell.telegram
    await shell.start()
    await telegram.user_says(f"/run stuck {json.dumps({'marker': str(marker)})}")
    card = (await telegram.wait_for(telegram.bot_messages, PATIENCE))[0]
    await telegram.user_presses(card, "Approve")
    await telegram.wait_for(marker.exists, PATIENCE)
    marker.unlink()

    call, hanging = telegram._call, asyncio.Event()

    async def hang(method, params):
        if method == "sendMessage" and params["text"] == "Hello":
            hanging.set()
            await asyncio.Event().wait()
        return await call(method, params)

    telegram._call = hang
    await telegram.user_says("Hi", MEMBER)
    await asyncio.wait_for(hanging.wait(), PATIENCE)
    assert await shell.bot.stop(PATIENCE) == 0
    assert "Traceback" not in shell.log.read_text()

    telegram._call = call
    await shell.start()
    await telegram.wait_for(lambda: telegram.bot_messages(MEMBER), PATIENCE)
    await telegram.wait_for(
        lambda: any("can't tell whether stuck" in m.text for m in telegram.bot_messages()), PATIENCE
    )
    assert [m.text for m in telegram.bot_messages(MEMBER)] == ["Hello"] and not marker.exists()


async def test_a_start_with_no_room_names_the_cause_and_loses_nothing(world):
    await world.stop()
    await world.telegram.user_says("Are you there?")
    ran = await asyncio.to_thread(
        subprocess.run,
        [sys.executable, "-B", "-m", "bot", "run"],
        env=world.env | {"PYTHONPATH": str(ROOT), "DATABASE_URL": ""},
        cwd=world.home,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1024, 1024)),
        capture_output=True,
        timeout=PATIENCE,
    )
    assert ran.returncode == 1 and b"the disk is full" in ran.stderr
    assert b"Traceback" not in ran.stderr and world.telegram.unconfirmed
    await world.start()
    await world.telegram.bot_says(OWNER, "Hello", PATIENCE)
