"""The trigger that fires before a calendar event. Looking costs no model call."""

import asyncio
import logging
import time
from datetime import UTC, datetime

from core.chat import people
from core.gate import overrides
from core.gate.policy import Rights
from core.runtime import Runtime
from core.store.db import Tx
from core.times import MINUTE, parse_duration
from core.tools.results import ToolError
from core.toolsets.calendar import words
from core.toolsets.calendar.changes import SOURCE
from core.toolsets.calendar.diary import Diary, is_own
from core.toolsets.calendar.events import Event, Found, moment
from jobs import book, delivery, sources, triggers
from jobs.book import Job
from jobs.definition import Trigger
from jobs.history import Text

log = logging.getLogger(__name__)

EVERY, RETRY = 5 * MINUTE, MINUTE
GRACE = 5 * MINUTE  # How long after its start an event that was missed is still worth a run.
TELL_AFTER = 30 * MINUTE


class Lookout:
    """It looks again at the very time, so that an event that moved or went does not fire."""

    def __init__(self, rt: Runtime) -> None:
        self._rt = rt
        self._wake = asyncio.Event()
        self._due = 0.0
        self._asked: list[tuple[int, Trigger]] = []
        self._failing_since: dict[int, float] = {}  # By job. Infinite once its maker was told.

    async def run(self) -> None:
        store = self._rt.store
        with (
            store.listening("poll", self._on_poll),
            store.listening(book.CHANGED, lambda _: self._wake.set()),
        ):
            while True:
                self._wake.clear()
                try:
                    await self._round()
                except Exception:
                    log.exception("Looking for calendar events failed")
                    self._due = time.time() + RETRY
                await self._wake.wait()

    def _is_due(self) -> bool:
        """Also when the clock was set back."""
        return not self._due - EVERY <= time.time() < self._due

    def _on_poll(self, _: object) -> None:
        if self._is_due():
            self._wake.set()

    async def _round(self) -> None:
        listeners = await self._rt.store.run_light(self._listeners)
        before, self._asked = self._asked, [(job.id, trigger) for job, trigger in listeners]
        if self._asked == before and not self._is_due():
            return
        now, found = time.time(), dict[str, Found]()
        self._due = now + EVERY
        if not listeners:
            return
        lead = max(parse_duration(trigger.before) for _, trigger in listeners)
        start, end = (datetime.fromtimestamp(t, UTC) for t in (now - GRACE, now + lead + EVERY))
        diary = Diary(self._rt, listeners[0][0].plan.schedule.zone)
        for account in {trigger.account for _, trigger in listeners}:
            try:
                found[account] = await diary.between(start, end, is_own, account)
            except ToolError as error:
                found[account] = Found(gaps=[error.message])
        if gaps := [gap for one in found.values() for gap in one.gaps]:
            self._rt.health.down("Calendar", gaps[0])
            self._due = now + RETRY
        else:
            self._rt.health.up("Calendar")
        await self._rt.store.run(self._offer, found, now)

    def _listeners(self, tx: Tx) -> list[tuple[Job, Trigger]]:
        def may_read(job: Job, trigger: Trigger) -> bool:
            maker = people.find(tx, self._rt.settings, job.plan.spec.person, job.plan.spec.address)
            rights = Rights(maker.role, maker.widened, (), overrides.load(tx))
            return not sources.barred(self._rt, trigger, rights)

        return [each for each in triggers.listening(tx, sources.CALENDAR_WATCH) if may_read(*each)]

    def _offer(self, tx: Tx, found: dict[str, Found], looked_at: float) -> None:
        for job, trigger in self._listeners(tx):
            seen = found.get(trigger.account, Found())
            for event in seen.events:
                start = moment(event.start, UTC).timestamp()
                if start + GRACE < tx.now or not _fits(event, trigger):
                    continue
                if (due := start - parse_duration(trigger.before)) > looked_at:
                    self._due = min(self._due, due)
                else:
                    triggers.offer(tx, job, f"{event.ref} {start:.0f}", _news(event, job))
            self._report(tx, job, seen.gaps)

    def _report(self, tx: Tx, job: Job, gaps: list[str]) -> None:
        if not gaps:
            self._failing_since.pop(job.id, None)
        elif tx.now - self._failing_since.setdefault(job.id, tx.now) >= TELL_AFTER:
            delivery.tell(tx, self._rt, job, f"⚠️ “{job.name}” may be missing events. {gaps[0]}")
            self._failing_since[job.id] = float("inf")


def _fits(event: Event, trigger: Trigger) -> bool:
    titled = trigger.subject.casefold() in event.title.casefold()
    return titled and event.mentions(trigger.contains) and not (event.all_day or event.declined)


def _news(event: Event, job: Job) -> Text:
    shown = words.whole(event, job.plan.schedule.zone)
    return Text(text=f"[A calendar event is near. Ref: {event.ref}]\n{shown}", outside=SOURCE)
