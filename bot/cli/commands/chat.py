"""`sayso chat`."""

import sys
from typing import TYPE_CHECKING

from bot.app import App
from bot.cli.shared import load_app, run_async
from bot.commands.direct import EXAMPLE
from bot.health import logs
from bot.terminal import front, visits
from bot.terminal.piped import Piped
from core.chat.posts import Block, note, text, title
from core.models.providers import MODEL

if TYPE_CHECKING:
    from bot.terminal.keyboard import Keyboard


def command() -> None:
    """Chat in this terminal, or with the lines of a pipe."""
    talk(load_app(), welcome=sys.stdin.isatty())


def talk(app: App, welcome: bool) -> None:
    logs.to_file(app.rt.settings)
    run_async(_talk(app, welcome))


async def _talk(app: App, welcome: bool) -> None:
    screen = _screen()
    if welcome:
        await screen.show(_welcome(app))
    async with front.opened(app, screen, lasting=True) as chat:
        if chat.address != visits.LASTING:
            print("Another terminal has the usual chat, so this one is new.", file=sys.stderr)
        await screen.converse(chat)


def _screen() -> "Keyboard | Piped":
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        return Piped()
    from bot.terminal.keyboard import Keyboard

    return Keyboard()


def _welcome(app: App) -> list[Block]:
    settings = app.rt.settings
    model = settings[MODEL]
    blocks = [title(f"Sayso · {model or 'no model yet'}")]
    if not model:
        blocks += [
            text("To connect a model, run `sayso setup`, or set SAYSO_MODEL and its key."),
            text("Tools, approvals and schedules work without one. Try:"),
            text(f"  {EXAMPLE}"),
        ]
    if not app.has_bot_token:
        blocks.append(text("To connect Telegram or Slack, run `sayso setup`."))
    return [*blocks, note("/help lists the commands. Ctrl-D leaves.")]
