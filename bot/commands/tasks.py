"""`/tasks`: everything that is under way."""

from sqlalchemy import select

from bot.commands import Command, Commands, Replace, Reply, Request
from core.chat.posts import Button, Post, note, say, text, title
from core.errors import UserError
from core.memory import privacy, transcript
from core.runs import lifecycle, runs, waits
from core.runs.runs import Run
from core.runtime import Runtime
from core.store.tables.agent import runs as rows
from core.text import count, one_line, visible
from core.times import show_duration

MAX_LISTED, MAX_LOOKED_AT = 12, 500


def tasks(request: Request) -> Reply:
    match request.args.lower().split():
        case []:
            pass
        case ["stop", number]:
            run = next((run for run in _under_way(request) if str(run.id) == number), None)
            if not run:
                raise UserError(f"No task {number[:20]} of yours is running. /tasks lists them.")
            lifecycle.stop(request.tx, request.rt, run.id, request.person.id)
        case _:
            raise UserError("Use /tasks, or /tasks stop NUMBER.")
    found = _under_way(request)
    if not found:
        return Replace(say("Nothing is running."))
    shown = found[:MAX_LISTED]
    blocks = [title("Under way"), text("\n".join(_describe(request, run) for run in shown))]
    if len(found) > len(shown):
        blocks.append(note(f"And {len(found) - len(shown)} more."))
    stops = [Button(label=f"Stop {run.id}", command=f"tasks stop {run.id}") for run in shown]
    buttons = tuple(tuple(stops[i : i + 4]) for i in range(0, len(stops), 4))
    return Replace(Post(blocks=tuple(blocks), buttons=buttons))


def _under_way(request: Request) -> list[Run]:
    tx, active = request.tx, select(rows.c.id).where(rows.c.state == "active").limit(MAX_LOOKED_AT)
    ids = {*tx.scalars(active), *(wait.run_id for wait in waits.still_open(tx))}
    found = [runs.get(tx, run_id) for run_id in sorted(ids)[:MAX_LOOKED_AT]]
    found = [run for run in found if run.state in ("active", "paused")]
    return [r for r in found if request.person.may_act_for(r.spec.person)]


def _describe(request: Request, run: Run) -> str:
    """An owner sees that someone else's chat is at work, but not on what."""
    own = run.spec.person in request.person.ids
    words = transcript.own_words(request.tx, run) if own else []
    hidden = privacy.is_anothers(request.person, run.spec.address.chat_key) and not own
    label = "" if hidden and not run.family.startswith("job:") else run.spec.label
    what = label or (f"“{words[0]}”" if words else f"a request by {run.spec.person}")
    waiting = {wait.kind for wait in waits.still_open(request.tx, run_id=run.id)}
    state = f"waiting ({', '.join(sorted(waiting))})" if waiting else "working"
    age = show_duration(request.tx.now - run.created_at)
    return f"{run.id}. {one_line(visible(what), 90)}: {state}, {count(run.steps, 'step')}, {age}"


def install(rt: Runtime) -> None:
    rt.shared(Commands).add(
        Command("tasks", "Show and stop what is running", tasks, "[stop NUMBER]", private=True)
    )
