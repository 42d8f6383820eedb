"""`/inbox`: the one list of everything that waits for a person."""

import re

from bot.commands import Command, Commands, Replace, Reply, Request
from core.chat import outbox
from core.chat.posts import Button, Pending, Post, note, text, title
from core.gate import approvals, cards
from core.memory import sessions
from core.runs import calls, questions, runs, waits
from core.runs.hooks import Hooks
from core.runtime import Runtime
from core.store.tables.chat import outbox as sent
from core.text import one_line
from core.types.waits import Wait
from jobs import notifications

PAGE, MAX_LINE = 8, 200


def inbox(request: Request) -> Reply:
    verb, _, which = request.args.strip().lower().partition(" ")
    number = int(which) if re.fullmatch("[0-9]{1,15}", which) else 0
    waits.catch_up(request.tx, request.rt)
    if verb == "show":
        return _show(request, which)
    if verb == "done":
        notifications.dismiss(request.tx, request.person, number)
    items = [_pending(request, wait) for wait in _cards(request)]
    items += [
        item
        for find in request.rt.shared(Hooks).pending
        for item in find(request.tx, request.person)
    ]
    if verb == "read" and 0 < number <= len(items):
        return Post(blocks=(text(items[number - 1].text),))
    return Replace(_page(items, number if verb == "from" and number < len(items) else 0))


def _page(items: list[Pending], skip: int) -> Post:
    blocks, rows = [title("Waiting for you") if items else text("Nothing waits for you.")], []
    for number, item in enumerate(items[skip : skip + PAGE], skip + 1):
        blocks.append(text(f"{number}. {one_line(item.text, MAX_LINE)}"))
        whole = [Button(label="Read", command=f"inbox read {number}")] * (len(item.text) > MAX_LINE)
        rows.append(tuple(b.but(label=f"{b.label} {number}") for b in (*item.buttons, *whole)))
    if len(items) > skip + PAGE:
        blocks.append(note(f"And {len(items) - skip - PAGE} more."))
        rows.append((Button(label="More »", command=f"inbox from {skip + PAGE}"),))
    return Post(blocks=tuple(blocks), buttons=tuple(filter(None, rows)))


def _cards(request: Request) -> list[Wait]:
    """Approvals, questions, and whatever else waits on a message."""
    return [wait for wait in waits.still_open(request.tx) if wait.card and _is_for(request, wait)]


def _is_for(request: Request, wait: Wait) -> bool:
    spec = runs.get(request.tx, wait.run_id).spec
    private = wait.kind == questions.KIND and not sessions.is_group(spec.address.chat_key)
    return spec.person in request.person.ids or (request.person.is_owner and not private)


def card_of(request: Request, wait: Wait) -> Post:
    if wait.kind == approvals.KIND:
        return cards.draw(request.tx, request.rt, wait.card or "")
    row = request.tx.one(sent.select().where(sent.c.key == wait.card, sent.c.post.is_not(None)))
    return Post.model_validate(row.post) if row else Post(blocks=(text(wait.kind),))


def _pending(request: Request, wait: Wait) -> Pending:
    """A decision is made on the card itself, which shows all that will run."""
    if wait.kind == approvals.KIND:
        words = f"🔒 {cards.heading(calls.of_approval(request.tx, wait.id))}"
    elif wait.kind == questions.KIND:
        words = f"❓ {questions.present(wait).text}"
    else:
        words = f"❓ {one_line(card_of(request, wait).plain)}"
    label = runs.get(request.tx, wait.run_id).spec.label
    show = Button(label="Show", command=f"inbox show {wait.code}")
    return Pending(text=f"{words} (from {label})" if label else words, buttons=(show,))


def _show(request: Request, code: str) -> Reply:
    for wait in _cards(request):
        if wait.code == code:
            address = request.person.privately(request.address)
            outbox.put(request.tx, address, card_of(request, wait), key=wait.card)
            return None
    return "That no longer waits."


def install(rt: Runtime) -> None:
    rt.shared(Commands).add(
        Command("inbox", "Show everything that waits for you", inbox, private=True)
    )
