"""Makes a throwaway home, fills it, and serves the console until Ctrl-C."""

import argparse
import asyncio
import logging
import os
import signal
import socket
import sys
import tempfile
from collections.abc import Iterator
from contextlib import chdir, contextmanager, suppress
from pathlib import Path
from unittest import mock

import typer

from bot.app import App
from bot.cli.commands.console import print_link
from bot.cli.shared import run_async
from bot.console.drawing import Templates
from bot.evaluation import isolation
from bot.health import lease, logs
from bot.terminal.channel import Numbering, Terminal
from bot.terminal.front import Front
from bot.terminal.piped import Piped
from bot.terminal.visits import LASTING
from core.settings import Settings
from core.times import system_zone
from demo import history, standins, story

BANNER = "This is sample data about a made-up café, and the model is scripted. Nothing is kept."
KEPT_VARIABLES = ("PATH", "LANG", "LC_ALL", "TERM", "NO_COLOR", "TMPDIR", "TZ")


class Keys(Piped):
    """This terminal, which confirms what the console may not, since no chat app is connected."""

    numbering: Numbering = "once"


@contextmanager
def apart() -> Iterator[Path]:
    """Work in an empty folder, which is also `~`, with none of the user's variables or keys."""
    kept = {name: os.environ[name] for name in KEPT_VARIABLES if name in os.environ}
    with (
        tempfile.TemporaryDirectory(prefix="sayso-demo-") as folder,
        mock.patch.dict(os.environ, kept | {"HOME": folder}, clear=True),
        chdir(folder),
    ):
        yield Path(folder)


def build(home: Path, model_url: str, listen: str = "") -> App:
    values = {
        "SAYSO_HOME": str(home),
        "SAYSO_CONSOLE_LISTEN": listen,
        "SAYSO_TIMEZONE": system_zone(),
        "SAYSO_OWNERS": story.OWNER,
        "SAYSO_MEMBERS": story.MEMBER,
        "SAYSO_MODEL": story.LARGE,
        "SAYSO_MODEL_PRICES": f"{story.LARGE}=3/15,{story.SMALL}=1/5",
        "SAYSO_MONTHLY_USD": "10",
        "SAYSO_APPROVAL_TIMEOUT": "12h",
        "SCRIPTED_BASE_URL": model_url,
    }
    app = App(Settings(values))
    isolation.fence(app.rt, f"{story.SITE}/")
    return app


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return int(server.getsockname()[1])


async def demo(home: Path) -> None:
    model = standins.Model()
    async with model.served() as url:
        print("Making a week of sample history…", file=sys.stderr)
        await history.make(build(home, url), model)
        model.is_live = True
        await serve(build(home, url, f"127.0.0.1:{free_port()}"))


async def serve(app: App) -> None:
    app.rt.shared(Templates).environment.globals["banner"] = BANNER
    terminal = Terminal(keys := Keys())
    async with lease.bot_lock(app.rt), app.opened(), asyncio.TaskGroup() as group:
        group.create_task(app.serve([*app.channels(), standins.Phone(), terminal]))
        await listening(app)
        await print_link(app)
        print(
            "Confirm risky changes here, in place of Telegram or Slack. /pending shows the cards "
            "that wait.\nCtrl-C stops the demo, and removes its data.",
            file=sys.stderr,
        )
        with suppress(OSError):  # It runs in the background, and so has no keyboard.
            await keys.converse(Front(app, terminal, LASTING))


async def listening(app: App) -> None:
    async with asyncio.timeout(60):
        while "Console" not in app.rt.health.services:  # noqa: ASYNC110
            await asyncio.sleep(0.02)


def main() -> None:
    about = "Try Sayso's console on sample data. It needs no keys and no network."
    argparse.ArgumentParser("scripts/demo", description=about).parse_args()
    signal.signal(signal.SIGTTIN, signal.SIG_IGN)
    logs.start(Settings({}).secrets, logging.WARNING)
    with apart() as folder, standins.web(), suppress(typer.Exit):
        run_async(demo(folder / "home"))


if __name__ == "__main__":
    main()
