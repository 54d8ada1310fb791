"""When an object goes missing: only when its measured place was in clear view, and was seen to be empty."""

from bisect import bisect_right
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from waylog.projections.graph.looks import Look, Looks, is_empty
from waylog.projections.graph.nodes import Node, Spell
from waylog.projections.graph.tables import Change, Graph
from waylog.projections.store import Store
from waylog.projections.warp import Warp
from waylog.schemas.events import LabelsSeen
from waylog.schemas.settings import Settings

WIDEST = 1.5
"""`graph.sight` is measured straight ahead. The edge of a picture of 96 degrees is so much further."""


class EmptyView(NamedTuple):
    ledger_time: float
    time: float
    offset: int


class Absences:
    def __init__(self, store: Store, scope: str, graph: Graph) -> None:
        self._graph, self._looks = graph, Looks(store, scope)
        self._runs = store.table(scope, "empty views", list[EmptyView])

    def fold(
        self, frame: LabelsSeen, seen: Collection[int], settings: Settings, offset: int, ledger_time: float
    ) -> Iterator[Change]:
        """`seen` are the nodes that the frame's labels were taken for."""
        if not (frame.view and frame.camera_pose):
            return
        self._looks.add(
            look := Look(frame.robot, frame.time, offset, frame.camera_pose, frame.view, ledger_time)
        )
        for node in self._in_sight([look], settings):
            if node.number in seen or node.state.status != "present" or not is_empty(node, look, settings):
                continue
            run = _extended(self._runs.get(node.number) or [], look, node.latest, settings)
            self._runs.put((node.number,), run if len(run) < settings.graph_absences else None)
            if len(run) >= settings.graph_absences:
                self._graph.rewrite(node, after := node.with_spells([*node.spells, _spell(run)]))
                yield Change(node, after, "graph.missing", causes=tuple(each.offset for each in run))

    def correct(
        self, robot: str, warp: Warp, moved: Iterable[Change], settings: Settings
    ) -> Iterator[Change]:
        """Judge again whatever has moved, and whatever a look that has moved could show."""
        numbers = {node.number for node in self._in_sight(self._looks.correct(robot, warp), settings)}
        for node in map(self._graph.node, sorted(numbers | {change.after.number for change in moved})):
            if node.is_listed and node.state.position_source == "measured":
                after, causes = self._judged(node, warp.since, settings)
                if after != node:
                    self._graph.rewrite(node, after)
                if after.state != node.state:
                    is_missing = after.state.status == "missing"
                    yield Change(
                        node, after, "graph.missing" if is_missing else "graph.return", causes=causes
                    )

    def _judged(self, node: Node, since: float, settings: Settings) -> tuple[Node, tuple[int, ...]]:
        since = max(since, node.moves[-1].time if node.moves else node.state.first_seen)
        sightings = list(self._graph.sightings(node.number))
        times = sorted(seen.ledger_time for seen in sightings)
        spells = [spell for spell in node.spells if spell.by_person or spell.declared_stamp < since]
        run = [each for each in self._runs.get(node.number) or () if each.time < since]
        causes: tuple[int, ...] = ()
        for look in self._looks.around(node.state.position, settings.graph_sight, since):
            last_seen = times[bisect_right(times, look.ledger_time) - 1]
            if not any(last_seen <= spell.declared <= look.ledger_time for spell in spells) and is_empty(
                node, look, settings
            ):
                run = _extended(run, look, last_seen, settings)
                if len(run) >= settings.graph_absences:
                    spells.append(_spell(run))
                    run, causes = [], tuple(each.offset for each in run)
        self._runs.put((node.number,), run or None)
        return node.with_spells(sorted(spells, key=lambda spell: spell.since), sightings), causes

    def _in_sight(self, looks: Iterable[Look], settings: Settings) -> Iterator[Node]:
        cameras = {(look.camera_pose[0], look.camera_pose[1]) for look in looks}
        numbers = (number for _, number in self._graph.grid.near_any(cameras, WIDEST * settings.graph_sight))
        nodes = map(self._graph.node, sorted(numbers))
        return (node for node in nodes if node.state.position_source == "measured")


def _extended(run: list[EmptyView], look: Look, last_seen: float, settings: Settings) -> list[EmptyView]:
    """The empty views since the last sighting. Two in one instant are one."""
    run = [each for each in run if each.ledger_time > last_seen]
    is_new = look.ledger_time > last_seen and all(
        abs(look.time - each.time) >= settings.gate_spacing for each in run
    )
    return sorted([*run, EmptyView(look.ledger_time, look.time, look.offset)]) if is_new else run


def _spell(run: list[EmptyView]) -> Spell:
    return Spell(run[0].ledger_time, run[-1].ledger_time, False, run[0].time, run[-1].time)
