"""What `sayso doctor` looks at. A check yields findings, or raises UserError with the fix."""

import asyncio
import shutil
import time
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Literal

from bot import slack, telegram
from bot.slack import settings as slack_settings
from core.chat import people
from core.chat.channel import DeliveryError
from core.errors import UserError
from core.extensions.reloading import Reloader
from core.files import uploads
from core.models import client, providers
from core.runtime import Runtime
from core.settings import TIMEZONE
from core.text import count
from core.times import show_duration, show_time
from core.toolsets.mcp import hub
from core.toolsets.mcp.overview import standing
from core.toolsets.shell.sandbox import SANDBOX, Sandbox
from core.types.messages import ModelError

MAX_DRIFT_SECONDS = 30
LOW_DISK = 2**30


@dataclass(frozen=True)
class Finding:
    """The fields are public: `sayso doctor --json` prints them."""

    state: Literal["ok", "warning", "failed", "skipped"]
    check: str
    detail: str


Findings = AsyncIterator[Finding]
Check = Callable[[Runtime], Findings]


async def telegram_bot(rt: Runtime) -> Findings:
    if not (token := rt.settings[telegram.TOKEN]):
        yield Finding("skipped", "Telegram", "Not set up. `sayso setup` connects it.")
        return
    yield Finding("ok", "Telegram", await telegram.check(rt))
    from bot.telegram.api import Api

    api = Api(token, rt.settings[telegram.API_URL])
    try:
        me = await api.call("getMe")
    except DeliveryError as error:
        raise UserError(f"{error}. Try again in a minute.") from None
    finally:
        await api.close()
    if me.get("can_read_all_group_messages"):
        yield Finding("ok", "Telegram privacy mode", "Off, so mentions in groups arrive.")
    else:
        advice = (
            "On, so plain mentions in groups do not arrive. Direct chats work. Make the bot an "
            "admin there, or send /setprivacy to @BotFather, choose Disable, and add the bot again."
        )
        yield Finding("warning", "Telegram privacy mode", advice)


async def slack_app(rt: Runtime) -> Findings:
    if not slack_settings.tokens(rt.settings):
        yield Finding("skipped", "Slack", "Not set up. `sayso setup` connects it.")
        return
    yield Finding("ok", "Slack", f"@{await slack.check(rt)}, with both tokens")
    from bot.slack import scopes

    if missing := await scopes.missing(rt.settings):
        advice = (
            f"The app lacks {', '.join(missing)}. Add that under OAuth & Permissions at "
            "https://api.slack.com/apps, and reinstall the app in your workspace."
        )
        yield Finding("failed", "Slack scopes", advice)
    elif missing is None:
        advice = "Slack did not list them. Compare the app with deploy/slack-manifest.yaml."
        yield Finding("warning", "Slack scopes", advice)
    else:
        yield Finding("ok", "Slack scopes", f"All {len(scopes.NEEDED)} are granted.")


async def models(rt: Runtime) -> Findings:
    if not rt.settings[providers.MODEL]:
        raise UserError(client.NO_MODEL)
    for name in providers.configured(rt.settings):
        try:
            await client.check(rt, name)
        except ModelError as error:
            yield Finding("failed", f"Model {name}", str(error))
        else:
            yield Finding("ok", f"Model {name}", "It answers.")


async def owners(rt: Runtime) -> Findings:
    if found := await rt.store.run_light(people.owners, rt.settings):
        yield Finding("ok", "Owners", ", ".join(found))
    else:
        advice = f"None yet. Send the bot the /pair code from its log, or set {people.OWNERS.name}."
        yield Finding("warning", "Owners", advice)


async def own_files(rt: Runtime) -> Findings:
    for problem in (problems := rt.shared(Reloader).problems):
        yield Finding("failed", "Your files", str(problem))
    if not problems:
        yield Finding("ok", "Your files", "No problem in tools, agents, skills or workflows.")


async def mcp_servers(rt: Runtime) -> Findings:
    for name, server in rt.shared(hub.Hub).servers.items():
        server.tells_owners = False
        await server.check()
        found, check = standing(rt, server), f"MCP server {name}"
        if found.problem:
            yield Finding("failed", check, f"{found.problem} Its entry is in mcp.json.")
        elif server.known.unreviewed(server.entry):
            yield Finding("warning", check, f"It has {found.state}. Send /mcp to the bot.")
        else:
            yield Finding("ok", check, count(found.tools, "tool"))


async def sandbox(rt: Runtime) -> Findings:
    box = rt.shared(Sandbox)
    if kind := await box.kind():
        yield Finding("ok", "Sandbox", kind)
    elif not rt.settings[SANDBOX]:
        yield Finding("skipped", "Sandbox", f"{SANDBOX.name} is none.")
    else:
        advice = (
            f"None works, so `bash` cannot run confined: {'; '.join(box.problems)}. "
            "Install bubblewrap (sudo apt install bubblewrap), or use a kernel with Landlock."
        )
        yield Finding("warning", "Sandbox", advice)


async def clock(rt: Runtime) -> Findings:
    """Against the Date header of a platform that Sayso talks to anyway."""
    import httpx

    settings = rt.settings
    now = f"{show_time(time.time(), settings[TIMEZONE])} ({settings[TIMEZONE]})"
    urls = {telegram.TOKEN: telegram.API_URL, slack_settings.BOT_TOKEN: slack_settings.API_URL}
    for url in [settings[url] for token, url in urls.items() if settings[token]]:
        try:
            response = await rt.http.head(url, timeout=10)
            ahead = time.time() - parsedate_to_datetime(response.headers["date"]).timestamp()
        except (httpx.HTTPError, httpx.InvalidURL, KeyError, ValueError):
            continue
        if abs(ahead) > MAX_DRIFT_SECONDS:
            raise UserError(
                f"It is {show_duration(abs(ahead))} {'ahead of' if ahead > 0 else 'behind'} "
                f"{response.url.host}, and so are the schedules. Run: sudo timedatectl set-ntp true"
            )
        yield Finding("ok", "Clock", now)
        return
    yield Finding("skipped", "Clock", f"{now}. No platform answered to compare it with.")


async def disk(rt: Runtime) -> Findings:
    place = next(folder for folder in (rt.home, *rt.home.parents) if folder.exists())
    free = (await asyncio.to_thread(shutil.disk_usage, place)).free
    if free >= LOW_DISK:
        yield Finding("ok", "Disk", f"{free / 2**30:,.1f} GB free for {rt.home}")
    else:
        advice = f"Only {free // 2**20} MB free. See what is large: du -h -d 2 {rt.home}"
        yield Finding("failed" if free < uploads.KEEP_FREE else "warning", "Disk", advice)
