"""Sums of the bookings, and each day's running totals.

There are three measures: `usd`, `tokens`, and `weighed`, which is tokens with cached ones counted
by their price.
"""

from datetime import datetime
from typing import Any

from sqlalchemy import bindparam, func, select

from core.settings import TIMEZONE, Settings
from core.store.db import Tx
from core.store.tables.spend import spend, spend_days, spend_splits
from core.times import DAY

KEEP_DAYS = 400
AUTOMATION = "job:"  # How the family of an automation's runs begins.
MEASURES = {
    "tokens": spend.c.input + spend.c.output,
    "weighed": spend.c.weighed,
    "usd": spend.c.usd,
}
SUMS = select(*(func.coalesce(func.sum(c), 0).label(name) for name, c in MEASURES.items()))
_TOTALS = [f"{part}{name}" for name in MEASURES for part in ("", "chat_")]
# Built once, since it runs twice for every call.
_ADD = (
    spend_days.update()
    .where(spend_days.c.day == bindparam("which"))
    .values({name: spend_days.c[name] + bindparam(f"more_{name}") for name in _TOTALS})
    .values(last_id=None)
    .returning(spend_days)
)


def day_of(moment: float, settings: Settings) -> str:
    return datetime.fromtimestamp(moment, settings[TIMEZONE]).date().isoformat()


def today(tx: Tx, settings: Settings) -> Any:
    """Return the row of today's totals, creating it if needed."""
    return totals(tx, day_of(tx.now, settings))


def totals(tx: Tx, day: str) -> Any:
    return tx.get(spend_days, day) or tx.get(spend_days, tx.insert(spend_days, day=day))


def add(tx: Tx, day: str, automated: bool, amounts: dict[str, float]) -> Any:
    """Change a day's totals, and return its row."""
    values = {f"more_{unit}": n for unit, n in amounts.items()}
    values |= {f"more_chat_{unit}": 0 if automated else n for unit, n in amounts.items()}
    return tx.connection.execute(_ADD, {"which": day, **values}).one()


def sweep(settings: Settings, tx: Tx) -> None:
    for table in (spend, spend_days, spend_splits):
        tx.delete(table, table.c.day < day_of(tx.now - KEEP_DAYS * DAY, settings))
