"""Each day's bookings, added up by model, job and person.

The clean-up stores this for the days that are over, so that a long period is quick to read. A day
that has changed since is read from its bookings again.
"""

from collections.abc import Collection, Sequence
from typing import Any

from sqlalchemy import CompoundSelect, Select, case, func, literal, select, union_all

from core.models.spend.days import AUTOMATION, day_of
from core.settings import Settings
from core.store.db import Tx
from core.store.tables.spend import spend, spend_days, spend_splits

VIEWS = ("model", "job", "person")
_TOKENS = spend.c.input + spend.c.output
SUMS = (
    func.sum(_TOKENS).label("tokens"),
    func.sum(spend.c.usd).label("usd"),
    func.sum(case((spend.c.usd.is_(None), _TOKENS), else_=0)).label("unpriced"),
    func.sum(case((spend.c.assumed, _TOKENS), else_=0)).label("assumed"),
    func.sum(case((spend.c.estimated, 1), else_=0)).label("estimated"),
)


def of_days(tx: Tx, first: str, last: str) -> Sequence[Any]:
    """Sum up these days by `view` and `part`. The view `day` is added to VIEWS.

    A part may come twice, once from what is stored and once from the bookings.
    """
    d = spend_days.c
    days = tx.all(select(d.day, d.last_id).where(d.day >= first, d.day <= last))
    stored = spend_splits.c.day.in_([row.day for row in days if row.last_id is not None])
    fresh = _split([row.day for row in days if row.last_id is None]).cte()
    queries = []
    for source in (spend_splits, fresh):
        c, sums = source.c, _added(source)
        sums = sums.where(stored) if source is spend_splits else sums
        queries.append(sums.add_columns(c.view, c.part).group_by(c.view, c.part))
        by_day = sums.add_columns(literal("day").label("view"), c.day.label("part"))
        queries.append(by_day.where(c.view == VIEWS[0]).group_by(c.day))
    return tx.all(union_all(*queries))


def since(tx: Tx, after: int, first_day: str) -> Any:
    """Sum up the bookings after an id, from a day on."""
    d = spend_days.c
    reached = (d.day >= first_day) & (d.last_id.is_(None) | (d.last_id > after))
    days = tx.all(select(d.day, d.last_id.is_not(None) & (d.first_id > after)).where(reached))
    whole, others = ([day for day, flag in days if bool(flag) == kind] for kind in (True, False))
    stored = _added(spend_splits).where(
        spend_splits.c.view == VIEWS[0], spend_splits.c.day.in_(whole)
    )
    fresh = select(*SUMS).where(spend.c.day.in_(others), spend.c.id > after)
    return tx.one(_added(union_all(stored, fresh).subquery()))


def sweep(settings: Settings, tx: Tx) -> None:
    """Store the splits of each day that is over and has none, or has changed."""
    d = spend_days.c
    wanted = d.last_id.is_(None) & (d.day < day_of(tx.now, settings))
    for day in tx.scalars(select(d.day).where(wanted)):
        tx.delete(spend_splits, spend_splits.c.day == day)
        rows = _split([day])
        tx.connection.execute(spend_splits.insert().from_select(rows.selected_columns.keys(), rows))
        ids = select(func.min(spend.c.id), func.max(spend.c.id)).where(spend.c.day == day)
        first, last = tx.one(ids)
        tx.update(spend_days, day, first_id=first or 0, last_id=last or 0)


def _split(days: Collection[str]) -> CompoundSelect[Any]:
    """Select the rows of `spend_splits` for these days. The bookings are read once."""
    keys = spend.c["day", "model", "family", "person"]
    cells = select(*keys, *SUMS).where(spend.c.day.in_(days)).group_by(*keys).cte()
    c = cells.c
    parts = (c.model, case((c.family.startswith(AUTOMATION), c.family), else_=""), c.person)
    return union_all(
        *(
            _added(cells)
            .add_columns(c.day, literal(view).label("view"), part.label("part"))
            .group_by(c.day, "part")
            for view, part in zip(VIEWS, parts, strict=True)
        )
    )


def _added(source: Any) -> Select[Any]:
    return select(*(func.sum(source.c[one.name]).label(one.name) for one in SUMS))
