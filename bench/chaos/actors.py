"""The people and the model. Each message has a name, such as `m17`, that follows it everywhere."""

import asyncio
import itertools
import json
import random
import re
import time
from collections import Counter

from bench.chaos.checks import NAME, Decision, Evidence, Said
from tests.standins import Button, Message, ModelRequest, ToolCall
from tests.standins.model import Answer
from tests.world import MEMBER, SLACK_MEMBER, ProcessWorld

Person = int | str
WISH = re.compile(r"^please (chat|pay|schedule|close) (m\d+)$", re.MULTILINE)
WISHES = ("chat",) * 3 + ("pay",) * 6 + ("schedule",)
OUTCOME = re.compile(r"Outcome of your earlier call \w+ \((\w+)\):\n(.*)")


class Mind:
    """A model that makes each call once, and whose answers name the messages they answer."""

    def __init__(self, chance: random.Random, evidence: Evidence) -> None:
        self._chance, self._evidence, self._serial = chance, evidence, itertools.count(1)

    async def __call__(self, request: ModelRequest) -> Answer:
        await asyncio.sleep(self._chance.uniform(0, 0.05))
        if job := re.search(r"^routine (\w+)$", request.text, re.MULTILINE):
            call = ToolCall("pay", {"name": f"{job[1]}.{next(self._serial)}"})
            return "NOTHING_TO_REPORT" if request.tool_results else call
        wishes, called = self._read(request)
        if closing := [name for wish, name in wishes if wish == "close"]:
            wishes = [("close", name) for name in closing]
        todo = [(wish, name) for wish, name in wishes if wish in ("pay", "schedule")]
        if calls := [_call(wish, name) for wish, name in todo if name not in called]:
            return calls
        return " ".join([f"Answer a{next(self._serial)} to", *(name for _, name in wishes)])

    def _read(self, request: ModelRequest) -> tuple[list[tuple[str, str]], set[str]]:
        """The wishes since the last answer, and the names that calls were made for."""
        wishes, names, heard = [], {}, Counter()
        for message in request.messages:
            text, results = message.get("content") or "", []
            if message["role"] == "user":
                wishes += (found := WISH.findall(text))
                heard.update(name for _, name in found)
                results = OUTCOME.findall(text)
            elif message["role"] == "tool":
                results = [(message["tool_call_id"], text)]
            elif calls := message.get("tool_calls"):
                names |= {c["id"]: json.loads(c["function"]["arguments"])["name"] for c in calls}
            else:
                wishes = []
            for call_id, result in results:
                if code := re.match(r"Error (\w+):", result):
                    self._evidence.errors[names[call_id]] = code[1]
        self._evidence.heard |= heard
        return wishes, set(names.values())


def _call(wish: str, name: str) -> ToolCall:
    if wish == "pay":
        return ToolCall("pay", {"name": name})
    call = {"tool": "pay", "args": {"name": name}}
    return ToolCall("create_automation", {"name": name, "at": "2s", "call": call})


class Crowd:
    """Owners in direct chats, half in Telegram and half in Slack."""

    def __init__(
        self, world: ProcessWorld, chance: random.Random, evidence: Evidence, size: int
    ) -> None:
        self.people: list[Person] = [f"U{n}" if n % 2 else n for n in range(2000, 2000 + size)]
        self._world, self._chance, self._evidence = world, chance, evidence
        self._read = {world.telegram: 0, world.slack: 0}
        self._cards: dict[tuple[str, ...], tuple[Message, list[Button], str]] = {}
        self._undecided: list[tuple[str, ...]] = []

    @property
    def owners(self) -> list[str]:
        return [f"{'telegram' if isinstance(p, int) else 'slack'}:{p}" for p in self.people]

    async def write(self, person: Person | None = None, wish: str | None = None) -> None:
        """Often the last writer goes on, so that messages meet runs and cards in their chat."""
        said, chance = self._evidence.said, self._chance
        again = said and chance.random() < 0.2
        person = person or (said[-1].person if again else chance.choice(self.people))
        name, wish = f"m{len(said) + 1}", wish or chance.choice(WISHES)
        chat = person if isinstance(person, int) else f"D{person[1:]}"
        said.append(Said(name, wish, person, chat, time.monotonic()))
        await self._platform(person).user_says(f"please {wish} {name}", person)

    async def decide(self, share: float) -> None:
        """Answer about this share of the open cards. The others stay open, often over a kill."""
        for platform, place in self._read.items():
            for message in platform.messages_from(place):
                self._read[platform] += 1
                await self._notice(message)
        for names in [names for names in self._undecided if self._chance.random() < share]:
            self._undecided.remove(names)
            await self._answer(names)

    async def _notice(self, card: Message) -> None:
        names = tuple(dict.fromkeys(NAME.findall(card.text)))
        if not card.buttons or "Approve" not in card.buttons[0].label or names in self._cards:
            return
        self._cards[names] = card, card.buttons[:2], card.text.split()[-1]
        self._undecided.append(names)
        if self._chance.random() < 0.2:  # A member's press must count for nothing.
            member = MEMBER if isinstance(card.chat_id, int) else SLACK_MEMBER
            await self._platform(member).user_presses(card, card.buttons[0], member)

    async def _answer(self, names: tuple[str, ...]) -> None:
        """By button, by two presses, by a command from any chat, or by both at once."""
        card, (approve, reject), codes = self._cards[names]
        approved = self._chance.random() < 0.75
        self._evidence.decisions |= dict.fromkeys(names, Decision(approved, time.time()))
        owner = card.chat_id if isinstance(card.chat_id, int) else f"U{card.chat_id[1:]}"
        presses, typed = self._chance.choice([(1, False)] * 3 + [(2, False), (0, True), (1, True)])
        for _ in range(presses):
            await self._platform(owner).user_presses(card, approve if approved else reject, owner)
        if typed:
            other = self._chance.choice(self.people)
            command = ("/" if isinstance(other, int) else "!") + (
                "approve" if approved else "reject"
            )
            await self._platform(other).user_says(f"{command} {codes}", other)

    def _platform(self, person: Person):
        return self._world.telegram if isinstance(person, int) else self._world.slack
