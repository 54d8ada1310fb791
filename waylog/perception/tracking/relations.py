"""What one frame's tracked boxes say of holds and places. A thing that is out of sight says nothing."""

from collections.abc import Callable, Iterator, Mapping
from itertools import pairwise
from typing import NamedTuple

from waylog.perception.tracking.boxes import Rect
from waylog.perception.tracking.tracker import TrackedObject
from waylog.schemas.task_events import Fact
from waylog.schemas.watches import Watch

TRUE_THRESHOLD, FALSE_THRESHOLD = 0.6, 0.2
"""Between these degrees of agreement, a frame says neither."""

Agreements = dict[Fact, tuple[float, float, float]]
"""For each fact: how well the boxes agree with it, and the identity and the area of its holder or place."""
DepthSeparationTest = Callable[[Rect, Rect], bool]
"""Whether depth shows the things in two boxes to be too far apart to touch."""


class RelationClaim(NamedTuple):
    fact: Fact
    value: bool
    confidence: float


def placement_claims(
    watch: Watch, things: Mapping[str, TrackedObject], apart: DepthSeparationTest
) -> Iterator[RelationClaim]:
    """Of things at rest, since one that is carried past a bowl is not in it."""
    resting = [(each, each.box) for each in things.values() if each.box and each.at_rest]
    for thing, box in resting:
        name, agreements = thing.target.name, Agreements()
        for holder, around in resting:
            if (hold := holder.target.holds) in ("inside", "on") and box.area < 0.8 * around.area:
                agreement = box.fraction_inside(around) if hold == "inside" else _support_overlap(box, around)
                agreement = 0.0 if agreement > FALSE_THRESHOLD and apart(box, around) else agreement
                agreements[hold, name, holder.target.name] = agreement, holder.confidence, around.area
        holds = list(_claims(agreements, thing.confidence))
        yield from holds
        # A thing in a holder takes its place from the holder.
        if not any(claim.value for claim in holds):
            regions = ((each.name, Rect(*each.box)) for each in watch.regions)
            places: Agreements = {
                ("at", name, place): (_bottom_strip(box).fraction_inside(at), 1.0, at.area)
                for place, at in regions
            }
            yield from _claims(places, thing.confidence)


def row_claims(watch: Watch, things: Mapping[str, TrackedObject]) -> Iterator[RelationClaim]:
    """A cover's place in the row needs them all in sight, but it need not be known which the others are."""
    covers = [things[name] for name in watch.covers]
    ordered = sorted((each.seen_at.centre, n) for n, each in enumerate(covers) if each.seen_at)
    if watch.row and len(ordered) == len(covers):
        gaps = [right[0][0] - left[0][0] for left, right in pairwise(ordered)]
        for rank, (place, (_, n)) in enumerate(zip(watch.row, ordered, strict=True)):
            box = covers[n].box
            if box and all(gap > 0.4 * box.width for gap in gaps[max(0, rank - 1) : rank + 1]):
                yield RelationClaim(("at", covers[n].target.name, place), True, covers[n].confidence)


def _claims(agreements: Agreements, identity: float) -> Iterator[RelationClaim]:
    """Of several holders or places that agree, the smallest wins."""
    held = min(
        (f for f in agreements if agreements[f][0] > TRUE_THRESHOLD),
        key=lambda f: agreements[f][2],
        default=None,
    )
    for fact, (agreement, holder, _) in agreements.items():
        if fact == held:
            yield RelationClaim(fact, True, min(identity, holder, agreement))
        elif agreement < FALSE_THRESHOLD:
            yield RelationClaim(fact, False, min(identity, holder, 1 - agreement))


def _bottom_strip(box: Rect) -> Rect:
    return Rect(box.left, box.bottom - 0.2 * box.height, box.right, box.bottom)


def _support_overlap(box: Rect, surface: Rect) -> float:
    """From the side, a thing on a surface only touches its upper edge."""
    return _bottom_strip(box).fraction_inside(surface._replace(top=surface.top - 0.35 * box.height))
