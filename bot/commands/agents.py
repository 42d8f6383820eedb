"""`/agent`: showing or changing a chat's agent."""

from bot.commands import Command, Commands, Replace, Reply, Request
from core.chat.posts import Button, note, say, title
from core.extensions.agents import DEFAULT
from core.operations import chat_settings, extensions
from core.runtime import Runtime
from core.text import one_line

MAX_LISTED = 20


def agent(request: Request) -> Reply:
    if name := request.args.strip():
        request.do(chat_settings.set_agent, request.address, name)
    files, current = (
        request.do(extensions.list_agents),
        request.do(chat_settings.agent, request.address),
    )
    broken = [file.name for file in files if not file.usable]
    about = {DEFAULT: ""} | {file.name: file.description for file in files}
    about |= dict.fromkeys(broken, "⚠️ its file is broken; /reload says why")
    about |= {file.name: "switched off in its file" for file in files if not file.enabled}
    about.setdefault(current, "⚠️ its file is gone")
    heading = title(f"This chat {'now ' if name else ''}uses the agent {current}")
    if len(about) == 1 and not broken:
        return say(heading, note("`sayso new agent` on the server makes another."))
    shown = list(about)[:MAX_LISTED]
    lines = [f"• {key}: {one_line(about[key], 100)}".removesuffix(": ") for key in shown]
    if rest := list(about)[MAX_LISTED:]:
        lines.append(one_line(f"Also, with /agent NAME: {', '.join(rest)}", 400))
    others = [key for key in shown if key != current and key not in broken]
    buttons = [Button(label=key, command=f"agent {key}") for key in others]
    rows = tuple(tuple(buttons[n : n + 2]) for n in range(0, len(buttons), 2))
    post = say(heading, "\n".join(lines))
    return Replace(post.but(buttons=rows if request.person.is_owner else ()))


def install(rt: Runtime) -> None:
    rt.shared(Commands).add(
        Command("agent", "Show or change this chat's agent", agent, "[name|default]", of_chat=True)
    )
