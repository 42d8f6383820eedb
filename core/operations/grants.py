"""Listing, making and revoking grants, which let calls run without a card."""

from dataclasses import dataclass

from sqlalchemy import select

from core.chat.people import Person
from core.errors import UserError
from core.gate import grants, trust
from core.gate.rules import SANDBOXED, SANDBOXED_ALWAYS
from core.operations import rights
from core.runtime import Runtime
from core.store.db import Tx
from core.store.tables.agent import calls, runs
from core.store.tables.gate import grants as rows
from core.times import DAY
from core.toolsets.files import ast_edit, write
from core.types.policy import Target
from core.types.rules import Rule


@dataclass(frozen=True)
class Grant:
    id: int
    rule: Rule
    holder: str  # The name of the member or automation. Empty for the owners' own.
    for_one_task: bool
    expires_at: float | None


def in_force(tx: Tx, rt: Runtime, person: Person, limit: int, after: int = 0) -> list[Grant]:
    """List the grants with ids above `after`, except those that have ended or expired."""
    rights.require_owner(person)
    c = rows.c
    active = select(runs.c.id).where(runs.c.state == "active")
    unfinished = select(calls.c.run_id).where(calls.c.run_id == c.run_id, ~calls.c.settled)
    applies = c.run_id.is_(None) | c.run_id.in_(active) | unfinished.exists()
    applies &= grants.unexpired(tx)
    return [
        Grant(r.id, Rule.model_validate(r.rule), r.holder_name, bool(r.run_id), r.expires_at)
        for r in tx.all(rows.select().where(applies, c.id > after).order_by(c.id).limit(limit))
    ]


def revoke(tx: Tx, rt: Runtime, person: Person, grant_id: int) -> None:
    rights.require_owner(person)
    if not tx.delete(rows, grant_id):
        raise UserError(f"There is no grant {grant_id}. /grants lists them.")


def revoke_all(tx: Tx, rt: Runtime, person: Person) -> None:
    rights.require_owner(person)
    tx.delete(rows, rows.c.id > 0)


def accept_offer(tx: Tx, rt: Runtime, person: Person, code: str) -> tuple[trust.Offer, float]:
    """Make the grant that was offered, if it still stands its trial. Gives its expiry too."""
    offer = _open_offer(tx, person, code)
    if objection := trust.objection(tx, rt, offer):
        raise UserError(f"That offer has lapsed, because {objection}. Nothing was allowed.")
    what = f"Allow this without a card for {trust.DAYS} days"
    rights.require_chat(person, what, trust.in_words(rt, offer))
    until = tx.now + trust.DAYS * DAY
    for rule in offer.rules:
        grants.add(tx, rule, offer.holder, person.id, expires_at=until)
    trust.save(tx, code, offer.but(state="accepted"))
    return offer, until


def decline_offer(tx: Tx, rt: Runtime, person: Person, code: str) -> trust.Offer:
    offer = _open_offer(tx, person, code)
    trust.save(tx, code, offer.but(state="declined"))
    return offer


def _open_offer(tx: Tx, person: Person, code: str) -> trust.Offer:
    rights.require_owner(person)
    if not (offer := trust.find(tx, code)):
        raise UserError(f"There is no offer {code[:20]!r}. Copy its id from the offer's last line.")
    if offer.state != "open":
        raise UserError(f"That offer was already {offer.state}. /grants lists what is allowed.")
    return offer


def sandboxed_commands(tx: Tx, rt: Runtime, person: Person, allow: bool | None = None) -> bool:
    """Say whether the owners' sandboxed commands pass for good, after setting that if given.

    Turning it off also takes back what was allowed for single tasks.
    """
    rights.require_owner(person)
    if allow:
        body = "They have no network, and /undo restores what they change. It holds for all owners."
        rights.require_chat(person, "Let sandboxed commands run without asking", body)
        grants.add(tx, SANDBOXED_ALWAYS, (grants.OWNERS, ""), person.id)
    elif allow is False:
        for row in tx.all(rows.select().where(rows.c.tool == SANDBOXED_ALWAYS.tool)):
            if Rule.model_validate(row.rule) in SANDBOXED:
                tx.delete(rows, row.id)
    return SANDBOXED_ALWAYS in grants.held(tx, SANDBOXED_ALWAYS.tool, grants.OWNERS, None)


def allow_workspace_edits(tx: Tx, rt: Runtime, person: Person) -> None:
    """Let the owners' chats change files in the workspace without a card."""
    rights.require_owner(person)
    rights.require_chat(person, "Let the owners' chats change the workspace's files without asking")
    workspace = (Target(kind="path", value="."),)
    for tool in (*write.TOOLS, ast_edit.ast_edit):
        rule = Rule(tool=tool.name, version=tool.version, targets=workspace)
        grants.add(tx, rule, (grants.OWNERS, ""), person.id)
