"""What doctor looks at. A check yields findings, or raises UserError with the fix."""

import asyncio
import shutil
import time
from collections.abc import Callable
from email.utils import parsedate_to_datetime

from bot.platform import Platform
from bot.platforms import PLATFORMS
from core.chat import chats, people
from core.chat.address import Address
from core.chat.channel import DeliveryError, TryLater
from core.errors import UserError
from core.extensions.reloading import Reloader
from core.files import uploads
from core.gate import routes
from core.health import Finding, Findings
from core.memory.embedders import EMBEDDINGS, LOCAL
from core.models import client, prices, providers, speech, transcription
from core.operations import mcp
from core.operations.settings import check_next_start
from core.runtime import Runtime
from core.settings import TIMEZONE
from core.store.db import Tx
from core.text import count, did_you_mean
from core.times import show_duration, show_time
from core.toolsets import images
from core.toolsets.mcp import hub
from core.toolsets.shell.sandbox import SANDBOX, Sandbox
from core.types.messages import ModelError

MAX_DRIFT_SECONDS = 30
LOW_DISK = 2**30


Check = Callable[[Runtime], Findings]


async def settings(rt: Runtime) -> Findings:
    """Check a running Sayso's settings as its next start would find them."""
    upcoming = await asyncio.to_thread(check_next_start, rt)
    for warning in upcoming.warnings():
        yield Finding("warning", "Settings", warning)
    yield Finding("ok", "Settings", "All are well-formed.")


async def platform(chosen: Platform, rt: Runtime) -> Findings:
    if not chosen.has_token(rt.settings):
        yield Finding("skipped", chosen.title, "Not set up. `sayso setup` connects it.")
        return
    async for finding in chosen.diagnose(rt):
        yield finding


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
        if caution := await prices.caution(rt, name, client.choose(rt, name).url):
            yield Finding("warning", f"Price of {name}", caution)


async def other_models(rt: Runtime) -> Findings:
    """Resolve the models that do not chat, and find each price that is for no model."""
    settings, names = rt.settings, providers.configured(rt.settings)
    for title, setting in {
        "Transcription model": transcription.MODEL,
        "Speech model": speech.MODEL,
        "Image model": images.MODEL,
        "Embedding model": EMBEDDINGS,
    }.items():
        name = settings[setting]
        try:
            if setting is transcription.MODEL and (name or settings[transcription.URL]):
                name = str(transcription.chosen(settings))
            elif name and not (setting is EMBEDDINGS and name.startswith(LOCAL)):
                providers.resolve(settings, name)
        except (UserError, ModelError) as error:
            yield Finding(
                "failed", title, f"{setting.name}: {str(error).removeprefix(f'{setting.name}: ')}"
            )
        else:
            if name:
                names.append(name)
                yield Finding("ok", title, f"{name} has the settings it needs. It was not tried.")
    known = {form.lower() for name in names for form in (name, name.partition(":")[2])}
    for entry in sorted(settings[prices.MODEL_PRICES].keys() - known):
        unused = "which no setting names. It counts only where a chat, agent or job uses that name."
        priced = f"{prices.MODEL_PRICES.name} has a price for {entry}, {unused}"
        yield Finding("warning", "Prices", priced + did_you_mean(entry, names))


async def owners(rt: Runtime) -> Findings:
    if found := await rt.store.run_light(people.owners, rt.settings):
        yield Finding("ok", "Owners", ", ".join(found))
    else:
        advice = f"None yet. Send the bot the /pair code from its log, or set {people.OWNERS.name}."
        yield Finding("warning", "Owners", advice)


async def card_chats(rt: Runtime) -> Findings:
    """Ask the platforms whether the bot can post in each approval chat and each route's chat."""

    def listed(tx: Tx) -> dict[Address, tuple[str, str]]:
        kinds = {route.chat: "Route chat" for route in routes.load(tx)}
        kinds |= {chats.resolve(tx, chat): "Approval chat" for chat in rt.settings[routes.CHATS]}
        return {chat: (kind, chats.get(tx, chat).title) for chat, kind in kinds.items()}

    for chat, (kind, title) in (await rt.store.run_light(listed)).items():
        name = f"“{title.replace('”', '')}” ({chat})" if title else str(chat)
        if not (home := PLATFORMS.get(chat.channel)) or not home.reach:
            continue
        if not rt.settings[home.main_token]:
            yield Finding("failed", kind, f"{name} gets no cards: {home.title} is not set up.")
            continue
        try:
            await home.reach(rt, chat)
        except TryLater as error:
            yield Finding("warning", kind, f"{name} could not be checked: {error}")
        except DeliveryError as error:
            where = routes.CHATS.name if kind == "Approval chat" else "the routes, with /approvals"
            fix = f"Mend that, or remove the chat from {where}."
            yield Finding("failed", kind, f"{name} gets no cards: {error}. {fix}")
        else:
            yield Finding("ok", kind, f"The bot is in {name}.")


async def own_files(rt: Runtime) -> Findings:
    for problem in (problems := rt.shared(Reloader).problems):
        yield Finding("failed", "Your files", str(problem))
    if not problems:
        yield Finding("ok", "Your files", "No problem in tools, agents, skills or workflows.")


async def mcp_servers(rt: Runtime) -> Findings:
    local = await rt.store.run_light(people.find, rt.settings, people.LOCAL)
    for name, server in rt.shared(hub.Hub).servers.items():
        told, server.tells_owners = server.tells_owners, False
        try:
            details = await mcp.check(rt, local, name)
        finally:
            server.tells_owners = told
        found, check = details.status, f"MCP server {name}"
        if found.problem:
            yield Finding("failed", check, f"{found.problem} Its entry is in mcp.json.")
        elif details.needs_review:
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
    """Compare the clock with the Date header of a platform that Sayso talks to anyway."""
    import httpx

    settings = rt.settings
    now = f"{show_time(time.time(), settings[TIMEZONE])} ({settings[TIMEZONE]})"
    for url in [settings[p.api_url] for p in PLATFORMS.values() if settings[p.main_token]]:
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
