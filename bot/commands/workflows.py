"""`/workflow`."""

import asyncio
import json
from dataclasses import replace

from bot.commands import Command, Commands, Later, Reply, Request, direct
from core.chat.posts import Post, note, say, title
from core.runtime import Runtime
from core.workflows import library


def workflow(request: Request) -> Reply:
    async def listing() -> Post:
        about = await asyncio.to_thread(library.describe, request.rt)
        lines = "\n".join(f"{name}: {description}" for name, description in about.items())
        return say(title("Workflows"), lines, note("/workflow NAME INPUT runs one."))

    if not request.args.strip():
        return Later(listing)
    name, *rest = request.args.split(maxsplit=1)
    args = json.dumps({"name": name, "input": "".join(rest)}, ensure_ascii=False)
    return direct.run(replace(request, args=f"workflow {args}"))


def install(rt: Runtime) -> None:
    rt.shared(Commands).add(Command("workflow", "List or run workflows", workflow, "[NAME INPUT]"))
