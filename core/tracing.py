"""Which run a line of the log belongs to."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

log = logging.getLogger(__name__)

_RUN = ContextVar[int | None]("run", default=None)


def note(run_id: int, message: str, *values: object) -> None:
    """A step of a run. Never what was said, and never a call's arguments or result."""
    log.info(message, *values, extra={"run": run_id})


@contextmanager
def within(run_id: int | None) -> Iterator[None]:
    """Whatever is logged in the block, also by a library, belongs to this run."""
    token = _RUN.set(run_id)
    try:
        yield
    finally:
        _RUN.reset(token)


def run_of(record: logging.LogRecord) -> int | None:
    return getattr(record, "run", None) or _RUN.get()
