"""The stored record of something that a run waits for."""

from core.records import Json, Record


class Wait(Record):
    id: int
    code: str
    kind: str
    run_id: int
    card: str | None
    state: str  # open, expired, undelivered, withdrawn, or what its kind settles it with
    data: Json
    timeout: float | None
    delivered: bool
    deadline: float | None
    settled_by: str | None
    settled_in: str | None
    note: str
    created_at: float
    settled_at: float | None
