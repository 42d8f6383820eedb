"""Measure what a command that prints 1 GB costs the bot: `python -m bench.big_output`.

It reads the bot's own peak memory from /proc, and times another chat's turns meanwhile.
"""

import asyncio
import itertools
import re
import sys
import tempfile
import time
from pathlib import Path

from tests.standins import Model, ModelRequest, Telegram
from tests.standins.model import MODEL_NAME, ToolCall
from tests.standins.process import Bot
from tests.standins.telegram import TOKEN, USER

SIZE = 2**30
OTHERS = range(USER + 1, USER + 21)  # Several chats, so that no flood limit is timed.
PATIENCE = 300


def script(request: ModelRequest) -> str | ToolCall:
    if request.last_role == "tool":
        size = re.search(r"has ([\d,]+) bytes", request.tool_results[-1])
        return f"printed {size[1].replace(',', '')}" if size else "printed little"
    if asked := re.search(r"print (\d+)", request.last_user_text):
        return ToolCall("bash", {"command": f"seq 1000000000 | head -c {asked[1]}"})
    return "pong"


def memory_mib(pid: int, field: str) -> float:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition(f"{field}:")[2].split()[0]) / 1024


async def ask(chat: Telegram, user: int, text: str, answer: str) -> float:
    started = time.monotonic()
    await chat.user_says(text, user_id=user)
    await chat.bot_says(user, answer, PATIENCE, after=started)
    return time.monotonic() - started


async def measure(chat: Telegram, pid: int) -> None:
    await ask(chat, USER, "print 10", "printed little")  # Loads what any command needs.
    idle = [await ask(chat, user, "ping", "pong") for user in OTHERS]
    before = memory_mib(pid, "VmRSS")
    Path(f"/proc/{pid}/clear_refs").write_text("5")  # Resets the peak.
    printing = asyncio.create_task(ask(chat, USER, f"print {SIZE}", f"printed {SIZE}"))
    busy = []
    for user in itertools.takewhile(lambda _: not printing.done(), itertools.cycle(OTHERS)):
        await asyncio.sleep(0.2)
        busy.append(await ask(chat, user, "ping", "pong"))
    print(f"1 GiB of output took {await printing:.1f} s")
    print(f"Peak memory grew by {memory_mib(pid, 'VmHWM') - before:.1f} MiB from {before:.1f} MiB")
    for when, turns in (("before", idle), ("meanwhile", busy)):
        middle, worst = 1000 * sorted(turns)[len(turns) // 2], 1000 * max(turns)
        print(f"{len(turns)} turns {when}: median {middle:.0f} ms, slowest {worst:.0f} ms")


async def main(home: Path) -> None:
    async with Telegram() as chat, Model(script) as model:
        env = {
            "PYTHONPATH": str(Path(__file__).parents[1]),
            "SAYSO_HOME": str(home),
            "SAYSO_MODEL": f"openai-compatible:{MODEL_NAME}",
            "SAYSO_OWNERS": ",".join(f"telegram:{user}" for user in (USER, *OTHERS)),
            "OPENAI_BASE_URL": f"{model.url}/v1",
            "OPENAI_API_KEY": "none",
            "TELEGRAM_BOT_TOKEN": TOKEN,
            "TELEGRAM_API_URL": chat.url,
        }
        command = [sys.executable, "-m", "bot", "run"]
        async with Bot(command, env, home, home / "bot.log") as bot:
            await chat.connected(60)
            await measure(chat, bot.process.pid)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(main(Path(folder)))
