"""The console as a channel. Its pages draw the outbox, so to send is only to have them look."""

import asyncio
import secrets
from collections.abc import Sequence

from core.chat.address import Address
from core.chat.channel import Channel, Desk
from core.chat.ids import CONSOLE
from core.chat.posts import Post
from core.runtime import Runtime


class ConsoleChannel(Channel[Post]):
    """Get it with `rt.shared`."""

    name = CONSOLE

    def __init__(self, rt: Runtime) -> None:
        self._rt = rt

    async def listen(self, desk: Desk) -> None:
        """Only wait, since the Chat page hands in its messages itself."""
        await asyncio.Event().wait()

    def render(self, post: Post) -> Sequence[Post]:
        return [post]

    async def send(self, address: Address, part: Post) -> str:
        return secrets.token_hex(8)

    async def edit(self, address: Address, ref: str, part: Post) -> None:
        """Do nothing, since the row has changed already."""

    async def delete(self, address: Address, ref: str) -> None:
        """Do nothing, since the row has no post any more."""
