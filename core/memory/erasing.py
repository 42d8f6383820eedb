"""Erasing facts for good: removing their words from everywhere that Sayso has stored them.

Only the chats that could see the fact are touched. Otherwise someone could edit another person's
history by saving a phrase and erasing it. Only the fact tools' calls lose their arguments' words:
other calls keep the arguments that they ran with.
"""

import json
import re
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

from sqlalchemy import ColumnElement, Table, Text, cast, false, func, or_, select, true

from core.chat.people import LOCAL, TERMINAL
from core.memory import facts, search, tokenizer
from core.memory.facts import Fact
from core.memory.privacy import SHARED, Audiences
from core.store import fulltext
from core.store.artifacts import Artifacts
from core.store.db import Tx
from core.store.tables.agent import calls, conversations, inbox, messages, runs, waits
from core.store.tables.attachments import attachments
from core.store.tables.chat import outbox
from core.store.tables.memory import fact_events, fact_plans, passages
from core.store.tables.memory import facts as fact_rows
from core.text import visible

GONE = "[erased]"
FACT_TOOLS = (
    *("plan_fact_changes", "commit_fact_changes", "search_facts", "remember", "search_memory"),
)
# The parts of stored records that hold prose. The others are names, ids and commands.
_PROSE = {
    *("text", "content", "summary", "body", "title", "context", "query", "intent", "answer"),
    *("replaces", "diff", "log", "effect"),
}
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[。\uff01\uff1f])|\n")


class Eraser:
    """Replaces a set of phrases with `[erased]` in text, JSON, files and rows."""

    def __init__(self, phrases: Collection[str]) -> None:
        plain = {" ".join(phrase.lower().split()).rstrip(".!。 ") for phrase in phrases}
        self._phrases = sorted(plain, key=len, reverse=True)

    def may_be_in(self, *columns: ColumnElement[Any]) -> ColumnElement[bool]:
        """Build a cheap SQL filter for rows that may hold a phrase.

        It looks for each phrase's longest ASCII word, which JSON escaping leaves unchanged.
        """
        clues = {max(re.findall("[a-z0-9]*", phrase), key=len) for phrase in self._phrases}
        tests = (func.lower(cast(c, Text)).contains(clue) for c in columns for clue in clues)
        return or_(false(), *tests) if len(clues) < 50 else true()

    def text(self, text: str) -> str:
        lowered = " ".join(text.lower().split())
        for phrase in (phrase for phrase in self._phrases if phrase in lowered):
            spaced = r"\s+".join(map(re.escape, phrase.split()))
            text = re.sub(rf"(?i)(?<![a-z0-9]){spaced}(?![a-z0-9])", GONE, text)
        return text

    def value(self, value: Any, name: str) -> Any:
        if isinstance(value, list):
            return [self.value(item, name) for item in value]
        if isinstance(value, dict):
            return self._record(value)
        return self.text(value) if isinstance(value, str) and name in _PROSE else value

    def _record(self, record: dict[str, Any]) -> dict[str, Any]:
        clean = {key: self.value(item, key) for key, item in record.items()}
        if isinstance(written := record.get("arguments"), str):
            clean["arguments"] = self._arguments(written)
        if native := record.get("native"):
            # Signed thinking cannot be edited, and it repeats the message that it belongs to.
            replayed = json.dumps(native, ensure_ascii=False)
            if clean != record or self.text(replayed) != replayed:
                clean["native"] = {}
        return clean

    def _arguments(self, written: str) -> str:
        try:
            parsed = json.loads(written)
        except (ValueError, RecursionError):
            return self.text(written)
        clean = self.value(parsed, "")
        return written if clean == parsed else json.dumps(clean, ensure_ascii=False)

    def file(self, path: Path) -> None:
        if path.exists():
            old = path.read_bytes().decode(errors="replace")
            if (new := self.text(old)) != old:
                path.write_bytes(new.encode())

    def rows(self, tx: Tx, table: Table, where: ColumnElement[bool], *names: str) -> None:
        columns = [table.c[name] for name in names]
        for row_id in tx.scalars(select(table.c.id).where(where, self.may_be_in(*columns))):
            old = dict(
                zip(names, tx.one(select(*columns).where(table.c.id == row_id)), strict=True)
            )
            if (new := self._record(old)) != old:
                tx.update(table, row_id, **new)


def with_all_versions(tx: Tx, chosen: Sequence[Fact]) -> list[Fact]:
    """Return these facts and every fact that they superseded or were superseded by."""
    return facts.where(tx, fact_rows.c.line.in_({fact.line for fact in chosen}))


def erase(tx: Tx, chosen: Sequence[Fact], who: Audiences, artifacts: Artifacts) -> None:
    """Delete facts with their history, and erase their words wherever they were stored.

    `chosen` must come from `with_all_versions`.
    """
    ids = [fact.id for fact in chosen]
    events = tx.all(fact_events.select().where(fact_events.c.fact_id.in_(ids)))
    everywhere = any(fact.audience == SHARED for fact in chosen)
    chat_keys = None if everywhere else [audience for audience in who.visible if audience != SHARED]
    summarised = _among(conversations.c.chat, chat_keys) & (conversations.c.summary != "")
    sentences = _sentences(tx.scalars(select(conversations.c.summary).where(summarised)))
    eraser = Eraser({phrase for event in events for phrase in _phrases(tx, event, sentences)})
    for fact in chosen:
        search.remove(tx, "fact", fact.key)
    tx.delete(fact_events, fact_events.c.fact_id.in_(ids))
    tx.delete(fact_rows, fact_rows.c.id.in_(ids))
    _erase_plans(tx, eraser, chat_keys)
    _erase_conversations(tx, eraser, chat_keys)
    _erase_long_texts(tx, eraser, chat_keys, artifacts)
    _erase_indexed_messages(tx, eraser, chat_keys)
    fulltext.compact(tx.connection, "fact")
    tx.shreds = True


def _sentences(texts: Sequence[str]) -> dict[str, set[str]]:
    """Split texts into sentences, and map each sentence to its stems."""
    return {
        part.strip(): tokenizer.stems(part) for text in texts for part in _SENTENCE_END.split(text)
    }


def _phrases(tx: Tx, event: Any, sentences: dict[str, set[str]]) -> list[str]:
    """List the phrases to erase for one event of a fact.

    They are its text, and the sentences that say much the same in a summary or in the exchange that
    saved it.
    """
    if event.action not in ("create", "amend"):
        return [event.text]
    if run := tx.get(runs, event.origin["run_id"] or 0):
        exchange = (messages.c.conversation_id == run.conversation_id, messages.c.run_id == run.id)
        sentences = sentences | _sentences(tx.scalars(select(messages.c.text).where(*exchange)))
    stems = tokenizer.stems(event.text)
    needed = max(2, len(stems) / 2)
    alike = (part for part, its in sentences.items() if len(stems & its) >= needed)
    return [event.text, visible(event.text), *alike]


def _among(column: ColumnElement[Any], chat_keys: Sequence[str] | None) -> ColumnElement[bool]:
    if chat_keys is None:
        return true()
    # Each visit at the terminal is a chat of its own.
    visits = [column.startswith(f"{TERMINAL}:")] * (LOCAL in chat_keys)
    return or_(column.in_(chat_keys), *visits)


def _erase_plans(tx: Tx, eraser: Eraser, chat_keys: Sequence[str] | None) -> None:
    suspects = _among(fact_plans.c.audience, chat_keys) & eraser.may_be_in(fact_plans.c.steps)
    for plan in tx.all(fact_plans.select().where(suspects)):
        if eraser.value(plan.steps, "") != plan.steps:
            tx.delete(fact_plans, plan.id)


def _erase_conversations(tx: Tx, eraser: Eraser, chat_keys: Sequence[str] | None) -> None:
    here = select(conversations.c.id).where(_among(conversations.c.chat, chat_keys))
    eraser.rows(tx, conversations, conversations.c.id.in_(here), "summary", "title")
    eraser.rows(tx, messages, messages.c.conversation_id.in_(here), "body", "text")
    eraser.rows(tx, inbox, inbox.c.conversation_id.in_(here), "entry")
    eraser.rows(tx, runs, runs.c.conversation_id.in_(here), "answer")
    eraser.rows(tx, calls, calls.c.conversation_id.in_(here), "result", "intent", "log")
    on_facts = calls.c.conversation_id.in_(here) & calls.c.tool.in_(FACT_TOOLS)
    eraser.rows(tx, calls, on_facts, "args", "preview")
    approvals = waits.c.id.in_(select(calls.c.approval_id).where(on_facts))
    cards = outbox.c.key.in_(select(waits.c.card).where(approvals))
    eraser.rows(
        tx, outbox, cards | _among(outbox.c.channel + ":" + outbox.c.chat, chat_keys), "post"
    )
    for wait in tx.all(waits.select().where(approvals)):
        if wait.data["file"]:
            eraser.file(Path(wait.data["file"]))


def _erase_long_texts(
    tx: Tx, eraser: Eraser, chat_keys: Sequence[str] | None, artifacts: Artifacts
) -> None:
    """Erase from the files that hold tool results and attachments too long for a message."""
    c = attachments.c
    here = select(conversations.c.id).where(_among(conversations.c.chat, chat_keys))
    for name in tx.scalars(select(c.artifact).where(c.conversation_id.in_(here))):
        if path := artifacts.find(name):
            eraser.file(path)


def _erase_indexed_messages(tx: Tx, eraser: Eraser, chat_keys: Sequence[str] | None) -> None:
    c, changed = passages.c, False
    suspects = (
        c.kind == "message",
        _among(c.audience, chat_keys),
        eraser.may_be_in(c.text, c.title),
    )
    for key in tx.scalars(select(c.key).where(*suspects).distinct()):
        parts = tx.all(passages.select().where(c.kind == "message", c.key == key).order_by(c.id))
        old = ["\n".join(part.text for part in parts), parts[0].title]
        if (new := [eraser.text(part) for part in old]) != old:
            search.put(tx, "message", key, new[0], audience=parts[0].audience, title=new[1])
            changed = True
    if changed:
        fulltext.compact(tx.connection, "message")
