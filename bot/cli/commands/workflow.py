"""`sayso workflow`."""

import asyncio
from pathlib import Path
from typing import Annotated

import typer

from bot.app import App
from bot.cli.commands import ask
from bot.cli.shared import Json, local_person, print_listing, print_problems, with_app
from core.errors import Problem
from core.operations import extensions
from core.workflows import library

command = typer.Typer(help="Check, list and run workflows.", no_args_is_help=True)


@command.command()
def validate(
    workflow: Annotated[str | None, typer.Argument(help="A name or a file. Default: all.")] = None,
    as_json: Json = False,
) -> None:
    """Report every problem, with its file and line."""

    def check(app: App) -> list[Problem]:
        if workflow and not Path(workflow).suffix and not Path(workflow).is_file():
            return library.problems(app.rt, library.find(app.rt, workflow))
        return library.problems(app.rt, Path(workflow) if workflow else None)

    problems = with_app(lambda app: asyncio.to_thread(check, app))
    print_problems(problems, as_json, workflow or "your workflows")


@command.command("list")
def list_workflows(as_json: Json = False) -> None:
    """List your workflows and the shipped ones."""

    async def describe(app: App) -> dict[str, str]:
        return await extensions.list_workflows(app.rt, await local_person(app.rt))

    about = with_app(describe)
    print_listing([{"name": n, "description": d} for n, d in about.items()], as_json, "None.")


@command.command()
def run(
    name: str,
    words: Annotated[
        list[str] | None, typer.Argument(metavar="[INPUT]", help="- is stdin.")
    ] = None,
) -> None:
    """Run one and print its output. The exit status is as for `sayso ask`."""
    ask.command(["/workflow", name, *(words or [])])
