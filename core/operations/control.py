"""Steering the work in a chat: stopping it, starting afresh, retrying and setting a goal."""

from collections.abc import Callable
from dataclasses import replace

from core.agent import attachments, handover
from core.chat.address import Address
from core.chat.people import Person
from core.errors import UserError
from core.extensions import agents
from core.memory import privacy
from core.operations import rights
from core.runs import conversations, inbox, lifecycle, runs, threads
from core.runs.conversations import Conversation
from core.runs.hooks import Hooks, contained
from core.runs.inbox import Entry
from core.runs.runs import Run, RunSpec
from core.runtime import Runtime
from core.store.db import Tx
from core.store.tables.agent import runs as run_rows
from core.toolsets import goals

STOPPED = "The person sent /stop. Do not take up what they stopped unless you are asked to."
NOT_THEIRS = "Only the person who asked, or an owner, can stop that."
RETRY = "Try the last request again. Changes that have finished are done: do not repeat them."


def stop(tx: Tx, rt: Runtime, person: Person, address: Address) -> bool:
    """Stop this chat's work, including queued messages that have not started a run.

    A member stops only their own, and so does anyone in the threads of a whole channel. Returns
    whether there was anything to stop.
    """
    rights.require_in_chat(person, address)
    as_member = replace(person, role="member")
    in_threads = [
        _stop_in(tx, rt, as_member, thread.id) for thread in conversations.in_threads(tx, address)
    ]
    here = conversations.at(tx, address, person.id).id
    if _stop_in(tx, rt, person, here) or any(in_threads):
        return True
    if lifecycle.live(tx, here):
        raise rights.NotAllowed(NOT_THEIRS)
    return False


def stop_one(tx: Tx, rt: Runtime, person: Person, address: Address, run_id: int | None) -> bool:
    """Stop the run whose progress the chat shows, or with None the reading of attachments.

    A press may come late, so other work goes on. Returns whether there was anything to stop.
    """
    rights.require_in_chat(person, address)
    here = conversations.at(tx, address, person.id).id
    if run_id is None:
        stopped = attachments.abandon(tx, here, person)
        if not stopped and any(item.entry.attachments for item in inbox.queued(tx, here)):
            raise rights.NotAllowed(NOT_THEIRS)
        return stopped
    if not (run := next((run for run in lifecycle.live(tx, here) if run.id == run_id), None)):
        return False
    rights.require_may_act_for(person, run.spec.person, NOT_THEIRS)
    lifecycle.stop(tx, rt, run.id, person.id)
    return _set_aside_unread(tx, here, {run.spec.person}, stopped=True)


def start_afresh(tx: Tx, rt: Runtime, person: Person, address: Address) -> Conversation:
    """Stop the chat's work, and begin a new conversation with the same mode and model."""
    rights.require_in_chat(person, address)
    threads.require_one(address, "new")
    old = conversations.at(tx, address, person.id)
    live = lifecycle.live(tx, old.id)
    refusal = "Someone else's request is still open here. They or an owner can /stop it."
    for run in live:
        rights.require_may_act_for(person, run.spec.person, refusal)
    if live:
        stop(tx, rt, person, address)
    else:  # Queued messages are left, so that one sent just before this is still answered.
        _end_work(tx, rt, person, old.id, [])
    return conversations.renew(tx, old, person.id)


def retry(tx: Tx, rt: Runtime, person: Person, address: Address) -> bool:
    """Have the last run try again, with a fresh budget. Returns False if there has been none."""
    rights.require_in_chat(person, address)
    threads.require_latest(tx, address, "retry")
    run = runs.latest(tx, conversations.at(tx, address, person.id).id)
    if not run:
        return False
    if run.state in ("active", "paused") and run in lifecycle.live(tx, run.conversation_id):
        raise UserError("That is still going. /stop ends it.")
    refusal = "Only the person who asked, or an owner, can retry that."
    rights.require_may_act_for(person, run.spec.person, refusal)
    if run.cause == runs.MOVED:
        raise UserError("That went on in the direct chat, so send /retry there.")
    runs.add_askers(tx, run, person.id)
    runs.change(tx, run.id, steps=0, seconds=0, retried_at=tx.now)
    inbox.put(tx, run.conversation_id, Entry(text=RETRY, run_id=run.id))
    return True


def retry_place(tx: Tx, rt: Runtime, person: Person, run_id: int) -> Address | None:
    """Find the chat in which `retry` would take up this run: it failed, and nothing followed it."""
    rights.require_member(person)
    if not tx.get(run_rows, run_id):
        return None
    run = runs.get(tx, run_id)
    here = conversations.find(tx, address := run.spec.address)
    is_last = here and runs.latest(tx, here.id) == run and run.state in ("failed", "stopped")
    is_private = privacy.is_others_direct_chat(person, address.chat_key)
    return address if is_last and not is_private and person.may_act_for(run.spec.person) else None


def leave(tx: Tx, rt: Runtime, person: Person, address: Address) -> None:
    """Stop following a thread, until someone mentions the bot there. Work under way goes on."""
    rights.require_in_chat(person, address)
    if not address.thread or person.is_direct_chat(address):
        raise UserError("That is for a thread in a group. Send it in the one that I should leave.")
    conversations.change(tx, conversations.at(tx, address, person.id).id, muted=True)


def goal(tx: Tx, rt: Runtime, person: Person, address: Address) -> Run | None:
    """Find the run that pursues this chat's goal, if it has one."""
    rights.require_in_chat(person, address)
    live = lifecycle.live(tx, conversations.at(tx, address, person.id).id)
    return next(filter(goals.has_goal, live), None)


def set_goal(
    tx: Tx, rt: Runtime, person: Person, address: Address, text: str, key: str = ""
) -> None:
    """Start a run that keeps working until `text` is achieved. A chat has one goal at a time.

    Its answer points at the message with this `key`.
    """
    if goal(tx, rt, person, address):
        raise UserError("There is a goal here already. /stop drops it.")
    conversation = conversations.at(tx, address, person.id)
    spec = agents.for_chat(tx, rt, RunSpec(person=person.id, address=address), conversation.model)
    conversations.change(tx, conversation.id, unjoined=False)
    inbox.put(tx, conversation.id, goals.first_entry(spec, rt.settings, text).but(key=key))


def _stop_in(tx: Tx, rt: Runtime, person: Person, here: int) -> bool:
    theirs = [run for run in lifecycle.live(tx, here) if person.may_act_for(run.spec.person)]
    stopped = _end_work(tx, rt, person, here, theirs)
    return _set_aside_unread(tx, here, {*person.ids, *(run.spec.person for run in theirs)}, stopped)


def _set_aside_unread(tx: Tx, here: int, whose: set[str], stopped: bool) -> bool:
    """Keep these people's queued messages from starting a run. Say if anything has stopped."""
    unread = [q for q in inbox.queued(tx, here) if q.entry.spec and q.entry.author in whose]
    if not stopped and not unread:
        return False
    for item in unread:
        inbox.make_note(tx, item)
    # Beside someone else's request, the note would seem to be about that one.
    if not runs.active(tx, here) and all(item.entry.is_note for item in inbox.queued(tx, here)):
        inbox.put(tx, here, Entry(text=STOPPED))
    return True


def _end_work(tx: Tx, rt: Runtime, person: Person, here: int, theirs: list[Run]) -> bool:
    """End these runs, and the person's downloads, loops and handovers. Say if there were any."""
    reading = attachments.abandon(tx, here, person)
    for run in theirs:
        lifecycle.stop(tx, rt, run.id, person.id)
    ended: list[bool] = []

    def end_with(tx: Tx, hook: Callable[[Tx, int, Person], bool]) -> None:
        ended.append(hook(tx, here, person))

    for hook in rt.shared(Hooks).on_stop:
        contained(tx, end_with, hook)
    moved = handover.stop(tx, rt, here, person)
    return bool(theirs or reading or moved or any(ended))
