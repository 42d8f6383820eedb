"""Small named values that need no table of their own."""

from typing import Any

from core.store.db import Tx
from core.store.tables.chat import state


def get(tx: Tx, key: str, default: Any = None) -> Any:
    row = tx.get(state, key)
    return row.value if row else default


def put(tx: Tx, key: str, value: object) -> None:
    """Store JSON data. None removes the value."""
    if value is None:
        tx.delete(state, key)
    else:
        tx.upsert(state, key, value=value)
