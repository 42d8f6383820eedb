"""`sayso audit`."""

from typing import Annotated

import typer

from bot.cli.shared import Json, as_local, print_listing, with_app
from core.operations import audit

COLUMNS = ["id", "time", "asked_by", "tool", "verdict", "rule", "decided_by", "outcome"]


def command(
    limit: Annotated[int, typer.Option(min=1, max=10_000, help="How many calls.")] = 200,
    before: Annotated[
        int | None, typer.Option(min=1, max=2**62, help="Only ids below this.")
    ] = None,
    tool: Annotated[str | None, typer.Option(help="Only this tool.")] = None,
    as_json: Json = False,
) -> None:
    """List the latest calls, oldest first, with who asked, who decided and the outcome."""
    lines = with_app(as_local(audit.export, limit, tool or "", before or 0))
    rows = [line.model_dump(mode="json") for line in reversed(lines)]
    print_listing(rows, as_json, "No calls yet.", COLUMNS)
