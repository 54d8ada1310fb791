"""Appearance in the map: the crops of sightings, the unnamed regions, and which objects look alike."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from waylog.projections.map.footprints import Footprint, StoredCrop, footprint_of, have_same_colours
from waylog.projections.map.graph import ObjectGraph
from waylog.projections.map.nodes import ObjectNode
from waylog.projections.map.rays import distance
from waylog.projections.map.sightings import sighting_id
from waylog.projections.store.vectors import cosines
from waylog.schemas.events import LabelsSeen
from waylog.schemas.identity import id_prefix

LIKENESS_MARGIN = 0.03
"""By how much one likeness must exceed another to decide between two objects."""
UNLIKE = -1.0
"""The likeness of crops whose colours rule out that they are of one thing."""


def store_crops(graph: ObjectGraph, event: LabelsSeen, offset: int) -> dict[str, StoredCrop]:
    """Store the vectors of an observation's appearances, and return each crop by its sighting's id."""
    if not event.image_model:
        return {}
    crops, prefix = {}, id_prefix(event.key)
    for index, label in enumerate(event.labels_and_regions):
        if look := label.appearance:
            id = sighting_id(prefix, index)
            footprint = footprint_of(label, event.camera_pose, look.colours, look.quality)
            crops[id] = StoredCrop(
                graph.crops.add(event.image_model, look.vector, id, offset), event.time, footprint
            )
    return crops


def without_appearance(event: LabelsSeen) -> LabelsSeen:
    """Return an observation with its labels alone."""
    labels = tuple(replace(label, appearance=None) for label in event.labels)
    return replace(event, labels=labels, regions=None, image_model=None)


def likenesses(
    graph: ObjectGraph, rows: Sequence[Sequence[StoredCrop]], columns: Sequence[Sequence[StoredCrop]]
) -> NDArray[np.float64]:
    """Return the likeness of each pair of things, given by their crops. It is NaN if either has none.

    A likeness is the greatest cosine between two things' crops of like colours. Its scale depends on the
    model, so it is only ever compared with another likeness, or with `UNLIKE`.
    """
    table, counts = np.full((len(rows), len(columns)), np.nan), np.array(list(map(len, columns)), int)
    theirs = [crop for crops in columns for crop in crops] if any(rows) else []
    vectors, footprints = (
        [graph.crops.vector(crop.number) for crop in theirs],
        [crop.footprint for crop in theirs],
    )
    starts = (counts.cumsum() - counts)[counts > 0]
    for row, ours in zip(table, rows, strict=True):
        if ours and theirs:
            pairs = cosines([graph.crops.vector(crop.number) for crop in ours], vectors)
            pairs[~have_same_colours([crop.footprint for crop in ours], footprints)] = UNLIKE
            row[counts > 0] = np.maximum.reduceat(pairs.max(axis=0), starts)
    return table


def likeness(graph: ObjectGraph, ours: Sequence[StoredCrop], theirs: Sequence[StoredCrop]) -> float | None:
    """Return the likeness of two things, or None if either has no crop."""
    return float(likenesses(graph, [ours], [theirs])[0, 0]) if ours and theirs else None


def look_unlike(graph: ObjectGraph, a: ObjectNode, b: ObjectNode) -> bool:
    """Return whether the colours of two nodes' crops rule out that they are one thing."""
    return likeness(graph, a.crops, b.crops) == UNLIKE


def clear_best(values: NDArray[np.float64]) -> int | None:
    """Return the index of the likeness that is clearly the greatest, or None if none is or one is unknown."""
    if not len(values) or np.isnan(values).any():
        return None
    runner_up = np.partition(values, -2)[-2] if len(values) > 1 else UNLIKE
    return int(values.argmax()) if values.max() - runner_up >= LIKENESS_MARGIN else None


def lookalike(
    graph: ObjectGraph, crops: Sequence[StoredCrop], nodes: Sequence[ObjectNode]
) -> ObjectNode | None:
    """Return the node that some crops look clearly most like, or None if appearance cannot tell."""
    best = clear_best(likenesses(graph, [crops], [node.crops for node in nodes])[0])
    return None if best is None else nodes[best]


def find_newcomer(
    graph: ObjectGraph, crop: StoredCrop, node: ObjectNode, like_nodes: Callable[[], Iterable[ObjectNode]]
) -> ObjectNode | None:
    """Return the object that has taken a node's place, if a crop that was taken there shows one.

    The node must have been seen there from the same side, and never in these colours.
    """
    seen = crop.footprint
    is_comparable = any(seen.is_same_patch(own) and seen.is_same_side(own) for *_, own in node.crops)
    if not is_comparable or any(seen.has_colours_of(own) for *_, own in node.crops):
        return None
    others = [other for other in like_nodes() if other.number != node.number and other.crops]
    if (other := lookalike(graph, [crop], others)) is None:
        return None
    table = cosines([graph.crops.vector(crop.number)], [graph.crops.vector(own.number) for own in node.crops])
    return other if (likeness(graph, [crop], other.crops) or 0) - table.max() >= LIKENESS_MARGIN else None


def footprints_near(graph: ObjectGraph, x: float, y: float, radius: float) -> list[Footprint]:
    """Return the footprints around a point that still hold: their objects have neither gone nor moved."""
    nodes = (graph.resolve_merges(number) for _, number in graph.grid.near_any([(x, y)], radius))
    return [
        footprint
        for node in nodes
        if node.state.status != "missing"
        for *_, footprint in node.crops
        if not node.moves or distance(footprint.centre, node.state.position) <= footprint.width
    ]
