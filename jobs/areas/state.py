"""What is stored about an area."""

from typing import Literal

from pydantic import Field

from core.errors import UserError
from core.memory.wiki import pages
from core.memory.wiki.pages import Page
from core.records import Record
from core.store.db import Tx
from core.store.tables import wiki
from core.store.tables.areas import areas, asks
from core.text import one_line
from core.types.input import Input

FOLDER = "areas"


class Item(Input):
    text: str = Field(min_length=1, max_length=300)
    state: Literal["open", "waiting", "done"] = "open"

    @property
    def line(self) -> str:
        box, waits = "x" if self.state == "done" else " ", " (waiting)" * (self.state == "waiting")
        return f"- [{box}] {one_line(self.text, 300)}{waits}"


class Area(Record):
    id: int
    key: str
    job_id: int
    page_id: int
    items: list[Item]
    report: str
    outside: str | None
    checked_at: float
    gap: float


class Ask(Record):
    id: int
    area_id: int
    text: str
    answer: str | None


def get(tx: Tx, area_id: int | None) -> Area:
    if not (row := tx.get(areas, area_id or 0)):
        raise UserError("That area has been deleted.")
    return Area.model_validate(row)


def page_of(tx: Tx, area: Area) -> Page:
    """Find the area's wiki page, even if it was moved, or erased and written again."""
    path, kept = f"{FOLDER}/{area.key}", tx.get(wiki.pages, area.page_id)
    page = Page.model_validate(kept) if kept else pages.find(tx, path)
    if not page:
        raise UserError(f"Its wiki page is gone. Create {path} again, or delete the area.")
    if page.archived:
        raise UserError(f"Its wiki page {page.path} is archived. Restore it, or delete the area.")
    return page


def asks_of(tx: Tx, area: Area) -> list[Ask]:
    rows = tx.all(asks.select().where(asks.c.area_id == area.id).order_by(asks.c.id))
    return [Ask.model_validate(row) for row in rows]


def open_asks(tx: Tx, area: Area) -> list[Ask]:
    return [ask for ask in asks_of(tx, area) if ask.answer is None]


def erase(tx: Tx, job_id: int) -> None:
    """Delete the area that this job looks after, with its asks. Its page and its facts stay."""
    if area := tx.one(areas.select().where(areas.c.job_id == job_id)):
        tx.delete(asks, asks.c.area_id == area.id)
        tx.delete(areas, area.id)
