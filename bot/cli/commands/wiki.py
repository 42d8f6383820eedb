"""`sayso wiki import` and `sayso wiki export`."""

from pathlib import Path
from typing import Annotated

import typer

from bot.app import App
from bot.cli import bulk
from bot.cli.shared import local_person, with_app
from core.errors import UserError
from core.memory.folders import Report
from core.memory.wiki import vault
from core.operations import wiki

command = typer.Typer(help="Import or export the wiki as Markdown files.", no_args_is_help=True)


@command.command("import")
def import_(folder: Path) -> None:
    """Add a folder of Markdown files, such as an Obsidian vault. No page is removed."""
    report = Report()
    files, others = vault.survey(folder.expanduser(), report)
    if not files and not report.notes:
        raise UserError(f"There are no .md files in {folder}.")

    async def load(app: App) -> None:
        owner = await local_person(app.rt)
        with bulk.progress("Importing", len(files)) as advance:
            await wiki.import_files(app.rt, owner, files, others, report, advance)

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
    target = folder.expanduser()

    async def save(app: App) -> Report:
        return await wiki.export_files(app.rt, await local_person(app.rt), target, overwrite)

    bulk.finish(with_app(save), f"Files in {folder}")
