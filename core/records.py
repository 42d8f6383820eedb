"""The base of every value that is stored as JSON or read from a row."""

from typing import TYPE_CHECKING, Any, Self

from pydantic import BaseModel, ConfigDict

Json = dict[str, Any]


class Record(BaseModel):
    """An immutable value.

    A field added later needs a default, so that stored records still open.
    """

    # Validators are built on first use, which keeps the start fast.
    model_config = ConfigDict(frozen=True, defer_build=True, from_attributes=True)

    def but(self, **changes: object) -> Self:
        """Copy it with some fields changed. `scripts/mypy_plugin.py` checks names and types."""
        return self.model_copy(update=changes)


if TYPE_CHECKING:  # If the plugin stops working, mypy fails here on the unused comment.
    Record().but(no_such_field=1)  # type: ignore[call-arg]
