"""The map as it was at a time, by all that is known now. Only for a reader's copy, which is never stored."""

from collections.abc import Sequence

from msgspec.structs import replace

from waylog.projections.fold import Projection
from waylog.projections.map.nodes import ObjectNode
from waylog.projections.map.sightings import StoredSighting
from waylog.schemas.settings import Settings


def rewind(projection: Projection, time: float) -> None:
    """Drop every sighting, missing interval and caption later than `time` from a reader's copy of the map."""
    graph = projection.map.graph
    for node in [node for node in graph.all_nodes() if node.is_listed]:
        if node.state.first_seen > time:
            graph.rewrite(node, replace(node.with_state(status="merged", sightings=0), match_label=None), [])
        elif node.state.last_seen > time or node.missing_intervals:
            sightings = [stored for stored in graph.sightings(node.number) if stored.sighting.time <= time]
            graph.rewrite(node, node_at(node, time, sightings, projection.settings), sightings)
    for observation in list(graph.raw_observations(time, None)):
        if observation.time > time:
            graph.forget_observation(observation)
    projection.map.captions.horizon = time


def node_at(
    node: ObjectNode, time: float, sightings: Sequence[StoredSighting], settings: Settings
) -> ObjectNode:
    """Return an object as it was at a time, given its sightings up to then."""
    intervals = [interval for interval in node.missing_intervals if interval.since_stamp <= time]
    past = node.recomputed_from(sightings, settings, intervals)
    # Whether it existed is judged by all that is known now.
    return past if node.existence.has_passed else past.with_state(confidence=node.state.confidence)
