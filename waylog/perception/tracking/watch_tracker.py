"""One camera under one watch: its frames in, and its relations and tracks out."""

from collections.abc import Iterator, Sequence
from functools import cache
from math import dist, inf

from msgspec.structs import replace

from waylog.models.verifier import RelationVerifier
from waylog.perception.decoded_frame import DecodedFrame
from waylog.perception.pictures import decode_colour
from waylog.perception.tracking import relations
from waylog.perception.tracking.boxes import Rect
from waylog.perception.tracking.colours import TrackingImage
from waylog.perception.tracking.covers import CoverTracker
from waylog.perception.tracking.relations import DepthSeparationTest, RelationClaim
from waylog.perception.tracking.throttle import ReportThrottle
from waylog.perception.tracking.tracker import TrackedObject, Tracker
from waylog.schemas.events import Event, Label
from waylog.schemas.frames import Detection, FrameCaptured
from waylog.schemas.identity import short_hash
from waylog.schemas.task_events import EvidenceSource, Fact, RelationObserved
from waylog.schemas.watches import Track, TracksSeen, Watched

RESTARTED_REASON = "the perceiver missed frames of its camera, as after a restart"
IDENTITY_POSE = [0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 1.0]


class WatchTracker:
    """Made from the first frame that this process gets, which need not be the watch's first."""

    def __init__(self, watched: Watched, verifier: RelationVerifier | None) -> None:
        self.id, self._watch, self._verifier = watched.id, watched.watch, verifier
        self._tracker = Tracker(self._watch.things) if watched.begins else None
        self._given = {each.name: each.under for each in self._watch.things if each.under}
        self._coverings, self._reporting = CoverTracker(self._given), ReportThrottle()
        self._verified: set[Fact] = set()
        self._time = -inf

    def see(self, frame: FrameCaptured, labels: Sequence[Label]) -> Iterator[Event]:
        for name, cover in self._given.items() if frame.watched and frame.watched.begins else ():
            yield _relation(frame, RelationClaim(("covered_by", name, cover), True, 1.0), "operator")
        if frame.time <= self._time:
            self._reporting = (
                ReportThrottle()
            )  # It comes again, so what was said of it may never have arrived.
            return
        self._time = frame.time
        if self._tracker is None:
            things = {t.name: TrackedObject(t, "lost", reason=RESTARTED_REASON) for t in self._watch.things}
        else:
            things = self._tracker.follow(TrackingImage(frame.image), frame.time, labels)
        claims = [
            *relations.placement_claims(self._watch, things, _depth_test(frame)),
            *relations.row_claims(self._watch, things),
            *self._coverings.claims(frame.time, things),
        ]
        due = self._reporting.due(frame.time, claims)
        if tracks := self._reporting.tracks(frame.time, things):
            yield self._tracks(frame, tracks)
        for claim in due:
            yield _relation(frame, self._checked(frame, claim, things), "vision")

    def _tracks(self, frame: FrameCaptured, tracks: tuple[Track, ...]) -> TracksSeen:
        name = short_hash(frame.id, self.id, tracks)
        return TracksSeen(self.id, frame.camera, tracks, time=frame.time, robot=frame.robot, id=name)

    def _checked(
        self, frame: FrameCaptured, claim: RelationClaim, things: dict[str, TrackedObject]
    ) -> RelationClaim:
        """A hold that the model denies goes to the gate with no confidence, so that its refusal shows."""
        if not claim.value:
            self._verified.discard(claim.fact)
        elif self._verifier and claim.fact[0] in ("inside", "on") and claim.fact not in self._verified:
            thing, holder = (things[name].target for name in claim.fact[1:])
            if not self._verifier(decode_colour(frame.image), thing.name, claim.fact[0], holder.name):
                return claim._replace(confidence=0.0)
            self._verified.add(claim.fact)
        return claim


def _relation(frame: FrameCaptured, claim: RelationClaim, source: EvidenceSource) -> RelationObserved:
    fact, value, confidence = claim
    name = short_hash(frame.id, fact, value, source)
    return RelationObserved(
        fact, source, value, round(confidence, 3), frame.id, time=frame.time, robot=frame.robot, id=name
    )


def _depth_test(frame: FrameCaptured) -> DepthSeparationTest:
    @cache
    def sight() -> DecodedFrame:
        """Only the distance between two things matters, so the camera can be the origin."""
        return DecodedFrame(replace(frame, camera_pose=IDENTITY_POSE))

    def apart(thing: Rect, holder: Rect) -> bool:
        if not frame.depth:
            return False
        a, b = (sight().label(Detection("thing", box=list(box))) for box in (thing, holder))
        return bool(
            a.position and b.position and dist(a.position, b.position) > (a.size or 0) + (b.size or 0)
        )

    return apart
