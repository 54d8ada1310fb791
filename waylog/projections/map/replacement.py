"""Replacement: another thing stands where an object stood, and its sightings are no misnaming after all."""

from collections.abc import Callable
from itertools import islice

from waylog.projections.map.graph import NodeChange, ObjectGraph
from waylog.projections.map.merge_split import split_node
from waylog.projections.map.nodes import ObjectNode
from waylog.schemas.identity import short_hash
from waylog.schemas.settings import Settings

REPLACE_RULE = "graph.replace"
RUN_LENGTH, MIN_GAP_SECONDS = 10, 60.0


def split_replacement(
    graph: ObjectGraph, node: ObjectNode, are_alike: Callable[[str, str], bool], settings: Settings
) -> list[NodeChange]:
    """Make a new object of a run of sightings under one unlike label, and return the changes.

    The run must follow a time out of sight, and have a label that the node never had before.
    """
    *run, before = islice(graph.sightings(node.number, newest_first=True), RUN_LENGTH + 1)
    if len(run) < RUN_LENGTH or run[-1].ledger_time - before.ledger_time < MIN_GAP_SECONDS:
        return []
    label, numbers = run[0].sighting.label, {stored.number for stored in run}
    if not node.is_listed or are_alike(label, node.match_label or "") or are_alike(label, node.state.label):
        return []
    sightings = graph.sightings(node.number, newest_first=True)
    if any((stored.sighting.label == label) != (stored.number in numbers) for stored in sightings):
        return []
    part = ObjectNode.from_sighting(graph.counts.nodes, run[-1], settings)
    part = part.with_state(id=short_hash(part.state.id, part.number)[:16])
    return split_node(graph, node, numbers, part, settings, REPLACE_RULE)
