"""Turning `@cara` and `#alerts` into ids, wherever someone may give one.

Only the id is ever stored, so a later change of name moves no right and no message. A platform with
a directory is asked. On any other, Sayso knows the handles that it has seen.
"""

import asyncio
import re
import time
from collections import deque
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from core.chat import chats, ids, people
from core.chat.address import Address
from core.chat.channel import Incoming, Named
from core.errors import UserError
from core.store.db import Tx
from core.store.tables.chat import handles
from core.text import one_line, visible
from core.times import DAY, MINUTE

FRESH = MINUTE  # A directory is not asked about one name more often than this.
LOOKUP_SECONDS = 15
MAX_AT_ONCE, MAX_ANSWERS = 60, 500
KEEP_HANDLES = 30 * DAY  # A handle that is given up can be taken by someone else.
_NAME = re.compile(r"(?:(\w+):\s*)?(<?[@#].+)", re.DOTALL)
HANDLE = re.compile(r"(?<![\w@/.])@[^\W\d]\w*(?:[.-]\w+)*")  # An @name within a text.
_BARE_WORD = re.compile(r"(\w+):([a-z]+)")

Directory = Callable[[str], Awaitable[Named]]  # Raises UserError unless just one has the name.


@dataclass(frozen=True)
class _Answer:
    found: Named | str  # Or why nothing was.
    at: float


def is_name(text: str) -> bool:
    return bool(_NAME.fullmatch(text.strip()))


class Names:
    """Get it with `rt.shared`. Await `look_up` first, since a transaction cannot ask a platform.

    `giver` is the identity of whoever gave the name. An `@name` means someone on their platform,
    unless it names another, as `slack:@cara` does. At the terminal it may be on any.
    """

    def __init__(self, rt: object) -> None:
        self.directories: dict[str, Directory] = {}
        # By platform: tell whether a user's id is a bot's. False if the platform does not say.
        self.bot_checks: dict[str, Callable[[str], Awaitable[bool]]] = {}
        self._answers: dict[tuple[str, str], _Answer] = {}
        self._bots: deque[str] = deque(maxlen=MAX_ANSWERS)

    async def look_up(self, texts: Iterable[str], giver: str) -> None:
        """Ask the directories about those texts that are names. A failure shows when it is used."""
        asked = (each for text in texts for each in self._places(text, giver))
        wanted = [each for each in dict.fromkeys(asked) if each[0] in self.directories]
        await asyncio.gather(*(self._ask(*each) for each in wanted[:MAX_AT_ONCE]))

    async def find_bots(self, texts: Sequence[str], giver: str, mentions: Iterable[Named]) -> None:
        """Find out which of these ids, and of the names that were looked up, are bots'."""

        async def check(identity: str) -> None:
            platform, _, user = identity.partition(":")
            with suppress(TimeoutError):
                async with asyncio.timeout(LOOKUP_SECONDS):
                    if platform in self.bot_checks and await self.bot_checks[platform](user):
                        self._bots.append(identity)

        self._bots += [named.id for named in mentions if named.is_bot]
        answers = (self._answers.get(each) for t in texts for each in self._places(t, giver))
        found = [a.found.id for a in answers if a and isinstance(a.found, Named)]
        for text in texts:
            with suppress(UserError):  # Most words of a command are no id.
                found.append(ids.parse_identity(text))
        await asyncio.gather(*map(check, [*filter(ids.is_identity, found)][:MAX_AT_ONCE]))

    def is_bot(self, identity: str) -> bool:
        return identity in self._bots

    def person(self, tx: Tx, text: str, giver: str) -> str:
        """Read a person's id or name. Raises UserError."""
        found = self.id_of(tx, text, giver)
        if is_name(text) and not ids.is_identity(found):
            raise UserError(f"{text[:60]} is not a person.")
        return ids.parse_identity(found.replace(" ", ""))

    def chat(self, tx: Tx, text: str, giver: str) -> Address:
        """Read a chat's id or name. A person stands for their direct chat. Raises UserError."""
        return ids.parse_chat(self.id_of(tx, text, giver))

    def id_of(self, tx: Tx, text: str, giver: str) -> str:
        """Give the id that a name stands for. Any other text is passed on, to be read as an id."""
        if not (places := self._places(text, giver)):
            if (word := _BARE_WORD.fullmatch(text)) and word[1] in self.directories:
                # In capitals, "general" would pass for the id of a Slack channel.
                raise UserError(f"{text[:60]!r} is not an id. Write #{word[2]} or @{word[2]}.")
            return text
        answers = [self._answer(tx, *each) for each in places]
        found = [answer for answer in answers if isinstance(answer, Named)]
        if not found:
            raise UserError(" ".join(map(str, answers)))
        if len({people.identities(tx, each.id) for each in found}) > 1:
            choices = " or ".join(each.id for each in found)
            raise UserError(f"{text[:60]} could be {choices}. Give the id.")
        learn(tx, found[0])
        return found[0].id

    def _places(self, text: str, giver: str) -> list[tuple[str, str]]:
        """List the platforms on which to look for a name, each with the name. An id has none."""
        if not (typed := _NAME.fullmatch(text.strip())):
            return []
        said, name, own = (
            (typed[1] or "").lower(),
            typed[2],
            ids.account_of(giver).partition(":")[0],
        )
        if said:
            return [(said, name)] if said in ids.FORMATS else []
        if not name.startswith("@"):
            return [(platform, name) for platform in self.directories]
        return [(platform, name) for platform in ([own] if own in ids.FORMATS else ids.FORMATS)]

    async def _ask(self, platform: str, name: str) -> None:
        known = self._answers.get((platform, name))
        if known and isinstance(known.found, Named) and time.monotonic() - known.at < FRESH:
            return
        found: Named | str
        try:
            async with asyncio.timeout(LOOKUP_SECONDS):
                found = await self.directories[platform](name)
        except UserError as error:
            found = str(error)
        except TimeoutError:
            found = f"{platform.title()} did not say in time what {name[:60]} is. Give the id."
        self._answers.pop((platform, name), None)
        self._answers[platform, name] = _Answer(found, time.monotonic())
        if len(self._answers) > MAX_ANSWERS:
            del self._answers[next(iter(self._answers))]

    def _answer(self, tx: Tx, platform: str, name: str) -> Named | str:
        if platform in self.directories:
            known = self._answers.get((platform, name))
            return known.found if known else f"{name[:60]} was not looked up. Give the id."
        row = tx.get(handles, f"{platform}:{name.lower()}")
        if row and tx.now - row.seen_at < KEEP_HANDLES:
            return Named(row.target, row.name)
        return (
            f"{platform.title()} lets no bot look up a name, and I have had no recent message from "
            f"{name[:60]} there. Ask them to write to me first, or give the id."
        )


def label(tx: Tx, key: str) -> str:
    """Show the id of a chat or a person, after its name if that is known."""
    if ids.is_console(key):
        return "the console's chat"
    name = called(tx, key)
    return f"{name} ({key})" if name else key


def called(tx: Tx, key: str) -> str:
    """Give the name of a chat or a person, or "" if it is not known."""
    name = people.name_of(tx, key) or chats.get(tx, Address.parse(key)).title
    return one_line(visible(name), 60)


def learn(tx: Tx, named: Named) -> None:
    """Keep the name of a person or a chat that has none yet, so that replies can show it."""
    name = one_line(visible(named.name), 40)
    if not name or label(tx, named.id) != named.id:
        return
    if ids.is_identity(named.id):
        people.change(tx, named.id, name=name)
    else:
        chats.change(tx, Address.parse(named.id), title=name)


def note_handles(tx: Tx, message: Incoming) -> None:
    """Remember which handle a message's sender and chat have, in place of any that they had."""
    for handle, named in message.handles:
        key = f"{message.address.channel}:{handle.lower()}"
        known = tx.find(handles, target=named.id)
        if [row.handle for row in known if tx.now - row.seen_at < DAY] == [key]:
            continue
        if known:
            tx.delete(handles, handles.c.target == named.id)
        if handle:
            tx.upsert(handles, key, target=named.id, name=named.name, seen_at=tx.now)


def sweep(tx: Tx) -> None:
    tx.delete(handles, handles.c.seen_at < tx.now - KEEP_HANDLES)
