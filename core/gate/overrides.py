"""The owners' standing choices for tools. No tool can change them."""

from core.gate.policy import Override
from core.store.db import Tx
from core.store.tables.gate import overrides


def load(tx: Tx) -> dict[str, Override]:
    return {row.pattern: row.value for row in tx.all(overrides.select())}


def put(tx: Tx, pattern: str, value: Override | None) -> None:
    """None goes back to the default."""
    if value:
        tx.upsert(overrides, pattern, value=value)
    else:
        tx.delete(overrides, pattern)
