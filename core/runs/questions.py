"""Questions to a person. One wait holds them all, and each is a message of its own, in turn."""

import re
from collections.abc import Sequence

from core.chat import chats, outbox, people
from core.chat.address import Address
from core.chat.people import Person
from core.chat.posts import Button, Post, note, quoted, say, title
from core.records import Record
from core.runs import calls, conversations, lifecycle, outcomes, runs, untrusted, waits
from core.runs.hooks import Hooks, WaitKind
from core.runs.runs import Run
from core.runs.untrusted import Origin
from core.runtime import Runtime
from core.settings import Setting
from core.store.db import Tx
from core.text import clip, one_line, visible
from core.times import parse_duration, show_time
from core.types.results import Result, Waiting, failure
from core.types.waits import Wait

KIND = "question"
TIMEOUT = Setting(
    "SAYSO_QUESTION_TIMEOUT", parse_duration, "2h", "30m", "How long a question waits"
)
LETTERS = "ABC"
_ENDINGS = {
    "withdrawn": "↩️ Withdrawn.",
    "expired": "⌛ Expired with no answer.",
    "undelivered": "⚠️ Not delivered in time.",
}


class Question(Record):
    text: str
    options: tuple[str, ...] = ()
    answer: str = ""
    typed: bool = False
    by: str = ""  # A name.


def ask(tx: Tx, rt: Runtime, run: Run, questions: Sequence[Question]) -> Waiting:
    """Put the first question to the person, and return the wait for all the answers."""
    data = {"questions": questions, "at": 0}
    wait = waits.create(tx, KIND, run.id, timeout=rt.settings[TIMEOUT], data=data)
    _put(tx, rt, wait, questions, 0)
    return Waiting(wait.id)


def present(wait: Wait) -> Question:
    """Give the question that is being asked now."""
    return _all(wait)[int(wait.data["at"])]


def may_answer(tx: Tx, wait: Wait, person: Person) -> bool:
    return person.may_act_for(runs.get(tx, wait.run_id).spec.person)


def answer(tx: Tx, rt: Runtime, wait: Wait, person: Person, words: str) -> None:
    """Answer the present question, in words or with an option's letter."""
    questions, at, run = _all(wait), wait.data["at"], runs.get(tx, wait.run_id)
    options = questions[at].options
    known = dict(zip(LETTERS.lower(), options, strict=False)) | {o.casefold(): o for o in options}
    _record(tx, rt, wait, person, known.get(words.strip().casefold()), words)
    untrusted.admit(tx, run, words, Origin("typed", untrusted.words_of(person)))


def choose(tx: Tx, rt: Runtime, wait: Wait, person: Person, option: int) -> None:
    _record(tx, rt, wait, person, present(wait).options[option])


def take_answer(
    tx: Tx, rt: Runtime, person: Person, address: Address, words: str, quoted: str = ""
) -> bool:
    """Give a person's message to the question that they were asked here, if there is one."""
    theirs = [w for w in waits.still_open(tx, kind=KIND) if _is_put_to(tx, w, person, address)]
    if not theirs or not words.strip():
        return False
    replied_to = [wait for wait in theirs if one_line(present(wait).text, 60)[:-1] in quoted]
    answer(tx, rt, (replied_to or theirs)[-1], person, words)
    return True


def draw(tx: Tx, rt: Runtime, wait: Wait) -> Post:
    question, at, total = present(wait), wait.data["at"], len(wait.data["questions"])
    spec = runs.get(tx, wait.run_id).spec
    heading = "❓ Question" + (f" {at + 1} of {total}" if total > 1 else "")
    heading += f" from {visible(one_line(spec.label, 80))}" if spec.label else ""
    head = [title(heading), quoted(clip(visible(question.text), 1200))]
    if question.answer:
        return say(*head, quoted(f"{question.by}: {one_line(visible(question.answer), 200)}"))
    if wait.state != "open":
        return say(*head, _ENDINGS[wait.state])
    asker = people.find(tx, rt.settings, spec.person)
    foot = "Pick one, or type your own answer" if question.options else "Type your answer"
    if not asker.is_direct_chat(chats.resolve(tx, spec.address)):
        foot = f"For {asker.name}. {foot} as a reply"
    if wait.deadline:
        foot += f" · expires {show_time(wait.deadline, chats.zone(tx, rt.settings, spec.address))}"
    # No approval's button starts with a letter and a dot.
    buttons = [
        Button(
            label=f"{LETTERS[number]} · {one_line(visible(option), 60)}",
            command=f"choose {wait.code} {at} {number}",
        )
        for number, option in enumerate(question.options)
    ]
    rows = tuple((button,) for button in buttons)
    return say(*head, note(foot)).but(buttons=rows, form=f"type_answer {wait.card}")


def reads_as_approval(option: str) -> bool:
    """Tell whether an option could be mistaken for a button of an approval card."""
    letters = re.sub(r"[\W\d_]", "", option.casefold())
    buttons = r"(approve|reject)(all)?|alwaysallow|allow(forthistask|sandboxedcommands)"
    return bool(re.fullmatch(buttons, letters))


def _all(wait: Wait) -> list[Question]:
    return [Question.model_validate(question) for question in wait.data["questions"]]


def _put(tx: Tx, rt: Runtime, wait: Wait, questions: Sequence[Question], at: int) -> None:
    card, run = f"question:{wait.code}:{at}", runs.get(tx, wait.run_id)
    data, deadline = {"questions": questions, "at": at}, tx.now + rt.settings[TIMEOUT]
    waits.change(
        tx, wait.id, card=card, data=data, delivered=False, deadline=deadline, remind_at=None
    )
    post = draw(tx, rt, waits.get(tx, wait.id))
    outbox.put(tx, run.spec.address, post, key=card, asker=run.spec.person, reply_to=run.reply_to)


def _record(
    tx: Tx, rt: Runtime, wait: Wait, person: Person, option: str | None, words: str = ""
) -> None:
    questions, at = _all(wait), wait.data["at"]
    questions[at] = questions[at].but(answer=option or words, typed=not option, by=person.name)
    runs.add_askers(tx, runs.get(tx, wait.run_id), person.id)
    if not option:
        lifecycle.note_direct_words(tx, wait.run_id)
    waits.change(tx, wait.id, data={"questions": questions, "at": at})
    if at + 1 < len(questions):
        _redraw(tx, rt, waits.get(tx, wait.id))
        _put(tx, rt, wait, questions, at + 1)
    else:
        result = Result(content=_answers(questions), summary="Answered")
        waits.settle(tx, rt, wait.id, "answered", result, by=person.id)


def _answers(questions: Sequence[Question]) -> str:
    return "\n\n".join(
        f"{q.text}\n{q.by} {'wrote' if q.typed else 'chose'}: {q.answer}"
        for q in questions
        if q.answer
    )


def _is_put_to(tx: Tx, wait: Wait, person: Person, address: Address) -> bool:
    spec = runs.get(tx, wait.run_id).spec
    if spec.person not in person.ids or (wait.deadline and wait.deadline <= tx.now):
        return False
    asked = chats.resolve(tx, spec.address)
    # In a direct chat, replying to the question may open a thread under it.
    under = asked == address.but(thread="") and person.is_direct_chat(address)
    return asked == address or (under and not conversations.find(tx, address))


def _settled(tx: Tx, rt: Runtime, wait: Wait) -> None:
    if wait.state not in ("expired", "undelivered"):
        return
    spec, asked = runs.get(tx, wait.run_id).spec, one_line(visible(present(wait).text))
    # An edit makes no sound on a phone.
    outbox.put(tx, spec.address, f"⌛ This got no answer in time: {asked}", asker=spec.person)
    so_far = _answers(_all(wait))
    result = failure(
        wait.state,
        "No answer came in time." + (f" Answered before that:\n{so_far}" if so_far else ""),
        "Do not ask again now, and do not guess at anything that matters.",
    )
    for call in calls.suspended_on(tx, wait.id):
        outcomes.finish(tx, rt, call.id, result)


def _redraw(tx: Tx, rt: Runtime, wait: Wait) -> None:
    if wait.card:
        outbox.edit(tx, wait.card, draw(tx, rt, wait))


def _remind(tx: Tx, rt: Runtime, wait: Wait) -> None:
    post = draw(tx, rt, wait)
    post = post.but(blocks=(title("⏰ Reminder: this still waits for you"), *post.blocks))
    outbox.put(tx, runs.get(tx, wait.run_id).spec.address, post, key=wait.card)


def install(rt: Runtime) -> None:
    rt.settings.declare(TIMEOUT)
    rt.shared(Hooks).waits[KIND] = WaitKind(_settled, _redraw, _remind)
