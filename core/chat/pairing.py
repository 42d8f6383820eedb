"""One-time codes that make the first owner, or link a person's identities on two platforms."""

import hashlib
import secrets
from dataclasses import dataclass
from typing import Literal

from core.chat import people
from core.chat.people import Person
from core.records import Json
from core.settings import Settings
from core.store import state
from core.store.db import Tx
from core.store.tables.chat import people as people_rows
from core.times import HOUR, MINUTE
from core.types.clock import ClockStep

LIFETIME = 15 * MINUTE
TRIES_EACH, TRIES_IN_ALL = 5, 100  # Wrong codes in an hour.
_LETTERS = "BCDFGHJKMNPQRSTVWXZ"
_CODES, _TRIES, _USED = "pairing codes", "pairing tries", "pairing used"
_FIRST_OWNER = ""
_RANK = {None: 0, "member": 1, "owner": 2}


@dataclass(frozen=True)
class Redeemed:
    outcome: Literal["owner", "linked", "again", "locked out", "wrong", "same platform", "outranks"]
    issuer: str = ""  # The identity that is now linked.


def issue(tx: Tx, identity: str = _FIRST_OWNER) -> str:
    """Make a code that links to `identity`, or makes the first owner. It replaces their last."""
    code = "".join(secrets.choice(_LETTERS) for _ in range(10))
    entry = {"digest": _digest(code), "until": tx.now + LIFETIME}
    state.put(tx, _CODES, _unexpired(tx) | {identity: entry})
    return f"{code[:5]}-{code[5:]}"


def redeem(tx: Tx, settings: Settings, person: Person, code: str) -> Redeemed:
    """Use up a code. A wrong one raises nothing, since that would undo the counting of the try."""
    used = state.get(tx, _USED, {})  # The last code that worked, for each identity.
    if (person.role or person.approves) and used.get(person.id) == _digest(code):
        return Redeemed("again")
    hour = int(tx.now // HOUR)
    tries = state.get(tx, _TRIES, {})
    wrong = tries["wrong"] if tries.get("hour") == hour else []
    if wrong.count(person.id) >= TRIES_EACH or len(wrong) >= TRIES_IN_ALL:
        return Redeemed("locked out")
    codes = _unexpired(tx)
    issuer = next((who for who, entry in codes.items() if entry["digest"] == _digest(code)), None)
    if issuer is None or (issuer == _FIRST_OWNER and people.owners(tx, settings)):
        state.put(tx, _TRIES, {"hour": hour, "wrong": [*wrong, person.id]})
        return Redeemed("wrong")
    del codes[issuer]
    state.put(tx, _CODES, codes)
    if issuer == _FIRST_OWNER:
        people.change(tx, person.id, role="owner")
        done = Redeemed("owner")
    else:
        done = _link(tx, people.find(tx, settings, issuer), people.find(tx, settings, person.id))
    if done.outcome in ("owner", "linked"):
        state.put(tx, _USED, used | {person.id: _digest(code)})
    return done


def may_link(tx: Tx) -> bool:
    """Say whether any code that is now valid would link two accounts."""
    return bool(_unexpired(tx).keys() - {_FIRST_OWNER})


def follow_clock(tx: Tx, step: ClockStep) -> None:
    """Leave each code the time that it had left."""
    codes = {
        who: code | {"until": step.moved(code["until"] - LIFETIME) + LIFETIME}
        for who, code in state.get(tx, _CODES, {}).items()
    }
    state.put(tx, _CODES, codes or None)


def _link(tx: Tx, issuer: Person, person: Person) -> Redeemed:
    platforms = [identity.partition(":")[0] for identity in [*issuer.accounts, *person.accounts]]
    if len(set(platforms)) < len(platforms):
        return Redeemed("same platform")
    # Otherwise a member could become an owner by talking one into typing a code.
    decides_more = not issuer.is_owner and not set(person.approves) <= set(issuer.approves)
    if _RANK[person.role] > _RANK[issuer.role] or decides_more:
        return Redeemed("outranks")
    people.change(tx, issuer.id, name=people.name_of(tx, issuer.id))
    for identity in person.ids:  # One that stayed behind would count as another person.
        people.change(tx, identity, person=tx.get(people_rows, issuer.id).person)
    return Redeemed("linked", issuer.id)


def _unexpired(tx: Tx) -> Json:
    return {who: code for who, code in state.get(tx, _CODES, {}).items() if code["until"] > tx.now}


def _digest(code: str) -> str:
    letters = "".join(filter(str.isalpha, code.upper()))
    return hashlib.sha256(letters.encode(errors="replace")).hexdigest()
