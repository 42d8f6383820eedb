"""Sending to Telegram, and fetching its files."""

import asyncio
import logging
import zlib
from pathlib import Path
from typing import Any

from telegram import InputFile

from bot.telegram.api import FILE_TIMEOUT, Api, Invalid, Rejected
from bot.telegram.polling import Poller
from bot.telegram.render import Document, Part, Text, render, render_live
from bot.telegram.styled import Styled
from core.chat.address import Address
from core.chat.channel import Attachment, Channel, Desk, Live, Rate, Refused
from core.chat.posts import File, Post
from core.records import Json
from core.runtime import Runtime
from core.text import one_line

log = logging.getLogger(__name__)

MB = 1024 * 1024
MAX_DOWNLOAD, MAX_UPLOAD, MAX_PHOTO = 20 * MB, 50 * MB, 10 * MB
PRIVATE_RATE = Rate(1, burst=20)
GROUP_RATE = Rate(20 / 60, burst=20)
TOO_BIG = f"Telegram lets bots download files of up to {MAX_DOWNLOAD // MB} MB"


class Telegram(Channel[Part]):
    name = "telegram"
    overall_rate = Rate(30, burst=30)

    def __init__(self, rt: Runtime, api: Api) -> None:
        self._api = api
        self._poller = Poller(rt, api)

    async def listen(self, desk: Desk) -> None:
        await self._poller.run(desk)

    def chat_rate(self, chat: str) -> Rate:
        return GROUP_RATE if _is_group(chat) else PRIVATE_RATE

    def render(self, post: Post) -> list[Part]:
        return render(post)

    async def send(self, address: Address, part: Part) -> str:
        if isinstance(part, File):
            picture = part.picture
            part = await asyncio.to_thread(_load, part)
            if picture and isinstance(part, Document) and len(part.content) <= MAX_PHOTO:
                try:
                    return await self._upload("photo", address, part)
                except Invalid as error:
                    log.info("%s goes as a file, not as a photo. %s", part.name, error)
        if isinstance(part, Document):
            return await self._upload("document", address, part)
        return str((await self._write("sendMessage", part, **_target(address)))["message_id"])

    async def edit(self, address: Address, ref: str, part: Part) -> None:
        if not isinstance(part, Text):
            raise Refused("a message cannot be changed into a file")
        await self._write("editMessageText", part, chat_id=address.chat, message_id=ref)

    async def delete(self, address: Address, ref: str) -> None:
        try:
            await self._api.call("deleteMessage", chat_id=address.chat, message_id=ref)
        except Invalid as error:
            if "not found" not in str(error):
                raise

    async def show_live(self, address: Address, live: Live, ref: str | None) -> str | None:
        part = await asyncio.to_thread(render_live, live)
        if not part:
            await self._api.call("sendChatAction", action="typing", **_target(address))
        elif ref:
            await self.edit(address, ref, part)
        elif _is_group(address.chat) or not await self._draft(address, part.styled):
            quiet = _target(address) | {"disable_notification": True}
            return str((await self._write("sendMessage", part, **quiet))["message_id"])
        return ref

    async def download(self, attachment: Attachment, target: Path) -> None:
        if (attachment.size or 0) > MAX_DOWNLOAD:
            raise Refused(TOO_BIG)
        try:
            found = await self._api.call("getFile", file_id=attachment.ref)
            if found.get("file_size", 0) > MAX_DOWNLOAD:
                raise Refused(TOO_BIG)
            content = await self._api.fetch(found["file_path"])
        except Rejected:
            raise Refused("Telegram no longer has the file") from None
        except Invalid as error:
            raise Refused(TOO_BIG if "too big" in str(error) else str(error)) from None
        await asyncio.to_thread(target.write_bytes, content)

    async def link(self, address: Address) -> str | None:
        if not _is_group(address.chat):
            return f"https://t.me/{(await self._poller.me())['username']}"
        if not address.chat.startswith("-100"):
            return None  # Only supergroups have addresses.
        return f"https://t.me/c/{address.chat.removeprefix('-100')}/{address.thread or 1}"

    async def close(self) -> None:
        await self._api.close()

    async def _write(self, method: str, part: Text, **params: Any) -> Any:
        params["link_preview_options"] = {"is_disabled": True}
        if part.keyboard:
            params["reply_markup"] = {"inline_keyboard": part.keyboard}
        entities = part.styled.entities() or None
        try:
            return await self._api.call(method, text=part.styled.text, entities=entities, **params)
        except Invalid as error:
            if "not modified" in str(error):
                return None
            if not entities or "not found" in str(error):
                raise
            log.info("A message goes without its formatting. %s", error)
        return await self._write(method, Text(Styled(part.styled.unstyled())), **params)

    async def _draft(self, address: Address, styled: Styled) -> bool:
        """False where there are no drafts, as on an older Bot API server."""
        try:
            await self._api.call(
                "sendMessageDraft",
                draft_id=zlib.crc32(str(address).encode()) // 4 + 1,
                text=styled.text,
                entities=styled.entities() or None,
                **_target(address),
            )
        except (Invalid, Rejected):
            return False
        return True

    async def _upload(self, kind: str, address: Address, document: Document) -> str:
        upload: Json = {kind: InputFile(document.content, document.name), **_target(address)}
        sent = await self._api.call(f"send{kind.title()}", patience=FILE_TIMEOUT, **upload)
        return str(sent["message_id"])


def _is_group(chat: str) -> bool:
    return chat.startswith("-")


def _target(address: Address) -> Json:
    return {"chat_id": address.chat, "message_thread_id": address.thread or None}


def _load(file: File) -> Document | Text:
    """The file, or a message that says why it cannot be sent."""
    path = Path(file.path)
    try:
        size = path.stat().st_size
        if 0 < size <= MAX_UPLOAD:
            return Document(file.name, path.read_bytes())
        why = f"bots may send up to {MAX_UPLOAD // MB} MB" if size else "it is empty"
    except OSError as error:
        why = f"it cannot be read ({error.strerror})"
    return Text(next(Styled(f"{one_line(file.name)} was not sent: {why}.").split()))
