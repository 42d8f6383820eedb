"""`/kb`: seeing the documents that can be searched here, and removing them."""

from bot.commands import Command, Commands, Replace, Reply, Request
from core.chat.posts import Button, Post, note, say, title
from core.errors import UserError
from core.memory.knowledge import OWNERS, Document, normalised
from core.memory.privacy import SHARED
from core.operations import knowledge
from core.runtime import Runtime
from core.text import count, one_line, visible
from core.times import show_time

MAX_LISTED = 20
HOW_TO_ADD = "To add a file, send it with the caption /kb add, or /kb add COLLECTION."


def kb(request: Request) -> Reply:
    match request.args.split():
        case [] | ["list"]:
            return _collections(request)
        case ["add", *_]:
            return HOW_TO_ADD
        case ["keep"]:
            return Replace(say("Nothing was removed."))
        case ["remove", what, "up-to", last] if last.isdecimal() and len(last) < 18:
            removed = request.do(knowledge.remove, request.address, what, int(last))
            return Replace(say(f"Removed {count(removed, 'document')}."))
        case ["remove"]:
            raise UserError("Name a collection or a document's number, as in /kb remove 12.")
        case ["remove", *what]:
            return _ask_to_remove(request, "-".join(what))
        case _:
            return _documents(
                request, request.do(knowledge.documents, request.address, request.args)
            )


def _collections(request: Request) -> Post:
    found = request.do(knowledge.collections, request.address)
    if not found:
        return say(f"There are no documents here yet. {HOW_TO_ADD}")
    lines = [f"• {name}: {count(number, 'document')}" for name, number in found.items()]
    return say(title("Collections"), _bounded(lines), note("/kb NAME lists one's documents."))


def _documents(request: Request, found: list[Document]) -> Post:
    readers = {SHARED: "everyone", OWNERS: "owners"}
    lines = [
        f"{d.id}. {one_line(d.source, 60)}, for {readers.get(d.audience, 'this chat')}, "
        f"by {one_line(d.added_by, 30)}, {show_time(d.added_at, request.zone)}"
        for d in reversed(found)
    ]
    return say(title(found[0].collection), _bounded(lines), note("/kb remove NUMBER or NAME"))


def _ask_to_remove(request: Request, what: str) -> Post:
    chosen = request.do(knowledge.removable, request.address, what)
    names = _bounded([f"• {one_line(document.source, 60)}" for document in chosen])
    command = f"kb remove {normalised(what)} up-to {chosen[-1].id}"
    buttons = (
        Button(label="Remove", command=command, style="bad"),
        Button(label="Keep", command="kb keep"),
    )
    question = title(f"Remove {count(len(chosen), 'document')} for good?")
    return say(question, names).but(buttons=(buttons,))


def _bounded(lines: list[str]) -> str:
    more = [f"and {len(lines) - MAX_LISTED:,} more"] if len(lines) > MAX_LISTED else []
    return visible("\n".join(lines[:MAX_LISTED] + more))


USAGE = "[NAME | add [NAME] | remove NAME]"
CAPTION = "Add what I attached with kb_write, to the default collection unless I name one here:"


def install(rt: Runtime) -> None:
    rt.shared(Commands).add(
        Command("kb", "List, add or remove knowledge documents", kb, USAGE, as_caption=CAPTION)
    )
