"""`/answer`: answering questions by button, or from another chat."""

import re

from bot.commands import Cards, Command, Commands, Dialog, Reply, Request
from core.chat.forms import Field, Form
from core.chat.posts import Post, note
from core.errors import UserError
from core.operations import inbox, questions
from core.runs.questions import KIND, draw
from core.runtime import Runtime
from core.text import visible
from core.types.waits import Wait

MAX_LISTED = 10


def choose(request: Request) -> Reply:
    """Answer with an option's button, which names the card, the question and the option."""
    code, _, choice = request.args.partition(" ")
    numbers = re.fullmatch("([0-9]{1,4}) ([0-9]{1,4})", choice)
    question, option = map(int, numbers.groups()) if numbers else (-1, -1)
    request.do(questions.choose, code, question, option)
    return None


def answer(request: Request) -> Reply:
    if not request.args.strip():
        return _show_open(request)
    code, *words = request.args.split(maxsplit=1)
    request.do(questions.answer, code, "".join(words))
    return "Answered."


def type_answer(request: Request) -> Reply:
    """Answer in a form. It names the question's card, so a late one cannot answer the next."""
    found = [card for card in request.do(inbox.open_cards) if card.wait.card == request.args]
    if not found or found[0].wait.kind != KIND:
        raise UserError("That question no longer waits for an answer.")
    wait, asked = found[0].wait, visible(found[0].subject)
    if not request.values:
        fields = (Field(key="answer", label="Your answer", multiline=True),)
        command = f"type_answer {wait.card}"
        form = Form(title="Answer", submit="Send", command=command, fields=fields, about=asked)
        return Dialog(form, _card(request, wait))
    if not (words := request.values.get("answer", "").strip()):
        raise UserError("Type your answer, or press Cancel.")
    request.do(questions.answer, wait.code, words)
    return None


def _show_open(request: Request) -> Reply:
    if not (found := request.do(questions.list_open)):
        return "No question is waiting for you."
    posts = {wait.card or wait.code: _card(request, wait) for wait in found[:MAX_LISTED]}
    more = f"{len(found) - MAX_LISTED} more are waiting. Answer these, then ask again."
    return Cards(posts, more if len(found) > MAX_LISTED else None)


def _card(request: Request, wait: Wait) -> Post:
    post = draw(request.tx, request.rt, wait)
    how = note(f"To answer from here: /answer {wait.code} your answer")
    return post.but(blocks=(*post.blocks[:-1], how))


def install(rt: Runtime) -> None:
    rt.shared(Commands).add(
        Command("answer", "Show or answer open questions", answer, "[ID TEXT]", private=True),
        Command("choose", "", choose),
        Command("type_answer", "", type_answer, private=True),
    )
