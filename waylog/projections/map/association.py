"""Data association by EmbodiedLGR's write rule: a label refreshes a similar node nearby, or makes one."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain

from waylog.projections.map.graph import FrameObservation, NodeChange, ObjectGraph, sighting_id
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
    graph: ObjectGraph, vectors: VectorTable, posed: PosedObservation, settings: Settings
) -> list[NodeChange]:
    """Assign each label of an observation to an existing node or a new one, and return the changes."""
    frame, pose, (offset, *_), ledger_time = posed
    assert isinstance(frame, LabelsSeen)
    by_label: defaultdict[str, list[Sighting]] = defaultdict(list)
    event_hash, first_number = short_hash(frame.key)[:EVENT_HASH_DIGITS], graph.counts.sightings
    for index, label in enumerate(frame.labels):
        by_label[label.text].append(_sighting(sighting_id(event_hash, index), label, frame, pose))

    # Found before anything is written, so the frame can never refresh a node that it made.
    similar = candidate_nodes(graph, vectors, by_label, settings)
    changes: list[NodeChange] = []
    labels: list[str] = []
    ids: list[int] = []
    refreshed: set[int] = set()
    for text, sightings in by_label.items():
        candidates = [graph.node(number) for number in similar[text] - refreshed]
        pairs = dict(_assign_sightings(sightings, candidates, vectors, settings))
        for index, sighting in enumerate(sightings):
            slot = len(changes)
            stored = StoredSighting(first_number + slot, sighting, pose.yaw, offset, slot, ledger_time)
            if (number := pairs.get(index)) is not None:
                refreshed.add(number)
                # A merged node goes on catching what would otherwise make it again. So its survivor
                # may have had a sighting of this frame already, and is read only now.
                before = graph.resolve_merges(number)
                after = before.refreshed(stored, settings)
                rule = RULE_BY_STATUS_CHANGE.get((before.state.status, after.state.status), "graph.refresh")
            else:
                before, rule = None, "graph.create"
                after = ObjectNode.from_sighting(graph.counts.nodes, stored)
            graph.record(before, after, stored)
            changes.append(NodeChange(before, after, rule, sighting))
            labels.append(text)
            ids.append(int(sighting.id[EVENT_HASH_DIGITS:], 16))

    if changes:
        nodes = [change.after.number for change in changes]
        observation = FrameObservation(frame.time, frame.robot, pose.position, labels, nodes, offset)
        graph.add_observation(observation, event_hash, first_number, ids)
    return changes


def _sighting(id: str, label: Label, frame: LabelsSeen, pose: Pose) -> Sighting:
    """Build the sighting for one label. Without a measured position, it stands where the robot stood."""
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
    """Return the unit ray from the camera along a label's bearing, or None if it has no usable bearing."""
    if not (label.bearing and label.spread and frame.camera_pose):
        return None
    (x, y, z, *_), (dx, dy, dz) = frame.camera_pose, label.bearing
    length = math.sqrt(dot((dx, dy, dz), (dx, dy, dz)))
    return Ray((x, y, z), (dx / length, dy / length, dz / length), label.spread) if length > 1e-6 else None


def _search_points(sighting: Sighting, settings: Settings) -> Iterator[Position]:
    """Yield the points around which to search the grid for the sighting's node."""
    yield sighting.position
    if ray := sighting.ray:
        for count in range(1, int(settings.graph_range / CELL_METRES) + 2):
            yield add_scaled(ray.origin, ray.direction, count * CELL_METRES)
    elif sighting.size and sighting.viewpoint:  # A node that has only bearings stands where the robot stood.
        yield sighting.viewpoint[0], sighting.viewpoint[1], 0.0


def candidate_nodes(
    graph: ObjectGraph, vectors: VectorTable, by_label: dict[str, list[Sighting]], settings: Settings
) -> dict[str, set[int]]:
    """Return, for each label, the numbers of the nearby nodes whose first label means the same."""
    nearby: defaultdict[str, list[int]] = defaultdict(list)
    sightings = chain.from_iterable(by_label.values())
    points = {point[:2] for sighting in sightings for point in _search_points(sighting, settings)}
    for first_label, number in graph.grid.near_any(points, settings.graph_radius):
        nearby[first_label].append(number)

    similar: dict[str, set[int]] = {text: set() for text in by_label}
    if nearby:
        texts, first_labels = list(by_label), list(nearby)
        similarities = cosines(vectors.of(texts), vectors.of(first_labels))
        rows, columns = (similarities > settings.graph_similarity).nonzero()
        for row, column in zip(rows.tolist(), columns.tolist(), strict=True):
            similar[texts[row]].update(nearby[first_labels[column]])
    return similar


def _assign_sightings(
    sightings: list[Sighting], nodes: Iterable[ObjectNode], vectors: VectorTable, settings: Settings
) -> Iterator[tuple[int, int]]:
    """Pair sightings with nodes greedily, and yield each sighting's index with its node's number.

    The best match goes first, and then the oldest node. Sightings with the same geometry are matched once.
    """
    by_geometry: defaultdict[object, list[int]] = defaultdict(list)
    for index, sighting in enumerate(sightings):
        by_geometry[sighting.position, sighting.position_source, sighting.size, sighting.ray].append(index)
    unpaired = list(by_geometry.values())
    options = [
        (match, node.number, group)
        for node in nodes
        for group, indexes in enumerate(unpaired)
        if (match := match_position(node.estimate, sighting := sightings[indexes[0]], settings))
        and (node.retracted_under is None or _matches_under(node.retracted_under, node, sighting, vectors))
    ]
    paired: set[int] = set()
    for _, number, group in sorted(options):
        if unpaired[group] and number not in paired:
            paired.add(number)
            yield unpaired[group].pop(0), number


def _matches_under(settings: Settings, node: ObjectNode, sighting: Sighting, vectors: VectorTable) -> bool:
    """Return whether a sighting matches a node in label and position under the given settings."""
    [[cosine]] = cosines(vectors.of([sighting.label]), vectors.of([node.first_label or ""]))
    return bool(cosine > settings.graph_similarity and match_position(node.estimate, sighting, settings))
