"""A short chaos run, and proof that its checks can fail. See docs/reliability.md."""

from collections import Counter
from dataclasses import replace

import pytest

from bench.chaos.checks import CHECKS, Decision, Evidence, Said, tally, violations
from bench.chaos.run import Plan, Shard
from tests.standins import Message, Refusal

ASIDE = "⚠️ I set this request aside: Sayso went down 3 times while working on it."
UNSURE = "⚠️ I can't tell whether pay took effect, and won't repeat it unasked."


async def test_random_kills_and_faults_lose_nothing_and_repeat_no_call(tmp_path):
    shard = Shard(Plan(seed=3, kills=6, chats=10), tmp_path)
    await shard.run()
    assert violations(shard.evidence) == {}
    assert shard.counts["kills"] == 6
    assert shard.counts["kills at: start-up"] == 1
    assert shard.evidence.decisions


def shown(*texts, chat=7):
    return [Message(1, chat, None, text, [], {}, sent_at=5) for text in texts]


PAID, JOB, ROUTINE = ("m1", 3), ("m2", 4), [("r0.1", 11), ("r0.2", 29), ("r0.3", 29.5)]
SOUND = Evidence(
    first_due=0,
    every=10,
    said=[Said("m1", "pay", 7, 7, at=1), Said("m2", "schedule", 7, 7, at=1)],
    decisions={"m1": Decision(True, at=2), "m2": Decision(True, at=2)},
    heard=Counter(m1=1, m2=1),
    shown=shown("Answer a1 to m1 m2"),
    ledger=[PAID, JOB, *ROUTINE[:2]],
)
LOST, TAKEN_TWICE, RUN_TWICE, UNAPPROVED, NOT_RUN, DOUBLED, REFUSED, LOGGED = CHECKS


@pytest.mark.parametrize(
    ("changes", "broken"),
    [
        ({}, None),
        ({"shown": shown("Answer a1 to m1")}, LOST),
        ({"shown": shown(ASIDE)}, None),
        ({"shown": shown(ASIDE, chat=8)}, LOST),
        ({"shown": shown(ASIDE), "heard": Counter()}, LOST),
        ({"heard": Counter(m1=2)}, TAKEN_TWICE),
        ({"ledger": [PAID, PAID, JOB]}, RUN_TWICE),
        ({"decisions": {"m2": Decision(True, at=2)}}, UNAPPROVED),
        ({"decisions": SOUND.decisions | {"m1": Decision(False, at=2)}}, UNAPPROVED),
        ({"decisions": SOUND.decisions | {"m1": Decision(True, at=3.5)}}, UNAPPROVED),
        ({"ledger": [PAID]}, NOT_RUN),
        ({"ledger": [JOB], "errors": {"m1": "uncertain"}}, NOT_RUN),
        ({"ledger": [JOB], "shown": SOUND.shown + shown(UNSURE)}, NOT_RUN),
        ({"ledger": [JOB], "shown": shown(UNSURE, ASIDE), "errors": {"m1": "uncertain"}}, None),
        ({"ledger": [JOB], "shown": shown(ASIDE), "errors": {"m1": "stopped"}}, None),
        ({"ledger": [JOB], "shown": shown(ASIDE), "errors": {"m1": "uncertain"}}, NOT_RUN),
        ({"ledger": [PAID, JOB, JOB]}, DOUBLED),
        ({"ledger": [PAID, JOB, *ROUTINE]}, None),  # The second was late for the time before.
        ({"ledger": [PAID, JOB, *ROUTINE, ("r0.4", 29.9)]}, DOUBLED),
        ({"refusals": [Refusal("chat.completions", "A call has no result", {})]}, REFUSED),
        ({"log": "2030-01-01 09:00:00 ERROR core.agent.engine: Conversation 1 failed"}, LOGGED),
    ],
)
def test_each_check_sees_its_own_kind_of_harm(changes, broken):
    assert list(violations(replace(SOUND, **changes))) == ([broken] if broken else [])


def test_a_reply_that_is_sent_twice_is_counted():
    assert tally(replace(SOUND, shown=SOUND.shown * 2))["duplicate replies"] == 1
