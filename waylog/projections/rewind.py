"""The map as it was at a time, by all that is known now. Only for a reader's copy, which is never stored."""

import math
from collections.abc import Iterable
from itertools import chain

from msgspec.structs import replace

from waylog.projections.fold import Projection
from waylog.projections.map.graph import ObjectGraph
from waylog.projections.map.nodes import ObjectNode
from waylog.projections.map.sightings import StoredSighting
from waylog.projections.map.stages import folded_onto
from waylog.schemas.settings import Settings


def rewind(projection: Projection, time: float) -> None:
    """Hide every sighting, missing interval and caption later than `time` in a reader's copy of the map."""
    graph = projection.map.graph
    for node in [node for node in _changed_after(graph, time) if node.is_listed]:
        past, earlier, later = _turned_back(graph, node, time, projection.settings)
        kept = {stored.sighting.label for stored in earlier}.union(past.state.labels if past else ())
        unseen = {stored.sighting.label for stored in later}.union(node.state.labels) - kept
        gone = past or replace(node.with_state(status="merged", sightings=0), match_label=None)
        graph.revise(node, gone, unseen)
    graph.horizon = projection.map.captions.horizon = time


def node_at(graph: ObjectGraph, node: ObjectNode, time: float, settings: Settings) -> ObjectNode | None:
    """Return an object as it was at a time, or None if it had not been seen by then."""
    return _turned_back(graph, node, min(time, graph.horizon), settings)[0]


def _changed_after(graph: ObjectGraph, time: float) -> Iterable[ObjectNode]:
    """Return the nodes that were seen or went missing after a time.

    The observations since then tell which were seen, unless it is quicker to look at every node.
    """
    numbers, to_read = set(graph.missing_after(time)), 8 * graph.counts.nodes
    for observation in graph.raw_observations(math.nextafter(time, math.inf), None):
        numbers.update(observation.nodes)
        if (to_read := to_read - len(observation.nodes) - 8) < 0:
            return (n for n in graph.all_nodes() if n.state.last_seen > time or n.number in numbers)
    return map(graph.node, sorted(numbers))


def _turned_back(
    graph: ObjectGraph, node: ObjectNode, time: float, settings: Settings
) -> tuple[ObjectNode | None, list[StoredSighting], list[StoredSighting]]:
    """Return an object as it was at a time, with the sightings up to then and after that had to be read."""
    base = graph.stages.before(node, math.nextafter(time, math.inf))
    earlier, later = list[StoredSighting](), list[StoredSighting]()
    for stored in graph.sightings(node.number, start=base.start if base else 0):
        (earlier if stored.sighting.time <= time else later).append(stored)
        if len(later) > 8 and graph.stages.is_in_order_from(node.number, stored.number):
            break
    if not (base or earlier):
        return None, earlier, later
    evidence = folded_onto(base.evidence(node) if base else None, node.number, earlier, settings)
    begun = [interval for interval in node.missing_intervals if interval.since_stamp <= time]
    intervals = chain.from_iterable(
        [interval]
        if interval.until_stamp is None or interval.until_stamp <= time
        else evidence.with_missing_intervals([interval], earlier).missing_intervals
        for interval in begun
    )
    past = node.with_evidence_of(evidence, settings, list(intervals))
    # Whether it existed is judged by all that is known now.
    return (
        past if node.existence.has_passed else past.with_state(confidence=node.state.confidence),
        earlier,
        later,
    )
