"""`/help`: the everyday commands on one phone screen, and the rest by topic."""

from collections.abc import Iterable

from bot.commands import Command, Commands, Replace, Reply, Request
from bot.platforms import PLATFORMS
from core.chat.posts import Block, Button, Post, note, say, title
from core.errors import UserError
from core.runtime import Runtime
from core.text import did_you_mean, one_line

# Each fits one line of a phone, which a command's own description may not.
FIRST = {
    "new": "Start afresh",
    "stop": "Stop the present work",
    "inbox": "What waits for you",
    "pending": "Cards to decide",
    "jobs": "Automations and reminders",
    "memory": "What I remember",
    "undo": "Take back file changes",
    "usage": "What the model has cost",
}
# A command that is named in no topic is listed under `more`.
TOPICS = {
    "chat": "new stop retry status inbox answer resume compact mode goal tasks timezone voice"
    " leave start help",
    "approvals": "pending approve reject edit allow grants approvals sandbox undo audit why recap",
    "jobs": "jobs remind areas workflow",
    "memory": "memory wiki kb",
    "model": "model reasoning length usage budget",
    "tools": "tools run mcp agent skills reload",
    "people": "people group pair console",
    "setup": "settings doctor logs version",
}
# What may follow each command that takes arguments.
EXAMPLES = {
    "agent": "default",
    "allow": "task kqzt",
    "answer": "kqzt Friday suits me",
    "approvals": "bash two",
    "approve": "kqzt",
    "areas": "add Garden: tell me when frost is coming",
    "audit": "20 bash",
    "budget": "$30 a month",
    "compact": "keep the figures",
    "console": "revoke all",
    "edit": "kqzt subject Lunch on Friday",
    "goal": "Find out why the disk fills up",
    "grants": "revoke 2",
    "group": "history on",
    "help": "remind",
    "jobs": "add brief | every weekday at 8:00 | Sum up today's weather in Oslo",
    "kb": "handbook",
    "length": "8000",
    "logs": "50",
    "mcp": "test github",
    "memory": "dentist",
    "mode": "readonly",
    "model": "list mini",
    "pair": "BCDFG-HJKMN",
    "people": "admit @ben",
    "reasoning": "high",
    "recap": "7",
    "reject": "kqzt Use the other address",
    "remind": "tomorrow 9am call the dentist",
    "resume": "12",
    "run": "current_time {}",
    "sandbox": "on",
    "settings": "SAYSO_QUIET_HOURS 22:00-07:00",
    "skills": "pdf",
    "tasks": "stop 12",
    "timezone": "Europe/Berlin",
    "tools": "write_file ask",
    "usage": "model 30",
    "voice": "on",
    "wiki": "holiday plans",
    "workflow": "show investigate",
}
MORE, ALL = "more", "all"
BUTTONS_IN_A_ROW = 4


def show_help(request: Request) -> Reply:
    known = request.rt.shared(Commands).by_name.values()
    theirs = {c.name: c for c in known if c.about and c.is_for(request.person)}
    topics = _by_topic(theirs)
    word = request.args.strip("` \n").lower().lstrip("/!")
    if word in topics or word == ALL:
        shown = topics if word == ALL else {word: topics[word]}
        blocks = [b for topic, listed in shown.items() for b in _section(topic, listed)]
        back = Button(label="Back", command="help")
        return Replace(say(*blocks, *_example(word), *_tip(request)).but(buttons=((back,),)))
    if word in theirs:
        return say(_line(theirs[word]), *_example(word))
    if word in TOPICS or any(command.about and command.name == word for command in known):
        raise UserError(f"You may not use {word}. /help {ALL} lists your commands.")
    if word:
        near = did_you_mean(word, [*topics, *theirs])
        listed = ", ".join([*topics, ALL])
        raise UserError(f"There is no help on “{one_line(word, 30)}”.{near} The topics: {listed}.")
    return Replace(_first_screen(request, theirs, [*topics, ALL]))


def _first_screen(request: Request, theirs: dict[str, Command], topics: list[str]) -> Post:
    lines = [f"/{name}: {about}" for name, about in FIRST.items() if name in theirs]
    buttons = [Button(label=topic.title(), command=f"help {topic}") for topic in topics]
    rows = range(0, len(buttons), BUTTONS_IN_A_ROW)
    return say(
        title("Just write what you want" if request.person.role else "You decide cards here"),
        "\n".join(lines),
        note(f"For more, send /help and a topic: {', '.join(topics)}."),
        *_tip(request),
    ).but(buttons=tuple(tuple(buttons[n : n + BUTTONS_IN_A_ROW]) for n in rows))


def _by_topic(commands: dict[str, Command]) -> dict[str, list[Command]]:
    left = dict(commands)
    topics = {
        topic: [left.pop(name) for name in names.split() if name in left]
        for topic, names in TOPICS.items()
    }
    topics[MORE] = list(left.values())
    return {topic: listed for topic, listed in topics.items() if listed}


def _section(topic: str, commands: Iterable[Command]) -> list[Block | str]:
    return [title(topic.title()), "\n".join(map(_line, commands))]


def _line(command: Command) -> str:
    return f"/{command.name} {command.usage}".rstrip() + f": {command.about}"


def _example(name: str) -> list[Block]:
    return [note(f"For example: /{name} {EXAMPLES[name]}")] if name in EXAMPLES else []


def _tip(request: Request) -> list[Block]:
    platform = PLATFORMS.get(request.address.channel)
    return [note(platform.help_note)] if platform and platform.help_note else []


def install(rt: Runtime) -> None:
    rt.shared(Commands).add(
        Command("help", "List the commands", show_help, "[TOPIC|COMMAND|all]", approvers=True)
    )
