"""Steering a conversation."""

from bot.commands import Command, Commands, Reply, Request
from core.agent import attachments, handover
from core.errors import UserError
from core.runs import conversations, inbox, lifecycle, runs
from core.runs.hooks import Hooks
from core.runs.inbox import Entry
from core.runs.runs import Run
from core.runtime import Runtime

STOPPED = "The person sent /stop. Do not take up what they stopped unless you are asked to."
_MODES: dict[conversations.Mode, str] = {
    "normal": "Changes are possible, with your say-so.",
    "readonly": "Changes are refused.",
    "plan": "I only read and draft a plan. Approving the plan starts the work.",
}


def stop(request: Request) -> Reply:
    """Also what the person wrote just before, which may have no run yet."""
    tx, here = request.tx, request.conversation.id
    live = lifecycle.live(tx, here)
    stopped = _end_work(request, live)
    if live and not stopped:
        return "Only the person who asked, or an owner, can stop that."
    whose = {*request.person.ids, *(run.spec.person for run in live if _may_steer(request, run))}
    unread = [q for q in inbox.queued(tx, here) if q.entry.spec and q.entry.author in whose]
    if not stopped and not unread:
        return "Nothing is running."
    for item in unread:
        inbox.shelve(tx, item)
    # Beside someone else's request, the note would seem to be about that one.
    if not runs.active(tx, here) and all(item.entry.is_note for item in inbox.queued(tx, here)):
        inbox.put(tx, here, Entry(text=STOPPED))
    return "Stopped."


def _end_work(request: Request, live: list[Run]) -> bool:
    tx, here, person = request.tx, request.conversation.id, request.person
    reading = attachments.abandon(tx, here, person)
    theirs = [run for run in live if _may_steer(request, run)]
    for run in theirs:
        lifecycle.stop(tx, request.rt, run.id, person.id)
    ended = [end(tx, here, person) for end in request.rt.shared(Hooks).on_stop]
    moved = handover.stop(tx, request.rt, here, person)
    return bool(theirs or reading or moved or any(ended))


def new(request: Request) -> Reply:
    live = lifecycle.live(request.tx, request.conversation.id)
    if not all(_may_steer(request, run) for run in live):
        raise UserError("Someone else's request is still open here. They or an owner can /stop it.")
    if live:
        stop(request)
    else:  # A message just before it, as after a gap, is still answered.
        _end_work(request, live)
    fresh = conversations.renew(request.tx, request.conversation, request.person.id)
    kept = "" if fresh.mode == "normal" else f" It is still in {fresh.mode} mode."
    return f"This is a new conversation.{kept}"


def retry(request: Request) -> Reply:
    tx = request.tx
    run = runs.latest(tx, request.conversation.id)
    if not run or (
        run.state in ("active", "paused") and run in lifecycle.live(tx, run.conversation_id)
    ):
        return "That is still going. /stop ends it." if run else "There is nothing to retry yet."
    if not _may_steer(request, run):
        return "Only the person who asked, or an owner, can retry that."
    if run.cause == handover.MOVED:
        return "That went on in the direct chat, so send /retry there."
    runs.change(tx, run.id, steps=0, seconds=0, retried_at=tx.now)
    text = "Try the last request again. Changes that have finished are done: do not repeat them."
    inbox.put(tx, run.conversation_id, Entry(text=text, run_id=run.id))
    return None


def mode(request: Request) -> Reply:
    wanted = request.args.strip().lower().replace("-", "")
    if not wanted:
        return f"The mode is {request.conversation.mode}. Change it: /mode {'|'.join(_MODES)}"
    if wanted not in _MODES:
        raise UserError(f"There is no mode {wanted[:20]!r}. Use /mode {'|'.join(_MODES)}")
    if not request.person.may_configure(request.address):
        raise UserError("Only an owner can change a group's mode.")
    conversations.change(request.tx, request.conversation.id, mode=wanted)
    return f"The mode is now {wanted}. {_MODES[wanted]}"


def _may_steer(request: Request, run: Run) -> bool:
    return request.person.may_act_for(run.spec.person)


def install(rt: Runtime) -> None:
    rt.shared(Commands).add(
        Command("stop", "Stop the present work and withdraw its cards", stop),
        Command("new", "Start a new conversation", new),
        Command("retry", "Try the last request again", retry),
        Command("mode", "Allow or refuse changes in this conversation", mode, "|".join(_MODES)),
    )
