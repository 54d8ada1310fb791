"""Merging and splitting nodes, by giving sightings from one to another."""

from collections.abc import Collection, Sequence

from msgspec.structs import replace

from waylog.projections.map.graph import NodeChange, ObjectGraph
from waylog.projections.map.nodes import ObjectNode
from waylog.projections.map.sightings import StoredSighting
from waylog.projections.map.vicinity import match_node
from waylog.schemas.identity import short_hash
from waylog.schemas.settings import Settings


def merge_nodes(
    graph: ObjectGraph,
    node: ObjectNode,
    into: ObjectNode,
    settings: Settings,
    rule: str,
    *,
    may_have_moved: bool = True,
    keep_matching: bool = False,
    judged_by: Settings | None = None,
) -> list[NodeChange]:
    """Give all of a node's sightings to the node `into`, and return the changes to both.

    If one was seen only after the other, and elsewhere, the object has moved, if it may have. Otherwise, with
    `keep_matching`, the merged node goes on matching new sightings for its survivor. `judged_by` are the
    settings that say what is elsewhere, if a person made the merge under others.
    """
    older, newer = (node, into) if node.earliest <= into.earliest else (into, node)
    earlier, later = list(graph.sightings(older.number)), list(graph.sightings(newer.number))
    first, judged_by = min(later, key=lambda stored: stored.ledger_time), judged_by or settings
    is_later = may_have_moved and older.latest < newer.earliest
    has_moved = is_later and not match_node(older, first.sighting, judged_by)
    marked = [replace(stored, is_move=True) if has_moved and stored is first else stored for stored in later]
    sightings = earlier + marked
    intervals = sorted(
        {*node.missing_intervals, *into.missing_intervals}, key=lambda interval: interval.identity
    )
    survivor = heir(into, node).recomputed_from(sightings, settings, intervals)
    last = max((*earlier, *later), key=lambda stored: (stored.ledger_time, stored.number))
    stale, current = (newer, older) if last in earlier else (older, newer)
    if may_have_moved and not match_node(stale, last.sighting, judged_by):
        # An object is not missing for being gone from a position that it has left.
        outdated = {old.identity for old in stale.missing_intervals} - {
            old.identity for old in current.missing_intervals
        }
        intervals = [
            old for old in survivor.missing_intervals if old.until is not None or old.identity not in outdated
        ]
        survivor = survivor.with_missing_intervals(intervals)
    key = node.match_label if keep_matching and not has_moved else None
    merged = replace(node.with_state(status="merged", moving=False), merged_into=into.number, match_label=key)
    graph.rewrite(node, merged, [])
    graph.rewrite(into, survivor, sightings)
    return [NodeChange(node, merged, rule), NodeChange(into, survivor, rule)]


def heir(into: ObjectNode, node: ObjectNode) -> ObjectNode:
    """Return the survivor of a merge with what was said of the merged node, where nothing was said of it."""
    if node.is_label_fixed and not into.is_label_fixed:
        into = into.with_label(node.state.label).with_state(confirmed=node.state.confirmed)
    if into.is_region and node.match_label:
        into = replace(into, match_label=node.match_label)
    return replace(into, is_trusted=into.is_trusted or node.is_trusted)


def split_node(
    graph: ObjectGraph,
    node: ObjectNode,
    numbers: Collection[int],
    part: ObjectNode,
    settings: Settings,
    rule: str,
) -> list[NodeChange]:
    """Give the numbered sightings to `part`, which is new or has none, and return the changes to both."""
    sightings = list(graph.sightings(node.number))
    leaving = [stored for stored in sightings if stored.number in numbers]
    staying = [stored for stored in sightings if stored.number not in numbers]
    before = graph.node(part.number) if part.number < graph.counts.nodes else None
    rest, part = node.recomputed_from(staying, settings), part.recomputed_from(leaving, settings)
    graph.rewrite(node, rest, staying)
    graph.rewrite(before, part, leaving)
    return [NodeChange(node, rest, rule), NodeChange(before, part, rule)]


def split_into_new(
    graph: ObjectGraph, node: ObjectNode, leaving: Sequence[StoredSighting], settings: Settings, rule: str
) -> list[NodeChange]:
    """Make a new node of some sightings, given oldest first, and return the changes to the old and new."""
    part = new_part(graph, leaving[0], settings)
    return split_node(graph, node, {stored.number for stored in leaving}, part, settings, rule)


def new_part(graph: ObjectGraph, first: StoredSighting, settings: Settings) -> ObjectNode:
    """Return the node, not yet stored, for a part that is split off with this first sighting."""
    part = ObjectNode.from_sighting(graph.counts.nodes, first, settings)
    return part.with_state(id=short_hash(part.state.id, part.number)[:16])


def seen_together(graph: ObjectGraph, a: ObjectNode, b: ObjectNode) -> bool:
    """Return whether one observation had sightings of both nodes, which proves them two objects.

    It reads only the sightings of the one that has fewer, and stops at the other's first.
    """
    fewer, more = (a, b) if a.state.sightings <= b.state.sightings else (b, a)
    if fewer.state.first_seen > more.state.last_seen:
        return False
    for stored in graph.sightings(fewer.number, newest_first=True):
        if more.number in graph.observation_of(stored).nodes:
            return True
        is_earlier = stored.sighting.time < more.state.first_seen
        if is_earlier and graph.stages.is_in_order_from(fewer.number, 0):
            break
    return False
