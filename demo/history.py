"""Playing the sample week through Sayso itself, on a clock that is set back and jumps ahead."""

import asyncio
import secrets
import shutil
import time
from datetime import datetime, timedelta
from unittest import mock

from sqlalchemy import bindparam, select

from bot.app import App
from bot.console.channel import ConsoleChannel
from bot.delivery.courier import Courier
from core.agent.engine import Engine
from core.chat import console_sessions, ids
from core.chat.address import Address
from core.chat.channel import Incoming
from core.gate import approvals
from core.runs import waits
from core.runs.hooks import Hooks
from core.runtime import CODE
from core.settings import TIMEZONE
from core.store.db import Tx
from core.store.tables.agent import conversations
from core.store.tables.chat import outbox
from core.store.tables.jobs import jobs
from core.times import DAY, HOUR, MINUTE
from demo import papers, standins, story
from jobs import scheduler
from jobs.stored import Job

PATIENCE = 120
EXAMPLES = [
    "agents/researcher.yaml",
    "skills/meeting-notes/SKILL.md",
    "skills/meeting-notes/template.md",
]
_NEXT_JOB = select(jobs).where(jobs.c.next_at <= bindparam("by")).order_by(jobs.c.next_at).limit(1)
_BUSY = select(
    conversations.select().where(conversations.c.wake_at.is_not(None)).exists()
    | outbox.select().where(outbox.c.state.in_(["pending", "live"])).exists()
)


async def make(app: App, model: standins.Model) -> None:
    rt, real = app.rt, time.time
    await asyncio.to_thread(_write_files, app)
    rt.shared(Hooks).workers.clear()  # The scheduler sleeps by the real clock.
    week = Week(app, model)
    model.clock = -8 * DAY
    with mock.patch.object(time, "time", lambda: real() + model.clock):
        async with app.opened(), asyncio.TaskGroup() as group:
            channels = (standins.Phone(), rt.shared(ConsoleChannel))
            rt.channels |= {channel.name: channel for channel in channels}
            work = [Engine(rt).run(), *(Courier(rt, channel).run() for channel in channels)]
            tasks = [group.create_task(one) for one in work]
            await week.play()
            for task in tasks:
                task.cancel()


def _write_files(app: App) -> None:
    for name, text in papers.FILES.items():
        (file := app.rt.home / name).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
    for name in EXAMPLES:
        (file := app.rt.home / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(CODE / "examples" / name, file)


class Week:
    def __init__(self, app: App, model: standins.Model) -> None:
        self._app, self._rt, self._model = app, app.rt, model
        self._now = datetime.now(app.rt.settings[TIMEZONE])
        self._job_cards = dict(story.JOB_CARDS)

    async def play(self) -> None:
        for turn in sorted(story.turns(), key=self._time_of):
            await self._wait_until(self._time_of(turn))
            if ids.is_console(turn.who):
                await self._rt.store.run(self._link_console)
            if turn.is_new:
                await self._say("/new", turn.who)
            await self._say(turn.said, turn.who)
            await self._decide(turn.press)
        await self._wait_until(self._now.timestamp() - MINUTE)

    def _time_of(self, turn: story.Turn) -> float:
        if turn.days_ago:
            day = self._now - timedelta(days=turn.days_ago)
            at = day.replace(hour=turn.hour, minute=turn.minute).timestamp()
            return min(at, self._now.timestamp() - 4 * HOUR)
        return self._now.timestamp() - turn.hour * HOUR - turn.minute * MINUTE

    async def _wait_until(self, moment: float) -> None:
        """Run each job that falls due on the way, as the scheduler would."""
        store = self._rt.store
        while job := await store.run_light(_next_job, moment):
            self._model.clock += max((job.next_at or 0) - time.time(), 0) + 0.01
            await store.run(scheduler.claim, self._rt, [job.id])
            await self._settle()
            await self._decide(self._job_cards.pop(job.name, ""))
        self._model.clock += max(moment - time.time(), 0)

    async def _say(self, text: str, who: str) -> None:
        name = "a colleague" if who == story.MEMBER else "the owner"
        key = secrets.token_hex(12)
        await self._app.desk.receive(Incoming(key, Address.parse(who), who, name, text))
        await self._settle()

    async def _decide(self, command: str) -> None:
        """Answer the cards that have just come, a moment later, until no more follow."""
        while command and (codes := await self._rt.store.run_light(_new_cards)):
            self._model.clock += 40
            await self._say(f"/{command.format(' '.join(codes))}", story.OWNER)

    async def _settle(self) -> None:
        async with asyncio.timeout(PATIENCE):
            while await self._rt.store.run_light(Tx.scalar, _BUSY):  # noqa: ASYNC110
                await asyncio.sleep(0.01)

    def _link_console(self, tx: Tx) -> None:
        """Give the owner their identity in the console, as signing in does, but no session."""
        console_sessions.begin(tx, self._rt.settings, story.OWNER, "", "")
        console_sessions.save(tx, [])


def _next_job(tx: Tx, by: float) -> Job | None:
    row = tx.connection.execute(_NEXT_JOB, {"by": by}).first()
    return Job.model_validate(row) if row else None


def _new_cards(tx: Tx) -> list[str]:
    found = waits.still_open(tx, kind=approvals.KIND)
    return [wait.code for wait in found if wait.created_at > tx.now - 30]
