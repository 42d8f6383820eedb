"""Settings: the settings and keys, people and sessions, doctor and the log."""

import asyncio
from dataclasses import replace
from zoneinfo import available_timezones

from aiohttp import web

from bot.console.visit import FieldError, Outcome, Routes, Visit, blaming
from bot.health import doctor, recent_log, version
from core.chat.names import Names
from core.errors import UserError
from core.models import providers
from core.operations import console, people, remote_settings, restart, settings
from core.settings import TIMEZONE

routes = Routes()


async def _draw(visit: Visit, tab: str, /, **values: object) -> web.Response:
    entries = {entry.name: entry for entry in await visit.read(settings.list_settings)}
    news = await visit.rt.store.run_light(restart.news)
    if news and visit.outcome and visit.outcome.post.plain == restart.ASKED:
        visit.outcome = None  # The news says the same, and changes when the restart is over.
    return await visit.render(f"settings/{tab}.html", 200, entries=entries, news=news, **values)


@routes.page("/settings")
async def general(visit: Visit) -> web.Response:
    return await _draw(visit, "general", topics=remote_settings.BY_TOPIC)


@routes.page("/settings/server")
async def server(visit: Visit) -> web.Response:
    return await _draw(visit, "server")


@routes.page("/settings/change/{name}")
async def editor(visit: Visit) -> web.Response:
    entry = await visit.read(settings.find, visit["name"])
    zones = await asyncio.to_thread(available_timezones) if entry.name == TIMEZONE.name else set()
    # A zone such as Etc/GMT-8 means the opposite of what it seems to.
    places = sorted(zone for zone in zones if "/" in zone and not zone.startswith("Etc/"))
    return await _draw(visit, "change", entry=entry, choices=places)


@routes.action("/settings/change/{name}")
async def change(visit: Visit) -> Outcome:
    entry = await visit.read(settings.find, visit["name"])
    visit.require_fresh([entry.value, entry.upcoming])
    with blaming("secret" if entry.is_secret else "value"):
        value = "" if visit["reset"] else visit["value"]
        if entry.is_secret and not visit["reset"]:
            value = await visit.do(settings.hold_key, entry.name, visit["secret"])
        outcome = await visit.command("settings", {entry.name: value})
    return replace(outcome, then="/settings/keys" if entry.is_secret else "/settings")


@routes.page("/settings/keys")
async def keys(visit: Visit) -> web.Response:
    choices = {name: provider.title for name, provider in providers.PROVIDERS.items()}
    choices[providers.COMPATIBLE.name] = "An OpenAI-compatible server"
    return await _draw(visit, "keys", providers=choices)


@routes.action("/settings/keys")
async def add_key(visit: Visit) -> Outcome:
    try:
        with blaming("name"):
            entry = await visit.read(settings.find, visit["name"])
            if entry.locked or not entry.is_secret:
                raise UserError(entry.locked or f"{entry.name} is not a key.")
    except FieldError:
        if not visit["name"].replace("_", "").isupper():  # It may be the key, in the wrong field.
            visit.form = {**visit.form, "name": ""}
        raise
    with blaming("secret"):
        ticket = await visit.do(settings.hold_key, entry.name, visit["secret"])
        return await visit.command("settings", {entry.name: ticket})


@routes.action("/settings/model")
async def connect_model(visit: Visit) -> Outcome:
    """Ask for a model and its key on one card."""
    visit.require_fresh((await visit.read(settings.find, providers.MODEL.name)).value)
    if not (provider := providers.PROVIDERS.get(visit["provider"])):
        raise FieldError("provider", "Choose one of the providers.")
    provider, moves = providers.keeping_keys_apart(visit.rt.settings, provider)
    if moves:
        why = f"{providers.OPENAI_BASE_URL.name} leads to another server, and would get that key."
        raise FieldError("provider", f"{why} Use `sayso setup` on the server.")
    name = visit["model"].strip().removeprefix(f"{provider.name}:")
    with blaming("model"):
        model = providers.parse_model(f"{provider.name}:{name}" if name else provider.example)
    changes = {providers.MODEL.name: model}
    if visit["secret"].strip():
        key = provider.key.name
        with blaming("secret"):
            changes[key] = await visit.do(settings.hold_key, key, visit["secret"])
    return await visit.command("settings", changes)


@routes.page("/settings/people")
async def everyone(visit: Visit) -> web.Response:
    return await _draw(
        visit,
        "people",
        people=await visit.read(people.list_people),
        groups=await visit.read(people.list_groups),
        sessions=(await visit.read(console.list_sessions))[::-1],
    )


@routes.action("/settings/people")
async def give_role(visit: Visit) -> Outcome:
    who, role, tools = visit["who"].strip(), visit["role"], visit["tools"].strip()
    if len(who.split()) != 1:
        raise FieldError("who", "Name one person, by an id such as telegram:1002 or by an @name.")
    if role not in ("admit", "approver", "owner"):
        raise FieldError("role", "Choose one of the roles.")
    if bool(tools) != (role == "approver"):
        raise FieldError("tools", "Name tools for an approver, and leave this empty for others.")
    names = visit.rt.shared(Names)
    await names.look_up([who], visit.person.id)
    await names.find_bots([who], visit.person.id, ())
    with blaming("who"):
        who = await visit.rt.store.run(names.person, who, visit.person.id)
    with blaming("tools" if tools else "who"):
        return await visit.command(f"people {role} {who} {tools}")


@routes.page("/settings/health")
async def health(visit: Visit) -> web.Response:
    latest = visit.rt.shared(doctor.Doctor)
    summary, running = doctor.summary(latest.findings), await asyncio.to_thread(version.in_full)
    return await _draw(visit, "health", doctor=latest, summary=summary, version=running)


@routes.action("/settings/health")
async def examine(visit: Visit) -> None:
    visit.rt.shared(doctor.Doctor).begin(visit.person)


@routes.page("/settings/log")
async def log(visit: Visit) -> web.Response:
    lines = visit.rt.shared(recent_log.RecentLog).latest(visit.person)
    return await _draw(visit, "log", lines=lines[::-1], left_out=recent_log.LEFT_OUT)
