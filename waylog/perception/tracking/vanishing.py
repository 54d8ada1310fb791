"""Infers what became of a target that vanished at a holder: it sank into it, or it has gone from it."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from waylog.perception.tracking.relations import TRUE_THRESHOLD, RelationClaim
from waylog.perception.tracking.silhouette import Silhouette, share_inside
from waylog.perception.tracking.support import foot_of, outline_of
from waylog.perception.tracking.tracker import TrackedObject

HIDDEN_SECONDS = 1.5
"""How long a target must stay out of sight. An arm that carries it on shows it again sooner."""
CLEAR_SHARE = 0.85
"""A holder, or a spot on it, is clear of the arm once this share of it is in sight."""
CONFIDENCE = 0.8


class LastSighting(NamedTuple):
    """When a target was last seen, its shape then, and the holders in whose outlines it stood."""

    time: float
    shape: Silhouette
    holders: list[str]


class VanishingTracker:
    """A tracker of the targets that were last seen in a holder's outline.

    One that passes behind a holder is last seen beside its outline, and not within it.
    """

    def __init__(self) -> None:
        self._last: dict[str, LastSighting] = {}

    def claims(self, time: float, objects: Mapping[str, TrackedObject]) -> Iterator[RelationClaim]:
        """Yield a claim for each such target that stays hidden once its holder is clear."""
        for name, tracked in objects.items():
            if shape := tracked.silhouette:
                holders = [key for key, other in objects.items() if key != name and _stands_in(shape, other)]
                self._last[name] = LastSighting(time, shape, holders)
            elif (
                (last := self._last.get(name))
                and tracked.state == "hidden"
                and time - last.time >= HIDDEN_SECONDS
            ):
                yield from _claims(name, last.shape, [objects[holder] for holder in last.holders])


def _claims(name: str, last: Silhouette, holders: list[TrackedObject]) -> Iterator[RelationClaim]:
    """Claim that a target is in the one container that it was moved into, or not on a bare surface."""
    containers = [holder for holder in holders if holder.target.holds == "inside"]
    for holder in holders:
        shape = holder.silhouette
        if not (shape and holder.at_rest and shape.visible_share > CLEAR_SHARE):
            continue
        if len(containers) == 1 and holder is containers[0] and last.has_moved:
            yield RelationClaim(("inside", name, holder.target.name), True, CONFIDENCE)
        elif not containers and shape.mask[last.mask].mean() > CLEAR_SHARE:
            yield RelationClaim(("on", name, holder.target.name), False, CONFIDENCE)


def _stands_in(shape: Silhouette, holder: TrackedObject) -> bool:
    if holder.target.holds not in ("inside", "on") or not holder.box:
        return False
    return share_inside(foot_of(shape.visible), outline_of(holder)) > TRUE_THRESHOLD
