"""The plain way to the past, which the quick one must equal: turn back every node, and store it."""

import math

from msgspec.structs import replace

from waylog.projections.map.past import node_at
from waylog.projections.views import ScopeView
from waylog.queries.neighbours import object_details
from waylog.queries.object_history import object_history
from waylog.queries.visibility import shown_counts


def rewind_whole(projection, time):
    """Change a projection, which must be a copy, into what it was at a time."""
    graph = projection.map.graph
    for node in list(graph.all_nodes()):
        has_gone = any(interval.since_stamp >= time for interval in node.missing_intervals)
        if node.is_listed and (node.state.last_seen > time or has_gone):
            past = node_at(graph, node, time, projection.settings)
            sightings = [stored.sighting for stored in graph.sightings(node.number)]
            kept = {sighting.label for sighting in sightings if sighting.time <= time}
            unseen = {sighting.label for sighting in sightings}.union(node.state.labels) - kept
            gone = replace(node.with_state(status="merged", sightings=0), match_label=None)
            graph.revise(node, past or gone, unseen)
    graph.horizon = projection.map.captions.horizon = time
    return projection


def readings(projection):
    """Return all that queries can read of a projection's map. What needs every node is read last."""
    view, graph = ScopeView(projection), projection.map.graph
    labels = [graph.labels.entry(number).text for number in range(len(graph.labels))]
    found = {label: [n for n in graph.nodes_with_label(label) if graph.node(n).is_listed] for label in labels}
    nodes = [graph.node(number) for number in range(graph.node_count)]
    listed = [node for node in nodes if node.is_listed]
    return {
        "found": found,
        "nodes": nodes,
        "within": [graph.grid.within(node.state.position, 3) for node in listed],
        "shown": [object_details(view, node, 0, 10) for node in listed],
        "histories": [object_history(view, node) for node in listed],
        "observations": list(graph.observations(None, None)),
        "nearest": list(graph.grid.nearest(0, 0, 12)),
        "cells": list(graph.grid.cells(-math.inf, math.inf)),
        "changed": list(graph.changed_nodes()),
        "counts": (shown_counts(view), [graph.present_count(label) for label in (None, *labels)]),
        "hash": projection.full_hash(),
    }
