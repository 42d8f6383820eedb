"""The base of every value that is stored as JSON or read from a row."""

from typing import Any, Self

from pydantic import BaseModel, ConfigDict

Json = dict[str, Any]


class Record(BaseModel):
    """Immutable. A field added later needs a default, so that stored records still open."""

    # Validators are built on first use, which keeps the start fast.
    model_config = ConfigDict(frozen=True, defer_build=True, from_attributes=True)

    def but(self, **changes: object) -> Self:
        """A copy with some fields changed."""
        return self.model_copy(update=changes)
