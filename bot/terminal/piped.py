"""The chat when its input or output is not a terminal."""

import asyncio
import os
import signal
import sys
import threading
from collections.abc import Sequence
from concurrent.futures import Future
from typing import TextIO

from bot.desk import MAX_MESSAGE_CHARACTERS
from bot.terminal import drawing
from bot.terminal.channel import Numbering
from bot.terminal.front import Front
from core.chat.channel import Live
from core.chat.posts import Block, text
from core.formats.encodings import decode

LEAVE = ("/quit", "/exit")


class Piped:
    numbering: Numbering = "each line"

    async def show(self, blocks: Sequence[Block]) -> None:
        try:
            drawing.write(sys.stdout, blocks)
        except BrokenPipeError:
            # The reader has gone. Leave, and keep this message for the next chat.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            signal.raise_signal(signal.SIGTERM)
            await asyncio.Event().wait()

    def show_live(self, live: Live) -> None:
        """Show nothing, since a pipe cannot redraw a message in progress."""

    async def converse(self, front: Front) -> None:
        """Finish with each line before reading the next, which may answer its card."""
        # A descriptor of our own: Python cannot exit while a thread is reading `sys.stdin`.
        # Latin-1 only finds the ends of lines here. It keeps every byte for `decode`.
        source = os.fdopen(os.dup(0), encoding="latin-1")
        await front.settled()
        while (line := await _next_line(source)) and line.strip().lower() not in LEAVE:
            if line.strip():
                if said := await front.type(line.strip()):
                    await self.show([text(said)])
                await front.settled()
        source.close()
        await front.finish_calls()


async def _next_line(source: TextIO) -> str:
    """Read a line in a thread. Of one that is too long, keep only enough for it to be refused."""
    line: Future[str] = Future()

    def read() -> None:
        line.set_running_or_notify_cancel()
        try:
            start = rest = source.readline(8 * MAX_MESSAGE_CHARACTERS)
            while rest and not rest.endswith("\n"):
                rest = source.readline(MAX_MESSAGE_CHARACTERS)
            line.set_result(decode(start.encode("latin-1")).text)
        except OSError as error:
            line.set_exception(error)

    threading.Thread(target=read, daemon=True).start()
    return await asyncio.wrap_future(line)
