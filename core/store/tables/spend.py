"""What the models have cost. A day is a date in the default time zone."""

from core.store.tables import column, keyed_table, table

spend = table(
    "spend",
    column("day", str, index=True),
    column("model", str),
    column("purpose", str),  # The kind of run, or `summary`, `transcription` and the like.
    column("run_id", int, nullable=True),
    # The top run, which the conversation, the family and the label belong to.
    column("task_id", int, nullable=True, index=True),
    column("conversation_id", int, nullable=True, index=True),
    column("family", str, default=""),
    column("label", str, default=""),
    column("person", str, default=""),  # Who asked, or made the automation. Else the chat's key.
    column("input", int),
    column("output", int),
    column("cached", int),
    column("weighed", int, default=0),  # Input and output, with cached input counted by its price.
    column("usd", float, nullable=True),  # Null for a local model with no price.
    column("assumed", bool, default=False),  # The price is unknown, so a cautious one was used.
    column("estimated", bool, default=True),  # Still reserved, cut off, or not reported.
)

# Running totals, so that checking the caps takes the same time however busy the day was.
spend_days = keyed_table(
    "spend_days",
    column("day", str, primary_key=True),
    column("tokens", int, default=0),
    column("weighed", int, default=0),
    column("usd", float, default=0),
    column("chat_tokens", int, default=0),
    column("chat_weighed", int, default=0),
    column("chat_usd", float, default=0),
    column("caps", dict, default={}),  # Set with /budget, for this day only.
    column("told", list, default=[]),  # The notices that the owners have had.
    # The ids of the bookings that `spend_splits` holds. `last_id` is null if it is out of date.
    column("first_id", int, nullable=True),
    column("last_id", int, nullable=True),
)

# The sums of a past day's bookings, for each model, job and person.
spend_splits = keyed_table(
    "spend_splits",
    column("day", str, primary_key=True),
    column("view", str, primary_key=True),
    column("part", str, primary_key=True),
    column("tokens", int),
    column("usd", float, nullable=True),
    column("unpriced", int),
    column("assumed", int),
    column("estimated", int),
)
