"""Infers that a target is under a cover, if it vanishes as that cover comes down on it."""

from collections.abc import Iterator, Mapping

from waylog.perception.tracking.boxes import Rect
from waylog.perception.tracking.relations import RelationClaim
from waylog.perception.tracking.tracker import GRACE_SECONDS, TrackedObject
from waylog.schemas.task_events import FOUND


class CoverTracker:
    """A tracker of which cover, such as a cup, each hidden target is under."""

    def __init__(self, cover_of: Mapping[str, str]) -> None:
        self._cover_of = dict(cover_of)
        self._last_seen: dict[str, tuple[float, Rect]] = {}
        """For each target, when and where it was last seen."""
        self._witnessed: set[str] = set()
        """The targets that were seen to go under their covers."""

    def claims(self, time: float, objects: Mapping[str, TrackedObject]) -> Iterator[RelationClaim]:
        """Yield what one frame shows of the `found` and `covered_by` facts of each target."""
        covers = {name: cover for name, cover in objects.items() if cover.target.holds == "covered_by"}
        for name, tracked in objects.items():
            if name in covers or not covers:
                continue
            if tracked.box:
                self._last_seen[name] = time, tracked.box
                self._witnessed.discard(name)
                yield RelationClaim((FOUND, name), True, tracked.confidence)
                if cover := self._cover_of.get(name):
                    yield RelationClaim(("covered_by", name, cover), False, tracked.confidence)
            elif name in self._last_seen and not tracked.seen_at:
                yield from self._claims_for_vanished(time, tracked, covers)

    def _claims_for_vanished(
        self, time: float, tracked: TrackedObject, covers: Mapping[str, TrackedObject]
    ) -> Iterator[RelationClaim]:
        """Yield the claims that a target is under the one cover that came down as it vanished.

        They last only while the cover stays where the target was. Another cover that comes there later proves
        nothing.
        """
        name = tracked.target.name
        since, last_box = self._last_seen[name]
        over = [key for key, cover in covers.items() if cover.box and _is_over(cover.box, last_box)]
        if name not in self._witnessed and len(over) == 1 and time - since <= GRACE_SECONDS:
            self._cover_of[name] = over[0]
            self._witnessed.add(name)
        if name in self._witnessed:
            cover = covers[self._cover_of[name]]
            if cover.target.name in over and cover.at_rest:
                confidence = min(cover.confidence, tracked.confidence)
                yield RelationClaim(("covered_by", name, cover.target.name), True, confidence)
                yield RelationClaim((FOUND, name), False, confidence)
            elif cover.box and last_box.fraction_inside(cover.box) < 0.5:
                del self._last_seen[name]


def _is_over(cover: Rect, box: Rect) -> bool:
    """Return whether a cover stands over a box. One much lower in the picture is only in front of it."""
    return box.fraction_inside(cover) > 0.7 and cover.bottom - box.bottom < 0.25 * cover.height
