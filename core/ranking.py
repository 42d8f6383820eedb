"""Merging several rankings into one."""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from typing import TypeVar

T = TypeVar("T", bound=Hashable)

# Reciprocal rank fusion's usual constant: agreement counts for more than one first place.
_DAMPING = 60


def fuse(rankings: Iterable[Iterable[T]]) -> list[T]:
    """Merge rankings by reciprocal rank fusion, best first. A tie goes to the earlier ranking."""
    scores: dict[T, float] = defaultdict(float)
    for ranking in rankings:
        for rank, item in enumerate(dict.fromkeys(ranking), 1):
            scores[item] += 1 / (_DAMPING + rank)
    return sorted(scores, key=lambda item: -scores[item])
