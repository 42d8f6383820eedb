"""Choosing which chats get which cards."""

from core.chat import chats, ids, names, outbox, people
from core.chat.address import Address
from core.chat.names import Names
from core.chat.people import Person
from core.errors import UserError
from core.gate import routes, scope
from core.gate.routes import ANYWHERE, DIRECT, GROUPS, SOURCES, Route
from core.operations import rights
from core.runtime import Runtime
from core.store.db import Tx
from core.tools.registry import Registry

MAX_ROUTES = 30
HERE = "here"
_ASKED = {GROUPS: "in groups and channels", DIRECT: "in direct chats", ANYWHERE: "anywhere"}


def list_routes(tx: Tx, rt: Runtime, person: Person) -> list[Route]:
    rights.require_owner(person)
    return routes.load(tx)


def add(
    tx: Tx, rt: Runtime, person: Person, address: Address, pattern: str, chat: str, source: str = ""
) -> Route:
    """Send a pattern's cards to a chat too, and tell that chat and the other owners.

    `address` is what "here" means. Unless `source` says so, what is asked in a direct chat reaches
    no chat but an owner's own. The route replaces those that it includes.
    """
    rights.require_owner(person)
    scope.check(rt.shared(Registry), [pattern])
    to, owners = _chat(tx, rt, person, address, chat), people.owners(tx, rt.settings)
    if to.channel not in rt.platforms_set_up:
        raise UserError(f"{to.channel.title()} is not set up, so no card could get to {to}.")
    if not routes.may_read(tx, rt, to):
        raise UserError(f"{names.label(tx, to.chat_key)} has no access. Admit them first.")
    if source.lower() in ("", *SOURCES):
        source = source.lower() or (ANYWHERE if to.chat_key in owners else GROUPS)
    else:
        source = _chat(tx, rt, person, address, source).chat_key
    route, before = Route(pattern=pattern, chat=to, source=source), routes.load(tx)
    if route in before:
        return route
    kept = [other for other in before if not _replaces(route, other)]
    if len(kept) >= MAX_ROUTES:
        raise UserError(f"There are {MAX_ROUTES} routes already. Remove one first.")
    rights.require_chat(person, "Add a route", f"{describe(tx, route)} Everyone there reads them.")
    routes.save(tx, [*kept, route])
    news = f"{_who(person)} added a route. {describe(tx, route)}"
    if to.chat_key not in (address.chat_key, *owners):  # If it refuses this, they hear so now.
        outbox.put(tx, to, news, asker=person.id)
    _tell_others(tx, rt, person, news)
    return route


def remove(
    tx: Tx, rt: Runtime, person: Person, address: Address, pattern: str, chat: str = ""
) -> list[Route]:
    """Remove a pattern's routes, or only those to one chat. Cards that were sent stay."""
    rights.require_owner(person)
    to, before = _chat(tx, rt, person, address, chat) if chat else None, routes.load(tx)
    gone = [route for route in before if route.pattern == pattern and to in (None, route.chat)]
    if not gone:
        raise UserError("There is no such route. /approvals route lists them.")
    routes.save(tx, [route for route in before if route not in gone])
    were = "\n".join(describe(tx, route) for route in gone)
    _tell_others(tx, rt, person, f"{_who(person)} removed this route:\n{were}")
    return gone


def describe(tx: Tx, route: Route) -> str:
    """Say in a sentence what a route does."""
    cards = "All cards" if route.pattern == "*" else f"Cards for {route.pattern}"
    asked = _ASKED.get(route.source) or f"in {names.label(tx, route.source)}"
    thread = f", in the thread {route.chat.thread}" if route.chat.thread else ""
    return f"{cards} that are asked {asked} go to {names.label(tx, route.chat.chat_key)}{thread}."


def _replaces(new: Route, old: Route) -> bool:
    """Tell whether both are for the same tools and chat, and not just for different sources."""
    same = (new.pattern, new.chat) == (old.pattern, old.chat)
    return same and ANYWHERE in (new.source, old.source)


def _chat(tx: Tx, rt: Runtime, person: Person, address: Address, text: str) -> Address:
    if text.lower() != HERE:
        return chats.resolve(tx, rt.shared(Names).chat(tx, text, person.id))
    if (place := address.channel) in (people.TERMINAL, ids.CONSOLE):
        raise UserError(f"The {place} cannot be part of a route. Name a chat, such as #oncall.")
    return address.but(thread="")


def _who(person: Person) -> str:
    return "Someone at Sayso's terminal" if person.id == people.LOCAL else person.name


def _tell_others(tx: Tx, rt: Runtime, person: Person, news: str) -> None:
    for owner in people.owners(tx, rt.settings):
        if owner not in person.ids:
            outbox.put(tx, Address.parse(owner), news)
