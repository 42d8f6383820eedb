"""`sayso run`."""

import asyncio
import logging
import os
import sys
import threading
from collections.abc import Callable, Coroutine

from bot.app import App, check_approval_chats, make_home
from bot.cli.shared import load_app, run_async
from bot.health import lease, logs
from bot.platforms import PLATFORMS
from core.errors import UserError
from core.models.client import NO_MODEL
from core.models.providers import MODEL
from core.operations import console, restart

log = logging.getLogger(__name__)

STOP_SECONDS = 9  # Docker waits ten seconds before it kills.
Step = Callable[[], Coroutine[None, None, None]]


def command() -> None:
    """Run the bot: Telegram, Slack and the schedules."""
    serve(load_app())


def serve(app: App, once_open: Step | None = None, talk: Step | None = None) -> None:
    """Be the bot. If `talk` uses the terminal meanwhile, the bot stops when that returns."""
    if not app.has_bot_token and not app.rt.settings[console.LISTEN]:
        tokens = [platform.tokens for platform in PLATFORMS.values()]
        names = ", or ".join(" and ".join(token.name for token in each) for each in tokens)
        first = next(iter(PLATFORMS.values())).main_token
        raise UserError(
            f"There is no bot token. Run `sayso setup`, or set {names}. "
            f"Example: {first.name}={first.example}\n"
            "`sayso chat` works without one."
        )
    check_approval_chats(app.rt.settings)
    if talk:
        logs.to_file(app.rt.settings)
    else:
        logs.start(app.rt.settings.secrets, app.rt.settings[logs.LEVEL])
    if run_async(_serve(app, once_open, talk), stopped_status=0, stop_within=STOP_SECONDS):
        _start_again()


def _start_again() -> None:
    """Replace this process with a new one of the same command and id. It needs no supervisor."""
    sys.stdout.flush()
    os.execv(sys.executable, [sys.executable, *sys.orig_argv[1:]])


async def _serve(app: App, once_open: Step | None, talk: Step | None) -> bool:
    channels, home = app.channels(), app.rt.home
    make_home(home)
    # The lock comes first, so that a newer Sayso never upgrades the database of a running one.
    async with lease.bot_lock(app.rt), app.opened():
        log.info("Sayso is running on %s", home)
        if not app.rt.settings[MODEL]:
            log.warning(NO_MODEL)
        if once_open:
            await once_open()
        try:
            return await _until_restart(app, app.serve(channels), *([talk()] if talk else []))
        finally:
            log.info("Sayso has stopped")


async def _until_restart(app: App, *work: Coroutine[None, None, None]) -> bool:
    """Do the work until a part of it ends, or until a restart is due. Returns whether one is."""
    async with asyncio.TaskGroup() as group:
        tasks = [group.create_task(part) for part in (restart.until_due(app.rt), *work)]
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        if is_due := tasks[0] in done and not tasks[0].exception():
            log.info("Sayso is restarting")
            deadline = threading.Timer(STOP_SECONDS, _start_again)  # A thread may not stop.
            deadline.daemon = True
            deadline.start()
        for task in tasks:
            task.cancel()
    return is_due
