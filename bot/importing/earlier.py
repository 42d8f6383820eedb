"""What earlier imports brought, so that nothing comes back unasked."""

from collections.abc import Iterable

from bot.importing.old_bot import OldBot
from core.store import state
from core.store.db import Tx

REMOVED = "was removed since an earlier import, and stays removed."


def names(tx: Tx, old: OldBot, kind: str) -> set[str]:
    return set(state.get(tx, f"imported {old.title} {kind}", ()))


def remember(tx: Tx, old: OldBot, kind: str, added: Iterable[str]) -> None:
    state.put(tx, f"imported {old.title} {kind}", sorted({*names(tx, old, kind), *added}))
