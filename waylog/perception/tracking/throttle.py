"""Which of a frame's claims and tracks are worth a record. A camera repeats itself thirty times a second."""

from collections.abc import Iterable, Mapping
from math import dist
from typing import NamedTuple

from waylog.perception.tracking.boxes import Rect
from waylog.perception.tracking.relations import RelationClaim
from waylog.perception.tracking.tracker import GRACE_SECONDS, TrackedObject
from waylog.schemas.task_events import Fact
from waylog.schemas.watches import Track

CONFIRM_SECONDS, REPEAT_SECONDS = 0.251, 2.0


class LastReport(NamedTuple):
    value: bool
    due: float
    held: float
    """When it last held."""


class ReportThrottle:
    def __init__(self) -> None:
        self._said: dict[Fact, LastReport] = {}
        self._tracks: dict[str, Track] = {}
        self._places: dict[str, tuple[float, str]] = {}
        self._tracks_due = float("-inf")

    def due(self, time: float, claims: Iterable[RelationClaim]) -> list[RelationClaim]:
        """A new claim at once, again as soon as the gate would take it, and from then on now and then."""
        due = []
        for claim in claims:
            if claim.value and claim.fact[0] == "at":
                self._note_place(time, claim.fact)
            said = self._said.get(claim.fact)
            if said is None or said.value != claim.value or time - said.held > GRACE_SECONDS:
                said = LastReport(claim.value, time + CONFIRM_SECONDS, time)
                due.append(claim)
            elif time >= said.due:
                said = said._replace(due=time + REPEAT_SECONDS)
                due.append(claim)
            self._said[claim.fact] = said._replace(held=time)
        return due

    def tracks(self, time: float, things: Mapping[str, TrackedObject]) -> tuple[Track, ...]:
        """All of them if one has changed its state or place, or now and then if one has moved. Else none."""
        tracks = {name: self._track(time, each) for name, each in things.items()}
        pairs = [(self._tracks.get(name), track) for name, track in tracks.items()]
        changed = any(not old or (old.state, old.place) != (new.state, new.place) for old, new in pairs)
        if not (changed or (time >= self._tracks_due and any(_has_moved(*pair) for pair in pairs))):
            return ()
        self._tracks, self._tracks_due = tracks, time + CONFIRM_SECONDS
        return tuple(tracks.values())

    def _note_place(self, time: float, fact: Fact) -> None:
        _, name, place = fact
        if (old := self._places.get(name)) and old[1] != place:
            self._said.pop(("at", name, old[1]), None)  # If it goes back, that is news.
        self._places[name] = time, place

    def _track(self, time: float, thing: TrackedObject) -> Track:
        name, old = thing.target.name, self._tracks.get(thing.target.name)
        box = [round(each, 1) for each in thing.box] if thing.box else None
        if not box and old and thing.state == "seen":
            box = old.box
        placed, place = self._places.get(name, (None, None))
        return Track(
            name, thing.state, thing.confidence, box, place if placed == time else None, thing.reason
        )


def _has_moved(old: Track | None, new: Track) -> bool:
    if not (old and old.box and new.box):
        return bool(new.box)
    return dist(Rect(*old.box).centre, (box := Rect(*new.box)).centre) > 0.1 * box.width
