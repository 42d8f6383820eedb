"""What is going on, in one chat or in all of Sayso."""

from dataclasses import dataclass

from sqlalchemy import func, select

from core.chat.address import Address
from core.chat.people import Person
from core.gate import approvals, cards
from core.operations import rights
from core.runs import calls, conversations, inbox, lifecycle, untrusted, waits
from core.runs.conversations import Mode
from core.runtime import Runtime
from core.store.db import Tx
from core.store.tables.agent import conversations as conversation_rows
from core.store.tables.chat import outbox


@dataclass(frozen=True)
class Service:
    name: str
    up: bool
    since: float
    problem: str  # Only an owner is told.


@dataclass(frozen=True)
class ChatStatus:
    working: bool
    for_others: bool  # Someone else asked for some of that work.
    awaited: int  # Answers from people or, if none is due, from subagents and servers.
    queued: int
    mode: Mode
    outside: str | None  # The outside content that the conversation has read, if any.
    services: list[Service]


@dataclass(frozen=True)
class Backlog:
    approvals: dict[str, str]  # Each one's title, by its id.
    working: int  # Conversations.
    unsent: dict[str, int]  # Messages, by platform.
    undelivered: int


def of_chat(tx: Tx, rt: Runtime, person: Person, address: Address) -> ChatStatus:
    """Say what a chat is doing, or a channel with its threads, and how the services are."""
    rights.require_in_chat(person, address)
    conversation = conversations.at(tx, address, person.id)
    reached = [conversation, *conversations.in_threads(tx, address)]
    live = [run for one in reached for run in lifecycle.live(tx, one.id)]
    waiting = [wait for run in live for wait in waits.still_open(tx, run_id=run.id)]
    return ChatStatus(
        working=bool(live),
        for_others=any(run.spec.person not in person.ids for run in live),
        # While a server or a subagent asks a person, the call to it waits too, for the same answer.
        awaited=sum(bool(wait.card) for wait in waiting) or len(waiting),
        queued=sum(not item.entry.is_note for one in reached for item in inbox.queued(tx, one.id)),
        mode=conversation.mode,
        outside=untrusted.foreign(conversation.outside, person.ids),
        services=services(tx, rt, person),
    )


def services(tx: Tx, rt: Runtime, person: Person) -> list[Service]:
    rights.require_member(person)
    return [
        Service(name, not now.problem, now.since, (person.is_owner and now.problem) or "")
        for name, now in rt.health.services.items()
    ]


def backlog(tx: Tx, rt: Runtime, person: Person) -> Backlog:
    """Count the work in hand in all chats. It changes nothing, not even an approval that is due."""
    rights.require_owner(person)
    unsent = select(outbox.c.channel, func.count()).where(outbox.c.state == "pending")
    return Backlog(
        approvals={
            wait.code: cards.heading(calls.of_approval(tx, wait.id))
            for wait in waits.still_open(tx, kind=approvals.KIND)
            if not wait.deadline or wait.deadline > tx.now
        },
        working=tx.scalar(select(func.count()).where(conversation_rows.c.wake_at.is_not(None))),
        unsent={row[0]: row[1] for row in tx.all(unsent.group_by(outbox.c.channel))},
        undelivered=tx.scalar(select(func.count()).where(outbox.c.state == "failed")),
    )
