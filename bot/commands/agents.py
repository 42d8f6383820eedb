"""`/agent`: showing or changing a chat's agent. And the console's changes to an agent's file."""

from bot.commands import Command, Commands, Later, Replace, Reply, Request
from core.chat.posts import Button, Post, note, say, title
from core.errors import UserError
from core.extensions.agents import DEFAULT
from core.extensions.reloading import report
from core.operations import agent_files, chat_settings, extensions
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


def change_file(request: Request) -> Reply:
    """Save the form's `text` as an agent's file, or remove the file if there is none."""
    if not (version := request.values.get("version")):
        raise UserError("Agents are edited on the console's Tools page.")
    text = request.values.get("text")
    stored = request.do(agent_files.to_change, request.args, version, text)

    async def work() -> Post | str:
        problems = await agent_files.write(request.rt, request.person, stored, text)
        done = f"The agent {stored.name} is {'removed' if text is None else 'saved'}"
        return report(f"{done}, but your files have problems", problems) if problems else f"{done}."

    return Later(work, say(f"⚠️ Sayso stopped while it changed {stored.source}. Check that file."))


def install(rt: Runtime) -> None:
    rt.shared(Commands).add(
        Command("agent", "Show or change this chat's agent", agent, "[name|default]", of_chat=True),
        Command("agent_file", "", change_file, who="owner", private=True),
    )
