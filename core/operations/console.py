"""Signing in to the console, and ending its sessions."""

import re
import secrets
import time
from dataclasses import dataclass
from functools import partial
from urllib.parse import urlsplit

from core.chat import console_sessions, ids, outbox, people
from core.chat.console_sessions import Session
from core.chat.people import Person
from core.errors import UserError
from core.gate import approvals, console
from core.operations import rights
from core.runs.hooks import Hooks
from core.runtime import Runtime
from core.settings import Setting, Settings, parse_listen, parse_url
from core.store.db import Tx
from core.times import MINUTE


def _parse_origin(text: str) -> str:
    parts = urlsplit(url := parse_url(text).lower())
    if parts.path or parts.query or parts.fragment or parts.username or parts.port == 0:
        raise UserError("the console needs a host name of its own, with no path after it")
    return url.removesuffix(":443" if parts.scheme == "https" else ":80")


LISTEN = Setting(
    "SAYSO_CONSOLE_LISTEN", parse_listen, "", "127.0.0.1:8780", "Serves the console at this address"
)
URL = Setting(
    "SAYSO_CONSOLE_URL",
    _parse_origin,
    "",
    "https://sayso.example.com",
    "Where your browser reaches the console through a proxy or Tailscale",
)
OFF = f"The console is off. On Sayso's machine, set {LISTEN.name}={LISTEN.example} and restart."
OUTWARD = (
    "Whoever is signed in to the console can approve mail, posts and other calls that carry data "
    "out, with no card in chat."
)
CODE_LIFETIME, MAX_VISITORS = 10 * MINUTE, 500
_LETTERS = "BCDFGHJKMNPQRSTVWXZ"


@dataclass(frozen=True)
class Visitor:
    code: str
    browser: str
    since: float  # By the monotonic clock.


class Visitors:
    """The browsers that show a code, by their token's digest. Get it with `rt.shared`.

    They are kept in memory, so that a visitor causes neither a message nor a write.
    """

    def __init__(self, rt: Runtime) -> None:
        self._known: dict[str, Visitor] = {}

    def waiting(self) -> dict[str, Visitor]:
        oldest = time.monotonic() - CODE_LIFETIME
        return {key: one for key, one in self._known.copy().items() if one.since > oldest}

    def add(self, token: str, browser: str) -> Visitor:
        code = "-".join("".join(secrets.choice(_LETTERS) for _ in range(4)) for _ in range(2))
        visitor = Visitor(code, browser, time.monotonic())
        everyone = [*self.waiting().items(), (console_sessions.digest(token), visitor)]
        self._known = dict(everyone[-MAX_VISITORS:])
        return visitor

    def forget(self, token_digest: str) -> None:
        self._known.pop(token_digest, None)


def address(settings: Settings) -> str:
    """Give the URL at which a browser finds the console, or would if it were on."""
    host, port = settings[LISTEN] or parse_listen(LISTEN.example) or ("", 0)
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return settings[URL] or f"http://{f'[{host}]' if ':' in host else host}:{port}"


def list_sessions(tx: Tx, rt: Runtime, person: Person) -> list[tuple[Session, Person]]:
    """List every owner's sessions, so that any owner can end a stolen one."""
    rights.require_owner(person)
    found = console_sessions.in_force(tx, rt.settings)
    return [(session, people.find(tx, rt.settings, session.identity)) for session in found]


def admit(tx: Tx, rt: Runtime, person: Person, code: str) -> Session:
    """Sign in the browser that shows this code, as this person."""
    rights.require_owner(person)
    if person.at_console:
        raise rights.NotAllowed("Send that code in Telegram or Slack, not in the console.")
    visitors, typed = rt.shared(Visitors), re.sub("[^A-Z]", "", code.upper())
    for token_digest, visitor in visitors.waiting().items():
        if visitor.code.replace("-", "") == typed:
            visitors.forget(token_digest)
            return console_sessions.begin(tx, rt.settings, person.id, token_digest, visitor.browser)
    if not rt.settings[LISTEN]:
        raise UserError(OFF)
    raise UserError(
        "No browser shows that code. Check its letters, or load the page for a new one."
    )


def link(tx: Tx, rt: Runtime, person: Person, owner: str = "") -> tuple[str, Person]:
    """Make a link that signs in once, as this owner or else the first. Returns whose it is, too."""
    rights.require_local(person)
    owners = people.owners(tx, rt.settings)
    account = ids.parse_identity(owner) if owner else next(iter(owners), people.LOCAL)
    if owner and account not in owners:
        raise UserError(f"{account} is no owner. The owners are: {', '.join(owners) or 'none'}.")
    token = console_sessions.new_token()
    console_sessions.begin(tx, rt.settings, account, console_sessions.digest(token), "A link")
    return f"{address(rt.settings)}/sign-in/{token}", people.find(tx, rt.settings, account)


def revoke(tx: Tx, rt: Runtime, person: Person, name: str) -> int:
    """End the session with this name, or `all`. Returns how many that were."""
    rights.require_owner(person)
    found = console_sessions.in_force(tx, rt.settings)
    left = [session for session in found if name.lower() not in ("all", session.name)]
    if len(left) == len(found) and name.lower() != "all":
        raise UserError(f"There is no session {name[:20]!r}. /console lists them.")
    console_sessions.save(tx, left)
    return len(found) - len(left)


def outward(tx: Tx, rt: Runtime, person: Person, on: bool | None = None) -> bool:
    """Say whether the console may approve calls that carry data out. `on` sets that first."""
    rights.require_owner(person)
    if on is not None and on != console.allows_outward(tx):
        if on:
            rights.require_chat(person, "Let the console send data out", OUTWARD)
        console.allow_outward(tx, on)
        approvals.follow_console(tx, rt)
    return console.allows_outward(tx)


def _sweep(rt: Runtime, tx: Tx) -> None:
    console_sessions.sweep(rt.settings, tx)
    if not rt.settings[LISTEN]:  # No courier takes them, so they would look stuck.
        outbox.shelve(tx, ids.CONSOLE)


def install(rt: Runtime) -> None:
    rt.settings.declare(LISTEN, URL)
    rt.shared(Hooks).sweepers.append(partial(_sweep, rt))
    # At the start too, so that whoever was taken out of the settings loses their sessions for good.
    rt.shared(Hooks).monitors.append(lambda: rt.store.run(partial(_sweep, rt)))
