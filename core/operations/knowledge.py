"""Seeing, searching, adding and removing the documents of the knowledge collections.

With an `address`, these act on the documents that can be searched in that chat. With None, they act
on the owners' and the shared ones, and what someone added in a chat stays theirs.
"""

from collections.abc import Callable
from pathlib import Path

from core.chat.address import Address
from core.chat.people import Person
from core.memory import knowledge, knowledge_files, privacy
from core.memory.folders import Report
from core.memory.knowledge import OWNERS, Document
from core.memory.privacy import SHARED
from core.operations import rights
from core.runtime import Runtime
from core.store.db import Tx
from core.store.tables.knowledge import documents as rows


def collections(tx: Tx, rt: Runtime, person: Person, address: Address | None) -> dict[str, int]:
    """Count the documents in each collection."""
    return knowledge.collections(tx, _audiences(tx, person, address))


def documents(
    tx: Tx, rt: Runtime, person: Person, address: Address | None, what: str | None = None
) -> list[Document]:
    """List the documents, oldest first: all, or the one or the collection that `what` names."""
    audiences = _audiences(tx, person, address)
    if what is None:
        return knowledge.where(tx, rows.c.audience.in_(audiences))
    return knowledge.named(tx, what, audiences)


def newest(
    tx: Tx, rt: Runtime, person: Person, address: Address, collection: str, before: int, limit: int
) -> list[Document]:
    """List the newest documents, perhaps of one collection, and perhaps those before an id."""
    readable = rows.c.audience.in_(_audiences(tx, person, address))
    wanted = [rows.c.collection == collection] if collection else []
    wanted += [rows.c.id < before] if before else []
    return knowledge.newest(tx, readable, *wanted, limit=limit)


async def search(
    rt: Runtime, person: Person, address: Address, words: str, collection: str, limit: int
) -> list[tuple[Document, str]]:
    """Find the best passages, in one collection or in all."""
    audiences = await rt.store.run_light(_audiences, person, address)
    among = [collection] if collection else None
    return await knowledge.passages(rt, words, audiences, among, limit)


def removable(
    tx: Tx, rt: Runtime, person: Person, address: Address | None, what: str
) -> list[Document]:
    """List what `remove` would remove. A member can remove only what they alone can search."""
    found = documents(tx, rt, person, address, what)
    allowed = [d for d in found if person.is_owner or privacy.is_person(d.audience)]
    if not allowed:
        raise rights.NotAllowed("Only an owner can remove what others can search too.")
    return allowed


def remove(
    tx: Tx,
    rt: Runtime,
    person: Person,
    address: Address | None,
    what: str,
    up_to: int | None = None,
) -> int:
    """Remove a document or a collection for good. Returns how many documents that was.

    `up_to` is the last id that the person was shown, which spares any that were added since.
    """
    found = removable(tx, rt, person, address, what)
    chosen = [document for document in found if up_to is None or document.id <= up_to]
    knowledge.remove(tx, chosen)
    return len(chosen)


async def add_files(
    rt: Runtime,
    person: Person,
    files: dict[Path, str],
    collection: str,
    shared: bool,
    report: Report,
    advance: Callable[[int], None],
) -> None:
    """Add the files that `knowledge_files.survey` found on this machine."""
    rights.require_local(person)
    audience = SHARED if shared else OWNERS
    await knowledge_files.add(
        rt, files, knowledge.valid_name(collection), audience, report, advance
    )


def _audiences(tx: Tx, person: Person, address: Address | None) -> list[str]:
    if not address:
        rights.require_owner(person)
        return [OWNERS, SHARED]
    rights.require_member(person)
    return knowledge.audiences_at(tx, person, address)
