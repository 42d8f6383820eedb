"""Who has access: pairing, members and groups."""

import asyncio
import logging
from collections.abc import Callable
from functools import partial

from bot.commands import Command, Commands, Replace, Reply, Request
from bot.platforms import PLATFORMS
from core.chat import chats, outbox, pairing, people, strangers
from core.chat.address import Address
from core.chat.ids import parse_identity
from core.chat.posts import Button, Post, note, say, text, title
from core.errors import UserError
from core.gate import scope
from core.runs.hooks import Hooks
from core.runtime import Runtime
from core.settings import parse_list
from core.store.db import Tx
from core.store.tables.chat import chats as chat_rows
from core.store.tables.chat import people as people_rows
from core.store.tables.gate import grants
from core.times import show_duration
from core.tools.registry import Registry

log = logging.getLogger(__name__)

MAX_LISTED = 100
USAGE = "admit ID | owner ID | remove ID | widen ID PATTERN… | narrow ID"


def pair(request: Request) -> Reply:
    tx, person = request.tx, request.person
    if people.is_anonymous(person.id):
        return strangers.ANONYMOUS
    if request.args.strip():
        return pairing.redeem(tx, request.rt.settings, person, request.args)
    # An admitted group gives no rights that a link could carry elsewhere.
    if not people.find(tx, request.rt.settings, person.id).role:
        return f"Send /pair CODE, with the code from Sayso's log. Your id is {person.id}."
    code, lifetime = pairing.issue(tx, person.id), show_duration(pairing.LIFETIME)
    how = f"Within {lifetime}, send me this from your account on the other platform:"
    others = [p for p in PLATFORMS.values() if p.command_prefix != "/"]
    lines = [
        how,
        f"/pair {code}",
        *(f"In {p.title}: {p.command_prefix}pair {code}" for p in others),
    ]
    outbox.put(tx, person.privately(request.address), "\n".join(lines))
    return None


def manage(request: Request) -> Reply:
    if not request.args.strip():
        return _list(request)
    action, *rest = request.args.split(maxsplit=2)
    if action.lower() not in _ACTIONS or not rest:
        raise UserError(f"Use /people {USAGE}")
    identity = parse_identity(rest[0])
    return Replace(say(_ACTIONS[action.lower()](request, identity, "".join(rest[1:]))))


def _admit(role: people.Role, request: Request, identity: str, _: str) -> str:
    before = people.find(request.tx, request.rt.settings, identity)
    if before.role in ("owner", role):
        return f"{_name(before)} is already {'an owner' if before.is_owner else 'a member'}."
    people.change(request.tx, identity, role=role)
    what = "an owner" if role == "owner" else "a member"
    outbox.put(request.tx, Address.parse(identity), f"You are now {what} here. Try /help.")
    return f"{_name(before)} is now {what}, admitted by {request.person.name}."


def _remove(request: Request, identity: str, _: str) -> str:
    settings = request.rt.settings
    person = people.find(request.tx, settings, identity)
    if request.person.id in person.ids:
        raise UserError("You cannot remove yourself. Another owner can.")
    for setting in (people.OWNERS, people.MEMBERS):
        if named := person.ids.intersection(settings[setting]):
            raise UserError(f"{min(named)} is in {setting.name}. Take them out there and restart.")
    for one in person.ids:
        people.change(request.tx, one, role=None, widened=[], greeted=True)
    request.tx.delete(grants, grants.c.holder.in_(person.ids))
    return f"{_name(person)} no longer has access, except in groups that are admitted as a whole."


def _widen(request: Request, identity: str, patterns: str) -> str:
    person, wanted = people.find(request.tx, request.rt.settings, identity), parse_list(patterns)
    if not wanted:
        raise UserError(f"Name the tools, as in /people widen {identity} @files:read")
    scope.check(request.rt.shared(Registry), wanted)
    widened = list(dict.fromkeys([*person.widened, *wanted]))
    people.change(request.tx, identity, widened=widened)
    return f"{_name(person)} may now also use {', '.join(widened)}. Changes still ask an owner."


def _narrow(request: Request, identity: str, _: str) -> str:
    person = people.find(request.tx, request.rt.settings, identity)
    for one in person.ids:
        people.change(request.tx, one, widened=[])
    return f"{_name(person)} is back to a member's usual tools."


_ACTIONS: dict[str, Callable[[Request, str, str], str]] = {
    "admit": partial(_admit, "member"),
    "owner": partial(_admit, "owner"),
    "remove": _remove,
    "widen": _widen,
    "narrow": _narrow,
}


def _list(request: Request) -> Post:
    tx, settings = request.tx, request.rt.settings
    stored = tx.all(people_rows.select().where(people_rows.c.role.is_not(None)).limit(MAX_LISTED))
    known = [*settings[people.OWNERS], *settings[people.MEMBERS], *(row.identity for row in stored)]
    everyone = {p.ids: p for p in (people.find(tx, settings, identity) for identity in known)}
    lines = [
        f"{_name(p)}: {p.role}" + (f", with {', '.join(set(p.widened))}" if p.widened else "")
        for p in everyone.values()
    ]
    groups = chat_rows.select().where(chat_rows.c.admitted, chat_rows.c.moved_to.is_(None))
    lines += [f"Everyone in {g.title} ({g.key}): member" for g in tx.all(groups.limit(MAX_LISTED))]
    return say(title("People"), "\n".join(lines) or "Nobody yet.", note(f"/people {USAGE}"))


def _name(person: people.Person) -> str:
    ids = ", ".join(sorted(person.ids))
    return ids if person.name in person.ids else f"{person.name} ({ids})"


def group(request: Request) -> Reply:
    if request.person.is_alone_in(request.address):
        raise UserError("Send /group in the group or channel that you mean.")
    match request.args.lower().split():
        case []:
            pass
        case ["admit", *state] if state in ([], ["on"], ["off"]):
            chats.change(request.tx, request.address, admitted=state != ["off"])
        case ["private", *state] if state in ([], ["on"], ["off"]):
            chats.change(request.tx, request.address, allows_private=state != ["off"])
        case _:
            raise UserError("Use /group admit on|off, or /group private on|off.")
    chat = chats.get(request.tx, request.address)
    who = (
        "Everyone here is a member." if chat.admitted else "Only owners and members reach me here."
    )
    private = "here, for all to see" if chat.allows_private else "in the asker's direct chat"
    admit = Button(label="Admit everyone here", command="group admit on")
    if chat.admitted:
        admit = Button(label="Stop admitting everyone", command="group admit off")
    allow = Button(label="Allow private tools here", command="group private on")
    if chat.allows_private:
        allow = Button(label="Keep private tools out", command="group private off")
    blocks = (text(f"{who}\nMail, files and other private tools answer {private}."),)
    return Replace(Post(blocks=blocks, buttons=((admit,), (allow,))))


async def _offer_pairing(rt: Runtime) -> None:
    def code(tx: Tx) -> str | None:
        return None if people.owners(tx, rt.settings) else pairing.issue(tx)

    while rt.channels.keys() - {people.TERMINAL} and (fresh := await rt.store.run(code)):
        log.warning("Nobody owns this bot yet. To become its owner, send it: /pair %s", fresh)
        await asyncio.sleep(pairing.LIFETIME)


def install(rt: Runtime) -> None:
    rt.shared(Commands).add(
        Command(
            "pair", "Become the owner, or link your two accounts", pair, "[CODE]", who="anyone"
        ),
        Command("people", "List, admit and remove people", manage, who="owner", private=True),
        Command("group", "Choose who and what is allowed in this group", group, who="owner"),
    )
    rt.shared(Hooks).workers.append(partial(_offer_pairing, rt))
