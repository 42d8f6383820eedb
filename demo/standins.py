"""What takes the place of the model, the web and Telegram, so that the demo needs no network."""

import asyncio
import json
import re
import secrets
import time
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass
from typing import Any
from unittest import mock

import httpx
from aiohttp import web as server

from core.chat.address import Address
from core.chat.channel import Channel, Desk
from core.chat.posts import Post
from core.records import Json
from core.toolsets.web import download, ssrf
from demo import papers, story

WORD_SECONDS = 0.06
_SENDER = re.compile(r"^\[(?!Sayso)[^\]\n]+, \w{3} \d{4}-", re.MULTILINE)


@dataclass
class Model:
    """A server for chat completions, which plays the scene that a request names."""

    is_live: bool = False  # Someone watches, so it streams at a pace that can be read.
    clock: float = 0  # Seconds to add to the real time while the history is made.

    @asynccontextmanager
    async def served(self) -> AsyncIterator[str]:
        application = server.Application(client_max_size=50_000_000)
        application.router.add_post("/v1/chat/completions", self._complete)
        application.router.add_get("/v1/models", _list_models)
        await (runner := server.AppRunner(application, shutdown_timeout=1)).setup()
        try:
            await server.TCPSite(runner, "127.0.0.1", 0).start()
            yield f"http://127.0.0.1:{runner.addresses[0][1]}/v1"
        finally:
            await runner.cleanup()

    async def _complete(self, request: server.Request) -> server.StreamResponse:
        body = await request.read()
        step = next_step(json.loads(body)["messages"], self.is_live)
        words = "".join(part for part in step if isinstance(part, str))
        calls = [_call(n, part) for n, part in enumerate(step) if isinstance(part, story.Call)]
        written = len(words + json.dumps(calls)) // 4
        self.clock += 1 + written / 80  # As long as a real model might take.
        usage = {"prompt_tokens": len(body) // 4, "completion_tokens": written}
        response = server.StreamResponse(headers={"Content-Type": "text/event-stream"})

        async def send(choice: Json, **more: object) -> None:
            await response.write(f"data: {json.dumps({'choices': [choice], **more})}\n\n".encode())

        with suppress(ConnectionError):  # Someone pressed Stop.
            await response.prepare(request)
            for piece in re.findall(r"\S+\s*", words) if self.is_live else [words]:
                await send({"delta": {"content": piece}})
                await asyncio.sleep(WORD_SECONDS * self.is_live)
            await send({"delta": {"tool_calls": calls}, "finish_reason": "stop"}, usage=usage)
            await response.write(b"data: [DONE]\n\n")
        return response


def next_step(messages: list[Json], is_live: bool) -> Sequence[story.Call | str]:
    """Find the scene of the latest request, and give the step that it has come to."""
    said = {at: str(one["content"]) for at, one in enumerate(messages) if one["role"] == "user"}
    # Sayso's own notes, such as on a card that was decided later, begin no scene.
    asked = max((at for at, text in said.items() if _SENDER.search(text)), default=min(said))
    since = messages[asked:]
    scenes = [steps for cue, steps in story.scenes().items() if steps and cue in said[asked]]
    if not (scenes or is_live):
        raise LookupError(f"No scene begins with: {said[asked]}")
    scenes.append(story.improvised("".join(str(one["content"]) for one in since[1:])))
    taken = sum(message["role"] == "assistant" for message in since)
    step = scenes[0][min(taken, len(scenes[0]) - 1)]
    return step if isinstance(step, list) else [step]


def _call(index: int, call: story.Call) -> Json:
    function = {"name": call.tool, "arguments": json.dumps(call.args)}
    return {"index": index, "id": f"call_{secrets.token_hex(6)}", "function": function}


async def _list_models(request: server.Request) -> server.Response:
    names = [name.partition(":")[2] for name in (story.LARGE, story.SMALL)]
    return server.json_response({"data": [{"id": name} for name in names]})


@contextmanager
def web() -> Iterator[None]:
    """Have every download come from the sample pages, with no look-up and no connection."""
    moved_at = time.time() - story.PRICES_MOVED_SINCE

    def answer(request: httpx.Request) -> httpx.Response:
        page = papers.PAGES.get(request.url.path)
        if not page or (request.url.path == papers.PRICES and time.time() > moved_at):
            return httpx.Response(404)
        headers = {"Content-Type": "text/markdown; charset=utf-8"}
        return httpx.Response(200, headers=headers, stream=httpx.ByteStream(page.encode()))

    async def addresses(url: httpx.URL, allowed: Any) -> list[str]:
        return [url.host]

    with (
        mock.patch.object(ssrf, "checked_addresses", addresses),
        mock.patch.object(download, "transport", lambda: httpx.MockTransport(answer)),
    ):
        yield


class Phone(Channel[Post]):
    """The owner's Telegram, which takes every message and sends none on."""

    name = "telegram"

    async def listen(self, desk: Desk) -> None:
        await asyncio.Event().wait()

    def render(self, post: Post) -> Sequence[Post]:
        return [post]

    async def send(self, address: Address, part: Post) -> str:
        return secrets.token_hex(8)

    async def edit(self, address: Address, ref: str, part: Post) -> None:
        """Do nothing, since nobody sees it."""

    async def delete(self, address: Address, ref: str) -> None:
        """Do nothing, since nobody sees it."""
