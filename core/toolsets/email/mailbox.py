"""What the tools need from a mail provider."""

from collections.abc import Sequence
from dataclasses import dataclass
from email.message import Message
from typing import Protocol

from core.accounts.book import Accounts
from core.accounts.logins import Account, GoogleAccount, ImapAccount
from core.runtime import Runtime
from core.text import clip
from core.tools.results import ToolError

MAX_MESSAGE_BYTES = 28 * 2**20
# Providers may replace a Message-ID, so a sent message has its token in this header too.
TOKEN_HEADER = "X-Sayso-Id"


@dataclass(frozen=True)
class Query:
    folder: str = "inbox"
    words: tuple[str, ...] = ()
    sender: str = ""
    to: str = ""
    subject: str = ""
    unread: bool = False
    after: float | None = None
    before: float | None = None


@dataclass(frozen=True)
class Item:
    """A message without its body."""

    id: str
    headers: Message
    received_at: float
    unread: bool
    size: int
    thread: str = ""
    snippet: str = ""

    @property
    def token(self) -> str:
        """The token of the attempt that sent it, if Sayso did."""
        mark = str(self.headers[TOKEN_HEADER] or self.headers["Message-ID"] or "")
        return mark.strip(" <").partition("@")[0]


@dataclass(frozen=True)
class Outgoing:
    data: bytes  # With the Bcc header.
    recipients: Sequence[str]
    token: str
    thread: str


class Mailbox(Protocol):
    @property
    def account(self) -> Account: ...

    async def find(self, query: Query, limit: int, cursor: str = "") -> tuple[list[str], str]:
        """Ids, the newest first, and the cursor of the next page if there is one."""

    async def describe(self, ids: Sequence[str]) -> list[Item]:
        """Of messages from one folder, those that still exist."""

    async def download(self, message_id: str) -> bytes:
        """The whole message. It stays unread."""

    async def send(self, message: Outgoing) -> str | None:
        """The id of the sent copy, if one could be kept."""

    async def find_sent(self, token: str, since: float) -> str | None: ...


def mailbox_of(rt: Runtime, account: Account) -> Mailbox:
    if isinstance(account, GoogleAccount):
        from core.toolsets.email.gmail import Gmail

        return Gmail(rt, account)
    from core.toolsets.email.imap import Imap

    assert isinstance(account, ImapAccount)
    return Imap(rt, account)


def split_ref(rt: Runtime, ref: str, *, to_change: bool = False) -> tuple[Mailbox, str]:
    """The mailbox that `account:rest` names, and the rest."""
    name, _, rest = ref.strip().partition(":")
    if not name or not rest:
        message = f"{clip(ref, 80)!r} is not of the form account:id."
        raise ToolError("invalid_arguments", message, "Use it exactly as `emails` gave it.")
    return mailbox_of(rt, rt.shared(Accounts).pick("mail", name, to_change=to_change)), rest


async def look_up(mailbox: Mailbox, message_id: str) -> Item:
    if found := await mailbox.describe([message_id]):
        return found[0]
    raise gone(message_id)


def gone(message_id: str) -> ToolError:
    message = f"There is no message {clip(message_id, 80)}. It may have been moved or deleted."
    return ToolError("not_found", message, "Search again with `emails`.")
