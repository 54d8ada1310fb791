"""An object of the graph: a fold of its sightings, and what has been decided about it."""

from collections.abc import Iterable, Sequence
from functools import reduce
from typing import Any

from msgspec.structs import replace

from waylog.projections.map.estimate import PositionEstimate
from waylog.projections.map.existence import (
    MIN_CONFIDENCE,
    UNSCORED_SUPPORT,
    Existence,
    support_of,
    with_vote,
)
from waylog.projections.map.expired import with_expired
from waylog.projections.map.footprints import StoredCrop
from waylog.projections.map.motion import Motion
from waylog.projections.map.rays import rounded
from waylog.projections.map.sightings import Aim, StoredSighting, counted
from waylog.projections.map.spatial_match import range_of
from waylog.schemas.fields import UNNAMED, Value
from waylog.schemas.records import ObjectState, ObjectStatus, Position, Sighting
from waylog.schemas.settings import Settings

LISTED_STATUSES = ("present", "missing")
HIDDEN_CONFIDENCE = 0.25
"""The most confidence of an object that has passed by, or that has no position in a camera with depth."""
SETTLING_SECONDS = 600.0
"""A single sighting that has stood so long without contradiction is established."""
MAX_CROPS = 32
"""The most that an object keeps. The perceiver sends few, so only what moves or is large comes near it."""
REGIONS = ""
"""What the grid files regions under. No label is empty."""


class MissingInterval(Value, frozen=True, array_like=True):
    """A span of ledger time for which an object was missing. It is open while `until` is None."""

    since: float
    """The time of the first empty view, or of the person's report."""
    declared: float
    """The time of the empty view that made the object missing, or of the person's report."""
    by_person: bool
    since_stamp: float
    declared_stamp: float
    """The stamps are the same moments by the robots' own clocks, which is how users give and see times."""
    until: float | None = None
    until_stamp: float | None = None
    sightings: int = 0
    """If a person said so, how many sightings the scope had by then."""
    clocks: tuple[tuple[str, float], ...] = ()
    """If a person said so, what each robot's clock read."""
    displaced_by: str | None = None
    """If appearance showed another object in its place, the id of that sighting."""

    @property
    def identity(self) -> tuple[float, bool, int]:
        """The values that tell it from the object's other missing intervals, whether it is open or closed."""
        return self.since, self.by_person, self.sightings

    def is_followed_by(self, stored: StoredSighting) -> bool:
        """Return whether a sighting is newer than the evidence that the object was missing.

        Against a person's report, each robot is judged by its own clock.
        """
        reported = dict(self.clocks).get(stored.sighting.robot)
        is_later = stored.ledger_time > self.declared if reported is None else stored.sighting.time > reported
        return is_later and stored.number >= self.sightings


class ObjectMove(Value, frozen=True, array_like=True):
    """One move of an object: last seen at `start` at the time `left`, and seen elsewhere at `time`."""

    left: float
    time: float
    start: Position


class LastDetection(Value, frozen=True, array_like=True):
    """The detector that last reported an object, and where the object lay in its field of view."""

    robot: str
    source: str | None
    aim: Aim
    reach: float
    """The most metres from which the object's position was ever measured, or 0."""


class ObjectNode(Value, frozen=True, array_like=True):
    """An object of the map: its public state, the evidence for that, and its moves and missing intervals."""

    number: int
    """Nodes are numbered as they are made, so the lowest is the oldest."""
    state: ObjectState
    estimate: PositionEstimate
    match_label: str | None
    """The label by which sightings find it, or None if they no longer should.

    It is the winner of the votes, or if it was only seen as bare labels, the first of those.
    """
    earliest: float
    """The ledger time of its first sighting."""
    latest: float
    """The ledger time of its last sighting."""
    existence: Existence
    level: float
    """The z of the robot that last saw it, which tells the floor."""
    motion: Motion | None = None
    last_detection: LastDetection | None = None
    missing_intervals: tuple[MissingInterval, ...] = ()
    moves: tuple[ObjectMove, ...] = ()
    merged_into: int | None = None
    """The node that it was merged into."""
    retracted_under: Settings | None = None
    """The settings in force when it was retracted, if not the scope's. They limit what it catches."""
    is_label_fixed: bool = False
    """Whether a person gave or approved its label, which votes then leave alone."""
    is_trusted: bool = False
    """Whether an edit of it is in force or an entity is bound to it, so that it is never doubted."""
    crops: tuple[StoredCrop, ...] = ()
    """Its newest embedded crops."""
    is_region: bool = False
    """Whether all of its sightings are regions."""

    @classmethod
    def from_sighting(cls, number: int, stored: StoredSighting, settings: Settings) -> "ObjectNode":
        """Return a new node that has this one sighting."""
        sighting, time = stored.sighting, stored.ledger_time
        estimate = PositionEstimate.of(sighting)
        existence = Existence().plus(support_of(sighting.score), 0, sighting.is_bare, stored.lacks_depth)
        state = ObjectState(
            id=sighting.id,
            label=sighting.label,
            score=1.0 if sighting.score is None else sighting.score,
            position=sighting.position,
            position_source=sighting.position_source,
            yaw=stored.yaw,
            sightings=1,
            first_seen=sighting.time,
            last_seen=sighting.time,
            viewpoint=sighting.viewpoint,
            confidence=_confidence(existence, 1.0, estimate, settings),
            labels={sighting.label: 1.0},
            extent=sighting.extent,
        )
        motion = Motion(time, sighting.position, sighting.position) if estimate.source == "measured" else None
        level, detection = sighting.robot_height, _last_detection(None, stored)
        node = cls(number, state, estimate, sighting.label, time, time, existence, level, motion, detection)
        return replace(node, is_region=True) if stored.is_region else node

    @property
    def is_listed(self) -> bool:
        """Whether the object is present or missing, and so neither merged nor retracted."""
        return self.state.status in LISTED_STATUSES

    @property
    def is_doubtful(self) -> bool:
        """Whether the object is listed, but too unlikely to exist to be shown unless that is asked for."""
        return self.state.confidence < MIN_CONFIDENCE and self.is_listed

    @property
    def is_unnamed(self) -> bool:
        """Whether it is only a region, which no person has edited or bound. Only its appearance finds it."""
        return self.is_region and self.state.label == UNNAMED and not self.is_trusted

    @property
    def filed_label(self) -> str | None:
        """The label under which the grid has it, or None if sightings should not find it."""
        if self.match_label is None or (self.existence.has_passed and not self.is_trusted):
            return None
        return REGIONS if self.is_region else self.match_label

    def is_established(self, time: float, settings: Settings) -> bool:
        """Return whether it had earned belief by its last sighting, as judged at a ledger time.

        Only such an object can go missing. Any other that is seen to be absent may never have been there.
        """
        existence, state = self.existence, self.state
        if self.is_trusted or existence.has_bare_label:
            return True
        is_repeated = state.sightings > 1 or existence.support >= UNSCORED_SUPPORT
        if not (is_repeated or (time - self.earliest > SETTLING_SECONDS and not self.is_doubtful)):
            return False
        earned = replace(existence, recent_misses=0.0)
        return _confidence(earned, _agreement(state), self.estimate, settings) >= MIN_CONFIDENCE

    def keeps_moving(self, stored: StoredSighting, settings: Settings) -> bool:
        """Return whether the object is in motion, and one more sighting does not show it to have stopped."""
        if not (self.state.moving and self.motion and stored.sighting.position_source == "measured"):
            return False
        return not self.motion.stops_at(
            stored.ledger_time, self.state.position, stored.sighting.position, settings
        )

    def assessed(self, settings: Settings, more_misses: float = 0.0) -> "ObjectNode":
        """Return a copy with the confidence that follows from its evidence and from what people have said."""
        state = self.state
        misses = 0.0 if state.status == "missing" else self.existence.recent_misses + more_misses
        existence = replace(self.existence, recent_misses=misses)  # To be missing explains them.
        confidence = self._vouched(_confidence(existence, _agreement(state), self.estimate, settings))
        if confidence != state.confidence:
            state = replace(state, confidence=confidence)
        return replace(self, state=state, existence=existence)

    def with_label(self, label: str) -> "ObjectNode":
        """Return a copy with a label that a person gave or approved."""
        return replace(self.with_state(label=label), is_label_fixed=True)

    def with_crops_of(self, sightings: Iterable[StoredSighting]) -> "ObjectNode":
        """Return the node with the crops of these sightings added, if they have any."""
        crops = [stored.crop for stored in sightings if stored.crop]
        return replace(self, crops=(*self.crops, *crops)[-MAX_CROPS:]) if crops else self

    def with_state(self, **changes: Any) -> "ObjectNode":
        """Return a copy with these fields of its state changed."""
        return replace(self, state=replace(self.state, **changes))

    def with_missing_intervals(
        self, intervals: Sequence[MissingInterval], sightings: Iterable[StoredSighting] | None = None
    ) -> "ObjectNode":
        """Return a copy with these missing intervals, and the status that follows from them.

        Given all of the node's sightings, each interval's end is worked out afresh.
        """
        if sightings is not None and intervals:
            reopened = tuple(replace(interval, until=None, until_stamp=None) for interval in intervals)
            intervals = reduce(_close_intervals, sightings, reopened)
        state = replace(self.state, status=_status(self.state.status, intervals))
        return replace(self, missing_intervals=tuple(intervals), state=state)

    def refreshed(self, stored: StoredSighting, settings: Settings) -> "ObjectNode":
        """Return the node updated by one more sighting.

        A late sighting is counted, and moves nothing. Nor does any sighting move a retracted object.
        """
        old, sighting, time = self.state, stored.sighting, stored.ledger_time
        support = support_of(sighting.score)
        existence = self.existence.plus(support, stored.misses, sighting.is_bare, stored.lacks_depth)
        estimate, motion, moves, viewpoint = self.estimate, self.motion, self.moves, old.viewpoint
        level, detection, is_moving = self.level, self.last_detection, old.moving
        if time < self.latest:
            existence = replace(existence, recent_misses=self.existence.recent_misses)
        elif old.status != "retracted":
            if stored.is_move or (stored.in_motion and not old.moving and motion and motion.has_rested):
                moves = *moves, ObjectMove(old.last_seen, sighting.time, old.position)
            if sighting.position_source == "measured":
                motion, is_moving = self._motion_after(stored, settings), stored.in_motion
            if stored.is_move or stored.in_motion:
                estimate, viewpoint = PositionEstimate.of(sighting), sighting.viewpoint
            else:
                estimate = estimate.plus(sighting, settings)
                viewpoint = _viewpoint(old, sighting, estimate)
            level, detection = sighting.robot_height, _last_detection(detection, stored)
        labels, label, match_label = old.labels, old.label, self.match_label
        if not stored.is_region:  # A region has no vote.
            votes = {sighting.label: 1.0} if self.is_region else labels
            labels = with_vote(votes, sighting.label, support / existence.support)
        winner, score = next(iter(labels)), 1.0 if sighting.score is None else sighting.score
        if existence.has_detection and not self.is_label_fixed:
            label = match_label = winner
        intervals = _close_intervals(self.missing_intervals, stored) if self.missing_intervals else ()
        state = ObjectState(
            id=old.id,
            label=label,
            score=score if score > old.score else old.score,
            position=estimate.position,
            position_source=estimate.source,
            yaw=old.yaw,
            sightings=old.sightings + 1,
            first_seen=sighting.time if sighting.time < old.first_seen else old.first_seen,
            last_seen=sighting.time if sighting.time > old.last_seen else old.last_seen,
            viewpoint=viewpoint,
            status=_status(old.status, intervals) if self.missing_intervals else old.status,
            confirmed=old.confirmed,
            confidence=self._vouched(_confidence(existence, labels[winner], estimate, settings)),
            labels=labels,
            extent=in_millimetres(estimate.extent) if old.extent or sighting.extent else None,
            moving=is_moving,
        )
        return replace(
            self,
            state=state,
            estimate=estimate,
            match_label=match_label,
            earliest=time if time < self.earliest else self.earliest,
            latest=time if time > self.latest else self.latest,
            existence=existence,
            level=level,
            motion=motion,
            last_detection=detection,
            missing_intervals=intervals,
            moves=moves,
            is_region=self.is_region and stored.is_region,
        )

    def recomputed_from(
        self,
        sightings: Sequence[StoredSighting],
        settings: Settings,
        intervals: Sequence[MissingInterval] | None = None,
    ) -> "ObjectNode":
        """Return the same object as it would be had these been its sightings."""
        first, *rest = counted(in_order := sorted(sightings, key=lambda stored: stored.number))
        node = ObjectNode.from_sighting(self.number, first, settings).with_crops_of(in_order)
        node = with_expired(node, first.expired)
        for stored in rest:
            node = with_expired(node, stored.expired).refreshed(stored, settings)
        return self.with_evidence_of(node, settings, intervals, sightings)

    def with_evidence_of(
        self,
        node: "ObjectNode",
        settings: Settings,
        intervals: Sequence[MissingInterval] | None = None,
        sightings: Sequence[StoredSighting] | None = None,
    ) -> "ObjectNode":
        """Return the same object, with what sightings alone have made of `node` in place of its own."""
        old = self.state
        if self.is_label_fixed or not node.existence.has_detection or self.match_label is None:
            node = replace(node.with_state(label=old.label), match_label=self.match_label)
        if node.latest == self.latest:  # What has happened since its last sighting still has.
            since = self.existence.recent_misses, self.existence.has_passed
            existence = replace(node.existence, recent_misses=since[0], has_passed=since[1])
            node = replace(node.with_state(moving=old.moving and node.state.moving), existence=existence)
        node = node.with_state(
            id=old.id, confirmed=old.confirmed, status="retracted" if old.status == "retracted" else "present"
        )
        node = replace(
            node,
            retracted_under=self.retracted_under,
            is_label_fixed=self.is_label_fixed,
            is_trusted=self.is_trusted,
        )
        intervals = self.missing_intervals if intervals is None else intervals
        return node.with_missing_intervals(intervals, sightings).assessed(settings)

    def _vouched(self, confidence: float) -> float:
        """Return a confidence raised to what people and tasks have given the object."""
        return (
            1.0
            if self.state.confirmed
            else max(confidence, MIN_CONFIDENCE)
            if self.is_trusted
            else confidence
        )

    def _motion_after(self, stored: StoredSighting, settings: Settings) -> Motion:
        """Return the object's motion after one more measured sighting."""
        time, position = stored.ledger_time, stored.sighting.position
        if self.motion is None or stored.is_move or (self.state.moving and not stored.in_motion):
            return Motion(time, position, position, has_rested=self.motion is not None)
        return self.motion.plus(time, position, settings)


def _confidence(
    existence: Existence, agreement: float, estimate: PositionEstimate, settings: Settings
) -> float:
    """Return the confidence in an object that no person or task vouches for."""
    confidence = existence.confidence(agreement, settings)
    is_hidden = existence.has_passed or (existence.lacks_depth and estimate.source == "observer")
    return min(confidence, HIDDEN_CONFIDENCE) if is_hidden else confidence


def _agreement(state: ObjectState) -> float:
    """Return the share of the label that an object is seen under most."""
    return next(iter(state.labels.values()))


def _last_detection(last: LastDetection | None, stored: StoredSighting) -> LastDetection | None:
    """Return an object's last detection after a sighting. A bare label is none."""
    if stored.aim is None:
        return last
    sighting = stored.sighting
    metres = range_of(sighting)
    reach = last.reach if last and last.reach > metres else metres
    return LastDetection(sighting.robot, sighting.source, stored.aim, reach)


def _close_intervals(
    intervals: Sequence[MissingInterval], stored: StoredSighting
) -> tuple[MissingInterval, ...]:
    """Return the missing intervals after a sighting, which ends those that it follows.

    A sighting from among an interval's empty views shows that they were mistaken, so that interval is
    dropped.
    """
    time = stored.ledger_time
    kept = []
    for interval in intervals:
        if not interval.by_person and interval.since <= time <= interval.declared:
            continue
        if interval.is_followed_by(stored) and (interval.until is None or time < interval.until):
            stamp = max(stored.sighting.time, interval.since_stamp)
            interval = replace(interval, until=max(time, interval.since), until_stamp=stamp)
        kept.append(interval)
    return tuple(kept)


def _status(status: ObjectStatus, intervals: Sequence[MissingInterval]) -> ObjectStatus:
    """Return `missing` if an interval is open, or else `present`. An unlisted status stays as it is."""
    if status not in LISTED_STATUSES:
        return status
    return "missing" if any(interval.until is None for interval in intervals) else "present"


def _viewpoint(old: ObjectState, sighting: Sighting, estimate: PositionEstimate) -> list[float] | None:
    """Return the object's viewpoint after a sighting: of the poses that saw it, the nearest to it.

    A label with no position or bearing may be of another object, so it does not replace a better viewpoint.
    """
    if estimate.source != "observer" and sighting.position_source == "observer" and not sighting.ray:
        return old.viewpoint
    if not (old.viewpoint and sighting.viewpoint) or old.position_source != estimate.source:
        return sighting.viewpoint
    (x, y, _), (old_x, old_y, _), (new_x, new_y, _) = estimate.position, old.viewpoint, sighting.viewpoint
    old_x, old_y, new_x, new_y = old_x - x, old_y - y, new_x - x, new_y - y
    is_nearer = new_x * new_x + new_y * new_y < old_x * old_x + old_y * old_y
    return sighting.viewpoint if is_nearer else old.viewpoint


def in_millimetres(extent: Position) -> list[float]:
    """Return an extent in metres, rounded to the millimetre."""
    return [rounded(extent[0], 1000), rounded(extent[1], 1000), rounded(extent[2], 1000)]
