"""What the tools share. Slack's libraries are loaded at the first call."""

from typing import TYPE_CHECKING, Annotated

from pydantic import Field

from core.tools.context import Context
from core.types.input import Input
from core.types.policy import Policy

if TYPE_CHECKING:
    from bot.slack.tools.workspace import Workspace

READING = Policy(writes=False, asks=False, outward=False, outside=True, needs=("slack",))
READING_AS_USER = READING.but(needs=("slack", "slack_user"))

Name = Annotated[str, Field(min_length=1, max_length=300)]


class Paged(Input):
    limit: int = Field(20, ge=1, le=100)
    cursor: str = Field("", max_length=500, description="From the page before")


def workspace(ctx: Context) -> "Workspace":
    from bot.slack.tools.workspace import Workspace

    return ctx.rt.shared(Workspace)


def listing(heading: str, entries: list[str], cursor: str) -> str:
    more = [f'There is more: call again with cursor "{cursor}".'] if cursor else []
    return "\n".join([f"{heading}:", *(entries or ["None found."]), *more])
