"""Scores `find` in a mapped room: for things that are there, and for things that are not."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from waylog.api.memory import Memory
from waylog.errors import UnavailableError
from waylog.evaluation.maps.scoring import distance_to
from waylog.evaluation.maps.truth import Search
from waylog.queries.find import FoundObject, ObjectResults


class Outcome(NamedTuple):
    """How one search came out."""

    search: Search
    first: FoundObject | None
    is_sure: bool
    """Whether the first result is under `objects`."""

    @classmethod
    def of(cls, search: Search, results: ObjectResults) -> "Outcome":
        return cls(search, next(iter([*results.objects, *results.similar]), None), bool(results.objects))

    @property
    def is_right(self) -> bool:
        """Whether the first result is at an answer or, for an absent thing, whether none is sure."""
        if not (answers := self.search.answers):
            return not self.is_sure
        return any(self.first and distance_to(self.first, thing) <= thing.reach for thing in answers)


def search_by_text(memory: Memory, searches: Sequence[Search]) -> list[Outcome]:
    """Run each search. Raises `UnavailableError` rather than score labels in place of appearance."""
    outcomes = []
    for search in searches:
        if (results := memory.find(search.text)).left_out:
            raise UnavailableError(results.left_out)
        outcomes.append(Outcome.of(search, results))
    return outcomes


def search_summary(outcomes: Sequence[Outcome]) -> dict[str, int]:
    """Return the counts of some searches by how they came out."""
    return {
        "total": len(outcomes),
        "right": sum(outcome.is_right for outcome in outcomes),
        "sure_right": sum(outcome.is_sure and outcome.is_right for outcome in outcomes),
        "sure_wrong": sum(outcome.is_sure and not outcome.is_right for outcome in outcomes),
    }


def outcome_report(outcome: Outcome) -> dict[str, Any]:
    """Return what was searched for, whether that came out right and sure, and the first result."""
    first = outcome.first
    return {
        "text": outcome.search.text,
        "right": outcome.is_right,
        "sure": outcome.is_sure,
        "first": first and {"label": first.label, "position": first.position, "score": first.score},
    }
