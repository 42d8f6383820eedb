"""Noticing what is due, and claiming it. The claim and the start commit together."""

import asyncio
import importlib
import itertools
import logging
import time
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import func, select
from sqlalchemy.exc import OperationalError

from core.chat import people
from core.runs import conversations
from core.runtime import Runtime
from core.store.db import Tx
from core.store.tables.jobs import jobs
from core.text import count
from core.times import DAY
from jobs import delivery, history, runner, stored
from jobs.events import triggers
from jobs.stored import Job

log = logging.getLogger(__name__)

BATCH = 20  # In one transaction, so that messages are not kept waiting.
CATCH_UP = DAY
SOON = 30
MAX_COUNTED = 1000
BUSY_RETRY = 5
_EARLIEST = select(func.min(jobs.c.next_at))


class Scheduler:
    """The heartbeat finds what other processes and clock steps have changed. APScheduler holds
    only the next due time, to be exact between beats."""

    def __init__(self, rt: Runtime) -> None:
        self._rt = rt
        self._look = asyncio.Event()
        self._timer: Any = None
        self._set_for: float | None = None

    async def run(self) -> None:
        store = self._rt.store
        with store.listening("poll", self._wake), store.listening(stored.CHANGED, self._wake):
            try:
                while True:
                    self._look.clear()
                    await self._tick()
                    await self._look.wait()
            finally:
                if self._timer:
                    self._timer.shutdown(wait=False)

    def _wake(self, _: object = None) -> None:
        self._look.set()

    async def _ring(self) -> None:
        self._set_for = None
        self._wake()

    async def _tick(self) -> None:
        try:
            earliest = await self._rt.store.run(start_due, self._rt)
            if earliest and earliest != self._set_for and 0 < earliest - time.time() < SOON:
                await self._set_timer(earliest)
            elif earliest and earliest <= time.time():
                self._wake()
        except OperationalError as error:
            self._rt.health.down("Database", str(error.orig))
        except Exception:
            log.exception("Looking for due jobs failed")

    async def _set_timer(self, moment: float) -> None:
        if not self._timer:
            module = await asyncio.to_thread(_load_timer)
            self._timer = module.AsyncIOScheduler(timezone=UTC)
            self._timer.start()
        self._set_for = moment
        self._timer.add_job(
            self._ring,
            importlib.import_module("apscheduler.triggers.date").DateTrigger(
                datetime.fromtimestamp(moment, UTC), UTC
            ),
            id="next",
            replace_existing=True,
            misfire_grace_time=None,
        )


def _load_timer() -> Any:
    logging.getLogger("apscheduler").setLevel(logging.WARNING)
    return importlib.import_module("apscheduler.schedulers.asyncio")


def start_due(tx: Tx, rt: Runtime) -> float | None:
    """Start a batch of what is due, and return the next due time."""
    earliest = _earliest(tx)
    if earliest is None or earliest > tx.now:
        return earliest
    due = jobs.select().where(jobs.c.next_at <= tx.now).order_by(jobs.c.next_at).limit(BATCH)
    for row in tx.all(due):
        try:
            with tx.attempt():
                _claim(tx, rt, Job.model_validate(row))
        except OperationalError:
            raise
        except Exception as error:
            log.exception("Job %s could not be started", row.id)
            why = f"after a fault in Sayso ({type(error).__name__})"
            tx.update(jobs, row.id, state="paused", why=why, next_at=None)
            words = f"⏸ The job “{row.key}” is paused {why}. The log has the details."
            people.tell_owners(tx, rt.settings, words)
    return _earliest(tx)


def _earliest(tx: Tx) -> float | None:
    earliest: float | None = tx.scalar(_EARLIEST)
    return earliest


def _claim(tx: Tx, rt: Runtime, job: Job) -> None:
    plan, chat = job.plan, job.plan.conversation_id
    if not people.find(tx, rt.settings, plan.spec.person, plan.spec.address).role:
        stored.pause(tx, job, f"because {plan.spec.person} no longer has access")
        words = f"⏸ “{job.name}” is paused, because {plan.spec.person} no longer has access."
        delivery.tell(tx, rt, job, words, "delete")
    elif chat and not conversations.get(tx, chat).current:
        stored.finish(tx, job, "Its conversation ended")
        delivery.tell(tx, rt, job, f"The {plan.kind} “{job.name}” ended with its conversation.")
    elif (busy := runner.is_busy(tx, job)) and not plan.schedule.repeats:
        stored.change(tx, job, next_at=tx.now + BUSY_RETRY)
    elif plan.definition.trigger:
        triggers.fire(tx, rt, job)
    else:
        _on_the_clock(tx, rt, job, busy)


def _on_the_clock(tx: Tx, rt: Runtime, job: Job, busy: bool) -> None:
    schedule, first = job.plan.schedule, job.next_at or tx.now
    latest = schedule.latest(first, tx.now)
    always = job.plan.kind in ("reminder", "notice") and not schedule.repeats
    runs_now = always or tx.now - latest <= CATCH_UP
    job = stored.change(tx, job, next_at=schedule.after(tx.now))
    if first < latest or not runs_now:
        _record_missed(tx, rt, job, first, latest if runs_now else None)
    if runs_now and not history.was_claimed(tx, job.id, latest):
        if busy:
            skipped = history.add(tx, job.id, "schedule", latest, "skipped")
            history.skip(tx, skipped, "The run before was still going")
        else:
            runner.start(tx, rt, job, "schedule", latest)
            job = job.but(started=job.started + 1)
    if job.next_at is None or job.started == job.plan.max_runs:
        stored.finish(tx, job)


def _record_missed(tx: Tx, rt: Runtime, job: Job, first: float, caught_up: float | None) -> None:
    schedule = job.plan.schedule
    later = itertools.islice(schedule.times(first, tx.now), MAX_COUNTED)
    missed = min(1 + sum(due != caught_up for due in later), MAX_COUNTED)
    history.add(tx, job.id, "schedule", first, "missed", times=missed, detail="Sayso was down")
    if tx.now - first > CATCH_UP:
        runs = count(missed, "run") + (" or more" if missed == MAX_COUNTED else "")
        words = f"⚠️ “{job.name}” missed {runs} while Sayso was down"
        words += f", {'from' if missed > 1 else 'on'} {schedule.show(first, tx.now)}."
        if caught_up:
            delivery.tell(tx, rt, job, f"{words} The latest one runs now.")
        else:
            delivery.tell(tx, rt, job, words, "run")
