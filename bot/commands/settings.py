"""`/settings`, `/doctor`, `/logs` and `/version`: running Sayso without a shell on its machine."""

import asyncio
import re
from datetime import datetime
from functools import partial

from bot.commands import Command, Commands, Later, Reply, Request
from bot.health import doctor, lease, recent_log, version
from core.chat.people import TERMINAL
from core.chat.posts import Block, Button, Post, code, note, quoted, say, title
from core.errors import UserError
from core.operations import remote_settings, restart, settings
from core.operations.settings import Entry
from core.runtime import Runtime
from core.text import one_line, visible

USAGE = "[TOPIC | NAME [VALUE|default] | restart]"
USUAL_LINES = 20
_RESTART = ((Button(label="Restart", command="settings restart"),),)
_OTHERS = "Server and keys"
_TOPICS = {topic.split()[0].lower(): topic for topic in (*remote_settings.BY_TOPIC, _OTHERS)}
_HOW = "/settings NAME explains one, and /settings NAME VALUE changes it."


def manage(request: Request) -> Reply:
    """Show or change a setting. A form of the console gives its changes as the request's values."""
    if request.values:
        return _saved(request.do(settings.change, request.values))
    name, value = [*re.split(r"\s*=\s*|\s+", request.args.strip(), maxsplit=1), ""][:2]
    if not name:
        return _overview(request.do(settings.list_settings))
    if name.lower() in _TOPICS and not value:
        return _topic(_TOPICS[name.lower()], request.do(settings.list_settings))
    if name.lower() == "restart" and not value:
        return _restart(request)
    entry = request.do(settings.find, name)
    if not value:
        return _details(entry)
    if value.lower() == "default":
        value = ""
    elif entry.is_secret:
        where = "Enter it in the console" if entry.rule else "Set it on the server"
        raise UserError(
            f"Nothing was saved, because a secret is never typed in a chat. {where}. Replace the "
            "one that you have just typed with a new one, and delete your message."
        )
    return _saved(request.do(settings.change, {entry.name: value}))


def _saved(saved: settings.Saved) -> Post:
    if saved.needs_restart:
        return say(quoted(saved.words), "That takes effect at a restart.").but(buttons=_RESTART)
    return say(quoted(saved.words), "That is in force now.")


def _restart(request: Request) -> str:
    if request.address.channel == TERMINAL and not lease.bot_is_running(request.tx, request.rt):
        raise UserError("No bot is running. Leave this chat, and start it again.")
    request.do(restart.ask, request.address)
    return restart.ASKED


def _value(entry: Entry) -> str:
    later = "" if entry.upcoming is None else f" (after a restart: {entry.upcoming or 'default'})"
    return f"{entry.value or entry.default or 'not set'}{later}"


def _is_set(entry: Entry) -> bool:
    return bool(entry.value) or entry.upcoming is not None


def _lines(entries: list[Entry]) -> Block:
    """Give each setting's name as it is typed, with its value, and its meaning under that."""
    blocks = []
    for entry in entries:
        name = entry.name.removeprefix("SAYSO_").lower()
        blocks.append(f"{name}: {_value(entry)}\n{entry.about.replace('`', '')}.")
    return quoted("\n\n".join(blocks) or "None.")


def _overview(entries: list[Entry]) -> Post:
    usual = {name for names in remote_settings.BY_TOPIC.values() for name in names}
    chosen = _lines([entry for entry in entries if entry.name in usual and _is_set(entry)])
    more = f"/settings TOPIC lists the rest: {', '.join(_TOPICS)}."
    keys = [Button(label=topic, command=f"settings {word}") for word, topic in _TOPICS.items()]
    rows = tuple(tuple(keys[n : n + 2]) for n in range(0, len(keys), 2))
    rows += _RESTART * any(entry.upcoming is not None for entry in entries)
    return say(title("Settings that are set"), chosen, note(f"{more} {_HOW}")).but(buttons=rows)


def _topic(topic: str, entries: list[Entry]) -> Post:
    rest = {entry.name: entry for entry in entries}
    listed = {one: [*map(rest.pop, names)] for one, names in remote_settings.BY_TOPIC.items()}
    shown = listed.get(topic) or [*filter(_is_set, rest.values())]
    return say(title(topic), _lines(shown), note(_HOW))


def _details(entry: Entry) -> Post:
    how = f"To change it: /settings {entry.name} {entry.example}"
    if entry.is_secret:
        how = "A key is entered in the console, and never in a chat."
    facts = f"Value: {_value(entry)}\nFrom: {entry.source}\nDefault: {entry.default or 'not set'}"
    return say(title(entry.name), f"{entry.about}.", quoted(facts), note(entry.locked or how))


def examine(request: Request) -> Reply:
    return Later(partial(_examine, request), stoppable=True)


async def _examine(request: Request) -> Post:
    examiner, mask = request.rt.shared(doctor.Doctor), request.rt.settings.secrets.mask
    await asyncio.shield(examiner.begin(request.person))
    lines = [
        f"{doctor.SIGNS[one.state]} {visible(one_line(mask(f'{one.check}: {one.detail}'), 1000))}"
        for one in examiner.findings
    ]
    return say(title(doctor.summary(examiner.findings)), "\n".join(lines))


def show_log(request: Request) -> Reply:
    typed, zone = request.args.strip() or str(USUAL_LINES), request.zone
    if not (re.fullmatch(r"[1-9][0-9]{0,2}", typed) and int(typed) <= recent_log.KEPT):
        raise UserError(f"Give a number of lines from 1 to {recent_log.KEPT}, as in /logs 50.")
    lines = [
        f"{datetime.fromtimestamp(line.at, zone):%b %d %H:%M:%S} {line.level} "
        f"{f'[run {line.run}] ' if line.run else ''}{line.text}"
        for line in request.rt.shared(recent_log.RecentLog).latest(request.person, int(typed))
    ]
    if not lines:
        return "This process has logged nothing yet."
    return say(code("\n".join(lines)), note(recent_log.LEFT_OUT))


def show_version(request: Request) -> Reply:
    return f"Sayso {version.in_full()}"


def install(rt: Runtime) -> None:
    private = partial(Command, who="owner", private=True)
    rt.shared(Commands).add(
        private("settings", "Show or change the settings", manage, USAGE),
        private("doctor", "Check the tokens, the model and the rest", examine),
        private("logs", "Show the latest lines of the log", show_log, "[N]"),
        private("version", "Show Sayso's version", show_version),
    )
