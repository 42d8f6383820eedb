"""`sayso console`."""

import socket
import sys
from functools import partial
from typing import Annotated

import typer

from bot.app import App
from bot.cli.commands import run
from bot.cli.shared import as_local, load_app, with_app
from bot.health import lease
from bot.terminal import front, visits
from core.chat.console_sessions import TO_CLAIM
from core.chat.posts import note
from core.errors import UserError
from core.files import envfile
from core.operations import console
from core.operations.console import LISTEN
from core.settings import HOME, Settings

_NO_PLATFORM = "Risky changes need more than the console. With no chat app connected, you"


def command(
    link: Annotated[bool, typer.Option("--link", help="Only print a sign-in link.")] = False,
    owner: Annotated[
        str, typer.Option(help="Whom the link signs in, such as telegram:1001. Default: the first.")
    ] = "",
) -> None:
    """Run the bot with its web console, and print a sign-in link. It needs no keys."""
    settings = envfile.load()
    is_running = settings[HOME].is_dir() and lease.bot_process(settings[HOME])
    if link or is_running:
        with_app(lambda app: print_link(app, owner), settings)
        if not settings[LISTEN]:
            hint = f"It works only while a console runs there: see {LISTEN.name}."
            typer.echo(hint if is_running else "Start the console with `sayso console`.", err=True)
        return
    if LISTEN.name not in settings.values:
        settings.change({LISTEN.name: LISTEN.example}, "the command `sayso console`")
    app = load_app(settings)
    _check_port(app.rt.settings)
    talks = not app.rt.platforms_set_up and sys.stdin.isatty() and sys.stdout.isatty()
    if not (app.rt.platforms_set_up or talks):
        typer.echo(f"{_NO_PLATFORM} confirm them in `sayso chat`, in another terminal.", err=True)
    run.serve(app, lambda: print_link(app, owner), partial(_talk, app) if talks else None)


async def _talk(app: App) -> None:
    """Be the terminal's chat too, since that is where the console's changes are confirmed."""
    from bot.terminal.keyboard import Keyboard

    screen = Keyboard()
    async with front.joined(app, screen, lasting=True) as chat:
        where = "here" if chat.address == visits.LASTING else "in the `sayso chat` that is open"
        await screen.show([note(f"{_NO_PLATFORM} confirm them {where}. Ctrl-D stops Sayso.")])
        await screen.converse(chat)


async def print_link(app: App, owner: str = "") -> None:
    """Print the link alone on standard output, so that a script can take it."""
    url, person = await as_local(console.link, owner)(app)
    within = f"{TO_CLAIM // 60:.0f} minutes"
    typer.echo(f"This link signs in as {person.name}, once, within {within}:", err=True)
    typer.echo(url)


def _check_port(settings: Settings) -> None:
    """Stop at once if the port is taken, or the link would hand its token to another program."""
    from bot.listening import cannot_listen

    host, port = settings[LISTEN] or ("", 0)
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        socket.create_server((host, port), family=family).close()
    except OSError as error:
        raise UserError(cannot_listen(LISTEN, host, port, error)) from None
