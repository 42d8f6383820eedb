"""Reading the ids of people and chats, such as `telegram:1001`, as someone typed them."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from core.chat.address import Address
from core.errors import UserError
from core.settings import parse_list

CONSOLE = "console"  # The channel of the web console. Nobody can type one of its ids.


@dataclass(frozen=True)
class IdFormat:
    """What a platform's ids look like after the colon: a regular expression and an example each.

    A person's id is also the id of their direct chat, and no group's id may match `user`.
    """

    user: str
    user_example: str
    chat: str
    chat_example: str
    normalize: Callable[[str], str] = str
    threaded: bool = False  # In a group, the bot answers each request in a thread.
    direct: str = ""  # The first letter of a direct chat's own id, if it has one.


# By platform. `bot.platforms` fills it in as it is imported, and it never changes after that.
FORMATS: dict[str, IdFormat] = {}


def parse_identity(text: str) -> str:
    return _parse(text, "user", lambda ids: (ids.user, ids.user_example))


def is_identity(key: str) -> bool:
    """Tell whether an id is a person's, and so a direct chat's."""
    platform, _, rest = key.partition(":")
    known = FORMATS.get(platform)
    return platform == CONSOLE or bool(known and re.fullmatch(known.user, rest))


def is_console(identity: str) -> bool:
    return identity.startswith(f"{CONSOLE}:")


def at_console(account: str) -> str:
    """Give the identity with which an account acts in the console: `console:telegram-1001`."""
    return f"{CONSOLE}:{account.replace(':', '-', 1)}"


def account_of(identity: str) -> str:
    """Undo `at_console`. Any other identity is its own account."""
    return identity.partition(":")[2].replace("-", ":", 1) if is_console(identity) else identity


def is_channel(address: Address) -> bool:
    """Tell whether an address is a group as a whole, whose conversations are in its threads."""
    known = FORMATS.get(address.channel)
    return bool(known and known.threaded and not (address.thread or is_identity(address.chat_key)))


def parse_chat(text: str) -> Address:
    return Address.parse(_parse(text, "chat", lambda ids: (ids.chat, ids.chat_example)))


def id_list(text: str) -> tuple[str, ...]:
    """Split a list of ids, allowing spaces around their colons."""
    return parse_list(":".join(part.strip() for part in text.split(":")))


def _parse(text: str, kind: str, form: Callable[[IdFormat], tuple[str, str]]) -> str:
    assert FORMATS, "Import bot.platforms before reading an id"
    platform, _, rest = text.strip("\"'").partition(":")
    ids = FORMATS.get(platform := platform.lower())
    if not ids or not re.fullmatch(form(ids)[0], rest := ids.normalize(rest)):
        like = " or ".join(f"{name}:{form(known)[1]}" for name, known in FORMATS.items())
        hint = " Chat commands and `sayso setup` take names too." * ("@" in text or "#" in text)
        raise UserError(f"{text[:60]!r} is not a {kind} id like {like}.{hint}")
    return f"{platform}:{rest}"
