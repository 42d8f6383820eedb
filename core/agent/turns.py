"""Choosing the run that goes next, and moving results and new messages into its transcript."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime

from core.agent import loaded, prompt
from core.chat import chats, people
from core.gate import rejections
from core.memory import transcript
from core.runs import calls, conversations, inbox, lifecycle, runs, threads, untrusted, waits
from core.runs.calls import Call
from core.runs.hooks import Hooks
from core.runs.inbox import Entry, Queued
from core.runs.runs import Run, RunSpec
from core.runs.untrusted import Origin
from core.runtime import Runtime
from core.store.db import Tx
from core.text import count, one_line
from core.times import show_duration
from core.types.messages import ResultsMessage, ToolResult, UserMessage
from core.types.results import CUT, Result

MAX_REPEATS = 3


def next_turn(tx: Tx, rt: Runtime, conversation_id: int, queue: Sequence[Queued]) -> Run | None:
    """Find the run that should ask the model now, and bring its transcript up to date."""
    run, step = runs.active(tx, conversation_id), calls.unreported(tx, conversation_id)
    first = next((item.entry for item in queue if not item.entry.is_note), None)
    if run and not run.spec.thinks:
        if step[0].settled and step[0].result:
            _end_with(tx, rt, run, step[0].result)
        return None
    if run and is_parked(run, step):
        if not first:
            return None  # Parked: rows, and no task.
        if not _steers(tx, rt, first, run, parked=True):
            lifecycle.end(tx, rt, run.id, "paused")
            run = None
    if not run:
        if not first:
            return None
        run = _open(tx, conversation_id, first)
    _report(tx, rt, run, step)
    news = [item for item in queue if item.entry.is_note or _steers(tx, rt, item.entry, run)]
    if asked := [item.entry.spec for item in news if item.entry.author and item.entry.spec]:
        runs.add_askers(tx, run, *(one for spec in asked for one in spec.askers))
        if any(runs.MOVED not in spec.data for spec in asked):
            for reader in _readers(tx, run, queue):
                lifecycle.note_direct_words(tx, reader)
        run = runs.get(tx, run.id).but(steps=0)
    elif _ends_here(tx, rt, run, [call for call in step if call.run_id == run.id], news):
        return None
    prompt.refresh(tx, rt, run)
    if dropped := sum(item.entry.dropped for item in news):
        words = f"Left out for lack of room: {count(dropped, 'older note')} of what happened here"
        _append(
            tx, rt, run, Entry(text=f"{words}, such as reminders and reports that were posted.")
        )
    for item in news:
        _append(tx, rt, run, item.entry)
    inbox.remove(tx, news)
    return run


def _readers(tx: Tx, run: Run, queue: Sequence[Queued]) -> set[int]:
    """List the runs that will read a new message: this one, and any that a result will resume."""
    waiting = [call.run_id for call in calls.unsettled(tx, run.conversation_id)]
    return {run.id, *waiting, *(item.entry.run_id for item in queue if item.entry.run_id)}


def is_parked(run: Run, step: Sequence[Call]) -> bool:
    """Tell whether a run must wait for its last calls before it asks the model again.

    An unattended run waits for other runs, but not for people.
    """
    patient = run.spec.awaits_cards or not run.spec.unattended
    return any(call.result is None and (patient or call.state == "suspended") for call in step)


def _steers(tx: Tx, rt: Runtime, entry: Entry, run: Run, parked: bool = False) -> bool:
    """Tell whether a queued message joins this run, or waits for a run of its own.

    The asker's messages join it, and so do an owner's unless it is parked.
    """
    if not entry.spec:
        return entry.run_id == run.id
    if parked and _is_planning(tx, run.conversation_id, entry.spec) != (run.spec.mode == "plan"):
        return False  # The mode was changed meanwhile.
    if entry.spec == run.spec:
        return True
    if not entry.author or not entry.spec.kind == run.spec.kind == "chat" or entry.spec.data:
        return False
    if entry.author == run.spec.person:
        return (entry.spec.agent, entry.spec.scopes) == (run.spec.agent, run.spec.scopes)
    return not parked and people.find(tx, rt.settings, entry.author).is_owner


def _is_planning(tx: Tx, conversation_id: int, spec: RunSpec) -> bool:
    return spec.kind == "chat" and conversations.get(tx, conversation_id).mode == "plan"


def _open(tx: Tx, conversation_id: int, entry: Entry) -> Run:
    """Start a run for a queued message, or reopen the run that the message is addressed to."""
    if entry.spec:
        planning = _is_planning(tx, conversation_id, entry.spec)
        return runs.create(
            tx, conversation_id, entry.spec.but(mode="plan") if planning else entry.spec
        )
    assert entry.run_id
    runs.change(tx, entry.run_id, state="active", cause="", ended_at=None)
    return runs.get(tx, entry.run_id)


def _report(tx: Tx, rt: Runtime, run: Run, step: Sequence[Call]) -> None:
    """Give every call of the last step a result, since no provider accepts one without."""
    if not step:
        return
    results, before = [], conversations.get(tx, run.conversation_id).loaded
    for call in step:
        result = call.result or Result(content=_still_waiting(tx, call))
        results.append(
            ToolResult(
                call_id=call.model_id,
                name=call.tool,
                text=call.edit_note + result.for_model,
                failed=bool(result.code),
                images=result.images,
                loads=tuple(name for name in result.loads if name not in before),
            )
        )
        calls.annotate(tx, call.id, reported=True)
    transcript.append(tx, run, ResultsMessage(results=tuple(results)))
    # A call loads its own tool too, so that a second try has the schema. That is kept out of the
    # result's `loads`, because some providers take a result that loads only without its content.
    loadable = {tool.name for tool in prompt.usable(tx, rt, run) if not tool.always}
    wanted = [call.tool for call in step]
    wanted += [loaded.WITHDRAW_CALL for call in step if call.state == "waiting"]
    loads = [name for result in results for name in result.loads]
    loaded.add(tx, run.conversation_id, [*loads, *(name for name in wanted if name in loadable)])


def _still_waiting(tx: Tx, call: Call) -> str:
    what = "for its result" if call.state == "suspended" else "for approval of an earlier call"
    if call.state == "waiting" and call.approval_id:
        what = f"for approval (id {waits.get(tx, call.approval_id).code}). It has not run"
    return f"This call is still waiting {what}. The outcome will come in a later message."


def _ends_here(tx: Tx, rt: Runtime, run: Run, step: Sequence[Call], news: list[Queued]) -> bool:
    """End a run that a tool has concluded, that goes in circles, or that is out of time."""
    if last := next((c.result for c in step if c.result and c.result.ends_run), None):
        _end_with(tx, rt, run, last)
    elif stuck := _repeated_failure(tx, run, step):
        _end_repeats(tx, rt, run, *stuck)
    elif run.spec.limits.seconds and run.seconds >= run.spec.limits.seconds:
        why = f"I stopped at this run's time limit of {show_duration(run.spec.limits.seconds)}."
        lifecycle.end(tx, rt, run.id, "failed", why, "time")
    else:
        return False
    for item in news:
        inbox.make_note(tx, item)
    return True


def _repeated_failure(tx: Tx, run: Run, step: Sequence[Call]) -> tuple[Call, Result] | None:
    failed = [call for call in step if call.result and call.result.code]
    earlier = calls.of_run(tx, run.id) if failed else []

    def likeness(call: Call) -> str:
        # Cut-off calls count as one call, whatever they hold: each costs a reply of full length.
        return CUT if call.result and call.result.code == CUT else call.fingerprint

    times = Counter(likeness(call) for call in earlier if call.result and call.result.code)
    for call in failed:
        if call.result and times[likeness(call)] >= MAX_REPEATS:
            return call, call.result
    return None


def _end_repeats(tx: Tx, rt: Runtime, run: Run, call: Call, result: Result) -> None:
    """End a run that repeats a call. If the person said no to it, nothing has gone wrong."""
    tool = one_line(call.tool, 80)
    if result.code == rejections.CODE:
        answer = f"I did not run `{tool}`, since that was rejected. Tell me how to go on."
        lifecycle.end(tx, rt, run.id, "done", answer)
    elif result.code == CUT:
        why = (
            f"I stopped because {MAX_REPEATS} calls were cut off at the model's output limit, and "
            f"did not run. The last was `{tool}`. Ask for less at a time. If the model allows "
            "more, raise the limit with /length, or an automation's max_output_tokens."
        )
        lifecycle.end(tx, rt, run.id, "failed", why, CUT)
    else:
        why = f"I stopped because the same call failed {MAX_REPEATS} times. {tool}: "
        lifecycle.end(tx, rt, run.id, "failed", why + one_line(result.content, 400), "repeats")


def _end_with(tx: Tx, rt: Runtime, run: Run, result: Result) -> None:
    lifecycle.end(tx, rt, run.id, "failed" if result.code else "done", result.content, result.code)


def _append(tx: Tx, rt: Runtime, run: Run, entry: Entry) -> None:
    """Append a queued message to the transcript, headed by its sender and the time."""
    if entry.is_note:  # It was left before this request, and would not come again with it.
        untrusted.mark(tx, run.conversation_id, entry.outside)
        if entry.outside:
            runs.note_outside(tx, run.id, entry.outside)
        entry = entry.but(outside=None)
    untrusted.admit(tx, run, entry.firsthand, Origin("firsthand", entry.outside))
    untrusted.admit(tx, run, entry.context, Origin("copy", entry.outside))
    speaker = "Sayso"
    if not entry.author:
        untrusted.admit(tx, run, entry.text, Origin("copy", entry.outside))
    else:
        author = people.find(tx, rt.settings, entry.author)
        speaker = author.name
        untrusted.admit(tx, run, entry.text, Origin("typed", untrusted.words_of(author)))
        if entry.key:
            runs.change(tx, run.id, reply_to=entry.key)
        spec = runs.get(tx, run.id).spec
        if entry.spec and (entry.spec.meant_for, spec.meant_for) == ("bot", "anyone"):
            runs.change(tx, run.id, spec=(spec := spec.but(meant_for="bot")))
        unasked = bool(entry.spec and (entry.spec.meant_for, spec.meant_for) == ("anyone", "bot"))
        if unasked != spec.data.get(threads.UNASKED, False):
            spec = spec.but(data=spec.data | {threads.UNASKED: unasked})
            runs.change(tx, run.id, spec=spec)
        if entry.spoken != spec.data.get(inbox.SPOKEN, False):
            runs.change(tx, run.id, spec=spec.but(data=spec.data | {inbox.SPOKEN: entry.spoken}))
        for write_note in rt.shared(Hooks).message_notes:
            if note := write_note(tx, run, entry.text):
                transcript.note(tx, run, note)
    now = datetime.fromtimestamp(tx.now, chats.zone(tx, rt.settings, run.spec.address))
    doubt = threads.MAYBE_NOT_YOURS if entry.spec and entry.spec.meant_for == "anyone" else ""
    parts = [f"[{speaker}, {now:%a %Y-%m-%d %H:%M} {now.tzinfo}]", doubt, entry.context, entry.text]
    message = UserMessage(text="\n".join(filter(None, parts)), images=entry.images)
    transcript.append(tx, run, message, entry.text, entry.author)
