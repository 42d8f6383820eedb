"""The gate: one pure function from a call and its circumstances to a verdict."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from core.chat.people import Role
from core.gate import approval_rules, console, reasons, scope
from core.gate.approval_rules import ApprovalRule
from core.gate.rules import (
    SANDBOXED_ALWAYS,
    SANDBOXED_IN_TASK,
    covering,
    describe,
    passed_as_sandboxed,
)
from core.records import Json
from core.runs.conversations import Mode
from core.tools.tool import Tool
from core.types.policy import Assessment, Policy
from core.types.rules import Rule, Verdict

Override = Literal["deny", "ask", "approve"]
STRICTEST_FIRST: tuple[Override, ...] = ("deny", "ask", "approve")


@dataclass(frozen=True)
class Rights:
    """Which tools exist for a run, whatever their arguments."""

    role: Role | None
    widened: Sequence[str] = ()
    scopes: Sequence[Sequence[str]] = ()
    overrides: Mapping[str, Override] = field(default_factory=dict)
    host: bool = True

    def override(self, tool: Tool) -> Override | None:
        """Find the owners' override for a tool. If several match, the strictest counts."""
        if not self.overrides:
            return None
        found = {value for pattern, value in self.overrides.items() if scope.matches(pattern, tool)}
        return min(found, key=STRICTEST_FIRST.index) if found else None

    def bar(self, tool: Tool) -> Verdict | None:
        """Refuse a tool that is hidden from this run, or give None."""
        if self.role is None:
            return _deny("role", "the person who asked no longer has access")
        scoped = self.scopes and not tool.policy.plumbing
        if scoped and not all(scope.includes(patterns, tool) for patterns in self.scopes):
            return _deny("scope", f"{tool.name} is outside this run's scope")
        if "host" in tool.policy.needs and not self.host:
            return _off_host()
        if self.role != "owner" and tool.policy.private and not scope.includes(self.widened, tool):
            return _deny("role", f"{tool.name} is for owners")
        if self.override(tool) == "deny":
            return _deny("override", f"an owner has set {tool.name} to Deny")
        return None

    def bar_editing(self, tool: Tool, policy: Policy) -> str | None:
        """Say why someone with these rights may not edit another person's call, or give None."""
        if self.role is None:
            return "they no longer have access"
        if barred := self.bar(tool):
            return barred.reason
        if policy.personal:
            return "it changes what is the asker's own"
        if self.role != "owner" and (policy.lasting or policy.widens):
            return "later runs would follow it with the asker's rights"
        return None


@dataclass(frozen=True)
class Case:
    """One call, with everything that bears on whether it may run."""

    tool: Tool
    args: Json
    assessment: Assessment
    rights: Rights
    mode: Mode = "normal"
    in_public: bool = False  # The result would reach a group that private tools are kept out of.
    confirm: Sequence[str] = ()
    repeats_uncertain: bool = False
    preapproved: Sequence[Rule] = ()  # Those with uses left.
    grants: Sequence[Rule] = ()
    outside: str | None = None
    approval_rules: Sequence[ApprovalRule] = ()
    editors: Sequence[Rights] = ()  # An edited call must be within the rights of each.
    from_console: bool = False  # The console had a hand in its run.
    console_outward: bool = False  # An owner lets the console carry data out.


def decide(case: Case) -> Verdict:
    """Allow a call, deny it, or ask for a card. The first rule that applies decides."""
    policy = case.assessment.policy
    if barred := case.rights.bar(case.tool):
        return barred
    for rights in case.editors:
        if why := rights.bar_editing(case.tool, policy):
            return _deny("role", f"the person who edited it may not do so: {why}")
    if "host" in policy.needs and not case.rights.host:
        return _off_host()
    if case.in_public and policy.private:
        return _deny("group", f"{case.tool.name} is private, and this is a group")
    if policy.writes and case.mode not in ("normal", "rehearsal"):
        return _deny("mode", f"the conversation is in {case.mode} mode, which changes nothing")
    verdict = _under_rule(case) or _consent(case)
    if case.from_console:
        verdict = _for_console(case, verdict)
    if case.mode == "rehearsal" and (policy.writes or verdict.action == "ask"):
        would = "ask first" if verdict.action == "ask" else "do it without asking"
        return _deny("rehearsal", f"this is a rehearsal; a real run would {would}").but(
            used=verdict.used
        )
    return verdict


def _under_rule(case: Case) -> Verdict | None:
    """Ask about a call that an approval rule covers, whatever would have allowed it."""
    tool, policy = case.tool, case.assessment.policy
    need = approval_rules.need(case.approval_rules, tool, policy)
    if need == "one":
        return None
    reason = f"an approval rule covers {tool.name}"  # The card's next line says what that needs.
    if policy.asks:
        reason = case.assessment.reason or reasons.usual(policy)
    if approval_rules.escapes(tool, policy):
        reason = "a program on the host can change anything, even who has to approve"
    otherwise = _consent(case)
    if otherwise.action == "ask" and otherwise.rule in ("widens", "uncertain", "outside"):
        reason = otherwise.reason  # A warning, which those who decide must not miss.
    return _ask("approvers", reason)


def _for_console(case: Case, verdict: Verdict) -> Verdict:
    """Ask about what a stolen session could otherwise set off with no card.

    Only a chat can approve calls in advance, so those hold.
    """
    if verdict.only_outside:  # A fresh conversation would not help if this asks too.
        fresh = _for_console(case, _consent(replace(case, outside=None)))
        return verdict.but(only_outside=fresh.action == "allow")
    if verdict.action != "allow" or verdict.rule == "preapproved":
        return verdict
    why = console.danger(case.tool.name, case.assessment)
    if case.assessment.policy.outward and verdict.rule == "policy" and not case.console_outward:
        why = why or console.CARRIES_OUT
    if why:
        return _ask("console", f"the console had a hand in this request, and {why}")
    if case.assessment.sandboxed and not passed_as_sandboxed(verdict):
        return verdict.but(used=(*verdict.used, SANDBOXED_IN_TASK))  # So `bash` protects it.
    return verdict


def _consent(case: Case) -> Verdict:
    """Decide whether a call that may run at all needs a person's approval."""
    tool, policy = case.tool, case.assessment.policy
    override = case.rights.override(tool)
    members_change = case.rights.role != "owner" and policy.writes and not policy.personal
    risky = bool(case.outside) and (policy.outward or policy.lasting or policy.destroys)

    if policy.widens:
        return _ask(
            "widens", case.assessment.reason or "it would let Sayso do more by itself from now on"
        )
    if case.repeats_uncertain:
        return _ask("uncertain", "an earlier try was cut off and may already have happened")
    if override == "ask":
        return _ask("override", f"an owner wants to approve every use of {tool.name}")
    if scope.includes(case.confirm, tool):
        return _ask("confirm", f"this agent is set up to ask before every use of {tool.name}")
    if override == "approve" and not members_change and case.assessment.grantable != "named":
        return _allow("override", f"an owner has set {tool.name} to Approve")
    if used := covering(case.preapproved, tool, case.args, case.assessment):
        return _allow("preapproved", f"it was approved in advance: {_words(used, tool)}", used)
    sandboxed = case.grants if case.assessment.sandboxed else ()
    for rule in [SANDBOXED_IN_TASK] if case.outside else [SANDBOXED_IN_TASK, SANDBOXED_ALWAYS]:
        if rule in sandboxed:
            return _allow("grant", "an owner has allowed sandboxed commands", [rule])
    grants = [rule for rule in case.grants if not risky or (rule.pins and not policy.lasting)]
    if used := covering(grants, tool, case.args, case.assessment):
        return _allow("grant", f"an owner has allowed {_words(used, tool)}", used)
    if case.outside and SANDBOXED_ALWAYS in sandboxed:
        read = f"Sayso has read {reasons.has_read(case.outside)}"
        verdict = _ask("outside", f"{read}, after which sandboxed commands ask once in each task")
        return verdict.but(only_outside=True)
    if case.outside and risky:
        otherwise = _consent(replace(case, outside=None))
        if otherwise.action == "ask":
            return _ask("outside", reasons.with_caution(otherwise.reason, case.outside))
        return _ask("outside", reasons.misled(case.outside, case.assessment)).but(only_outside=True)
    if members_change:
        return _ask("member", "changes that a member asks for need approval")
    if policy.asks:
        return _ask("policy", case.assessment.reason or reasons.usual(policy))
    return _allow("policy", "it needs no approval" if policy.writes else "it only reads")


def _off_host() -> Verdict:
    return _deny("scope", "it acts on the host, and this agent lacks `system_tools: true`")


def _words(rules: Sequence[Rule], tool: Tool) -> str:
    return "; ".join(describe(rule, tool) for rule in rules)


def _allow(rule: str, reason: str, used: Sequence[Rule] = ()) -> Verdict:
    return Verdict(action="allow", rule=rule, reason=reason, used=tuple(used))


def _ask(rule: str, reason: str) -> Verdict:
    return Verdict(action="ask", rule=rule, reason=reason)


def _deny(rule: str, reason: str) -> Verdict:
    return Verdict(action="deny", rule=rule, reason=reason)
