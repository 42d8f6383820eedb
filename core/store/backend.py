"""Which database is used, and what the Store needs from one."""

import errno
import sqlite3
from abc import ABC, abstractmethod
from typing import Any, Literal
from urllib.parse import unquote

from sqlalchemy import URL, Connection, make_url
from sqlalchemy.exc import ArgumentError

from core.errors import UserError
from core.settings import HOME, Setting, Settings

# A durable commit waits for the disk, and a light one does not. A snapshot only reads: it sees one
# moment, and blocks no writer.
Mode = Literal["durable", "light", "snapshot"]

FILE = "sayso.db"
BACKUPS = "backups"
FULL = "the disk is full"
BUSY_TIMEOUT_SECONDS = 20


class Unavailable(UserError):
    """The disk is full or the server is away. The same work can succeed later."""

    def __init__(self, cause: str) -> None:
        fix = "Free some space" if cause == FULL else "Check the database and its disk"
        super().__init__(f"The database cannot be used: {cause}. {fix}, then try again.")
        self.cause = cause


class Replaced(UserError):
    """Another process has taken this one's role in the database."""

    def __init__(self) -> None:
        super().__init__("Another Sayso has taken over this database, so this one stops.")


class Backend(ABC):
    """What differs between SQLite and PostgreSQL. It is used on the Store's thread only."""

    connect_args: dict[str, Any]

    @abstractmethod
    def prepare(self, connection: Connection) -> None:
        """Set up a new connection."""

    @abstractmethod
    def begin(self, connection: Connection, mode: Mode) -> None:
        """Begin a transaction. Unless it is a snapshot, wait until no other process is in one."""

    @abstractmethod
    def outage(self, error: BaseException) -> str | None:
        """Return the cause if this error of the driver is a temporary outage, or else None."""

    @abstractmethod
    def revision(self, connection: Connection) -> object:
        """Return a value that differs once any process has written. It may differ without that."""

    def changed_elsewhere(self, connection: Connection) -> bool:
        """Whether another connection may have committed since this was last asked."""
        return True

    def is_lost(self, connection: Connection) -> bool:
        return connection.invalidated

    def receipt(self, connection: Connection) -> str | None:
        """Return an id for the transaction that is about to commit, for `was_committed`."""
        return None

    def was_committed(self, connection: Connection, receipt: str) -> bool:
        """Whether a transaction committed, although its connection was lost meanwhile."""
        return False

    def shred(self, connection: Connection) -> None:
        """Clear deleted data from the write-ahead log after a commit, if the database can."""
        return

    def take(self, connection: Connection, role: str) -> bool:
        """Try to become the only process in this role. On SQLite, lock files do that instead."""
        return True

    def release(self, connection: Connection, role: str) -> None:
        return

    def is_taken(self, connection: Connection, role: str) -> bool:
        return False


def is_disk_full(error: BaseException) -> bool:
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)


def is_damaged(error: Exception) -> bool:
    code = getattr(getattr(error, "orig", error), "sqlite_errorcode", 0) & 0xFF
    return code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def _parse_url(text: str) -> URL | None:
    """Parse DATABASE_URL. No error quotes the text, which may hold a password."""
    if not text:
        return None
    try:
        url = make_url(text)
    except (ArgumentError, ValueError):
        raise ValueError("it is not a database address") from None
    kind = url.drivername.lower().partition("+")[0]
    if "@" in (url.host or ""):
        raise ValueError("an @ in the password must be written as %40")
    if kind in ("postgres", "postgresql"):
        return url.set(drivername="postgresql+psycopg")
    if kind == "sqlite" and url.database not in (None, "", ":memory:"):
        return URL.create("sqlite", database=url.database)
    raise ValueError("it must start with postgres://, postgresql:// or sqlite:/// and a path")


DATABASE_URL = Setting(
    "DATABASE_URL",
    _parse_url,
    "",
    "postgres://sayso:PASSWORD@localhost/sayso",
    "A PostgreSQL database to use in place of SQLite in the home folder",
)


def locate(settings: Settings) -> URL:
    """Return the database's address, and register its password as a secret to be masked."""
    settings.declare(DATABASE_URL)
    url = settings[DATABASE_URL] or URL.create("sqlite", database=str(settings[HOME] / FILE))
    text = settings.values.get(DATABASE_URL.name, "")
    if password := url.password or url.normalized_query.get("password", [""])[0]:
        written = text.rpartition("@")[0].split(":", 2)[-1]
        # The whole address too, since a short password is not masked alone.
        for secret in (text, password, written if unquote(written) == password else ""):
            if secret not in (url.username, url.database):  # Such as postgres:postgres.
                settings.secrets.add(secret)
    return url
