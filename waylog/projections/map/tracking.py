"""Objects in motion: when a track begins, which sightings continue it, and when it is lost."""

import heapq
import math
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import NamedTuple

from msgspec.structs import replace

from waylog.projections.map.doubt import DetectorFrame
from waylog.projections.map.estimate import extent_of
from waylog.projections.map.graph import NodeChange, ObjectGraph
from waylog.projections.map.merge_split import merge_nodes
from waylog.projections.map.motion import MIN_SPEED, Motion
from waylog.projections.map.nodes import ObjectNode
from waylog.projections.map.rays import MAX_SIZE_RATIO, distance
from waylog.projections.map.spatial_match import ERROR_BY_RANGE, box_miss, match_radius, range_of, size_ratio
from waylog.schemas.records import Position, Sighting
from waylog.schemas.settings import Settings

TRACK_RULE, LOST_RULE = "graph.track", "graph.lose"
START_SLACK, TURN_SLACK = 0.3, 1.0
"""The shares of a step by which a sighting may miss the prediction: to begin a track, and to continue one."""
MAX_STEP_GATES = 10.0
"""The longest step with which a track begins, in the object's gates: 5 m for a person half a metre wide."""
MIN_TRAVEL_GATES = 1.2
"""How far an object must have gone in one direction, in the same unit."""
MAX_MISSES_IN_A_STEP = 2
"""What has been missed more often than this before its next step flickers, and does not move."""
MAX_ACCELERATION = 3.0
"""Metres a second squared, from rest."""
MAX_NEIGHBOURS = 6
"""How many of the nearest recent nodes are tried as the earlier steps of a track."""


class TrackStart(NamedTuple):
    """The finding that a sighting is the next step of an object that has been moving steadily."""

    miss: float
    slot: int
    number: int
    """The node of the step before."""
    earlier: int | None = None
    """The node of the step before that, if it was taken for another object."""


def miss_in_motion(node: ObjectNode, sighting: Sighting, time: float, settings: Settings) -> float:
    """Return how far a sighting is from where a moving node should be by now. Over 1 it is no match."""
    assert node.motion is not None
    predicted = replace(node.estimate, position=node.motion.predict(time))
    step = distance(predicted.position, node.motion.position)
    error = ERROR_BY_RANGE["measured"] * range_of(sighting) + TURN_SLACK * step
    return box_miss(predicted, sighting.position, extent_of(sighting), error, settings)


def find_starts(
    unpaired: Mapping[int, Sighting],
    recent: Collection[ObjectNode],
    frame: DetectorFrame,
    are_alike: Callable[[str, str], bool],
    settings: Settings,
) -> list[TrackStart]:
    """Return the sightings that make a third step in a straight line, at a steady speed, after like ones.

    `recent` are the nodes that were seen lately, and not in this frame.
    """
    options = []
    for slot, sighting in unpaired.items():
        like = [node for node in recent if _is_like(node, sighting, are_alike)]
        for node in _nearest(like, sighting.position):
            is_steady = node.existence.recent_misses <= MAX_MISSES_IN_A_STEP
            if (
                is_steady
                and frame.time - node.latest <= settings.graph_track
                and frame.shows_departure(node, sighting)
            ):
                for motion, earlier in _possible_motions(node, like, settings):
                    if (miss := _steady_miss(motion, sighting, frame.time, settings)) <= 1:
                        options.append(TrackStart(miss, slot, node.number, earlier))
    starts: dict[int, TrackStart] = {}
    taken: set[int | None] = set()
    for option in sorted(options, key=lambda option: option[:3]):
        numbers = {option.number, option.earlier} - {None}
        if option.slot not in starts and taken.isdisjoint(numbers):
            starts[option.slot] = option
            taken |= numbers
    return list(starts.values())


def is_creeping(
    graph: ObjectGraph, node: ObjectNode, sighting: Sighting, frame: DetectorFrame, settings: Settings
) -> bool:
    """Return whether a node has moved steadily up to its sighting, in steps too small to leave its gate.

    The camera must hold still. If it moves, it may only be seeing other parts of a large object.
    """
    motion, state = node.motion, node.state
    if not motion or motion.speed < MIN_SPEED or state.moving or state.status != "present" or sighting.ray:
        return False
    if not 0 < frame.time - node.latest <= settings.graph_track:
        return False
    if _steady_miss(motion, sighting, frame.time, settings) > 1:
        return False
    last = next(graph.sightings(node.number, newest_first=True))
    return frame.has_held_still(last, motion.speed * (frame.time - node.latest) / 2)


def join_steps(graph: ObjectGraph, start: TrackStart, settings: Settings) -> list[NodeChange]:
    """Make one moving object of the two that a track's first steps were taken for, and return the changes."""
    if start.earlier is None:
        return []
    node = graph.node(start.number)
    graph.rewrite(node, node, [replace(stored, in_motion=True) for stored in graph.sightings(node.number)])
    return merge_nodes(graph, node, graph.node(start.earlier), settings, TRACK_RULE, may_have_moved=False)


def lose_tracks(graph: ObjectGraph, time: float, settings: Settings) -> Iterator[NodeChange]:
    """End the tracks that have had no sighting for `graph.track` by a ledger time, and yield the changes.

    An object that was once at rest stays where it was last seen. Any other has only passed by.
    """
    for node in graph.moving():
        if time - node.latest > settings.graph_track:
            existence = replace(node.existence, has_passed=not (node.motion and node.motion.has_rested))
            after = replace(node.with_state(moving=False), existence=existence).assessed(settings)
            graph.rewrite(node, after)
            yield NodeChange(node, after, LOST_RULE)


def _is_like(node: ObjectNode, sighting: Sighting, are_alike: Callable[[str, str], bool]) -> bool:
    """Return whether a node has a sighting's label and about its size."""
    is_same_size = size_ratio(node.estimate.size, sighting.width) <= MAX_SIZE_RATIO
    return is_same_size and are_alike(sighting.label, node.match_label or "")


def _nearest(nodes: list[ObjectNode], point: Position) -> list[ObjectNode]:
    return heapq.nsmallest(MAX_NEIGHBOURS, nodes, lambda node: distance(node.state.position, point))


def _is_lone(node: ObjectNode) -> bool:
    """Return whether a node is no more than one sighting, of which nobody has said anything."""
    return node.state.sightings == 1 and not node.is_trusted


def _possible_motions(
    node: ObjectNode, like: list[ObjectNode], settings: Settings
) -> Iterator[tuple[Motion, int | None]]:
    """Yield a node's own motion, or if it was seen only once, its motion from each earlier node.

    An earlier node that was seen more often stood still. It must have been missed since, and set off gently.
    """
    if node.motion and node.motion.points > 1:
        yield node.motion, None
    elif _is_lone(node):
        earlier = [other for other in like if not other.is_trusted and other.latest < node.latest]
        for other in _nearest(earlier, position := node.state.position):
            misses = other.existence.recent_misses - node.existence.recent_misses
            if not other.motion or misses > MAX_MISSES_IN_A_STEP + 1:
                continue
            at_rest = Motion(other.latest, other.motion.position, other.motion.position)
            motion = at_rest.plus(node.latest, position, settings)
            is_gentle = motion.speed <= MAX_ACCELERATION * (node.latest - other.latest)
            if _is_lone(other) or (misses >= 1 and is_gentle):
                yield motion, other.number


def _steady_miss(motion: Motion, sighting: Sighting, time: float, settings: Settings) -> float:
    """Return how far a sighting is from where a steady motion leads. Over 1 it does not continue it."""
    predicted = motion.predict(time)
    gate = match_radius(max(extent_of(sighting)), ERROR_BY_RANGE["measured"] * range_of(sighting), settings)
    step = distance(predicted, motion.position)
    # Noise, or the part of a large object that is in view, can wander anywhere inside the gate.
    has_travelled = distance(motion.start, sighting.position) > MIN_TRAVEL_GATES * gate
    if motion.speed < MIN_SPEED or step > MAX_STEP_GATES * gate or not has_travelled:
        return math.inf
    return distance(predicted, sighting.position) / max(START_SLACK * step, gate / 2, 1e-9)
