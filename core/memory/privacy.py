"""Who may see what is remembered. This is the only place that decides it.

An audience is an identity (for what was said in that person's direct chat), a group's chat key, or
SHARED. Being an owner gives no access to anyone else's audience.
"""

from dataclasses import dataclass

from core.chat import chats, people
from core.chat.address import Address
from core.chat.ids import is_console, parse_identity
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
    """Return a run's audiences, by the chat where it answers or, as an automation, reports."""
    return audiences_at(tx, people.find(tx, rt.settings, run.spec.person), run.spec.address)


def audiences_at(tx: Tx, person: Person, address: Address) -> Audiences:
    """Return the audiences of a person at an address, such as for a typed command."""
    if person.is_direct_chat(address):
        return Audiences(person.id, (*sorted(person.ids), SHARED))
    if is_person(address.chat_key):
        # Work that reports to someone else's direct chat may read neither person's memory.
        return Audiences(person.id, (SHARED,))
    group = chats.get(tx, address).key
    earlier = tx.all(chat_rows.select().where(chat_rows.c.moved_to == group))
    return Audiences(group, (group, *(row.key for row in earlier), SHARED))


def is_others_direct_chat(person: Person, chat_key: str) -> bool:
    """Whether `chat_key` is someone else's direct chat.

    It never is for a person at the terminal, who can read the database anyway, or for the
    terminal's own chat.
    """
    at_terminal = people.LOCAL in (person.id, chat_key)
    return is_person(chat_key) and chat_key not in person.ids and not at_terminal


def is_person(audience: str) -> bool:
    """Whether an audience or a chat key is a person's identity."""
    try:
        return audience == people.LOCAL or is_console(audience) or bool(parse_identity(audience))
    except UserError:
        return False
