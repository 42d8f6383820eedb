"""Reading the owners' wiki, erasing a page, and importing or exporting it as files."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from core.chat.people import Person
from core.memory.folders import Report
from core.memory.wiki import changes, linking, listing, pages, vault
from core.memory.wiki.markup import Link
from core.memory.wiki.pages import Entry, Page
from core.operations import rights
from core.runs import untrusted
from core.runtime import Runtime
from core.store.db import Tx
from core.store.tables.wiki import pages as rows
from core.toolsets.files import diffs


@dataclass(frozen=True)
class Revision:
    """A page, and the change that made it as it is."""

    page: Page
    action: str
    author: str
    at: float


@dataclass(frozen=True)
class Surroundings:
    links: dict[Link, Entry | None]  # Each with the page that it leads to, if any.
    backlinks: list[Entry]
    outside: str | None  # The source of the outside content in the page.


def read(tx: Tx, rt: Runtime, person: Person, path: str) -> Revision | None:
    rights.require_owner(person)
    if not (page := pages.find(tx, path)):
        return None
    last = pages.history(tx, page, page.revision, 1)[0]
    return Revision(page, last.action, last.author, last.created_at)


def surroundings(tx: Tx, rt: Runtime, person: Person, page: Page) -> Surroundings:
    rights.require_owner(person)
    outside = untrusted.foreign(untrusted.source_of(tx, [page.ref]), person.ids)
    return Surroundings(dict(linking.outgoing(tx, page)), linking.incoming(tx, page), outside)


async def history(
    rt: Runtime, person: Person, page: Page, up_to: int, limit: int
) -> list[tuple[Revision, str]]:
    """List a page's revisions, newest first, each with the diff that led to it."""
    rights.require_owner(person)
    found = await rt.store.run_light(pages.history, page, up_to, limit + 1)
    listed = []
    for row, before in zip(found[:limit], [*(old.text for old in found[1:]), ""], strict=False):
        then = page.but(path=row.path, text=row.text, revision=row.revision)
        diff = await asyncio.to_thread(diffs.between, before, row.text)
        listed.append((Revision(then, row.action, row.author, row.created_at), diff))
    return listed


def list_folder(tx: Tx, rt: Runtime, person: Person, path: str) -> list[listing.Item]:
    """List a folder's folders and then its pages. The empty path is the top."""
    rights.require_owner(person)
    return listing.of(tx, path)


async def search(rt: Runtime, person: Person, words: str, limit: int) -> list[tuple[Entry, str]]:
    """Find the best pages, each with a snippet."""
    rights.require_owner(person)
    return await pages.matching(rt, words, "", limit)


def erase(tx: Tx, rt: Runtime, person: Person, page_id: int, revision: int) -> Entry | None:
    """Erase a page and its history for good. Returns None if it is gone or has changed.

    `revision` is the one that the person was shown, so that nothing is erased unseen.
    """
    rights.require_owner(person)
    found = pages.entries(tx, rows.c.id == page_id)
    if not found or found[0].revision != revision:
        return None
    changes.purge(tx, found[0])
    return found[0]


async def import_files(
    rt: Runtime,
    person: Person,
    files: dict[str, Path],
    others: dict[str, Path],
    report: Report,
    advance: Callable[[int], None],
) -> None:
    """Add the pages and keep the other files that `vault.survey` found on this machine."""
    rights.require_local(person)
    await vault.load(rt, files, report, advance)
    await asyncio.to_thread(vault.copy_attachments, rt, others, report)


async def export_files(rt: Runtime, person: Person, folder: Path, overwrite: bool) -> Report:
    """Write the pages into a folder on this machine."""
    rights.require_local(person)
    return await vault.export(rt, folder, overwrite)
