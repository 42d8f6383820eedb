"""Files to and from Slack."""

import asyncio
from pathlib import Path
from urllib.parse import urlsplit

import aiohttp

from bot.slack.api import Api, network_errors
from bot.slack.settings import API_URL, BOT_TOKEN
from core.chat.channel import Attachment, Refused, TryLater
from core.records import Json
from core.settings import Setting

MAX_DOWNLOAD_MB = 50
CHUNK_BYTES = 256 * 1024
TRANSFER = aiohttp.ClientTimeout(total=600, sock_connect=30, sock_read=60)


async def upload(api: Api, channel: str, thread: str, name: str, content: Path | bytes) -> str:
    """Share a file, and return its id."""
    try:
        size = len(content) if isinstance(content, bytes) else await _size(content)
        if not size:
            raise Refused(f"{name} is empty, and Slack takes no empty files")
        ticket = await api.call("files.getUploadURLExternal", filename=name, length=size)
        if isinstance(content, bytes):
            await _put(api, ticket["upload_url"], content)
        else:
            with await asyncio.to_thread(content.open, "rb") as stream:
                await _put(api, ticket["upload_url"], stream)
    except OSError as error:
        raise Refused(f"{name} cannot be read ({error.strerror})") from error
    await api.call(
        "files.completeUploadExternal",
        files=[{"id": ticket["file_id"], "title": name}],
        channel_id=channel,
        thread_ts=thread or None,
    )
    return str(ticket["file_id"])


async def download(api: Api, attachment: Attachment, target: Path) -> None:
    file = (await api.call("files.info", file=attachment.ref))["file"]
    await fetch(api, file, target, BOT_TOKEN)


async def fetch(api: Api, file: Json, target: Path, token: Setting[str]) -> None:
    url = file.get("url_private_download") or file.get("url_private", "")
    if not _is_slack(url, api.settings[API_URL]):
        raise Refused("the file is not stored at Slack; upload the file itself")
    headers = {"Authorization": f"Bearer {api.settings[token]}"}
    with network_errors():
        # aiohttp drops the token if it is redirected to another host.
        async with api.session.get(url, headers=headers, timeout=TRANSFER) as response:
            _check_status(response)
            if response.content_type == "text/html" and "html" not in file.get("filetype", ""):
                raise Refused("Slack sent its sign-in page; the app needs the files:read scope")
            await _save(response, target)


async def _size(path: Path) -> int:
    return (await asyncio.to_thread(path.stat)).st_size


async def _put(api: Api, url: str, data: object) -> None:
    with network_errors():
        async with api.session.post(url, data=data, timeout=TRANSFER) as response:
            _check_status(response)


async def _save(response: aiohttp.ClientResponse, target: Path) -> None:
    size = 0
    with await asyncio.to_thread(target.open, "wb") as stream:
        async for chunk in response.content.iter_chunked(CHUNK_BYTES):
            size += len(chunk)
            if size > MAX_DOWNLOAD_MB * 1024 * 1024:
                raise Refused(f"the file is larger than {MAX_DOWNLOAD_MB} MB")
            await asyncio.to_thread(stream.write, chunk)


def _check_status(response: aiohttp.ClientResponse) -> None:
    if response.status != 200:
        kind = TryLater if response.status == 429 or response.status >= 500 else Refused
        raise kind(f"Slack's file server answered HTTP {response.status}")


def _is_slack(url: str, api_url: str) -> bool:
    """Tell whether a file is on Slack's own hosts. Other services' hosts must not get the token."""
    file, api = urlsplit(url), urlsplit(api_url)
    return file.scheme == api.scheme and f".{file.netloc}".endswith(f".{api.netloc}")
