"""`sayso run`."""

import logging
from collections.abc import Awaitable, Callable

from bot.app import App, make_home
from bot.cli.shared import load_app, run_async
from bot.health import lease, logs
from bot.platforms import PLATFORMS
from core.errors import UserError
from core.gate import routes
from core.models.client import NO_MODEL
from core.models.providers import MODEL
from core.operations import console
from core.settings import Settings

log = logging.getLogger(__name__)

STOP_SECONDS = 9  # Docker waits ten seconds before it kills.


def command() -> None:
    """Run the bot: Telegram, Slack and the schedules."""
    serve(load_app())


def serve(app: App, once_open: Callable[[], Awaitable[None]] | None = None) -> None:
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
    logs.start(app.rt.settings.secrets, app.rt.settings[logs.LEVEL])
    run_async(_serve(app, once_open), stopped_status=0, stop_within=STOP_SECONDS)


def check_approval_chats(settings: Settings) -> None:
    """Refuse an approval chat on a platform that has no token."""
    for chat in settings[routes.CHATS]:
        if not settings[token := PLATFORMS[chat.channel].main_token]:
            raise UserError(
                f"{routes.CHATS.name} names {chat}, but {token.name} is not set, so no card "
                f"could get there. Remove that chat, or set the token. "
                f"Example: {token.name}={token.example}"
            )


async def _serve(app: App, once_open: Callable[[], Awaitable[None]] | None) -> None:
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
            await app.serve(channels)
        finally:
            log.info("Sayso has stopped")
