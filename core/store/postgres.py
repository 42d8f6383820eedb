"""PostgreSQL, made to behave as SQLite does: one transaction at a time, across all processes.

A role's advisory lock is held by the very connection that runs the transactions. So a process
that has lost the lock cannot record that a call starts, and therefore starts none.
"""

import secrets
import zlib
from typing import Any

import psycopg
from psycopg.adapt import Buffer, Loader
from sqlalchemy import Connection

from core.errors import UserError
from core.store.backend import BUSY_TIMEOUT_SECONDS, Backend, Mode, Replaced, Unavailable

MIN_VERSION = 13
# The table of who took each role last. No format has it, since a role is taken before an upgrade.
ROLES = "sayso_roles"
_LOCK_NAMESPACE = 0x53617973  # The first half of every advisory lock's key.
# The keep-alives make the server drop a machine that has vanished, which frees its locks.
_SESSION_SETTINGS = {
    "lock_timeout": f"{BUSY_TIMEOUT_SECONDS}s",
    "tcp_keepalives_idle": "3",
    "tcp_keepalives_interval": "1",
    "tcp_keepalives_count": "4",
    "tcp_user_timeout": "7000",
    "jit": "off",
}
# These make it drop a process that hangs. A healthy holder of a role polls every second.
_ROLE_SETTINGS = {"idle_session_timeout": "8s", "idle_in_transaction_session_timeout": "60s"}
# By SQLSTATE: the connection, resources, a shutdown, the lock's timeout, a failover, idleness.
_OUTAGES = ("08", "53", "57P", "58030", "55P03", "25006", "25P03")


class _Number(Loader):
    """Loads `numeric` as int or float, since a sum as a Decimal could not be added to a float."""

    def load(self, data: Buffer) -> int | float:
        text = bytes(data)
        return float(text) if b"." in text else int(text)


class Postgres(Backend):
    def __init__(self) -> None:
        self.connect_args = {
            "application_name": "sayso",
            "client_encoding": "utf8",
            "connect_timeout": 5,
            "keepalives_idle": 3,
            "keepalives_interval": 1,
            "keepalives_count": 4,
            "tcp_user_timeout": 7000,
        }
        self._token = secrets.token_hex(16)
        self._roles: set[str] = set()
        self._to_retake: set[str] = set()

    def prepare(self, connection: Connection) -> None:
        driver = _driver(connection)
        driver.adapters.register_loader("numeric", _Number)
        encoding = driver.info.parameter_status("server_encoding")
        if driver.info.server_version < MIN_VERSION * 10_000 or encoding != "UTF8":
            raise UserError(
                f"DATABASE_URL must name a UTF8 database on PostgreSQL {MIN_VERSION} or later. "
                "Make one with: createdb --encoding=UTF8 --template=template0 sayso"
            )
        _configure(driver, _SESSION_SETTINGS | (_ROLE_SETTINGS if self._roles else {}))
        driver.commit()
        self._to_retake = set(self._roles)

    def begin(self, connection: Connection, mode: Mode) -> None:
        driver = _driver(connection)
        if mode == "snapshot":
            driver.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
            return
        # Each statement must see what was committed while this one waited for the lock.
        driver.execute(
            "SET TRANSACTION ISOLATION LEVEL READ COMMITTED; "
            f"SET LOCAL synchronous_commit = {'on' if mode == 'durable' else 'off'}; "
            f"SELECT pg_advisory_xact_lock({_key('transaction')})",
            prepare=False,
        )
        for role in sorted(self._to_retake):
            self._retake(driver, role)

    def _retake(self, driver: Any, role: str) -> None:
        """Take a role again after a dropped connection.

        Raises Replaced if another process has had the role in between.
        """
        last = _value(driver, f"SELECT token FROM {ROLES} WHERE role = %s", role)
        if last != self._token:
            raise Replaced
        if not _value(driver, f"SELECT pg_try_advisory_lock({_key(role)})"):
            raise Unavailable("PostgreSQL has not yet let go of the connection that was dropped")
        self._to_retake.remove(role)

    def outage(self, error: BaseException) -> str | None:
        if not isinstance(error, psycopg.Error):
            return None
        unreachable = not error.sqlstate and (
            isinstance(error, psycopg.OperationalError) or "connection option" in str(error)
        )
        if unreachable or (error.sqlstate or "").startswith(_OUTAGES):
            first_line = " ".join(str(error).partition("\n")[0].split()).rstrip(".")
            return f"PostgreSQL at DATABASE_URL: {first_line}"
        return None

    def revision(self, connection: Connection) -> object:
        return _value(_driver(connection), "SELECT pg_snapshot_xmax(pg_current_snapshot())::text")

    def is_lost(self, connection: Connection) -> bool:
        return connection.invalidated or _driver(connection).closed

    def receipt(self, connection: Connection) -> str | None:
        # This also raises if a failed statement was ignored. COMMIT would roll back silently.
        receipt: str | None = _value(
            _driver(connection), "SELECT pg_current_xact_id_if_assigned()::text"
        )
        return receipt

    def was_committed(self, connection: Connection, receipt: str) -> bool:
        # A server that crashed may never have heard of it.
        query = (
            "SELECT CASE WHEN id < pg_snapshot_xmax(pg_current_snapshot()) "
            "THEN pg_xact_status(id) END FROM (SELECT %s::text::xid8 AS id) AS asked"
        )
        return bool(_value(_driver(connection), query, receipt) == "committed")

    def take(self, connection: Connection, role: str) -> bool:
        driver = _driver(connection)
        if role in self._roles:
            self.release(connection, role)  # An attempt that was not committed.
        if not _value(driver, f"SELECT pg_try_advisory_lock({_key(role)})"):
            return False
        driver.execute(f"CREATE TABLE IF NOT EXISTS {ROLES} (role text PRIMARY KEY, token text)")
        driver.execute(f"DELETE FROM {ROLES} WHERE role = %s", [role])
        driver.execute(f"INSERT INTO {ROLES} VALUES (%s, %s)", [role, self._token])
        _configure(driver, _ROLE_SETTINGS)
        self._roles.add(role)
        return True

    def release(self, connection: Connection, role: str) -> None:
        self._roles.discard(role)
        _driver(connection).execute(f"SELECT pg_advisory_unlock({_key(role)})")

    def is_taken(self, connection: Connection, role: str) -> bool:
        query = (
            "SELECT count(*) FROM pg_locks JOIN pg_database d ON d.oid = database "
            "WHERE d.datname = current_database() AND locktype = 'advisory' AND granted "
            f"AND (classid, objid) = ({_key(role)})"
        )
        return bool(_value(_driver(connection), query))


def _key(name: str) -> str:
    return f"{_LOCK_NAMESPACE}, {zlib.crc32(name.encode()) >> 1}"


def _configure(driver: Any, values: dict[str, str]) -> None:
    """Set session parameters, skipping those that this version of the server lacks."""
    driver.execute(
        "SELECT set_config(name, value, false) FROM unnest(%s::text[], %s::text[]) "
        "AS wanted(name, value) WHERE current_setting(name, true) IS NOT NULL",
        [list(values), list(values.values())],
    )


def _value(driver: Any, query: str, *values: str) -> Any:
    row = driver.execute(query, values or None).fetchone()
    return row[0] if row else None


def _driver(connection: Connection) -> Any:
    return connection.connection.driver_connection
