"""`/stop`, `/new`, `/retry` and `/mode`: steering a conversation."""

import re

from bot.commands import Command, Commands, Reply, Request
from core.chat import under_way
from core.chat.channel import STOP
from core.chat.posts import say
from core.errors import UserError
from core.operations import chat_settings, control, rights, status
from core.runs.conversations import Mode
from core.runtime import Runtime

_MODES: dict[Mode, str] = {
    "normal": "Changes are possible, with your say-so.",
    "readonly": "Changes are refused.",
    "plan": "I only read and draft a plan. Approving the plan starts the work.",
}


def stop(request: Request) -> Reply:
    ended, going_on = [], []
    for key, command in under_way.at(request.tx, request.address).items():
        if (
            command.address != request.address
            and request.outside_threads
            and command.person not in request.person.ids
        ):
            continue
        if not request.person.may_act_for(command.person):
            going_on.append(f"/{command.name} goes on: only its sender or an owner can stop it.")
        elif not command.stoppable:
            going_on.append(f"/{command.name} goes on: it is not safe to stop midway.")
        else:
            under_way.stop(request.tx, key)
            ended.append(f"Stopped /{command.name}.")
    try:
        work = ["Stopped."] if request.do(control.stop, request.address) else []
    except rights.NotAllowed:
        if not ended:
            raise
        work = []
    spares = request.outside_threads or not request.person.is_owner
    if spares and request.do(status.of_chat, request.address).for_others:
        where = " in its thread" * request.outside_threads
        going_on.append(f"Other people's work goes on. An owner can send /stop{where}.")
        work = work or ["Nothing of yours is running."] * (not ended)
    return "\n".join(dict.fromkeys([*work, *ended, *going_on])) or "Nothing is running."


def stop_work(request: Request) -> Reply:
    """Stop what a Stop button stands under. That message goes away, so the chat is told."""
    if not re.fullmatch("[0-9]{0,15}", request.args):
        raise UserError("Send /stop to stop the present work.")
    run_id = int(request.args) if request.args else None
    if not request.do(control.stop_one, request.address, run_id):
        return "That has ended already."
    alone = request.person.is_direct_chat(request.address)
    return say("Stopped." if alone else f"Stopped by {request.person.name}.")


def new(request: Request) -> Reply:
    fresh = request.do(control.start_afresh, request.address)
    kept = "" if fresh.mode == "normal" else f" It is still in {fresh.mode} mode."
    return f"This is a new conversation.{kept}"


def retry(request: Request) -> Reply:
    return None if request.do(control.retry, request.address) else "There is nothing to retry yet."


def mode(request: Request) -> Reply:
    wanted = request.args.strip().lower().replace("-", "")
    if not wanted:
        present = request.do(chat_settings.mode, request.address)
        where = " for new threads here" * request.outside_threads
        return f"The mode is {present}{where}. Change it: /mode {'|'.join(_MODES)}"
    if wanted not in _MODES:
        raise UserError(f"There is no mode {wanted[:20]!r}. Use /mode {'|'.join(_MODES)}")
    request.do(chat_settings.set_mode, request.address, wanted)
    where = " in this channel and its threads" * request.outside_threads
    return f"The mode is now {wanted}{where}. {_MODES[wanted]}"


def install(rt: Runtime) -> None:
    rt.shared(Commands).add(
        Command("stop", "Stop the present work and withdraw its cards", stop, in_place=True),
        Command(STOP, "", stop_work),
        Command("new", "Start a new conversation", new, in_place=True),
        Command("retry", "Try the last request again", retry, in_place=True),
        Command(
            "mode",
            "Allow or refuse changes in this conversation",
            mode,
            "|".join(_MODES),
            in_place=True,
            of_chat=True,
        ),
    )
