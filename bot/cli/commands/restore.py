"""`sayso restore`."""

import json
import shutil
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path
from threading import Event
from typing import Annotated

import typer

from bot.after_restore import (
    Ended,
    end_unfinished_work,
    groups_being_read,
    has_data,
    keep_rules,
    rules_in_force,
    stop_reading,
)
from bot.app import explained, make_home
from bot.cli.shared import load_app, run_async
from bot.health import lease
from core import temporary
from core.errors import UserError
from core.files import envfile
from core.runtime import Runtime
from core.settings import TIMEZONE
from core.store import archive, transfer
from core.store.backend import BACKUPS, DATABASE_URL, is_damaged
from core.store.db import Tx
from core.text import clip, count, visible
from core.times import show_time

OTHER_ENV = f"{envfile.NAME}.restored"


def command(
    file: Annotated[Path, typer.Argument(help="A file made by `sayso backup`.")],
    replace: Annotated[
        bool, typer.Option("--replace", "--force", help="Replace the data that is there now.")
    ] = False,
) -> None:
    """Bring back a backup. Nothing that was under way in it is run or sent."""
    rt, file = load_app().rt, file.expanduser()
    if not file.is_file():
        raise UserError(f"There is no file {file}.")
    make_home(rt.home)
    stopping, stopped = Event(), "Stopped. Nothing was changed."
    lines = run_async(_restore(rt, file, replace, stopping), if_stopped=stopped, stopping=stopping)
    print(visible("\n".join(lines)))


async def _restore(
    rt: Runtime, file: Path, replace: bool, stopping: Event | None = None
) -> list[str]:
    try:
        async with lease.exclusive(rt):
            temporary.sweep(rt.home)
            with explained(rt.home), temporary.folder_in(rt.home) as scratch:
                return await Restore(rt, file, scratch).run(replace, stopping)
    finally:
        await rt.close()


class Restore:
    """One restore. It unpacks and checks everything, then loads the database in one transaction."""

    def __init__(self, rt: Runtime, file: Path, scratch: Path) -> None:
        self._rt, self._file, self._scratch = rt, file, scratch
        self._files = scratch / archive.FILES
        self._replaced: Path | None = None

    async def run(self, replace: bool, stopping: Event | None) -> list[str]:
        rt = self._rt
        with archive.reporting_damage(self._file):
            manifest = archive.unpack(self._file, self._scratch)
            notes = self._keep_settings()
        arriving = sorted(self._files.iterdir())
        in_the_way = [path.name for path in arriving if _has_content(rt.home / path.name)]
        database = await self._present_database()
        if (database or in_the_way) and not replace:
            there = ", ".join([database] * bool(database) + in_the_way)
            raise UserError(
                f"There is data here already: {visible(there)}. To replace it, add --replace. "
                f"It is then kept in {rt.home / BACKUPS}."
            )
        # The last chance, since stopping later could leave the new database with the old files.
        archive.stop_if_asked(stopping)
        if database:
            await self._set_database_aside()
        with archive.reporting_damage(self._file):
            ended, kept, unread = await rt.store.run(self._load, manifest)
        if kept:
            notes.append(
                f"Kept the newer approval rules for {_listed(kept)}. The owners and approvers are "
                "those of the backup, so check /people."
            )
        if unread:
            notes.append(
                f"Reading recent messages is off in {_listed(unread)}, since it may have been "
                "ended after the backup. To resume it, send /group history on there."
            )
        for path in arriving:
            if path.name in in_the_way:
                self._set_aside(rt.home / path.name)
            path.replace(rt.home / path.name)
        if self._replaced:
            notes.append(f"What it replaced is in {self._replaced}.")
        made = show_time(manifest.made_at, rt.settings[TIMEZONE])
        return [f"Restored the backup of {made}.", *_lines(ended), *notes]

    def _keep_settings(self) -> list[str]:
        """Keep the backup's .env out of use if it could name another database, and say so.

        The present settings chose the database that is being filled, so they must stay in force.
        """
        theirs, ours = self._files / envfile.NAME, self._rt.home / envfile.NAME
        if not theirs.exists():
            return []
        if ours.exists() and ours.read_bytes() == theirs.read_bytes():
            theirs.unlink()
            return []
        if ours.exists() or DATABASE_URL.name.encode() in theirs.read_bytes():
            theirs.replace(self._files / OTHER_ENV)
            return [
                f"The backup's settings are not in use. They are in {self._rt.home / OTHER_ENV}: "
                f"copy those that you want to {envfile.NAME}."
            ]
        return []

    async def _present_database(self) -> str:
        try:
            return "a database" if await self._rt.store.snapshot(has_data) else ""
        except Exception as error:
            if is_damaged(error):
                return "a damaged database"
            raise

    async def _set_database_aside(self) -> None:
        rt, target = self._rt, self._replaced_folder() / "database.zip"
        try:
            await rt.store.snapshot(lambda tx: archive.write(target, tx.connection, rt.home, False))
        except Exception as error:
            if not is_damaged(error):
                raise
            await rt.store.disconnect()
            for path in (Path(f"{rt.store.file}{end}") for end in ("", "-wal", "-shm")):
                if path.exists():
                    self._set_aside(path)

    def _load(self, tx: Tx, manifest: archive.Manifest) -> tuple[Ended, list[str], list[str]]:
        rules, read = rules_in_force(tx), groups_being_read(tx)
        # Rows name artifacts by their whole path.
        old, new = (
            json.dumps(f"{home}/{self._rt.artifacts.folder.name}/", ensure_ascii=False)[:-1]
            for home in (manifest.home, self._rt.home)
        )
        with transfer.sqlite_file(self._scratch / archive.DATABASE) as source:
            transfer.load(
                source, tx.connection, manifest.last_ids, lambda s: json.loads(s.replace(old, new))
            )
        return end_unfinished_work(tx, self._rt), keep_rules(tx, rules), stop_reading(tx, read)

    def _replaced_folder(self) -> Path:
        if not self._replaced:
            (backups := self._rt.home / BACKUPS).mkdir(mode=0o700, exist_ok=True)
            self._replaced = Path(
                tempfile.mkdtemp(prefix=time.strftime("replaced-%F-"), dir=backups)
            )
        return self._replaced

    def _set_aside(self, path: Path) -> None:
        shutil.move(path, self._replaced_folder() / path.name)


def _has_content(path: Path) -> bool:
    return path.is_symlink() or (any(path.iterdir()) if path.is_dir() else path.exists())


def _lines(ended: Ended) -> list[str]:
    found = {
        f"Expired: {count(ended.cards, 'waiting card')}": ended.cards,
        f"Uncertain, so check whether they happened: {_listed(ended.uncertain)}": ended.uncertain,
        f"Not sent: {count(ended.unsent, 'outgoing message')}": ended.unsent,
        f"Not answered: {count(ended.unanswered, 'incoming message')}": ended.unanswered,
        f"Not caught up: {_listed(ended.missed)}": ended.missed,
        f"Dropped: {count(ended.items, 'item')} in agents' queues": ended.items,
    }
    return [f"  {line}" for line, applies in found.items() if applies]


def _listed(names: Iterable[str]) -> str:
    return clip(", ".join(names), 1000)
