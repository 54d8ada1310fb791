"""Replacement: another thing stands where an object stood, and its sightings are no misnaming after all."""

from collections.abc import Callable
from itertools import islice

from waylog.projections.map.graph import NodeChange, ObjectGraph
from waylog.projections.map.merge_split import split_into_new
from waylog.projections.map.nodes import ObjectNode
from waylog.schemas.settings import Settings

REPLACE_RULE = "graph.replace"
RUN_LENGTH, MIN_GAP_SECONDS = 10, 60.0
"""A replacement takes this many sightings in a row, after this long without any."""


def split_replacement(
    graph: ObjectGraph, node: ObjectNode, has_label: Callable[[ObjectNode, str], bool], settings: Settings
) -> list[NodeChange]:
    """Make a new object of a run of sightings under one unlike label, and return the changes.

    The run must follow a time out of sight, and have a label that the node never had before.
    """
    label, run = None, []
    for before in islice(graph.sightings(node.number, newest_first=True), RUN_LENGTH + 1):
        if before.sighting.label != (label := label or before.sighting.label):
            break
        run.append(before)
    if len(run) != RUN_LENGTH or run[-1].ledger_time - before.ledger_time < MIN_GAP_SECONDS:
        return []
    label, numbers = run[0].sighting.label, {stored.number for stored in run}
    if not node.is_listed or has_label(node, label):
        return []
    sightings = graph.sightings(node.number, newest_first=True)
    if any((stored.sighting.label == label) != (stored.number in numbers) for stored in sightings):
        return []
    return split_into_new(graph, node, run[::-1], settings, REPLACE_RULE)
