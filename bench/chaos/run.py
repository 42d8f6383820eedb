"""One shard: a fresh home, some kills, then calm until everything is settled."""

import asyncio
import math
import random
import shutil
import sys
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from bench import automations
from bench.chaos import checks
from bench.chaos.actors import Crowd, Mind
from bench.chaos.faults import FlakyModel, FlakySlack, FlakyTelegram, Weather
from bench.chaos.forking import ForkedBot
from jobs.definition import Definition
from tests.standins.process import Bot
from tests.world import OWNER, ROOT, ProcessWorld

ROUTINES, EVERY = 2, 8
DURING_START = 0.15
# A life has up to so many model requests, and ends at one of the next requests or ledger lines.
MAX_THOUGHTS, MAX_EVENTS = 7, 4
THOUGHTS_FOR_A_MESSAGE = 2.5
TICK, LULL = 0.02, 0.06


@dataclass(frozen=True)
class Plan:
    seed: int
    kills: int
    chats: int = 50
    fault_rate: float = 0.05
    patience: float = 60
    forked: bool = True


class Shard:
    def __init__(self, plan: Plan, folder: Path) -> None:
        # One stream for each purpose: the timing of one then does not shift the others' draws.
        kills, faults, model, people = (random.Random(f"{plan.seed}/{n}") for n in range(4))
        self.plan, self.chance, self.counts = plan, kills, Counter()
        self.evidence = checks.Evidence(first_due=int(time.time()) + 2, every=EVERY)
        self.weather = Weather(faults, plan.fault_rate, self._notice)
        self.world = world = ProcessWorld(folder)
        world.telegram, world.slack = FlakyTelegram(), FlakySlack()
        world.model = FlakyModel(Mind(model, self.evidence))
        for server in (world.telegram, world.slack, world.model):
            server.weather = self.weather
        self.crowd = Crowd(world, people, self.evidence, plan.chats)
        world.env = {
            "SAYSO_OWNERS": ",".join([f"telegram:{OWNER}", *self.crowd.owners]),
            "SAYSO_APPROVAL_TIMEOUT": "8h",
            "SAYSO_DAILY_TOKENS": "1000M",
        }
        self.ledger, self.log = world.workspace / "ledger", folder / "bot.log"
        self._events: list[str] = []
        self._stirred = asyncio.Event()
        self._start_seconds = 0.5
        self._credit = 5 * THOUGHTS_FOR_A_MESSAGE

    async def run(self) -> None:
        async with self.world as world:
            await self._furnish()
            env = {"PYTHONPATH": str(ROOT), "HOME": str(world.home.parent)} | world.env
            command = [sys.executable, "-m", "bot", "run"]
            launcher = ForkedBot if self.plan.forked else partial(Bot, command)
            world.bot = launcher(env, world.home.parent, self.log)
            for _ in range(self.plan.kills):
                await self._life()
            await self._calm()
        self._gather()
        self.counts += checks.tally(self.evidence)
        self.counts += {f"faults: {kind}": n for kind, n in self.weather.faults.items()}

    async def _furnish(self) -> None:
        self.ledger.touch()
        (tools := self.world.home / "tools").mkdir()
        shutil.copy(Path(__file__).with_name("ledger.py"), tools)
        routine = {
            "at": datetime.fromtimestamp(self.evidence.first_due, UTC).isoformat(),
            "every": f"{EVERY}s",
            "tool_scope": ["pay"],
            "preapproved": [{"tool": "pay", "any_args": True}],
        }
        names = [f"r{n}" for n in range(ROUTINES)]
        routines = [Definition(name=name, prompt=f"routine {name}", **routine) for name in names]
        await automations.store(self.world, routines)

    async def _life(self) -> None:
        world, chance = self.world, self.chance
        early, moment = chance.random() < DURING_START, chance.random()
        last, delay = chance.randint(1, MAX_EVENTS), chance.choice([0, 0.003, 0.01, 0.03])
        thoughts, hangs_up = chance.randint(0, MAX_THOUGHTS), chance.random() < 0.1
        # Slack gives up on an event after a while. Only the history has such a message.
        world.slack.losing_events = chance.random() < 0.3
        await self._write()
        world.slack.losing_events = False
        self._events.clear()
        await world.bot.start()
        started = time.monotonic()
        if early:
            await asyncio.sleep(moment * self._start_seconds)
            stage = "start-up"
        else:
            await self._until(lambda: self._events or world.slack.sockets[0], traffic=False)
            self._start_seconds = time.monotonic() - started
            await self._write()
            if hangs_up and world.slack.sockets[0]:
                self.weather.faults["Slack's socket closed"] += 1
                await world.slack.disconnect()
            await self._until(lambda: self._events.count("model") >= thoughts, traffic=True)
            self._events.clear()
            await self._until(lambda: len(self._events) >= last, traffic=True)
            await asyncio.sleep(delay * moment)
            stage = self._events[last - 1]
        self._expect_alive()
        await world.bot.kill()
        self.counts.update(["kills", f"kills at: {stage}"])

    async def _until(self, is_time: Callable[[], object], traffic: bool) -> None:
        size, stirred = self.ledger.stat().st_size, time.monotonic()
        deadline = stirred + self.plan.patience
        while not is_time():
            self._expect_alive()
            if time.monotonic() > deadline:
                raise TimeoutError(f"The bot does nothing. See {self.log}")
            self._stirred.clear()
            try:
                async with asyncio.timeout(TICK):
                    await self._stirred.wait()
                stirred = time.monotonic()
            except TimeoutError:
                if size < (size := self.ledger.stat().st_size):
                    self._notice("tool")
                await self.crowd.decide(share=0.3 if traffic else 0.005)
                quiet = time.monotonic() - stirred
                idle = quiet > self._start_seconds  # A slow machine is quiet for longer.
                if traffic and quiet > LULL and await self._write(idle):
                    stirred = time.monotonic()

    async def _write(self, idle: bool = False) -> bool:
        """People write as fast as the bot works. Any faster, and it would set everything aside."""
        if not idle and self._credit < THOUGHTS_FOR_A_MESSAGE:
            return False
        self._credit = max(0, self._credit - THOUGHTS_FOR_A_MESSAGE)
        await self.crowd.write()
        return True

    async def _calm(self) -> None:
        """No more kills or faults. Once all is settled, a last word in each chat shows that it
        still works, and shows the model all of its transcript."""
        self.weather.rate = 0
        await self.world.bot.start()
        await self._settle(checks.lost)
        for person in self.crowd.people:
            await self.crowd.write(person, "close")
        await self._settle(checks.lost, checks.not_run)

    async def _settle(self, *unmet: Callable) -> None:
        """Wait for as long as answers or cards keep coming, and then some more."""
        seen, state, deadline = self.evidence, None, math.inf
        while time.monotonic() < deadline:
            self._expect_alive()
            await self.crowd.decide(share=1)
            self._gather()
            if not any(any(check(self.evidence)) for check in unmet):
                return
            if state != (state := (len(seen.answered), len(seen.decisions))):
                deadline = time.monotonic() + self.plan.patience
            await asyncio.sleep(0.2)

    def _gather(self) -> None:
        seen, world = self.evidence, self.world
        seen.shown = [*world.telegram.bot_messages(), *world.slack.bot_messages()]
        lines = map(str.split, self.ledger.read_text().splitlines())
        seen.ledger = [(name, float(at)) for name, at in lines]
        seen.refusals, seen.log = world.refusals, self.log.read_text()

    def _notice(self, stage: str) -> None:
        self._events.append(stage)
        self._credit += stage == "model"
        self._stirred.set()

    def _expect_alive(self) -> None:
        if not self.world.bot.running:
            raise RuntimeError(f"The bot ended by itself. See {self.log}")
