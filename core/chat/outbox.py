"""Outgoing messages. A row says how a message should look, and the courier makes it so."""

import secrets
from collections.abc import Callable, Container
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Text, case, cast

from core.chat import chats, merging
from core.chat.address import Address
from core.chat.channel import Incoming
from core.chat.posts import Post, say
from core.store import state
from core.store.db import Tx
from core.store.tables.chat import outbox
from core.times import DAY

KEEP = 7 * DAY
KEEP_WITH_BUTTONS = 90 * DAY
MAX_QUEUED = DAY  # After this long in the queue, a card counts as one that cannot be delivered.

# The priorities, most urgent first. An answer is all that someone is waiting for, cards included.
ANSWER, JOB_CARD, REPORT = range(3)
# A row's priority is given by the start of its key.
JOB_CARD_KEY, REPORT_KEY = "job card:", "occurrence:"
PRIORITY = case(
    # A report that was sent changes when its button is pressed, and that is an answer.
    (outbox.c.key.startswith(REPORT_KEY) & outbox.c.ref.is_(None), REPORT),
    (outbox.c.key.startswith(JOB_CARD_KEY), JOB_CARD),
    else_=ANSWER,
)


@dataclass(frozen=True)
class Pressed:
    """The message that a button belongs to, and the command behind it."""

    post_id: int | None  # Progress is no post.
    address: Address
    command: str


def put(
    tx: Tx,
    address: Address,
    post: Post | str,
    *,
    key: str | None = None,
    asker: str | None = None,
    report: bool = False,
    reply_to: str | None = None,
    aside: str = "",
) -> int:
    """Queue a message. A string is literal text.

    `key` names it for `edit` and for the `delivered` hooks; copies in several chats may share one.
    If the chat is gone for good, the message goes to the direct chat of `asker`, an identity.
    `report` gives it the key of a report, which waits behind answers and may be merged with others.
    `reply_to` is the key of the incoming message that it answers, and `aside` is that message's.
    """
    post = say(post) if isinstance(post, str) else post
    address = chats.resolve(tx, address)
    post_id: int = tx.insert(
        outbox,
        **address.model_dump(),
        post=post.but(merged=(), reply_to=reply_to or "", aside=aside),
        key=REPORT_KEY if report else key,
        fallback=asker,
        actions=_actions(post, {}),
        created_at=tx.now,
    )
    tx.signal("outbox", address)
    return post_id


def tell(tx: Tx, message: Incoming, words: str) -> None:
    """Answer a message in a line, before no more people than saw it."""
    asker = message.sender if message.aside else None
    put(tx, message.address, words, asker=asker, aside=message.aside, reply_to=message.key)


def edit(tx: Tx, key: str, post: Post | None) -> bool:
    """Change every copy of a message, sent or not. None removes it. False if there is none."""
    rows = tx.all(outbox.select().where(outbox.c.key == key, outbox.c.state != "failed"))
    for row in rows:
        _rewrite(tx, row, post)
    return bool(rows)


def redraw(tx: Tx, key: str, post: Post) -> None:
    """Change the copies of a card that do not look like this already."""
    for row in tx.find(outbox, key=key):
        if row.state != "failed" and Post.model_validate(row.post or {}).but(reply_to="") != post:
            _rewrite(tx, row, post)


def close(tx: Tx, key: str, post: Post, keeps: Callable[[Address], bool]) -> None:
    """End the copies of a card in the chats that may not keep it. No later change reaches them.

    One that was sent becomes `post`, and one that still waits in the queue is not sent.
    """
    for row in tx.find(outbox, key=key):
        if row.state != "failed" and not keeps(Address.model_validate(row)):
            _rewrite(tx, row, post if row.ref else None)
            tx.update(outbox, row.id, key=None)


def replace(tx: Tx, post_id: int, post: Post) -> None:
    """Change one message, such as the one whose button was pressed.

    Of merged reports, only that one changes. If the others could not stay, the post is sent anew.
    """
    row = tx.get(outbox, post_id)
    old = Post.model_validate(row.post or {})
    if not (merged := old.merged):
        _rewrite(tx, row, post.but(aside=old.aside))
        return
    posts = [post if r.id == row.id else Post.model_validate(r.post) for r in message_of(tx, row)]
    if len(posts) == len(merged) and merging.can_be_edited(posts):
        _rewrite(tx, row, post.but(merged=merged))
    else:
        put(tx, Address.model_validate(row), post, asker=row.fallback)


def supersede(tx: Tx, key: str, address: Address, post: Post, new_key: str) -> bool:
    """Put a post in the place of one that still waits in this chat's queue. False if none does."""
    for row in tx.find(outbox, key=key):
        unsent = row.state == "pending" and row.ref is None and not row.parts_sent
        here = Address.model_validate(row) == chats.resolve(tx, address)
        if unsent and here and not Post.model_validate(row.post).merged:
            tx.update(outbox, row.id, key=new_key, actions={})
            _rewrite(tx, tx.get(outbox, row.id), post)
            return True
    return False


def message_of(tx: Tx, row: Any) -> list[Any]:
    """List the rows that make up this row's message: itself, or the reports merged with it."""
    merged = (row.post or {}).get("merged")
    return [found for each in merged if (found := tx.get(outbox, each))] if merged else [row]


def find(tx: Tx, key: str) -> Post | None:
    """Get the message with this key as it now looks, if there is one."""
    row = tx.one(outbox.select().where(outbox.c.key == key, outbox.c.post.is_not(None)))
    return Post.model_validate(row.post) if row else None


def sent_as(tx: Tx, key: str, ref: str) -> Post | None:
    """Get the message with this key to which its platform gave this ref."""
    row = tx.one(outbox.select().where(outbox.c.key == key, outbox.c.ref == ref))
    return Post.model_validate(row.post) if row and row.post else None


def has_copy(tx: Tx, key: str, address: Address) -> bool:
    """Say whether a chat has been given the message with this key, in any of its threads."""
    chat = chats.resolve(tx, address).chat_key
    return any(Address.model_validate(row).chat_key == chat for row in tx.find(outbox, key=key))


def has_report(tx: Tx, address: Address) -> bool:
    """Say whether a job has reported or asked in this very thread, within the time that is kept."""
    c = outbox.c
    here = (c.channel == address.channel) & (c.chat == address.chat) & (c.thread == address.thread)
    by_job = c.key.startswith(REPORT_KEY) | c.key.startswith(JOB_CARD_KEY)
    return bool(
        tx.one(outbox.select().where(c.state.in_(("pending", "sent")), here, by_job).limit(1))
    )


def drawable(row: Any) -> Post:
    """Get a row's post, with the data filled in that its buttons send back."""
    post = Post.model_validate(row.post)
    data = {command: f"{row.id}:{token}" for token, command in row.actions.items()}
    buttons = tuple(tuple(b.but(data=data[b.command]) for b in line) for line in post.buttons)
    return post.but(buttons=buttons)


def set_failing(tx: Tx, channel: str, chat: str, failing: bool) -> None:
    """Record that sending to a chat has begun to fail, or that it works again."""
    since = state.get(tx, f"failing:{channel}", {})
    others = {other: moment for other, moment in since.items() if other != chat}
    state.put(tx, f"failing:{channel}", ({chat: tx.now} | since if failing else others) or None)


def forget_failing(tx: Tx, channel: str) -> None:
    state.put(tx, f"failing:{channel}", None)


def time_left(tx: Tx, key: str, channels: Container[str], timeout: float) -> float:
    """Give the seconds for which a card's deadline is put off, because a copy is still queued.

    Waiting for a turn or for a rate limit does not use up the timeout. Waiting for a chat that
    fails does, and so does waiting for a platform that is not among the running `channels`.
    """
    left = 0.0
    for row in tx.find(outbox, key=key):
        if row.state == "pending" and row.ref is None and row.channel in channels:
            since = state.get(tx, f"failing:{row.channel}", {}).get(row.chat, tx.now)
            end = min(since + timeout, row.created_at + MAX_QUEUED)
            # A time in the future was stored before the clock was set back.
            left = max(left, end - tx.now if since <= tx.now else 0)
    return left


def has_failed(tx: Tx, key: str) -> bool:
    """Say whether every copy of a message was refused."""
    return all(row.state == "failed" for row in tx.find(outbox, key=key))


def was_repeated(tx: Tx, key: str) -> bool:
    """Say whether a card was posted again, as by /pending. Only its first copies have an asker."""
    return not all(row.fallback for row in tx.find(outbox, key=key))


def pressed(tx: Tx, data: str) -> Pressed | None:
    """Look up a button's data. Data that the outbox did not issue gives None."""
    post_id, _, token = data.partition(":")
    known = post_id.isascii() and post_id.isdecimal() and len(post_id) < 16
    row = tx.get(outbox, int(post_id)) if known else None
    if not row or token not in row.actions:
        return None
    return Pressed(row.id, Address.model_validate(row), row.actions[token])


def get(tx: Tx, post_id: int) -> Post:
    return Post.model_validate(tx.get(outbox, post_id).post or {})


def shows(tx: Tx, post_id: int, command: str) -> bool:
    """Say whether a message still has the button for a command. A removed one can be pressed."""
    return any(button.command == command for line in get(tx, post_id).buttons for button in line)


def shelve(tx: Tx, channel: str) -> None:
    """Count a channel's queue as sent, for one whose reader finds the rows themselves."""
    tx.update(outbox, (outbox.c.state == "pending") & (outbox.c.channel == channel), state="sent")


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
