"""A backup: a zip file of a manifest, the database as a SQLite file, and the home's own files.

These functions block.
"""

import os
import shutil
import stat
import time
import zlib
from asyncio import CancelledError
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from threading import Event
from typing import Annotated
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from pydantic import Field
from sqlalchemy import Connection
from sqlalchemy.exc import SQLAlchemyError

from core import temporary
from core.errors import UserError
from core.records import Record
from core.store import schema, transfer
from core.store.backend import BACKUPS, FILE
from core.text import one_line, visible

MANIFEST, DATABASE, FILES = "sayso-backup.json", "database.sqlite", "home"
MAX_MANIFEST_BYTES = 100_000
MAX_DEPTH = 100
_CHUNK = 2**20
# Top-level names in the home that can be made or downloaded again, or belong to this machine.
LEFT_OUT = (
    f"{FILE}*",
    "*.lock",
    "terminal.log*",
    ".sayso-*",
    BACKUPS,
    "held-keys",
    "scratch",
    "snapshots",
    "models",
    "sandbox-libraries",
)


class Manifest(Record):
    made_at: Annotated[float, Field(ge=0, lt=2**35)]
    home: str
    last_ids: dict[str, Annotated[int, Field(ge=0, lt=2**62)]]


@dataclass
class Written:
    files: dict[str, int] = field(default_factory=dict)  # Counts, by top-level name in the home.
    skipped: list[str] = field(default_factory=list)


def write(
    target: Path,
    source: Connection,
    home: Path,
    with_files: bool = True,
    stopping: Event | None = None,
) -> Written:
    """Write a backup. `target` appears whole or not at all, and only this user can read it.

    Raises CancelledError if `stopping` is set before it appears.
    """
    written = Written()
    for folder in (home, target.parent):
        temporary.sweep(folder)
    with temporary.folder_in(target.parent, home) as scratch:
        with transfer.sqlite_file(scratch / DATABASE) as copy:
            last_ids = transfer.dump(source, copy)
        stop_if_asked(stopping)
        manifest = Manifest(made_at=time.time(), home=str(home), last_ids=last_ids)
        draft = scratch / "draft"
        draft.touch(mode=0o600)
        with draft.open("wb") as file:
            with ZipFile(file, "w", ZIP_DEFLATED, compresslevel=1) as archive:
                archive.writestr(MANIFEST, manifest.model_dump_json())
                archive.write(scratch / DATABASE, DATABASE)
                if with_files:
                    live = Path(source.engine.url.database or "").resolve()
                    excluded = {
                        target.resolve(),
                        *(Path(f"{live}{end}") for end in ("", "-wal", "-shm")),
                    }
                    _add_files(archive, home, excluded, written, stopping)
            file.flush()
            os.fsync(file.fileno())
        stop_if_asked(stopping)
        draft.replace(target)
    return written


def stop_if_asked(stopping: Event | None) -> None:
    if stopping and stopping.is_set():
        raise CancelledError


def _is_left_out(top: str) -> bool:
    return any(Path(top.lower()).match(pattern) for pattern in LEFT_OUT)


def _add_files(
    archive: ZipFile,
    home: Path,
    excluded: Collection[Path],
    written: Written,
    stopping: Event | None,
) -> None:
    for top in sorted(path for path in home.iterdir() if not _is_left_out(path.name)):
        for name, real, folder in _walk(top):
            if real not in excluded:
                if _add_file(archive, name, real, folder, stopping):
                    written.files[top.name] = written.files.get(top.name, 0) + 1
                else:
                    written.skipped.append(name)


def _walk(top: Path) -> Iterator[tuple[str, Path, int | None]]:
    """Yield each file under `top`: its name in the home, its real path and its folder's descriptor.

    A link at the top is the owner's, and is followed. Deeper links are not, since tools can make
    them.
    """
    real = top.resolve()
    if not real.is_dir():
        yield top.name, real, None
        return
    for folder, folders, files, descriptor in os.fwalk(real):
        folders[:] = [name for name in folders if not name.startswith(".sayso-")]
        files = [name for name in files if not temporary.NAME.fullmatch(name)]
        for name in [*files, *(name for name in folders if Path(folder, name).is_symlink())]:
            path = Path(folder, name)
            yield str(top.name / path.relative_to(real)), path, descriptor


def _add_file(
    archive: ZipFile, name: str, path: Path, folder: int | None, stopping: Event | None
) -> bool:
    """Add a regular file to the archive. Returns False if it had to be skipped."""
    flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
    try:
        _parts(name.encode().decode())
        descriptor = os.open(path if folder is None else path.name, flags, dir_fd=folder)
    except (OSError, ValueError):
        return False
    with os.fdopen(descriptor, "rb") as source:
        status = os.fstat(descriptor)
        if not stat.S_ISREG(status.st_mode):
            return False
        moment = time.localtime(min(max(status.st_mtime, 4e8), 4e9))  # Within zip's range.
        entry = ZipInfo(f"{FILES}/{name}", moment[:6])
        entry.external_attr, entry.compress_type = status.st_mode << 16, ZIP_DEFLATED
        with archive.open(entry, "w", force_zip64=True) as copy:
            while chunk := source.read(_CHUNK):
                stop_if_asked(stopping)
                copy.write(chunk)
    return True


@contextmanager
def reporting_damage(source: Path) -> Iterator[None]:
    """Turn whatever a damaged or forged backup causes into a UserError."""
    try:
        yield
    except (
        *(BadZipFile, zlib.error, EOFError, SQLAlchemyError),
        *(KeyError, ValueError, TypeError, RuntimeError, FileExistsError, NotADirectoryError),
    ) as error:
        cause = visible(one_line(str(getattr(error, "orig", error)), 160)).rstrip(".")
        raise UserError(
            f"{source} is damaged, or is not a Sayso backup: {cause}. Nothing was changed."
        ) from None


def unpack(source: Path, into: Path) -> Manifest:
    """Unpack a backup into an empty folder, and upgrade its database.

    Call it within `reporting_damage`.
    """
    with ZipFile(source) as archive:
        entries = archive.infolist()
        if any(entry.compress_type not in (ZIP_DEFLATED, ZIP_STORED) for entry in entries):
            raise ValueError("it is packed in another way")
        if any(entry.header_offset < 0 for entry in entries):
            raise ValueError("a part of it is missing")
        with archive.open(MANIFEST) as file:
            manifest = Manifest.model_validate_json(file.read(MAX_MANIFEST_BYTES))
        # Nothing is unpacked beyond the size that it declares. The database is copied twice more.
        needed = sum(e.file_size + 4096 for e in entries) + 2 * archive.getinfo(DATABASE).file_size
        if needed > (free := shutil.disk_usage(into).free):
            raise UserError(
                f"Restoring {source} needs {needed >> 20:,} MB, and {free >> 20:,} MB are free."
            )
        (into / FILES).mkdir(mode=0o700)
        for entry in entries:
            if entry.filename != MANIFEST and not entry.is_dir():
                _extract(archive, entry, into)
    with transfer.sqlite_file(into / DATABASE) as database:
        active = "type NOT IN ('table', 'index') OR sql LIKE 'CREATE VIRTUAL%'"
        if database.exec_driver_sql(f"SELECT 1 FROM sqlite_master WHERE {active}").first():
            raise ValueError("its database holds more than tables")
        if not schema.version_of(database):
            raise ValueError("its database is empty")
        schema.upgrade(database)
    return manifest


def _parts(name: str) -> list[str]:
    """Split a file's name in a backup, or raise ValueError if it is not safe to restore."""
    parts = name.split("/")
    too_long = len(parts) > MAX_DEPTH or any(len(part.encode()) > 255 for part in parts)
    if too_long or {"", ".", ".."} & set(parts) or _is_left_out(parts[0]):
        raise ValueError(f"it holds a file named {name!r}")
    return parts


def _extract(archive: ZipFile, entry: ZipInfo, into: Path) -> None:
    """Extract an entry as a plain, private file, never a link that could lead out of the folder."""
    top, _, name = entry.filename.partition("/")
    if entry.filename != DATABASE and top != FILES:
        raise ValueError(f"it holds a file named {entry.filename!r}")
    path = into.joinpath(top, *(_parts(name) if top == FILES else ()))
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    path.touch(mode=0o600 | (entry.external_attr >> 16 & 0o100), exist_ok=False)
    with archive.open(entry) as packed, path.open("wb") as file:
        shutil.copyfileobj(packed, file)
    with suppress(OverflowError):
        os.utime(path, (time.mktime((*entry.date_time, 0, 0, -1)),) * 2)
