import sqlite3
import sys
from contextlib import closing

import pytest

from core.errors import UserError
from core.runtime import Runtime
from core.settings import Settings
from core.store import migrations, state

ADD_COLUMN = """
import sqlalchemy
def upgrade(op):
    op.add_column("state", sqlalchemy.Column("added", sqlalchemy.Text))
"""


async def opened(home, work, *arguments):
    rt = Runtime(Settings({"SAYSO_HOME": str(home)}))
    try:
        await rt.open()
        return await rt.store.run(work, *arguments)
    finally:
        await rt.close()


def columns(home):
    with closing(sqlite3.connect(home / "sayso.db")) as database:
        return [row[1] for row in database.execute("PRAGMA table_info(state)")]


async def test_an_upgrade_is_all_or_nothing_and_a_newer_database_is_refused(tmp_path, monkeypatch):
    home, scripts = tmp_path / "home", tmp_path / "scripts"
    await opened(home, state.put, "kept", [1])
    scripts.mkdir()
    with monkeypatch.context() as patch:
        patch.setattr(migrations, "__path__", [str(scripts)])
        patch.setattr(sys, "dont_write_bytecode", True)
        (scripts / "v2.py").write_text(ADD_COLUMN + "    raise OSError('power cut')")
        with pytest.raises(OSError, match="power cut"):
            await opened(home, state.get, "kept")
        assert "added" not in columns(home)

        del sys.modules["core.store.migrations.v2"]
        (scripts / "v2.py").write_text(ADD_COLUMN)
        assert await opened(home, state.get, "kept") == [1]
        assert "added" in columns(home)
        del sys.modules["core.store.migrations.v2"]
    with pytest.raises(UserError, match="has format 2, and this Sayso reads up to 1"):
        await opened(home, state.get, "kept")
