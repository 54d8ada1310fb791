"""Data association of a whole frame at once: one to one, by geometry first, then by label and appearance."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial

from waylog.projections.map.appearance import find_newcomer, likeness
from waylog.projections.map.assignment import assign
from waylog.projections.map.doubt import DetectorFrame
from waylog.projections.map.estimate import extent_of
from waylog.projections.map.footprints import StoredCrop
from waylog.projections.map.graph import ObjectGraph
from waylog.projections.map.nodes import ObjectNode
from waylog.projections.map.rays import distance, project_onto_ray
from waylog.projections.map.sightings import as_bearing
from waylog.projections.map.spatial_match import match_position, miss_under_other_label, size_ratio
from waylog.projections.map.surroundings import Surroundings
from waylog.projections.map.tracking import TrackStart, find_starts, is_creeping, miss_in_motion
from waylog.projections.map.vicinity import like_nodes_near, may_catch, pair_by_vicinity
from waylog.projections.store.vectors import VectorTable
from waylog.schemas.records import Sighting
from waylog.schemas.settings import Settings

PairCost = Callable[[ObjectNode, Sighting], float | None]

LABEL_COST, SIZE_COST, DOUBT_COST, BEARING_COST = 0.5, 0.3, 0.2, 0.2
"""The most that each adds to the 0 to 1 of a pair's geometry. They choose among the nodes in the gate."""
APPEARANCE_COST, LIKENESS_RANGE = 0.4, 0.15
"""The most that it adds to look less like a sighting than another node does, and how much less that is."""
NEW_OBJECT_COST = 2.0
MAX_OPTIONS = 16
"""The most nodes that a sighting is compared with in one round. It bounds the work on a heap of things."""


class FrameMatcher:
    """The pairing of one observation's sightings with nodes. Sightings are known by their slots."""

    def __init__(
        self,
        graph: ObjectGraph,
        vectors: VectorTable,
        frame: DetectorFrame,
        around: Surroundings,
        crops: Mapping[str, StoredCrop],
        settings: Settings,
    ) -> None:
        self._graph, self._vectors, self._settings = graph, vectors, settings
        self._frame, self._around, self._crops = frame, around, crops
        self.pairs: dict[int, int] = {}
        """The number of each paired sighting's node."""
        self.nearby: dict[int, list[int]] = {}
        """The numbers of the nodes in or near each sighting's gate."""
        self.starts: list[TrackStart] = []
        """The pairs that begin a track."""
        self.bearings: dict[int, Sighting] = {}
        """The sightings whose depth was that of the background, as they are without it."""
        self.displaced: dict[int, int] = {}
        """For each sighting of an object that has taken another's place, the number of that other."""

    def match(self, sightings: Mapping[int, Sighting]) -> None:
        """Pair as many of the sightings as can be. Each step takes those that the steps before it have left:

        1. Positions and bearings, with the nodes that have positions, at the least total cost. A pair goes to
           another node if its crop shows that this one has taken the place.
        2. Any sighting, with a like node in its vicinity, where one of the two has no position.
        3. Positions, with the nodes that they show to be moving.
        4. Positions, with a node that is still there and stands in front of them.
        """
        graph, settings, frame = self._graph, self._settings, self._frame
        located = {
            slot: seen for slot, seen in sightings.items() if seen.ray or seen.position_source == "measured"
        }
        self.nearby = self._pair_optimally(located, graph.moving(), self._cost)
        if self._crops:
            self._follow_swaps(located)
        self.starts = [
            TrackStart(0.0, slot, number)
            for slot, number in self.pairs.items()
            if slot not in self.displaced
            and is_creeping(graph, graph.node(number), located[slot], frame, settings)
        ]
        if len(self.pairs) == len(sightings):
            return
        if len(located) < len(sightings) or not self._around.are_all_placed:
            left = self._unpaired(sightings)
            self.pairs |= pair_by_vicinity(graph, self._vectors, left, self.pairs.values(), settings)
        if not (left := {slot: seen for slot, seen in self._unpaired(located).items() if not seen.ray}):
            return
        taken, recent = (
            set(self.pairs.values()),
            self._around.seen_between(frame.time - 2 * settings.graph_track, frame.time),
        )
        unseen = (graph.node(number) for number in recent if number not in taken)
        present = [node for node in unseen if node.state.status == "present"]
        self.starts += find_starts(left, present, frame, self._are_alike, settings)
        self.pairs |= {start.slot: start.number for start in self.starts}
        if view := frame.view:
            bearings = {
                slot: as_bearing(seen, view.camera_pose)
                for slot, seen in self._unpaired(left).items()
                if seen.width and seen.box
            }
            ranges = {seen.id: distance(seen.position, view.origin) for seen in left.values()}

            def cost_in_front(node: ObjectNode, bearing: Sighting) -> float | None:
                is_in_front = distance(node.state.position, view.origin) < ranges[bearing.id]
                is_there = node.state.status == "present" and frame.look_at(node)[2] == "surface"
                return (
                    self._cost(node, bearing)
                    if is_in_front and is_there and self.has_label(node, bearing.label)
                    else None
                )

            self._pair_optimally(bearings, [], cost_in_front)
            self.bearings = {slot: bearing for slot, bearing in bearings.items() if slot in self.pairs}

    def match_regions(self, regions: Mapping[int, Sighting], unnamed: Surroundings) -> None:
        """Pair each region with the nearest unnamed node that began as the same patch, in its colours."""
        gates = unnamed.in_gates(list(regions.values()), self._settings) if regions else ()
        for (slot, region), numbers in zip(regions.items(), gates, strict=True):
            if not (crop := self._crops.get(region.id)):
                continue
            for node in (self._graph.node(number) for number in numbers if number not in self.pairs.values()):
                firsts = (first for *_, first in node.crops[:1])
                if any(
                    crop.footprint.is_same_patch(first) and crop.footprint.has_colours_of(first)
                    for first in firsts
                ):
                    self.pairs[slot] = node.number
                    break

    def _follow_swaps(self, located: Mapping[int, Sighting]) -> None:
        """Move each pair to the object that its crop looks like, unless that one is seen in its own place."""
        graph, swaps = self._graph, dict[int, int]()
        for slot, number in self.pairs.items():
            sighting, node = located[slot], graph.node(number)
            is_at_rest = node.state.status == "present" and not node.state.moving
            crop = self._crops.get(sighting.id)
            if crop and is_at_rest and not sighting.ray and node.latest < self._frame.time:
                newcomer = find_newcomer(graph, crop, node, partial(self._like_nodes, sighting))
                if newcomer and newcomer.number not in swaps.values():
                    swaps[slot] = newcomer.number
        # A swap that is called off leaves its node in place, which may call off another.
        while True:
            in_place = {number for slot, number in self.pairs.items() if slot not in swaps}
            if in_place.isdisjoint(swaps.values()):
                break
            swaps = {slot: number for slot, number in swaps.items() if number not in in_place}
        self.displaced = {slot: self.pairs[slot] for slot in swaps}
        self.pairs |= swaps

    def _like_nodes(self, sighting: Sighting) -> list[ObjectNode]:
        """Return the believed objects of a like label around a sighting, last seen before this frame."""
        [numbers] = like_nodes_near(self._graph, self._vectors, [sighting], self._settings).values()
        nodes = map(self._graph.node, sorted(numbers))
        return [
            node
            for node in nodes
            if node.is_listed and not node.is_doubtful and node.latest < self._frame.time
        ]

    def _unpaired(self, sightings: Mapping[int, Sighting]) -> dict[int, Sighting]:
        return {slot: sighting for slot, sighting in sightings.items() if slot not in self.pairs}

    def _pair_optimally(
        self, sightings: Mapping[int, Sighting], movers: Sequence[ObjectNode], cost: PairCost
    ) -> dict[int, list[int]]:
        """Add the pairs of least total cost, and return the nodes in or near each sighting's gate."""
        if not (sightings and (self._around or movers)):
            return {}
        gates = self._around.in_gates(list(sightings.values()), self._settings)
        nearby, slots = dict(zip(sightings, gates, strict=True)), list(sightings)
        moving = [mover.number for mover in movers]
        while slots:
            taken, costs = set(self.pairs.values()), dict[int, dict[int, float]]()
            for slot in slots:
                sighting, options = sightings[slot], costs.setdefault(slot, {})
                for number in nearby[slot] + moving:
                    if (
                        number not in taken
                        and (price := cost(self._graph.node(number), sighting)) is not None
                    ):
                        options[number] = price
                        if len(options) == MAX_OPTIONS:
                            break
                if len(options) > 1 and (crop := self._crops.get(sighting.id)):
                    self._add_appearance_costs(crop, options)
            self.pairs |= (paired := assign(costs, NEW_OBJECT_COST))
            slots = [
                slot for slot in slots if paired and slot not in paired and len(costs[slot]) == MAX_OPTIONS
            ]
        return nearby

    def _add_appearance_costs(self, crop: StoredCrop, costs: dict[int, float]) -> None:
        """Raise the cost of each node that looks less like a crop than another of the nodes does."""
        values = ((number, likeness(self._graph, [crop], self._graph.node(number).crops)) for number in costs)
        likenesses = {number: value for number, value in values if value is not None}
        for number, value in likenesses.items():
            costs[number] += APPEARANCE_COST * min(1, (max(likenesses.values()) - value) / LIKENESS_RANGE)

    def _cost(self, node: ObjectNode, sighting: Sighting) -> float | None:
        """Return the cost of taking a sighting to be of a node, or None if it cannot be."""
        match, ray = match_position(node.estimate, sighting, self._settings), sighting.ray
        miss = match[1] if match else math.inf
        if node.state.moving and not ray:
            miss = min(miss, miss_in_motion(node, sighting, self._frame.time, self._settings))
        if miss > 1 or (node.retracted_under and not may_catch(node, sighting, self._vectors)):
            return None
        width = ray.spread * project_onto_ray(ray, node.state.position)[0] if ray else sighting.width
        if not self.has_label(node, sighting.label):
            sizes = (width, node.estimate.size) if ray else (max(extent_of(sighting)), node.estimate.length)
            miss = miss_under_other_label(miss, *sizes)
            if miss > 1 or not _may_be_misnamed(node, sighting.label):
                return None
        cost = miss + SIZE_COST * (1 - 1 / size_ratio(width, node.estimate.size))
        if sighting.label != node.match_label:
            cost += LABEL_COST * (1 - node.state.labels.get(sighting.label, 0))
        is_disbelieved = node.is_doubtful or node.state.status == "retracted"
        if node.crops and node.state.status == "missing":  # Another may have taken its very place.
            is_disbelieved = True
        return cost + DOUBT_COST * is_disbelieved + BEARING_COST * bool(ray)

    def has_label(self, node: ObjectNode, label: str) -> bool:
        """Return whether a label means the same as the one that the detector or a person gave a node."""
        return self._are_alike(label, node.match_label or "") or self._are_alike(label, node.state.label)

    def _are_alike(self, a: str, b: str) -> bool:
        """Return whether two labels mean the same."""
        return (1.0 if a == b else self._vectors.similarity(a, b)) > self._settings.graph_similarity


def _may_be_misnamed(node: ObjectNode, label: str) -> bool:
    """Return whether a sighting under an unlike label may be of a node, rather than of a thing in its place.

    It is not if the node is known to be gone. Nor may new labels outvote one that a task or an edit is about.
    """
    if node.state.status in ("missing", "retracted"):
        return False
    return node.is_label_fixed or not node.is_trusted or label in node.state.labels
