"""Answering the questions that a run has put to a person."""

from core.chat.people import Person
from core.errors import UserError
from core.operations import rights
from core.runs import questions, runs, waits
from core.runtime import Runtime
from core.store.db import Tx
from core.types.waits import Wait


def list_open(tx: Tx, rt: Runtime, person: Person) -> list[Wait]:
    """List a person's open questions. An owner sees no more, since one may quote a direct chat."""
    rights.require_member(person)
    waits.catch_up(tx, rt)
    return [
        wait
        for wait in waits.still_open(tx, kind=questions.KIND)
        if runs.get(tx, wait.run_id).spec.person in person.ids
    ]


def answer(tx: Tx, rt: Runtime, person: Person, code: str, words: str) -> None:
    """Answer in words, or with the letter of an option."""
    wait = _answerable(tx, rt, person, code)
    if not words.strip():
        raise UserError(f"Add your answer, as in /answer {wait.code} Tuesday")
    questions.answer(tx, rt, wait, person, words)


def choose(tx: Tx, rt: Runtime, person: Person, code: str, question: int, option: int) -> None:
    """Answer with an option. Both numbers count from 0.

    A card asks its questions in turn, so `question` keeps a late press from answering the next one.
    """
    wait = _answerable(tx, rt, person, code)
    if question != wait.data["at"] or not 0 <= option < len(questions.present(wait).options):
        raise UserError("That question already has its answer.")
    questions.choose(tx, rt, wait, person, option)


def _answerable(tx: Tx, rt: Runtime, person: Person, code: str) -> Wait:
    rights.require_member(person)
    waits.catch_up(tx, rt)
    wait = waits.by_code(tx, code)
    if not wait or wait.kind != questions.KIND:
        raise UserError(f"There is no question with the id {code[:20]!r}. /answer lists them.")
    if not questions.may_answer(tx, wait, person):
        raise rights.NotAllowed("Only the person who was asked, or an owner, can answer that.")
    if wait.state != "open":
        raise UserError(f"Too late: that question is {wait.state}.")
    return wait
