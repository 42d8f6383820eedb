"""Going back to an earlier conversation of this chat."""

from sqlalchemy import ColumnElement, exists

from bot.commands import Command, Commands, Reply, Request
from core.chat.posts import Button, say, title
from core.errors import UserError
from core.memory import sessions
from core.runs import conversations, lifecycle
from core.runtime import Runtime
from core.store.tables.agent import conversations as rows
from core.store.tables.agent import messages
from core.text import clip

MAX_LISTED = 8


def resume(request: Request) -> Reply:
    tx, now, typed = request.tx, request.conversation, request.args.strip().removeprefix("#")
    if not typed:
        return _offer(request)
    number = int(typed) if typed.isdecimal() and len(typed) < 10 else 0
    found = sessions.recent(tx, _others_here(request) & (rows.c.id == number), 1)
    if number == now.id:
        return "That is the present conversation."
    if not found:
        raise UserError(f"This chat has no session {typed[:20]!r} for you. /resume lists them.")
    if lifecycle.live(tx, now.id):
        raise UserError("A request is still open here. Let it finish, or /stop it.")
    # A member must not get out of a mode by going back to a time before it was set.
    mode = found[0].mode if now.mode == "normal" else now.mode
    conversations.change(tx, now.id, current=False)
    conversations.change(tx, number, current=True, archived=False, mode=mode)
    kept = "" if mode == "normal" else f" It is in {mode} mode."
    return f"Back in “{sessions.name(tx, found[0])}”.{kept}"


def _offer(request: Request) -> Reply:
    tx = request.tx
    used = exists().where(messages.c.conversation_id == rows.c.id) | (rows.c.title != "")
    found = sessions.recent(tx, _others_here(request) & used & ~rows.c.archived, MAX_LISTED)
    buttons = [
        (Button(label=f"{s.id} · {clip(sessions.name(tx, s), 40)}", command=f"resume {s.id}"),)
        for s in found
    ]
    if not buttons:
        return "This chat has no earlier conversation."
    return say(title("Go back to which conversation?")).but(buttons=tuple(buttons))


def _others_here(request: Request) -> ColumnElement[bool]:
    now, c = request.conversation, rows.c
    here = (c.chat == now.chat) & (c.thread == now.thread) & (c.kind == sessions.CHAT)
    return here & ~c.current & sessions.readable(request.tx, request.person, request.address)


def install(rt: Runtime) -> None:
    rt.shared(Commands).add(
        Command("resume", "Go back to an earlier conversation", resume, "[NUMBER]")
    )
