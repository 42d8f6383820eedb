"""Starting one occurrence of a job. The work itself is an ordinary run of the core."""

import json
from collections.abc import Sequence

from core.agent import loaded
from core.errors import Blocked, UserError
from core.extensions import agents
from core.runs import calls, inbox, lifecycle, runs, untrusted
from core.runs.inbox import Entry
from core.runs.runs import Run, RunSpec
from core.runs.untrusted import Origin
from core.runtime import Runtime
from core.store.db import Tx
from core.types.rules import Rule
from jobs import delivery, history, status, stored
from jobs.areas import briefing
from jobs.events import looks
from jobs.history import How, Occurrence, Text
from jobs.phase import Phase
from jobs.silence import SILENCE
from jobs.stored import Job
from jobs.terms import DEFAULT_TOKENS, Plan

KIND, IN_CHAT = "job", "loop"
INSTRUCTIONS = f"""\
This is a run of an automation, and nobody is watching. Your final message is delivered as its \
report, so do not send it any other way. If there is nothing worth a message, call stay_silent \
or answer only {SILENCE}. A call that waits for approval runs once approved: say that it \
waits, and finish."""


def start(
    tx: Tx,
    rt: Runtime,
    job: Job,
    how: How,
    due_at: float,
    news: Sequence[Text] = (),
    asked_in: str | None = None,
    by: Sequence[str] = (),
) -> None:
    """Record an occurrence and start its work. `news` holds the events that set off a trigger."""
    occurrence = history.add(tx, job.id, how, due_at, "running", asked_in=asked_in)
    job, plan = stored.change(tx, job, started=job.started + 1), job.plan
    spec = Phase(occurrence=occurrence.id).onto(plan.spec.joined_by(*by))
    if (address := delivery.destination(job, news)) != spec.address:
        spec = spec.but(address=address, visiting=True)
    if plan.kind in ("reminder", "notice"):
        delivery.fixed_text(tx, rt, job, history.change(tx, occurrence, status="succeeded"))
    elif plan.definition.trigger and not plan.definition.acts:
        delivery.events(tx, job, history.change(tx, occurrence, status="succeeded"), news)
    elif plan.conversation_id:
        _continue_chat(tx, job, spec.but(kind=IN_CHAT, streams=False), plan.conversation_id)
    else:
        spec = spec.but(kind=KIND, family=job.family)
        try:
            run = begin(tx, rt, plan, spec, news, job.last_report)
        except UserError as error:
            _cannot_start(tx, rt, job, occurrence, str(error))
        else:
            history.change(tx, occurrence, run_id=run.id)


def _cannot_start(tx: Tx, rt: Runtime, job: Job, occurrence: Occurrence, why: str) -> None:
    history.change(tx, occurrence, status="failed", detail=why)
    if "failed" not in job.told:
        delivery.tell(tx, rt, job, f"⚠️ “{job.name}” could not run. {why}", "run", "history")
    status.count_failures(tx, rt, job, status.Judgement("failed", why, counts=True))


def start_by_hand(tx: Tx, rt: Runtime, job: Job, asked_in: str, by: Sequence[str]) -> None:
    """Start an extra run for these people, or for a watch an extra look. Raises UserError."""
    if job.plan.conversation_id:
        raise Blocked(f"A {job.plan.kind} runs only at its own times.")
    stored.check_maker(tx, rt, job)
    if job.plan.looks:
        if job.state != "active":
            raise Blocked(f"“{job.name}” is {job.state}, so it does not look.")
        looks.ask(tx, job.id, asked_in)
        stored.change(tx, job, next_at=job.next_at)  # This wakes the watches.
        return
    if is_busy(tx, job):
        raise Blocked(f"“{job.name}” is still running, and runs never overlap.")
    rt.shared(agents.Agents).get(job.plan.spec.agent)
    start(tx, rt, job, "hand", tx.now, asked_in=asked_in, by=by)


def begin(
    tx: Tx, rt: Runtime, plan: Plan, spec: RunSpec, news: Sequence[Text], last: Text | None
) -> Run:
    """Launch the plan's check if it has one, or else its work, with its agent's present setup."""
    spec = agents.apply(rt, spec, spec.agent)
    if not plan.definition.max_tokens and spec.limits.tokens == DEFAULT_TOKENS:
        spec = spec.but(limits=spec.limits.but(weighed=True))
    if not plan.check:
        return work(tx, plan, spec, news, last)
    phase = Phase.of(spec).but(check=True, news=tuple(news))
    return _launch_call(tx, phase.onto(spec).but(whole=True), plan.check, plan.outside)


def after_check(tx: Tx, plan: Plan, check: Run, found: Sequence[Text], last: Text | None) -> Run:
    """Launch the work that follows a check, without the rights that only the check had."""
    phase = Phase.of(check.spec)
    news = [*(phase.news or ()), *found]
    scopes = (*check.spec.scopes[:-1], plan.spec.scopes[-1])
    spec = check.spec.but(scopes=scopes, preapproved=plan.spec.preapproved, whole=False)
    return work(tx, plan, phase.but(check=False, news=None).onto(spec), news, last)


def work(tx: Tx, plan: Plan, spec: RunSpec, news: Sequence[Text], last: Text | None) -> Run:
    """Launch the plan's fixed call, its area's briefing or its prompt."""
    if plan.call:
        return _launch_call(tx, spec, plan.call, plan.outside)
    if plan.area:
        return briefing.launch(tx, plan, spec)
    task = Entry(
        text=plan.definition.prompt,
        author=None if plan.outside else spec.person,
        context="\n\n".join(item.text for item in news),
        outside=untrusted.join(plan.outside, *(item.outside for item in news)),
        firsthand="\n".join(item.text for item in news if item.firsthand),
    )
    instructions = "\n".join(filter(None, [INSTRUCTIONS, spec.instructions]))
    run = lifecycle.launch(tx, spec.but(instructions=instructions), task)
    if last:
        note = Entry(text=f"Your last report, for comparison:\n{last.text}", outside=last.outside)
        inbox.put(tx, run.conversation_id, note)
    return run


def is_busy(tx: Tx, job: Job) -> bool:
    """Say whether an earlier occurrence is still working. Waiting for a person does not count."""
    return any(_is_working(tx, job, occurrence) for occurrence in history.unfinished(tx, job.id))


def _is_working(tx: Tx, job: Job, occurrence: Occurrence) -> bool:
    """Say whether an occurrence is working. One whose run has gone is recorded as stopped."""
    run = runs.get(tx, occurrence.run_id) if occurrence.run_id else None
    if not run and (chat := job.plan.conversation_id):
        queued = [item.entry.spec for item in inbox.queued(tx, chat)]
        if any(spec and Phase.of(spec).occurrence == occurrence.id for spec in queued):
            return True
        run = runs.active(tx, chat)
    if not run or Phase.of(run.spec).occurrence != occurrence.id:
        history.change(tx, occurrence, status="stopped")
        return False
    return _run_is_working(tx, run)


def _run_is_working(tx: Tx, run: Run) -> bool:
    """Say whether a run or one of its children is doing more than waiting for a card."""
    children = runs.children(tx, run.id)
    left = [call for call in calls.of_run(tx, run.id) if not call.settled]
    if any(call.state == "started" for call in left) or any(
        _run_is_working(tx, c) for c in children
    ):
        return True
    spec, states = run.spec, {call.state for call in left if not (call.result and run.spec.thinks)}
    on_card = "waiting" in states and (spec.awaits_cards or not (spec.unattended and spec.thinks))
    on_child = "suspended" in states and any(child.state == "active" for child in children)
    return run.state == "active" and not (on_card or on_child)


def _launch_call(tx: Tx, spec: RunSpec, rule: Rule, outside: str | None) -> Run:
    """Launch one fixed call. The job's card showed this very call, so it is approved."""
    # The rest of the scope is for the runs that it starts, as a workflow does.
    scopes = (*spec.scopes[:-1], (rule.tool, *spec.scopes[-1]))
    spec = spec.but(scopes=scopes, preapproved=(rule, *spec.preapproved))
    run = lifecycle.launch(tx, spec, (rule.tool, rule.args or {}))
    if outside:
        untrusted.admit(tx, run, json.dumps(rule.args, ensure_ascii=False), Origin("copy", outside))
    return run


def _continue_chat(tx: Tx, job: Job, spec: RunSpec, conversation_id: int) -> None:
    """Queue a loop's round or a wake-up in the conversation that it belongs to."""
    plan = job.plan
    heading = "[The wake-up that you scheduled]"
    if plan.kind == "loop":
        heading = (
            f"[Loop #{job.id}, round {job.started} of at most {plan.max_runs}. "
            "Call loop_done once its end condition is met, or stay_silent if there is no news.]"
        )
        loaded.add(tx, conversation_id, ["loop_done"])
    inbox.put(tx, conversation_id, Entry(text=f"{heading}\n{plan.definition.prompt}", spec=spec))
