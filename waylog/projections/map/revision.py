"""Changing a few of an object's sightings, at a cost that does not depend on how many it has.

Only the stretches between stages that hold a changed sighting are folded again, and the last stretch. The
difference that they make is carried over the others: means and variances are linear in what they average.
"""

import math
from collections.abc import Collection, Sequence
from functools import lru_cache
from itertools import takewhile

from msgspec.structs import replace

from waylog.projections.map.estimate import AVERAGING_WINDOW, PositionEstimate, measured_estimate
from waylog.projections.map.existence import VOTE_WINDOW, ranked_votes
from waylog.projections.map.graph import ObjectGraph
from waylog.projections.map.nodes import ObjectNode, in_millimetres
from waylog.projections.map.sightings import StoredSighting
from waylog.projections.map.stages import Stage, folded_onto
from waylog.schemas.records import Position
from waylog.schemas.settings import Settings

FADED_METRES = 1e-9
"""A difference that has faded to less is not carried further."""
MIN_STRETCH_SHARE = 0.002
"""A label with less of a stretch's votes had none there."""


def revise(
    graph: ObjectGraph,
    node: ObjectNode,
    settings: Settings,
    put: Sequence[StoredSighting] = (),
    removed: Sequence[StoredSighting] = (),
) -> ObjectNode:
    """Give a node some sightings, in place of any with their numbers, take others away, and return it.

    The node is not stored. Its missing intervals stay as they are.
    """
    stages, number, changed = graph.stages, node.number, [*put, *removed]
    first, last = min(stored.number for stored in changed), max(stored.number for stored in changed)
    base = stages.before(node, min(stored.sighting.time for stored in changed), first)
    graph.change_sightings(node, put, removed)
    start, new = (base.start, base.evidence(node)) if base else (0, None)
    old = new
    for stage in stages.after(number, base):
        if stage.start <= start:  # It was put just now, under a key that the scan had yet to reach.
            continue
        following, is_past = stage.evidence(node), start > last
        if is_past and old and new and _agree(old, new):
            # So do all later stages, but for where a move began.
            final = stages.before(node, math.inf) or stage
            moves = *new.moves, *node.moves[len(old.moves) : final.moves]
            start, new = final.start, replace(final.evidence(node).with_state(yaw=new.state.yaw), moves=moves)
            break
        carried = _carried(old, new, following) if is_past and old and new else None
        new = carried or _folded(graph, number, new, start, stage.start, settings)
        if not new or new.state.last_seen != stage.node.state.last_seen:
            stages.remove(stage)
        if new:
            stages.put(Stage.of(stage.start, new))
        start, old = stage.start, following
    new = _folded(graph, number, new, start, math.inf, settings)
    assert new is not None
    return node.with_evidence_of(new, settings, node.missing_intervals)


def _folded(
    graph: ObjectGraph, number: int, node: ObjectNode | None, start: int, stop: float, settings: Settings
) -> ObjectNode | None:
    """Return a node with the stored sightings that are numbered from `start` to before `stop`."""
    sightings = list(takewhile(lambda stored: stored.number < stop, graph.sightings(number, start=start)))
    graph.stages.note_late(number, node, sightings)
    return folded_onto(node, number, sightings, settings) if sightings else node


def _agree(old: ObjectNode, new: ObjectNode) -> bool:
    """Return whether a revision has ceased to make a difference to a node."""
    rests = ((node.state.sightings, node.state.viewpoint, node.crops, len(node.moves)) for node in (old, new))
    return next(rests) == next(rests) and _has_faded(old.estimate, new.estimate)


def _has_faded(old: PositionEstimate, new: PositionEstimate) -> bool:
    """Return whether two estimates are the same, within `FADED_METRES`."""
    values = ((*estimate.position, *estimate.extent) for estimate in (old, new))
    is_alike = old.source == new.source and old.rays == new.rays
    return is_alike and math.dist(next(values), next(values)) < FADED_METRES


def _carried(old: ObjectNode, new: ObjectNode, following: ObjectNode) -> ObjectNode | None:
    """Return what the stretch that took `old` to `following` makes of `new`, or None if it must be folded."""
    count, gained = following.state.sightings - old.state.sightings, new.state.sightings - old.state.sightings
    kinds = {_kind(node) for node in (old, new, following)}
    if len(kinds) > 1 or following.state.moving:
        return None
    if (new.latest, new.state.last_seen) != (old.latest, old.state.last_seen):  # Others may now be late.
        return None
    extremes = zip(_extremes(new), _extremes(old), _extremes(following), strict=True)
    if any(now < before == after for now, before, after in extremes):  # The runner-up is not known.
        return None
    if not gained and _has_faded(old.estimate, new.estimate):
        estimate: PositionEstimate | None = following.estimate
    else:
        estimate = _carried_estimate(old.estimate, new.estimate, following.estimate, count)
    if estimate is None or (old.crops != new.crops and old.crops != following.crops):
        return None
    evidence, state = following.existence, following.state
    existence = replace(
        evidence,
        support=evidence.support + (new.existence.support - old.existence.support),
        sightings=evidence.sightings + gained,
        misses=max(0.0, evidence.misses + (new.existence.misses - old.existence.misses)),
    )
    labels = _carried_votes(old, new, following, existence.support) if gained else state.labels
    label = next(iter(labels)) if existence.has_detection else state.label
    viewpoints = [new.state.viewpoint] + [state.viewpoint] * (state.viewpoint != old.state.viewpoint)
    state = replace(
        state,
        label=label,
        score=max(state.score, new.state.score),
        position=estimate.position,
        yaw=new.state.yaw,
        sightings=state.sightings + gained,
        first_seen=min(state.first_seen, new.state.first_seen),
        viewpoint=_nearest([point for point in viewpoints if point], estimate.position),
        labels=labels,
        extent=in_millimetres(estimate.extent) if state.extent else None,
    )
    if (detection := following.last_detection) and new.last_detection:
        detection = replace(detection, reach=max(detection.reach, new.last_detection.reach))
    return replace(
        following,
        last_detection=detection,
        state=state,
        estimate=estimate,
        match_label=label,
        earliest=min(following.earliest, new.earliest),
        existence=existence,
        moves=new.moves,
        crops=following.crops if old.crops == new.crops else new.crops,
    )


def _kind(node: ObjectNode) -> tuple[int, ...]:
    """Return what must be the same in a node on both sides of a stretch that is not folded again."""
    evidence = node.existence
    return (
        node.is_region,
        evidence.has_bare_label,
        evidence.has_detection,
        evidence.lacks_depth,
        node.state.extent is None,
        len(node.moves),
    )


def _extremes(node: ObjectNode) -> tuple[float, ...]:
    """Return the values of a node that are the greatest of what its sightings gave."""
    reach = node.last_detection.reach if node.last_detection else 0.0
    return node.state.score, reach, -node.state.first_seen, -node.earliest


def _carried_estimate(
    old: PositionEstimate, new: PositionEstimate, following: PositionEstimate, count: int
) -> PositionEstimate | None:
    """Return what `count` sightings make of `new`, if they were all averaged into `old` with one weight."""
    gained = new.measurements - old.measurements
    is_averaged = all(estimate.source == "measured" and estimate.size for estimate in (old, new, following))
    is_filling = min(old.measurements, new.measurements) < AVERAGING_WINDOW - 1
    if not is_averaged or following.measurements - old.measurements != count or (gained and is_filling):
        return None
    weight = _weight(min(old.measurements, AVERAGING_WINDOW), count)

    def shifted(end: Position, before: Position, after: Position) -> Position:
        x, y, z = (e + weight * (a - b) for e, b, a in zip(end, before, after, strict=True))
        return x, y, z

    position = shifted(following.position, old.position, new.position)
    moments = (_second_moment(estimate, position) for estimate in (following, old, new))
    vx, vy, vz = (max(0.0, value) for value in shifted(*moments))
    size = following.size + weight * (new.size - old.size)
    mean_extent = shifted(following.mean_extent, old.mean_extent, new.mean_extent)
    return measured_estimate(position, size, following.measurements + gained, mean_extent, (vx, vy, vz))


@lru_cache(maxsize=1024)
def _weight(measurements: int, count: int) -> float:
    """Return the weight that an average of so many measurements keeps after `count` more."""
    return math.prod(1 - 1 / min(measurements + n + 1, AVERAGING_WINDOW) for n in range(count))


def _second_moment(estimate: PositionEstimate, about: Position) -> Position:
    """Return the mean square of the sightings' distances from a point, along x, y and z."""
    axes = zip(estimate.variance, estimate.position, about, strict=True)
    x, y, z = (variance + (mean - origin) * (mean - origin) for variance, mean, origin in axes)
    return x, y, z


def _carried_votes(
    old: ObjectNode, new: ObjectNode, following: ObjectNode, support: float
) -> dict[str, float]:
    """Return the labels' shares after a stretch, by taking its own votes out of `following`.

    That is exact while all votes count in full, and once the old ones fade. In between it is close.
    """
    fading = math.prod([1 - 1 / VOTE_WINDOW] * (following.state.sightings - old.state.sightings))
    old_weight = min(old.existence.support / following.existence.support, fading)
    weight = min(new.existence.support / support, fading)
    if old_weight == 1:
        return new.state.labels
    shares = {label: weight * share for label, share in new.state.labels.items()}
    for label, share in following.state.labels.items():
        own = (share - old_weight * old.state.labels.get(label, 0.0)) / (1 - old_weight)
        if own >= MIN_STRETCH_SHARE:
            shares[label] = shares.get(label, 0.0) + (1 - weight) * own
    return ranked_votes(shares)


def _nearest(viewpoints: Collection[list[float]], position: Position) -> list[float] | None:
    """Return the viewpoint that is nearest to a position on the floor plan."""
    x, y, _ = position
    return min(viewpoints, key=lambda v: (v[0] - x) * (v[0] - x) + (v[1] - y) * (v[1] - y), default=None)
