"""Pairs a map's objects with the things that are really there, and scores the result."""

import math
from collections.abc import Sequence
from typing import NamedTuple, Protocol

from waylog.evaluation.maps.truth import Thing
from waylog.schemas.records import ObjectState


class Located(Protocol):
    """An object or a detection: a label at a position."""

    @property
    def label(self) -> str: ...

    @property
    def position(self) -> Sequence[float]: ...


class Comparison(NamedTuple):
    """A map's objects and the real things, each sorted by how it came out of the pairing."""

    right: list[ObjectState]
    wrong: list[ObjectState]
    missing: list[ObjectState]
    """Objects that the map believes to be gone. They are neither right nor wrong."""
    found: list[Thing]
    not_found: list[Thing]
    """Required things that got no object."""
    optional: list[Thing]
    """The other things that got none, which cost nothing."""


def pair_nearest_first(objects: Sequence[Located], things: Sequence[Thing]) -> dict[int, int]:
    """Pair objects with things greedily, one to one except for groups, as a map from index to index."""
    candidates = sorted(
        (distance, object_index, thing_index)
        for object_index, state in enumerate(objects)
        for thing_index, thing in enumerate(things)
        if thing.kinds is None or state.label in thing.kinds
        if (distance := distance_to(state, thing)) <= thing.reach
    )
    pairs: dict[int, int] = {}
    taken: set[int] = set()
    for _, object_index, thing_index in candidates:
        if object_index not in pairs and (things[thing_index].group or thing_index not in taken):
            pairs[object_index] = thing_index
            taken.add(thing_index)
    return pairs


def compare(objects: Sequence[ObjectState], things: Sequence[Thing]) -> Comparison:
    """Pair the present objects with the things, and sort both by the outcome."""
    present = [state for state in objects if state.status == "present"]
    pairs = pair_nearest_first(present, things)
    taken = set(pairs.values())
    unpaired = [thing for index, thing in enumerate(things) if index not in taken]
    return Comparison(
        right=[state for index, state in enumerate(present) if index in pairs],
        wrong=[state for index, state in enumerate(present) if index not in pairs],
        missing=[state for state in objects if state.status == "missing"],
        found=[thing for index, thing in enumerate(things) if index in taken],
        not_found=[thing for thing in unpaired if thing.required],
        optional=[thing for thing in unpaired if not thing.required],
    )


def summary(comparisons: Sequence[Comparison]) -> dict[str, float]:
    """Return the counts and scores of some comparisons, pooled. A share of nothing is 1."""
    right = sum(len(comparison.right) for comparison in comparisons)
    objects = right + sum(len(comparison.wrong) for comparison in comparisons)
    found = sum(thing.required for comparison in comparisons for thing in comparison.found)
    required = found + sum(len(comparison.not_found) for comparison in comparisons)
    precision, recall = right / objects if objects else 1.0, found / required if required else 1.0
    return {
        "objects": objects,
        "right": right,
        "required": required,
        "found": found,
        "precision": precision,
        "recall": recall,
        "f1": 2 * precision * recall / (precision + recall) if precision + recall else 0.0,
        "missing": sum(len(comparison.missing) for comparison in comparisons),
    }


def true_counts(things: Sequence[Thing]) -> dict[str, int]:
    """Count the chairs, and the things of each required thing's usual kind.

    A kind that a group has is left out, since its number is not known.
    """
    usual = [thing.kinds[0] for thing in things if thing.required and thing.kinds]
    members = {kind: [thing for thing in things if kind in (thing.kinds or ())] for kind in ("chair", *usual)}
    return {kind: len(alike) for kind, alike in members.items() if not any(thing.group for thing in alike)}


def distance_to(state: Located, thing: Thing) -> float:
    """Return the metres from an object to the nearest of a thing's points."""
    return min(math.dist(state.position[: len(point)], point) for point in thing.points)
