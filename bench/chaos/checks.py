"""The verdict, from what the stand-ins and the ledger saw. It never reads the database."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from tests.standins import Message, Refusal

NAME = re.compile(r"\bm\d+\b")
ANSWER = re.compile(r"Answer (a\d+) to")
SET_ASIDE = "I set this request aside"
MODEL_FAILED = re.compile(r"⚠️.*\bmodel\b", re.IGNORECASE)
UNCERTAIN = "can't tell whether"
NOTICE_OF = {"uncertain": UNCERTAIN, "withdrawn": SET_ASIDE, "stopped": SET_ASIDE}
# What a platform says when an edit or a removal is repeated because its receipt was lost.
REPEATED = re.compile("not modified|to (delete|edit) not found|message_not_found")


@dataclass(frozen=True)
class Said:
    name: str
    wish: str
    person: int | str
    chat: int | str
    at: float  # Monotonic, like the stand-ins' messages.


@dataclass(frozen=True)
class Decision:
    approved: bool
    at: float


@dataclass
class Evidence:
    first_due: float
    every: float
    said: list[Said] = field(default_factory=list)
    decisions: dict[str, Decision] = field(default_factory=dict)
    heard: Counter[str] = field(default_factory=Counter)  # The most times in one transcript.
    errors: dict[str, str] = field(default_factory=dict)  # Each call's, as the model was told.
    shown: list[Message] = field(default_factory=list)
    ledger: list[tuple[str, float]] = field(default_factory=list)
    refusals: list[Refusal] = field(default_factory=list)
    log: str = ""

    @property
    def answered(self) -> set[str]:
        return {n for m in self.shown if ANSWER.match(m.text) for n in NAME.findall(m.text)}

    @property
    def ran(self) -> Counter[str]:
        return Counter(name for name, _ in self.ledger)

    def texts(self, said: Said) -> list[str]:
        """What its chat was shown after this message."""
        return [m.text for m in self.shown if m.chat_id == said.chat and m.sent_at > said.at]


def lost(seen: Evidence) -> Iterator[str]:
    """One notice can cover all the messages of a run, but only one that no model ever got."""
    answered, used = seen.answered, Counter()
    for said in reversed([said for said in seen.said if said.name not in answered]):
        notices = sum(bool(SET_ASIDE in t or MODEL_FAILED.match(t)) for t in seen.texts(said))
        used[said.chat] += not seen.heard[said.name]
        if notices < (1 if seen.heard[said.name] else used[said.chat]):
            yield said.name


def taken_twice(seen: Evidence) -> Iterator[str]:
    return (name for name, times in seen.heard.items() if times > 1)


def run_twice(seen: Evidence) -> Iterator[str]:
    ran = seen.ran
    return (said.name for said in seen.said if said.wish == "pay" and ran[said.name] > 1)


def unapproved(seen: Evidence) -> Iterator[str]:
    for name, at in seen.ledger:
        decision = seen.decisions.get(name)
        if NAME.fullmatch(name) and not (decision and decision.approved and decision.at < at):
            yield name


def not_run(seen: Evidence) -> Iterator[str]:
    """Both the chat and the model must hear that it is uncertain, or went with its request."""
    ran = seen.ran
    for said in seen.said:
        decision = seen.decisions.get(said.name)
        if decision and decision.approved and not ran[said.name]:
            texts, notice = seen.texts(said), NOTICE_OF.get(seen.errors.get(said.name, ""))
            warned = notice and any(notice in text for text in texts)
            job_failed = any(text.startswith(f"⚠️ “{said.name}”") for text in texts)
            if not warned and not job_failed:
                yield said.name


def doubled(seen: Evidence) -> Iterator[str]:
    """A run is for the latest due time when it begins, which is after the run before it acted.
    So each run of a routine needs a due time of its own between those two."""
    ran, slots = seen.ran, defaultdict(list)
    yield from (said.name for said in seen.said if said.wish == "schedule" and ran[said.name] > 1)
    for name, at in seen.ledger:
        if not NAME.fullmatch(name):
            slots[name.partition(".")[0]].append((at - seen.first_due) // seen.every)
    for job, acted in slots.items():
        due = -1
        for before, slot in zip([0, *acted], acted, strict=False):
            if (due := max(due + 1, before)) > slot:
                yield f"{job} at due time {slot:.0f}"
                due = slot


def refused(seen: Evidence) -> Iterator[str]:
    return (f"{r.method}: {r.reason}" for r in seen.refusals if not REPEATED.search(r.reason))


def crashed(seen: Evidence) -> Iterator[str]:
    return (line for line in seen.log.splitlines() if re.search(r"\bERROR\b|^Traceback", line))


CHECKS = {
    "message lost": lost,
    "message taken in twice": taken_twice,
    "approved call run twice": run_twice,
    "call run without approval": unapproved,
    "approved call neither run nor reported": not_run,
    "job occurrence doubled": doubled,
    "transcript or message refused": refused,
    "error in the log": crashed,
}


def violations(seen: Evidence) -> dict[str, list[str]]:
    return {name: found for name, check in CHECKS.items() if (found := list(check(seen)))}


def tally(seen: Evidence) -> Counter[str]:
    answers = [found[1] for m in seen.shown if (found := ANSWER.match(m.text))]
    approved = {name for name, decision in seen.decisions.items() if decision.approved}
    ran, answered = seen.ran, seen.answered
    notices = [NOTICE_OF.get(code) for code in seen.errors.values()]
    return Counter(
        {
            "messages": len(seen.said),
            "messages answered": len(answered),
            "messages with a notice in place of an answer": len(seen.said) - len(answered),
            "replies": len(set(answers)),
            "duplicate replies": len(answers) - len(set(answers)),
            "progress lines left behind": sum(
                bool(re.match(r"\w+: (running|done|failed)", m.text)) for m in seen.shown
            ),
            "calls approved": len(approved),
            "calls approved and run": len(approved & ran.keys()),
            "calls rejected": len(seen.decisions) - len(approved),
            "calls reported uncertain": notices.count(UNCERTAIN),
            "calls set aside with their request": notices.count(SET_ASIDE),
            "one-off jobs run": sum(ran[s.name] for s in seen.said if s.wish == "schedule"),
            "routine jobs run": sum(not NAME.fullmatch(name) for name in ran),
        }
    )
