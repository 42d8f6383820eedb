"""Who can decide a card, who has approved it, and whether they are enough.

Only the presses are stored. Everything else is worked out from the people and the rules as they
are now, so someone who has been removed or linked since their press is counted correctly.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, cast

from core.chat import ids, people
from core.chat.address import Address
from core.chat.people import LOCAL, Person
from core.chat.posts import Block, mentioning, text
from core.gate import approval_rules, scope
from core.gate.approval_rules import Need
from core.runs import calls, runs, waits
from core.runs.calls import Call
from core.runtime import Runtime
from core.store.db import Tx
from core.tools.registry import Registry
from core.tools.tool import Tool
from core.types.input import Input
from core.types.policy import LOCAL_CHANGE
from core.types.waits import Wait

# Keys in a wait's data. Both hold identities, so a new card starts with no approvals.
ASKERS, APPROVED = "askers", "approved_by"
MAX_NAMED = 5
TERMINAL_NEVER_COUNTS = (
    "This needs more than one person, and I can't tell who is at the terminal. "
    "Approve it from your chat account."
)


@dataclass(frozen=True)
class Standing:
    """Where the decision on one call stands."""

    need: Need
    deciders: tuple[Person, ...]  # The owners, and the approvers of its tool. Never the terminal.
    askers: frozenset[str]  # Identities.
    presses: tuple[str, ...] = ()  # The identities that have approved, whether or not they count.

    @property
    def approved(self) -> list[Person]:
        """Those whose approval counts."""
        return among(self.deciders, self.presses)

    @property
    def is_met(self) -> bool:
        at_terminal = self.need == "one" and LOCAL in self.presses
        return at_terminal or self._are_enough(self.approved)

    @property
    def can_be_met(self) -> bool:
        return self.need == "one" or self._are_enough(self.deciders)

    @property
    def awaited(self) -> list[Person]:
        """Those to ask next: whoever would complete it, or else all who have not approved."""
        return self.completing or [p for p in self.deciders if p not in self.approved]

    @property
    def completing(self) -> list[Person]:
        """Those with whose approval it would be met."""
        done = self.approved
        return [p for p in self.deciders if p not in done and self._are_enough([*done, p])]

    @property
    def is_shared(self) -> bool:
        """Whether it takes, or is open to, more than any one owner."""
        return self.need != "one" or not all(p.is_owner for p in self.deciders)

    def includes(self, person: Person) -> bool:
        """Tell whether a person decides on this call. Each of those who do can reject it."""
        return person.is_owner or any(person.id in p.ids for p in self.deciders)

    def refusal(self, person: Person) -> str | None:
        """Say why the approval of one of its deciders would not count, or give None."""
        if self.need != "one" and person.id == LOCAL:
            return TERMINAL_NEVER_COUNTS
        if self.need == "other" and self.askers <= person.ids:
            return "You asked for this, so someone else must approve it."
        return None

    def _are_enough(self, group: Sequence[Person]) -> bool:
        """Two people meet every rule. Whoever asked at the terminal could be any one of them."""
        if len(group) != 1:
            return len(group) > 1
        is_other = LOCAL not in self.askers and group[0].ids.isdisjoint(self.askers)
        return self.need == "one" or (self.need == "other" and is_other)


def standing(tx: Tx, rt: Runtime, wait: Wait) -> Standing:
    """Say who can decide an approval, who has approved it, and what it still needs."""
    call = calls.of_approval(tx, wait.id)
    return of_call(tx, rt, call, wait.data.get(ASKERS), presses(wait))


def of_call(
    tx: Tx,
    rt: Runtime,
    call: Call,
    askers: Iterable[str] | None = None,
    pressed: Sequence[str] = (),
) -> Standing:
    """Give the standing of an assessed call. Unless they are given, its askers are its run's."""
    tool = _tool_of(rt, call)
    policy = call.assessment.policy if call.assessment else tool.policy
    need = approval_rules.need(approval_rules.load(tx), tool, policy)
    asked = frozenset(map(ids.account_of, askers or runs.askers(tx, runs.get(tx, call.run_id))))
    deciders = [p for p in people.deciding(tx, rt.settings) if decides(p, tool)]
    # A call that adds authority, such as a plan, approves calls of other tools in advance. So an
    # owner must have a part in it, by deciding or by asking for what a rule lets others confirm.
    owner_asked = any(p.is_owner and p.ids & asked for p in deciders)
    if policy.widens and not (need != "one" and owner_asked):
        deciders = [p for p in deciders if p.is_owner]
    return Standing(need, tuple(deciders), asked, tuple(pressed))


def decides(person: Person, tool: Tool) -> bool:
    return person.is_owner or scope.includes(person.approves, tool)


def among(team: Iterable[Person], pressed: Iterable[str]) -> list[Person]:
    """Find the people behind some presses, each once. Nobody is known to be at the terminal."""
    known = set(pressed) - {LOCAL}
    return [person for person in team if person.ids & known]


def direct_chats(group: Iterable[Person]) -> list[Address]:
    return [Address.parse(one) for person in group for one in sorted(person.accounts - {LOCAL})]


def presses(wait: Wait) -> list[str]:
    """List the identities that have approved. An earlier release stored only who ended the wait."""
    last = [wait.settled_by] if wait.state == "approved" and wait.settled_by else []
    return list(dict.fromkeys([*wait.data.get(APPROVED, []), *last]))


def record(tx: Tx, wait: Wait, team: Iterable[Person], *new: Person) -> Wait:
    """Store any new approval, and give the wait as it then is.

    Earlier ones are kept only for `team`, once for each person. So the audit trail names nobody
    who did not count, and a press does not come back with someone who was removed.
    """
    whose = {one: person.ids for person in [*team, *new] for one in person.ids}
    pressed = [*presses(wait), *(person.id for person in new)]
    kept = {whose[one]: one for one in pressed if one in whose}
    waits.change(tx, wait.id, data=wait.data | {APPROVED: list(kept.values())})
    return waits.get(tx, wait.id)


def ended_by(tx: Tx, rt: Runtime, wait: Wait) -> str:
    """Say who ended a wait and where. For an approved one, that is everyone who approved."""
    pressed = presses(wait) if wait.state == "approved" else [wait.settled_by]
    found = {p.ids: p for p in (people.find(tx, rt.settings, one) for one in pressed if one)}
    return credit({p.id: p.name for p in found.values()}, wait.settled_in)


def credit(pressed: Mapping[str, str], where: str | None) -> str:
    """Word some presses, given as names by identity, as in " by Ann in Slack and Ben in Telegram".

    `where` is the chat of the last one, if it was made in a chat.
    """
    places = {identity: identity.partition(":")[0].title() for identity in pressed}
    if len(set(places.values())) > 1:
        return " by " + " and ".join(f"{name} in {places[one]}" for one, name in pressed.items())
    by = f" by {' and '.join(pressed.values())}" if pressed else ""
    return by + (f" in {where.partition(':')[0].title()}" if where else "")


def to_tell(tx: Tx, rt: Runtime, card: str) -> list[Person]:
    """List those who get a card in their direct chat: its approvers, and under a rule its owners.

    An approver gets it only if every call on it is theirs to decide.
    """
    each = [standing(tx, rt, wait) for wait in waits.on_card(tx, card)]
    wanted = {p.ids: p for s in each for p in s.awaited if s.need != "one" or not p.is_owner}
    return [p for p in wanted.values() if all(s.includes(p) for s in each)]


def progress(now: Standing) -> list[Block]:
    """Draw who has approved an open call and who can. One that any owner decides needs no line."""
    if not now.is_shared:
        return []
    done = f"✅ {names(now.approved)} approved. " if now.approved else ""
    if now.is_met:
        return [text(f"{done}That is enough now, so it runs at the next press of Approve.")]
    if not now.can_be_met:
        lack = "but too few people can decide it. See /approvals."
        return [text(f"{done}Needs {approval_rules.WORDS[now.need]}, {lack}")]
    wanted = "one more" if done else approval_rules.WORDS[now.need if now.completing else "two"]
    both = not now.completing and len(now.awaited) == 2
    who = either(now.awaited, "and" if both else "or")
    return [mentioning(f"{done}Needs {wanted}: ", *who, ".")]


def either(group: Sequence[Person], last: str = "or") -> list[str | Person]:
    """Join people as in "A, B or C", in the form that `mentioning` takes."""
    named: list[str | Person] = [*group[:MAX_NAMED]]
    if len(group) > MAX_NAMED:
        named.append(f"{len(group) - MAX_NAMED} more")
    parts = [part for one in named for part in (", ", one)][1:]
    if len(named) > 1:
        parts[-2] = f" {last} "
    return parts


def names(group: Sequence[Person], last: str = "and") -> str:
    return "".join(part if isinstance(part, str) else part.name for part in either(group, last))


def _tool_of(rt: Runtime, call: Call) -> Tool:
    """Find a call's tool, or make enough of one to match patterns, as while its server is down."""
    if tool := rt.shared(Registry).by_name.get(call.tool):
        return tool
    known = call.assessment
    policy, group = (known.policy, known.service) if known else (LOCAL_CHANGE, "")
    return Tool(call.tool, "", Input, policy, cast(Any, None), group=group)
