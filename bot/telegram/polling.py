"""Receiving. Telegram is told that an update arrived only after the Desk has stored it."""

import asyncio
import logging
import re
from dataclasses import replace

from telegram import BotCommand

from bot.telegram.api import TIMEOUT, Api, Conflict, Rejected
from bot.telegram.updates import CHANNEL, Reader, read_press
from core.chat import chats
from core.chat.address import Address
from core.chat.channel import DeliveryError, Desk, Incoming, TryLater
from core.errors import UserError
from core.records import Json
from core.runtime import Runtime
from core.text import clip, one_line
from core.times import backoff

log = logging.getLogger(__name__)

SERVICE = "Telegram"
POLL_SECONDS = 50
MAX_MENU = 100
MAX_PRESS_ANSWER = 200
KINDS = ["message", "edited_message", "callback_query", "my_chat_member"]
SECOND_POLLER = (
    "another program is receiving this bot's messages. Stop it, or give each its own "
    "TELEGRAM_BOT_TOKEN"
)


class Poller:
    def __init__(self, rt: Runtime, api: Api) -> None:
        self._rt = rt
        self._api = api
        self._me: Json | None = None
        self._reader: Reader | None = None
        self._offset: int | None = None

    async def me(self) -> Json:
        self._me = self._me or await self._api.get_me()
        return self._me

    async def run(self, desk: Desk) -> None:
        # A poll that does not wait shows at once whether Telegram answers.
        failures, wait = 0, 0
        while True:
            try:
                await self._poll(desk, wait)
            except Rejected as error:
                self._rt.health.down(SERVICE, str(error))
                raise UserError(str(error)) from None
            except Exception as error:
                if not failures and not isinstance(error, DeliveryError):
                    log.exception("Telegram's messages could not be taken in")
                failures += 1
                # Beside a second poller a short poll succeeds, and proves nothing.
                wait = POLL_SECONDS if isinstance(error, Conflict) else 0
                self._rt.health.down(SERVICE, self._rt.settings.secrets.mask(_cause(error)))
                named = error.wait if isinstance(error, TryLater) else None
                await asyncio.sleep(named or backoff(failures))
            else:
                failures, wait = 0, POLL_SECONDS
                self._rt.health.up(SERVICE)

    async def _poll(self, desk: Desk, wait: int) -> None:
        if not self._reader:
            self._reader = Reader(await self.me(), desk.is_command)
            self._rt.spawn(self._set_menu(desk.menu()), "Telegram's menu")
        updates = await self._get_updates(wait)
        await self._hand_in(desk, self._reader, updates)
        # An offset is used once: after an idle week the ids start again, perhaps lower.
        self._offset = updates[-1]["update_id"] + 1 if updates else None

    async def _get_updates(self, wait: int) -> list[Json]:
        try:
            updates: list[Json] = await self._api.call(
                "getUpdates",
                read_timeout=wait + TIMEOUT,
                offset=self._offset,
                timeout=wait,
                allowed_updates=KINDS,
            )
        except Conflict as error:
            if "webhook" not in str(error).lower():
                raise
            await self._api.request(self._api.bot.delete_webhook())
            raise TryLater("this bot had a webhook, which is now removed") from None
        return updates

    async def _hand_in(self, desk: Desk, reader: Reader, updates: list[Json]) -> None:
        """In order, and each run of messages in one transaction."""
        run: list[Incoming] = []
        for update in updates:
            if incoming := _read(reader, update):
                run.append(incoming)
                continue
            if run:
                await desk.receive(*reader.join_albums(run))
                run = []
            await self._handle_other(desk, update)
        if run:
            await desk.receive(*reader.join_albums(run))

    async def _handle_other(self, desk: Desk, update: Json) -> None:
        message = update.get("message", {})
        if query := update.get("callback_query"):
            answer = await desk.press(read_press(query))
            self._rt.spawn(self._answer(query["id"], answer), "Answering a press")
        elif new := message.get("migrate_to_chat_id"):
            await self._move(message["chat"]["id"], new)
        elif old := message.get("migrate_from_chat_id"):
            await self._move(old, message["chat"]["id"])
        elif change := update.get("my_chat_member"):
            _log_membership(change)

    async def _move(self, old: int, new: int) -> None:
        await self._rt.store.run(chats.move, Address(channel=CHANNEL, chat=str(old)), str(new))

    async def _answer(self, query_id: str, text: str) -> None:
        shown = clip(text, MAX_PRESS_ANSWER) or None
        try:
            await self._api.request(self._api.bot.answer_callback_query(query_id, shown))
        except DeliveryError as error:
            # Usual for a press made while the bot was down. The press itself has counted.
            log.info("A button press could not be acknowledged: %s", error)

    async def _set_menu(self, menu: list[tuple[str, str]]) -> None:
        commands = [
            BotCommand(name, one_line(about, 256) or name)
            for name, about in menu
            if re.fullmatch(r"[a-z0-9_]{1,32}", name)
        ]
        try:
            await self._api.request(self._api.bot.set_my_commands(commands[:MAX_MENU]))
        except DeliveryError as error:
            log.warning("Telegram's command menu stays as it was until the next start: %s", error)


def _read(reader: Reader, update: Json) -> Incoming | None:
    try:
        # A live location is edited all the time, by nobody.
        if (edit := update.get("edited_message")) and "location" not in edit:
            return (message := reader.read(edit)) and replace(message, edited=True)
        return reader.read(update["message"]) if "message" in update else None
    except (LookupError, TypeError, ValueError, AttributeError):
        log.exception("Telegram's update %s cannot be read, and is skipped", update["update_id"])
        return None


def _cause(error: Exception) -> str:
    if isinstance(error, Conflict):
        return SECOND_POLLER
    if isinstance(error, DeliveryError):
        return str(error)
    return f"messages cannot be stored, so Telegram keeps them ({one_line(str(error), 80)})"


def _log_membership(change: Json) -> None:
    chat = change["chat"]
    gone = change["new_chat_member"]["status"] in ("kicked", "left")
    if chat["type"] == "private":
        event = "blocked by" if gone else "unblocked by"
    else:
        event = "removed from" if gone else "added to, or given other rights in,"
    log.log(
        logging.WARNING if gone else logging.INFO, "The bot was %s telegram:%s", event, chat["id"]
    )
