"""The checks with which operations begin."""

from core.chat.address import Address
from core.chat.people import LOCAL, TERMINAL, Person
from core.errors import UserError
from core.gate import approval_rules
from core.memory import privacy
from core.runtime import Runtime
from core.settings import HOST_TOOLS
from core.store.db import Tx
from core.types.policy import Preview


class NotAllowed(UserError):
    """The request may be sound, but this person lacks the right to make it."""


class NeedsChat(NotAllowed):
    """A change that was asked for in the console must be confirmed in a chat.

    A command that raises it gets a card there, which shows `preview`.
    """

    def __init__(self, preview: Preview) -> None:
        super().__init__(f"The console cannot do this, so ask for it in chat: {preview.title}")
        self.preview = preview


def require_chat(person: Person, what: str, body: str = "", language: str = "") -> None:
    """Keep the console from a change that widens authority, runs on the host or adds code.

    Call it after the checks and before any slow work. The card must say all that will change: the
    change is made only if `what` and `body` are still the same when it is confirmed.
    """
    if person.at_console:
        raise NeedsChat(Preview(title=what, body=body, language=language))


def require_member(person: Person) -> None:
    """Refuse anyone who is neither an owner nor a member."""
    if not person.role and person.approves:
        raise NotAllowed("You are an approver here, so you can only approve or reject cards.")
    if not person.role:
        raise NotAllowed(f"Only an owner or a member can do that. Your id is {person.id}.")


def require_owner(person: Person, refusal: str = "Only an owner can do that.") -> None:
    if not person.is_owner:
        known = person.role or person.approves
        raise NotAllowed(
            refusal if known else f"Only an owner can do that. Your id is {person.id}."
        )


def require_decider(person: Person) -> None:
    """Refuse anyone who is neither an owner nor an approver. An approver need not be a member."""
    if not person.approves:
        require_owner(person)


def require_member_or_approver(person: Person) -> None:
    if not person.approves:
        require_member(person)


def require_local(person: Person) -> None:
    """Refuse anyone but the user of Sayso's machine, who can read its files and database anyway."""
    if person.id != LOCAL:
        raise NotAllowed("That can be done only with the `sayso` command, on Sayso's machine.")


def require_may_add_code(tx: Tx, rt: Runtime, person: Person, what: str) -> None:
    """Refuse code from afar that would run outside the sandbox, unless the server allows that."""
    require_owner(person)
    if person.id != LOCAL and not rt.settings[HOST_TOOLS]:
        raise NotAllowed(
            f"{what} runs outside the sandbox. Set it up on Sayso's machine, or set "
            f"{HOST_TOOLS.name}=true there to allow it from here."
        )
    if person.id != LOCAL and approval_rules.load(tx):
        raise NotAllowed(
            f"{what} runs outside the sandbox, where it could undo your approval rules. So while "
            "there is a rule, set it up on Sayso's machine."
        )


def require_may_act_for(person: Person, asker: str, refusal: str) -> None:
    """Refuse anyone but an owner or `asker`, and also an asker who has lost their access."""
    require_member(person)
    if not person.may_act_for(asker):
        raise NotAllowed(refusal)


def require_in_chat(person: Person, address: Address) -> None:
    """Refuse a stranger, and anyone who names a direct chat that is not theirs, even an owner."""
    require_member(person)
    at_terminal = address.channel == TERMINAL and not person.is_owner
    if at_terminal or privacy.is_others_direct_chat(person, address.chat_key):
        raise NotAllowed("That is someone else's direct chat.")


def require_may_configure(person: Person, address: Address, refusal: str) -> None:
    """Refuse anyone who may not change this chat's settings."""
    require_in_chat(person, address)
    if not person.may_configure(address):
        raise NotAllowed(refusal)
