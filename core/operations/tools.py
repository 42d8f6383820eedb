"""Seeing the tools, and overriding whether they ask."""

from dataclasses import dataclass
from functools import partial

from sqlalchemy import select

from core.chat import people
from core.chat.people import Person
from core.gate import overrides, scope
from core.gate.policy import Override, Rights
from core.operations import rights
from core.records import Record
from core.runs.hooks import Hooks
from core.runtime import Runtime
from core.store import state
from core.store.db import Tx
from core.store.tables.chat import people as people_rows
from core.tools.registry import Registry
from core.tools.tool import Tool

_REPORTED = "stale patterns"
_EFFECTS = {  # The strictest first.
    "deny": "Its tools will be hidden.",
    "ask": "Its tools will be usable, with a card for each call.",
    "default": "Its tools will be usable, and ask only if they usually do.",
    "approve": "Its tools will run without a card, in every chat and automation.",
}


class ToolStatus(Record):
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


@dataclass(frozen=True)
class SavedOverride:
    pattern: str
    choice: Override
    stale: bool  # It matches no tool now.


def catalog(tx: Tx, rt: Runtime, person: Person, search: str = "") -> list[ToolStatus]:
    """List the tools that match `search` as a pattern, or else those that hold its words."""
    rights.require_owner(person)

    def has_words(tool: Tool) -> bool:
        haystack = f"{tool.name} {tool.group} {tool.description}".lower()
        return all(word in haystack for word in search.lower().split())

    registry, owner = rt.shared(Registry), Rights("owner", overrides=overrides.load(tx))
    found = scope.select(registry, [search]) or filter(has_words, registry.by_name.values())
    return [
        ToolStatus(
            name=tool.name,
            group=tool.group,
            available=not (needs := registry.missing(tool)) and owner.override(tool) != "deny",
            needs=needs,
            asks=tool.policy.asks,
            override=owner.override(tool),
            description=tool.description,
        )
        for tool in sorted(found, key=lambda tool: tool.group)
    ]


def list_overrides(tx: Tx, rt: Runtime, person: Person) -> list[SavedOverride]:
    rights.require_owner(person)
    saved = overrides.load(tx)
    stale = scope.unmatched(rt.shared(Registry), saved)
    return [SavedOverride(pattern, choice, pattern in stale) for pattern, choice in saved.items()]


def set_override(
    tx: Tx, rt: Runtime, person: Person, pattern: str, choice: str
) -> overrides.Chosen:
    """Set the tools that match a pattern to one of `overrides.CHOICES`."""
    rights.require_owner(person)
    was, registry = overrides.load(tx).get(pattern, "default"), rt.shared(Registry)
    chosen = overrides.choose(tx, registry, pattern, choice)
    if [*_EFFECTS].index(chosen.choice) > [*_EFFECTS].index(was):
        names = ", ".join(tool.name for tool in scope.select(registry, [pattern])) or "none now"
        body = f"It is set to {was.title()} now. {_EFFECTS[chosen.choice]}\nThe tools: {names}"
        rights.require_chat(person, f"Set {pattern} to {choice.title()}", body)
    return chosen


def _report_stale(rt: Runtime, tx: Tx) -> None:
    """Tell the owners, once, of a saved pattern that has stopped matching."""
    widened = tx.scalars(select(people_rows.c.widened))
    saved = {*overrides.load(tx), *(pattern for patterns in widened for pattern in patterns)}
    stale, told = scope.unmatched(rt.shared(Registry), sorted(saved)), state.get(tx, _REPORTED, [])
    if news := [pattern for pattern in stale if pattern not in told]:
        notice = f"No tool matches {', '.join(news)} any more. See /tools and /people."
        people.tell_owners(tx, rt.settings, notice)
    if stale != told:
        state.put(tx, _REPORTED, stale)


def install(rt: Runtime) -> None:
    rt.shared(Hooks).sweepers.append(partial(_report_stale, rt))
