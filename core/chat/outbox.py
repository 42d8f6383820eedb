"""Outgoing messages. A row says how a message should look, and the courier makes it so."""

import secrets
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Text, case, cast

from core.chat import chats
from core.chat.address import Address
from core.chat.posts import Post, say
from core.store.db import Tx
from core.store.tables.chat import outbox
from core.times import DAY

KEEP = 7 * DAY
KEEP_WITH_BUTTONS = 90 * DAY


@dataclass(frozen=True)
class Pressed:
    """The message that a button belongs to, and the command behind it."""

    post_id: int
    address: Address
    command: str


def put(
    tx: Tx, address: Address, post: Post | str, *, key: str | None = None, asker: str | None = None
) -> int:
    """Queue a message. A string is literal text.

    `key` names it for `edit` and for the `delivered` hooks; copies in several chats may share one.
    If the chat is gone for good, the message goes to the direct chat of `asker`, an identity.
    """
    post = say(post) if isinstance(post, str) else post
    address = chats.resolve(tx, address)
    post_id: int = tx.insert(
        outbox,
        **address.model_dump(),
        post=post,
        key=key,
        fallback=asker,
        actions=_actions(post, {}),
        created_at=tx.now,
    )
    tx.signal("outbox", address)
    return post_id


def edit(tx: Tx, key: str, post: Post | None) -> bool:
    """Change every copy of a message, sent or not. None removes it. False if there is none."""
    rows = tx.all(outbox.select().where(outbox.c.key == key, outbox.c.state != "failed"))
    for row in rows:
        _rewrite(tx, row, post)
    return bool(rows)


def replace(tx: Tx, post_id: int, post: Post | None) -> None:
    """Change one message, such as the one whose button was pressed."""
    _rewrite(tx, tx.get(outbox, post_id), post)


def find(tx: Tx, key: str) -> Post | None:
    """Get the message with this key as it now looks, if there is one."""
    row = tx.one(outbox.select().where(outbox.c.key == key, outbox.c.post.is_not(None)))
    return Post.model_validate(row.post) if row else None


def drawable(row: Any) -> Post:
    """Get a row's post, with the data filled in that its buttons send back."""
    post = Post.model_validate(row.post)
    data = {command: f"{row.id}:{token}" for token, command in row.actions.items()}
    buttons = tuple(tuple(b.but(data=data[b.command]) for b in line) for line in post.buttons)
    return post.but(buttons=buttons)


def pressed(tx: Tx, data: str) -> Pressed | None:
    """Look up a button's data. Data that the outbox did not issue gives None."""
    post_id, _, token = data.partition(":")
    known = post_id.isascii() and post_id.isdecimal() and len(post_id) < 16
    row = tx.get(outbox, int(post_id)) if known else None
    if not row or token not in row.actions:
        return None
    return Pressed(row.id, Address.model_validate(row), row.actions[token])


def sweep(tx: Tx) -> None:
    """Forget old messages that are done with. Their buttons then stop working."""
    has_buttons = cast(outbox.c.actions, Text) != "{}"
    cutoff = case((has_buttons, tx.now - KEEP_WITH_BUTTONS), else_=tx.now - KEEP)
    # Put this way, the index on the time is used, and recent messages are not read.
    old = (outbox.c.created_at < tx.now - KEEP) & (outbox.c.created_at < cutoff)
    tx.delete(outbox, old & outbox.c.state.not_in(("pending", "live")))


def _rewrite(tx: Tx, row: Any, post: Post | None) -> None:
    actions = _actions(post, row.actions) if post else row.actions
    tx.update(outbox, row.id, post=post, actions=actions, state="pending", version=row.version + 1)
    tx.signal("outbox", Address.model_validate(row))


def _actions(post: Post, earlier: dict[str, str]) -> dict[str, str]:
    """Give each button's command a random token. Earlier ones stay, so old buttons still work."""
    commands = {button.command for line in post.buttons for button in line}
    return earlier | {secrets.token_urlsafe(9): c for c in commands - set(earlier.values())}
