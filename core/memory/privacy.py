"""Who may see what is remembered. This is the only place that decides it.

An audience is an identity (what was said in that person's direct chat), a group's chat key, or
SHARED. Being an owner opens nobody else's.
"""

from dataclasses import dataclass

from core.chat import chats, people
from core.chat.address import Address
from core.chat.ids import parse_identity
from core.chat.people import Person
from core.errors import UserError
from core.runs.runs import Run
from core.runtime import Runtime
from core.store.db import Tx
from core.store.tables.chat import chats as chat_rows

SHARED = "shared"


@dataclass(frozen=True)
class Audiences:
    own: str  # What is said or stored here is filed under this.
    visible: tuple[str, ...]  # What may be read here. It includes SHARED.


def audiences(tx: Tx, rt: Runtime, run: Run) -> Audiences:
    """By where the run answers, which for an automation is where it reports."""
    return audiences_at(tx, people.find(tx, rt.settings, run.spec.person), run.spec.address)


def audiences_at(tx: Tx, person: Person, address: Address) -> Audiences:
    """For a person at an address, as with a typed command."""
    if person.is_alone_in(address):
        return Audiences(person.id, (*sorted(person.ids), SHARED))
    if is_person(address.chat_key):
        # Work that reports to someone else's direct chat may read neither person's memory.
        return Audiences(person.id, (SHARED,))
    group = chats.get(tx, address).key
    earlier = tx.all(chat_rows.select().where(chat_rows.c.moved_to == group))
    return Audiences(group, (group, *(row.key for row in earlier), SHARED))


def is_anothers(person: Person, chat_key: str) -> bool:
    """Whether it is someone else's direct chat. Whoever is at the terminal has the database."""
    at_terminal = people.LOCAL in (person.id, chat_key)
    return is_person(chat_key) and chat_key not in person.ids and not at_terminal


def is_person(audience: str) -> bool:
    try:
        return audience == people.LOCAL or bool(parse_identity(audience))
    except UserError:
        return False
