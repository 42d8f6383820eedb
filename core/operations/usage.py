"""A period's use of models, split in every way at once, for an owner's charts."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta

from core.chat import people
from core.chat.people import Person
from core.errors import UserError
from core.memory import privacy
from core.models.spend import KEEP_DAYS, day_of, splits
from core.operations import rights
from core.operations.spend import MAX_PARTS, Part, Total
from core.runtime import Runtime
from core.store.db import Tx
from core.store.tables.chat import people as people_rows
from core.store.tables.spend import spend_days

NOTHING = Total(tokens=None, usd=None, unpriced=None, assumed=None, estimated=None)
OTHERS = "*"  # The key of the part that holds all beyond MAX_PARTS.


@dataclass(frozen=True)
class Overview:
    """Each split adds up to `total`. Days are in order, and other parts come dearest first."""

    total: Total
    days: list[Part]
    models: list[Part]
    jobs: list[Part]  # By family, with no names. What no job asked for has the key "".
    people: list[Part]


def by_day(tx: Tx, rt: Runtime, person: Person, days: int) -> list[Part]:
    """Give the latest days' running totals, which are quick to read but say nothing of prices."""
    rights.require_owner(person)
    wanted = _days(tx, rt, days)
    rows = tx.all(spend_days.select().where(spend_days.c.day.in_(wanted)))
    found = {row.day: NOTHING.but(tokens=row.tokens, usd=row.usd) for row in rows}
    return [Part(day, day, found.get(day, NOTHING)) for day in wanted]


def overview(tx: Tx, rt: Runtime, person: Person, days: int) -> Overview:
    """Split the last `days`, today included."""
    rights.require_owner(person)
    wanted, totals = _days(tx, rt, days), defaultdict[tuple[str, str], list[Total]](list)
    for row in splits.of_days(tx, wanted[0], wanted[-1]):
        linked = tx.get(people_rows, row.part) if row.view == "person" else None
        totals[row.view, linked.person if linked else row.part].append(Total.model_validate(row))
    found = defaultdict[str, list[Part]](list)
    for (view, key), some in sorted(totals.items()):
        found[view].append(Part(key, key, _added(some)))
    used = {part.key: part for part in found["day"]}
    return Overview(
        total=_added([part.total for part in found["model"]]),
        days=[used.get(day) or Part(day, day, NOTHING) for day in wanted],
        models=_dearest(found["model"]),
        jobs=_dearest(found["job"]),
        people=[_named(tx, rt, part) for part in _dearest(found["person"])],
    )


def _days(tx: Tx, rt: Runtime, days: int) -> list[str]:
    if not 0 < days <= KEEP_DAYS:
        raise UserError(f"Choose from 1 to {KEEP_DAYS} days. Records of use are kept that long.")
    today = date.fromisoformat(day_of(tx.now, rt.settings))
    return [str(today - timedelta(back)) for back in reversed(range(days))]


def _dearest(parts: list[Part]) -> list[Part]:
    parts = sorted(parts, key=lambda one: (one.total.usd or 0, one.total.tokens), reverse=True)
    rest = [part.total for part in parts[MAX_PARTS:]]
    return parts[:MAX_PARTS] + [Part(OTHERS, f"{len(rest):,} more", _added(rest))] * bool(rest)


def _added(totals: Sequence[Total]) -> Total:
    def add(name: str) -> float | None:
        known = [n for total in totals if (n := getattr(total, name)) is not None]
        return sum(known) if known else None

    return Total.model_validate({name: add(name) for name in Total.model_fields})


def _named(tx: Tx, rt: Runtime, part: Part) -> Part:
    if privacy.is_person(part.key):
        return Part(part.key, people.find(tx, rt.settings, part.key).name, part.total)
    return part if part.key == OTHERS else Part(part.key, "No one in particular", part.total)
