"""Getting a job's messages to people, and recording whether they arrived."""

from collections.abc import Sequence

from core.chat import outbox, people
from core.chat.address import Address
from core.chat.posts import Button, Post, note, quoted, say, title
from core.records import Record
from core.runs import conversations, inbox, untrusted
from core.runs.inbox import Entry
from core.runtime import Runtime
from core.store.db import Tx
from core.store.tables.jobs import occurrences
from core.text import both_ends
from jobs import history, mentions, stored
from jobs.history import Occurrence, Text
from jobs.stored import Job

MAX_REPORT = 4000
NOTES_KEPT = 3  # Of one job, in a chat where nobody has written since.
_QUEUED, _REFUSED = "not delivered yet", "not delivered: "
_ASKED_FOR = "asked for "


class HeldNotice(Record):
    """A notification that waits for the quiet hours to end, as stored in its plan's `spec.data`."""

    post: Post
    fallback: str | None  # The address that gets it if its own chat refuses it.


def destination(job: Job, news: Sequence[Text]) -> Address:
    """Choose where a run answers: in the thread of the latest message that started it, if any.

    It never leaves the chat that the job's card named, since others may not see what it reports.
    """
    home = job.plan.spec.address
    threads = (Address.parse(item.said_in) for item in reversed(news) if item.said_in)
    return next((thread for thread in threads if thread.chat_key == home.chat_key), home)


def send(
    tx: Tx, job: Job, occurrence: Occurrence, post: Post, report: Text, to: Address | None = None
) -> None:
    """Post a job's report, record it in the history, and let the chat's model know of it."""
    spec, report = job.plan.spec, report.but(text=both_ends(report.text, MAX_REPORT))
    to = to if to and to.chat_key == spec.address.chat_key else spec.address
    history.change(tx, occurrence, report=report, delivery=_QUEUED)
    if job.plan.kind != "reminder" or not _join_unsent(tx, job, occurrence, post):
        outbox.put(tx, to, post, key=_key(occurrence), asker=spec.person)
    if not job.plan.conversation_id:
        # A thread gets its conversation with the first reply, which then reads the whole thread.
        note_in_chat(tx, job, to if conversations.find(tx, to) else spec.address, report)


def _key(occurrence: Occurrence) -> str:
    """Name an occurrence's report. One that somebody asked for is an answer, and goes first."""
    return f"{_ASKED_FOR if occurrence.asked_in else ''}{outbox.REPORT_KEY}{occurrence.id}"


def _join_unsent(tx: Tx, job: Job, occurrence: Occurrence, post: Post) -> bool:
    """Let a reminder take the place of its last occurrence, if that is still in the queue.

    They share one message and one row of the history, so a reminder never builds up a backlog.
    """
    queued = tx.find(occurrences, job_id=job.id, delivery=_QUEUED)
    if len(queued) < 2:
        return False
    before = Occurrence.model_validate(queued[-2])
    times = before.times + 1
    post = post.but(blocks=(*post.blocks, note(f"Due {times:,} times while it waited to be sent.")))
    if not outbox.supersede(tx, _key(before), job.plan.spec.address, post, _key(occurrence)):
        return False
    tx.delete(occurrences, before.id)
    history.change(tx, occurrence, times=times)
    return True


def fixed_text(tx: Tx, rt: Runtime, job: Job, occurrence: Occurrence) -> None:
    """Post a reminder with its buttons, or a notification that was held."""
    plan, words = job.plan, job.plan.definition.prompt
    if plan.kind == "notice":
        held = HeldNotice.model_validate(plan.spec.data)
        outbox.put(tx, plan.spec.address, held.post, asker=held.fallback, report=True)
        return
    notes = [note(lateness(job, occurrence))] if occurrence.late else []
    if occurrence.how == "schedule" and plan.schedule.has_ended(tx.now):
        notes.append(note("This was its last time."))
    buttons = (
        Button(label="Done", command=f"reminded {occurrence.id}", style="good"),
        *(
            Button(label=label, command=f"reminded {occurrence.id} {when}")
            for label, when in {"Snooze": "10m", "1 hour": "1h", "Tomorrow": "tomorrow"}.items()
        ),
    )
    post = say(mentions.draw(f"⏰ {words}", plan.mentions), *notes).but(buttons=(buttons,))
    send(tx, job, occurrence, post, Text(text=words, outside=plan.outside))
    phone = people.lasting_chat(tx, rt.platforms_set_up, plan.spec.address)
    if phone != plan.spec.address:
        outbox.put(tx, phone, post, report=True)  # Nobody may be looking at the console.


def events(tx: Tx, job: Job, occurrence: Occurrence, news: Sequence[Text]) -> None:
    """Post a trigger's events under the job's name. Others wrote them, so nothing is parsed."""
    words = "\n\n".join(item.text for item in news) or "No event has come. Each is posted here."
    report = Text(text=words, outside=untrusted.join(*(item.outside for item in news)))
    send(tx, job, occurrence, say(title(job.name), quoted(words)), report, destination(job, news))


def lateness(job: Job, occurrence: Occurrence) -> str:
    return f"Late: this was due {job.plan.schedule.show(occurrence.due_at, occurrence.started_at)}."


def tell(tx: Tx, rt: Runtime, job: Job, words: str, *actions: str) -> None:
    """Send news about a job to its maker's direct chat, or failing that to the job's own chat.

    If the maker no longer has access, the owners get it. Each of `actions` becomes a button.
    """
    spec = job.plan.spec
    person = people.find(tx, rt.settings, spec.person, spec.address)
    post = say(words).but(buttons=(buttons(job, *actions),) if actions else ())
    if person.role:
        outbox.put(
            tx, person.direct_address(spec.address), post, asker=str(spec.address), report=True
        )
    else:
        people.tell_owners(tx, rt.settings, post, outbox.REPORT_KEY)


def buttons(job: Job, *actions: str) -> tuple[Button, ...]:
    labels = {"run": "Run now"}
    return tuple(
        Button(label=labels.get(action, action.title()), command=f"jobs {action} #{job.id}")
        for action in actions
    )


def delivered(tx: Tx, key: str, refusal: str | None) -> None:
    """Record in the history whether a report arrived, or why the platform refused it."""
    number = key.removeprefix(_ASKED_FOR).removeprefix(outbox.REPORT_KEY)
    occurrence = history.get(tx, int(number)) if number.isdecimal() else None
    if not occurrence or not (job := stored.get(tx, occurrence.job_id)):
        return
    outcome = f"{_REFUSED}{refusal}" if refusal else "delivered"
    if not refusal and occurrence.delivery.startswith(_REFUSED) and occurrence.report:
        outcome = f"{occurrence.delivery}; sent privately instead"
        note_in_chat(tx, job, Address.parse(job.plan.spec.person), occurrence.report)
    history.change(tx, occurrence, delivery=outcome)


def note_in_chat(tx: Tx, job: Job, address: Address, report: Text) -> None:
    """Leave a report as a note for the chat's model, so that it understands "stop sending that"."""
    chat = conversations.at(tx, address, job.plan.spec.person)
    heading = f"The {job.plan.kind} “{job.name}” (#{job.id}) posted this here:\n"
    earlier = [item for item in inbox.queued(tx, chat.id) if item.entry.is_note]
    surplus = [q for q in earlier if q.entry.text.startswith(heading)][: 1 - NOTES_KEPT]
    entry = Entry(text=heading + report.text, outside=report.outside)
    inbox.put(tx, chat.id, entry.but(dropped=inbox.drop_notes(tx, surplus)))
