"""The kinds of account, and the file that holds them."""

import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

from pydantic import Field, ValidationError

from core.errors import UserError
from core.records import Record
from core.secrets import save_privately

FILE = "accounts.json"
NAME = r"[a-z0-9][a-z0-9._@+-]{0,63}"
Service = Literal["mail", "calendar", "drive"]
Security = Literal["tls", "starttls", "none"]


class Account(Record):
    name: str = Field(pattern=f"^{NAME}$")
    kind: str
    address: str = ""  # The owner's email address there.
    services: tuple[Service, ...]
    read_only: bool = False
    connected_at: float = 0

    @property
    def secrets(self) -> tuple[str, ...]:
        raise NotImplementedError

    @property
    def label(self) -> str:
        return f"{self.name} ({self.address})" if self.address not in ("", self.name) else self.name

    @property
    def reconnect_command(self) -> str:
        """The command that signs in again."""
        return f"sayso connect {self.kind} --name {self.name}"


class GoogleAccount(Account):
    kind: str = "google"
    client_id: str
    client_secret: str = Field(repr=False)
    refresh_token: str = Field(repr=False)
    auth_url: str = "https://accounts.google.com/o/oauth2/v2/auth"
    token_url: str = "https://oauth2.googleapis.com/token"

    @property
    def secrets(self) -> tuple[str, ...]:
        return self.client_secret, self.refresh_token


class PasswordAccount(Account):
    user: str
    password: str = Field(repr=False)

    @property
    def secrets(self) -> tuple[str, ...]:
        return (self.password,)


class Server(Record):
    host: str
    port: int
    security: Security = "tls"

    def __str__(self) -> str:
        return f"{self.host}:{self.port}"


class ImapAccount(PasswordAccount):
    kind: str = "imap"
    services: tuple[Service, ...] = ("mail",)
    imap: Server
    smtp: Server | None = None
    certificate: str = ""  # A private authority or a self-signed certificate to trust, as PEM.


class CaldavAccount(PasswordAccount):
    kind: str = "caldav"
    services: tuple[Service, ...] = ("calendar",)
    url: str  # The collection that holds the person's calendars, or one calendar.


KINDS: dict[str, type[Account]] = {
    "google": GoogleAccount,
    "imap": ImapAccount,
    "caldav": CaldavAccount,
}


def parse_name(text: str) -> str:
    if not re.fullmatch(NAME, name := text.strip().lower()):
        raise UserError(f"{text!r} cannot name an account. Use letters and digits, as in work.")
    return name


def is_loopback(host: str) -> bool:
    """Tell whether a host is this machine, the only place a password may go unencrypted."""
    return bool(re.fullmatch(r"localhost|::1|127(\.\d{1,3}){3}", host.lower()))


def load(home: Path) -> list[Account]:
    path = home / FILE
    try:
        return [
            KINDS[entry["kind"]].model_validate(entry) for entry in json.loads(path.read_bytes())
        ]
    except (FileNotFoundError, NotADirectoryError):
        return []
    except OSError as error:
        raise UserError(f"{path} cannot be read: {error.strerror}. Run as its owner.") from None
    except (ValueError, ValidationError, KeyError, TypeError):
        # The error's own text would quote passwords.
        raise UserError(f"{path} is damaged. Move it away, then run sayso connect.") from None


def save(home: Path, accounts: Iterable[Account]) -> None:
    text = json.dumps([account.model_dump() for account in accounts], indent=1)
    save_privately(home / FILE, text)


def put(home: Path, account: Account) -> None:
    """Add an account, or replace the one with its name."""
    save(home, ({old.name: old for old in load(home)} | {account.name: account}).values())
