"""Reading the audit trail."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import func, select

from core.chat import ids, people
from core.chat.address import Address
from core.chat.people import Person
from core.gate import audit, cards
from core.gate.audit import Line
from core.memory import privacy
from core.models.spend import AUTOMATION
from core.operations import rights
from core.runs import calls, conversations, runs
from core.runs.runs import Run, RunSpec
from core.runtime import Runtime
from core.store.db import Tx
from core.store.tables.agent import calls as call_rows
from core.store.tables.agent import conversations as conversation_rows
from core.store.tables.agent import messages
from core.store.tables.agent import runs as run_rows
from core.tools.registry import Registry

MAX_LOOKED_AT = 50
MAX_MESSAGES = 100
_CAUSES = {
    "unconfigured": "No model was set up.",
    "auth": "The model's provider refused the key.",
    "credit": "The account with the model's provider had no credit left.",
    "rate_limit": "The model's provider was getting too many requests.",
    "outage": "The model did not answer.",
    "overflow": "The conversation was too long for the model.",
    "image": "The model could not read a picture.",
    "refused": "The model's provider refused the request.",
    "runaway": "The model's answer was too long.",
    "cut_off": "The model's answer was too long.",
    "budget": "It used up its budget.",
    "cap": "A spending cap was reached.",
    "time": "It ran out of time.",
    "repeats": "The same step kept failing.",
    "crash": "It ran into a fault in Sayso. The log has the details.",
}


@dataclass(frozen=True)
class Entry:
    """A call, as one person may see it."""

    line: Line
    withheld: bool  # The call is someone else's private matter, so `line` lacks what it said.
    task: Run  # The top run, which a subagent's calls belong to as well.
    title: str = ""  # Of its card or, if it had none, what it changed.
    request: str = ""  # The words that led to it, if the reader wrote them.
    subject: str = ""  # What it acts on, such as a command, if the title does not say.


def recent(
    tx: Tx, rt: Runtime, person: Person, limit: int, tool: str = "", before: int = 0
) -> list[Entry]:
    """List the latest calls, newest first: of one `tool`, or with ids below `before`, if given."""
    rights.require_owner(person)
    return [_entry(tx, rt, person, line) for line in _lines(tx, limit, tool, before)]


def of_calls(
    tx: Tx, rt: Runtime, person: Person, ids: Sequence[int], requests: bool = True
) -> list[Entry]:
    """List the calls with these ids, newest first. A member gets only their own."""
    rights.require_member(person)
    lines = audit.recent(tx, len(ids), call_rows.c.id.in_(ids)) if ids else []
    theirs = (line for line in lines if person.may_act_for(line.asked_by))
    return [_entry(tx, rt, person, line, requests) for line in theirs]


def as_seen(person: Person, run: Run) -> Run:
    """Take from someone else's private run its answer, and the name that a model gave it.

    Of a failure, only the kind is left, since an error can quote the chat.
    """
    if not is_others_affair(person, run.spec):
        return run
    is_job = run.family.startswith(AUTOMATION) and not run.parent_id
    cause = _CAUSES.get(run.cause, "A step of it failed.") if has_failed(run) else ""
    return run.but(answer=cause, spec=run.spec if is_job else run.spec.but(label=""))


def has_failed(run: Run) -> bool:
    return run.state == "failed" or (run.state, run.cause) == ("stopped", "crash")


def is_others_affair(person: Person, spec: RunSpec) -> bool:
    """Say whether a run's results and errors are for someone else's direct chat alone."""
    is_others = spec.person not in person.ids
    return is_others and privacy.is_others_direct_chat(person, spec.address.chat_key)


def export(
    tx: Tx, rt: Runtime, person: Person, limit: int, tool: str = "", before: int = 0
) -> list[Line]:
    """List calls as `recent` does, with nothing withheld."""
    rights.require_local(person)
    return _lines(tx, limit, tool, before)


@dataclass(frozen=True)
class Last:
    """What happened last in a chat."""

    run: Run | None
    line: Line | None  # The call that failed last in that run, or else the last call of all.
    error: str  # What that call gave, if it failed.


def last_verdict(tx: Tx, rt: Runtime, person: Person, address: Address) -> Last:
    """Find this chat's last run, and the call that explains it. A member sees only their own."""
    rights.require_in_chat(person, address)
    c, chat = conversation_rows.c, conversations.at(tx, address, person.id).chat
    here = select(c.id).where(c.chat == chat)
    here = here if ids.is_channel(address) else here.where(c.thread == address.thread)
    r = run_rows.c
    tops = select(r.id).where(r.conversation_id.in_(here), r.parent_id.is_(None))
    order = func.coalesce(r.ended_at, tx.now).desc(), r.id.desc()
    latest = (runs.get(tx, n) for n in tx.scalars(tops.order_by(*order).limit(MAX_LOOKED_AT)))
    run = next((run for run in latest if person.may_act_for(run.spec.person)), None)
    lines = audit.recent(tx, MAX_LOOKED_AT, call_rows.c.conversation_id.in_(here))
    lines = [line for line in lines if person.may_act_for(line.asked_by)]
    made = {call.id: call for call in calls.of_task(tx, run.id)} if run else {}
    own = [line for line in lines if line.id in made]
    waits = own and not made[own[0].id].settled  # Its card matters more than an earlier failure.
    for position, line in enumerate([] if waits else own):
        made_good = any(later.tool == line.tool for later in own[:position])
        if (result := made[line.id].result) and result.code and not made_good:
            return Last(run, line, result.content)
    if run and run.state in ("failed", "stopped"):
        return Last(run, None, "")
    return Last(run, next((line for line in own + lines if line.verdict), None), "")


def _lines(tx: Tx, limit: int, tool: str, before: int) -> list[Line]:
    conditions = [call_rows.c.id < before] if before else []
    conditions += [call_rows.c.tool == tool] if tool else []
    return audit.recent(tx, limit, *conditions)


def _entry(tx: Tx, rt: Runtime, reader: Person, line: Line, with_request: bool = True) -> Entry:
    run, call = as_seen(reader, runs.get(tx, line.run)), calls.get(tx, line.id)
    task, line = as_seen(reader, runs.get(tx, run.task_id)), line.but(asked_as=run.spec.label)
    if _is_private(tx, rt, reader, line):
        return Entry(line.but(arguments={}, intent="", reason=None, summary=""), True, task)
    line = line.but(summary="") if is_others_affair(reader, task.spec) else line
    effect = call.result.effect if call.result and line.summary else ""
    title = call.preview.title if call.preview else effect or ""
    request = _request(tx, reader, task, call.step) if with_request else ""
    return Entry(line, False, task, title, request, cards.subject(call))


def _request(tx: Tx, reader: Person, task: Run, step: int) -> str:
    """Find what the reader wrote to start a task, among the messages shortly before a step."""
    m = messages.c
    before = select(m.id, m.run_id, m.person).where(
        m.conversation_id == task.conversation_id, m.id < step
    )
    rows = tx.all(before.order_by(m.id.desc()).limit(MAX_MESSAGES))
    own = [row.id for row in rows if row.run_id == task.id and row.person in reader.ids]
    return str(tx.get(messages, own[-1]).text) if own else ""


def _is_private(tx: Tx, rt: Runtime, reader: Person, line: Line) -> bool:
    """Say whether a call concerns only someone else's direct chat.

    What they have Sayso remember, look up or tell them there is not an owner's to read.
    """
    asker = people.find(tx, rt.settings, line.asked_by)
    if reader.id in asker.ids or not privacy.is_person(Address.parse(line.asked_in).chat_key):
        return False
    judged = calls.get(tx, line.id).assessment or rt.shared(Registry).by_name.get(line.tool)
    if not judged:
        return True
    policy = judged.policy
    needed_no_consent = (line.verdict, line.rule) == ("allow", "policy")
    lasting = policy.lasting and line.tool != "remember"  # Its facts stay in their chat.
    reaches_further = (policy.outward or lasting) and not needed_no_consent
    return not (policy.private or reaches_further or (line.approval and not asker.is_owner))
