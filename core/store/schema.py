"""Creating the tables, and bringing an older database up to date."""

import importlib
import pkgutil

from sqlalchemy import Connection, Table, inspect, select

from core.errors import UserError
from core.modules import modules_in
from core.store import migrations
from core.store.tables import column, keyed_table, metadata

_format = keyed_table("format", column("version", int, primary_key=True))


def latest_version() -> int:
    return 1 + len(list(pkgutil.iter_modules(migrations.__path__)))


def version_of(connection: Connection) -> int | None:
    """Return the database's format version, or None if it is empty."""
    if not inspect(connection).has_table(_format.name):
        return None
    return int(connection.execute(select(_format.c.version)).scalar_one())


def tables() -> list[Table]:
    modules_in("core.store.tables")
    return list(metadata.tables.values())


def create(connection: Connection) -> None:
    metadata.create_all(connection, tables(), checkfirst=False)
    connection.execute(_format.insert(), {"version": latest_version()})


def upgrade(connection: Connection) -> None:
    """Create or migrate the tables. It takes one transaction, so a failure changes nothing."""
    version, latest = version_of(connection), latest_version()
    if version is None:
        create(connection)
    elif version > latest:
        raise UserError(
            f"This database has format {version}, and this Sayso reads up to {latest}. "
            "Upgrade Sayso, or restore a backup from before the upgrade."
        )
    elif version < latest:
        _migrate(connection, range(version + 1, latest + 1))
        connection.execute(_format.update().values(version=latest))


def _migrate(connection: Connection, versions: range) -> None:
    from alembic.migration import MigrationContext
    from alembic.operations import Operations

    operations = Operations(MigrationContext.configure(connection))
    for version in versions:
        importlib.import_module(f"{migrations.__name__}.v{version}").upgrade(operations)
