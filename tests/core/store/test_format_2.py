"""What the migration to format 2 fills in."""

from operator import itemgetter

from sqlalchemy import MetaData, create_engine

from bot.app import App
from bot.cli.commands.restore import _restore
from core.runs import runs
from core.settings import Settings
from core.store import archive, transfer
from core.store.backend import locate
from core.store.tables import metadata
from core.store.tables.agent import runs as run_rows
from core.store.tables.spend import spend, spend_days
from tests.core.store.test_formats import write_released
from tests.world import MEMBER, OWNER


def assert_filled_in(tx):
    rows, days = tx.all(spend.select()), tx.all(spend_days.select())
    assert {row.person for row in rows} == {f"telegram:{OWNER}", f"telegram:{MEMBER}"}
    assert all(row.person == runs.get(tx, row.task_id).spec.person for row in rows)
    assert all(row.weighed == row.input + row.output and not row.assumed for row in rows)
    for row in tx.all(run_rows.select()):
        assert (row.kind, row.person, row.family) == itemgetter("kind", "person", "family")(
            row.spec
        )
    assert days and all((d.weighed, d.chat_weighed) == (d.tokens, d.chat_tokens) for d in days)


async def test_a_released_backup_restores_with_each_bookings_person_and_weight(tmp_path, database):
    write_released(1, old := tmp_path / "old.db", tmp_path)
    with transfer.sqlite_file(old) as released:
        archive.write(tmp_path / "old.zip", released, tmp_path, with_files=False)
    (home := tmp_path / "home").mkdir()
    settings = {"SAYSO_HOME": str(home), "DATABASE_URL": database}
    await _restore(App(Settings(settings)).rt, tmp_path / "old.zip", replace=False)
    async with (app := App(Settings(settings))).opened():
        await app.rt.store.run(assert_filled_in)


async def test_a_released_database_is_migrated_in_place(tmp_path, database):
    write_released(1, old := tmp_path / "sayso.db", tmp_path)
    if database:
        copy_to_postgres(old, database)
    app = App(Settings({"SAYSO_HOME": str(tmp_path), "DATABASE_URL": database}))
    async with app.opened():
        await app.rt.store.run(assert_filled_in)
    assert (tmp_path / "backups/before-format-2.zip").exists()


def copy_to_postgres(old, url):
    """Make the released tables on PostgreSQL, with the types that they have there."""
    found, engine = MetaData(), create_engine(locate(Settings({"DATABASE_URL": url})))
    with transfer.sqlite_file(old) as source, engine.begin() as target:
        found.reflect(source, only=lambda name, _: name in metadata.tables)
        for table in found.tables.values():
            for column in table.c:
                column.type = metadata.tables[table.name].c[column.name].type
            table.indexes.clear()
            table.create(target)
            for row in source.execute(table.select()):
                target.execute(table.insert(), dict(row._mapping))
    engine.dispose()
