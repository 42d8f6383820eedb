"""APScheduler, with a trigger that follows our rules. It is imported once a job is due soon."""

import logging
import sys
from collections.abc import Awaitable, Callable, Collection, Mapping
from datetime import UTC, datetime, timedelta

from apscheduler.executors.asyncio import AsyncIOExecutor  # type: ignore[import-untyped]
from apscheduler.schedulers.asyncio import AsyncIOScheduler  # type: ignore[import-untyped]
from apscheduler.triggers.base import BaseTrigger  # type: ignore[import-untyped]

from jobs.schedule import Schedule

_JOB_DEFAULTS = {
    "misfire_grace_time": None,  # However late it is, the claim decides whether it runs.
    "coalesce": True,
    "max_instances": sys.maxsize,  # A firing returns at once, and the claim prevents overlaps.
}


class ScheduleTrigger(BaseTrigger):  # type: ignore[misc]
    """Fires at `first`, and then on the schedule.

    `first` is the stored due time, which need not be on the schedule: it may be a retry, an event
    or a time that the job chose. APScheduler's own cron trigger numbers the weekdays from Monday,
    and fires twice when the clocks go back.
    """

    def __init__(self, first: float, schedule: Schedule) -> None:
        self._first, self._schedule = first, schedule

    def get_next_fire_time(
        self, previous_fire_time: datetime | None, now: datetime
    ) -> datetime | None:
        """Give the next time, passing over those that were missed: the claim accounts for them."""
        if previous_fire_time is None:
            return _rounded_up(self._first)
        due = self._schedule.after(max(previous_fire_time, now).timestamp())
        return None if due is None else _rounded_up(due)


class Timers:
    """A running APScheduler that calls `fire` with a job's id each time that the job is due."""

    def __init__(self, fire: Callable[[int], Awaitable[None]]) -> None:
        logging.getLogger("apscheduler").setLevel(logging.WARNING)  # Or it logs every update.
        self._fire = fire
        self._scheduler = AsyncIOScheduler(
            timezone=UTC, executors={"default": AsyncIOExecutor()}, job_defaults=_JOB_DEFAULTS
        )
        self._scheduler.start()

    def next_times(self) -> dict[int, float]:
        """Give the time at which each loaded job fires next, by the job's id."""
        return {int(job.id): job.next_run_time.timestamp() for job in self._scheduler.get_jobs()}

    def update(self, keep: Collection[int], load: Mapping[int, tuple[float, Schedule]]) -> None:
        """Drop the jobs that are not in `keep`, and add or replace those in `load`.

        APScheduler sleeps by elapsed time. Resuming makes it read the clock, which may have jumped.
        """
        self._scheduler.pause()
        try:
            for job in self._scheduler.get_jobs():
                if int(job.id) not in keep:
                    job.remove()
            for job_id, (first, schedule) in load.items():
                self._scheduler.add_job(
                    self._fire,
                    ScheduleTrigger(first, schedule),
                    args=[job_id],
                    id=f"{job_id:020}",  # Jobs that are due together fire in this text's order.
                    replace_existing=True,
                )
        finally:
            self._scheduler.resume()

    def close(self) -> None:
        # Shutting down takes a turn of the loop. A firing begun in it would be logged as an error.
        self._scheduler.pause()
        self._scheduler.shutdown(wait=False)


def _rounded_up(moment: float) -> datetime:
    """Convert to a datetime that is never early, since an early firing would claim nothing."""
    nearest = datetime.fromtimestamp(max(moment, 0), UTC)
    return nearest + timedelta(microseconds=nearest.timestamp() < moment)
