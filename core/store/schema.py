"""Creating the tables, and bringing an older database up to date."""

import importlib
import logging
import pkgutil
from pathlib import Path

from sqlalchemy import Connection, Table, inspect, select

from core.errors import UserError
from core.modules import modules_in
from core.store import migrations
from core.store.tables import column, keyed_table, metadata

log = logging.getLogger(__name__)

BACKUPS = "backups"
_format = keyed_table("format", column("version", int, primary_key=True))


def latest_version() -> int:
    return 1 + len(list(pkgutil.iter_modules(migrations.__path__)))


def version_of(connection: Connection) -> int | None:
    """None for an empty database."""
    if not inspect(connection).has_table(_format.name):
        return None
    return int(connection.execute(select(_format.c.version)).scalar_one())


def tables() -> list[Table]:
    modules_in("core.store.tables")
    return list(metadata.tables.values())


def create(connection: Connection) -> None:
    metadata.create_all(connection, tables(), checkfirst=False)
    connection.execute(_format.insert(), {"version": latest_version()})


def upgrade(connection: Connection, home: Path | None = None) -> None:
    """Runs inside one transaction, so a failed or killed upgrade changes nothing.

    Before a migration, the database is saved in `home`.
    """
    version, latest = version_of(connection), latest_version()
    if version is None:
        create(connection)
    elif version > latest:
        raise UserError(
            f"This database has format {version}, and this Sayso reads up to {latest}. "
            "Upgrade Sayso, or restore a backup from before the upgrade."
        )
    elif version < latest:
        if home:
            _back_up(connection, home, version)
        _migrate(connection, range(version + 1, latest + 1))
        connection.execute(_format.update().values(version=latest))


def _back_up(connection: Connection, home: Path, version: int) -> None:
    from core.store import archive

    copy = home / BACKUPS / f"before-format-{version + 1}.zip"
    copy.parent.mkdir(mode=0o700, exist_ok=True)
    archive.write(copy, connection, home, with_files=False)
    log.warning("The database is being upgraded. It is saved as it was in %s", copy)


def _migrate(connection: Connection, versions: range) -> None:
    from alembic.migration import MigrationContext
    from alembic.operations import Operations

    operations = Operations(MigrationContext.configure(connection))
    for version in versions:
        importlib.import_module(f"{migrations.__name__}.v{version}").upgrade(operations)
