"""`sayso wiki import` and `sayso wiki export`."""

import asyncio
from pathlib import Path
from typing import Annotated

import typer

from bot.app import App
from bot.cli import bulk
from bot.cli.shared import with_app
from core.errors import UserError
from core.memory.folders import Report
from core.memory.wiki import vault

command = typer.Typer(help="Import or export the wiki as Markdown files.", no_args_is_help=True)


@command.command("import")
def import_(folder: Path) -> None:
    """Add a folder of Markdown files, such as an Obsidian vault. No page is removed."""
    report = Report()
    files, others = vault.survey(folder.expanduser(), report)
    if not files and not report.notes:
        raise UserError(f"There are no .md files in {folder}.")

    async def load(app: App) -> None:
        with bulk.progress("Importing", len(files)) as advance:
            await vault.load(app.rt, files, report, advance)
        await asyncio.to_thread(vault.keep, app.rt, others, report)

    with_app(load)
    bulk.finish(report, "Wiki pages")


@command.command()
def export(
    folder: Path,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace files that differ from their pages.")
    ] = False,
) -> None:
    """Write each page that is not archived, and the imported files. No file is removed."""
    report = with_app(lambda app: vault.export(app.rt, folder.expanduser(), overwrite))
    bulk.finish(report, f"Files in {folder}")
