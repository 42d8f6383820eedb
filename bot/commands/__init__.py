"""Chat commands. Each module here is a feature whose `install` adds its own to `Commands`."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal
from zoneinfo import ZoneInfo

from core.chat import chats
from core.chat.address import Address
from core.chat.people import Person
from core.chat.posts import Post
from core.runs import conversations
from core.runs.conversations import Conversation
from core.runtime import Runtime
from core.store.db import Tx

# These lead the menu and /help, since a phone shows only a few lines of either.
EVERYDAY = ("new", "stop", "inbox", "status", "jobs", "retry", "undo", "usage", "model", "help")


@dataclass(frozen=True)
class Request:
    """A typed command or a pressed button. It runs in the transaction that receives it, so it
    happens exactly once and never waits behind a run."""

    tx: Tx
    rt: Runtime
    person: Person
    address: Address
    args: str
    post_id: int | None  # The message whose button was pressed.

    @cached_property
    def conversation(self) -> Conversation:
        return conversations.at(self.tx, self.address, self.person.id)

    @property
    def zone(self) -> ZoneInfo:
        return chats.zone(self.tx, self.rt.settings, self.address)


@dataclass(frozen=True)
class Replace:
    """Redraw the message whose button was pressed. For a typed command, an ordinary reply."""

    post: Post


@dataclass(frozen=True)
class Later:
    """Slow work, such as on files or the network, done after the commit. Its reply is posted."""

    work: Callable[[], Awaitable[Post | str]]


# A string is literal text. After a press, a short one is shown to the presser alone.
Reply = Post | Replace | Later | str | None


@dataclass(frozen=True)
class Command:
    """`run` raises UserError for bad input, which undoes whatever it had changed."""

    name: str
    about: str  # Empty for a command that only buttons use, which is then not listed.
    run: Callable[[Request], Reply]
    usage: str = ""
    who: Literal["owner", "member", "anyone"] = "member"
    private: bool = False  # In a group, the reply goes to the asker's direct chat.
    # As a file's caption, it means these words to the model, followed by its arguments.
    as_caption: str = ""


class Commands:
    """Every chat command, in the order of the menu. Get it with `rt.shared`."""

    def __init__(self, rt: Runtime) -> None:
        self.by_name: dict[str, Command] = {}

    def add(self, *commands: Command) -> None:
        def place(command: Command) -> tuple[int, str]:
            return (*EVERYDAY, command.name).index(command.name), command.name

        ordered = sorted([*self.by_name.values(), *commands], key=place)
        self.by_name = {command.name: command for command in ordered}
