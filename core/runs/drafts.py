"""What a model is writing in a conversation before it asks for approval, such as a plan."""

from typing import TypeVar

from core.records import Record
from core.runs import conversations
from core.runs.runs import Run
from core.store.db import Tx
from core.store.tables.workflows import drafts

R = TypeVar("R", bound=Record)


def place(tx: Tx, run: Run) -> int:
    """Find the conversation that holds a run's drafts.

    A call that is typed or asked again runs in a conversation of its own, and uses the drafts of
    the one that it came from.
    """
    line = conversations.lineage(tx, conversations.get(tx, run.conversation_id))
    return next((c.id for c in line if c.kind != "command"), run.conversation_id)


def get(tx: Tx, run: Run, name: str, kind: type[R]) -> R | None:
    rows = tx.find(drafts, conversation_id=place(tx, run), name=name)
    return kind.model_validate(rows[0].content) if rows else None


def put(tx: Tx, run: Run, name: str, content: Record) -> None:
    put_in(tx, place(tx, run), name, content)


def put_in(tx: Tx, conversation_id: int, name: str, content: Record) -> None:
    _drop_in(tx, conversation_id, name)
    tx.insert(drafts, conversation_id=conversation_id, name=name, content=content)


def drop(tx: Tx, run: Run, name: str) -> None:
    _drop_in(tx, place(tx, run), name)


def _drop_in(tx: Tx, conversation_id: int, name: str) -> None:
    tx.delete(drafts, (drafts.c.conversation_id == conversation_id) & (drafts.c.name == name))
