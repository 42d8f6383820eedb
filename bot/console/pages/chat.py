"""Chat: the person's own conversation with the bot, which goes through the desk as any other."""

import asyncio
import secrets
import shutil
import time
from pathlib import Path
from urllib.parse import unquote

from aiohttp import BodyPartReader, web

from bot.console.channel import ConsoleChannel
from bot.console.drawing import digest
from bot.console.pages.files import picture_type
from bot.console.posts import FileLinks
from bot.console.visit import FieldError, Routes, Visit
from bot.desk import MAX_MESSAGE_CHARACTERS, FrontDesk
from core.chat.channel import Attachment, AttachmentKind, Incoming
from core.errors import UserError
from core.files import documents, uploads
from core.formats import masking
from core.operations import console_chat
from core.times import HOUR, MINUTE

routes = Routes()

MAX_FILES, MAX_MB = 10, documents.MAX_BYTES >> 20
CHUNK, UPLOAD_SECONDS = 2**18, 15 * MINUTE
TOO_LONG = f"That message is over {MAX_MESSAGE_CHARACTERS:,} characters. Send it as a file."
A_KEY = "That holds what looks like a key, so it was not sent. Keys go on the Settings page."
_KINDS: dict[str, AttachmentKind] = {"audio": "audio", "video": "other"}


@routes.page("/chat")
async def chat(visit: Visit) -> web.Response:
    """Draw the chat. A refresh leaves out the messages if the browser has them as they are."""
    rt, before = visit.rt, visit.number("before")
    messages, has_earlier = await visit.read(console_chat.messages, before)
    # The drawing also depends on the time, and on the key of the files' links.
    links = rt.shared(FileLinks).id_of(visit.person, "")
    version = digest((messages, has_earlier, links, time.time() // HOUR))
    return await visit.render(
        "chat.html",
        messages=None if visit.request.headers.get("X-Live") == version else messages,
        version=version,
        has_earlier=has_earlier,
        before=before,
        live=rt.shared(ConsoleChannel).progress(visit.address),
        menu=[] if "X-Live" in visit.request.headers else rt.shared(FrontDesk).menu(),
        key=secrets.token_hex(8),
        limits={"data-files": MAX_FILES, "data-mb": MAX_MB},
    )


@routes.action("/chat")
async def send(visit: Visit) -> web.Response | None:
    """Take a message, from a plain form or, with its files, from the page's script."""
    by_script = visit.request.content_type == "multipart/form-data"
    made: list[Path] = []
    try:
        fields, files = await _read_parts(visit, made) if by_script else ({**visit.form}, [])
        message = _message(visit, fields, files)
        await visit.rt.shared(FrontDesk).receive(message)
    except Exception:
        for path in made:
            await asyncio.to_thread(path.unlink, True)
        raise
    visit.rt.shared(ConsoleChannel).hold_files(message)
    return web.Response(status=204) if by_script else None


def _message(visit: Visit, fields: dict[str, str], files: list[Attachment]) -> Incoming:
    if not (text := fields.get("text", "").strip()) and not files:
        raise FieldError("text", "Type a message first.")
    if len(text) > MAX_MESSAGE_CHARACTERS:
        raise FieldError("text", TOO_LONG)
    if masking.holds_key(text):
        raise FieldError("text", A_KEY)
    # The same form with the same content is one message, however often it is sent.
    once = digest((fields.get("key"), text, [(file.name, file.size) for file in files]))
    sender = visit.person.id
    return Incoming(f"{sender}:{once}", visit.address, sender, "", text, attachments=tuple(files))


async def _read_parts(visit: Visit, made: list[Path]) -> tuple[dict[str, str], list[Attachment]]:
    """Read a form's fields, and write its files to new artifacts, which are added to `made`."""
    fields: dict[str, str] = {}
    files: list[Attachment] = []
    try:
        async with asyncio.timeout(UPLOAD_SECONDS):
            async for part in await visit.request.multipart():
                if not isinstance(part, BodyPartReader):
                    raise ValueError("A form has no parts within parts")
                if part.name in {"key", "text"} - fields.keys():
                    fields[part.name] = await _read_text(part)
                elif len(files) < MAX_FILES:
                    made.append(await asyncio.to_thread(visit.rt.artifacts.new))
                    files.append(await _save(part, made[-1]))
                else:
                    raise UserError(f"A message can have at most {MAX_FILES} files.")
    # aiohttp asserts that a part has an end.
    except (TimeoutError, ConnectionError, ValueError, AssertionError):
        raise UserError("That message did not arrive whole. Send it again.") from None
    except OSError as error:
        raise UserError(f"The file could not be stored: {error.strerror}.") from None
    return fields, files


async def _read_text(part: BodyPartReader) -> str:
    data = b""
    while not part.at_eof():
        data += await part.read_chunk(CHUNK)
        if len(data) > 4 * MAX_MESSAGE_CHARACTERS:
            raise UserError(TOO_LONG)
    return data.decode().replace("\r\n", "\n")


async def _save(part: BodyPartReader, path: Path) -> Attachment:
    media_type = part.headers.get("Content-Type", "")[:100]
    name, size, start = uploads.safe_name(unquote(part.filename or ""), media_type), 0, b""
    room = (await asyncio.to_thread(shutil.disk_usage, path.parent)).free - uploads.KEEP_FREE
    with await asyncio.to_thread(path.open, "wb") as file:
        while not part.at_eof():
            chunk = await part.read_chunk(CHUNK)
            size, start = size + len(chunk), start + chunk[: 12 - len(start)]
            if size > documents.MAX_BYTES:
                raise UserError(f"{name} is larger than {MAX_MB} MB. Compress it or split it.")
            if size > room:
                raise UserError(f"The disk is nearly full, so {name} cannot be stored.")
            await asyncio.to_thread(file.write, chunk)
    kind = "photo" if picture_type(start) else _KINDS.get(media_type.partition("/")[0], "document")
    return Attachment(kind=kind, ref=path.name, name=name, media_type=media_type, size=size)
