"""The console as a channel. Chat draws the outbox, so a message is sent once it is stored."""

import asyncio
import secrets
import shutil
from collections.abc import Sequence
from pathlib import Path

from core.chat.address import Address
from core.chat.channel import Attachment, Channel, Desk, Incoming, Live, Refused
from core.chat.ids import CONSOLE
from core.chat.posts import Post
from core.operations import console_chat
from core.runtime import Runtime

PROGRESS = "console progress"  # A signal, for the Chat page alone, since it comes so often.


class ConsoleChannel(Channel[Post]):
    """Get it with `rt.shared`."""

    name = CONSOLE

    def __init__(self, rt: Runtime) -> None:
        self._rt = rt
        self._progress: dict[Address, tuple[str, Live]] = {}  # With its ref.
        self._uploads: dict[str, Address] = {}  # The artifacts to remove once they are read.
        self._may_be_read = asyncio.Event()

    async def listen(self, desk: Desk) -> None:
        """Remove uploads that have been read, so that only the workspace has a copy.

        The Chat page hands in the messages itself. What a crash leaves expires with the artifacts.
        """
        with self._rt.store.listening("idle", lambda _: self._may_be_read.set()):
            while await self._may_be_read.wait():
                self._may_be_read.clear()
                if held := dict(self._uploads):
                    chats = set(held.values())
                    unread = await self._rt.store.run_light(console_chat.unread_files, chats)
                    for ref in held.keys() - unread:
                        del self._uploads[ref]
                        await asyncio.to_thread((self._rt.artifacts.folder / ref).unlink, True)

    def hold_files(self, message: Incoming) -> None:
        """Keep the files of a message that the desk has taken until they are read."""
        self._uploads |= {a.ref: message.address for a in message.attachments if a.kind != "photo"}
        self._may_be_read.set()

    async def download(self, attachment: Attachment, target: Path) -> None:
        if not (source := await asyncio.to_thread(self._rt.artifacts.find, attachment.ref)):
            raise Refused("it is no longer kept, so send it again")
        await asyncio.to_thread(shutil.copyfile, source, target)

    def render(self, post: Post) -> Sequence[Post]:
        return [post]

    async def send(self, address: Address, part: Post) -> str:
        return secrets.token_hex(8)

    async def edit(self, address: Address, ref: str, part: Post) -> None:
        """Do nothing, since the row has changed already."""

    async def delete(self, address: Address, ref: str) -> None:
        if address in self._progress and self._progress[address][0] == ref:
            del self._progress[address]
            self._rt.store.announce([(PROGRESS, None)])

    async def show_live(self, address: Address, live: Live, ref: str | None) -> str:
        ref = ref or secrets.token_hex(8)
        self._progress[address] = ref, live
        self._rt.store.announce([(PROGRESS, None)])
        return ref

    def progress(self, address: Address) -> Live | None:
        return self._progress[address][1] if address in self._progress else None
