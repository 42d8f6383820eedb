"""`/agent`."""

from bot.commands import Command, Commands, Replace, Reply, Request
from core.chat import chats
from core.chat.posts import Button, note, say, title
from core.errors import UserError
from core.extensions import agents
from core.extensions.agents import DEFAULT, Agents
from core.runs.runs import RunSpec
from core.runtime import Runtime
from core.text import one_line

MAX_LISTED = 20


def agent(request: Request) -> Reply:
    if name := request.args.strip():
        if not request.person.is_owner:
            raise UserError("Only an owner can change the agent.")
        spec = RunSpec(person=request.person.id, address=request.address)
        chats.change(request.tx, request.address, agent=agents.apply(request.rt, spec, name).agent)
    known = request.rt.shared(Agents)
    current = chats.get(request.tx, request.address).agent or DEFAULT
    about = {DEFAULT: ""} | {key: one.file.description for key, one in known.by_id.items()}
    about |= dict.fromkeys(known.broken, "⚠️ its file is broken; /reload says why")
    about.setdefault(current, "⚠️ its file is gone")
    heading = title(f"This chat {'now ' if name else ''}uses the agent {current}")
    if len(about) == 1 and not known.broken:
        return say(heading, note("`sayso new agent` on the server makes another."))
    shown = list(about)[:MAX_LISTED]
    lines = [f"• {key}: {one_line(about[key], 100)}".removesuffix(": ") for key in shown]
    if rest := list(about)[MAX_LISTED:]:
        lines.append(one_line(f"Also, with /agent NAME: {', '.join(rest)}", 400))
    others = [key for key in shown if key != current and key not in known.broken]
    buttons = [Button(label=key, command=f"agent {key}") for key in others]
    rows = tuple(tuple(buttons[n : n + 2]) for n in range(0, len(buttons), 2))
    post = say(heading, "\n".join(lines))
    return Replace(post.but(buttons=rows if request.person.is_owner else ()))


def install(rt: Runtime) -> None:
    rt.shared(Commands).add(
        Command("agent", "Show or change this chat's agent", agent, "[name|default]")
    )
