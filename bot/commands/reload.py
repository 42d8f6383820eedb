"""`/reload`."""

from functools import partial

from bot.commands import Command, Commands, Later, Reply, Request
from core.chat.posts import Post
from core.extensions.reloading import Reloader, report
from core.runtime import Runtime
from core.text import count, one_line
from core.tools.registry import Registry


def reload(request: Request) -> Reply:
    return Later(partial(_reload, request.rt))


async def _reload(rt: Runtime) -> Post | str:
    reloader, before = rt.shared(Reloader), rt.shared(Registry).by_name
    problems = await reloader.reload()
    await rt.store.run(reloader.mark_told)
    after = rt.shared(Registry).by_name
    changes = {
        "New": after.keys() - before.keys(),
        "Changed": {
            n for n in after.keys() & before.keys() if after[n].version != before[n].version
        },
        "Gone": before.keys() - after.keys(),
    }
    lines = [f"{k}: {one_line(', '.join(sorted(v)), 300)}" for k, v in changes.items() if v]
    if not problems:
        return "\n".join(["Reloaded, with no problems.", *lines])
    return report(f"Reloaded, with {count(len(problems), 'problem')}", problems, *lines)


def install(rt: Runtime) -> None:
    rt.shared(Commands).add(
        Command(
            "reload", "Read your tools, skills and agents again", reload, who="owner", private=True
        )
    )
