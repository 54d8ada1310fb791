"""Loop closure in the graph: sightings move with their poses, and what drift had confused is put right."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from itertools import islice

from msgspec.structs import replace

from waylog.projections.map.appearance import look_unlike
from waylog.projections.map.edits import ObjectEditor
from waylog.projections.map.estimate import PositionEstimate
from waylog.projections.map.graph import NodeChange, ObjectGraph
from waylog.projections.map.merge_split import heir, merge_nodes, new_part, seen_together, split_into_new
from waylog.projections.map.nodes import ObjectNode
from waylog.projections.map.revision import revise
from waylog.projections.map.sightings import StoredSighting
from waylog.projections.map.spatial_match import SpatialMatch, match_position
from waylog.projections.map.stages import STAGE_SIGHTINGS
from waylog.projections.map.trajectory_correction import TrajectoryCorrection
from waylog.projections.map.vicinity import like_nodes_near, match_node
from waylog.projections.store.vectors import VectorTable
from waylog.schemas.records import Sighting
from waylog.schemas.settings import Settings

CORRECT_RULE, SEPARATE_RULE, CLOSE_RULE = "graph.correct", "graph.separate", "graph.close"
LOOP_CLOSURE_RULES = CORRECT_RULE, SEPARATE_RULE, CLOSE_RULE
WITNESSES = 4
"""How many of an object's measured sightings after the moved ones are checked to fit it still."""
CROWD = 4
"""With more like nodes nearby, it pays first to rule out those that a few frames have shown beside a node."""


def move_sightings(
    graph: ObjectGraph, robot: str, correction: TrajectoryCorrection, settings: Settings
) -> tuple[list[NodeChange], dict[int, list[StoredSighting]], set[int]]:
    """Move a robot's sightings by a trajectory correction, and return each node as recomputed.

    Also returned are each node's sightings that no longer fit it, and the numbers of the sightings that
    fitted their nodes badly before, as far parts do.
    """
    counts = Counter[int]()
    for observation in list(graph.raw_observations(correction.since, correction.until)):
        if observation.robot == robot and correction.moves(observation.time):
            position = correction.point(observation.time, observation.position)
            graph.record_observation(observation._replace(position=position))
            counts.update(graph.resolve_merges(number).number for number in observation.nodes)

    def is_moved(stored: StoredSighting) -> bool:
        return stored.sighting.robot == robot and correction.moves(stored.sighting.time)

    changes, outliers, misfits = [], {}, set[int]()
    for node in map(graph.node, sorted(counts)):
        base = graph.stages.before(node, correction.since)
        start, estimate = (base.start, base.node.estimate) if base else (0, None)
        stream = graph.sightings(node.number, start=start)
        old = list(_through(stream, is_moved, counts[node.number]))
        if node.estimate.source == "measured":
            old += _through(stream, _is_witness, WITNESSES)
        moved = {s.number: _corrected_sighting(s, correction) for s in old if is_moved(s)}
        while True:
            new = [moved.get(stored.number, stored) for stored in old]
            if found := list(_outliers(estimate, new, (), settings)):
                misfits.update(stored.number for stored in _outliers(estimate, old, None, settings))
                found = list(_outliers(estimate, new, misfits, settings))
            # If sightings that did not move no longer fit, any later one may be of the other object too.
            if all(stored.number in moved for stored in found) or not (rest := list(stream)):
                break
            old += rest
        outliers[node.number] = found
        if moved:
            graph.revise(node, after := revise(graph, node, settings, list(moved.values())))
            changes.append(NodeChange(node, after, CORRECT_RULE))
    return changes, outliers, misfits


def _is_witness(stored: StoredSighting) -> bool:
    """Return whether a sighting can show that its object is not where earlier ones put it."""
    return stored.sighting.position_source == "measured" and not stored.sighting.duplicate_of


def _through(
    sightings: Iterator[StoredSighting], is_wanted: Callable[[StoredSighting], bool], count: int
) -> Iterator[StoredSighting]:
    """Yield sightings until `count` of them have been wanted ones."""
    while count and (stored := next(sightings, None)):
        count -= is_wanted(stored)
        yield stored


def move_merged_nodes(
    graph: ObjectGraph, editor: ObjectEditor, moved: list[NodeChange], settings: Settings
) -> None:
    """Move each node that a person merged away to where its own sightings have gone.

    Such a node goes on matching new sightings for its survivor, so its position still matters.
    """
    numbers = {change.after.number for change in moved}
    for edit in editor.all():
        if edit.kind != "merge" or edit.undone_by or len(edit.before) < 2:
            continue
        node, own = graph.node(edit.before[0].number), set(edit.sightings)
        if node.match_label is None or (survivor := graph.resolve_merges(node.number)).number not in numbers:
            continue
        if sightings := [stored for stored in graph.sightings(survivor.number) if stored.number in own]:
            recomputed = node.recomputed_from(sightings, settings)
            graph.rewrite(
                node,
                replace(recomputed.with_state(status="merged", moving=False), merged_into=node.merged_into),
            )


def split_outliers(
    graph: ObjectGraph,
    editor: ObjectEditor,
    found: Mapping[int, list[StoredSighting]],
    misfits: Collection[int],
    settings: Settings,
) -> Iterator[NodeChange]:
    """Split off the sightings that no longer fit their moved nodes as new objects, and yield the changes.

    Drift can lay an object over its neighbour, and a correction pulls the two apart.
    """
    pending = list(found.items())[::-1]
    while pending:
        number, outliers = pending.pop()
        node = graph.node(number)
        is_merged = any(edit.kind == "merge" for edit in editor.in_force(node.number))
        if outliers and node.is_listed and node.state.position_source == "measured" and not is_merged:
            rest, part = _split_off(graph, node, outliers, settings)
            yield from (rest, part)
            pending.append((part.after.number, list(_outliers(None, outliers, misfits, settings))))


def _is_long(node: ObjectNode, changed: int) -> bool:
    """Return whether a node is better revised than recomputed, when so many sightings come or go."""
    return node.state.sightings > STAGE_SIGHTINGS + 2 * changed and not node.missing_intervals


def _split_off(
    graph: ObjectGraph, node: ObjectNode, leaving: list[StoredSighting], settings: Settings
) -> list[NodeChange]:
    """Make a new node of some sightings, and return the changes to the old and the new."""
    if not _is_long(node, len(leaving)):
        return split_into_new(graph, node, leaving, settings, SEPARATE_RULE)
    rest = revise(graph, node, settings, removed=leaving)
    graph.revise(node, rest, {stored.sighting.label for stored in leaving})
    part = new_part(graph, leaving[0], settings).recomputed_from(leaving, settings)
    graph.rewrite(None, part, leaving)
    return [NodeChange(node, rest, SEPARATE_RULE), NodeChange(None, part, SEPARATE_RULE)]


def _absorb(graph: ObjectGraph, node: ObjectNode, into: ObjectNode, settings: Settings) -> list[NodeChange]:
    """Merge a node into an older one that association would take for it, and return the changes to both."""
    is_plain = into.earliest < node.earliest <= into.latest and not (node.missing_intervals or into.is_region)
    if node.is_label_fixed or not (is_plain and _is_long(into, node.state.sightings)):
        return merge_nodes(graph, node, into, settings, CLOSE_RULE)
    sightings = list(graph.sightings(node.number))
    merged = replace(
        node.with_state(status="merged", moving=False), merged_into=into.number, match_label=None
    )
    graph.rewrite(node, merged, [])
    graph.revise(into, survivor := revise(graph, heir(into, node), settings, sightings))
    return [NodeChange(node, merged, CLOSE_RULE), NodeChange(into, survivor, CLOSE_RULE)]


def _outliers(
    estimate: PositionEstimate | None,
    sightings: Iterable[StoredSighting],
    misfits: Collection[int] | None,
    settings: Settings,
) -> Iterator[StoredSighting]:
    """Yield the measured sightings that do not match the estimate built from those before them.

    It is built on `estimate`, if there is one. The `misfits` are built in and not yielded. With None, every
    sighting is built in.
    """
    gone = set[str | None]()
    for stored in sightings:
        sighting = stored.sighting
        if estimate is None:
            estimate = PositionEstimate.of(sighting)
        elif sighting.duplicate_of:
            if sighting.duplicate_of in gone:
                yield stored
        elif stored.is_move or stored.in_motion:
            estimate = PositionEstimate.of(sighting)
        else:
            both_measured = estimate.source == sighting.position_source == "measured"
            if (
                both_measured
                and stored.number not in (misfits or ())
                and not match_position(estimate, sighting, settings)
            ):
                gone.add(sighting.id)
                yield stored
            if misfits is None or sighting.id not in gone:
                estimate = estimate.plus(sighting, settings)


def merge_duplicates(
    graph: ObjectGraph,
    vectors: VectorTable,
    editor: ObjectEditor,
    bound: Collection[int],
    moved: list[NodeChange],
    settings: Settings,
) -> Iterator[NodeChange]:
    """Merge each moved node with any that association would now take for it, and yield the changes.

    The older node stays. Nodes that a person split or relabelled are left alone, as are those that move or
    have passed by, two that are both bound, and two of unlike colours.
    """

    def is_bound(node: ObjectNode) -> bool:
        """Return whether an entity is bound to the node, or to one that was merged into it."""
        return any(graph.resolve_merges(number).number == node.number for number in bound)

    def is_left_alone(node: ObjectNode) -> bool:
        """Return whether the node is not at rest, or a person's split or relabelling of it is in force."""
        is_edited = any(edit.kind in ("split", "relabel") for edit in editor.in_force(node.number))
        return is_edited or node.state.moving or node.existence.has_passed

    pending = [change.after.number for change in reversed(moved)]
    while pending:
        node = graph.node(pending.pop())
        if not node.is_listed or is_left_alone(node):
            continue
        for _, other in find_duplicates(graph, vectors, node, settings):
            if not (
                is_left_alone(other)
                or (is_bound(other) and is_bound(node))
                or look_unlike(graph, node, other)
            ):
                older, newer = (node, other) if node.number < other.number else (other, node)
                yield from _absorb(graph, newer, older, settings)
                pending.append(older.number)
                break


def find_duplicates(
    graph: ObjectGraph,
    vectors: VectorTable,
    node: ObjectNode,
    settings: Settings,
    admits: Callable[[int], bool] | None = None,
) -> Iterator[tuple[SpatialMatch, ObjectNode]]:
    """Yield the other nodes that could be the same object, each with its match, the best first.

    A node that stands only where the robot stood is no duplicate of one with a position of its own, and nor
    are two that were seen together. With `admits`, only the nodes whose numbers it accepts are considered.
    """
    state, has_position = node.state, node.state.position_source != "observer"
    probe = Sighting(
        time=state.last_seen,
        robot="",
        label=node.match_label or state.label,
        score=None,
        source=None,
        position_source="measured" if has_position else "observer",
        position=state.position,
        relative=(0.0, 0.0, 0.0 if has_position else state.position[2] - node.level),
        size=node.estimate.size or None,
        extent=list(node.estimate.extent) if node.estimate.size else None,
        ray=None if has_position or not node.estimate.rays else node.estimate.rays.last,
    )
    [numbers] = like_nodes_near(graph, vectors, [probe], settings).values()
    numbers = set(filter(admits, numbers)) if admits else numbers
    for stored in (
        islice(graph.sightings(node.number, newest_first=True), CROWD) if len(numbers) > CROWD else ()
    ):
        numbers.difference_update(graph.observation_of(stored).nodes)
    others = (graph.node(number) for number in numbers - {node.number})
    matches = [
        (match, other.number, other)
        for other in others
        if other.is_listed
        and (other.state.position_source != "observer") == has_position
        and (match := match_node(other, probe, settings))
    ]
    return ((match, other) for match, _, other in sorted(matches) if not seen_together(graph, node, other))


def _corrected_sighting(stored: StoredSighting, correction: TrajectoryCorrection) -> StoredSighting:
    """Return the sighting as moved by a correction of its robot's trajectory."""
    old, time = stored.sighting, stored.sighting.time
    new = replace(old, position=correction.point(time, old.position))
    if old.viewpoint:
        x, y, yaw = old.viewpoint
        new = replace(new, viewpoint=[*correction.point(time, (x, y, 0.0))[:2], correction.yaw(time, yaw)])
    if old.ray:
        origin = correction.point(time, old.ray.origin)
        direction = correction.direction(time, old.ray.direction)
        new = replace(new, ray=replace(old.ray, origin=origin, direction=direction))
    if old.extent:
        new = replace(new, extent=correction.extent(time, old.extent))
    if stored.aim and stored.aim.point:
        stored = replace(stored, aim=replace(stored.aim, point=correction.point(time, stored.aim.point)))
    if crop := stored.crop:
        centre, to_camera, *_ = crop.footprint
        moved = crop.footprint._replace(
            centre=correction.point(time, centre), to_camera=correction.direction(time, to_camera)
        )
        stored = replace(stored, crop=crop._replace(footprint=moved))
    return replace(stored, sighting=new, yaw=correction.yaw(time, stored.yaw))
