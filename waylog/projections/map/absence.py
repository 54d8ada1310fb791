"""When an object goes missing: only when its measured place was in clear view, and was seen to be empty."""

from bisect import bisect_right
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from waylog.projections.map.depth_views import DepthView, DepthViews, is_seen_empty
from waylog.projections.map.graph import NodeChange, ObjectGraph
from waylog.projections.map.nodes import MissingInterval, ObjectNode
from waylog.projections.map.trajectory_correction import TrajectoryCorrection
from waylog.projections.store.tables import TableStore
from waylog.schemas.events import LabelsSeen
from waylog.schemas.settings import Settings

EDGE_RANGE_FACTOR = 1.5
"""`graph.sight` is measured straight ahead. The edge of a picture of 96 degrees is so much further."""


class EmptyView(NamedTuple):
    ledger_time: float
    time: float
    offset: int


class AbsenceDetector:
    def __init__(self, store: TableStore, scope: str, graph: ObjectGraph) -> None:
        self._graph, self._looks = graph, DepthViews(store, scope)
        self._runs = store.table(scope, "empty views", list[EmptyView])

    def fold(
        self, frame: LabelsSeen, seen: Collection[int], settings: Settings, offset: int, ledger_time: float
    ) -> Iterator[NodeChange]:
        """`seen` are the nodes that the frame's labels were taken for."""
        if not (frame.view and frame.camera_pose):
            return
        self._looks.add(
            look := DepthView(frame.robot, frame.time, offset, frame.camera_pose, frame.view, ledger_time)
        )
        for node in self._in_sight([look], settings):
            if (
                node.number in seen
                or node.state.status != "present"
                or not is_seen_empty(node, look, settings)
            ):
                continue
            run = _add_empty_view(self._runs.get(node.number) or [], look, node.latest, settings)
            self._runs.put((node.number,), run if len(run) < settings.graph_absences else None)
            if len(run) >= settings.graph_absences:
                self._graph.rewrite(
                    node, after := node.with_missing_intervals([*node.spells, _missing_interval(run)])
                )
                yield NodeChange(node, after, "graph.missing", causes=tuple(each.offset for each in run))

    def correct(
        self, robot: str, warp: TrajectoryCorrection, moved: Iterable[NodeChange], settings: Settings
    ) -> Iterator[NodeChange]:
        """Judge again whatever has moved, and whatever a look that has moved could show."""
        numbers = {node.number for node in self._in_sight(self._looks.correct(robot, warp), settings)}
        for node in map(self._graph.node, sorted(numbers | {change.after.number for change in moved})):
            if node.is_listed and node.state.position_source == "measured":
                after, causes = self._judged(node, warp.since, settings)
                if after != node:
                    self._graph.rewrite(node, after)
                if after.state != node.state:
                    is_missing = after.state.status == "missing"
                    yield NodeChange(
                        node, after, "graph.missing" if is_missing else "graph.return", causes=causes
                    )

    def _judged(
        self, node: ObjectNode, since: float, settings: Settings
    ) -> tuple[ObjectNode, tuple[int, ...]]:
        since = max(since, node.moves[-1].time if node.moves else node.state.first_seen)
        sightings = list(self._graph.sightings(node.number))
        times = sorted(seen.ledger_time for seen in sightings)
        spells = [spell for spell in node.spells if spell.by_person or spell.declared_stamp < since]
        run = [each for each in self._runs.get(node.number) or () if each.time < since]
        causes: tuple[int, ...] = ()
        for look in self._looks.around(node.state.position, settings.graph_sight, since):
            last_seen = times[bisect_right(times, look.ledger_time) - 1]
            if not any(last_seen <= spell.declared <= look.ledger_time for spell in spells) and is_seen_empty(
                node, look, settings
            ):
                run = _add_empty_view(run, look, last_seen, settings)
                if len(run) >= settings.graph_absences:
                    spells.append(_missing_interval(run))
                    run, causes = [], tuple(each.offset for each in run)
        self._runs.put((node.number,), run or None)
        return node.with_missing_intervals(sorted(spells, key=lambda spell: spell.since), sightings), causes

    def _in_sight(self, looks: Iterable[DepthView], settings: Settings) -> Iterator[ObjectNode]:
        cameras = {(look.camera_pose[0], look.camera_pose[1]) for look in looks}
        numbers = (
            number
            for _, number in self._graph.grid.near_any(cameras, EDGE_RANGE_FACTOR * settings.graph_sight)
        )
        nodes = map(self._graph.node, sorted(numbers))
        return (node for node in nodes if node.state.position_source == "measured")


def _add_empty_view(
    run: list[EmptyView], look: DepthView, last_seen: float, settings: Settings
) -> list[EmptyView]:
    """The empty views since the last sighting. Two in one instant are one."""
    run = [each for each in run if each.ledger_time > last_seen]
    is_new = look.ledger_time > last_seen and all(
        abs(look.time - each.time) >= settings.gate_spacing for each in run
    )
    return sorted([*run, EmptyView(look.ledger_time, look.time, look.offset)]) if is_new else run


def _missing_interval(run: list[EmptyView]) -> MissingInterval:
    return MissingInterval(run[0].ledger_time, run[-1].ledger_time, False, run[0].time, run[-1].time)
