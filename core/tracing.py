"""Which run a line of the log belongs to."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial

log = logging.getLogger(__name__)

_RUN = ContextVar[int | None]("run", default=None)
_HELD = ContextVar[list[Callable[[], None]] | None]("held", default=None)


def note(run_id: int, message: str, *values: object) -> None:
    """Log a step of a run. Never pass what was said, or a call's arguments or result."""
    write = partial(log.info, message, *values, extra={"run": run_id})
    if (held := _HELD.get()) is None:
        write()
    else:
        held.append(write)


@contextmanager
def logged_on_success() -> Iterator[None]:
    """Log the block's notes only if it ends without an error. A failed transaction took no step."""
    token = _HELD.set(held := list[Callable[[], None]]())
    try:
        yield
    finally:
        _HELD.reset(token)
    for write in held:
        write()


@contextmanager
def within(run_id: int | None) -> Iterator[None]:
    """Tag whatever is logged in the block with this run, even what a library logs."""
    token = _RUN.set(run_id)
    try:
        yield
    finally:
        _RUN.reset(token)


def run_of(record: logging.LogRecord) -> int | None:
    return getattr(record, "run", None) or _RUN.get()
