"""The files of messages and cards, on whichever page those are drawn."""

import asyncio
import re
from pathlib import Path
from urllib.parse import quote

from aiohttp import web

from bot.console.posts import FileLinks
from bot.console.visit import Routes, Visit
from core.errors import UserError
from core.files.uploads import safe_name

routes = Routes()

MAX_SHOWN = 500_000  # Bytes of a text that is read on a page.
GONE = "That file is no longer kept, or its link is out of date. Go back and reload the page."
# Only these are shown by the browser. Other kinds, such as SVG, HTML and PDF, can hold scripts.
_PICTURES = {
    "image/png": rb"\x89PNG\r\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"(?s)RIFF.{4}WEBP",
}


def picture_type(start: bytes) -> str | None:
    """Tell a raster picture by its first bytes, whatever its name or its sender says."""
    return next((kind for kind, mark in _PICTURES.items() if re.match(mark, start)), None)


@routes.page("/files/{id}/{name}")
async def download(visit: Visit) -> web.StreamResponse:
    path, start = await asyncio.to_thread(_open, visit, 12)
    kind, name = picture_type(start), quote(safe_name(visit["name"]))
    headers = {
        "Content-Type": kind or "application/octet-stream",
        "Content-Disposition": f"{'inline' if kind else 'attachment'}; filename*=UTF-8''{name}",
    }
    return web.FileResponse(path, headers=headers)


@routes.page("/files/{id}/{name}/text")
async def read(visit: Visit) -> web.StreamResponse:
    """Show a text, such as the whole of a long diff. What a page cannot hold is downloaded."""
    _, start = await asyncio.to_thread(_open, visit, MAX_SHOWN + 1)
    try:
        words = start.decode()
    except UnicodeDecodeError:
        return await download(visit)
    if len(start) > MAX_SHOWN:
        return await download(visit)
    language = "diff" if re.search("^@@ ", words, re.MULTILINE) else ""
    return await visit.render(
        "file.html", name=safe_name(visit["name"]), words=words, language=language
    )


def _open(visit: Visit, size: int) -> tuple[Path, bytes]:
    if not (path := visit.rt.shared(FileLinks).find(visit.person, visit["id"])):
        raise UserError(GONE)
    with path.open("rb") as file:
        return path, file.read(size)
