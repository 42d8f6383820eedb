"""What the two databases' searches have in common."""

from collections.abc import Mapping
from typing import Literal, get_args

Kind = Literal["fact", "wiki", "knowledge", "message"]
KINDS: tuple[Kind, ...] = get_args(Kind)

PREFIX = "search_"  # Of the tables that are made from `passages`, and need no backup.
# Scoring is what takes time, so a search scores at most this many passages.
MAX_SCORED = 4000
TITLE_WEIGHT = 4.0


def attempts(counts: Mapping[str, int]) -> list[list[list[str]]]:
    """Plan the searches to try in turn, given how many passages have each term.

    A search is a list of groups, and a passage must have a term from every group. Where too much
    matches, rare terms pick the candidates first, so that common ones cannot bury them.
    """
    terms = sorted(filter(counts.get, counts), key=counts.__getitem__)
    sizes = [counts[term] for term in terms]
    if sum(sizes) <= MAX_SCORED or len(terms) == 1:
        return [[terms]] if terms else []
    rare = [term for at, term in enumerate(terms, 1) if sum(sizes[:at]) <= MAX_SCORED]
    return [[rare, terms] if rare else [[term] for term in terms], [terms]]
