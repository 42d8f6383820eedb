"""Steering a conversation."""

from bot.commands.command import Command, Reply, Request
from core.agent import attachments, conversations, handover, inbox, lifecycle, runs
from core.agent.inbox import Entry
from core.agent.runs import Run
from core.errors import UserError

_MODES = {
    "normal": "Changes are possible, with your say-so.",
    "readonly": "Changes are refused.",
    "plan": "I only read and draft a plan. Approving the plan starts the work.",
}


def stop(request: Request) -> Reply:
    reading = attachments.abandon(request.tx, request.conversation.id, request.person)
    live = lifecycle.live(request.tx, request.conversation.id)
    theirs = [run for run in live if _may_steer(request, run)]
    for run in theirs:
        lifecycle.stop(request.tx, request.rt, run.id, request.person.id)
    stoppers = request.rt.hooks.stoppers
    ended = [end(request.tx, request.conversation.id, request.person) for end in stoppers]
    moved = handover.stop(request.tx, request.rt, request.conversation.id, request.person)
    if theirs or reading or moved or any(ended):
        return "Stopped."
    return (
        "Only the person who asked, or an owner, can stop that." if live else "Nothing is running."
    )


def new(request: Request) -> Reply:
    live = lifecycle.live(request.tx, request.conversation.id)
    if not all(_may_steer(request, run) for run in live):
        raise UserError("Someone else's request is still open here. They or an owner can /stop it.")
    stop(request)
    fresh = conversations.renew(request.tx, request.conversation, request.person.id)
    kept = "" if fresh.mode == "normal" else f" It is still in {fresh.mode} mode."
    return f"This is a new conversation.{kept}"


def retry(request: Request) -> Reply:
    tx = request.tx
    run = runs.latest(tx, request.conversation.id)
    if not run or run.state in ("active", "paused"):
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
    if not request.person.is_owner and not request.person.is_alone_in(request.address):
        raise UserError("Only an owner can change a group's mode.")
    conversations.change(request.tx, request.conversation.id, mode=wanted)
    return f"The mode is now {wanted}. {_MODES[wanted]}"


def _may_steer(request: Request, run: Run) -> bool:
    return request.person.is_owner or run.spec.person in request.person.ids


COMMANDS = [
    Command("stop", "Stop the present work and withdraw its cards", stop),
    Command("new", "Start a new conversation", new),
    Command("retry", "Try the last request again", retry),
    Command("mode", "Allow or refuse changes in this conversation", mode, "|".join(_MODES)),
]
