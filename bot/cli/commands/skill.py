"""`sayso skill`."""

import asyncio
import os
import threading
from concurrent.futures import Future
from dataclasses import asdict
from typing import Annotated

import typer

from bot.app import App
from bot.cli.shared import Json, as_local, local_person, print_listing, with_app
from core.operations import skills
from core.text import count, one_line, visible

MAX_NAMED = 12

command = typer.Typer(help="Add and list skills.", no_args_is_help=True)


@command.command()
def add(
    source: Annotated[str, typer.Argument(help="A folder, a zip or tar archive, or a git URL.")],
    only: Annotated[
        list[str] | None, typer.Option(help="Take only the skill of this name. It can be repeated.")
    ] = None,
    replace: Annotated[bool, typer.Option("--replace", help="Replace installed skills.")] = False,
    yes: Annotated[bool, typer.Option("--yes", help="Install without asking.")] = False,
) -> None:
    """Show the skills that a folder, an archive or a repository holds, and install them."""

    async def agree(offer: skills.Offer) -> bool:
        for line in [*(line for one in offer.skills for line in _describe(one)), *offer.notes]:
            print(visible(line.replace("\n", " ")))
        question = f"Install {count(len(offer.skills), 'skill')}?"
        return bool(offer.skills) and (yes or await _confirm(question))

    async def work(app: App) -> list[skills.Offered]:
        person = await local_person(app.rt)
        return await skills.add(app.rt, person, source, only or [], replace, agree)

    if not (added := with_app(work)):
        print("Nothing was installed.")
        raise typer.Exit(1)
    print(f"Installed {count(len(added), 'skill')}. Send the bot /reload.")
    if any(one.replaces for one in added):
        print("If a skill that changed had been given settings, ask the bot to give them again.")


async def _confirm(question: str) -> bool:
    """Ask a question. The thread is a daemon, so that Ctrl-C need not wait for an answer."""
    answer: Future[bool] = Future()
    answer.set_running_or_notify_cancel()

    def ask() -> None:
        print(f"{question} [y/N]: ", end="", flush=True)
        try:
            typed = os.read(0, 1000)
        except OSError as error:
            answer.set_exception(error)
            return
        if not typed:
            print("\nThere was no answer. --yes installs without asking.")
        answer.set_result(typed.strip().lower() in (b"y", b"yes"))

    threading.Thread(target=ask, daemon=True).start()
    return await asyncio.wrap_future(answer)


def _describe(one: skills.Offered) -> list[str]:
    size = f"{count(len(one.files), 'file')}, {sum(one.files.values()) / 1000:,.1f} KB"
    replaces = f", in place of all that is in {one.target}" * one.replaces
    others = [name for name in one.files if name not in one.scripts]
    if len(others) > MAX_NAMED:
        others[MAX_NAMED:] = [f"and {len(others) - MAX_NAMED:,} more"]
    lists = {"Scripts": one.scripts, "Other files": others, "Asks for": one.skill.settings}
    return [
        f"{one.skill.name} ({size}){replaces}",
        f"  {one_line(one.skill.description, 300)}",
        *(f"  {label}: {', '.join(names)}" for label, names in lists.items() if names),
        "",
    ]


@command.command("list")
def list_skills(as_json: Json = False) -> None:
    """List the installed skills."""
    rows = [*map(asdict, with_app(as_local(skills.list_skills)))]
    empty = "There are none. `sayso skill add` installs some, and `sayso new skill` makes one."
    print_listing(rows, as_json, empty, ("name", "description"))
