"""Loop closure in the graph: sightings move with their poses, and what drift had confused is put right."""

from collections.abc import Collection, Iterator

from msgspec.structs import replace

from waylog.projections.map.association import candidate_nodes
from waylog.projections.map.edits import ObjectEditor
from waylog.projections.map.estimate import PositionEstimate
from waylog.projections.map.graph import NodeChange, ObjectGraph
from waylog.projections.map.merge_split import merge_nodes, seen_together, split_node
from waylog.projections.map.nodes import ObjectNode, StoredSighting
from waylog.projections.map.spatial_match import SpatialMatch, match_position
from waylog.projections.map.trajectory_correction import TrajectoryCorrection
from waylog.projections.store.vectors import VectorTable
from waylog.schemas.identity import short_hash
from waylog.schemas.records import Sighting
from waylog.schemas.settings import Settings

CORRECT_RULE, SEPARATE_RULE, CLOSE_RULE = LOOP_CLOSURE_RULES = (
    "graph.correct",
    "graph.separate",
    "graph.close",
)


def move_sightings(
    graph: ObjectGraph, robot: str, warp: TrajectoryCorrection, settings: Settings
) -> Iterator[NodeChange]:
    numbers: set[int] = set()
    for glimpse in list(graph.raw_observations(warp.since, warp.until)):
        if glimpse.robot == robot and warp.moves(glimpse.time):
            graph.record_observation(glimpse._replace(position=warp.point(glimpse.time, glimpse.position)))
            numbers.update(glimpse.nodes)
    for node in map(graph.node, sorted(numbers)):
        sightings = [
            _corrected_sighting(seen, warp)
            if seen.sighting.robot == robot and warp.moves(seen.sighting.time)
            else seen
            for seen in graph.sightings(node.number)
        ]
        graph.rewrite(node, after := node.recomputed_from(sightings, settings), sightings)
        yield NodeChange(node, after, CORRECT_RULE)


def move_merged_nodes(
    graph: ObjectGraph, review: ObjectEditor, moved: list[NodeChange], settings: Settings
) -> None:
    """A node that a person merged goes on catching sightings, so it must stay where its own have gone."""
    numbers = {change.after.number for change in moved}
    for edit in review.all():
        if edit.kind != "merge" or edit.undone_by or len(edit.before) < 2:
            continue
        node, own = graph.node(edit.before[0].number), set(edit.sightings)
        if node.key is None or (survivor := graph.resolve_merges(node.number)).number not in numbers:
            continue
        if sightings := [seen for seen in graph.sightings(survivor.number) if seen.number in own]:
            there = node.recomputed_from(sightings, settings)
            graph.rewrite(node, replace(there.with_state(status="merged"), into=node.into))


def split_outliers(
    graph: ObjectGraph, review: ObjectEditor, moved: list[NodeChange], settings: Settings
) -> Iterator[NodeChange]:
    """Drift can lay a thing over its neighbour. Sightings that no longer fit become objects of their own."""
    pending = [change.after.number for change in reversed(moved)]
    while pending:
        node = graph.node(pending.pop())
        is_merged = any(edit.kind == "merge" for edit in review.standing(node.number))
        if not node.is_listed or node.state.position_source != "measured" or is_merged:
            continue
        if strays := list(_outliers(graph.sightings(node.number), settings)):
            part = ObjectNode.first_seen(graph.counts.nodes, strays[0])
            part = part.with_state(id=short_hash(part.state.id, part.number)[:16])
            yield from split_node(
                graph, node, {seen.number for seen in strays}, part, settings, SEPARATE_RULE
            )
            pending.append(part.number)


def _outliers(sightings: Iterator[StoredSighting], settings: Settings) -> Iterator[StoredSighting]:
    estimate = PositionEstimate.of(next(sightings).sighting)
    for seen in sightings:
        if seen.is_move:
            estimate = PositionEstimate.of(seen.sighting)
        elif estimate.source == seen.sighting.position_source == "measured" and not match_position(
            estimate, seen.sighting, settings
        ):
            yield seen
        else:
            estimate = estimate.plus(seen.sighting, settings)


def merge_duplicates(
    graph: ObjectGraph,
    vectors: VectorTable,
    review: ObjectEditor,
    bound: Collection[int],
    moved: list[NodeChange],
    settings: Settings,
) -> Iterator[NodeChange]:
    """Of two that the write rule would now take for one, the older stays.

    A person's word stands, as does that of having bound both to entities.
    """

    def is_bound(node: ObjectNode) -> bool:
        return any(graph.resolve_merges(number).number == node.number for number in bound)

    def is_judged(node: ObjectNode) -> bool:
        return any(edit.kind in ("split", "relabel") for edit in review.standing(node.number))

    pending = [change.after.number for change in reversed(moved)]
    while pending:
        node = graph.node(pending.pop())
        if node.is_listed and not is_judged(node):
            doubles = (
                each
                for _, each in find_duplicates(graph, vectors, node, settings)
                if not (is_judged(each) or (is_bound(each) and is_bound(node)))
            )
            if double := next(doubles, None):
                older, newer = sorted((node, double), key=lambda each: each.number)
                yield from merge_nodes(graph, newer, older, settings, CLOSE_RULE, lingers=False)
                pending.append(older.number)


def find_duplicates(
    graph: ObjectGraph, vectors: VectorTable, node: ObjectNode, settings: Settings
) -> Iterator[tuple[SpatialMatch, ObjectNode]]:
    """The best fit first. A label at the robot's place is no double of a thing with a place of its own."""
    state, is_placed = node.state, node.state.position_source != "observer"
    as_seen = Sighting(
        state.last_seen,
        "",
        state.label,
        None,
        None,
        "measured" if is_placed else "observer",
        state.position,
        (0.0, 0.0, 0.0),
        size=node.estimate.size or None,
        ray=None if is_placed or not node.estimate.rays else node.estimate.rays.last,
    )
    [numbers] = candidate_nodes(graph, vectors, {node.key or state.label: [as_seen]}, settings).values()
    others = (graph.node(number) for number in numbers - {node.number})
    fits = [
        (quality, other.number, other)
        for other in others
        if other.is_listed
        and (other.state.position_source != "observer") == is_placed
        and (quality := match_position(other.estimate, as_seen, settings))
    ]
    return ((quality, other) for quality, _, other in sorted(fits) if not seen_together(graph, node, other))


def _corrected_sighting(seen: StoredSighting, warp: TrajectoryCorrection) -> StoredSighting:
    old, time = seen.sighting, seen.sighting.time
    new = replace(old, position=warp.point(time, old.position))
    if old.viewpoint:
        x, y, yaw = old.viewpoint
        new = replace(new, viewpoint=[*warp.point(time, (x, y, 0.0))[:2], warp.yaw(time, yaw)])
    if old.ray:
        origin, direction = warp.point(time, old.ray.origin), warp.direction(time, old.ray.direction)
        new = replace(new, ray=replace(old.ray, origin=origin, direction=direction))
    return replace(seen, sighting=new, yaw=warp.yaw(time, seen.yaw))
