"""Answering questions by button, or from another chat."""

from bot.commands import Command, Commands, Reply, Request
from core.chat import outbox
from core.chat.posts import note
from core.errors import UserError
from core.runs import questions, runs, waits
from core.runtime import Runtime
from core.types.waits import Wait

MAX_LISTED = 10


def choose(request: Request) -> Reply:
    code, _, choice = request.args.partition(" ")
    wait = _open(request, code)
    offered = [f"{wait.data['at']} {n}" for n in range(len(questions.present(wait).options))]
    if choice not in offered:
        return "That question already has its answer."
    questions.choose(request.tx, request.rt, wait, request.person, offered.index(choice))
    return None


def answer(request: Request) -> Reply:
    if not request.args.strip():
        return _show_open(request)
    code, *words = request.args.split(maxsplit=1)
    wait = _open(request, code)
    if not words:
        raise UserError(f"Add your answer, as in /answer {wait.code} Tuesday")
    questions.answer(request.tx, request.rt, wait, request.person, words[0])
    return "Answered."


def _show_open(request: Request) -> Reply:
    """Only their own, since a question may quote a direct chat."""
    tx, person = request.tx, request.person
    waits.catch_up(tx, request.rt)
    theirs = [
        wait
        for wait in waits.still_open(tx, kind=questions.KIND)
        if runs.get(tx, wait.run_id).spec.person in person.ids
    ]
    for wait in theirs[:MAX_LISTED]:
        post = questions.draw(tx, request.rt, wait)
        how = note(f"To answer from here: /answer {wait.code} your answer")
        post = post.but(blocks=(*post.blocks[:-1], how))
        outbox.put(tx, person.privately(request.address), post, key=wait.card)
    if len(theirs) > MAX_LISTED:
        return f"{len(theirs) - MAX_LISTED} more are waiting. Answer these, then ask again."
    return None if theirs else "No question is waiting for you."


def _open(request: Request, code: str) -> Wait:
    waits.catch_up(request.tx, request.rt)
    wait = waits.by_code(request.tx, code)
    if not wait or wait.kind != questions.KIND:
        raise UserError(f"There is no question with the id {code[:20]!r}. /answer lists them.")
    if not questions.may_answer(request.tx, wait, request.person):
        raise UserError("Only the person who was asked, or an owner, can answer that.")
    if wait.state != "open":
        raise UserError(f"Too late: that question is {wait.state}.")
    return wait


def install(rt: Runtime) -> None:
    rt.shared(Commands).add(
        Command("answer", "Show or answer open questions", answer, "[ID TEXT]", private=True),
        Command("choose", "", choose),
    )
