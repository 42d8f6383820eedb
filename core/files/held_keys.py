"""Keys that were entered in the console, and wait to be confirmed.

Each is a file in the home, which no tool reaches. The database and the card know only its ticket.
A key is masked only once it is confirmed. Otherwise a stolen session could have any word, such as
a tool's name, replaced in every rule and record that is stored.
"""

import secrets
from contextlib import suppress
from pathlib import Path

from core.errors import UserError
from core.runtime import Runtime
from core.secrets import save_privately
from core.store import state
from core.store.db import Tx

MAX_HELD = 20
_KEY, _FOLDER = "held keys", "held-keys"


def tickets(tx: Tx) -> dict[str, float]:
    """Give each ticket with the time since which its key is held."""
    return dict(state.get(tx, _KEY, {}))


def hold(tx: Tx, rt: Runtime, key: str) -> str:
    """Keep a key, and give its ticket."""
    if len(held := tickets(tx)) >= MAX_HELD:
        raise UserError("Too many keys wait to be confirmed. Decide some of them first.")
    path = _path(rt, ticket := secrets.token_hex(8))
    path.parent.mkdir(mode=0o700, exist_ok=True)
    save_privately(path, key)
    state.put(tx, _KEY, held | {ticket: tx.now})
    return ticket


def read(tx: Tx, rt: Runtime, ticket: str) -> str:
    """Give a ticket's key. Empty if it is gone."""
    with suppress(FileNotFoundError):
        if ticket in tickets(tx):
            return _path(rt, ticket).read_text()
    return ""


def drop(tx: Tx, rt: Runtime, ticket: str) -> None:
    _path(rt, ticket).unlink(missing_ok=True)
    state.put(tx, _KEY, {one: at for one, at in tickets(tx).items() if one != ticket} or None)


def _path(rt: Runtime, ticket: str) -> Path:
    return rt.home / _FOLDER / ticket
