"""`sayso agent`."""

from pathlib import Path
from typing import Annotated

import typer

from bot.app import App
from bot.cli.shared import Json, print_listing, print_problems, with_app
from core.errors import Problem
from core.extensions.agents import Agents
from core.extensions.reloading import Reloader
from core.text import count

command = typer.Typer(help="Check and list your agents.", no_args_is_help=True)


@command.command()
def validate(
    file: Annotated[Path | None, typer.Argument(help="One agent file, wherever it is.")] = None,
    as_json: Json = False,
) -> None:
    """Report every problem in your agents, skills and tools, with its file and line."""

    async def check(app: App) -> tuple[list[Problem], int]:
        agents = app.rt.shared(Agents)
        problems = await agents.check(file) if file else app.rt.shared(Reloader).problems
        mask = app.rt.settings.secrets.mask
        return [Problem(p.source, mask(p.why), p.line) for p in problems], len(agents.by_id)

    problems, agents = with_app(check)
    print_problems(problems, as_json, str(file or count(agents, "agent file")))


@command.command("list")
def list_agents(as_json: Json = False) -> None:
    """List the agents that have files."""

    async def rows(app: App) -> list[dict[str, object]]:
        agents = app.rt.shared(Agents)
        about = {key: agent.file.description for key, agent in agents.by_id.items()}
        return [
            {"name": key, "usable": key in about, "description": about.get(key, "")}
            for key in sorted([*about, *agents.broken])
        ]

    print_listing(with_app(rows), as_json, "There are none. `sayso new agent` makes one.")
