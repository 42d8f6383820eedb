"""Creating the tables, and bringing an older database up to date."""

import importlib
import pkgutil

from sqlalchemy import Connection, inspect, select

from core.errors import UserError
from core.modules import modules_in
from core.store import migrations
from core.store.tables import column, keyed_table, metadata

_format = keyed_table("format", column("version", int, primary_key=True))


def latest_version() -> int:
    return 1 + len(list(pkgutil.iter_modules(migrations.__path__)))


def upgrade(connection: Connection) -> None:
    """Runs inside one transaction, so a failed or killed upgrade changes nothing."""
    latest = latest_version()
    if not inspect(connection).has_table(_format.name):
        modules_in("core.store.tables")
        metadata.create_all(connection, checkfirst=False)
        connection.execute(_format.insert(), {"version": latest})
        return
    version = connection.execute(select(_format.c.version)).scalar_one()
    if version > latest:
        raise UserError(
            f"This database has format {version}, and this Sayso reads up to {latest}. "
            "Upgrade Sayso, or restore a backup from before the upgrade."
        )
    if version < latest:
        _migrate(connection, range(version + 1, latest + 1))
        connection.execute(_format.update().values(version=latest))


def _migrate(connection: Connection, versions: range) -> None:
    from alembic.migration import MigrationContext
    from alembic.operations import Operations

    operations = Operations(MigrationContext.configure(connection))
    for version in versions:
        importlib.import_module(f"{migrations.__name__}.v{version}").upgrade(operations)
