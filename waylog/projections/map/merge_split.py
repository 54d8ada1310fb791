"""Merging and splitting nodes, by giving sightings from one to another."""

from collections.abc import Collection

from msgspec.structs import replace

from waylog.projections.map.graph import NodeChange, ObjectGraph
from waylog.projections.map.nodes import ObjectNode
from waylog.projections.map.spatial_match import match_position
from waylog.schemas.settings import Settings


def merge_nodes(
    graph: ObjectGraph,
    node: ObjectNode,
    into: ObjectNode,
    settings: Settings,
    rule: str,
    *,
    keep_matching: bool = False,
    judged_by: Settings | None = None,
) -> list[NodeChange]:
    """Give all of a node's sightings to the node `into`, and return the changes to both.

    If one was seen only after the other, and elsewhere, the object has moved. Otherwise, with
    `keep_matching`, the merged node goes on matching new sightings for its survivor. `judged_by` are the
    settings that say what is elsewhere, if a person made the merge under others.
    """
    older, newer = (node, into) if node.earliest <= into.earliest else (into, node)
    earlier, later = list(graph.sightings(older.number)), list(graph.sightings(newer.number))
    first, judged_by = min(later, key=lambda stored: stored.ledger_time), judged_by or settings
    is_later = older.latest < newer.earliest
    has_moved = is_later and not match_position(older.estimate, first.sighting, judged_by)
    marked = [replace(stored, is_move=True) if has_moved and stored is first else stored for stored in later]
    sightings = earlier + marked
    intervals = sorted(
        {*node.missing_intervals, *into.missing_intervals}, key=lambda interval: interval.identity
    )
    survivor = into.recomputed_from(sightings, settings, intervals)
    last = max((*earlier, *later), key=lambda stored: (stored.ledger_time, stored.number))
    stale, current = (newer, older) if last in earlier else (older, newer)
    if not match_position(stale.estimate, last.sighting, judged_by):
        # An object is not missing for being gone from a position that it has left.
        outdated = {old.identity for old in stale.missing_intervals} - {
            old.identity for old in current.missing_intervals
        }
        intervals = [
            old for old in survivor.missing_intervals if old.until is not None or old.identity not in outdated
        ]
        survivor = survivor.with_missing_intervals(intervals)
    key = node.match_label if keep_matching and not has_moved else None
    merged = replace(node.with_state(status="merged"), merged_into=into.number, match_label=key)
    graph.rewrite(node, merged, [])
    graph.rewrite(into, survivor, sightings)
    return [NodeChange(node, merged, rule), NodeChange(into, survivor, rule)]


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


def seen_together(graph: ObjectGraph, a: ObjectNode, b: ObjectNode) -> bool:
    """Return whether one observation had sightings of both nodes, which proves them two objects."""
    frames = {stored.offset for stored in graph.sightings(a.number)}
    return any(stored.offset in frames for stored in graph.sightings(b.number))
