"""Making areas, setting their terms and answering their asks. Only owners have areas.

An area is given as the job that looks after it, so `scheduled` runs, pauses and deletes one.
"""

from collections.abc import Sequence

from core.chat.address import Address
from core.chat.people import Person
from core.errors import UserError
from core.extensions import agents
from core.operations import chat_settings, direct, rights
from core.runs.runs import RunSpec
from core.runtime import Runtime
from core.store.db import Tx
from jobs import stored
from jobs.areas import managing
from jobs.areas.state import Ask
from jobs.stored import Job


class NoSuchArea(UserError):
    def __init__(self, name: str, hint: str = "") -> None:
        super().__init__(f"There is no area {name[:60]!r}.{hint} /areas lists them.")


def list_areas(tx: Tx, rt: Runtime, person: Person) -> list[Job]:
    rights.require_owner(person)
    return stored.where(tx, managing.CUSTODIANS)


def find(tx: Tx, rt: Runtime, person: Person, name: str) -> Job:
    """Find an area by its name, or by its job's `#id`."""
    rights.require_owner(person)
    try:
        return stored.find(tx, name, managing.CUSTODIANS)
    except UserError:
        raise NoSuchArea(name) from None


def create(tx: Tx, rt: Runtime, person: Person, address: Address, name: str, brief: str) -> Job:
    """Make an area that only observes. It has this chat's agent, and reports to the person."""
    rights.require_owner(person)
    if (mode := chat_settings.mode(tx, rt, person, address)) != "normal":
        raise UserError(f"This chat is in {mode} mode. Send /mode normal first.")
    maker = agents.for_chat(tx, rt, RunSpec(person=person.id, address=address))
    maker = maker.but(address=person.direct_address(address))
    job = managing.create(tx, rt, name, brief, maker, person.name)
    what = f"Create the area “{job.name}”, which observes by itself {job.plan.bounds} apart"
    rights.require_chat(person, what, brief or "Its brief is the wiki page of that name.")
    return job


def set_interval(tx: Tx, rt: Runtime, person: Person, name: str, bounds: str) -> Job:
    """Set the shortest and longest gap between checks, given as in `2h-1d`."""
    old = find(tx, rt, person, name)
    job = managing.set_bounds(tx, old, bounds)
    if job.plan.shortest < old.plan.shortest or job.plan.longest < old.plan.longest:
        _confirm_if_it_acts(person, job, f"Check “{job.name}” {job.plan.bounds} apart")
    return job


def let_act(
    tx: Tx, rt: Runtime, person: Person, address: Address, name: str, patterns: Sequence[str]
) -> None:
    """Propose that an area may use these tools, on the card that any automation's change gets."""
    job = find(tx, rt, person, name)
    outer = job.plan.spec.but(scopes=job.plan.spec.scopes[:-1])
    change = {"name": f"#{job.id}", "tool_scope": [*managing.observing(tx, rt, outer), *patterns]}
    direct.propose(tx, rt, person, address, "update_automation", change)


def observe_only(tx: Tx, rt: Runtime, person: Person, name: str) -> Job:
    """Take away the tools with which an area may act, and stop its runs."""
    return managing.observe(tx, rt, find(tx, rt, person, name), person.id)


def find_ask(tx: Tx, rt: Runtime, person: Person, number: str) -> tuple[Ask, Job]:
    """Find an open ask by its number, with its area."""
    rights.require_owner(person)
    return managing.find_ask(tx, number)


def answer_ask(tx: Tx, rt: Runtime, person: Person, number: str, words: str) -> tuple[Ask, Job]:
    """Answer an ask, and bring the area's next check forward."""
    ask, job = find_ask(tx, rt, person, number)
    _confirm_if_it_acts(person, job, f"Answer the area “{job.name}”", ask.text, f"Answer: {words}")
    return ask, managing.answer(tx, job, ask, words, soon=True)


def dismiss_ask(tx: Tx, rt: Runtime, person: Person, number: str) -> None:
    ask, job = find_ask(tx, rt, person, number)
    managing.answer(tx, job, ask, "(Dismissed. Do not ask this again.)", soon=False)


def _confirm_if_it_acts(person: Person, job: Job, what: str, *lines: str) -> None:
    if tools := ", ".join(managing.acts_with(job)):
        rights.require_chat(person, what, "\n".join([*lines, f"It may act with {tools}."]))
