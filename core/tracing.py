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
    """A step of a run. Never what was said, and never a call's arguments or result."""
    write = partial(log.info, message, *values, extra={"run": run_id})
    if (held := _HELD.get()) is None:
        write()
    else:
        held.append(write)


@contextmanager
def only_if_it_works() -> Iterator[None]:
    """Hold the block's notes until its end. A transaction that fails took no step."""
    token = _HELD.set(held := list[Callable[[], None]]())
    try:
        yield
    finally:
        _HELD.reset(token)
    for write in held:
        write()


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
