"""Calls to the Bot API, with its failures put into the courier's terms."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

import httpx
from telegram import Bot, error
from telegram.request import HTTPXRequest
from telegram.warnings import PTBUserWarning

from core import tls
from core.chat.channel import DeliveryError, Moved, Refused, TryLater
from core.errors import UserError
from core.secrets import MASK
from core.text import one_line

TIMEOUT = 20
FILE_TIMEOUT = 120

# What Telegram says, and what it means.
_CAUSES = {
    "blocked by the user": "the person has blocked the bot",
    "can't initiate conversation": "the person has not opened the bot and pressed Start yet",
    "was kicked": "the bot was removed from the group",
    "chat not found": "Telegram knows no such chat, or the bot has never been in it",
    "topic_closed": "the topic is closed",
    "topic_deleted": "the topic was deleted",
    "thread not found": "the topic was deleted",
    "not enough rights": "the bot is not allowed to post that there",
}


class Rejected(TryLater):
    """The token or the method is unknown. Messages are kept for when the token is mended."""


class Conflict(TryLater):
    """Something else receives this bot's messages."""


class Invalid(Refused):
    """The request was at fault, not the chat, so a simpler one may pass."""


class Api:
    def __init__(self, token: str, url: str) -> None:
        # Below these levels both libraries log addresses, and every address holds the token.
        logging.getLogger("httpx").setLevel(logging.WARNING)
        logging.getLogger("telegram").setLevel(logging.INFO)
        # It advises the typed methods over `do_api_request`, and warns of its own `retry_after`.
        warnings.filterwarnings("ignore", "Please use 'Bot|.*`retry_after`", PTBUserWarning)
        self._token = token
        # Each call takes httpx time by the square of its idle connections, so few are kept.
        limits = httpx.Limits(max_connections=256, max_keepalive_connections=10)
        self._http = HTTPXRequest(
            connect_timeout=10,
            write_timeout=TIMEOUT,
            media_write_timeout=FILE_TIMEOUT,
            httpx_kwargs={"verify": tls.context(), "limits": limits},
        )
        self._bot = Bot(
            token,
            base_url=f"{url}/bot",
            base_file_url=f"{url}/file/bot",
            request=self._http,
            get_updates_request=self._http,
        )

    async def call(self, method: str, *, patience: float = TIMEOUT, **params: object) -> Any:
        """The result as JSON. Raises DeliveryError."""
        with self._translated():
            # The typed methods build objects from a whole batch of updates, so one update of
            # a shape that the library does not expect would block all that follow it.
            return await self._bot.do_api_request(method, params, read_timeout=patience)

    async def fetch(self, file_path: str) -> bytes:
        with self._translated():
            url = f"{self._bot.base_file_url}/{file_path}"
            return await self._http.retrieve(url, read_timeout=FILE_TIMEOUT)

    async def check(self) -> str:
        try:
            return f"@{(await self.call('getMe'))['username']}"
        except Rejected as problem:
            raise UserError(str(problem)) from None
        except DeliveryError as problem:
            raise UserError(f"{problem}. Check the network and TELEGRAM_API_URL.") from None
        finally:
            await self.close()

    async def close(self) -> None:
        await self._http.shutdown()

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except error.TelegramError as problem:
            said = one_line(problem.message.replace(self._token, MASK), 200)
            raise _translate(problem, said) from None


def _translate(problem: error.TelegramError, said: str) -> DeliveryError:
    known = next((cause for sign, cause in _CAUSES.items() if sign in said.lower()), None)
    match problem:
        case error.RetryAfter():
            wait = problem.retry_after
            seconds = wait.total_seconds() if isinstance(wait, timedelta) else wait
            return TryLater("Telegram's flood limit", seconds)
        case error.ChatMigrated():
            return Moved(str(problem.new_chat_id))
        case error.InvalidToken():
            unknown = "not found" in f"{said} {problem.__cause__}".lower()
            also = " Check TELEGRAM_API_URL too." if unknown else ""
            return Rejected(
                "Telegram rejects TELEGRAM_BOT_TOKEN. Send /token to @BotFather for the current "
                f"one, set it, and start again.{also}"
            )
        case error.Conflict():
            return Conflict(said)
        case error.Forbidden() | error.BadRequest() if known:
            return Refused(known)
        case error.Forbidden():
            return Refused(f"Telegram says: {said}")
        case _ if isinstance(problem, error.BadRequest) or "too large" in said.lower():
            return Invalid(f"Telegram says: {said}")
        case _:
            return TryLater(f"Telegram cannot be reached ({said})")
