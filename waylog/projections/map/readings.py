"""What a sighting of an object, or a robot's pose, shows of a fact.

A reading is true by the rules that `find` and `ask` use, and false only well beyond them. Between the two
there is no reading, so that noise at an edge cannot turn a goal on and off.
"""

import math
from collections.abc import Iterator

from waylog.projections.map.graph import ObjectGraph
from waylog.projections.map.nodes import ObjectNode
from waylog.projections.map.places import PlaceTable, metres_outside
from waylog.projections.map.sightings import StoredSighting
from waylog.projections.map.spatial_relations import BoundingBox, SpatialRelation, relation_between, rules_out
from waylog.projections.map.trajectories import Pose
from waylog.projections.step import Step
from waylog.projections.task_map import Reading
from waylog.schemas.records import Place
from waylog.schemas.settings import Settings

RELATIONS: dict[str, tuple[SpatialRelation, ...]] = {
    "on": ("on",),
    "inside": ("in",),
    "at": ("on", "in", "under", "next to"),
    "under": ("under",),
    "next_to": ("next to",),
}
"""For each predicate, the relations between two objects that make it true."""


class ObjectReader:
    """The readings of one present object's sightings from later than the ledger offset `after`."""

    def __init__(self, graph: ObjectGraph, node: ObjectNode, after: float, settings: Settings) -> None:
        self._graph, self._node, self._settings = graph, node, settings
        self._sightings = list(self._last_sightings(after))[::-1]

    def in_place(self, places: PlaceTable, place: Place) -> Iterator[Reading]:
        """Yield the readings of whether the object is in a named place."""
        node = self._node
        margin = self._settings.graph_tolerance + node.estimate.size / 2
        for stored in self._sightings:
            if stored.sighting.position_source == "measured":
                seen = node.with_state(position=stored.sighting.position)
            elif stored.sighting.ray and node.state.position_source != "observer":
                seen = node  # A box with no depth, as of a dark screen, whose bearing leads to the object.
            else:
                continue  # It says only where the robot stood.
            is_inside = places.holds(place, seen)
            if is_inside or not 0 < metres_outside(place, seen.state.position) <= margin:
                yield _reading(stored, is_inside)

    def related_to(self, predicate: str, other: ObjectNode) -> Iterator[Reading]:
        """Yield the readings of whether the object stands to another as a predicate says.

        The other counts both as the map has averaged it and as it was last seen, since the average is slow
        to follow a small move. One that is seen in parts may reach further than either shows.
        """
        if not (self._sightings and (averaged := BoundingBox.of(other))):
            return
        last = next(self._graph.sightings(other.number, newest_first=True))
        boxes = list(filter(None, (averaged, BoundingBox.of_sighting(last.sighting))))
        x, y, z = averaged.size
        spread_x, spread_y, _ = (2 * math.sqrt(variance) for variance in other.estimate.variance)
        bounds = [averaged._replace(size=(x + spread_x, y + spread_y, z)), *boxes[1:]]
        relations, moved = RELATIONS[predicate], other.moves[-1].time if other.moves else None
        for stored in self._sightings:
            seen = BoundingBox.of_sighting(stored.sighting)
            if seen is None or (moved is not None and stored.sighting.time < moved):
                continue
            if any(relation_between(seen, box) in relations for box in boxes):
                yield _reading(stored, True)
            elif all(rules_out(relation, seen, box) for relation in relations for box in bounds):
                yield _reading(stored, False)

    def _last_sightings(self, after: float) -> Iterator[StoredSighting]:
        """Yield the newest sightings, back to the first that the gate could pair with the very newest."""
        newest, count = None, 0
        for stored in self._graph.sightings(self._node.number, newest_first=True):
            if stored.offset <= after:
                return
            if not stored.sighting.duplicate_of:
                yield stored
                newest, count = newest or stored.sighting, count + 1
                if count > 1 and abs(newest.time - stored.sighting.time) >= self._settings.gate_spacing:
                    return


def pose_readings(pose: Pose, place: Place, after: float, step: Step) -> Iterator[Reading]:
    """Yield whether a pose shows its robot to be in a place, if it is new and tells."""
    offset, is_inside = pose.causes[-1], place.contains(pose.position)
    is_at_edge = not is_inside and 0 < metres_outside(place, pose.position) <= step.settings.graph_tolerance
    if offset > after and not is_at_edge:
        time = step.ledger_time if pose.causes == (step.offset,) else pose.time
        yield Reading(is_inside, "pose", pose.robot, 1.0, pose.time, time, offset)


def _reading(stored: StoredSighting, value: bool) -> Reading:
    """Return a sighting's reading, which is as confident as its detector was."""
    sighting = stored.sighting
    confidence = 1.0 if sighting.score is None else sighting.score
    return Reading(
        value,
        "map",
        sighting.id,
        confidence,
        sighting.time,
        stored.ledger_time,
        stored.offset,
        stored.in_motion,
    )
