"""A person's chat in the console, for which no platform keeps the messages.

What they send is stored in the outbox too, as if it had been sent. So the chat has one order, and
whatever erases or expires the bot's messages does the same to theirs.
"""

import re
from collections.abc import Collection
from dataclasses import dataclass

from sqlalchemy import bindparam

from core.chat import ids, outbox
from core.chat.address import Address
from core.chat.channel import Incoming
from core.chat.people import Person
from core.chat.posts import File, Post, quoted
from core.formats import masking
from core.operations import rights
from core.runs import conversations, inbox
from core.runs.hooks import Hooks
from core.runtime import Runtime
from core.secrets import MASK, is_secret_name
from core.store.db import Tx
from core.store.tables.chat import outbox as rows

PAGE = 40
# Long messages are slow to draw, so a page has fewer of them.
PAGE_CHARACTERS, AT_LEAST = 12_000, 6
_THEIRS, _NEWEST = "console message", 2**31 - 1
_LATEST = (
    rows.select()
    .where(rows.c.state == bindparam("state"), rows.c.channel == ids.CONSOLE)
    .where(rows.c.chat == bindparam("chat"), rows.c.id < bindparam("before"))
    .where(rows.c.post.is_not(None))
    .order_by(rows.c.id.desc())
    .limit(PAGE + 1)
)


@dataclass(frozen=True)
class Message:
    id: int
    at: float
    is_theirs: bool  # The person wrote it.
    post: Post


def messages(tx: Tx, rt: Runtime, person: Person, before: int = 0) -> tuple[list[Message], bool]:
    """List a page of their chat, oldest first, and say whether there are earlier messages."""
    rights.require_owner(person)
    place = {"chat": Address.parse(person.id).chat, "before": before or _NEWEST}
    found = [
        row
        for state in ("pending", "sent")
        for row in tx.connection.execute(_LATEST, place | {"state": state})
        if row.created_at > tx.now - outbox.KEEP  # Older ones stay only for their buttons.
    ]
    page: list[Message] = []
    size = 0
    for row in sorted(found, key=lambda row: -row.id)[:PAGE]:
        size += len((post := outbox.drawable(row)).plain)
        if size > PAGE_CHARACTERS and len(page) >= AT_LEAST:
            break
        page.insert(0, Message(row.id, row.created_at, row.key == _THEIRS, post))
    return page, len(found) > len(page)


def unread_files(tx: Tx, chats: Collection[Address]) -> set[str]:
    """List the refs of the files that were sent in these chats, and are still to be read."""
    current = filter(None, (conversations.find(tx, chat) for chat in chats))
    queued = [item for conversation in current for item in inbox.queued(tx, conversation.id)]
    return {file.ref for item in queued for file in item.entry.attachments}


def _keep(tx: Tx, message: Incoming) -> None:
    """Store what a person sends. Of their files, only pictures are kept to be shown."""
    if message.address.channel != ids.CONSOLE:
        return
    files = tuple(
        File(name=one.name, path=one.ref, picture=True)
        if one.kind == "photo"
        else File(name=one.name, path="")
        for one in message.attachments
    )
    post = Post(blocks=(quoted(_without_keys(message.text)),) if message.text else (), files=files)
    place = message.address.model_dump()
    tx.insert(rows, **place, post=post, key=_THEIRS, state="sent", created_at=tx.now)
    tx.signal("outbox", message.address)


def _without_keys(text: str) -> str:
    """Mask what the commands that refuse a key were given, so that it is not kept after all."""
    if typed := re.match(r"(?is)(/settings\s+(\w+)[\s=]+)(?!default$).", text):
        return typed[1] + MASK if is_secret_name(typed[2]) else text
    return masking.without_secrets(text) if re.match(r"(?i)/mcp\s+add\s", text) else text


def install(rt: Runtime) -> None:
    rt.shared(Hooks).heard.append(_keep)
