"""A run's whole state: conversations, their inboxes and transcripts, calls and waits."""

from sqlalchemy import Index

from core.store.tables import column, table

conversations = table(
    "conversations",
    column("kind", str),  # `chat`, or the kind of the one run that it was made for.
    column("chat", str),
    column("thread", str),
    column("current", bool, default=False),  # New messages at this address come here.
    column("parent_id", int, nullable=True, index=True),
    column("person", str),  # Who started it.
    column("title", str, default=""),
    column("muted", bool, nullable=True),
    column("unjoined", bool, nullable=True),
    column("archived", bool, default=False),
    column("mode", str, default="normal"),
    column("model", str, nullable=True),
    column("outside", str, nullable=True),  # Where outside content first came from.
    column("system", str, nullable=True),
    column("told", dict, default={}),  # A digest of each prompt section, as last sent.
    column("loaded", list, default=[]),
    column("start_id", int, default=0),  # Earlier messages are no longer sent to the model.
    column("summary", str, default=""),  # What is sent in their place.
    column("images_from", int, default=0),  # Earlier messages are sent without their images.
    column("wake_at", float, nullable=True, index=True),
    column("interrupt", bool, default=False),
    column("step", str, nullable=True),  # The name of the last step that was begun.
    column("strikes", int, default=0),  # How often that step was begun.
    column("created_at", float),
    column("active_at", float),
    Index("ix_conversations_address", "chat", "thread", "current"),
)

inbox = table(
    "inbox",
    column("conversation_id", int, index=True),
    column("entry", dict),
    column("ready_at", float),
)

runs = table(
    "runs",
    column("conversation_id", int),
    column("parent_id", int, nullable=True),
    column("root_id", int, nullable=True, index=True),  # Whose budget and grants it shares.
    column("spec", dict),
    column("state", str, default="active"),
    column("cause", str, default=""),
    column("answer", str, default=""),
    column("steps", int, default=0),
    column("seconds", float, default=0),
    column("wait_id", int, nullable=True),  # Settled with the answer when the run ends.
    column("created_at", float),
    column("retried_at", float, nullable=True),
    column("reply_to", str, nullable=True),
    column("ended_at", float, nullable=True),
    column("outside", list, nullable=True),  # When each source of outside content first came in.
    # Copies from `spec`, so that any filter of the list of runs reads nothing but its index.
    column("kind", str, default=""),
    column("person", str, default=""),
    column("family", str, default=""),
    Index("ix_runs_listed", "parent_id", "id", "state", "kind", "person", "family", "created_at"),
    Index("ix_runs_state", "state", "conversation_id"),
    Index("ix_runs_conversation", "conversation_id", "id"),
)

messages = table(
    "messages",
    column("conversation_id", int),
    column("run_id", int, index=True),
    column("role", str),
    column("body", dict),
    column("text", str),  # What was said, without notes to the model.
    column("person", str, nullable=True),  # Set if a person wrote `text` themselves.
    column("created_at", float),
    Index("ix_messages_conversation", "conversation_id", "id"),
)

calls = table(
    "calls",
    column("conversation_id", int),
    column("run_id", int, index=True),
    column("step", int),  # The message that proposed it, or 0 for a call without a model.
    column("model_id", str),
    column("tool", str),
    column("version", str, default=""),
    column("args", dict),
    column("intent", str, default=""),
    column("fingerprint", str, index=True),
    column("state", str),
    column("settled", bool, default=False),
    column("reported", bool, default=False),  # The transcript has a result for it.
    column("assessment", dict, nullable=True),
    column("preview", dict, nullable=True),
    column("verdict", dict, nullable=True),
    column("wait_id", int, nullable=True, index=True),
    column("approval_id", int, nullable=True, index=True),
    column("result", dict, nullable=True),
    column("created_at", float),
    column("started_at", float, nullable=True),
    column("finished_at", float, nullable=True),
    column("edit", dict, nullable=True),  # Set if a person made it by editing another call.
    column("log", str, nullable=True),  # The last lines that its tool printed or logged.
    Index("ix_calls_tool", "tool", "run_id"),
    Index("ix_calls_unsettled", "conversation_id", "settled"),
    Index("ix_calls_unreported", "conversation_id", "reported"),
)

waits = table(
    "waits",
    column("code", str, unique=True),
    column("kind", str),
    column("run_id", int, index=True),
    column("card", str, nullable=True, index=True),  # The outbox key of its card.
    column("state", str, default="open", index=True),
    column("data", dict, default={}),
    column("timeout", float, nullable=True),
    column("delivered", bool, default=False),
    column("deadline", float, nullable=True),
    column("remind_at", float, nullable=True),
    column("settled_by", str, nullable=True),
    column("settled_in", str, nullable=True),
    column("note", str, default=""),
    column("created_at", float),
    column("settled_at", float, nullable=True),
)
