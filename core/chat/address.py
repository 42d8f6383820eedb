"""Where a message goes."""

from typing import Self

from core.records import Record


class Address(Record):
    """A chat on a platform, and perhaps a thread in it.

    A person's direct chat has their user id as `chat`, so an identity is an address too.
    """

    channel: str
    chat: str
    thread: str = ""

    @classmethod
    def parse(cls, text: str) -> Self:
        """Parse text such as `telegram:1001` or `slack:C123/1700000000.000100`."""
        channel, _, rest = text.partition(":")
        chat, _, thread = rest.partition("/")
        return cls(channel=channel, chat=chat, thread=thread)

    @property
    def chat_key(self) -> str:
        """The chat without the thread. For a direct chat, the person's identity."""
        return f"{self.channel}:{self.chat}"

    def __str__(self) -> str:
        return f"{self.chat_key}/{self.thread}" if self.thread else self.chat_key
