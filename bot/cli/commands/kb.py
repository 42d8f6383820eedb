"""`sayso kb add`, `list` and `remove`."""

from pathlib import Path
from typing import Annotated

import typer

from bot.app import App
from bot.cli import bulk
from bot.cli.shared import Json, as_local, local_person, print_listing, with_app
from core.errors import UserError
from core.memory import knowledge_files
from core.memory.folders import Report
from core.memory.knowledge import DEFAULT, valid_name
from core.operations import knowledge
from core.text import count

command = typer.Typer(help="Manage the knowledge collections.", no_args_is_help=True)


@command.command()
def add(
    paths: Annotated[list[Path], typer.Argument(help="Files and folders.")],
    to: Annotated[
        str, typer.Option("--to", "--collection", "-c", help="The collection.")
    ] = DEFAULT,
    shared: Annotated[
        bool, typer.Option("--shared", help="Let members and groups search them too.")
    ] = False,
) -> None:
    """Add Markdown, text, HTML, PDF and Office files. What is unchanged is skipped."""
    collection, report = valid_name(to), Report()
    files = knowledge_files.survey([path.expanduser() for path in paths], report)
    if not files and not report.notes:
        raise UserError("There are no Markdown, text, HTML, PDF or Office files in there.")

    async def load(app: App) -> None:
        owner = await local_person(app.rt)
        with bulk.progress("Adding", len(files)) as advance:
            await knowledge.add_files(app.rt, owner, files, collection, shared, report, advance)

    with_app(load)
    private = "Only owners can search them. --shared opens them to members and groups."
    readers = "Everyone who can talk to Sayso can search them." if shared else private
    bulk.finish(report, f"Documents in {collection}", readers)


@command.command("list")
def list_(as_json: Json = False) -> None:
    """List the documents, except those that are private to a chat."""
    rows = [
        {"id": d.id, "collection": d.collection, "source": d.source, "readers": d.audience}
        for d in with_app(as_local(knowledge.documents, None))
    ]
    print_listing(rows, as_json, "No documents yet. sayso kb add FOLDER adds some.")


@command.command()
def remove(what: Annotated[str, typer.Argument(help="A document's id, or a collection.")]) -> None:
    """Remove a document or a collection for good. The original files stay."""
    print(f"Removed {count(with_app(as_local(knowledge.remove, None, what)), 'document')}.")
