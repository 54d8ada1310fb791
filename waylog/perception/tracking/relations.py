"""Derives `inside`, `on` and `at` facts from one frame's tracked boxes. A hidden target gives none."""

from collections.abc import Callable, Iterator, Mapping
from itertools import pairwise
from typing import NamedTuple

from waylog.perception.tracking.boxes import Rect
from waylog.perception.tracking.support import bottom_strip, picture_agreement
from waylog.perception.tracking.tracker import TrackedObject
from waylog.schemas.task_events import Fact
from waylog.schemas.watches import Watch

TRUE_THRESHOLD, FALSE_THRESHOLD = 0.6, 0.2
"""Between these degrees of agreement, a frame says neither."""

DepthAgreement = Callable[[TrackedObject, TrackedObject], float | None]
"""How well depth agrees that a target is in or on a holder, or None if it cannot say."""


class Agreement(NamedTuple):
    """How well the boxes support one fact, with the identity confidence and area of its holder or place."""

    degree: float
    confidence: float
    area: float


class RelationClaim(NamedTuple):
    """One frame's evidence that a fact is true or false, with its confidence."""

    fact: Fact
    value: bool
    confidence: float


def placement_claims(
    watch: Watch, objects: Mapping[str, TrackedObject], by_depth: DepthAgreement
) -> Iterator[RelationClaim]:
    """Yield claims about which holder each target is in or on, or else which place it is at.

    Only targets at rest count, since one that is carried past a bowl is not in it. Nor is one that
    the arm still holds.
    """
    resting = [(tracked, tracked.box) for tracked in objects.values() if tracked.box and tracked.at_rest]
    for tracked, box in resting:
        name, holders = tracked.target.name, dict[Fact, Agreement]()
        for holder, around in resting:
            if (hold := holder.target.holds) not in ("inside", "on") or holder is tracked:
                continue
            # Of two containers, only the smaller can be in the other.
            if tracked.target.holds == hold == "inside" and box.area >= 0.8 * around.area:
                continue
            if (degree := by_depth(tracked, holder)) is None:
                degree = picture_agreement(tracked, holder)
            if degree is not None:
                holders[hold, name, holder.target.name] = Agreement(degree, holder.confidence, around.area)
        claims = list(_claims(holders, tracked.confidence))
        # A target in a holder takes its place from the holder.
        if not any(claim.value for claim in claims):
            foot, places = bottom_strip(box), dict[Fact, Agreement]()
            for region in watch.regions:
                bounds = Rect(*region.box)
                places["at", name, region.name] = Agreement(foot.fraction_inside(bounds), 1.0, bounds.area)
            claims += _claims(places, tracked.confidence)
        is_held = bool(tracked.silhouette and tracked.silhouette.held)
        yield from (claim for claim in claims if not (claim.value and is_held))


def row_claims(watch: Watch, objects: Mapping[str, TrackedObject]) -> Iterator[RelationClaim]:
    """Yield a claim about each cover's place in the watch's row, by their order from the left.

    All the covers must be in sight, but it need not be known which the others are.
    """
    covers = [objects[name] for name in watch.covers]
    ordered = sorted((cover.seen_at.centre, n) for n, cover in enumerate(covers) if cover.seen_at)
    if watch.row and len(ordered) == len(covers):
        gaps = [right[0][0] - left[0][0] for left, right in pairwise(ordered)]
        for rank, (place, (_, n)) in enumerate(zip(watch.row, ordered, strict=True)):
            box = covers[n].box
            if box and all(gap > 0.4 * box.width for gap in gaps[max(0, rank - 1) : rank + 1]):
                yield RelationClaim(("at", covers[n].target.name, place), True, covers[n].confidence)


def _claims(agreements: Mapping[Fact, Agreement], confidence: float) -> Iterator[RelationClaim]:
    """Claim the smallest holder or place that the boxes support, and deny those that they contradict."""
    supported = (fact for fact in agreements if agreements[fact].degree > TRUE_THRESHOLD)
    smallest = min(supported, key=lambda fact: agreements[fact].area, default=None)
    for fact, (degree, holder_confidence, _) in agreements.items():
        if fact == smallest:
            yield RelationClaim(fact, True, min(confidence, holder_confidence, degree))
        elif degree < FALSE_THRESHOLD:
            yield RelationClaim(fact, False, min(confidence, holder_confidence, 1 - degree))
