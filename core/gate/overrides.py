"""The owners' standing choices for tools. No tool can change them."""

from core.errors import UserError
from core.gate import scope
from core.gate.policy import STRICTEST_FIRST, Override, Rights
from core.records import Record
from core.store.db import Tx
from core.store.tables.gate import overrides
from core.text import count
from core.tools.registry import Registry
from core.tools.tool import Tool

CHOICES = ("default", "approve", "ask", "deny")


class Standing(Record):
    """A tool as the owner sees it. The fields are public: `sayso tools --json` prints them."""

    name: str
    group: str
    available: bool
    needs: str | None
    asks: bool
    override: Override | None
    description: str

    @property
    def words(self) -> str:
        if self.override:
            return f"set to {self.override.title()}"
        return "not available" if self.needs else "asks" if self.asks else "free"


def load(tx: Tx) -> dict[str, Override]:
    return {row.pattern: row.value for row in tx.find(overrides)}


def choose(tx: Tx, registry: Registry, pattern: str, choice: str) -> str:
    """Save a choice for a tool or pattern, and say what it does."""
    choice = choice.lower()
    if choice not in CHOICES:
        raise UserError(f"{choice[:20]!r} is not a choice. Use {', '.join(CHOICES)}.")
    if not tx.delete(overrides, pattern) or choice != "default":
        scope.check(registry, [pattern])
    if choice != "default":
        tx.insert(overrides, pattern=pattern, value=choice)
    tools, saved = scope.select(registry, [pattern]), load(tx)
    weaker = STRICTEST_FIRST[: STRICTEST_FIRST.index(choice)] if choice != "default" else CHOICES
    winners = [
        f"{other} is {value.title()}"
        for other, value in saved.items()
        if value in weaker and any(scope.matches(other, tool) for tool in tools)
    ]
    but = f" But {' and '.join(winners)}, which counts first." if winners else ""
    return f"{pattern} ({count(len(tools), 'tool')}) is set to {choice.title()}.{but}"


def catalog(tx: Tx, registry: Registry, search: str = "") -> list[Standing]:
    """The tools that match a pattern, or else hold the words of `search`."""

    def has_words(tool: Tool) -> bool:
        haystack = f"{tool.name} {tool.group} {tool.description}".lower()
        return all(word in haystack for word in search.lower().split())

    rights = Rights("owner", overrides=load(tx))
    found = scope.select(registry, [search]) or filter(has_words, registry.by_name.values())
    return [
        Standing(
            name=tool.name,
            group=tool.group,
            available=not (needs := registry.missing(tool)) and rights.override(tool) != "deny",
            needs=needs,
            asks=tool.policy.asks,
            override=rights.override(tool),
            description=tool.description,
        )
        for tool in sorted(found, key=lambda tool: tool.group)
    ]
