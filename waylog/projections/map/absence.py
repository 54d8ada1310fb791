"""When an object goes missing: only when its measured position was in clear view, and was seen empty."""

import math
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from msgspec.structs import replace

from waylog.projections.map.depth_views import DepthPicture, DepthView, DepthViews
from waylog.projections.map.graph import NodeChange, ObjectGraph
from waylog.projections.map.nodes import MissingInterval, ObjectNode
from waylog.projections.map.rays import distance
from waylog.projections.map.spatial_match import match_position
from waylog.projections.map.trajectory_correction import TrajectoryCorrection
from waylog.projections.store.tables import TableStore
from waylog.schemas.settings import Settings

EDGE_RANGE_FACTOR = 1.5
"""`graph.sight` is measured straight ahead. The edge of a picture of 96 degrees is so much further."""
SLIGHT_METRES, NEGLIGIBLE_METRES = 0.03, 0.001
"""A correction that shifts an object by less changes nothing that views showed between later sightings.

With the second, it changes nothing that they have shown since the last either.
"""


class EmptyView(NamedTuple):
    """One depth view in which an object's position was seen to be empty."""

    ledger_time: float
    time: float
    offset: int


class AbsenceDetector:
    """The rule that marks an object missing once `graph.absences` views in a row show it gone."""

    def __init__(self, store: TableStore, scope: str, graph: ObjectGraph) -> None:
        self._graph, self.views = graph, DepthViews(store, scope)
        self._runs = store.table(scope, "empty views", list[EmptyView])

    def fold(self, view: DepthView, gone: Iterable[ObjectNode], settings: Settings) -> Iterator[NodeChange]:
        """Count a depth view against the objects that it shows gone, and yield those that go missing."""
        self.views.add(view)
        for node in gone:
            run = _add_empty_view(self._runs.get(node.number) or [], view, node.latest, settings)
            self._runs.put((node.number,), run if len(run) < settings.graph_absences else None)
            if len(run) >= settings.graph_absences:
                yield self.mark_missing(node, run, settings)

    def mark_missing(
        self, node: ObjectNode, run: list[EmptyView], settings: Settings, displaced_by: str | None = None
    ) -> NodeChange:
        """Make an object missing, on the evidence of some views of its position, and return the change.

        `displaced_by` is the id of a sighting of another object there, if that is the evidence.
        """
        interval = replace(_missing_interval(run), displaced_by=displaced_by)
        after = node.with_missing_intervals([*node.missing_intervals, interval])
        self._graph.rewrite(node, after := after.assessed(settings))
        return NodeChange(node, after, "graph.missing", causes=tuple(empty.offset for empty in run))

    def correct(
        self, robot: str, correction: TrajectoryCorrection, moved: Iterable[NodeChange], settings: Settings
    ) -> Iterator[NodeChange]:
        """Decide again which objects are missing after a trajectory correction, and yield the changes.

        That covers every object that moved, and every one whose position a moved view shows or showed empty.
        """
        moved_views = list(self.views.correct(robot, correction))
        pictures, shifts = list(map(DepthPicture, moved_views)), dict[int, float]()
        for before, after in ((change.before, change.after) for change in moved):
            is_same = before and before.missing_intervals == after.missing_intervals
            shift = distance(before.state.position, after.state.position) if before and is_same else math.inf
            shifts[after.number] = shifts.get(after.number, 0.0) + shift
        since, until = correction.since, correction.until
        numbers = {node.number for node in self._nodes_in_range(moved_views, settings)}
        for node in map(self._graph.node, sorted(numbers | shifts.keys())):
            if not (node.is_listed and node.state.position_source == "measured"):
                continue
            declared = [old.declared_stamp for old in node.missing_intervals if old.declared_stamp >= since]
            if not (declared or node.is_established(math.inf, settings)):
                continue
            shift, is_concerned = shifts.get(node.number, 0.0), node.number in shifts
            is_concerned |= any(
                old.since_stamp <= until and since <= old.declared_stamp for old in node.missing_intervals
            )
            if not (is_concerned or any(shows_gone(picture, node, settings) for picture in pictures)):
                continue
            end = math.inf if shift > SLIGHT_METRES else max([until, *declared]) if shift else until
            after, causes = self._judge_again(node, since, end, settings)
            if shift > NEGLIGIBLE_METRES and end < node.state.last_seen:
                after, later_causes = self._judge_again(after, node.state.last_seen, math.inf, settings)
                causes = later_causes or causes
            if after != node:
                self._graph.rewrite(node, after)
            if after.state != node.state:
                rule = "graph.missing" if after.state.status == "missing" else "graph.return"
                yield NodeChange(node, after, rule, causes=causes)

    def _judge_again(
        self, node: ObjectNode, since: float, until: float, settings: Settings
    ) -> tuple[ObjectNode, tuple[int, ...]]:
        """Recompute a node's missing intervals from the depth views since a time.

        It goes on to the node's first sighting after `until`, if it has one. Returns the node, and the
        offsets of the views that last made it missing.
        """
        begun = (old.since_stamp for old in node.missing_intervals if old.declared_stamp >= since)
        since = max(min([since, *begun]), node.moves[-1].time if node.moves else node.state.first_seen)
        if (thinned := self._graph.thinned.time) is not None:  # Its views are gone, so their verdicts stand.
            since = max(since, math.nextafter(thinned, math.inf))
        base, sightings, end = self._graph.stages.before(node, since), [], math.inf
        for stored in self._graph.sightings(node.number, start=base.start if base else 0):
            if stored.sighting.time <= end:
                sightings.append(stored)
                end = stored.sighting.time if stored.sighting.time > until else end
            if end < math.inf and self._graph.stages.is_in_order_from(node.number, stored.number):
                break
        times = sorted([stored.ledger_time for stored in sightings] + ([base.node.latest] if base else []))
        intervals = [
            old
            for old in node.missing_intervals
            if old.by_person
            or not (since <= old.since_stamp and old.declared_stamp < end)
            or self._is_still_displaced(node, old, settings)
        ]
        run = [empty for empty in self._runs.get(node.number) or () if empty.time < since]
        causes: tuple[int, ...] = ()
        found: list[MissingInterval] = []
        for view in self.views.around(node.state.position, settings.graph_sight, since, end):
            last_seen = times[bisect_right(times, view.ledger_time) - 1]
            if any(last_seen <= old.declared <= view.ledger_time for old in (*intervals, *found)):
                if view.ledger_time > times[-1]:
                    break
            elif shows_gone(DepthPicture(view), node, settings):
                run = _add_empty_view(run, view, last_seen, settings)
                if len(run) >= settings.graph_absences:
                    found.append(_missing_interval(run))
                    run, causes = [], tuple(empty.offset for empty in run)
        if end == math.inf:
            self._runs.put((node.number,), run or None)
        intervals += node.with_missing_intervals(found, sightings).missing_intervals
        intervals.sort(key=lambda interval: interval.since)
        return node.with_missing_intervals(intervals).assessed(settings), causes

    def _is_still_displaced(self, node: ObjectNode, interval: MissingInterval, settings: Settings) -> bool:
        """Return whether an interval began with a sighting of another object that is in the node's place."""
        if not (found := interval.displaced_by and self._graph.locate(interval.displaced_by)):
            return False
        holder, number = found
        stored = next(self._graph.sightings_before(holder, number + 1), None)  # Or the last that is kept.
        if stored is None:
            return False
        return holder != node.number and bool(match_position(node.estimate, stored.sighting, settings))

    def _nodes_in_range(self, views: Iterable[DepthView], settings: Settings) -> Iterator[ObjectNode]:
        """Yield the nodes that are near enough to show in any of the views."""
        cameras = {(view.camera_pose[0], view.camera_pose[1]) for view in views}
        nearby = self._graph.grid.near_any(cameras, EDGE_RANGE_FACTOR * settings.graph_sight)
        return map(self._graph.node, sorted(number for _, number in nearby))


def shows_gone(picture: DepthPicture, node: ObjectNode, settings: Settings) -> bool:
    """Return whether a view shows the measured position of an established object at rest to be empty."""
    state = node.state
    if state.position_source != "measured" or state.moving:
        return False
    return node.is_established(picture.view.ledger_time, settings) and picture.is_seen_empty(
        picture.camera.relative(state.position), node.estimate.size, settings.graph_sight
    )


def _add_empty_view(
    run: list[EmptyView], view: DepthView, last_seen: float, settings: Settings
) -> list[EmptyView]:
    """Return the run of empty views since the last sighting, with this view added.

    A view within `gate.spacing` of another in the run is not added.
    """
    run = [empty for empty in run if empty.ledger_time > last_seen]
    is_spaced = all(abs(view.time - empty.time) >= settings.gate_spacing for empty in run)
    is_new = view.ledger_time > last_seen and is_spaced
    return sorted([*run, EmptyView(view.ledger_time, view.time, view.offset)]) if is_new else run


def _missing_interval(run: list[EmptyView]) -> MissingInterval:
    """Return the open missing interval that a full run of empty views proves."""
    return MissingInterval(run[0].ledger_time, run[-1].ledger_time, False, run[0].time, run[-1].time)
