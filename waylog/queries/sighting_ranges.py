"""An object's sightings on either side of a time. Its stages tell where to begin, so few others are read."""

import math
from collections.abc import Iterator

from waylog.projections.views import MapView, ObjectNode, StoredSighting, counted


def sightings_since(graph: MapView, node: ObjectNode, time: float) -> Iterator[StoredSighting]:
    """Yield an object's counted sightings from a time on, in order of arrival."""
    stage = graph.stage_before(node, time)
    following = counted(graph.sightings(node.number, start=stage.start if stage else 0))
    return (stored for stored in following if stored.sighting.time >= time)


def sightings_until(graph: MapView, node: ObjectNode, time: float) -> Iterator[StoredSighting]:
    """Yield an object's sightings up to a time, duplicates too, the last to arrive first.

    A sighting that came late may be of any time, so the reading begins no earlier than the last such.
    """
    number, time = node.number, min(time, graph.horizon)
    later = graph.stages_after(number, graph.stage_before(node, math.nextafter(time, math.inf)))
    if stage := next((stage for stage in later if graph.is_in_order_from(number, stage.start)), None):
        backwards = graph.sightings_before(number, stage.start + 1)
    else:
        backwards = graph.sightings(number, newest_first=True)
    return (stored for stored in backwards if stored.sighting.time <= time)


def embedded_sightings(graph: MapView, node: ObjectNode) -> Iterator[StoredSighting]:
    """Yield the sightings of the crops that an object keeps, unless they have expired."""
    for crop in node.crops:
        if found := graph.locate(graph.crops.sighting(crop.number)):
            stored = next(graph.sightings(node.number, start=found[1]), None)
            if stored and stored.number == found[1]:
                yield stored
