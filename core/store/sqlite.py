"""SQLite, the default."""

import sqlite3
from typing import Any

from sqlalchemy import Connection

from core.store.backend import BUSY_TIMEOUT_SECONDS, FULL, Backend, Mode

_OUTAGES = {
    sqlite3.SQLITE_FULL: FULL,
    sqlite3.SQLITE_IOERR: "the disk is full or failing",
    sqlite3.SQLITE_BUSY: "another program holds it locked",
}


class Sqlite(Backend):
    def __init__(self) -> None:
        self.connect_args = {"timeout": BUSY_TIMEOUT_SECONDS}
        self._mode: Mode | None = None
        self._data_version: int | None = None

    def prepare(self, connection: Connection) -> None:
        driver = _driver(connection)
        driver.isolation_level = None
        driver.execute("PRAGMA journal_mode=WAL")
        driver.execute("PRAGMA secure_delete=ON")
        driver.execute("PRAGMA journal_size_limit=16777216")
        self._mode = self._data_version = None

    def begin(self, connection: Connection, mode: Mode) -> None:
        driver = _driver(connection)
        if mode != self._mode:
            driver.execute(f"PRAGMA synchronous={'FULL' if mode == 'durable' else 'NORMAL'}")
            self._mode = mode
        # Taking the write lock at once makes read-then-write safe beside other processes.
        driver.execute("BEGIN" if mode == "snapshot" else "BEGIN IMMEDIATE")

    def changed_elsewhere(self, connection: Connection) -> bool:
        version: int = _driver(connection).execute("PRAGMA data_version").fetchone()[0]
        before, self._data_version = self._data_version, version
        return version != before

    def revision(self, connection: Connection) -> object:
        return self._data_version, _driver(connection).total_changes

    def outage(self, error: BaseException) -> str | None:
        return _OUTAGES.get(getattr(error, "sqlite_errorcode", 0) & 0xFF)

    def shred(self, connection: Connection) -> None:
        _driver(connection).execute("PRAGMA wal_checkpoint(TRUNCATE)")


def _driver(connection: Connection) -> Any:
    return connection.connection.driver_connection
