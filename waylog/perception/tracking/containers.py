"""Infers that a target is inside a container, if it sinks out of sight in it."""

from collections.abc import Iterator, Mapping

from waylog.perception.tracking.relations import TRUE_THRESHOLD, RelationClaim
from waylog.perception.tracking.silhouette import Polygon, share_inside
from waylog.perception.tracking.support import foot_of, outline_of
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
        self._last_in: dict[str, tuple[float, str]] = {}
        """For each target that was moved into a container's outline, when it was last seen, and in which."""

    def claims(self, time: float, objects: Mapping[str, TrackedObject]) -> Iterator[RelationClaim]:
        """Yield a claim for each such target that stays hidden once its container is clear."""
        for name, tracked in objects.items():
            if shape := tracked.silhouette:
                self._last_in.pop(name, None)
                foot, others = foot_of(shape.visible), (each for each in objects if each != name)
                around = [other for other in others if _is_container_at(objects[other], foot)]
                if shape.has_moved and len(around) == 1:
                    self._last_in[name] = time, around[0]
            elif tracked.state == "hidden" and name in self._last_in:
                since, container = self._last_in[name]
                if time - since >= SUNK_SECONDS and _is_clear(objects[container]):
                    yield RelationClaim(("inside", name, container), True, CONFIDENCE)


def _is_container_at(holder: TrackedObject, foot: Polygon) -> bool:
    is_container = holder.target.holds == "inside"
    return bool(is_container and holder.box and share_inside(foot, outline_of(holder)) > TRUE_THRESHOLD)


def _is_clear(holder: TrackedObject) -> bool:
    return bool(holder.at_rest and holder.silhouette and holder.silhouette.visible_share > CLEAR_SHARE)
