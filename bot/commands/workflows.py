"""`/workflow`: listing and running workflows."""

from bot.commands import Command, Commands, Later, Reply, Request, direct
from core.chat.posts import Post, note, say, title
from core.operations import extensions
from core.runtime import Runtime


def workflow(request: Request) -> Reply:
    async def listing() -> Post:
        about = await extensions.list_workflows(request.rt, request.person)
        lines = "\n".join(f"{name}: {description}" for name, description in about.items())
        return say(title("Workflows"), lines, note("/workflow NAME INPUT runs one."))

    if not request.args.strip():
        return Later(listing)
    name, *rest = request.args.split(maxsplit=1)
    return direct.call(request, "workflow", {"name": name, "input": "".join(rest)})


def install(rt: Runtime) -> None:
    rt.shared(Commands).add(Command("workflow", "List or run workflows", workflow, "[NAME INPUT]"))
