"""Who has access: pairing, admitting and removing people, approvers, and a member's tools."""

import asyncio
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from core.agent import departures
from core.chat import console_sessions, outbox, pairing, people, strangers
from core.chat.address import Address
from core.chat.chats import Chat
from core.chat.names import Names
from core.chat.people import Person
from core.errors import UserError
from core.gate import approval_rules, routes, scope, team_changes
from core.gate.routes import Route
from core.gate.team_changes import Change
from core.operations import rights
from core.runs.hooks import Hooks
from core.runtime import Runtime
from core.store.db import Tx
from core.store.tables.chat import chats as chat_rows
from core.store.tables.chat import people as people_rows
from core.store.tables.gate import grants
from core.tools.registry import Registry
from core.types.waits import Wait

log = logging.getLogger(__name__)

MAX_LISTED = 100
MAX_PATTERNS = 30
_OWNERS_CAN = (
    "They could then use every tool, read your mail and files, change any setting, and remove "
    "other owners."
)


class Unconfirmed(UserError):
    """Nothing was changed. Show this question, and on a yes, call again with `confirmed`."""

    def __init__(self, identity: str, question: str) -> None:
        super().__init__(question)
        self.identity = identity  # Whom it is about. By then, a name could be someone else's.


@dataclass(frozen=True)
class Removed:
    person: Person
    routes: list[Route]  # These led to their direct chat, and are gone.
    approval_chats: list[str]  # Their direct chats that a setting still sends every card to.


def list_people(tx: Tx, rt: Runtime, person: Person) -> list[Person]:
    """List the owners, members and approvers, with linked accounts as one person."""
    rights.require_owner(person)
    settings = rt.settings
    has_rights = people_rows.c.role.is_not(None) | people_rows.c.approves.is_not(None)
    stored = tx.all(people_rows.select().where(has_rights).limit(MAX_LISTED))
    known = [*settings[people.OWNERS], *settings[people.MEMBERS], *(row.identity for row in stored)]
    everyone = {p.ids: p for p in (people.find(tx, settings, identity) for identity in known)}
    return list(everyone.values())


def list_groups(tx: Tx, rt: Runtime, person: Person) -> list[Chat]:
    """List the groups in which everyone is a member."""
    rights.require_owner(person)
    groups = chat_rows.select().where(chat_rows.c.admitted, chat_rows.c.moved_to.is_(None))
    return [Chat.model_validate(row) for row in tx.all(groups.limit(MAX_LISTED))]


def admit(tx: Tx, rt: Runtime, person: Person, identity: str) -> tuple[Person, bool]:
    """Make someone a member, and tell them. An owner stays one.

    Returns them as they now are, and whether that is a change.
    """
    other = _human(tx, rt, person, identity)
    if other.role:
        return other, False
    body = "They can then chat with Sayso, at your cost, and ask for changes that you approve."
    rights.require_chat(person, f"Make {other.name_and_ids} a member", body)
    people.change(tx, other.id, role="member")
    outbox.put(tx, Address.parse(other.id), "You are now a member here. Try /help.")
    return people.find(tx, rt.settings, other.id), True


def make_owner(
    tx: Tx, rt: Runtime, person: Person, address: Address, identity: str, confirmed: bool = False
) -> Person | Wait:
    """Make someone an owner, and tell the others. Under any rule, it gives a wait for a second."""
    other = _human(tx, rt, person, identity)
    if other.is_owner:
        raise UserError(f"{other.name_and_ids} is already an owner.")
    if not confirmed:
        raise Unconfirmed(
            other.id,
            f"Make {other.name_and_ids} an owner? {_OWNERS_CAN} If they should only decide "
            f"some cards, use /people approver {other.id} PATTERN",
        )
    rights.require_chat(person, f"Make {other.name_and_ids} an owner", _OWNERS_CAN)
    change = Change(kind="owner", identity=other.id)
    return team_changes.make(tx, rt, person, address, change) or other


def add_approver(
    tx: Tx, rt: Runtime, person: Person, address: Address, identity: str, patterns: Sequence[str]
) -> Person | Wait:
    """Let someone decide the cards of more tools. Under a rule, it gives a wait for a second."""
    other = _human(tx, rt, person, identity)
    if other.is_owner:
        raise UserError(f"{other.name_and_ids} is an owner, and so decides every card already.")
    if not patterns:
        raise UserError(f"Name the tools, as in /people approver {other.id} bash @host")
    scope.check(rt.shared(Registry), patterns)
    if not (new := tuple(one for one in dict.fromkeys(patterns) if one not in other.approves)):
        return other
    if len(other.approves) + len(new) > MAX_PATTERNS:
        raise UserError(f"An approver can have {MAX_PATTERNS} patterns. Use wider ones, as @files.")
    what = f"Make {other.name_and_ids} an approver for {', '.join(new)}"
    rights.require_chat(person, what, "They will see the cards of those tools, and decide them.")
    change = Change(kind="approver", identity=other.id, patterns=new)
    waiting = team_changes.make(tx, rt, person, address, change)
    return waiting or people.find(tx, rt.settings, other.id)


def drop_approver(tx: Tx, rt: Runtime, person: Person, identity: str) -> Person:
    """Stop someone from being an approver. Approvals that they gave no longer count."""
    other = _managed(tx, rt, person, identity)
    if not other.approves:
        raise UserError(f"{other.name_and_ids} is not an approver. /people lists who is.")
    for one in other.ids:
        people.change(tx, one, approves=None, greeted=False)
    _lost_their_say(tx, rt, person, other, "an approver")
    return other


def remove(tx: Tx, rt: Runtime, person: Person, identity: str, confirmed: bool = False) -> Removed:
    """Take away someone's rights, grants and routes, on all their accounts, and stop their work.

    It takes one owner even under a rule, so that a stolen account can be shut out at once.
    """
    other = _managed(tx, rt, person, identity)
    if person.id in other.ids:
        raise UserError("You cannot remove yourself. Another owner can.")
    for setting in (people.OWNERS, people.MEMBERS):
        if named := other.ids.intersection(rt.settings[setting]):
            raise UserError(f"{min(named)} is in {setting.name}. Take them out there and restart.")
    if other.is_owner and not confirmed:
        undoing = " To undo it would take two people." * bool(approval_rules.load(tx))
        raise Unconfirmed(
            other.id,
            f"Remove the owner {other.name_and_ids}? They lose all access, and their automations "
            f"are paused. They and the other owners are told.{undoing}",
        )
    had_access = bool(other.role or other.approves)
    for one in other.ids:
        people.change(tx, one, role=None, widened=[], approves=None, greeted=not had_access)
    tx.delete(grants, grants.c.holder.in_(other.ids))
    console_sessions.sweep(rt.settings, tx)
    team_changes.withdraw_for(tx, rt, other)
    theirs = [route for route in routes.load(tx) if route.chat.chat_key in other.ids]
    routes.save(tx, [route for route in routes.load(tx) if route not in theirs])
    if other.is_owner or other.approves:
        what = "an owner" if other.is_owner else "an approver"
        _lost_their_say(tx, rt, person, other, f"{what}, and has no access")
    elif had_access:
        departures.enforce(tx, rt, person.id)
        for one in sorted(other.accounts):
            outbox.put(tx, Address.parse(one), "An owner has removed your access here.")
    listed = [chat.chat_key for chat in rt.settings[routes.CHATS] if chat.chat_key in other.ids]
    return Removed(people.find(tx, rt.settings, other.id), theirs, listed)


def _lost_their_say(tx: Tx, rt: Runtime, by: Person, other: Person, what: str) -> None:
    departures.enforce(tx, rt, by.id)
    team_changes.announce(tx, rt, f"{other.name_and_ids} is no longer {what}.", [by], [other])
    team_changes.refresh(tx, rt)


def widen(
    tx: Tx, rt: Runtime, person: Person, identity: str, patterns: Sequence[str]
) -> tuple[Person, list[str]]:
    """Let a member use more tools. Returns them, and all the patterns that they now have."""
    other = _human(tx, rt, person, identity)
    if not patterns:
        raise UserError(f"Name the tools, as in /people widen {other.id} @files:read")
    scope.check(rt.shared(Registry), patterns)
    widened = list(dict.fromkeys([*other.widened, *patterns]))
    what = f"Let {other.name_and_ids} also use {', '.join(patterns)}"
    rights.require_chat(person, what, "They can read through those tools without a card.")
    people.change(tx, other.id, widened=widened)
    return other, widened


def narrow(tx: Tx, rt: Runtime, person: Person, identity: str) -> Person:
    """Take a member back to the usual tools."""
    other = _managed(tx, rt, person, identity)
    for one in other.ids:
        people.change(tx, one, widened=[])
    return people.find(tx, rt.settings, other.id)


def pair(tx: Tx, rt: Runtime, person: Person, code: str) -> pairing.Redeemed:
    """Redeem a pairing code. A stranger may, since that is how the first owner is made.

    A link can give an account an owner's or an approver's say, so the other owners hear of that.
    """
    _require_named(person)
    redeemed = pairing.redeem(tx, rt.settings, person, code)
    if redeemed.outcome == "linked":
        linked = people.find(tx, rt.settings, person.id)
        if linked.is_owner or linked.approves:
            what = "an owner" if linked.is_owner else "an approver"
            news = f"{person.id} is now linked to {redeemed.issuer}, who is {what}."
            team_changes.announce(tx, rt, news, [people.find(tx, rt.settings, redeemed.issuer)])
        team_changes.refresh(tx, rt)
    return redeemed


def link_code(tx: Tx, rt: Runtime, person: Person) -> str:
    """Make a code with which the person can link their account on another platform."""
    _require_named(person)
    # An admitted group gives no rights that a link could carry elsewhere.
    if not (person.approves or people.find(tx, rt.settings, person.id).role):
        raise rights.NotAllowed(
            f"Send /pair CODE, with the code from Sayso's log. Your id is {person.id}."
        )
    return pairing.issue(tx, person.id)


def _managed(tx: Tx, rt: Runtime, person: Person, identity: str) -> Person:
    rights.require_owner(person)
    return people.find(tx, rt.settings, rt.shared(Names).person(tx, identity, person.id))


def _human(tx: Tx, rt: Runtime, person: Person, identity: str) -> Person:
    """Find someone who is to be given a right. A bot would count as a person and never decide."""
    other = _managed(tx, rt, person, identity)
    if rt.shared(Names).is_bot(other.id):
        raise UserError(f"{other.name_and_ids} is a bot, and only a person can have a role here.")
    return other


def _require_named(person: Person) -> None:
    if person.at_console:
        raise rights.NotAllowed("Accounts are linked in Telegram and Slack, not in the console.")
    if people.is_anonymous(person.id):
        raise rights.NotAllowed(strangers.ANONYMOUS)


async def _offer_pairing(rt: Runtime) -> None:
    """Log a fresh pairing code whenever the last one expires, until the bot has an owner."""

    def code(tx: Tx) -> str | None:
        return None if people.owners(tx, rt.settings) else pairing.issue(tx)

    def show_link(code: str, name: str) -> None:
        if link := rt.channels[name].pairing_link(code):
            log.warning("Or open this link in %s, and press Start: %s", name.title(), link)

    while rt.channels.keys() & rt.platforms_set_up and (fresh := await rt.store.run(code)):
        log.warning("Nobody owns this bot yet. To become its owner, send it: /pair %s", fresh)
        for name in rt.channels:
            show_link(fresh, name)
        with rt.store.listening("named", partial(show_link, fresh)):
            await asyncio.sleep(pairing.LIFETIME)


def install(rt: Runtime) -> None:
    rt.shared(Hooks).workers.append(partial(_offer_pairing, rt))
