"""Who is signed in to the console. Only a digest of each browser's token is stored.

A session starts unclaimed, with the token of a link or of a browser that showed a code. Claiming
it swaps that token for a new one, so a link works once, and a planted cookie gains nothing.
"""

import hashlib
import secrets

from core.chat import chats, ids, people
from core.chat.address import Address
from core.records import Record
from core.settings import Settings
from core.store import state
from core.store.db import Tx
from core.store.tables.chat import people as people_rows
from core.times import DAY, MINUTE

KEY = "console sessions"
TO_CLAIM, LIFETIME, MAX_IDLE = 5 * MINUTE, 30 * DAY, 14 * DAY
NOTE_USE_EVERY = 10 * MINUTE
MAX_SESSIONS = 50
CHANGED = "console sessions"  # A signal.


class Session(Record):
    name: str  # Short and public, for lists.
    digest: str
    identity: str  # At the console, such as `console:telegram-1001`.
    browser: str
    claimed: bool
    began_at: float
    used_at: float

    def has_ended(self, now: float) -> bool:
        """A time far in the future was stored before the clock was set back, and ends it too."""
        too_old = abs(now - self.began_at) > (LIFETIME if self.claimed else TO_CLAIM)
        return too_old or now - self.used_at > MAX_IDLE


def new_token() -> str:
    return secrets.token_urlsafe(32)


def digest(token: str) -> str:
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()


def in_force(tx: Tx, settings: Settings) -> list[Session]:
    """List the sessions that have not ended and are still an owner's, the oldest first."""
    stored = map(Session.model_validate, state.get(tx, KEY, ()))
    fresh = (session for session in stored if not session.has_ended(tx.now))
    return [s for s in fresh if people.find(tx, settings, s.identity).is_owner]


def begin(tx: Tx, settings: Settings, account: str, token_digest: str, browser: str) -> Session:
    """Add an unclaimed session, and link the account's identity at the console to it."""
    identity, row = ids.at_console(account), tx.get(people_rows, account)
    people.change(tx, account, person=row.person if row else account)
    people.change(tx, identity, person=row.person if row else account)
    if zone := chats.get(tx, Address.parse(account)).timezone:
        chats.change(tx, Address.parse(identity), timezone=zone)
    session = Session(
        name=secrets.token_hex(3),
        digest=token_digest,
        identity=identity,
        browser=browser,
        claimed=False,
        began_at=tx.now,
        used_at=tx.now,
    )
    save(tx, [*in_force(tx, settings), session])
    return session


def claim(tx: Tx, settings: Settings, token: str, browser: str) -> str | None:
    """Swap the token of an unclaimed session for the one that signs in. None if there is none."""
    if not (found := _with_token(tx, settings, token)) or found.claimed:
        return None
    _update(
        tx, settings, found.but(digest=digest(new := new_token()), claimed=True, browser=browser)
    )
    return new


def find(tx: Tx, settings: Settings, token: str) -> Session | None:
    """Find the session that a browser's token signs in to, and note that it is in use."""
    if not (found := _with_token(tx, settings, token)) or not found.claimed:
        return None
    if tx.now - found.used_at > NOTE_USE_EVERY:
        _update(tx, settings, found.but(used_at=tx.now))
    return found


def save(tx: Tx, sessions: list[Session]) -> None:
    state.put(tx, KEY, [session.model_dump() for session in sessions[-MAX_SESSIONS:]] or None)
    tx.signal(CHANGED)


def sweep(settings: Settings, tx: Tx) -> None:
    """Forget the ended sessions, so that none comes back if its person is an owner again."""
    if len(left := in_force(tx, settings)) < len(state.get(tx, KEY, ())):
        save(tx, left)


def _with_token(tx: Tx, settings: Settings, token: str) -> Session | None:
    wanted = digest(token)
    return next((s for s in in_force(tx, settings) if s.digest == wanted), None)


def _update(tx: Tx, settings: Settings, changed: Session) -> None:
    save(tx, [changed if s.name == changed.name else s for s in in_force(tx, settings)])
