"""Trying a plan now, with real reads and no changes. It leaves no trace in the job's history."""

import json

from pydantic import Field

from core.chat import outbox, people
from core.chat.address import Address
from core.chat.posts import Block, markdown, note, quoted, say, text, title
from core.errors import UserError
from core.memory import privacy
from core.runs import calls
from core.runs.calls import Call
from core.runs.runs import Run
from core.runtime import Runtime
from core.store.db import Tx
from core.text import one_line, visible
from core.tools.context import Context
from core.tools.tool import tool
from core.types.input import Input
from core.types.policy import PLUMBING
from jobs import checks, endings, runner
from jobs.history import Text
from jobs.phase import Phase
from jobs.terms import Plan

KIND = "rehearsal"
MAX_LINES = 15
_INSTRUCTIONS = "If the task needs a tool that you lack, name it with report_missing_tool."
_UNAPPROVED = (
    "It was proposed after outside content, so a read that could carry data out counted as asking "
    "first. Once you approve it, it may ask less."
)
_NO_EVENT = Text(text="[A rehearsal: no event has come. Go through what you would do for one.]")


class Rehearsal(Phase):
    """A rehearsal's phase. It carries its plan, which may not be stored as a job yet."""

    plan: Plan
    show_in: str  # The address that gets the findings.


class Missing(Input):
    tool: str = Field(max_length=100, description="Its name, or what it would do")


@tool(PLUMBING, always=True, applies=lambda run: run.spec.kind == KIND)
async def report_missing_tool(args: Missing, ctx: Context) -> str:
    """In a rehearsal, name a tool that the task needs and that you were not given."""
    return "Noted. Go on without it."


def start(
    tx: Tx, rt: Runtime, plan: Plan, show_in: Address, family: str = "", last: Text | None = None
) -> None:
    """Start a rehearsal whose findings go to `show_in`."""
    if plan.kind != "automation":
        raise UserError(f"Only an automation can be rehearsed, and this is a {plan.kind}.")
    if not plan.definition.acts:
        raise UserError(f"“{plan.name}” only posts its events, so there is nothing to rehearse.")
    spec = plan.spec.but(kind=KIND, mode="rehearsal", family=family, instructions=_INSTRUCTIONS)
    spec = Rehearsal(plan=plan, show_in=str(show_in)).onto(spec)
    watcher = people.find(tx, rt.settings, show_in.chat_key)
    if privacy.is_person(watcher.id) and privacy.is_others_direct_chat(
        watcher, spec.address.chat_key
    ):
        # The job's chat is private to someone else, so the run must not recall it for the watcher.
        # It can run as the watcher if an owner made it, since owners all have the same rights.
        maker = people.find(tx, rt.settings, spec.person)
        spec = spec.but(address=show_in, person=watcher.id if maker.is_owner else maker.id)
        last = None
    runner.begin(tx, rt, plan, spec, [_NO_EVENT] if plan.definition.trigger else [], last)


def ended(rt: Runtime, tx: Tx, run: Run) -> None:
    """Go on to the work after a rehearsal's check, or else post the findings."""
    phase = Rehearsal.of(run.spec)
    if run.state == "stopped" and not run.answer:
        return
    if phase.check and (run.state == "done" or run.cause == KIND):
        found = checks.first(checks.output_of(tx, rt, run))
        run = run.but(spec=phase.but(check_run=run.id).onto(run.spec))
        runner.after_check(tx, phase.plan, run, [found], None)
        return
    made = [c for run_id in (phase.check_run, run.id) if run_id for c in calls.of_run(tx, run_id)]
    blocks = [title(f"Rehearsal of “{phase.plan.name}”"), *_findings(made), *_ending(run)]
    blocks += [note(_UNAPPROVED)] * bool(phase.plan.outside)
    post = say(*blocks, note("Nothing was changed."))
    outbox.put(tx, Address.parse(phase.show_in), post, key=key_of(run.spec.family))


def key_of(family: str) -> str | None:
    """Name the posts that hold a job's findings. A plan that is not stored yet has no family."""
    return f"{KIND}:{family}" if family else None


def _findings(made: list[Call]) -> list[Block]:
    sections: dict[str, list[str]] = {}
    for heading, line in filter(None, map(_finding, made)):
        sections.setdefault(heading, []).append(f"• {visible(line)}")
    blocks = []
    for heading, lines in sections.items():
        more = [f"and {len(lines) - MAX_LINES} more"] * (len(lines) > MAX_LINES)
        blocks.append(quoted("\n".join([f"{heading}:", *lines[:MAX_LINES], *more])))
    return blocks or [text("It would have made no calls.")]


def _finding(call: Call) -> tuple[str, str] | None:
    """Give the heading under which a call is listed, and its line."""
    rule, reason = (call.verdict.rule, call.verdict.reason) if call.verdict else ("", "")
    words = one_line(f"{call.tool} {json.dumps(call.args, ensure_ascii=False)}", 200)
    if call.tool == report_missing_tool.name:
        return "It lacked scope for", one_line(str(call.args.get("tool")), 100)
    if rule == "scope":
        return "It lacked scope for", words
    if rule == KIND:
        asks = reason.endswith("ask first")
        return "It would have asked first" if asks else "It would have done without asking", words
    if call.result and call.result.code:
        return "These failed", f"{words}: {one_line(call.result.content)}"
    return None if call.assessment and call.assessment.policy.plumbing else ("It read", words)


def _ending(run: Run) -> list[Block]:
    if run.state != "done":
        return [text(f"⚠️ It failed: {run.answer}")] if run.spec.thinks else []
    if not (words := endings.report_text(run)):
        return [text("It would have sent no report.")]
    return [text("Its report:"), markdown(words) if run.spec.thinks else quoted(words)]
