"""Reading a PDF, an Office file or a picture that is kept in Drive, as if it were attached."""

import asyncio
import tempfile
from typing import BinaryIO

from core.accounts.google import DRIVE, MAX_BYTES
from core.files import documents
from core.processes.budget import MB, Share, budget
from core.records import Json
from core.text import one_line
from core.tools.context import Context
from core.toolsets.drive.files import SLIDES, TYPES, File
from core.types.results import Result, ToolError

_OFFICE = "application/vnd.openxmlformats-officedocument."
EXPORTS = {
    SLIDES: f"{_OFFICE}presentationml.presentation",
    TYPES["sheet"]: f"{_OFFICE}spreadsheetml.sheet",
}
MAX_EXPORT = 10 * 2**20  # Google's limit.


async def read(ctx: Context, file: File, about: Json) -> Result:
    name, media_type = one_line(about.get("name", ""), 80) or "The file", about["mimeType"]
    with tempfile.TemporaryFile() as copy:
        await _download(file, about, copy)
        found = await asyncio.to_thread(
            documents.as_result, ctx.rt.artifacts, copy, name, media_type, zone=ctx.zone
        )
    return found.but(refs=(file.ref, *found.refs))


async def _download(file: File, about: Json, copy: BinaryIO) -> None:
    url, size = f"{DRIVE}/files/{file.id}", int(about.get("size", 0))
    params = {"alt": "media", "supportsAllDrives": "true"}
    if export := EXPORTS.get(about["mimeType"]):
        url, params, size = f"{url}/export", {"mimeType": export}, MAX_EXPORT
    if size > MAX_BYTES:
        message = f"That file is over {MAX_BYTES >> 20} MB, the limit for a file in Drive."
        raise ToolError("too_large", message, "Split it, or use a smaller copy.")
    async with budget.holding(Share("downloading from Drive", 2 * size, heavy=size > MB)):
        response = await file.google.request("GET", url, params=params)
        await asyncio.to_thread(copy.write, response.content)
