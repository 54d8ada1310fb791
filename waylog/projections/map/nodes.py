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
    """A sighting as it is stored."""

    number: int
    """Sightings are numbered as they arrive, whichever object they are of."""
    sighting: Sighting
    yaw: float
    offset: int
    slot: int
    """Its place among the labels of its glimpse."""
    ledger_time: float
    is_move: bool = False
    """Whether it is the first at a new place, so that those before it say nothing of where the thing is."""


class MissingInterval(Value, frozen=True, array_like=True):
    """A time for which an object was missing, in ledger time."""

    since: float
    declared: float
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
    def start(self) -> tuple[float, bool, int]:
        """What tells it from the object's other spells."""
        return self.since, self.by_person, self.sightings

    def is_followed_by(self, seen: StoredSighting) -> bool:
        """Whether a sighting is newer. Against a person's word, each robot is judged by its own clock."""
        then = dict(self.clocks).get(seen.sighting.robot)
        is_later = seen.ledger_time > self.declared if then is None else seen.sighting.time > then
        return is_later and seen.number >= self.sightings


class ObjectMove(Value, frozen=True, array_like=True):
    left: float
    time: float
    start: Position


class ObjectNode(Value, frozen=True, array_like=True):
    number: int
    """Nodes are numbered as they are made, so the lowest is the oldest."""
    state: ObjectState
    estimate: PositionEstimate
    key: str | None
    """The first label, by which sightings find it, or None if they no longer should."""
    earliest: float
    latest: float
    """The ledger times of its first and its last sighting."""
    spells: tuple[MissingInterval, ...] = ()
    moves: tuple[ObjectMove, ...] = ()
    into: int | None = None
    """The node that it was merged into."""
    retracted_under: Settings | None = None
    """The settings in force when it was retracted, if not the scope's. They limit what it catches."""

    @classmethod
    def first_seen(cls, number: int, seen: StoredSighting) -> Self:
        sighting = seen.sighting
        state = ObjectState(
            id=sighting.id,
            label=sighting.label,
            score=_score(sighting),
            position=sighting.position,
            position_source=sighting.position_source,
            yaw=seen.yaw,
            sightings=1,
            first_seen=sighting.time,
            last_seen=sighting.time,
            viewpoint=sighting.viewpoint,
        )
        return cls(
            number, state, PositionEstimate.of(sighting), sighting.label, seen.ledger_time, seen.ledger_time
        )

    @property
    def is_listed(self) -> bool:
        return self.state.status in LISTED_STATUSES

    def with_state(self, **changes: Any) -> "ObjectNode":
        return replace(self, state=replace(self.state, **changes))

    def with_missing_intervals(
        self, spells: Sequence[MissingInterval], sighted: Iterable[StoredSighting] | None = None
    ) -> "ObjectNode":
        """Given all of its sightings, each spell's end is worked out afresh."""
        if sighted is not None and spells:
            spells = reduce(
                _close_intervals,
                sighted,
                tuple(replace(spell, until=None, until_stamp=None) for spell in spells),
            )
        state = replace(self.state, status=_status(self.state.status, spells))
        return replace(self, spells=tuple(spells), state=state)

    def refreshed(self, seen: StoredSighting, settings: Settings) -> "ObjectNode":
        """Late evidence is counted, and moves nothing. Nor does any sighting move what was retracted."""
        old, sighting, estimate, moves, viewpoint = (
            self.state,
            seen.sighting,
            self.estimate,
            self.moves,
            self.state.viewpoint,
        )
        time = seen.ledger_time
        if time >= self.latest and old.status != "retracted":
            if seen.is_move:
                estimate, viewpoint = PositionEstimate.of(sighting), sighting.viewpoint
                moves = *moves, ObjectMove(old.last_seen, sighting.time, old.position)
            else:
                estimate = estimate.plus(sighting, settings)
                viewpoint = _viewpoint(old, sighting, estimate)
        spells = _close_intervals(self.spells, seen) if self.spells else ()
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
            status=_status(old.status, spells) if self.spells else old.status,
            confirmed=old.confirmed,
        )
        return ObjectNode(
            self.number,
            state,
            estimate,
            self.key,
            earliest,
            latest,
            spells,
            moves,
            None,
            self.retracted_under,
        )

    def recomputed_from(
        self,
        sightings: Sequence[StoredSighting],
        settings: Settings,
        spells: Sequence[MissingInterval] | None = None,
    ) -> "ObjectNode":
        """The same object, had these been its sightings."""
        first, *rest = sorted(sightings, key=lambda seen: seen.number)
        node = ObjectNode.first_seen(self.number, first)
        for seen in rest:
            node = node.refreshed(seen, settings)
        own = self.state
        status = "retracted" if own.status == "retracted" else "present"
        node = node.with_state(id=own.id, label=own.label, confirmed=own.confirmed, status=status)
        node = replace(node, key=self.key, retracted_under=self.retracted_under)
        return node.with_missing_intervals(self.spells if spells is None else spells, sightings)


def _close_intervals(spells: Sequence[MissingInterval], seen: StoredSighting) -> tuple[MissingInterval, ...]:
    """After a sighting. One from among the empty views shows that they were mistaken."""
    time = seen.ledger_time
    return tuple(
        replace(spell, until=max(time, spell.since), until_stamp=max(seen.sighting.time, spell.since_stamp))
        if spell.is_followed_by(seen) and (spell.until is None or time < spell.until)
        else spell
        for spell in spells
        if spell.by_person or not spell.since <= time <= spell.declared
    )


def _status(status: ObjectStatus, spells: Sequence[MissingInterval]) -> ObjectStatus:
    if status not in LISTED_STATUSES:
        return status
    return "missing" if any(spell.until is None for spell in spells) else "present"


def _viewpoint(old: ObjectState, sighting: Sighting, estimate: PositionEstimate) -> list[float] | None:
    """Of the poses that saw it, the nearest to it. A label that says no place may be of another thing."""
    if estimate.source != "observer" and sighting.position_source == "observer" and not sighting.ray:
        return old.viewpoint
    if not (old.viewpoint and sighting.viewpoint) or old.position_source != estimate.source:
        return sighting.viewpoint
    x, y, _ = estimate.position
    return min(
        old.viewpoint, sighting.viewpoint, key=lambda v: (v[0] - x) * (v[0] - x) + (v[1] - y) * (v[1] - y)
    )


def _score(sighting: Sighting) -> float:
    return 1.0 if sighting.score is None else sighting.score
