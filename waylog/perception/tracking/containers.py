"""Infers that a target is inside a container, if it sinks out of sight in it."""

from collections.abc import Iterator, Mapping

from waylog.perception.tracking.relations import TRUE_THRESHOLD, RelationClaim
from waylog.perception.tracking.silhouette import Polygon, share_inside
from waylog.perception.tracking.support import foot_of
from waylog.perception.tracking.tracker import TrackedObject

SUNK_SECONDS = 1.5
"""How long a target must stay out of sight. An arm that carries it on shows it again sooner."""
CLEAR_SHARE = 0.85
"""A container is clear of the arm once this share of its outline is in sight."""
CONFIDENCE = 0.8


class ContainerTracker:
    """A tracker of the targets that were last seen in a container's opening.

    One that passes behind a container is last seen beside its outline, and not within it.
    """

    def __init__(self) -> None:
        self._last_feet: dict[str, tuple[float, Polygon]] = {}
        """For each target that has been moved, when and where its foot was last seen."""

    def claims(self, time: float, objects: Mapping[str, TrackedObject]) -> Iterator[RelationClaim]:
        """Yield a claim for each hidden target whose container is clear, and still where it vanished."""
        for name, tracked in objects.items():
            if tracked.silhouette and tracked.silhouette.has_moved:
                self._last_feet[name] = time, foot_of(tracked.silhouette.visible)
            elif tracked.state == "hidden" and name in self._last_feet:
                since, foot = self._last_feet[name]
                around = [holder for holder in objects.values() if _is_clear_container_at(holder, foot)]
                if len(around) == 1 and time - since >= SUNK_SECONDS:
                    yield RelationClaim(("inside", name, around[0].target.name), True, CONFIDENCE)


def _is_clear_container_at(holder: TrackedObject, foot: Polygon) -> bool:
    shape = holder.silhouette
    if not (shape and holder.box and holder.at_rest and holder.target.holds == "inside"):
        return False
    return shape.visible_share > CLEAR_SHARE and share_inside(foot, shape.whole) > TRUE_THRESHOLD
