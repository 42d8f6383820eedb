"""The append-only record of what the model was sent and what it said."""

from core.agent.conversations import Conversation
from core.agent.models.messages import AssistantMessage, Message, ResultsMessage, UserMessage
from core.agent.runs import Run
from core.store.db import Tx
from core.store.tables.agent import messages

_ROLES: dict[str, type[Message]] = {
    "user": UserMessage,
    "assistant": AssistantMessage,
    "results": ResultsMessage,
}


def append(tx: Tx, run: Run, message: Message, said: str = "", person: str | None = None) -> int:
    """`said` is what a search finds. `person` is set if they wrote that themselves."""
    message_id: int = tx.insert(
        messages,
        conversation_id=run.conversation_id,
        run_id=run.id,
        role=message.role,
        body=message,
        text=said,
        person=person,
        created_at=tx.now,
    )
    return message_id


def note(tx: Tx, run: Run, text: str) -> None:
    """Tell the model something in Sayso's own voice."""
    append(tx, run, UserMessage(text=f"[Sayso] {text}"))


def load(tx: Tx, conversation: Conversation) -> dict[int, Message]:
    """The messages that the model is sent, by id."""
    c = messages.c
    query = messages.select().with_only_columns(c.id, c.role, c.body).order_by(c.id)
    rows = tx.all(query.where(c.conversation_id == conversation.id, c.id >= conversation.start_id))
    return {row.id: _ROLES[row.role].model_validate(row.body) for row in rows}


def own_words(tx: Tx, run: Run) -> list[str]:
    """What people wrote to this run themselves."""
    c = messages.c
    here = (c.conversation_id == run.conversation_id) & (c.run_id == run.id) & c.person.is_not(None)
    query = messages.select().with_only_columns(c.text).where(here, c.created_at >= run.created_at)
    return list(reversed(tx.scalars(query.order_by(c.id.desc()).limit(50))))
