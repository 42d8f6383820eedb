"""Restarting the bot in place. Any process can ask for it, and the bot picks its moment."""

import asyncio
from contextlib import suppress

from sqlalchemy import select
from sqlalchemy.exc import OperationalError

from core.chat import outbox, under_way
from core.chat.address import Address
from core.chat.people import TERMINAL, Person
from core.errors import UserError
from core.operations import rights, settings
from core.runs import waits
from core.runtime import Runtime
from core.store import state
from core.store.db import Tx
from core.store.tables.agent import calls
from core.times import MINUTE

PATIENCE, CARDS_KEEP = MINUTE, 5 * MINUTE
ASKED = "Restarting. I'll say when I am back."
UNDER_WAY = "Sayso is restarting. Waiting cards stay open."
BACK = "✅ Sayso is back, with the saved settings."
BUSY = (
    "⚠️ Sayso did not restart, because a tool or a command is still at work and would be cut off. "
    "Let it finish, decide its card or /stop it. Then send /settings restart."
)
_KEY, _ENDED = "restart", "restart ended"
_STARTED = select(calls.c.id).where(~calls.c.settled, calls.c.state == "started")


def ask(tx: Tx, rt: Runtime, person: Person, address: Address) -> None:
    """Ask the bot to restart, unless it could not start again. This chat hears when it is back."""
    rights.require_owner(person)
    try:
        settings.check_next_start(rt)
    except UserError as error:
        raise UserError(f"Sayso would not start again, so it keeps running. {error}") from None
    asked = state.get(tx, _KEY, {"at": tx.now, "chats": []})
    state.put(tx, _KEY, asked | {"chats": sorted({*asked["chats"], str(address)})})


def news(tx: Tx) -> str:
    """Say that a restart is under way, or how one has just ended."""
    words, at = state.get(tx, _ENDED, ("", 0))
    return UNDER_WAY if state.get(tx, _KEY) else words if abs(tx.now - at) < MINUTE else ""


async def until_due(rt: Runtime) -> None:
    """Say that the last restart is over. Return when another is asked for and cuts nothing off."""
    await rt.store.run(_answer, BACK)
    tick = asyncio.Event()
    with rt.store.listening("poll", lambda _: tick.set()):
        while True:
            await tick.wait()
            tick.clear()
            with suppress(OperationalError):  # The bot reports the database's trouble itself.
                if await rt.store.run_light(_is_due, rt):
                    return


def _is_due(tx: Tx, rt: Runtime) -> bool:
    if not (asked := state.get(tx, _KEY)):
        return False
    waited = abs(tx.now - asked["at"])
    # The card of a request from an MCP server lives only as long as the call that raised it.
    slow = any(one.address.channel != TERMINAL for one in under_way.load(tx).values())
    if slow or tx.one(_STARTED):
        if waited > PATIENCE:
            _answer(tx, BUSY)
        return False
    if waited < 1:  # The reply that announces it is on its way.
        return False
    for wait in waits.still_open(tx):
        if wait.card and wait.deadline and wait.deadline < tx.now + CARDS_KEEP:
            waits.change(tx, wait.id, deadline=tx.now + CARDS_KEEP)
    return True


def _answer(tx: Tx, words: str) -> None:
    if asked := state.get(tx, _KEY):
        for chat in asked["chats"]:
            outbox.put(tx, Address.parse(chat), words)
        state.put(tx, _KEY, None)
        state.put(tx, _ENDED, (words, tx.now))
