"""`sayso import`."""

import re
import sys
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from bot.app import App
from bot.cli.shared import local_person, with_app
from bot.health import lease
from bot.importing import carrying, earlier, homes, servers, skills
from bot.importing.carrying import Carried
from bot.importing.old_bot import OldBot
from bot.importing.settings import NewSettings
from bot.platforms import PLATFORMS
from core.chat import people
from core.chat.ids import id_list, parse_identity
from core.errors import UserError
from core.files import envfile
from core.models.providers import FALLBACK_MODELS, MODEL
from core.settings import HOME, TIMEZONE
from core.text import comparable, count, did_you_mean, visible
from core.toolsets.mcp.entries import how_to_enable

SHOWN = {setting.name for setting in (TIMEZONE, MODEL, FALLBACK_MODELS, people.OWNERS)}
_CHAT_COMMAND = re.compile(r"(?<= )/(?=(jobs|memory|people|group|wiki) )")


def command(
    bot: Annotated[str, typer.Argument(help="openclaw, hermes or nanobot.")],
    folder: Annotated[
        Path | None, typer.Option("--from", help="Its folder, if that is not the usual one.")
    ] = None,
    owner: Annotated[str, typer.Option(help="Your id, such as telegram:1001.")] = "",
    again: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Import this one thing once more.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show the plan.")] = False,
    yes: Annotated[bool, typer.Option("--yes", help="Ask nothing.")] = False,
) -> None:
    """Bring the settings, people, skills, memory and jobs of OpenClaw, Hermes or nanobot."""
    old, present = homes.read(bot, folder), envfile.load()
    if present[HOME].is_relative_to(old.folder.resolve()):
        raise UserError(f"Sayso's home is inside {old.folder}. Set {HOME.name} to another folder.")
    old.again, old.takes_over = set(filter(None, again or ())), bool(id_list(owner))
    brought = with_app(lambda app: app.rt.store.run_light(earlier.names, old, "settings"))
    new = NewSettings(old, present.values, brought)
    new.take_all()
    _say(old, f"Reading {old.title} in {old.folder}. Nothing there is changed.")
    main_owner = _choose_owner(new, owner, asks=not (yes or dry_run))

    def carry(turned_on: list[str], dry_run: bool) -> Carried:
        return with_app(partial(_carry, new, main_owner, turned_on, dry_run), new.all)

    plan = carry([], dry_run=True)
    _show(new, plan)
    for name in sorted(old.again):
        if comparable(name) not in map(comparable, old.names):
            what = "job, server, skill, page, persona file or setting"
            hint = did_you_mean(name, sorted(filter(None, old.names)))
            _say(old, f"\n--again {name}: {old.title} has no {what} of that name.{hint}")
    if not (new.added or plan.lines):
        print("\nThere is nothing new to import.")
    elif dry_run:
        print("\nThis was a dry run. Nothing was imported.")
    elif yes or _agrees("\nImport this?"):
        turned_on = [] if yes else _choose_servers(new, plan)
        envfile.save(present[HOME] / envfile.NAME, new.added)
        _say_what_is_next(new, carry(turned_on, dry_run=False))
    else:
        print("Nothing was imported. With --yes, it asks nothing.")
    _section(old, f"Different in {old.title} now, and not overwritten", _spelled(new, old.changed))
    left = [*old.left, "Past conversations: They stay in the old home."]
    _section(old, "Not carried", _spelled(new, left))


async def _carry(
    new: NewSettings, owner: str | None, turned_on: list[str], dry_run: bool, app: App
) -> Carried:
    carried = await app.rt.store.run(carrying.carry, app.rt, new, owner, turned_on, dry_run)
    if lines := await skills.install(app.rt, await local_person(app.rt), new.old, dry_run):
        carried.lines[carrying.SKILLS] = lines
    return carried


def _choose_owner(new: NewSettings, given: str, asks: bool) -> str | None:
    """Settle who owns Sayso, and give the one whose memory and jobs these are, if anyone is."""
    old = new.old
    named = [_identity(old, each) for each in id_list(given)]
    if owners := with_app(lambda app: app.rt.store.run_light(people.owners, app.rt.settings)):
        if others := [each for each in named if each not in (*owners, people.LOCAL)]:
            how = "Add them with /people owner, or correct the owners with `sayso setup`."
            raise UserError(_spelled(new, [f"{others[0]} is not an owner. {how}"])[0])
        return [*named, *(each for each in old.owners if each in owners), *owners][0]
    if doubt := _doubt(old, named):
        _say(old, f"\n{doubt} Check that it is your id.")
    were_removed = people.OWNERS.name in new.removed
    new.removed.discard(people.OWNERS.name)  # An owner who is named now still counts.
    owners = list(dict.fromkeys(named if were_removed else [*named, *old.owners]))
    if not owners and asks:
        owners = _ask_for_owner(old)
    new.add({people.OWNERS.name: ",".join(each for each in owners if each != people.LOCAL)})
    return owners[0] if owners else None


def _ask_for_owner(old: OldBot) -> list[str]:
    print(f"\n{old.title} names no owner. An owner approves calls and changes settings.")
    if old.members:
        print(f"It let these people in: {', '.join(old.members)}")
    print("Give your id on each platform, as in telegram:1001,slack:U1001.")
    print(f"If you use no chat app, type {people.TERMINAL}.")
    while True:
        try:
            typed = typer.prompt("Which id is yours? (Enter skips)", "", show_default=False)
            named = [_identity(old, each) for each in id_list(typed)]
            if not (doubt := _doubt(old, named)) or _agrees(f"{doubt} Is it really yours?"):
                return named
        except UserError as error:
            _say(old, f"✗ {error}")
        except typer.Abort:
            if sys.stdin.isatty():
                raise
            return []


def _doubt(old: OldBot, named: list[str]) -> str:
    """Point out an id that may be mistyped, since it would get the memory and the jobs."""
    known = [*old.owners, *old.members]
    others = [each for each in named if known and each not in (*known, people.LOCAL)]
    return f"{old.title} did not let {' or '.join(others)} in." if others else ""


def _identity(old: OldBot, typed: str) -> str:
    """Read an id. That of someone whom the old bot knew needs no platform."""
    if typed.lower() in (people.TERMINAL, people.LOCAL):
        return people.LOCAL
    known = (one for one in (*old.owners, *old.members) if one.partition(":")[2] == typed.upper())
    return next(known, None) or parse_identity(typed)


def _agrees(question: str) -> bool:
    """Ask, and take the end of a script's input as no."""
    try:
        return typer.confirm(question, default=False)
    except typer.Abort:
        if sys.stdin.isatty():
            raise
        print()
        return False


def _choose_servers(new: NewSettings, plan: Carried) -> list[str]:
    old, chosen = new.old, []
    for name, entry in plan.servers.items():
        if not old.servers[name].enabled:
            continue
        if lack := servers.lack(name, entry, new.all):
            _say(old, f"The MCP server {name} stays off. It cannot start yet: {lack}.")
        elif _agrees(_safe(old, f"The MCP server {name} {servers.launch(entry)}\nTurn it on?")):
            chosen.append(name)
    return chosen


def _show(new: NewSettings, plan: Carried) -> None:
    added = [f"{name}={value}" if name in SHOWN else name for name, value in new.added.items()]
    for heading, lines in {"Settings": added, **plan.lines}.items():
        _section(new.old, heading, lines)
    if plan.earlier:
        print(f"\nAn earlier import has dealt with {count(plan.earlier, 'other thing')}.")


def _say_what_is_next(new: NewSettings, done: Carried) -> None:
    title, home = new.old.title, new.all[HOME]
    steps = [f"Stop {title} first. A bot token serves one program, and both would run the jobs."]
    if not new.all[MODEL]:
        steps.append("Choose a model with `sayso setup`.")
    start = "Restart" if lease.bot_process(home) else "Start"
    steps.append(f"Check the keys with `sayso doctor`. {start} Sayso.")
    if carrying.JOBS in done.lines:
        steps.append("In a chat, try each job with /jobs rehearse NAME, then /jobs resume NAME.")
    if carrying.MEMORY in done.lines:
        steps.append("Read and accept the memory with /memory accept, in your direct chat.")
    if off := [name for name, entry in done.servers.items() if entry.get("disabled")]:
        steps.append(how_to_enable(off))
    steps = [f"{number}. {step}" for number, step in enumerate(_spelled(new, steps), 1)]
    _section(new.old, "Imported. What to do next", steps)


def _spelled(new: NewSettings, lines: list[str]) -> list[str]:
    """Write the chat commands in some advice as they are typed on the first platform in use."""
    prefixes = (one.command_prefix for one in PLATFORMS.values() if one.has_token(new.all))
    prefix = next(prefixes, "/")
    return [_CHAT_COMMAND.sub(prefix, line) for line in lines]


def _section(old: OldBot, heading: str, lines: list[str]) -> None:
    if lines:
        print(f"\n{typer.style(heading, bold=True) if sys.stdout.isatty() else heading}")
        _say(old, "\n".join(f"  {line}" for line in lines))


def _say(old: OldBot, text: str) -> None:
    print(_safe(old, text))


def _safe(old: OldBot, text: str) -> str:
    return visible(old.secrets.mask(text))
