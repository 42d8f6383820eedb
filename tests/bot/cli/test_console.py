import asyncio
import contextlib
import os
import pty

import aiohttp
import lxml.html

from tests.standins.mail import free_port
from tests.world import PATIENCE, until_listening


async def test_with_no_keys_a_link_signs_in_and_the_terminal_confirms(shell):
    ours, theirs = pty.openpty()
    os.set_blocking(ours, False)
    url = f"http://127.0.0.1:{(port := free_port())}"
    keys = ("SAYSO_", "OPENAI_", "TELEGRAM_", "SLACK_")
    shell.env = {name: value for name, value in shell.env.items() if not name.startswith(keys)}
    shell.env |= {"SAYSO_HOME": str(shell.home), "SAYSO_CONSOLE_LISTEN": f"127.0.0.1:{port}"}
    sayso = await shell.spawn("console", streams=theirs, TERM="xterm", PROMPT_TOOLKIT_NO_CPR="1")
    os.close(theirs)

    async def until(wanted, typed=""):
        os.write(ours, typed.encode())
        seen = b""
        async with asyncio.timeout(PATIENCE):
            while wanted.encode() not in seen:
                await asyncio.sleep(0.02)
                with contextlib.suppress(BlockingIOError):
                    seen += os.read(ours, 65_536)
        return seen.decode(errors="replace")

    assert f"{url}/sign-in/" in await until("confirm them here")
    link = (await shell.sayso("console", "--link")).out.strip()
    await until_listening(url)
    async with aiohttp.ClientSession(cookie_jar=aiohttp.CookieJar(unsafe=True)) as http:
        page = lxml.html.fromstring(await (await http.get(link)).text())
        csrf = page.cssselect("meta[name=csrf]")[0].get("content")
        sent = await http.post(f"{url}/command", data={"command": "sandbox on", "csrf": csrf})
        assert (
            "until you confirm it in Sayso's terminal"
            in lxml.html.fromstring(await sent.text()).text_content()
        )
    assert "Let sandboxed commands" in await until("[1] Approve")
    await until("/sandbox off ends this", "1\r")
    os.write(ours, b"/quit\r")
    assert await asyncio.wait_for(sayso.wait(), PATIENCE) == 0
    os.close(ours)
