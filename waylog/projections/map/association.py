"""Data association of a whole frame at once: one to one, by geometry first, with labels as evidence."""

from collections.abc import Mapping, Sequence
from functools import cache
from itertools import islice

from waylog.projections.map.assignment import assign
from waylog.projections.map.graph import ObjectGraph
from waylog.projections.map.nodes import ObjectNode
from waylog.projections.map.rays import project_onto_ray
from waylog.projections.map.spatial_match import match_position
from waylog.projections.map.surroundings import Surroundings
from waylog.projections.map.tracking import miss_in_motion
from waylog.projections.map.vicinity import may_catch
from waylog.projections.store.vectors import VectorTable, cosines
from waylog.schemas.records import Sighting
from waylog.schemas.settings import Settings

OTHER_LABEL_STRICTNESS = 4.0
"""A sighting under another label must lie in a gate of half the width, which is a quarter of the cost."""
OTHER_LABEL_SIZE_RATIO = 2.0
"""Nor may it differ in width by more than this factor."""
LABEL_COST, SIZE_COST, DOUBT_COST, BEARING_COST = 0.5, 0.3, 0.2, 0.2
"""What a pair costs at most for each, on top of its geometry's 0 to 1. They choose among nodes in the gate."""
NEW_OBJECT_COST = 2.0
MAX_OPTIONS = 16
"""The most nodes that a sighting is compared with in one round. It bounds the work on a heap of things."""


class FrameMatcher:
    """The pairing of one observation's positions and bearings with the nodes that have positions."""

    def __init__(self, graph: ObjectGraph, vectors: VectorTable, time: float, settings: Settings) -> None:
        """`time` is the observation's ledger time."""
        self._graph, self._vectors, self._time, self._settings = graph, vectors, time, settings
        self.nearby: dict[int, list[int]] = {}
        """After `pair`, the numbers of the nodes in or near each sighting's gate, by its slot."""
        self._cosine = cache(lambda a, b: float(cosines(vectors.of([a]), vectors.of([b]))[0, 0]))

    def pair(
        self, sightings: Mapping[int, Sighting], around: Surroundings, movers: Sequence[ObjectNode]
    ) -> dict[int, int]:
        """Return, by each paired sighting's slot, its node's number. The pairs have the least total cost."""
        if not (sightings and (around or movers)):
            return {}
        nearby = self.nearby = dict(
            zip(sightings, around.in_gates(list(sightings.values()), self._settings), strict=True)
        )
        pairs: dict[int, int] = {}
        while nearby:
            taken = set(pairs.values())
            numbers = {slot: [mover.number for mover in movers] + near for slot, near in nearby.items()}
            costs = {slot: self._options(sightings[slot], numbers[slot], taken) for slot in nearby}
            pairs |= (paired := assign(costs, NEW_OBJECT_COST))
            is_crowded = {slot: len(options) == MAX_OPTIONS for slot, options in costs.items()}
            nearby = {
                slot: nearby[slot] for slot in nearby if paired and is_crowded[slot] and slot not in paired
            }
        return pairs

    def are_alike(self, a: str, b: str) -> bool:
        """Return whether two labels mean the same."""
        return (
            self._cosine(a, b) > self._settings.graph_similarity
            if a != b
            else self._settings.graph_similarity < 1
        )

    def _options(self, sighting: Sighting, numbers: list[int], taken: set[int]) -> dict[int, float]:
        """Return the costs of the first nodes that a sighting may be paired with, by their numbers."""
        nodes = (self._graph.node(number) for number in dict.fromkeys(numbers) if number not in taken)
        costs = ((node.number, cost) for node in nodes if (cost := self._cost(node, sighting)) is not None)
        return dict(islice(costs, MAX_OPTIONS))

    def _cost(self, node: ObjectNode, sighting: Sighting) -> float | None:
        """Return the cost of taking a sighting to be of a node, or None if it cannot be."""
        match = match_position(node.estimate, sighting, self._settings)
        miss = match[1] if match else None
        if node.state.moving and not sighting.ray:
            miss = miss_in_motion(node, sighting, self._time, miss, self._settings)
        if miss is None or not may_catch(node, sighting, self._vectors):
            return None
        ray, size = sighting.ray, node.estimate.size
        width = ray.spread * project_onto_ray(ray, node.state.position)[0] if ray else sighting.width
        ratio = max(width / size, size / width) if width and size else 1.0
        if not any(
            self.are_alike(sighting.label, label) for label in (node.match_label or "", node.state.label)
        ):
            # What stands where an object is known to be gone is more likely another thing than a misnaming.
            is_there = node.state.status in ("present", "merged")
            if not is_there or ratio > OTHER_LABEL_SIZE_RATIO or (miss := miss * OTHER_LABEL_STRICTNESS) > 1:
                return None
        label_cost = 0 if sighting.label == node.match_label else 1 - node.state.labels.get(sighting.label, 0)
        costs = LABEL_COST * label_cost + SIZE_COST * (1 - 1 / ratio) + DOUBT_COST * node.is_doubtful
        return miss + costs + BEARING_COST * bool(ray)
