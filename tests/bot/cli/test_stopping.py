import asyncio
import json

from tests.world import MEMBER, PATIENCE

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
