"""An object of the graph: a fold of its sightings, and what has been decided about it."""

from collections.abc import Iterable, Sequence
from functools import reduce
from typing import Any, Self

from msgspec.structs import replace

from waylog.projections.map.estimate import PositionEstimate
from waylog.schemas.fields import Value
from waylog.schemas.records import ObjectState, ObjectStatus, Position, Sighting
from waylog.schemas.settings import Settings

LISTED_STATUSES = ("present", "missing")


class StoredSighting(Value, frozen=True, array_like=True):
    """A sighting as it is stored, with its number, its ledger offset and the robot's yaw."""

    number: int
    """Sightings are numbered as they arrive, whichever object they are of."""
    sighting: Sighting
    yaw: float
    offset: int
    slot: int
    """Its index among the labels of its stored observation."""
    ledger_time: float
    is_move: bool = False
    """Whether it is the first at a new position, so that earlier ones say nothing of where the object is."""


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


class ObjectNode(Value, frozen=True, array_like=True):
    """An object of the map: its public state, its position estimate, and its moves and missing intervals."""

    number: int
    """Nodes are numbered as they are made, so the lowest is the oldest."""
    state: ObjectState
    estimate: PositionEstimate
    match_label: str | None
    """The first label, by which sightings find it, or None if they no longer should."""
    earliest: float
    """The ledger time of its first sighting."""
    latest: float
    """The ledger time of its last sighting."""
    missing_intervals: tuple[MissingInterval, ...] = ()
    moves: tuple[ObjectMove, ...] = ()
    merged_into: int | None = None
    """The node that it was merged into."""
    retracted_under: Settings | None = None
    """The settings in force when it was retracted, if not the scope's. They limit what it catches."""

    @classmethod
    def from_sighting(cls, number: int, stored: StoredSighting) -> Self:
        """Return a new node that has this one sighting."""
        sighting = stored.sighting
        state = ObjectState(
            id=sighting.id,
            label=sighting.label,
            score=_score(sighting),
            position=sighting.position,
            position_source=sighting.position_source,
            yaw=stored.yaw,
            sightings=1,
            first_seen=sighting.time,
            last_seen=sighting.time,
            viewpoint=sighting.viewpoint,
        )
        time = stored.ledger_time
        return cls(number, state, PositionEstimate.of(sighting), sighting.label, time, time)

    @property
    def is_listed(self) -> bool:
        """Whether the object is present or missing, and so neither merged nor retracted."""
        return self.state.status in LISTED_STATUSES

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
        estimate, moves, viewpoint = self.estimate, self.moves, old.viewpoint
        if time >= self.latest and old.status != "retracted":
            if stored.is_move:
                estimate, viewpoint = PositionEstimate.of(sighting), sighting.viewpoint
                moves = *moves, ObjectMove(old.last_seen, sighting.time, old.position)
            else:
                estimate = estimate.plus(sighting, settings)
                viewpoint = _viewpoint(old, sighting, estimate)
        intervals = _close_intervals(self.missing_intervals, stored) if self.missing_intervals else ()
        earliest = time if time < self.earliest else self.earliest
        latest = time if time > self.latest else self.latest
        state = ObjectState(
            id=old.id,
            label=old.label,
            score=max(old.score, _score(sighting)),
            position=estimate.position,
            position_source=estimate.source,
            yaw=old.yaw,
            sightings=old.sightings + 1,
            first_seen=min(old.first_seen, sighting.time),
            last_seen=max(old.last_seen, sighting.time),
            viewpoint=viewpoint,
            status=_status(old.status, intervals) if self.missing_intervals else old.status,
            confirmed=old.confirmed,
        )
        return ObjectNode(
            self.number,
            state,
            estimate,
            self.match_label,
            earliest,
            latest,
            intervals,
            moves,
            None,
            self.retracted_under,
        )

    def recomputed_from(
        self,
        sightings: Sequence[StoredSighting],
        settings: Settings,
        intervals: Sequence[MissingInterval] | None = None,
    ) -> "ObjectNode":
        """Return the same object as it would be had these been its sightings."""
        first, *rest = sorted(sightings, key=lambda stored: stored.number)
        node = ObjectNode.from_sighting(self.number, first)
        for stored in rest:
            node = node.refreshed(stored, settings)
        old = self.state
        status = "retracted" if old.status == "retracted" else "present"
        node = node.with_state(id=old.id, label=old.label, confirmed=old.confirmed, status=status)
        node = replace(node, match_label=self.match_label, retracted_under=self.retracted_under)
        return node.with_missing_intervals(
            self.missing_intervals if intervals is None else intervals, sightings
        )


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
    x, y, _ = estimate.position
    return min(
        old.viewpoint, sighting.viewpoint, key=lambda v: (v[0] - x) * (v[0] - x) + (v[1] - y) * (v[1] - y)
    )


def _score(sighting: Sighting) -> float:
    """Return the detector's score, or 1 if it gave none."""
    return 1.0 if sighting.score is None else sighting.score
