"""Tracking outside content: text that others wrote, which may hold planted instructions.

A conversation that has read some is marked, and so is everything that it stores. A link counts as
supplied if a person or a result gave it verbatim, so that fetching it carries no data out.
"""

import hashlib
import json
import re
import sys
from collections.abc import Iterable

from sqlalchemy import ColumnElement, or_

from core.runs import conversations
from core.runs.calls import Call
from core.store.db import Tx
from core.store.tables.agent import calls
from core.store.tables.gate import links, marks

MAX_LINKS = 500
CALLS_RECALLED = 30
_FOLDER_END = re.compile(r"^file:|/")
_URL = re.compile(r"https?://[^\s<>\"`|\\]{1,2000}", re.IGNORECASE)


def put(tx: Tx, refs: Iterable[str], source: str) -> None:
    """Mark stored things as holding outside content from `source`."""
    for ref in refs:
        tx.upsert(marks, ref, source=source)


def source_of(tx: Tx, refs: Iterable[str]) -> str | None:
    """Find where the outside content in any of these came from, if there is some."""
    refs = list(refs)
    wild = [_starts_with(ref[:-1]) for ref in refs if ref.endswith("*")]
    # A mark on `file:` or `file:notes/` holds for everything in it.
    files = (ref for ref in refs if ref.startswith("file:"))
    folders = {ref[: end.end()] for ref in files for end in _FOLDER_END.finditer(ref)}
    condition = or_(marks.c.ref.in_([*refs, *folders]), *wild)
    row = tx.one(marks.select().where(condition).limit(1)) if refs else None
    return row.source if row else None


def on_files(tx: Tx) -> dict[str, str]:
    """Map each marked file and folder, by its name in the workspace, to its source."""
    rows = tx.all(marks.select().where(_starts_with("file:")))
    return {row.ref.removeprefix("file:"): row.source for row in rows}


def supply_links(tx: Tx, conversation_id: int, text: str, but_not_in: str = "") -> None:
    """Record a text's URLs as supplied, except those that also occur in `but_not_in`."""
    found = [url for url in _URL.findall(text)[:MAX_LINKS] if url not in but_not_in]
    digests = {_digest(form) for url in found for form in _readings(url) if form not in but_not_in}
    if digests:
        rows = [{"conversation_id": conversation_id, "digest": digest} for digest in digests]
        tx.connection.execute(links.insert(), rows)


def links_stored(tx: Tx, conversation_id: int) -> str:
    """Gather the URLs that the model wrote in its latest changes.

    It could write a URL into a mail, an event or a document and read it back later. That URL must
    not then pass for a supplied one.
    """
    started = (calls.c.conversation_id == conversation_id) & calls.c.started_at.is_not(None)
    rows = tx.all(calls.select().where(started).order_by(calls.c.id.desc()).limit(CALLS_RECALLED))
    changes = [call.args for call in map(Call.model_validate, rows) if call.writes]
    return " ".join(_URL.findall(json.dumps(changes, ensure_ascii=False)))


def is_supplied(tx: Tx, conversation_id: int, url: str) -> bool:
    """Tell whether a URL was given verbatim in this conversation or one above it."""
    line = [c.id for c in conversations.lineage(tx, conversations.get(tx, conversation_id))]
    known = links.c.conversation_id.in_(line) & (links.c.digest == _digest(url))
    return tx.one(links.select().where(known).limit(1)) is not None


def _starts_with(prefix: str) -> ColumnElement[bool]:
    """Match refs by prefix, with a range, which can use the index where LIKE cannot.

    It is written out because PostgreSQL refuses a collation in BETWEEN.
    """
    return (marks.c.ref >= prefix) & (marks.c.ref <= prefix + chr(sys.maxunicode))


def _readings(url: str) -> set[str]:
    """List the URLs that a match could mean.

    Punctuation at its end may belong to the URL, or to the sentence or Markdown around it.
    """
    url = url.partition("](")[0]
    bare = url.rstrip(".,;:!?'*_)]}")
    return {url[:end] for end in range(len(bare), min(len(url), len(bare) + 3) + 1)}


def _digest(url: str) -> str:
    return hashlib.sha256(url.rstrip("/").encode(errors="replace")).hexdigest()[:24]
