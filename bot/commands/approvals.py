"""Deciding on cards."""

from bot.commands import Command, Commands, Reply, Request, direct, inbox
from core.chat import outbox
from core.errors import UserError
from core.gate import approvals, cards
from core.runs import calls, conversations, lifecycle, runs, waits
from core.runtime import Runtime
from core.toolsets.mcp import requests
from core.types.waits import Wait

MAX_LISTED = 10


def approve(request: Request) -> Reply:
    return _decide(request, _named(request, request.args), "approved")


def reject(request: Request) -> Reply:
    ids, _, reason = request.args.strip().partition(" ")
    return _decide(request, _named(request, ids), "rejected", reason.strip()[:1000])


def allow(request: Request) -> Reply:
    extent, _, ids = request.args.lower().partition(" ")
    if extent not in ("task", "always"):
        raise UserError("Say for how long: /allow task ID, or /allow always ID.")
    chosen = _named(request, ids)
    for wait in chosen:
        if wait.state == "open":
            for_task = extent == "task"
            approvals.grant(
                request.tx, request.rt, wait, request.person, "task" if for_task else "always"
            )
    note = "allowed for this task" if extent == "task" else "always allowed, see /grants"
    return _decide(request, chosen, "approved", note)


def again(request: Request) -> Reply:
    """Put an expired call to the gate anew, with the rights and the mark that it had."""
    tx, wait = request.tx, _named(request, request.args)[0]
    run, call = runs.get(tx, wait.run_id), calls.of_approval(tx, wait.id)
    if not request.person.may_act_for(run.spec.person):
        return "Only an owner or the person who asked can do that."
    if wait.state != "expired" or wait.data.get("asked_again") or not wait.card:
        return "That was already asked again, or did not expire."
    waits.change(tx, wait.id, data=wait.data | {"asked_again": True})
    outbox.edit(tx, wait.card, cards.draw(tx, request.rt, wait.card))
    spec = run.spec.but(kind=direct.KIND, family=run.family, preapproved=())
    origin = conversations.get(tx, run.conversation_id)
    lifecycle.launch(tx, spec, (call.tool, call.args), under=origin.id, outside=origin.outside)
    return "Asking again."


def pending(request: Request) -> Reply:
    """Show each open card again. A member sees only their own."""
    tx, person = request.tx, request.person
    waits.catch_up(tx, request.rt)
    shown = {
        wait.card: wait
        for wait in waits.still_open(tx)
        if wait.card and wait.kind in (approvals.KIND, requests.KIND)
        if person.may_act_for(runs.get(tx, wait.run_id).spec.person)
    }
    for card, wait in list(shown.items())[:MAX_LISTED]:
        outbox.put(tx, person.privately(request.address), inbox.card_of(request, wait), key=card)
    if len(shown) > MAX_LISTED:
        return f"{len(shown) - MAX_LISTED} more are waiting. Decide these, then ask again."
    return None if shown else "Nothing is waiting for approval."


def _named(request: Request, ids: str) -> list[Wait]:
    codes = list(dict.fromkeys(ids.replace(",", " ").split()))[: 2 * cards.MAX_CALLS]
    if not codes:
        raise UserError("Add the id from the card, as in /approve kqzt. /pending lists them.")
    return [approvals.find(request.tx, request.rt, code) for code in codes]


def _decide(request: Request, chosen: list[Wait], state: str, note: str = "") -> str:
    tx, rt, by, where = request.tx, request.rt, request.person.id, str(request.address)
    won = [w for w in chosen if waits.settle(tx, rt, w.id, state, by=by, where=where, note=note)]
    if won:
        return f"{state.title()}: {', '.join(wait.code for wait in won)}"
    return f"Too late. {cards.decision(tx, rt, chosen[0])}"


def install(rt: Runtime) -> None:
    rt.shared(Commands).add(
        Command("approve", "Approve a waiting call", approve, "ID", who="owner"),
        Command("reject", "Reject a waiting call", reject, "ID [reason]", who="owner"),
        Command("allow", "Approve, and allow calls like it", allow, "task|always ID", who="owner"),
        Command("again", "", again),
        Command("pending", "Show what waits for approval", pending, private=True),
    )
