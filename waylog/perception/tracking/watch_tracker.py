"""Tracks one camera under one watch: frames go in, and relation and track events come out."""

import logging
from collections.abc import Iterator, Sequence
from functools import partial
from math import inf

from waylog.models.verifier import RelationVerifier
from waylog.perception.pictures import decode_colour, image_size
from waylog.perception.tracking import relations
from waylog.perception.tracking.colours import TrackingImage
from waylog.perception.tracking.covers import CoverTracker
from waylog.perception.tracking.depth import DepthRelations, read_depth
from waylog.perception.tracking.relations import RelationClaim
from waylog.perception.tracking.standing import StandingContainers
from waylog.perception.tracking.throttle import ReportThrottle
from waylog.perception.tracking.tracker import LoadModel, TrackedObject, Tracker
from waylog.perception.tracking.vanishing import VanishingTracker
from waylog.schemas.events import Event, Label
from waylog.schemas.frames import FrameCaptured
from waylog.schemas.identity import short_hash
from waylog.schemas.task_events import EvidenceSource, Fact, RelationObserved
from waylog.schemas.watches import Track, TracksSeen, Watched

RESTARTED_REASON = "the perceiver missed frames of its camera, as after a restart"
RESIZED_REASON = "the camera's frames are {} by {} pixels, and were {} by {} when the watch began"

logger = logging.getLogger(__name__)


class WatchTracker:
    """The tracking of one watch, which turns its camera's frames into relation and track events.

    It is made at the first frame that this process gets. If that is not the watch's first, every target is
    lost.
    """

    def __init__(self, watched: Watched, verifier: RelationVerifier | None, load_model: LoadModel) -> None:
        self.id, self._watch, self._verifier = watched.id, watched.watch, verifier
        self._tracker = Tracker(self._watch.things, load_model) if watched.begins else None
        self._given_covers = {target.name: target.under for target in self._watch.things if target.under}
        self._covers, self._throttle = CoverTracker(self._given_covers), ReportThrottle()
        self._vanishing = VanishingTracker()
        self._verified: set[Fact] = set()
        self._depth, self._standing = DepthRelations(), StandingContainers(self._watch.things)
        self._time = -inf
        self._size: tuple[int, int] | None = None
        """That of the first frame, in whose pixels the watch's boxes and all tracks are."""

    def track(self, frame: FrameCaptured, labels: Sequence[Label]) -> Iterator[Event]:
        """Track the targets into the next frame, and yield the relation and track events that are due."""
        for name, cover in self._given_covers.items() if frame.watched and frame.watched.begins else ():
            yield _relation_event(frame, RelationClaim(("covered_by", name, cover), True, 1.0), "operator")
        if frame.time <= self._time:
            # The frame is delivered again, so what was reported of it may never have arrived.
            self._throttle = ReportThrottle()
            return
        self._time = frame.time
        size = image_size(frame.image)
        self._size = self._size or size
        if self._tracker is None or size != self._size:
            reason = RESIZED_REASON.format(*size, *self._size) if self._tracker else RESTARTED_REASON
            lost = (TrackedObject(target, "lost", reason=reason) for target in self._watch.things)
            objects = {tracked.target.name: tracked for tracked in lost}
        else:
            image = TrackingImage(frame.image, read_depth(frame))
            standing = self._standing.follow(image, frame.time, self._tracker.start)
            self._depth.see(image.depth, self._standing.containers)
            objects = self._tracker.follow(image, frame.time, labels, standing)
        claims = [
            *relations.placement_claims(
                self._watch, objects, partial(self._depth.agreement, objects.values())
            ),
            *relations.row_claims(self._watch, objects),
            *self._covers.claims(frame.time, objects),
            *self._vanishing.claims(frame.time, objects),
        ]
        due = self._throttle.due(frame.time, claims)
        if tracks := self._throttle.tracks(frame.time, objects):
            self._warn_of_losses(frame, tracks)
            event_id = short_hash(frame.id, self.id, tracks)
            yield TracksSeen(self.id, frame.camera, tracks, time=frame.time, robot=frame.robot, id=event_id)
        for claim in due:
            yield _relation_event(frame, self._verify(frame, claim), "vision")

    def _warn_of_losses(self, frame: FrameCaptured, tracks: Sequence[Track]) -> None:
        """Log why each target cannot be followed at all, if this is the watch's first frame."""
        for track in tracks if frame.watched and frame.watched.begins else ():
            if track.reason:
                logger.warning("%s cannot be tracked in %s: %s.", track.name, frame.camera, track.reason)

    def _verify(self, frame: FrameCaptured, claim: RelationClaim) -> RelationClaim:
        """Return a claim, with no confidence if the verifier denies that it is `inside` or `on`.

        A denied claim still goes to the evidence gate, so that its refusal shows.
        """
        if not claim.value:
            self._verified.discard(claim.fact)
        elif self._verifier and claim.fact[0] in ("inside", "on") and claim.fact not in self._verified:
            relation, entity, holder = claim.fact
            if not self._verifier(decode_colour(frame.image), entity, relation, holder):
                return claim._replace(confidence=0.0)
            self._verified.add(claim.fact)
        return claim


def _relation_event(frame: FrameCaptured, claim: RelationClaim, source: EvidenceSource) -> RelationObserved:
    """Return a claim as a relation event, with an id that a rerun of the frame repeats."""
    fact, value, confidence = claim
    event_id = short_hash(frame.id, fact, value, source)
    return RelationObserved(
        fact,
        source,
        value,
        round(confidence, 3),
        frame.id,
        careful=source == "vision",
        camera=frame.camera,
        time=frame.time,
        robot=frame.robot,
        id=event_id,
    )
