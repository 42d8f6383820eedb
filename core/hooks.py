"""Where features join the core. Hooks that take a `Tx` run inside it, so they are quick."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Coroutine
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from core.agent.runs import Run
    from core.agent.waits import WaitKind
    from core.chat.channel import Incoming
    from core.chat.people import Person
    from core.chat.posts import Pending
    from core.errors import Problem
    from core.store.db import Tx


@dataclass
class Hooks:
    # Tasks that run for as long as this process drives the agent.
    workers: list[Callable[[], Coroutine[Any, Any, None]]] = field(default_factory=list)
    # Run about once an hour, to remove what has expired.
    sweepers: list[Callable[[Tx], None]] = field(default_factory=list)
    # Read the owner's files, in this order, when the App opens and on /reload. Nothing slow.
    reloaders: list[Callable[[], Awaitable[list[Problem]]]] = field(default_factory=list)
    # Named parts of the system prompt. A later change reaches the model as a new message.
    sections: dict[str, Callable[[Tx, Run], str]] = field(default_factory=dict)
    # Notes that ride along with a new message, given its text.
    riders: list[Callable[[Tx, Run, str], str]] = field(default_factory=list)
    # By the kind of run: what happens when one ends, in place of posting its answer.
    endings: dict[str, Callable[[Tx, Run], None]] = field(default_factory=dict)
    # After the ending of every run.
    after_run: list[Callable[[Tx, Run], None]] = field(default_factory=list)
    # By the kind of wait: how it is shown and what its end means.
    waits: dict[str, WaitKind] = field(default_factory=dict)
    # A post with a key reached a chat for the first time (None), or was refused (the cause).
    delivered: list[Callable[[Tx, str, str | None], None]] = field(default_factory=list)
    # Every message that the bot hears, addressed to it or not, once.
    heard: list[Callable[[Tx, Incoming], None]] = field(default_factory=list)
    # /stop in a conversation: end what this person may, and say whether there was anything.
    stoppers: list[Callable[[Tx, int, Person], bool]] = field(default_factory=list)
    # What waits for this person besides open cards, for /inbox.
    pending: list[Callable[[Tx, Person], list[Pending]]] = field(default_factory=list)
