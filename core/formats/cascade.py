"""Which of a page's style rules decides whether an element is shown, and where."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import lru_cache
from operator import le
from typing import Generic, TypeVar

MAX_RULES = 20  # For one name, so that no page makes the matching slow.
MAX_ANCESTORS = 30
HIDES = re.compile(r"(?<![\w-])(?:display\s*:\s*none|visibility\s*:\s*hidden)", re.I)
_PLACES = r"order|grid-(?:area|row|column)(?:-start|-end)?"
MOVES = re.compile(rf"(?<![\w-])(?:{_PLACES}|position|float|flex-[dfw]\w+|grid[\w-]*)\s*:", re.I)
_PROPERTY = re.compile(
    r"(?<![\w-])(display|visibility|position|top|left|right|bottom|float|order|list-style(?:-type)?"
    r"|margin-(?:left|top)(?=\s*:\s*(?:[1-9][\d.]{1,9}%|\d{3}))"  # So large that it places text.
    r"|flex-(?:direction|flow|wrap)|grid[\w-]{0,20})\s*:([^;!]*)"
)
_IMPORTANT = re.compile(r"!\s*important", re.I)
_ROLES = {"row": "table-row"}
_ROLES |= dict.fromkeys(("cell", "gridcell", "columnheader", "rowheader"), "table-cell")

Names = frozenset[str]  # An element's tag, classes and id, written as in a selector.
T = TypeVar("T")


def names_of(tag: str, attributes: Mapping[str, str]) -> Names:
    classes = (f".{name}" for name in attributes.get("class", "").split())
    return frozenset([tag, *classes, f"#{attributes.get('id', '')}"])


class Rules(Generic[T]):
    """What some style rules say, kept under a name that their elements must have."""

    def __init__(self) -> None:
        self._rules = defaultdict[str, list[tuple[list[Names], tuple[int, ...], T]]](list)
        self._count = 0

    def add(self, selector: list[Names], said: T, limit: int = MAX_RULES) -> bool:
        """Take a rule, if there is room for it."""
        if fits := len(rules := self._rules[min(selector[-1])]) < limit:
            signs = [name[0] for step in selector for name in step]
            self._count += 1
            rank = (signs.count("#"), signs.count("."), len(signs), self._count)
            rules.append((selector, rank, said))
        return fits

    def of(self, path: Sequence[Names]) -> list[T]:
        """Give what is said of a path's last element, with the rule that wins last."""
        found = [
            (rank, said)
            for name in self._rules.keys() & path[-1]
            for selector, rank, said in self._rules[name]
            if _matches(selector, path[-MAX_ANCESTORS:])
        ]
        return [said for _, said in sorted(found)] if found else []


class Cascade:
    def __init__(self) -> None:
        self.places_unknown = False  # A rule that is not followed puts items in other cells.
        self._rules = Rules[str]()
        self._may_show, self._may_hide = set[str](), set[str]()

    def add(self, path: list[Names], declared: str, is_known: bool) -> bool:
        """Take a rule, and tell whether it will be followed."""
        found = _properties(declared)
        if not found or (is_known and self._rules.add(path, declared)):
            return True
        names = {name for name in path[-1] if name[0] in ".#"}
        if HIDES.search(declared):
            self._may_hide |= names
        elif any(name in ("display", "visibility") for name, _ in found):
            self._may_show |= names
        self.places_unknown |= any(re.fullmatch(_PLACES, name) for name, _ in found)
        return False

    def of(self, attributes: Mapping[str, str], path: Sequence[Names]) -> dict[str, str]:
        """Give the properties that lay out a path's last element.

        Beside them, `hidden` is there if it is not shown, and `unsure` if that is not known.
        """
        own, style, rules = path[-1], attributes.get("style", ""), self._rules.of(path)
        if not (attributes or rules or "dialog" in own):
            return {}
        found = dict(_properties(";".join([*rules, style])))
        hides = is_hidden(found)
        if hides and not HIDES.search(style) and own & {"html", "body"}:
            hides = False  # Until its scripts have started.
        elif own & (self._may_show if hides else self._may_hide) and not HIDES.search(style):
            hides, found["unsure"] = False, ""
        if "hidden" in attributes or ("dialog" in own and "open" not in attributes):
            hides, found["display"] = True, "none"
        if hides:
            found["hidden"] = ""
        elif role := _ROLES.get(attributes.get("role", "")):
            found["display"] = role
        if "aria-colspan" in attributes or "aria-rowspan" in attributes:
            found["grid-area"] = "span"
        return found


def is_hidden(properties: Mapping[str, str]) -> bool:
    return properties.get("display") == "none" or properties.get("visibility") == "hidden"


@lru_cache(maxsize=1024)
def in_order(declared: str) -> str:
    """Put the important declarations last, where they win."""
    return ";".join(sorted(declared.split(";"), key=lambda part: bool(_IMPORTANT.search(part))))


@lru_cache(maxsize=1024)
def _properties(declared: str) -> list[tuple[str, str]]:
    return [(name, value.strip()) for name, value in _PROPERTY.findall(in_order(declared).lower())]


def _matches(selector: list[Names], path: Sequence[Names]) -> bool:
    """Match a path's last element. A step with no names stands for `>`."""
    if not selector[-1] <= path[-1]:
        return False
    left, depth = len(selector), len(path)
    while left and depth >= 0:
        first = left - 1
        while first > 1 and not selector[first - 1]:
            first -= 2
        chain = selector[first:left:2]
        starts = range(depth - len(chain), -1, -1)[: 1 if left == len(selector) else None]
        depth = next((at for at in starts if all(map(le, chain, path[at:depth]))), -1)
        left = first
    return depth >= 0
