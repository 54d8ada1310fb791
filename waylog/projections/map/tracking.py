"""Objects in motion: when a track begins, which sightings continue it, and when it is lost."""

import heapq
import math
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import NamedTuple

from msgspec.structs import replace

from waylog.projections.map.estimate import extent_of
from waylog.projections.map.graph import NodeChange, ObjectGraph
from waylog.projections.map.merge_split import merge_nodes
from waylog.projections.map.motion import MIN_SPEED, Motion
from waylog.projections.map.nodes import ObjectNode
from waylog.projections.map.rays import distance, is_similar_size
from waylog.projections.map.sightings import StoredSighting
from waylog.projections.map.spatial_match import ERROR_BY_RANGE, box_miss, match_radius, range_of
from waylog.schemas.records import Sighting
from waylog.schemas.settings import Settings

TRACK_RULE, LOST_RULE = "graph.track", "graph.lose"
START_SLACK, TURN_SLACK = 0.3, 1.0
"""The shares of a step by which a sighting may miss the prediction: to begin a track, and to continue one."""
MAX_STEP_GATES = 10.0
"""The longest step with which a track begins, in the object's gates: 5 m for a person half a metre wide."""
MAX_MISSES_IN_A_STEP = 2
"""What has been missed more often than this before its next step flickers, and does not move."""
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


def miss_in_motion(
    node: ObjectNode, sighting: Sighting, time: float, miss_at_rest: float | None, settings: Settings
) -> float | None:
    """Return how far a sighting is from a moving node, whether that has stopped or gone on, or None if too far."""
    assert node.motion is not None
    predicted = node.motion.predict(time)
    error = ERROR_BY_RANGE["measured"] * range_of(sighting) + TURN_SLACK * distance(
        predicted, node.motion.position
    )
    miss = box_miss(
        node.estimate._replace(position=predicted), sighting.position, extent_of(sighting), error, settings
    )
    return min(miss, 1 if miss_at_rest is None else miss_at_rest) if miss <= 1 else miss_at_rest


def find_starts(
    unpaired: Mapping[int, StoredSighting],
    recent: Collection[ObjectNode],
    has_left: Callable[[ObjectNode, StoredSighting], bool],
    are_alike: Callable[[str, str], bool],
    settings: Settings,
) -> list[TrackStart]:
    """Return the sightings that make a third step in a straight line, at a steady speed, after like ones.

    `recent` are the nodes that were seen lately and not in this frame. `has_left` tells an object that has
    gone on from a row of like objects, along which the camera sweeps.
    """
    options = []
    for slot, stored in unpaired.items():
        sighting = stored.sighting
        like = [node for node in recent if _is_like(node, sighting, are_alike)]
        for node in heapq.nsmallest(
            MAX_NEIGHBOURS, like, lambda node: distance(node.state.position, sighting.position)
        ):
            is_fresh = node.existence.recent_misses <= MAX_MISSES_IN_A_STEP
            if (
                is_fresh
                and stored.ledger_time - node.latest <= settings.graph_track
                and has_left(node, stored)
            ):
                for motion, earlier in _possible_motions(node, like, settings):
                    if (miss := _steady_miss(motion, stored, settings)) <= 1:
                        options.append(TrackStart(miss, slot, node.number, earlier))
    starts: list[TrackStart] = []
    for option in sorted(options, key=lambda option: option[:3]):
        numbers = {option.number, option.earlier} - {None}
        if all(
            start.slot != option.slot and numbers.isdisjoint((start.number, start.earlier))
            for start in starts
        ):
            starts.append(option)
    return starts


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
            existence = node.existence._replace(has_passed=not (node.motion and node.motion.has_rested))
            after = replace(node.with_state(moving=False), existence=existence).assessed(settings)
            graph.rewrite(node, after)
            yield NodeChange(node, after, LOST_RULE)


def _is_like(node: ObjectNode, sighting: Sighting, are_alike: Callable[[str, str], bool]) -> bool:
    """Return whether a node has a sighting's label and about its size."""
    size, width = node.estimate.size, sighting.width
    return are_alike(sighting.label, node.match_label or "") and (
        not (size and width) or is_similar_size(size, width)
    )


def _is_lone(node: ObjectNode) -> bool:
    """Return whether a node is no more than one sighting, of which nobody has said anything."""
    return node.state.sightings == 1 and not node.is_trusted


def _possible_motions(
    node: ObjectNode, like: list[ObjectNode], settings: Settings
) -> Iterator[tuple[Motion, int | None]]:
    """Yield a node's own motion, or if it was seen only once, its motion from each earlier node that was."""
    if node.motion and node.motion.points > 1:
        yield node.motion, None
    elif _is_lone(node):
        earlier = [other for other in like if _is_lone(other) and other.latest < node.latest]
        position = node.state.position
        for other in heapq.nsmallest(
            MAX_NEIGHBOURS, earlier, lambda other: distance(other.state.position, position)
        ):
            misses = other.existence.recent_misses - node.existence.recent_misses
            if other.motion and misses <= MAX_MISSES_IN_A_STEP + 1:
                yield other.motion.plus(node.latest, position, settings), other.number


def _steady_miss(motion: Motion, stored: StoredSighting, settings: Settings) -> float:
    """Return how far a sighting is from where a steady motion leads. Over 1 it does not continue that motion."""
    sighting, predicted = stored.sighting, motion.predict(stored.ledger_time)
    gate = match_radius(max(extent_of(sighting)), ERROR_BY_RANGE["measured"] * range_of(sighting), settings)
    step = distance(predicted, motion.position)
    # Noise, or the part of a large object that is in view, can wander anywhere inside the gate.
    has_travelled = distance(motion.start, sighting.position) > 1.5 * gate
    if motion.speed < MIN_SPEED or step > MAX_STEP_GATES * gate or not has_travelled:
        return math.inf
    return distance(predicted, sighting.position) / max(START_SLACK * step, gate / 2, 1e-9)
