"""`sayso run`."""

import logging

from bot import lease, logs
from bot.app import App
from bot.cli.shared import load_app, run_async
from core.errors import UserError

log = logging.getLogger(__name__)


def command() -> None:
    """Run the bot: Telegram, Slack and the schedules."""
    app = load_app()
    logs.start(app.rt.settings.secrets, app.rt.settings[logs.LEVEL])
    run_async(_serve(app), stopped_status=0)


async def _serve(app: App) -> None:
    channels, home = app.platforms(), app.rt.home
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    async with lease.as_the_bot(home), lease.as_the_engine(home), app.opened():
        log.info("Sayso is running on %s", home)
        try:
            await app.serve(channels)
        except* UserError as refusals:
            raise refusals.exceptions[0] from None
