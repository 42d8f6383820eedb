"""`/reload`: reading the owners' files again."""

from functools import partial

from bot.commands import Command, Commands, Later, Reply, Request
from core.chat.posts import Post
from core.extensions.reloading import report
from core.operations import extensions
from core.runtime import Runtime
from core.text import count, one_line

MAX_NOTES = 8


def reload(request: Request) -> Reply:
    extensions.require_may_reload(request.person)
    return Later(partial(_reload, request))


async def _reload(request: Request) -> Post | str:
    done = await extensions.reload(request.rt, request.person)
    problems, changes = done.problems, {"New": done.new, "Changed": done.changed, "Gone": done.gone}
    lines = [f"{k}: {one_line(', '.join(sorted(v)), 300)}" for k, v in changes.items() if v]
    lines += [one_line(note, 300) for note in done.notes[:MAX_NOTES]]
    if done.notes[MAX_NOTES:]:
        lines.append("`sayso agent validate` has more notes on the agent files.")
    if not problems:
        return "\n".join(["Reloaded, with no problems.", *lines])
    return report(f"Reloaded, with {count(len(problems), 'problem')}", problems, *lines)


def install(rt: Runtime) -> None:
    rt.shared(Commands).add(
        Command(
            "reload", "Read your tools, skills and agents again", reload, who="owner", private=True
        )
    )
