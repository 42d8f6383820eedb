"""Who someone is and what they may do. Identity is the platform's user id, never a name."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Literal, TypedDict, Unpack

from sqlalchemy import select

from core.chat import chats, outbox
from core.chat.address import Address
from core.chat.ids import account_of, at_console, id_list, is_console, parse_identity
from core.chat.posts import Post
from core.settings import Setting, Settings
from core.store.db import Tx
from core.store.tables.chat import people
from core.text import one_line, visible

Role = Literal["owner", "member"]

TERMINAL = "terminal"
# Whoever can run `sayso` on this home can read its settings too, and is an owner.
LOCAL = f"{TERMINAL}:local"


def _identities(text: str) -> tuple[str, ...]:
    return tuple(map(parse_identity, id_list(text)))


OWNERS = Setting(
    "SAYSO_OWNERS", _identities, "", "telegram:1001,slack:U1001", "Who approves and configures"
)
MEMBERS = Setting("SAYSO_MEMBERS", _identities, "", "telegram:1002", "Who else may chat")
_DECIDING = (
    select(people.c.identity)
    .where((people.c.role == "owner") | people.c.approves.is_not(None))
    .order_by(people.c.identity)
)


@dataclass(frozen=True)
class Person:
    id: str  # The identity that is acting.
    name: str
    role: Role | None
    ids: frozenset[str]  # With the identities linked to it. What any of them made is theirs.
    widened: tuple[str, ...] = ()
    approves: tuple[str, ...] = ()  # The tools whose cards they decide. It needs and gives no role.

    @property
    def is_owner(self) -> bool:
        return self.role == "owner"

    @property
    def at_console(self) -> bool:
        """Whether they act through the console, whose session could have been stolen."""
        return is_console(self.id)

    @property
    def accounts(self) -> frozenset[str]:
        """Their identities, without those that the console has linked to them."""
        return frozenset(one for one in self.ids if not is_console(one))

    @property
    def name_and_ids(self) -> str:
        """Name them for a change of rights. A name alone could be anyone's."""
        ids = ", ".join(sorted(self.accounts))
        return ids if self.name in self.ids else f"{self.name} ({ids})"

    def may_act_for(self, identity: str | None) -> bool:
        """Whether they may see and steer what `identity` asked for: an owner or the asker may."""
        return self.is_owner or identity in self.ids

    def may_configure(self, address: Address) -> bool:
        """Whether they may change a chat's settings. A member may in their direct chat only."""
        return self.is_owner or self.is_direct_chat(address)

    def is_direct_chat(self, address: Address) -> bool:
        """Whether this is their direct chat."""
        return address.chat_key in self.ids or address.channel == TERMINAL

    def direct_address(self, address: Address) -> Address:
        """Return `address` if it is their direct chat, and otherwise their direct chat."""
        return address if self.is_direct_chat(address) else Address.parse(self.id)


class Changes(TypedDict, total=False):
    """The fields that `change` can set."""

    person: str
    name: str
    role: Role | None
    widened: Sequence[str]
    approves: Sequence[str] | None
    greeted: bool


def is_anonymous(identity: str) -> bool:
    """Whether it stands for a group's admins or a channel, and so for nobody in particular."""
    return ":anonymous" in identity


def find(tx: Tx, settings: Settings, identity: str, where: Address | None = None) -> Person:
    """Look up a person and their role.

    If `where` is an admitted group, anyone there is a member.
    """
    row = tx.get(people, identity)
    linked = tx.find(people, person=row.person) if row else []
    ids = frozenset({identity, *(other.identity for other in linked)})
    roles = {other.role for other in linked}
    role: Role | None = None
    if "owner" in roles or not ids.isdisjoint({LOCAL, *settings[OWNERS]}):
        role = "owner"
    elif (
        "member" in roles
        or not ids.isdisjoint(settings[MEMBERS])
        or (where and not is_anonymous(identity) and chats.get(tx, where).admitted)
    ):
        role = "member"
    widened = tuple(pattern for other in linked for pattern in other.widened)
    approves = tuple(dict.fromkeys(pattern for other in linked for pattern in other.approves or ()))
    unnamed = "Owner" if identity == at_console(LOCAL) else account_of(identity)
    name = name_of(tx, identity) or unnamed
    return Person(identity, name, role, ids, widened, approves)


def name_of(tx: Tx, identity: str) -> str:
    """Give a person's one name, or "". Of linked accounts, the one that made the link names it."""
    row = tx.get(people, identity)
    linked = tx.find(people, person=row.person) if row else []
    first = sorted(linked, key=lambda other: (other.identity != other.person, other.identity))
    return next((other.name for other in first if other.name not in ("", other.identity)), "")


def identities(tx: Tx, identity: str) -> frozenset[str]:
    """Give an identity together with those that are linked to it."""
    row = tx.get(people, identity)
    linked = tx.find(people, person=row.person) if row else []
    return frozenset({identity, *(other.identity for other in linked)})


def lasting_chat(tx: Tx, platforms: Collection[str], address: Address) -> Address:
    """Swap a console's chat for its person's on one of these platforms, if they have one there."""
    if not is_console(address.chat_key):
        return address
    own = [account_of(address.chat_key), *sorted(identities(tx, address.chat_key))]
    return next((chat for chat in map(Address.parse, own) if chat.channel in platforms), address)


def change(tx: Tx, identity: str, **values: Unpack[Changes]) -> None:
    if not tx.update(people, identity, **values):
        tx.insert(people, **{"identity": identity, "person": identity, **values})


def find_sender(
    tx: Tx, settings: Settings, identity: str, name: str, where: Address | None
) -> Person:
    """Look up a sender as `find` does, and store their present name if they have any right."""
    person, name = find(tx, settings, identity, where), one_line(visible(name), 40)
    row = tx.get(people, identity)
    if not (person.role or person.approves) or not name or (row and name == row.name):
        return person
    change(tx, identity, name=name)
    return find(tx, settings, identity, where)


def owners(tx: Tx, settings: Settings) -> list[str]:
    """List every identity that an owner has on a chat platform."""
    named = people.c.identity.in_(settings[OWNERS]) | (people.c.role == "owner")
    persons = people.select().with_only_columns(people.c.person).where(named)
    linked = tx.all(people.select().where(people.c.person.in_(persons)))
    found = dict.fromkeys([*settings[OWNERS], *(row.identity for row in linked)])
    return [identity for identity in found if identity != LOCAL and not is_console(identity)]


def deciding(tx: Tx, settings: Settings) -> list[Person]:
    """List the owners and the approvers, with linked accounts as one, and without the terminal."""
    known = [*settings[OWNERS], *tx.scalars(_DECIDING), LOCAL]  # An account can be linked to it.
    found: dict[frozenset[str], Person] = {}
    for person in (find(tx, settings, identity) for identity in known):
        found.setdefault(person.ids, person)
    return [person for person in found.values() if person.accounts != {LOCAL}]


def tell_owners(
    tx: Tx, settings: Settings, post: Post | str, key: str | None = None, skip: tuple[str, ...] = ()
) -> None:
    """Send a post to every owner's direct chat, or to the terminal if there is no owner."""
    for identity in owners(tx, settings) or [LOCAL]:
        if identity not in skip:
            outbox.put(tx, Address.parse(identity), post, key=key)
