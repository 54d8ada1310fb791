"""EmbodiedLGR's write rule: a label refreshes a nearby node of like meaning, or else becomes a new one."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator

from waylog.projections.map.graph import (
    FrameIndexEntry,
    FrameObservation,
    NodeChange,
    ObjectGraph,
    sighting_id,
)
from waylog.projections.map.grid import CELL_METRES
from waylog.projections.map.nodes import ObjectNode, StoredSighting
from waylog.projections.map.pose_join import PosedObservation
from waylog.projections.map.rays import add_scaled, dot
from waylog.projections.map.spatial_match import match_position
from waylog.projections.map.trajectories import Pose
from waylog.projections.store.vectors import VectorTable, cosines
from waylog.schemas.events import Label, LabelsSeen
from waylog.schemas.identity import EVENT_HASH_DIGITS, short_hash
from waylog.schemas.records import Position, Ray, Sighting
from waylog.schemas.settings import Settings

RULE_BY_STATUS_CHANGE = {("missing", "present"): "graph.return", ("retracted", "retracted"): "graph.suppress"}


def fold_frame(
    graph: ObjectGraph, vectors: VectorTable, placed: PosedObservation, settings: Settings
) -> list[NodeChange]:
    frame, pose, (offset, *_), ledger_time = placed
    assert isinstance(frame, LabelsSeen)
    by_label: defaultdict[str, list[Sighting]] = defaultdict(list)
    event, first_number = short_hash(frame.key)[:EVENT_HASH_DIGITS], graph.counts.sightings
    for index, label in enumerate(frame.labels):
        by_label[label.text].append(_sighting(sighting_id(event, index), label, frame, pose))

    # Found before anything is written, so the frame can never refresh a node that it made.
    alike = candidate_nodes(graph, vectors, by_label, settings)
    changes: list[NodeChange] = []
    labels: list[str] = []
    ids: list[int] = []
    refreshed: set[int] = set()
    for text, sightings in by_label.items():
        candidates = [graph.node(number) for number in alike[text] - refreshed]
        pairs = dict(_assign_sightings(sightings, candidates, vectors, settings))
        for index, sighting in enumerate(sightings):
            slot = len(changes)
            seen = StoredSighting(first_number + slot, sighting, pose.yaw, offset, slot, ledger_time)
            if (number := pairs.get(index)) is not None:
                refreshed.add(number)
                # A merged node goes on catching what would otherwise make it again. So its survivor
                # may have had a sighting of this frame already, and is read only now.
                before = graph.resolve_merges(number)
                after = before.refreshed(seen, settings)
                rule = RULE_BY_STATUS_CHANGE.get((before.state.status, after.state.status), "graph.refresh")
            else:
                before, after, rule = None, ObjectNode.first_seen(graph.counts.nodes, seen), "graph.create"
            graph.record(before, after, seen)
            changes.append(NodeChange(before, after, rule, sighting))
            labels.append(text)
            ids.append(int(sighting.id[EVENT_HASH_DIGITS:], 16))

    if changes:
        nodes = [change.after.number for change in changes]
        graph.record_observation(
            FrameObservation(frame.time, frame.robot, pose.position, labels, nodes, offset)
        )
        graph.record_frame(event, FrameIndexEntry(frame.time, offset, first_number, ids))
    return changes


def _sighting(id: str, label: Label, frame: LabelsSeen, pose: Pose) -> Sighting:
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
        viewpoint=pose.viewpoint,
        size=label.size if label.position else None,
        ray=None if label.position else _ray(label, frame),
        box=label.box,
        id=id,
    )


def _ray(label: Label, frame: LabelsSeen) -> Ray | None:
    if not (label.bearing and label.spread and frame.camera_pose):
        return None
    (x, y, z, *_), (dx, dy, dz) = frame.camera_pose, label.bearing
    length = math.sqrt(dot((dx, dy, dz), (dx, dy, dz)))
    return Ray((x, y, z), (dx / length, dy / length, dz / length), label.spread) if length > 1e-6 else None


def _search_points(sighting: Sighting, settings: Settings) -> Iterator[Position]:
    """Points round which the sighting's node could be filed."""
    yield sighting.position
    if ray := sighting.ray:
        for count in range(1, int(settings.graph_range / CELL_METRES) + 2):
            yield add_scaled(ray.origin, ray.direction, count * CELL_METRES)
    elif sighting.size and sighting.viewpoint:  # A node that has only bearings stands where the robot stood.
        yield sighting.viewpoint[0], sighting.viewpoint[1], 0.0


def candidate_nodes(
    graph: ObjectGraph, vectors: VectorTable, by_label: dict[str, list[Sighting]], settings: Settings
) -> dict[str, set[int]]:
    """For each label, the nodes that its sightings could be of, and whose first label means the same."""
    nearby: defaultdict[str, list[int]] = defaultdict(list)
    points = {
        point[:2] for each in by_label.values() for seen in each for point in _search_points(seen, settings)
    }
    for first_label, number in graph.grid.near_any(points, settings.graph_radius):
        nearby[first_label].append(number)

    alike: dict[str, set[int]] = {text: set() for text in by_label}
    if nearby:
        seen, known = list(by_label), list(nearby)
        rows, columns = (cosines(vectors.of(seen), vectors.of(known)) > settings.graph_similarity).nonzero()
        for row, column in zip(rows.tolist(), columns.tolist(), strict=True):
            alike[seen[row]].update(nearby[known[column]])
    return alike


def _assign_sightings(
    sightings: list[Sighting], nodes: Iterable[ObjectNode], vectors: VectorTable, settings: Settings
) -> Iterator[tuple[int, int]]:
    """Pair sightings' indexes with nodes' numbers: the best fit first, and then the oldest node."""
    by_place: defaultdict[object, list[int]] = defaultdict(list)
    for index, each in enumerate(sightings):
        by_place[each.position, each.position_source, each.size, each.ray].append(index)
    unpaired = list(by_place.values())
    options = [
        (quality, node.number, place)
        for node in nodes
        for place, indexes in enumerate(unpaired)
        if (quality := match_position(node.estimate, sightings[indexes[0]], settings))
        and (
            node.retracted_under is None
            or _matches_under_settings(node.retracted_under, node, sightings[indexes[0]], vectors)
        )
    ]
    paired: set[int] = set()
    for _, number, place in sorted(options):
        if unpaired[place] and number not in paired:
            paired.add(number)
            yield unpaired[place].pop(0), number


def _matches_under_settings(
    settings: Settings, node: ObjectNode, sighting: Sighting, vectors: VectorTable
) -> bool:
    [[cosine]] = cosines(vectors.of([sighting.label]), vectors.of([node.key or ""]))
    return bool(cosine > settings.graph_similarity and match_position(node.estimate, sighting, settings))
