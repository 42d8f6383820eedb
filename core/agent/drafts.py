"""What a model is writing in a conversation before it asks for approval, such as a plan."""

from typing import TypeVar

from sqlalchemy import ColumnElement

from core.records import Record
from core.store.db import Tx
from core.store.tables.workflows import drafts

R = TypeVar("R", bound=Record)


def get(tx: Tx, conversation_id: int, name: str, kind: type[R]) -> R | None:
    row = tx.one(drafts.select().where(_named(conversation_id, name)))
    return kind.model_validate(row.content) if row else None


def put(tx: Tx, conversation_id: int, name: str, content: Record) -> None:
    if not tx.update(drafts, _named(conversation_id, name), content=content):
        tx.insert(drafts, conversation_id=conversation_id, name=name, content=content)


def _named(conversation_id: int, name: str) -> ColumnElement[bool]:
    return (drafts.c.conversation_id == conversation_id) & (drafts.c.name == name)
