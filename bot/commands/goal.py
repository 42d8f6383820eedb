"""`/goal`."""

from bot.commands import Command, Commands, Reply, Request
from core.errors import UserError
from core.extensions import agents
from core.runs import inbox, lifecycle
from core.runs.runs import RunSpec
from core.runtime import Runtime
from core.toolsets import goals


def goal(request: Request) -> Reply:
    tx, conversation, text = request.tx, request.conversation, request.args.strip()
    live = [run for run in lifecycle.live(tx, conversation.id) if goals.has_goal(run)]
    if not text and live:
        return f"{goals.describe(live[0])} /stop drops it."
    if not text:
        return "There is no goal here. Set one like this: /goal Find out why the disk fills up"
    if live:
        raise UserError("There is a goal here already. /stop drops it.")
    spec = RunSpec(person=request.person.id, address=request.address)
    spec = agents.for_chat(tx, request.rt, spec, conversation.model)
    inbox.put(tx, conversation.id, goals.pursue(spec, request.rt.settings, text))
    return None


def install(rt: Runtime) -> None:
    rt.shared(Commands).add(Command("goal", "Keep working until something is done", goal, "TEXT"))
