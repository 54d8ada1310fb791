"""A thing that vanishes as a cover comes down on it is under that cover."""

from collections.abc import Iterator, Mapping

from waylog.perception.tracking.boxes import Rect
from waylog.perception.tracking.relations import RelationClaim
from waylog.perception.tracking.tracker import GRACE_SECONDS, TrackedObject
from waylog.schemas.task_events import FOUND


class CoverTracker:
    def __init__(self, known: Mapping[str, str]) -> None:
        self._cover_of = dict(known)
        self._last: dict[str, tuple[float, Rect]] = {}
        self._witnessed: set[str] = set()

    def claims(self, time: float, things: Mapping[str, TrackedObject]) -> Iterator[RelationClaim]:
        covers = {name: each for name, each in things.items() if each.target.holds == "covered_by"}
        for name, thing in things.items():
            if name in covers or not covers:
                continue
            if thing.box:
                self._last[name] = time, thing.box
                self._witnessed.discard(name)
                yield RelationClaim((FOUND, name), True, thing.confidence)
                if cover := self._cover_of.get(name):
                    yield RelationClaim(("covered_by", name, cover), False, thing.confidence)
            elif name in self._last and not thing.seen_at:
                yield from self._vanished(time, thing, covers)

    def _vanished(
        self, time: float, thing: TrackedObject, covers: Mapping[str, TrackedObject]
    ) -> Iterator[RelationClaim]:
        """Only while the cover stays where the thing was. Another that comes there later proves nothing."""
        name = thing.target.name
        since, spot = self._last[name]
        over = [cover for cover, each in covers.items() if each.box and _is_over(each.box, spot)]
        if name not in self._witnessed and len(over) == 1 and time - since <= GRACE_SECONDS:
            self._cover_of[name] = over[0]
            self._witnessed.add(name)
        if name in self._witnessed:
            cover = covers[self._cover_of[name]]
            if cover.target.name in over and cover.at_rest:
                confidence = min(cover.confidence, thing.confidence)
                yield RelationClaim(("covered_by", name, cover.target.name), True, confidence)
                yield RelationClaim((FOUND, name), False, confidence)
            elif cover.box and spot.fraction_inside(cover.box) < 0.5:
                del self._last[name]


def _is_over(cover: Rect, thing: Rect) -> bool:
    """A cover that stands much lower in the picture is only in front."""
    return thing.fraction_inside(cover) > 0.7 and cover.bottom - thing.bottom < 0.25 * cover.height
