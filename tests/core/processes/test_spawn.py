import asyncio
import os
import sys
from pathlib import Path

import psutil
import pytest

from core.processes import spawn
from core.types.results import ToolError

# Prints the pid of a grandchild that left the session, lost its parent and ignores SIGTERM.
STRAY = """(setsid sh -c 'trap "" TERM; echo $$; exec sleep 60' &) | head -1; """


async def test_a_child_gets_input_and_no_secrets(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-not-for-children")
    done = await spawn.run(
        ["sh", "-c", "cat; env; echo oops >&2; exit 3"], stdin=b"hello\n", env={"GIVEN": "yes"}
    )
    assert (done.code, done.errors) == (3, "oops")
    assert done.text.startswith("hello\n")
    assert "GIVEN=yes" in done.text
    assert "sk-not" not in done.text


async def test_endless_output_ends_at_the_limit():
    done = await spawn.run(["yes"], limit=6)
    assert (done.stdout, done.truncated, done.timed_out) == (b"y\ny\ny\n", True, False)


async def test_a_missing_program_is_named():
    with pytest.raises(ToolError, match="no-such-program is not installed"):
        await spawn.run(["no-such-program"])


async def test_a_slow_child_times_out():
    assert (await spawn.run(["sleep", "60"], seconds=0.1)).timed_out


async def test_nothing_outlives_a_child_that_exits():
    done = await spawn.run(["sh", "-c", STRAY])
    assert (done.code, done.timed_out) == (0, False)
    assert not psutil.pid_exists(int(done.text))


async def test_cancelling_ends_the_whole_tree():
    stray = asyncio.Future()

    async def work():
        async with spawn.start(["sh", "-c", STRAY + "yes"]) as process:
            stray.set_result(int(await process.stdout.readline()))
            await asyncio.Future()

    task = asyncio.create_task(work())
    assert psutil.pid_exists(await stray)
    task.cancel()
    await asyncio.wait([task])
    assert not psutil.pid_exists(stray.result())


async def test_sigkill_of_the_bot_ends_the_whole_tree():
    code = f"""
import asyncio
from core.processes import spawn
async def main():
    async with spawn.start(["sh", "-c", {STRAY + "sleep 60"!r}], stdout=1) as process:
        await process.wait()
asyncio.run(main())
"""
    bot = await asyncio.create_subprocess_exec(
        sys.executable, "-c", code, stdout=asyncio.subprocess.PIPE, cwd=Path(__file__).parents[3]
    )
    stray = psutil.Process(int(await bot.stdout.readline()))
    bot.kill()
    await bot.communicate()
    await asyncio.to_thread(stray.wait, 30)
    assert not stray.is_running()


async def test_a_detached_program_has_a_session_of_its_own():
    process = psutil.Process(await spawn.detach(["sleep", "60"]))
    try:
        assert os.getsid(process.pid) == process.pid
    finally:
        process.kill()
