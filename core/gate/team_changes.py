"""Changes to who decides. One that weakens an approval rule waits for a second person.

Otherwise one owner could get round any rule, by removing it or by naming a friend.
"""

from collections.abc import Iterable, Sequence
from typing import Literal

from core.chat import chats, ids, outbox, people
from core.chat.address import Address
from core.chat.people import LOCAL, Person
from core.chat.posts import Button, Post, mentioning, note, text, title
from core.errors import UserError
from core.gate import approval_rules, approvals, cards, deciders, scope
from core.gate.approval_rules import RUN_ANYTHING, WORDS, ApprovalRule, is_stricter
from core.records import Record
from core.runs import runs, waits
from core.runs.hooks import Hooks, WaitKind
from core.runtime import Runtime
from core.store.db import Tx
from core.times import show_time
from core.tools.registry import Registry
from core.types.waits import Wait

KIND = "team change"
MAX_OPEN = 20
WAY_OUT = "On Sayso's machine, `sayso approvals PATTERN one` removes a rule without them."
TOO_FEW = "Too few people are left who can decide it."
_DONE = "that is so already"
Panel = tuple[Person, ...]  # Those who decide on one tool.


class Change(Record):
    """A new `rule`, or `identity` as an owner, or `identity` as an approver of `patterns`."""

    kind: Literal["rule", "owner", "approver"]
    rule: ApprovalRule | None = None
    identity: str = ""
    patterns: tuple[str, ...] = ()


def make(tx: Tx, rt: Runtime, person: Person, address: Address, change: Change) -> Wait | None:
    """Make a change, or give the wait on which it needs a second person.

    Whoever is at the terminal could edit the database, so they need nobody, and everyone is told.
    """
    if person.id == LOCAL or not (wanted := _panels(tx, rt, change)):
        _apply(tx, rt, change, [person])
        return None
    if any(len(panel) < 2 for panel in wanted):
        raise UserError(f"That takes two people, and too few are left who can decide. {WAY_OUT}")
    waits.catch_up(tx, rt)
    waiting = waits.still_open(tx, kind=KIND)
    if same := next((wait for wait in waiting if _change_of(wait) == change), None):
        if not agree(tx, rt, same, person):
            return waits.get(tx, same.id)
        waits.settle(tx, rt, same.id, "approved", by=person.id, where=str(address))
        return None
    if len(waiting) >= MAX_OPEN:
        raise UserError(f"{MAX_OPEN} changes wait already. Reject some first: see /pending.")
    return _propose(tx, rt, person, address, change)


def agree(tx: Tx, rt: Runtime, wait: Wait, person: Person) -> bool:
    """Count a person's approval. If it is the last one needed, make the change and return True."""
    if person.id == LOCAL:
        raise UserError(deciders.TERMINAL_NEVER_COUNTS)
    if why := _moot(tx, rt, wait):
        raise UserError(f"That can only be rejected now, because {why}.")
    wait = deciders.record(tx, wait, people.deciding(tx, rt.settings), person)
    if _short(tx, rt, wait):
        _redraw(tx, rt, wait)
        return False
    _apply(tx, rt, _change_of(wait), _agreed(tx, rt, wait), wait)
    return True


def includes(tx: Tx, rt: Runtime, wait: Wait, person: Person) -> bool:
    """Tell whether a person decides on a change: an owner, or an approver under its rules."""
    return person.is_owner or any(person.id in p.ids for p in deciding(tx, rt, wait))


def deciding(tx: Tx, rt: Runtime, wait: Wait) -> list[Person]:
    return everyone_on(_panels(tx, rt, _change_of(wait)))


def awaited(tx: Tx, rt: Runtime, wait: Wait) -> list[Person]:
    """List those whose approval would still help."""
    agreed = _agreed(tx, rt, wait)
    return [p for p in everyone_on(_short(tx, rt, wait)) if p not in agreed]


def panels(tx: Tx, rt: Runtime, rule: ApprovalRule) -> list[Panel]:
    """List each distinct group of people that decides on some tool under a rule."""
    team = people.deciding(tx, rt.settings)
    matched = scope.select(rt.shared(Registry), [rule.pattern])
    tools = [tool for tool in matched if rule.covers(tool, tool.policy)] or matched
    found = [tuple(p for p in team if deciders.decides(p, tool)) for tool in tools]
    # Its tools may be gone for now, as while an MCP server is down.
    by_name = tuple(p for p in team if p.is_owner or {"*", rule.pattern} & {*p.approves})
    return list(dict.fromkeys(found or [by_name]))


def everyone_on(some: Iterable[Panel]) -> list[Person]:
    return list(dict.fromkeys(person for panel in some for person in panel))


def announce(
    tx: Tx, rt: Runtime, news: str, by: Sequence[Person], also: Iterable[Person] = ()
) -> None:
    """Tell the owners, and `also` these people, of a change. Whoever made it alone knows."""
    who = "someone at the terminal" if by[0].id == LOCAL else deciders.names(by)
    if by[0].at_console:
        who = f"{'someone' if ids.account_of(by[0].id) == LOCAL else who} in the console"
    told = {*people.owners(tx, rt.settings), *(one for person in also for one in person.accounts)}
    knowing = by[0].ids if len(by) == 1 and by[0].id != LOCAL else {LOCAL}
    for identity in sorted(told - knowing):
        outbox.put(tx, Address.parse(identity), f"🔑 {news} This was done by {who}.")


def withdraw_moot(tx: Tx, rt: Runtime, made: Wait | None = None) -> None:
    """Withdraw the changes that events have overtaken. `made` is one that is just being made."""
    for wait in waits.still_open(tx, kind=KIND):
        if not (made and made.id == wait.id) and (why := _moot(tx, rt, wait)):
            waits.settle(tx, rt, wait.id, "withdrawn", note=why)


def withdraw_for(tx: Tx, rt: Runtime, removed: Person) -> None:
    """Withdraw the changes that would give a say to someone who has been removed."""
    for wait in waits.still_open(tx, kind=KIND):
        if _change_of(wait).identity in removed.ids:
            waits.settle(tx, rt, wait.id, "withdrawn", note="that person was removed")


def refresh(tx: Tx, rt: Runtime, made: Wait | None = None) -> None:
    """Redraw every open card that says who can decide it."""
    withdraw_moot(tx, rt, made)
    approvals.follow_team(tx, rt)
    for wait in waits.still_open(tx, kind=KIND):
        _redraw(tx, rt, deciders.record(tx, wait, people.deciding(tx, rt.settings)))


def draw(tx: Tx, rt: Runtime, wait: Wait) -> Post:
    heading = title(wait.data["title"])
    if wait.state != "open":
        return Post(blocks=(text(cards.decided_line(tx, rt, wait, heading.text)),))
    agreed, wanted = _agreed(tx, rt, wait), awaited(tx, rt, wait)
    done = f"✅ {deciders.names(agreed)} approved. " if agreed else ""
    zone = chats.zone(tx, rt.settings, runs.get(tx, wait.run_id).spec.address)
    ends = show_time(wait.deadline or tx.now, zone)
    lack = ["Needs one more: ", *deciders.either(wanted), "."] if wanted else [TOO_FEW]
    blocks = (
        heading,
        text("This changes who must approve calls under a rule, so it takes two people."),
        mentioning(done, *lack),
        note(f"Asked by {_proposer(tx, rt, wait).name} · expires {ends} · /approve {wait.code}"),
    )
    yes = Button(label="Approve", command=f"approve {wait.code}", style="good")
    no = Button(label="Reject", command=f"reject {wait.code}", style="bad")
    return Post(blocks=blocks, buttons=((yes, no),))


def _moot(tx: Tx, rt: Runtime, wait: Wait) -> str | None:
    """Say why a change need not or must not wait any longer, or give None."""
    change = _change_of(wait)
    if not _proposer(tx, rt, wait).is_owner:
        return "whoever proposed it is no longer an owner"
    if change.rule:
        return None if _weakened(tx, rt, change) else _DONE
    other = people.find(tx, rt.settings, change.identity)
    if other.is_owner or (change.patterns and {*change.patterns} <= {*other.approves}):
        return _DONE
    return None if _weakened(tx, rt, change) else "it no longer takes two, so one owner can do it"


def _weakened(tx: Tx, rt: Runtime, change: Change) -> list[ApprovalRule]:
    """List the rules that a change would loosen, or put a new person under."""
    rules, registry = approval_rules.load(tx), rt.shared(Registry)
    if new := change.rule:
        return [r for r in rules if r.pattern == new.pattern and is_stricter(r.need, new.need)]
    theirs = set(scope.select(registry, change.patterns))
    on_host = not registry.lacks("host") and any(tool.name in RUN_ANYTHING for tool in theirs)
    if change.kind == "owner" or on_host:
        return rules
    # A rule whose tools are gone for now could be about any of theirs.
    matched = [(rule, set(scope.select(registry, [rule.pattern]))) for rule in rules]
    return [rule for rule, tools in matched if not tools or tools & theirs]


def _panels(tx: Tx, rt: Runtime, change: Change) -> list[Panel]:
    return [panel for rule in _weakened(tx, rt, change) for panel in panels(tx, rt, rule)]


def _short(tx: Tx, rt: Runtime, wait: Wait) -> list[Panel]:
    """List the panels of which fewer than two people have approved."""
    agreed = set(_agreed(tx, rt, wait))
    return [p for p in _panels(tx, rt, _change_of(wait)) if len(agreed.intersection(p)) < 2]


def _agreed(tx: Tx, rt: Runtime, wait: Wait) -> list[Person]:
    return deciders.among(people.deciding(tx, rt.settings), deciders.presses(wait))


def _propose(tx: Tx, rt: Runtime, person: Person, address: Address, change: Change) -> Wait:
    """Send a change's card to everyone who can approve it."""
    run_id = waits.asking_run(tx, KIND, person.id, person.direct_address(address))
    data = {"change": change, "title": _title(tx, rt, change), deciders.APPROVED: [person.id]}
    card = f"change:{run_id}"
    wait = waits.create(tx, KIND, run_id, card=card, timeout=approvals.SHARED_TIMEOUT, data=data)
    for chat in deciders.direct_chats(everyone_on(_panels(tx, rt, change))):
        outbox.put(tx, chat, draw(tx, rt, wait), key=card)
    return wait


def _title(tx: Tx, rt: Runtime, change: Change) -> str:
    if rule := change.rule:
        return f"Let {WORDS[rule.need]} approve {rule.pattern}"
    name = people.find(tx, rt.settings, change.identity).name_and_ids
    what = f"an approver for {', '.join(change.patterns)}" if change.patterns else "an owner"
    return f"Make {name} {what}"


def _apply(
    tx: Tx, rt: Runtime, change: Change, by: Sequence[Person], wait: Wait | None = None
) -> None:
    concerned = everyone_on(_panels(tx, rt, change))
    if rule := change.rule:
        approval_rules.save(tx, rule)
        news = f"{rule.pattern} now needs {WORDS[rule.need]} to approve it."
        announce(tx, rt, news, by, everyone_on(panels(tx, rt, rule)))
    else:
        other = people.find(tx, rt.settings, change.identity)
        patterns = list(dict.fromkeys([*other.approves, *change.patterns]))
        what = f"an approver for {', '.join(patterns)}" if change.patterns else "an owner"
        concerned = [p for p in concerned if other.id not in p.ids]
        announce(tx, rt, f"{other.name_and_ids} is now {what}.", by, concerned)
        if change.patterns:
            people.change(tx, other.id, approves=patterns)
        else:
            people.change(tx, other.id, role="owner")
        hint = "/pending shows what waits for you." if change.patterns else "Try /help."
        outbox.put(tx, Address.parse(other.id), f"You are now {what} here. {hint}")
    refresh(tx, rt, wait)


def _settled(tx: Tx, rt: Runtime, wait: Wait) -> None:
    """Tell whoever proposed a change that it was not made. An edit makes no sound on a phone."""
    proposer = _proposer(tx, rt, wait)
    is_made = wait.state == "approved" or (wait.state, wait.note) == ("withdrawn", _DONE)
    if not is_made and proposer.is_owner and wait.settled_by not in proposer.ids:
        notice = f"Not done: {wait.data['title']}\n{cards.decision(tx, rt, wait)}"
        notice = notice.replace("Nothing was run", "Nothing was changed")
        outbox.put(tx, runs.get(tx, wait.run_id).spec.address, notice)


def _redraw(tx: Tx, rt: Runtime, wait: Wait) -> None:
    outbox.redraw(tx, wait.card or "", draw(tx, rt, wait))


def _change_of(wait: Wait) -> Change:
    return Change.model_validate(wait.data["change"])


def _proposer(tx: Tx, rt: Runtime, wait: Wait) -> Person:
    return people.find(tx, rt.settings, runs.get(tx, wait.run_id).spec.person)


def install(rt: Runtime) -> None:
    rt.shared(Hooks).waits[KIND] = WaitKind(_settled, _redraw)
