"""Tracking outside content: text that others wrote, which may hold planted instructions.

Text gets its origin where it enters Sayso, and keeps it through every copy. All text reaches a
conversation through `admit`, which alone decides what marks it and which URLs count as supplied.
A marked conversation marks whatever it stores, sends or starts.

A mark is the name of a source. A member's own words are a source too, but one that is outside
content only to other people. So combine marks with `join`, and ask `foreign` what one means.
"""

import re
import sys
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Literal

from sqlalchemy import ColumnElement, or_, select

from core.chat import people
from core.chat.people import Person
from core.records import Record
from core.runs import conversations, drafts, links, runs
from core.runs.runs import Run
from core.store.db import Tx
from core.store.tables.gate import marks

OTHERS = "other people's messages"
_WORDS_OF = "the words of "  # Then identities, which may be the linked accounts of one person.
_MAX_IDENTITIES = 2
_LAST_READER = "last reader of outside content"
_FOLDER_END = re.compile(r"^file:|/")


class _Reader(Record):
    run_id: int


@dataclass(frozen=True)
class Origin:
    """Where a text comes from.

    It was `typed` by a person just now, came `firsthand` from outside, or is a `copy`: anything
    that a model has written or could have changed.
    """

    way: Literal["typed", "firsthand", "copy"]
    source: str | None = None  # Of the outside content in it.
    echoes: str = ""  # What of it a model may have written: a call's arguments, Sayso's own posts.
    indexed: bool = False  # A search engine found it, so whatever its URLs hold is public already.


def admit(tx: Tx, run: Run, text: str, origin: Origin) -> None:
    """Let a text into a run's conversation: mark the conversation, and supply the text's URLs.

    A copy supplies URLs only while no outside content is in play. A URL that a model composed
    after outside content is supplied by nothing but a person who types it. One that this chat was
    supplied with lately stays supplied, whoever repeats it.
    """
    mark(tx, run.conversation_id, origin.source)
    brings = origin.source and foreign(origin.source, people.identities(tx, run.spec.person))
    if brings:
        runs.note_outside(tx, run.id, brings)
    if brings and not was_read_by(tx, run):
        drafts.put(tx, run, _LAST_READER, _Reader(run_id=run.id))
    if not (urls := links.typed_in(text) if origin.way == "typed" else links.find(text)):
        return
    if origin.way == "typed":
        given = urls
    elif origin.way == "copy" and misleading(tx, run):
        given = []
    else:
        echoed = links.letters(origin.echoes)
        # Without its `h`, which decoding takes away if `&et` stands before it.
        given = [url for url in urls if links.letters(url[1:]) not in echoed and "…" not in url]
        given = given if origin.indexed else links.not_composed(tx, given)
    links.supply(tx, run.conversation_id, given)
    links.carry_over(tx, run.conversation_id, set(urls).difference(given))


def was_read_by(tx: Tx, run: Run) -> bool:
    """Tell whether a run has itself brought outside content into its conversation."""
    return drafts.get(tx, run, _LAST_READER, _Reader) == _Reader(run_id=run.id)


def note_written(tx: Tx, run: Run, text: str, but: Collection[str] = ()) -> None:
    """Remember the URLs that a run's model composed in a text, since the text may come back."""
    urls = [url for url in links.written_in(text) if url not in but]
    if urls and (source := misleading(tx, run)):
        links.note_composed(tx, run.conversation_id, urls, source)


def words_of(person: Person) -> str | None:
    """Give the mark for what a person writes. An owner's words, who may do anything, have none."""
    return None if person.is_owner else _WORDS_OF + person.id


def foreign(source: str | None, asker: Collection[str]) -> str | None:
    """Name a mark's source, unless that is the words of someone with one of these identities."""
    if source and source.startswith(_WORDS_OF):
        return None if _authors(source).issubset(asker) else OTHERS
    return source


def join(*sources: str | None) -> str | None:
    """Give the mark for text that mixes these. It is the first that is foreign to everyone."""
    authors: set[str] = set()
    for source in filter(None, sources):
        if not source.startswith(_WORDS_OF):
            return source
        authors |= _authors(source)
    if len(authors) > _MAX_IDENTITIES:
        return OTHERS
    return _WORDS_OF + " ".join(sorted(authors)) if authors else None


def mark(tx: Tx, conversation_id: int, source: str | None) -> None:
    """Record that a conversation holds outside content from `source`."""
    if source:
        before = conversations.get(tx, conversation_id).outside
        if (joined := join(before, source)) != before:
            conversations.change(tx, conversation_id, outside=joined)


def put(tx: Tx, refs: Iterable[str], source: str) -> None:
    """Mark stored things as holding outside content from `source`."""
    for ref in refs:
        before = tx.get(marks, ref)
        tx.upsert(marks, ref, source=join(source, before and before.source))


def source_of(tx: Tx, refs: Iterable[str]) -> str | None:
    """Find where the outside content in any of these came from, if there is some."""
    if not (refs := list(refs)):
        return None
    wild = [_starts_with(ref[:-1]) for ref in refs if ref.endswith("*")]
    # The first release marked an artifact under its ID and its name.
    wild += [_starts_with(f"{ref}/") for ref in refs if ref.startswith("artifact:")]
    # A mark on `file:` or `file:notes/` holds for everything in it.
    files = (ref for ref in refs if ref.startswith("file:"))
    folders = {ref[: end.end()] for ref in files for end in _FOLDER_END.finditer(ref)}
    sources = select(marks.c.source).where(or_(marks.c.ref.in_([*refs, *folders]), *wild))
    # So many different marks cannot all be one person's words, so any more would change nothing.
    return join(*tx.scalars(sources.distinct().limit(2**_MAX_IDENTITIES)))


def sources_of(tx: Tx, refs: Collection[str]) -> dict[str, str]:
    """Map each of these exact refs that is marked to its source."""
    rows = tx.all(marks.select().where(marks.c.ref.in_(refs))) if refs else []
    return {row.ref: row.source for row in rows}


def misleading(tx: Tx, run: Run) -> str | None:
    """Name the outside content that could be steering a run's model."""
    source = conversations.get(tx, run.conversation_id).outside
    return foreign(source, people.identities(tx, run.spec.person)) if source else None


def on_files(tx: Tx) -> dict[str, str]:
    """Map each marked file and folder, by its name in the workspace, to its source."""
    rows = tx.all(marks.select().where(_starts_with("file:")))
    return {row.ref.removeprefix("file:"): row.source for row in rows}


def _authors(source: str) -> set[str]:
    return set(source.removeprefix(_WORDS_OF).split())


def _starts_with(prefix: str) -> ColumnElement[bool]:
    """Match refs by prefix, with a range, which can use the index where LIKE cannot.

    It is written out because PostgreSQL refuses a collation in BETWEEN.
    """
    return (marks.c.ref >= prefix) & (marks.c.ref <= prefix + chr(sys.maxunicode))
