"""Memory that came from another bot.

A model wrote it after reading the web, so it is marked as outside content until an owner accepts
it. Only the imported words can be accepted: whatever was changed since keeps its mark.
"""

from collections.abc import Sequence

from sqlalchemy import select

from core.memory import facts
from core.memory.facts import Fact, Origin
from core.memory.privacy import Audiences
from core.memory.wiki import changes, paths
from core.runs import untrusted
from core.store.db import Tx
from core.store.tables import wiki
from core.store.tables.gate import marks
from core.store.tables.memory import fact_events
from core.store.tables.memory import facts as fact_rows

SOURCE = "imported memory"
AUTHOR = "sayso import"


def add_fact(tx: Tx, text: str, owner: str, bot: str) -> Fact:
    origin = Origin(person=owner, chat=owner, label=f"the import from {bot}", outside=SOURCE)
    untrusted.put(tx, [(fact := facts.create(tx, text, owner, origin)).ref], SOURCE)
    return fact


def unchanged(tx: Tx, ids: Sequence[int]) -> list[Fact]:
    """Load those of some imported facts that still hold, in the words that they came with."""
    found = (Fact.model_validate(row) for one in ids if (row := tx.get(fact_rows, one)))
    return [fact for fact in found if fact.state == "active" and fact.wording == 1]


def take_back(tx: Tx, fact: Fact, bot: str) -> None:
    origin = Origin(person=fact.person, chat=fact.person, label=f"the import from {bot}")
    facts.change(tx, fact, "retract", origin)


def add_page(tx: Tx, path: str, text: str) -> None:
    untrusted.put(tx, [changes.create(tx, path, text, AUTHOR)[0].after.ref], SOURCE)


def waiting_facts(tx: Tx, who: Audiences) -> list[Fact]:
    """List the imported facts that are still marked, the oldest first."""
    marked, found = _marked(tx), []
    for fact in reversed(facts.where(tx, facts.current(who), fact_rows.c.wording == 1)):
        if fact.ref in marked:
            # A run that has read imported memory gives the same mark to what it saves.
            origins = (event.origin for event in tx.find(fact_events, fact_id=fact.id))
            found += [fact] * all(Origin.model_validate(o).run_id is None for o in origins)
    return found


def waiting_pages(tx: Tx) -> list[str]:
    """List the refs of the imported pages that are unchanged and still marked."""
    pages, revisions = wiki.pages.c, wiki.revisions.c
    ours = select(revisions.page_id).where(revisions.author == AUTHOR)
    unchanged = tx.scalars(select(pages.path).where(pages.revision == 1, pages.id.in_(ours)))
    return sorted(_marked(tx).intersection(map(paths.ref, unchanged)))


def accept(tx: Tx, refs: list[str]) -> None:
    for ref in refs:
        tx.delete(marks, ref)


def _marked(tx: Tx) -> set[str]:
    return set(tx.scalars(select(marks.c.ref).where(marks.c.source == SOURCE)))
