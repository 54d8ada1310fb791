"""EmbodiedLGR's write rule: a label refreshes a nearby node of like meaning, or else becomes a new one."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator

from waylog.projections.graph.fit import fit
from waylog.projections.graph.grid import SIDE
from waylog.projections.graph.nodes import Node, Seen
from waylog.projections.graph.rays import dot, step
from waylog.projections.graph.tables import Change, Glimpse, Graph
from waylog.projections.trajectory import Pose
from waylog.projections.vectors import Vectors, cosines
from waylog.schemas.events import Label, LabelsSeen
from waylog.schemas.identity import short_hash
from waylog.schemas.records import Position, Ray, Sighting
from waylog.schemas.settings import Settings

RULES = {("missing", "present"): "graph.return", ("retracted", "retracted"): "graph.suppress"}


def fold_frame(
    graph: Graph, vectors: Vectors, frame: LabelsSeen, pose: Pose, settings: Settings, offset: int
) -> list[Change]:
    by_label: defaultdict[str, list[Sighting]] = defaultdict(list)
    event = short_hash(frame.key)[:13]
    for index, label in enumerate(frame.labels):
        by_label[label.text].append(_sighting(f"{event}{index:03x}", label, frame, pose))
    # Found before anything is written, so the frame can never refresh a node that it made.
    alike = alike_nearby(graph, vectors, by_label, settings)

    changes: list[Change] = []
    refreshed: set[int] = set()
    for text, sightings in by_label.items():
        candidates = [graph.node(number) for number in alike[text] - refreshed]
        pairs = dict(_pair(sightings, candidates, settings))
        for index, sighting in enumerate(sightings):
            counts = graph.counts
            seen = Seen(counts.sightings, sighting, pose.yaw, offset, len(changes))
            if before := pairs.get(index):
                refreshed.add(before.number)
                # A merged node goes on catching what would otherwise make it again.
                before = before if before.into is None else graph.survivor(before.number)
                after = before.refreshed(seen, settings)
                rule = RULES.get((before.state.status, after.state.status), "graph.refresh")
            else:
                after, rule = Node.first_seen(counts.nodes, seen), "graph.create"
            graph.record(before, after, seen)
            changes.append(Change(before, after, rule, sighting))
    if changes:
        labels = [sighting.label for sightings in by_label.values() for sighting in sightings]
        nodes = [change.after.number for change in changes]
        graph.record_glimpse(Glimpse(frame.time, frame.robot, pose.position, labels, nodes, offset))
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


def _whereabouts(sighting: Sighting, settings: Settings) -> Iterator[Position]:
    """Points round which the sighting's node could be filed."""
    yield sighting.position
    if ray := sighting.ray:
        for count in range(1, int(settings.graph_range / SIDE) + 2):
            yield step(ray.origin, ray.direction, count * SIDE)
    elif sighting.size and sighting.viewpoint:  # A node that has only bearings stands where the robot stood.
        yield sighting.viewpoint[0], sighting.viewpoint[1], 0.0


def alike_nearby(
    graph: Graph, vectors: Vectors, by_label: dict[str, list[Sighting]], settings: Settings
) -> dict[str, set[int]]:
    """For each label, the nodes that its sightings could be of, and whose first label means the same."""
    nearby: defaultdict[str, list[int]] = defaultdict(list)
    points = {
        point[:2] for each in by_label.values() for seen in each for point in _whereabouts(seen, settings)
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


def _pair(sightings: list[Sighting], nodes: Iterable[Node], settings: Settings) -> Iterator[tuple[int, Node]]:
    """Pair sightings, by index, with nodes that they fit: the best fit first, and then the oldest node."""
    by_place: defaultdict[object, list[int]] = defaultdict(list)
    for index, each in enumerate(sightings):
        by_place[each.position, each.position_source, each.size, each.ray].append(index)
    unpaired = list(by_place.values())
    options = [
        (quality, node.number, place, node)
        for node in nodes
        for place, indexes in enumerate(unpaired)
        if (quality := fit(node.estimate, sightings[indexes[0]], settings))
    ]
    paired: set[int] = set()
    for _, number, place, node in sorted(options):
        if unpaired[place] and number not in paired:
            paired.add(number)
            yield unpaired[place].pop(0), node
