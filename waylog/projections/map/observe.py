"""The fold of one observation's labels into the graph, and the order of its rules."""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from waylog.projections.map import tracking
from waylog.projections.map.absence import EDGE_RANGE_FACTOR, AbsenceDetector, EmptyView, shows_gone
from waylog.projections.map.appearance import store_crops
from waylog.projections.map.association import FrameMatcher
from waylog.projections.map.depth_views import DepthView
from waylog.projections.map.doubt import REACH_FACTOR, SAME_RANGE, DetectorFrame, Look
from waylog.projections.map.footprints import StoredCrop
from waylog.projections.map.fusion import PartFuser
from waylog.projections.map.graph import NodeChange, ObjectGraph
from waylog.projections.map.grid import GridCell
from waylog.projections.map.nodes import ObjectNode
from waylog.projections.map.observation_table import FrameObservation
from waylog.projections.map.pose_join import PosedObservation
from waylog.projections.map.replacement import split_replacement
from waylog.projections.map.sightings import AIM_METRES, StoredSighting, region_ids, sightings_of
from waylog.projections.map.spatial_match import range_of
from waylog.projections.map.surroundings import Surroundings
from waylog.projections.map.trajectories import Pose
from waylog.projections.map.vicinity import pair_by_vicinity, search_points
from waylog.projections.store.tables import TableStore
from waylog.projections.store.vectors import VectorTable
from waylog.schemas.events import LabelsSeen
from waylog.schemas.records import Sighting
from waylog.schemas.settings import Settings

RULE_BY_STATUS_CHANGE = {("missing", "present"): "graph.return", ("retracted", "retracted"): "graph.suppress"}
MAX_REACH = 60.0
"""Metres. No detector is expected to find an object again from farther."""
REACH_DECAY = 0.99
"""The share of a detector's reach that is kept at each frame, so that one far reading is soon forgotten."""


class Pairing(NamedTuple):
    """What association has made of an observation's sightings, which are known by their slots."""

    pairs: dict[int, int]
    """The number of the node of each sighting that has one."""
    crops: dict[str, StoredCrop]
    """By their sightings' ids."""
    starts: Collection[int] = ()
    """The sightings that begin a track."""
    moves: Collection[int] = ()
    """Those whose appearance shows that their object has moved there."""


class LabelFolder:
    """The rules by which labels change the graph of one scope."""

    def __init__(
        self,
        store: TableStore,
        scope: str,
        graph: ObjectGraph,
        vectors: VectorTable,
        absences: AbsenceDetector,
        fuser: PartFuser,
    ) -> None:
        self._graph, self._vectors, self._absences = graph, vectors, absences
        self.fuser = fuser
        self._reaches = store.table(scope, "reach by source", float)

    def fold(self, posed: PosedObservation, settings: Settings) -> list[NodeChange]:
        """Fold an observation, and return the changes. The steps are:

        1. End the tracks that have been lost.
        2. Pair the sightings with nodes.
        3. Add each sighting to its node, or make a node of it.
        4. Split the nodes that turn out to be two objects, and fuse those that turn out to be one.
        5. Count the frame against the nodes that it looked at and did not report: as absence, or as doubt.
        """
        event, pose, (offset, *_), time = posed
        assert isinstance(event, LabelsSeen)
        graph, view = self._graph, DepthView.of(event, offset, time)
        sightings, crops = sightings_of(event, pose, settings), store_crops(graph, event, offset)
        unnamed_ids = region_ids(event)
        named = {slot: sighting for slot, sighting in enumerate(sightings) if sighting.id not in unnamed_ids}
        unique = {slot: sighting for slot, sighting in named.items() if not sighting.duplicate_of}
        changes, reach = list(tracking.lose_tracks(graph, time, settings)), self._reach(event, named.values())
        frame = DetectorFrame(event, pose, view, time)
        if reach is None and view is None and not event.regions:  # Bare labels need none of the geometry.
            pairs = pair_by_vicinity(graph, self._vectors, unique, (), settings)
            return changes + self._record(posed, frame, sightings, Pairing(pairs, crops), settings)

        cells = self._cells_around(sightings, pose, view, reach or 0, settings)
        around = Surroundings(cells)
        unnamed = Surroundings(cells, unnamed=True) if len(graph.crops) else None
        matcher = FrameMatcher(graph, self._vectors, frame, around, crops, settings)
        matcher.match(unique)
        if unnamed:
            matcher.match_regions(
                {slot: seen for slot, seen in enumerate(sightings) if slot not in named}, unnamed
            )
        for start in matcher.starts:
            changes += tracking.join_steps(graph, start, settings)
        for slot, bearing in matcher.bearings.items():
            sightings[slot] = bearing
        pairing = Pairing(matcher.pairs, crops, {start.slot for start in matcher.starts}, matcher.displaced)
        changes += (recorded := self._record(posed, frame, sightings, pairing, settings))
        sighted = {change.after.number for change in recorded}
        for slot, number in matcher.displaced.items():
            if number not in sighted:
                run = [EmptyView(time, event.time, offset)]
                changes.append(
                    self._absences.mark_missing(graph.node(number), run, settings, sightings[slot].id)
                )
        misnamed = (
            new.after for new in recorded if new.sighting and new.sighting.label != new.after.match_label
        )
        for node in (graph.node(node.number) for node in misnamed):
            if parts := split_replacement(graph, node, matcher.has_label, settings):
                self.fuser.keep_apart(*(part.after for part in parts))
                changes += parts
        fused = []
        for slot, nearby in matcher.nearby.items():
            if not sighted.issuperset(nearby):
                others = [number for number in nearby if number not in sighted]
                fused += self.fuser.fuse(graph.node(recorded[slot].after.number), others, settings)
        if fused:
            changes += fused
            sighted |= {graph.resolve_merges(number).number for number in sighted}

        if picture := frame.picture:
            in_sight = around.in_view(picture)
        else:
            in_sight = around.within(pose.position, (1 + SAME_RANGE) * (reach or 0) + AIM_METRES)
        unseen = self._looks(frame, in_sight, sighted)
        if picture:
            regions = self._looks(frame, unnamed.in_view(picture), sighted) if unnamed else []
            gone = [
                node
                for node, relative, depth in unseen + regions
                if depth == "behind"
                and relative[2] <= settings.graph_sight
                and shows_gone(picture, node, settings)
            ]
            changes += (missing := list(self._absences.fold(picture.view, gone, settings)))
            if missing:
                unseen = self._looks(frame, in_sight, sighted)
        if reach is not None:
            if not around.are_all_placed:
                unplaced = set(graph.grid.unplaced_near(pose.position, AIM_METRES)).difference(in_sight)
                unseen += self._looks(frame, sorted(unplaced), sighted)
            changes += frame.count_misses(graph, unseen, settings)
        return changes

    def _looks(self, frame: DetectorFrame, numbers: Iterable[int], sighted: Collection[int]) -> list[Look]:
        """Return a frame's look at each of the numbered nodes that is present and was not reported."""
        nodes = [self._graph.node(number) for number in numbers if number not in sighted]
        return [frame.look_at(node) for node in nodes if node.state.status == "present"]

    def _reach(self, frame: LabelsSeen, sightings: Collection[Sighting]) -> float | None:
        """Return how far the frame's source has lately found anything, or None if it is no detector."""
        reach = self._reaches.get(key := frame.source or "")
        if not sightings:
            return reach
        if not (ranges := [range_of(sighting) for sighting in sightings if not sighting.is_bare]):
            return None
        self._reaches.put((key,), reach := max(min(max(ranges), MAX_REACH), REACH_DECAY * (reach or 0)))
        return reach

    def _cells_around(
        self,
        sightings: Collection[Sighting],
        pose: Pose,
        view: DepthView | None,
        reach: float,
        settings: Settings,
    ) -> list[GridCell]:
        """Return the cells of the nodes that the sightings may be of, or that the frame may look at."""
        grid = self._graph.grid
        x, y, *_ = view.camera_pose if view else pose.position
        radius = max(REACH_FACTOR * reach + AIM_METRES, EDGE_RANGE_FACTOR * settings.graph_sight)
        inside = radius - settings.graph_radius
        points = (point for sighting in sightings for point in search_points(sighting, settings))
        beyond = [(px, py) for px, py, _ in points if abs(px - x) > inside or abs(py - y) > inside]
        cells = (*grid.cells_near(beyond, settings.graph_radius), *grid.cells_near([(x, y)], radius))
        return list({(cell.column, cell.row): cell for cell in cells}.values())

    def _record(
        self,
        posed: PosedObservation,
        frame: DetectorFrame,
        sightings: Sequence[Sighting],
        pairing: Pairing,
        settings: Settings,
    ) -> list[NodeChange]:
        """Store an observation and its sightings, and return the change that each sighting made."""
        event, pose, (offset, *_), time = posed
        assert isinstance(event, LabelsSeen)
        graph, first, changes = self._graph, self._graph.counts.sightings, dict[str, NodeChange]()
        (pairs, crops, starts, moves), regions = pairing, region_ids(event)
        for slot, sighting in enumerate(sightings):
            aim = None if sighting.id in regions else frame.aim_of(sighting)
            lacks_depth = bool(aim and aim.point and frame.view)
            stored = StoredSighting(first + slot, sighting, pose.yaw, offset, slot, time, aim, lacks_depth)
            if crops and (crop := crops.get(sighting.id)):
                stored = replace(stored, crop=crop, is_move=slot in moves, is_region=sighting.id in regions)
            if sighting.duplicate_of:
                node = graph.node(changes[sighting.duplicate_of].after.number)
                change = NodeChange(node, node, "graph.duplicate", sighting)
            elif slot in pairs:
                # A merged node goes on catching what would otherwise make it again. So its survivor
                # may have had a sighting of this frame already, and is read only now.
                stored, change = _refresh(graph.resolve_merges(pairs[slot]), stored, slot in starts, settings)
            else:
                node = ObjectNode.from_sighting(graph.counts.nodes, stored, settings)
                change = NodeChange(None, node, "graph.create", sighting)
            if stored.crop:
                change = replace(change, after=change.after.with_crops_of([stored]))
            graph.record(change.before, change.after, stored)
            changes[sighting.id] = change
        if sightings:
            labels, nodes = (
                [seen.label for seen in sightings],
                [change.after.number for change in changes.values()],
            )
            duplicates = sum(sighting.duplicate_of is not None for sighting in sightings)
            observation = FrameObservation(
                event.time, event.robot, pose.position, labels, nodes, offset, duplicates
            )
            graph.add_observation(observation, first, list(changes))
        return list(changes.values())


def _refresh(
    node: ObjectNode, stored: StoredSighting, starts_track: bool, settings: Settings
) -> tuple[StoredSighting, NodeChange]:
    """Return a sighting as its node is to keep it, and the change that it makes to that node."""
    in_motion = starts_track or (node.state.moving and node.keeps_moving(stored, settings))
    misses = node.existence.recent_misses if stored.ledger_time >= node.latest else 0.0
    if in_motion or misses:
        stored = replace(stored, misses=misses, in_motion=in_motion)
    after, rule = node.refreshed(stored, settings), tracking.TRACK_RULE if in_motion else "graph.refresh"
    if node.state.status != "present":
        rule = RULE_BY_STATUS_CHANGE.get((node.state.status, after.state.status), rule)
    return stored, NodeChange(node, after, rule, stored.sighting)
