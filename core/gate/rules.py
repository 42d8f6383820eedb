"""What a grant or a pre-approved call covers."""

import json
from collections.abc import Sequence
from pathlib import PurePosixPath

from core.records import Json, Record
from core.tools.tool import Assessment, Target, Tool

_PINNING = {"path", "recipient", "host"}


class Rule(Record):
    """Calls of one tool: with exactly `args`, or on nothing but `targets`, or else any call."""

    tool: str
    args: Json | None = None
    targets: tuple[Target, ...] = ()
    version: str = ""
    count: int | None = None  # For a pre-approved call: how often in one run.

    @property
    def pins(self) -> bool:
        """Whether it fixes where data can go."""
        pinned = bool(self.targets) and all(target.kind in _PINNING for target in self.targets)
        return pinned or self.args is not None

    @property
    def words(self) -> str:
        if self.args is not None:
            return f"{self.tool} with exactly {json.dumps(self.args, ensure_ascii=False)}"
        root = "wiki" if "_wiki_" in self.tool else "workspace"
        reach = ", ".join(_words(target, root) for target in self.targets)
        return f"{self.tool} {reach or 'with any arguments'}"


def covering(rules: Sequence[Rule], tool: Tool, args: Json, assessment: Assessment) -> list[Rule]:
    """The rules that together cover a call, or none if any part of it is not covered."""
    own = [rule for rule in rules if (rule.tool, rule.version) == (tool.name, tool.version)]
    if exact := [rule for rule in own if rule.args == args]:
        return exact[:1]
    if assessment.grantable != "targets":
        return []
    loose = [rule for rule in own if rule.args is None]
    found = [
        next((rule for rule in loose if any(_includes(t, target) for t in rule.targets)), None)
        for target in assessment.targets
    ]
    if found and None not in found:
        return [rule for rule in loose if rule in found]
    return [rule for rule in loose if not rule.targets][:1]


def propose(tool: Tool, args: Json, assessment: Assessment) -> list[Rule]:
    """The narrowest rules that would cover this call and others like it."""
    rule = Rule(tool=tool.name, version=tool.version)
    if assessment.grantable != "targets":
        return [rule.but(args=args)] if assessment.grantable == "exact" else []
    targets = dict.fromkeys(map(_folder_of, assessment.targets))
    return [rule.but(targets=(target,)) for target in targets] or [rule]


def _folder_of(target: Target) -> Target:
    is_path = target.kind == "path"
    return target.but(value=str(PurePosixPath(target.value).parent)) if is_path else target


def _includes(granted: Target, wanted: Target) -> bool:
    if not granted.kind == wanted.kind == "path":
        return granted == wanted
    folder, path = PurePosixPath(granted.value), PurePosixPath(wanted.value)
    same_root = folder.is_absolute() == path.is_absolute()
    return same_root and ".." not in path.parts and path.is_relative_to(folder)


def _words(target: Target, root: str) -> str:
    match target.kind:
        case "path":
            return f"anywhere in the {root}" if target.value == "." else f"in {target.value}/"
        case "command":
            return f"running “{target.value}”"
        case "network command":
            return f"running “{target.value}” with network"
        case "recipient":
            return f"to {target.value}"
        case "host":
            return f"on {target.value}"
