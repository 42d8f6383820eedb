"""Gathering what the gate needs to know, as it stands now."""

from dataclasses import replace

from core.chat import chats, people
from core.chat.people import Person
from core.gate import approval_rules, console, grants, overrides, rejections, scope
from core.gate.policy import Case, Rights, decide
from core.gate.rules import SANDBOXED
from core.runs import calls, conversations, runs, untrusted
from core.runs.calls import Call
from core.runs.runs import Run
from core.runtime import Runtime
from core.store.db import Tx
from core.tools.tool import Tool
from core.types.policy import Assessment

UNAPPROVED = "unapproved"  # A key in the data of a rehearsal of terms that a misled model proposed.


def asker(tx: Tx, rt: Runtime, run: Run) -> Person:
    return people.find(tx, rt.settings, run.spec.person, run.spec.address)


def editors(tx: Tx, rt: Runtime, run: Run, call: Call) -> list[Person]:
    """List those who have edited a call, other than its asker."""
    found = (people.find(tx, rt.settings, one, run.spec.address) for one in call.editors)
    return [person for person in found if run.spec.person not in person.ids]


def rights(tx: Tx, run: Run, person: Person) -> Rights:
    return Rights(person.role, person.widened, run.spec.scopes, overrides.load(tx), run.spec.host)


def in_public(tx: Tx, run: Run, person: Person, tool: Tool | None = None) -> bool:
    """Tell whether a run answers in a group that lacks this private tool, or without one, any."""
    address = run.spec.address
    return not person.is_direct_chat(address) and not scope.answers_in(chats.get(tx, address), tool)


def mode(tx: Tx, run: Run) -> conversations.Mode:
    """Find the mode that holds for a run. A conversation's mode holds for all that it starts."""
    line = conversations.lineage(tx, conversations.get(tx, run.conversation_id))
    return next((m for m in [*(c.mode for c in line), run.spec.mode] if m != "normal"), "normal")


def is_free(tx: Tx, run: Run, person: Person, tool: Tool) -> bool:
    """Tell whether a run could call a tool that only reads, with no card and no grant."""
    public = not run.spec.unattended and in_public(tx, run, person, tool)
    case = Case(tool, {}, Assessment(policy=tool.policy), rights(tx, run, person))
    case = replace(case, in_public=public, confirm=run.spec.confirm)
    return decide(replace(case, approval_rules=approval_rules.load(tx))).action == "allow"


def gather(tx: Tx, rt: Runtime, run: Run, call: Call, tool: Tool, assessment: Assessment) -> Case:
    """Collect all that the gate needs to decide on one call."""
    person = asker(tx, rt, run)
    made = calls.of_task(tx, run.task_id) if run.spec.preapproved else []
    spent = [v for c in made if (v := c.verdict) and (c.started_at or v.rule == "rehearsal")]
    used = [rule for verdict in spent for rule in verdict.used]
    left = [r for r in run.spec.preapproved if r.count is None or used.count(r) < r.count]
    if left and not assessment.policy.writes and UNAPPROVED in runs.get(tx, run.task_id).spec.data:
        left = []  # A rehearsal's reads are real.
    held = grants.held(tx, tool.name, grants.holder(run, person)[0], run.task_id)
    others = [rule for rule in held if rule not in SANDBOXED]
    passes = assessment.sandboxed and others != held
    if passes and (reason := rejections.suspend_sandboxed(tx, run, call)):
        held, assessment = others, assessment.but(reason=reason)
    from_console = console.has_shaped(tx, run)
    return Case(
        tool,
        tool.canonical_of_call(call.args, assessment),
        assessment,
        rights(tx, run, person),
        mode(tx, run),
        # Where an automation reports was on the card that created it.
        in_public=not run.spec.unattended and in_public(tx, run, person, tool),
        confirm=run.spec.confirm,
        repeats_uncertain=calls.last_was_uncertain(tx, call),
        preapproved=left,
        grants=held,
        outside=untrusted.foreign(conversations.get(tx, run.conversation_id).outside, person.ids),
        approval_rules=approval_rules.load(tx),
        editors=[rights(tx, run, editor) for editor in editors(tx, rt, run, call)],
        from_console=from_console,
        console_outward=from_console and console.allows_outward(tx),
    )
