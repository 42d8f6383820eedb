"""Telegram. Its library is imported only once there is a token."""

import re
from typing import Any

from core.chat.channel import Channel
from core.errors import UserError
from core.modules import without
from core.runtime import Runtime
from core.settings import Setting, parse_url


def _parse_token(text: str) -> str:
    if text and not re.fullmatch(r"[0-9]+:[A-Za-z0-9_-]+", text):
        raise UserError("copy the whole token from @BotFather: digits, a colon, then letters")
    return text


TOKEN = Setting(
    "TELEGRAM_BOT_TOKEN", _parse_token, "", "123456789:AAE-your-token", "The token from @BotFather"
)
API_URL = Setting(
    "TELEGRAM_API_URL",
    parse_url,
    "https://api.telegram.org",
    "http://localhost:8081",
    "The Bot API server, if you host your own",
)


def connect(rt: Runtime) -> Channel[Any] | None:
    """The channel, or None without a token. Nothing is sent yet."""
    if not rt.settings[TOKEN]:
        return None
    # The library would load 7 MB for Telegram Passport.
    with without("cryptography"):
        from bot.telegram.api import Api
    from bot.telegram.channel import Telegram

    return Telegram(rt, Api(rt.settings[TOKEN], rt.settings[API_URL]))


async def check(rt: Runtime) -> str:
    """The bot's name, such as `@my_bot`. Raises UserError with the cause and the fix."""
    if not rt.settings[TOKEN]:
        raise UserError(f"{TOKEN.name} is not set. Send /newbot to @BotFather to get a token.")
    from bot.telegram.api import Api

    return await Api(rt.settings[TOKEN], rt.settings[API_URL]).check()
