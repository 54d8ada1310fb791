"""The fold of one observation's labels into the graph, and the order of its rules."""

from collections.abc import Collection, Iterator, Sequence

from msgspec.structs import replace

from waylog.projections.map import tracking
from waylog.projections.map.absence import EDGE_RANGE_FACTOR, AbsenceDetector
from waylog.projections.map.association import FrameMatcher
from waylog.projections.map.depth_views import DepthView
from waylog.projections.map.doubt import REACH_FACTOR, SAME_RANGE, DetectorFrame
from waylog.projections.map.fusion import PartFuser
from waylog.projections.map.graph import FrameObservation, NodeChange, ObjectGraph
from waylog.projections.map.nodes import ObjectNode
from waylog.projections.map.pose_join import PosedObservation
from waylog.projections.map.sightings import AIM_METRES, StoredSighting, aim_of, sightings_of
from waylog.projections.map.spatial_match import range_of
from waylog.projections.map.surroundings import Surroundings
from waylog.projections.map.trajectories import Pose
from waylog.projections.map.vicinity import pair_by_vicinity, search_points
from waylog.projections.store.tables import TableStore
from waylog.projections.store.vectors import VectorTable
from waylog.schemas.events import LabelsSeen
from waylog.schemas.identity import EVENT_HASH_DIGITS, short_hash
from waylog.schemas.records import Sighting
from waylog.schemas.settings import Settings

RULE_BY_STATUS_CHANGE = {("missing", "present"): "graph.return", ("retracted", "retracted"): "graph.suppress"}
MAX_REACH = 60.0
"""Metres. No detector is expected to find an object again from farther."""


class LabelFolder:
    """The rules by which labels change the graph of one scope."""

    def __init__(
        self,
        store: TableStore,
        scope: str,
        graph: ObjectGraph,
        vectors: VectorTable,
        absences: AbsenceDetector,
    ) -> None:
        self._graph, self._vectors, self._absences = graph, vectors, absences
        self._fuser = PartFuser(store, scope, graph)
        self._reaches = store.table(scope, "reach by source", float)

    def fold(self, posed: PosedObservation, settings: Settings) -> list[NodeChange]:
        """Fold an observation, and return the changes. The steps are:

        1. End the tracks that have been lost.
        2. Pair positions and bearings with the nodes that have positions, all at once.
        3. Pair what is left by vicinity, and then with the nodes that it shows to be moving.
        4. Add each sighting to its node, or make a node of it.
        5. Fuse the nodes that turn out to be parts of one object.
        6. Count the frame against the nodes that it looked at and did not report: as doubt, or as absence.
        """
        frame, pose, (offset, *_), time = posed
        assert isinstance(frame, LabelsSeen)
        graph, event_hash = self._graph, short_hash(frame.key)[:EVENT_HASH_DIGITS]
        sightings = sightings_of(frame, pose, event_hash, settings)
        view = DepthView.of(frame, offset, time)
        stored = list(_stored(sightings, posed, frame, view, graph.counts.sightings))
        unique = {slot: sighting for slot, sighting in enumerate(sightings) if not sighting.duplicate_of}
        changes = list(tracking.lose_tracks(graph, time, settings))
        reach = self._reach(frame, sightings)
        if reach is None and view is None:  # Bare labels need none of the geometry.
            changes += self._record(
                stored, pair_by_vicinity(graph, self._vectors, unique, (), settings), (), settings
            )
            self._add_observation(frame, pose, event_hash, stored, changes)
            return changes

        located = {
            slot: seen for slot, seen in unique.items() if seen.ray or seen.position_source == "measured"
        }
        around = self._surroundings(located.values(), pose, view, reach or 0, settings)
        matcher, detector = (
            FrameMatcher(graph, self._vectors, time, settings),
            DetectorFrame(frame, pose, view, time),
        )
        pairs = matcher.pair(located, around, graph.moving())
        if left := {slot: sighting for slot, sighting in unique.items() if slot not in pairs}:
            pairs |= pair_by_vicinity(graph, self._vectors, left, pairs.values(), settings)
        starts = []
        if new := {
            slot: stored[slot]
            for slot in left
            if slot not in pairs and left[slot].position_source == "measured"
        }:
            taken = set(pairs.values())
            recent = around.seen_between(time - 2 * settings.graph_track, time)
            recent = [node for node in recent if node.number not in taken and node.state.status == "present"]
            starts = tracking.find_starts(new, recent, detector.shows_departure, matcher.are_alike, settings)
        for start in starts:
            changes += tracking.join_steps(graph, start, settings)
            pairs[start.slot] = start.number
        changes += self._record(stored, pairs, {start.slot for start in starts}, settings)
        numbers = self._add_observation(frame, pose, event_hash, stored, changes)

        sighted = set(numbers)
        for slot in located:
            nearby = [number for number in matcher.nearby.get(slot, ()) if number not in sighted]
            if nearby:
                changes += self._fuser.fuse(graph.node(numbers[slot]), map(graph.node, nearby), settings)
        sighted |= {graph.resolve_merges(number).number for number in numbers}

        in_sight = (
            around.in_view(view.grid, view.camera_pose)
            if view
            else around.within(pose.position, (1 + SAME_RANGE) * (reach or 0) + AIM_METRES)
        )
        unseen = [node.number for node in in_sight if node.number not in sighted]
        if view:
            changes += self._absences.fold(view, map(graph.node, unseen), settings)
        if reach is not None:
            beside = graph.grid.unplaced_near(pose.position, AIM_METRES)
            nodes = map(graph.node, [*unseen, *sorted(set(beside).difference(sighted, unseen))])
            changes += detector.count_misses(graph, nodes, settings)
        return changes

    def _reach(self, frame: LabelsSeen, sightings: Sequence[Sighting]) -> float | None:
        """Return the farthest that the frame's source has found anything, or None if it is no detector's frame."""
        reach = self._reaches.get(key := frame.source or "")
        if not sightings:
            return reach
        if not (ranges := [range_of(sighting) for sighting in sightings if not sighting.is_bare]):
            return None
        if reach is None or min(max(ranges), MAX_REACH) > reach:
            self._reaches.put((key,), reach := min(max(ranges), MAX_REACH))
        return reach

    def _surroundings(
        self,
        sightings: Collection[Sighting],
        pose: Pose,
        view: DepthView | None,
        reach: float,
        settings: Settings,
    ) -> Surroundings:
        """Return the nodes that the sightings may be of, and those that the frame may have looked at."""
        grid = self._graph.grid
        points = {point[:2] for sighting in sightings for point in search_points(sighting, settings)}
        x, y, *_ = view.camera_pose if view else pose.position
        radius = max(REACH_FACTOR * reach + AIM_METRES, EDGE_RANGE_FACTOR * settings.graph_sight)
        return Surroundings(
            self._graph, [*grid.cells_near(points, settings.graph_radius), *grid.cells_near([(x, y)], radius)]
        )

    def _record(
        self,
        sightings: Sequence[StoredSighting],
        pairs: dict[int, int],
        starts: Collection[int],
        settings: Settings,
    ) -> Iterator[NodeChange]:
        """Add each sighting to the node that its slot is paired with, or to a new one, and yield the changes.

        `starts` are the slots of the sightings that begin a track.
        """
        graph, numbers = self._graph, dict[str, int]()
        for stored in sightings:
            sighting, before = stored.sighting, None
            if sighting.duplicate_of:
                before = after = graph.node(numbers[sighting.duplicate_of])
                rule = "graph.duplicate"
            elif stored.slot in pairs:
                # A merged node goes on catching what would otherwise make it again. So its survivor
                # may have had a sighting of this frame already, and is read only now.
                before = graph.resolve_merges(pairs[stored.slot])
                in_motion = stored.slot in starts or before.keeps_moving(stored, settings)
                if in_motion or before.existence.recent_misses:
                    misses = before.existence.recent_misses if stored.ledger_time >= before.latest else 0
                    stored = replace(stored, misses=misses, in_motion=in_motion)
                after = before.refreshed(stored, settings)
                usual_rule = tracking.TRACK_RULE if in_motion else "graph.refresh"
                rule = RULE_BY_STATUS_CHANGE.get((before.state.status, after.state.status), usual_rule)
            else:
                after, rule = ObjectNode.from_sighting(graph.counts.nodes, stored, settings), "graph.create"
            graph.record(before, after, stored)
            numbers[sighting.id] = after.number
            yield NodeChange(before, after, rule, sighting)

    def _add_observation(
        self,
        frame: LabelsSeen,
        pose: Pose,
        event_hash: str,
        stored: Sequence[StoredSighting],
        changes: list[NodeChange],
    ) -> list[int]:
        """Store which node each of a frame's sightings went to, and return those nodes' numbers."""
        numbers = [change.after.number for change in changes if change.sighting]
        if stored:
            sightings = [seen.sighting for seen in stored]
            labels, duplicates = (
                [seen.label for seen in sightings],
                sum(bool(seen.duplicate_of) for seen in sightings),
            )
            observation = FrameObservation(
                frame.time, frame.robot, pose.position, labels, numbers.copy(), stored[0].offset, duplicates
            )
            ids = [int(sighting.id[EVENT_HASH_DIGITS:], 16) for sighting in sightings]
            self._graph.add_observation(observation, event_hash, stored[0].number, ids)
        return numbers


def _stored(
    sightings: Sequence[Sighting],
    posed: PosedObservation,
    frame: LabelsSeen,
    view: DepthView | None,
    first: int,
) -> Iterator[StoredSighting]:
    """Yield a frame's sightings as they are stored. `first` is the first one's number."""
    _, pose, (offset, *_), time = posed
    for slot, sighting in enumerate(sightings):
        aim = aim_of(sighting, frame, pose, view)
        lacks_depth = bool(aim and aim.point and view)
        yield StoredSighting(first + slot, sighting, pose.yaw, offset, slot, time, aim, lacks_depth)
