"""`/console`: signing a browser in to the console, and listing and ending its sessions."""

from bot.commands import Command, Commands, Replace, Reply, Request, words_of
from core.chat.posts import Button, Post, note, quoted, say, text, title
from core.errors import UserError
from core.operations import console
from core.runtime import Runtime
from core.text import count
from core.times import show_soon

MAX_LISTED = 10


def manage(request: Request) -> Reply:
    match words_of(request.args.lower()):
        case []:
            return _listing(request)
        case ["revoke", name]:
            done = f"Ended {count(request.do(console.revoke, name), 'session')}."
            return Replace(_listing(request, done))
        case ["outward", *choice] if choice in ([], ["on"], ["off"]):
            return _outward(request.do(console.outward, choice == ["on"] if choice else None))
        case ["outward", *_]:
            raise UserError("Use /console outward on or /console outward off.")
        case ["revoke", *_]:
            raise UserError("Name one session, or use /console revoke all. /console lists them.")
    session = request.do(console.admit, request.args)
    warning = note("If you did not see that code in your own browser, revoke the session now.")
    post = say(quoted(f"Signed in to the console: {session.browser}"), warning)
    return post.but(buttons=((Button(label="Revoke", command=f"console revoke {session.name}"),),))


def _outward(on: bool) -> str:
    if on:
        return f"{console.OUTWARD} /console outward off ends that."
    return "Calls that carry data out are approved in chat only. /console outward on changes that."


def _listing(request: Request, done: str = "") -> Post:
    found, settings = request.do(console.list_sessions)[::-1], request.rt.settings
    blocks = [text(done)] if done else []
    blocks.append(title("Console sessions") if found else text("Nobody is signed in."))
    buttons = []
    for session, person in found[:MAX_LISTED]:
        used = show_soon(session.used_at, request.tx.now, request.zone)
        blocks.append(quoted(f"{session.name} · {person.name} · {session.browser} · used {used}"))
        buttons.append((f"Revoke {session.name}", session.name))
    if len(found) > 1:
        buttons.append((f"Revoke all {len(found)}", "all"))
    how = f"To sign in, open {console.address(settings)} and send the code that it shows."
    blocks.append(note(how if settings[console.LISTEN] else console.OFF))
    blocks.append(note(_outward(request.do(console.outward))))
    rows = tuple((Button(label=label, command=f"console revoke {n}"),) for label, n in buttons)
    return Post(blocks=tuple(blocks), buttons=rows)


def install(rt: Runtime) -> None:
    about = "Sign in to the console, or end its sessions"
    usage = "[CODE | revoke NAME|all | outward on|off]"
    rt.shared(Commands).add(Command("console", about, manage, usage, "owner", private=True))
