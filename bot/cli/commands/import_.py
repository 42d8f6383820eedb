"""`sayso import`."""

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
from core.chat import people
from core.chat.ids import id_list, parse_identity
from core.errors import UserError
from core.files import envfile
from core.models.providers import FALLBACK_MODELS, MODEL
from core.settings import HOME, TIMEZONE
from core.text import count, visible
from core.toolsets.mcp.entries import how_to_enable

SHOWN = {setting.name for setting in (TIMEZONE, MODEL, FALLBACK_MODELS, people.OWNERS)}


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
    old.again = set(filter(None, again or ()))
    brought = with_app(lambda app: app.rt.store.run_light(earlier.names, old, "settings"))
    new = NewSettings(old, present.values, brought)
    new.take_all()
    _say(old, f"Reading {old.title} in {old.folder}. Nothing there is changed.")
    main_owner = _choose_owner(new, owner, asks=not (yes or dry_run))

    def carry(turned_on: list[str], dry_run: bool) -> Carried:
        return with_app(partial(_carry, new, main_owner, turned_on, dry_run), new.all)

    plan = carry([], dry_run=True)
    _show(new, plan)
    if not (new.added or plan.lines):
        print("\nThere is nothing new to import.")
        if old.again:
            print("--again takes the exact name of a job, server, skill, page, file or setting.")
    elif dry_run:
        print("\nThis was a dry run. Nothing was imported.")
    elif yes or _agrees("\nImport this?"):
        turned_on = [] if yes else _choose_servers(old, plan)
        envfile.save(present[HOME] / envfile.NAME, new.added)
        _say_what_is_next(new, carry(turned_on, dry_run=False))
    else:
        print("Nothing was imported. With --yes, it asks nothing.")
    _section(old, f"Different in {old.title} now, and not overwritten", old.changed)
    _section(old, "Not carried", [*old.left, "Past conversations: They stay in the old home."])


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
            raise UserError(f"{others[0]} is not an owner. Add them with /people owner first.")
        return [*named, *(each for each in old.owners if each in owners), *owners][0]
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
            return [_identity(old, each) for each in id_list(typed)]
        except UserError as error:
            _say(old, f"✗ {error}")
        except typer.Abort:
            if sys.stdin.isatty():
                raise
            return []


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


def _choose_servers(old: OldBot, plan: Carried) -> list[str]:
    return [
        name
        for name, entry in plan.servers.items()
        if old.servers[name].enabled
        and _agrees(_safe(old, f"The MCP server {name} {servers.launch(entry)}\nTurn it on?"))
    ]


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
    _section(new.old, "Imported. What to do next", [f"{n}. {s}" for n, s in enumerate(steps, 1)])


def _section(old: OldBot, heading: str, lines: list[str]) -> None:
    if lines:
        print(f"\n{typer.style(heading, bold=True) if sys.stdout.isatty() else heading}")
        _say(old, "\n".join(f"  {line}" for line in lines))


def _say(old: OldBot, text: str) -> None:
    print(_safe(old, text))


def _safe(old: OldBot, text: str) -> str:
    return visible(old.secrets.mask(text))
