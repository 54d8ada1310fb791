"""Whether a thing may have been put down where an object of the map is, going by that object's sightings."""

from typing import Literal, NamedTuple

from waylog.projections.map.graph import ObjectGraph
from waylog.projections.map.nodes import ObjectNode

UNWATCHED_SECONDS = 60.0
"""A spot that nobody has seen for so long may have been emptied, and used again."""


class SpotFilled(NamedTuple):
    """The sighting with which a thing may have arrived at a spot, with its ledger time."""

    kind: Literal["new", "returned", "seen again"]
    """The spot had no object, or one that was missing, or one that had long been out of sight."""
    time: float


def arrival_since(graph: ObjectGraph, node: ObjectNode, offset: int) -> SpotFilled | None:
    """Return an object's last arrival after a ledger offset, or None if it was known to be there.

    One that was seen to move there is known to be itself, and so is none.
    """
    returns = {interval.until for interval in node.missing_intervals}
    sightings = graph.sightings(node.number, newest_first=True)
    later = next(sightings)
    while later.offset > offset:
        if (earlier := next(sightings, None)) is None:
            return SpotFilled("new", later.ledger_time)
        if later.is_move:
            return None
        if later.ledger_time in returns:
            return SpotFilled("returned", later.ledger_time)
        if later.ledger_time - earlier.ledger_time >= UNWATCHED_SECONDS:
            return SpotFilled("seen again", later.ledger_time)
        later = earlier
    return None
