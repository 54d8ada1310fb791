"""Picks the claims and tracks that are worth a record. A camera repeats itself thirty times a second."""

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
    """The value last reported for a fact, and the times that decide when to report it again."""

    value: bool
    due: float
    """When it is next to be reported."""
    claimed_at: float
    """When a frame last claimed it."""


class ReportThrottle:
    """A rate limiter for one camera's claims and tracks, which lets changes through at once."""

    def __init__(self) -> None:
        self._reports: dict[Fact, LastReport] = {}
        self._tracks: dict[str, Track] = {}
        self._places: dict[str, tuple[float, str]] = {}
        self._tracks_due = float("-inf")

    def due(self, time: float, claims: Iterable[RelationClaim]) -> list[RelationClaim]:
        """Return those of a frame's claims that are due to be reported.

        A new claim is due at once, again as soon as the evidence gate would accept it, and from then on every
        `REPEAT_SECONDS`.
        """
        claims_due = []
        for claim in claims:
            if claim.value and claim.fact[0] == "at":
                self._note_place(time, claim.fact)
            report = self._reports.get(claim.fact)
            if report is None or report.value != claim.value or time - report.claimed_at > GRACE_SECONDS:
                report = LastReport(claim.value, time + CONFIRM_SECONDS, time)
                claims_due.append(claim)
            elif time >= report.due:
                report = report._replace(due=time + REPEAT_SECONDS)
                claims_due.append(claim)
            self._reports[claim.fact] = report._replace(claimed_at=time)
        return claims_due

    def tracks(self, time: float, objects: Mapping[str, TrackedObject]) -> tuple[Track, ...]:
        """Return all of a frame's tracks if they are due to be reported, and otherwise none.

        They are due at once if one has changed its state or place, and now and then if one has moved.
        """
        tracks = {name: self._track(time, tracked) for name, tracked in objects.items()}
        pairs = [(self._tracks.get(name), track) for name, track in tracks.items()]
        changed = any(not old or _summary(old) != _summary(new) for old, new in pairs)
        if not (changed or (time >= self._tracks_due and any(_has_moved(*pair) for pair in pairs))):
            return ()
        self._tracks, self._tracks_due = tracks, time + CONFIRM_SECONDS
        return tuple(tracks.values())

    def _note_place(self, time: float, fact: Fact) -> None:
        """Remember the place of an `at` fact, and forget the report of the target's previous place."""
        _, name, place = fact
        if (old := self._places.get(name)) and old[1] != place:
            self._reports.pop(("at", name, old[1]), None)  # If it goes back, that is reported at once.
        self._places[name] = time, place

    def _track(self, time: float, tracked: TrackedObject) -> Track:
        """Return a target's track for this frame. It keeps its last box through a brief occlusion."""
        name, old = tracked.target.name, self._tracks.get(tracked.target.name)
        box = [round(edge, 1) for edge in tracked.box] if tracked.box else None
        if not box and old and tracked.state == "seen":
            box = old.box
        placed_at, last_place = self._places.get(name, (None, None))
        place = last_place if placed_at == time else None
        return Track(name, tracked.state, tracked.confidence, box, place, tracked.reason)


def _summary(track: Track) -> tuple[str, str | None, str | None]:
    """Return the parts of a track whose change is reported at once."""
    return track.state, track.place, track.reason


def _has_moved(old: Track | None, new: Track) -> bool:
    """Return whether a track has gained a box, or has moved by more than a tenth of its width."""
    if not (old and old.box and new.box):
        return bool(new.box)
    return dist(Rect(*old.box).centre, (box := Rect(*new.box)).centre) > 0.1 * box.width
