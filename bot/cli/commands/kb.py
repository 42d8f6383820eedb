"""`sayso kb add`, `list` and `remove`."""

from pathlib import Path
from typing import Annotated

import typer

from bot.cli import bulk
from bot.cli.shared import Json, print_listing, with_app
from core.errors import UserError
from core.memory import knowledge, knowledge_files
from core.memory.folders import Report
from core.memory.knowledge import OWNERS
from core.memory.privacy import SHARED
from core.store.db import Tx
from core.store.tables.knowledge import documents
from core.text import count

command = typer.Typer(help="Manage the knowledge collections.", no_args_is_help=True)
# What someone added in a chat stays theirs.
_OURS = documents.c.audience.in_([OWNERS, SHARED])


@command.command()
def add(
    paths: Annotated[list[Path], typer.Argument(help="Files and folders.")],
    to: Annotated[
        str, typer.Option("--to", "--collection", "-c", help="The collection.")
    ] = knowledge.DEFAULT,
    shared: Annotated[
        bool, typer.Option("--shared", help="Let members and groups search them too.")
    ] = False,
) -> None:
    """Add Markdown, text, HTML, PDF and Office files. What is unchanged is skipped."""
    collection, report, audience = knowledge.checked(to), Report(), SHARED if shared else OWNERS
    files = knowledge_files.survey([path.expanduser() for path in paths], report)
    if not files and not report.notes:
        raise UserError("There are no Markdown, text, HTML, PDF or Office files in there.")
    with bulk.progress("Adding", len(files)) as advance:
        with_app(
            lambda app: knowledge_files.add(app.rt, files, collection, audience, report, advance)
        )
    private = "Only owners can search them. --shared opens them to members and groups."
    readers = "Everyone who can talk to Sayso can search them." if shared else private
    bulk.finish(report, f"Documents in {collection}", readers)


@command.command("list")
def list_(as_json: Json = False) -> None:
    """List the documents, except those that are private to a chat."""
    rows = [
        {"id": d.id, "collection": d.collection, "source": d.source, "readers": d.audience}
        for d in with_app(lambda app: app.rt.store.run(knowledge.where, _OURS))
    ]
    print_listing(rows, as_json, "No documents yet. sayso kb add FOLDER adds some.")


@command.command()
def remove(what: Annotated[str, typer.Argument(help="A document's id, or a collection.")]) -> None:
    """Remove a document or a collection for good. The original files stay."""

    def work(tx: Tx) -> int:
        chosen = knowledge.named(tx, what, [OWNERS, SHARED])
        knowledge.remove(tx, chosen)
        return len(chosen)

    print(f"Removed {count(with_app(lambda app: app.rt.store.run(work)), 'document')}.")
