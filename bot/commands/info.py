"""Finding one's way: help, status and the time zone."""

from bot.commands import Command, Commands, Reply, Request
from bot.platforms import PLATFORMS
from core.chat import chats
from core.chat.posts import note, say, title
from core.errors import UserError
from core.runs import inbox, lifecycle, waits
from core.runtime import Runtime
from core.text import count
from core.times import parse_zone, show_time

WELCOME = (
    "I'm Sayso. Ask me things, give me chores, or have me do them on a schedule. "
    "Before anything risky I show a card, and nothing happens without an owner's say-so."
)


def start(request: Request) -> Reply:
    return say(WELCOME, note("Try “remind me to stretch in 20 minutes”. /help lists the commands."))


def show_help(request: Request) -> Reply:
    lines = [
        f"/{name} {command.usage}".rstrip() + f": {command.about}"
        for name, command in request.rt.shared(Commands).by_name.items()
        if command.about and (command.who != "owner" or request.person.is_owner)
    ]
    platform = PLATFORMS.get(request.address.channel)
    tip = [note(platform.help_note)] if platform and platform.help_note else []
    return say(title("Commands"), "\n".join(lines), *tip)


def status(request: Request) -> Reply:
    tx, conversation = request.tx, request.conversation
    live = lifecycle.live(tx, conversation.id)
    waiting = sum(len(waits.still_open(tx, run_id=run.id)) for run in live)
    queued = sum(not item.entry.is_note for item in inbox.queued(tx, conversation.id))
    doing = f"Waiting for {count(waiting, 'answer')}" if waiting else "Working" if live else "Idle"
    lines = [
        doing + (f", with {count(queued, 'message')} queued." if queued else "."),
        f"Mode: {conversation.mode}. Time: {show_time(tx.now, request.zone)}.",
    ]
    if conversation.outside:
        lines.append(
            f"Outside content was read ({conversation.outside}), so more calls ask until /new."
        )
    for service, condition in request.rt.health.services.items():
        since = show_time(condition.since, request.zone)
        cause = f" {condition.problem}" if request.person.is_owner else ""
        lines.append(
            f"{service}: down since {since}.{cause}" if condition.problem else f"{service}: up."
        )
    return "\n".join(lines)


def timezone(request: Request) -> Reply:
    if not request.args.strip():
        return (
            f"This chat's time zone is {request.zone}. Change it like this: /timezone Europe/Berlin"
        )
    if not request.person.may_configure(request.address):
        raise UserError("Only an owner can change a group's time zone.")
    zone = parse_zone(request.args)
    chats.change(request.tx, request.address, timezone=zone.key)
    now = show_time(request.tx.now, zone)
    return f"This chat is now on {zone}, where it is {now}. Existing automations keep their zones."


def install(rt: Runtime) -> None:
    rt.shared(Commands).add(
        Command("start", "What I am", start),
        Command("help", "List the commands", show_help),
        Command("status", "What is going on here", status),
        Command("timezone", "Show or set this chat's time zone", timezone, "[ZONE]"),
    )
