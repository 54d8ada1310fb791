"""The thinning of one object's old sightings. The routine ones go, and the next that stays counts them."""

from bisect import bisect_left
from collections.abc import Callable

from msgspec.structs import replace

from waylog.projections.map.existence import support_of
from waylog.projections.map.graph import ObjectGraph
from waylog.projections.map.nodes import ObjectNode
from waylog.projections.map.sightings import ExpiredSightings, StoredSighting

KEPT_SIGHTINGS = 12
"""So many of the old sightings stay, however old, so that the object can be worked out again."""


def thin_sightings(
    graph: ObjectGraph, node: ObjectNode, stop: int, is_evidence: Callable[[StoredSighting], bool]
) -> None:
    """Drop a node's routine sightings with numbers below `stop`. The node itself does not change.

    It reads back only to where it last stopped, which the newest sighting with a summary marks.
    """
    old = []
    for stored in graph.sightings_before(node.number, stop):
        old.append(stored)
        if stored.expired is not None:
            break
    sightings = [stored for stored in reversed(old) if not stored.sighting.duplicate_of]
    if (last := len(sightings) - KEPT_SIGHTINGS) <= 0:
        return
    needed, summary = _needed(node, sightings), ExpiredSightings()
    changed, dropped = [], set[str | None]()
    for index, stored in enumerate(sightings[: last + 1]):
        if index < last and index not in needed and not is_evidence(stored):
            summary = summary.plus(stored.expired).plus(_summary_of(stored))
            dropped.add(stored.sighting.id)
        elif summary.count or index == last:
            changed.append(replace(stored, expired=summary.plus(stored.expired)))
            summary = ExpiredSightings()
    gone = (stored for stored in old if {stored.sighting.id, stored.sighting.duplicate_of} & dropped)
    graph.thin(node.number, changed, [stored.number for stored in gone])


def _needed(node: ObjectNode, sightings: list[StoredSighting]) -> set[int]:
    """Return the indexes of the sightings that the object's id, changes, looks and position rest on."""
    crops, state = {crop.number for crop in node.crops}, node.state
    absences = sorted(interval.since for interval in node.missing_intervals)
    returns = {interval.until for interval in node.missing_intervals}
    needed = {0} if sightings[0].expired is None else set()
    for index, stored in enumerate(sightings):
        seen, time = stored.sighting, stored.ledger_time
        if stored.is_move or stored.in_motion:
            needed |= {index - 1, index, index + stored.in_motion}
        elif (
            seen.id == state.id
            or seen.time in (state.first_seen, state.last_seen)
            or time in returns
            or (stored.crop and stored.crop.number in crops)
        ):
            needed.add(index)
        if index and bisect_left(absences, time) > bisect_left(absences, sightings[index - 1].ledger_time):
            needed.add(index - 1)
    measured = [
        index for index, stored in enumerate(sightings) if stored.sighting.position_source == "measured"
    ]
    return needed.union(measured[-1:])


def _summary_of(stored: StoredSighting) -> ExpiredSightings:
    """Return what one sighting leaves when it expires. A region has no vote."""
    support, seen = support_of(stored.sighting.score), stored.sighting
    votes = {} if stored.is_region else {seen.label: support}
    return ExpiredSightings(1, support, stored.misses, 1.0 if seen.score is None else seen.score, votes)
