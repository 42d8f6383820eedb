"""What ends when someone loses access: their work, and their copies of other people's cards.

It is worked out from the people as they are now, so one function serves a removal by command, a
group that is no longer admitted, and an id that has left the settings.
"""

from functools import partial

from sqlalchemy import select

from core.chat import chats, ids, outbox, people
from core.chat.address import Address
from core.chat.posts import say
from core.gate import approvals, deciders, routes, team_changes
from core.runs import inbox, lifecycle, runs, waits
from core.runs.hooks import Hooks, contained
from core.runs.inbox import Entry
from core.runs.runs import RunSpec
from core.runtime import Runtime
from core.store.db import Tx
from core.store.tables import agent as tables
from core.store.tables.chat import people as people_rows
from core.types.waits import Wait

CLOSED = "This card is closed here, because you no longer have access to it."


def enforce(tx: Tx, rt: Runtime, by: str | None = None) -> None:
    """Take back what people have lost the right to. `by` is the identity that removed them."""
    c, r = tables.calls.c, tables.runs.c
    unsettled = tx.all(select(c.run_id, c.approval_id).where(~c.settled))
    carded = [waits.get(tx, row.approval_id) for row in unsettled if row.approval_id]
    for card, wait in {w.card: w for w in [*carded, *waits.still_open(tx)] if w.card}.items():
        outbox.close(tx, card, say(CLOSED), partial(_may_keep, tx, rt, wait))
    team_changes.withdraw_moot(tx, rt)
    active = tx.scalars(select(r.id).where(r.state == "active"))
    for run_id in sorted({*active, *(row.run_id for row in unsettled)}):
        if _is_shut_out(tx, rt, runs.get(tx, run_id).spec):
            lifecycle.stop(tx, rt, run_id, by)
    for row in tx.all(tables.inbox.select()):
        entry = Entry.model_validate(row.entry)
        spec = runs.get(tx, entry.run_id).spec if entry.run_id else entry.spec
        if spec and _is_shut_out(tx, rt, spec):
            inbox.make_note(tx, inbox.Queued(row.id, entry, row.ready_at))
            tx.signal("abandoned", row.id)


def _is_shut_out(tx: Tx, rt: Runtime, spec: RunSpec) -> bool:
    return not people.find(tx, rt.settings, spec.person, spec.address).role


def _may_keep(tx: Tx, rt: Runtime, wait: Wait, address: Address) -> bool:
    """Tell whether a chat may go on seeing a card. Only a direct chat can lose that right."""
    always = (chats.resolve(tx, chat).chat_key for chat in rt.settings[routes.CHATS])
    if not ids.is_identity(address.chat_key) or address.chat_key in always:
        return True
    person, spec = people.find(tx, rt.settings, address.chat_key), runs.get(tx, wait.run_id).spec
    if wait.kind == team_changes.KIND:
        return team_changes.includes(tx, rt, wait, person)
    if person.is_owner or (spec.person in person.ids and not _is_shut_out(tx, rt, spec)):
        return True
    if person.role and any(route.chat.chat_key in person.ids for route in routes.load(tx)):
        return True
    return wait.kind == approvals.KIND and deciders.standing(tx, rt, wait).includes(person)


def follow_settings(tx: Tx, rt: Runtime) -> None:
    """Catch up with the people in the settings, at a start and after a change."""
    for identity in (*rt.settings[people.OWNERS], *rt.settings[people.MEMBERS]):
        if (row := tx.get(people_rows, identity)) and row.greeted:
            people.change(tx, identity, greeted=False)  # So that they hear of a later removal.
    enforce(tx, rt)


def install(rt: Runtime) -> None:
    async def at_start() -> None:
        await rt.store.run(contained, follow_settings, rt)

    rt.shared(Hooks).monitors.append(at_start)
