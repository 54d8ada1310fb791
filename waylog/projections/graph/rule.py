"""EmbodiedLGR's write rule: a label refreshes a nearby node of like meaning, or else becomes a new one."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from waylog.projections.graph.nodes import Node
from waylog.projections.graph.tables import Graph
from waylog.projections.trajectory import Pose
from waylog.projections.vectors import Vectors, cosines
from waylog.schemas.events import Label, LabelsSeen
from waylog.schemas.identity import short_hash
from waylog.schemas.records import Position, PositionSource, Sighting
from waylog.schemas.settings import Settings

Place = tuple[Position, PositionSource]


class Change(NamedTuple):
    before: Node | None
    after: Node
    sighting: Sighting


def fold_frame(
    graph: Graph, vectors: Vectors, frame: LabelsSeen, pose: Pose, settings: Settings
) -> list[Change]:
    by_label: defaultdict[str, list[Sighting]] = defaultdict(list)
    for label in frame.labels:
        by_label[label.text].append(_sighting(label, frame, pose))
    # Found before anything is written, so the frame can never refresh a node that it made.
    alike = _alike_nearby(graph, vectors, by_label, settings)

    changes: list[Change] = []
    refreshed: set[int] = set()
    for text, sightings in by_label.items():
        candidates = [graph.node(number) for number in alike[text] - refreshed]
        pairs = dict(_pair(sightings, candidates, settings.graph_radius))
        for index, sighting in enumerate(sightings):
            if before := pairs.get(index):
                after = before.refreshed(sighting)
                refreshed.add(before.number)
            else:
                after = Node.first_seen(
                    len(graph), short_hash(frame.key, text, index)[:16], sighting, pose.yaw
                )
            graph.record(before, after, sighting)
            changes.append(Change(before, after, sighting))
    if changes:
        graph.record_moment(frame.time, [change.after.number for change in changes])
    return changes


def _sighting(label: Label, frame: LabelsSeen, pose: Pose) -> Sighting:
    x, y, z = label.position or pose.position
    return Sighting(
        time=frame.time,
        robot=frame.robot,
        label=label.text,
        score=label.score,
        source=frame.source,
        position_source="measured" if label.position else "observer",
        position=(x, y, z),
        relative=pose.relative((x, y, z)) if label.position else (0.0, 0.0, 0.0),
    )


def _alike_nearby(
    graph: Graph, vectors: Vectors, by_label: dict[str, list[Sighting]], settings: Settings
) -> dict[str, set[int]]:
    """For each label, the nodes in cells near the frame's sightings whose first label means the same."""
    nearby: defaultdict[str, list[int]] = defaultdict(list)
    positions = {sighting.position for sightings in by_label.values() for sighting in sightings}
    cells = {
        (cell.column, cell.row): cell
        for x, y, _ in positions
        for cell in graph.grid.around(x, y, settings.graph_radius)
    }
    for cell in cells.values():
        for first_label, numbers in cell.nodes.items():
            nearby[first_label] += numbers

    alike: dict[str, set[int]] = {text: set() for text in by_label}
    if nearby:
        seen, known = list(by_label), list(nearby)
        rows, columns = (cosines(vectors.of(seen), vectors.of(known)) > settings.graph_similarity).nonzero()
        for row, column in zip(rows.tolist(), columns.tolist(), strict=True):
            alike[seen[row]].update(nearby[known[column]])
    return alike


def _pair(sightings: list[Sighting], nodes: Iterable[Node], radius: float) -> Iterator[tuple[int, Node]]:
    """Pair sightings, by index, with nodes within the radius: the nearest first, and then the oldest."""
    unpaired: defaultdict[Place, list[int]] = defaultdict(list)
    for index, sighting in enumerate(sightings):
        unpaired[sighting.position, sighting.position_source].append(index)
    options = [
        (distance, node.number, place, node)
        for node in nodes
        for place in unpaired
        if (distance := node.squared_distance(*place)) <= radius * radius
    ]
    paired: set[int] = set()
    for _, number, place, node in sorted(options):
        if unpaired[place] and number not in paired:
            paired.add(number)
            yield unpaired[place].pop(0), node
