"""`sayso tools`."""

from typing import Annotated

import typer

from bot.cli.shared import Json, as_local, print_listing, with_app
from core.errors import UserError
from core.operations import tools

Words = Annotated[list[str] | None, typer.Argument(metavar="[SEARCH | set PATTERN CHOICE]")]


def command(words: Words = None, as_json: Json = False) -> None:
    """List the tools, or set some to default, approve, ask or deny."""
    match words or []:
        case ["set", pattern, choice]:
            print(with_app(as_local(tools.set_override, pattern, choice)).words)
        case ["set", *_]:
            raise UserError("Use: sayso tools set 'PATTERN' default|approve|ask|deny")
        case search:
            _list(" ".join(search), as_json)


def _list(search: str, as_json: bool) -> None:
    found = with_app(as_local(tools.catalog, search))
    rows = [tool.model_dump() | ({} if as_json else {"state": tool.words}) for tool in found]
    print_listing(rows, as_json, "No tool matches.", ["name", "group", "state", "needs"])
