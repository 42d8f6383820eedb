"""Recording what became of an outgoing message."""

import logging
from typing import Any

from core.chat import chats, outbox
from core.chat.address import Address
from core.chat.posts import Post, note
from core.runs.hooks import Hooks, contained
from core.store.db import Tx
from core.store.tables.chat import outbox as rows
from core.text import one_line

log = logging.getLogger(__name__)


def part_sent(tx: Tx, row: Any, parts_sent: int) -> bool:
    """Record how many parts have been sent. Returns False if the message was changed meanwhile."""
    tx.update(rows, row.id, parts_sent=parts_sent)
    return bool(tx.get(rows, row.id).version == row.version)


def done(tx: Tx, hooks: Hooks, row: Any, ref: str | None) -> None:
    """Record that the chat shows this version. The row stays pending if there is a newer one."""
    sent = {"state": "sent"} if tx.find(rows, id=row.id, version=row.version) else {}
    tx.update(rows, row.id, ref=ref, parts_sent=0, **sent)
    if row.post is not None and row.ref is None:
        _run_hooks(tx, hooks, row, None)


def moved(tx: Tx, hooks: Hooks, row: Any, new_chat: str) -> None:
    """Record a group's new id. An unsent message follows it, and one that was sent fails."""
    chats.move(tx, Address.model_validate(row), new_chat)
    if row.ref is None and new_chat != row.chat:
        tx.update(rows, row.id, chat=new_chat)
    else:
        refused(tx, hooks, row, "it stayed behind when the group got a new id")


def refused(tx: Tx, hooks: Hooks, row: Any, cause: str) -> None:
    """Record that a message failed. If it was never shown, send it to its fallback chat, if any."""
    row, cause = tx.get(rows, row.id), one_line(cause, 300).rstrip(".")
    address = Address.model_validate(row)
    tx.update(rows, row.id, state="failed", error=cause)
    if row.ref is not None or row.post is None:
        log.warning("A message in %s could not be changed: %s", address, cause)
        return
    private = Address.parse(row.fallback) if row.fallback else address
    if private == address:
        log.warning("A message to %s was not delivered: %s", address, cause)
    else:
        log.warning("A message to %s goes to %s instead: %s", address, private, cause)
        where = one_line(chats.get(tx, address).title, 80) or address
        why = note(f"This was meant for {where}, but could not be delivered there: {cause}.")
        post = Post.model_validate(row.post)
        outbox.put(tx, private, post.but(blocks=(why, *post.blocks)), key=row.key)
    _run_hooks(tx, hooks, row, cause)


def crashed(tx: Tx, hooks: Hooks, row: Any, cause: str) -> None:
    """Record that a fault in Sayso stopped a message, and say so in its chat, which still works."""
    refused(tx, hooks, row, cause)
    # The notice has no fallback, so if it fails too, no further notice follows.
    if row.fallback and row.ref is None:
        outbox.put(tx, Address.model_validate(row), f"A message could not be shown: {cause}.")


def _run_hooks(tx: Tx, hooks: Hooks, row: Any, cause: str | None) -> None:
    for hook in hooks.delivered if row.key else ():
        contained(tx, hook, row.key, cause)
