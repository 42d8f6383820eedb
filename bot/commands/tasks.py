"""`/tasks`: everything that is under way."""

from bot.commands import Command, Commands, Replace, Reply, Request
from core.chat.posts import Button, Post, note, say, text, title
from core.errors import UserError
from core.operations import tasks
from core.runtime import Runtime
from core.text import count, one_line, visible
from core.times import show_duration

MAX_LISTED = 12


def manage(request: Request) -> Reply:
    match request.args.lower().split():
        case []:
            pass
        case ["stop", number]:
            request.do(tasks.stop, number)
        case _:
            raise UserError("Use /tasks, or /tasks stop NUMBER.")
    shown, total = request.do(tasks.running, MAX_LISTED)
    if not shown:
        return Replace(say("Nothing is running."))
    blocks = [title("Under way"), text("\n".join(_describe(request, task) for task in shown))]
    if total > len(shown):
        blocks.append(note(f"And {total - len(shown)} more."))
    stops = [Button(label=f"Stop {task.id}", command=f"tasks stop {task.id}") for task in shown]
    buttons = tuple(tuple(stops[i : i + 4]) for i in range(0, len(stops), 4))
    return Replace(Post(blocks=tuple(blocks), buttons=buttons))


def _describe(request: Request, task: tasks.Task) -> str:
    asked = f"a request by {task.asked_by}" if task.request is None else f"“{task.request}”"
    what = one_line(visible(task.label or asked), 90)
    state = f"waiting ({', '.join(task.waiting_for)})" if task.waiting_for else "working"
    age = show_duration(request.tx.now - task.started_at)
    return f"{task.id}. {what}: {state}, {count(task.steps, 'step')}, {age}"


def install(rt: Runtime) -> None:
    rt.shared(Commands).add(
        Command("tasks", "Show and stop what is running", manage, "[stop NUMBER]", private=True)
    )
