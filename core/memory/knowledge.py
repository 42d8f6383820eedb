"""Named collections of documents, searched by passage."""

import hashlib
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, BinaryIO

from sqlalchemy import ColumnElement, func, select

from core.chat import chats
from core.chat.address import Address
from core.chat.people import Person
from core.errors import UserError
from core.files import archives, documents, pdf
from core.formats import yamlfile
from core.memory import privacy, search
from core.records import Record
from core.runtime import Runtime
from core.store import fulltext
from core.store.db import Tx
from core.store.tables.knowledge import documents as rows
from core.text import did_you_mean
from core.types.results import ToolError

DEFAULT = "general"
OWNERS = "owners"  # The audience of what is added on the command line and not shared.


class Document(Record):
    id: int
    collection: str
    audience: str
    origin: str
    source: str
    digest: str
    characters: int
    added_by: str
    added_at: float

    @property
    def key(self) -> str:
        return f"{self.collection}/{self.id}"

    @property
    def ref(self) -> str:
        return f"kb:{self.key}"


@dataclass(frozen=True)
class Place:
    """Where a document goes. Adding to the same place again replaces it."""

    collection: str
    audience: str
    origin: str


def audiences_at(tx: Tx, person: Person, address: Address) -> list[str]:
    """List the audiences whose documents a person may read at an address.

    They are the same as for facts, plus OWNERS wherever an owner's private tools work.
    """
    in_private = person.is_direct_chat(address) or chats.get(tx, address).allows_private
    owners = [OWNERS] if person.is_owner and in_private else []
    return [*privacy.audiences_at(tx, person, address).visible, *owners]


def normalised(collection: str) -> str:
    return re.sub(r"[\s_]+", "-", unicodedata.normalize("NFC", collection).strip().lower())


def valid_name(collection: str) -> str:
    """Normalise a collection's name, or raise UserError if it is not a valid one.

    A bare number is refused, because it would be read as a document's id.
    """
    name = normalised(collection)
    if not re.fullmatch(r"\w[\w.-]{0,59}", name) or name.isdecimal():
        advice = "Use a word, or up to 60 letters, digits and dashes."
        raise UserError(f"{collection[:60]!r} cannot name a collection. {advice}")
    return name


def digest_of(source: BinaryIO | str) -> str:
    """Return the SHA-256 of a text or a file. Reading a file blocks."""
    if isinstance(source, str):
        return hashlib.sha256(source.encode(errors="replace")).hexdigest()
    if source.seek(0, 2) > documents.MAX_BYTES:
        raise ToolError("too_large", f"It is over {documents.MAX_BYTES >> 20} MB. Split it.")
    source.seek(0)
    digest = hashlib.sha256()
    while chunk := source.read(2**20):
        digest.update(chunk)
    return digest.hexdigest()


def text_of(file: BinaryIO, name: str) -> str:
    """Extract a file's whole text, or raise ToolError. Blocks.

    A text that is too long is refused and not cut, since a search in half of it would mislead.
    """
    text = documents.to_text(file, name)
    pdf.require_text(text, name)
    if len(text) > documents.MAX_CHARACTERS:
        limit = f"{documents.MAX_CHARACTERS:,} characters"
        raise ToolError("too_large", f"{name} has over {limit}. Split it.")
    if text.startswith(archives.LISTING):
        raise ToolError("unsupported", f"{name} is a zip archive. Unpack it, and add its files.")
    if not text.strip():
        raise ToolError("no_text", f"{name} has no text in it.")
    return yamlfile.normalize_newlines(text)


def where(tx: Tx, *conditions: ColumnElement[bool]) -> list[Document]:
    found = tx.all(rows.select().where(*conditions).order_by(rows.c.id))
    return [Document.model_validate(row) for row in found]


def newest(tx: Tx, *conditions: ColumnElement[bool], limit: int) -> list[Document]:
    found = tx.all(rows.select().where(*conditions).order_by(rows.c.id.desc()).limit(limit))
    return [Document.model_validate(row) for row in found]


def at(tx: Tx, place: Place) -> Document | None:
    return next(iter(where(tx, *(rows.c[k] == v for k, v in vars(place).items()))), None)


def named(tx: Tx, what: str, audiences: Sequence[str]) -> list[Document]:
    """Find the document with this id or ref, or every document in the collection of this name."""
    name = normalised(what)
    number = re.fullmatch(r"(?:kb:.*/)?([0-9]{1,18})", name)
    chosen = rows.c.id == int(number[1]) if number else rows.c.collection == name
    if not (found := where(tx, chosen, rows.c.audience.in_(audiences))):
        hint = did_you_mean(name, collections(tx, audiences))
        raise UserError(f"There is no document or collection {what[:60]!r} here.{hint}")
    return found


def put(tx: Tx, place: Place, source: str, text: str, digest: str, by: str) -> Document:
    """Add or replace the document at `place`, and index its text."""
    values = {"source": source, "digest": digest, "characters": len(text), "added_by": by}
    if old := at(tx, place):
        tx.update(rows, old.id, added_at=tx.now, **values)
    number = old.id if old else tx.insert(rows, added_at=tx.now, **vars(place), **values)
    document = Document.model_validate(tx.get(rows, number))
    search.put(tx, "knowledge", document.key, text, audience=place.audience, title=source)
    return document


def remove(tx: Tx, chosen: Sequence[Document]) -> None:
    """Delete documents for good, along with their words in the search index."""
    for document in chosen:
        search.remove(tx, "knowledge", document.key)
        tx.delete(rows, document.id)
    fulltext.compact(tx.connection, "knowledge")
    tx.shreds = True


def collections(tx: Tx, audiences: Sequence[str]) -> dict[str, int]:
    """Count the documents that these audiences have in each collection."""
    counting = select(rows.c.collection, func.count()).where(rows.c.audience.in_(audiences))
    found: Any = tx.all(counting.group_by(rows.c.collection).order_by(rows.c.collection))
    return dict(found)


async def passages(
    rt: Runtime, query: str, audiences: Sequence[str], among: Sequence[str] | None, limit: int
) -> list[tuple[Document, str]]:
    """Search the collections in `among`, or all. Returns the best passages and their documents."""
    prefixes = None if among is None else [f"{name}/" for name in among]
    wanted = search.Query("knowledge", query, audiences, limit, prefixes, every_passage=True)
    hits = await search.find(rt, wanted)
    ids = [int(hit.key.rpartition("/")[2]) for hit in hits]
    found = {d.key: d for d in await rt.store.run_light(where, rows.c.id.in_(ids))}
    return [(found[hit.key], hit.text) for hit in hits if hit.key in found]
