"""Seeing and setting the rules for who must approve a tool's calls."""

from dataclasses import dataclass

from core.chat.address import Address
from core.chat.people import Person
from core.errors import UserError
from core.gate import approval_rules, deciders, scope, team_changes
from core.gate.approval_rules import LOOSEST_FIRST, WORDS, ApprovalRule, is_stricter
from core.operations import rights
from core.runtime import Runtime
from core.store.db import Tx
from core.tools.registry import Registry
from core.types.waits import Wait

MAX_RULES = 100


@dataclass(frozen=True)
class InForce:
    """A rule, and how it stands with today's people and tools."""

    rule: ApprovalRule
    deciders: list[Person]
    can_be_met: bool
    stale: bool  # It matches no tool now.
    stricter: list[ApprovalRule]  # These count first for some of its tools.

    @property
    def words(self) -> str:
        rule, both = self.rule, (self.rule.need, len(self.deciders)) == ("two", 2)
        who = deciders.names(self.deciders, "and" if both else "or") or "nobody"
        parts = [f"{rule.pattern} needs {WORDS[rule.need]}: {who}."]
        parts += [
            f"But {r.pattern} needs {WORDS[r.need]}, which counts first." for r in self.stricter
        ]
        parts += ["⚠️ Too few people can decide that."] * (not self.can_be_met)
        return " ".join(parts + ["⚠️ It matches no tool now."] * self.stale)


def list_rules(tx: Tx, rt: Runtime, person: Person) -> list[InForce]:
    rights.require_owner(person)
    return [_in_force(tx, rt, rule) for rule in approval_rules.load(tx)]


def set_rule(
    tx: Tx, rt: Runtime, person: Person, address: Address, pattern: str, need: str
) -> InForce | Wait:
    """Say who must approve the tools that match. To loosen a rule, it gives a wait for a second."""
    rights.require_owner(person)
    need = {"1": "one", "2": "two"}.get(need, need)
    if not (chosen := next((one for one in LOOSEST_FIRST if one == need.lower()), None)):
        raise UserError(f"{need[:20]!r} is not a choice. Use one, other or two.")
    registry, saved = rt.shared(Registry), approval_rules.load(tx)
    if not (old := next((rule for rule in saved if rule.pattern == pattern), None)):
        scope.check(registry, [pattern])
    tools = scope.select(registry, [pattern])
    reads = not any(tool.policy.writes for tool in tools)
    rule = ApprovalRule(pattern=pattern, need=chosen, reads=old.reads if old else reads)
    before = old.need if old else "one"
    if is_stricter(chosen, before):
        if tools and not any(rule.covers(tool, tool.policy) for tool in tools):
            raise UserError(
                f"{pattern} acts only on Sayso's own work and never asks, so no rule could hold "
                "for it. Name a tool that reads or changes something: /tools lists them."
            )
        _check_new(_in_force(tx, rt, rule), len(saved) - bool(old))
    elif chosen != before:
        body = f"Its calls now need {WORDS[before]}. A second person must agree to this too."
        rights.require_chat(person, f"Let {WORDS[chosen]} approve {pattern}", body)
    change = team_changes.Change(kind="rule", rule=rule)
    waiting = team_changes.make(tx, rt, person, address, change) if chosen != before else None
    return waiting or _in_force(tx, rt, rule)


def _check_new(new: InForce, others: int) -> None:
    if others >= MAX_RULES:
        raise UserError(f"There are {MAX_RULES} rules already. Use wider patterns, such as @files.")
    if not new.can_be_met:
        pattern, who = new.rule.pattern, deciders.names(new.deciders) or "nobody"
        raise UserError(
            f"That needs two people who can decide each call of {pattern}, and so far there is "
            f"{who}. Name another first: /people approver ID {pattern}"
        )


def _in_force(tx: Tx, rt: Runtime, rule: ApprovalRule) -> InForce:
    panels, tools = (
        team_changes.panels(tx, rt, rule),
        scope.select(rt.shared(Registry), [rule.pattern]),
    )
    stricter = [
        other
        for other in approval_rules.load(tx)
        if is_stricter(other.need, rule.need)
        if any(other.covers(tool, tool.policy) for tool in tools)
    ]
    can_be_met = rule.need == "one" or all(len(panel) > 1 for panel in panels)
    return InForce(rule, team_changes.everyone_on(panels), can_be_met, not tools, stricter)
