"""Giving sightings to another node, as a merge and a split do."""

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
    lingers: bool,
    judged_by: Settings | None = None,
) -> list[NodeChange]:
    """If one was seen only after the other, and elsewhere, the thing has moved.

    Otherwise a node that `lingers` goes on catching sightings, for the one that it was merged into.
    `judged_by` are the settings that say what is elsewhere, if a person made the merge under others.
    """
    older, newer = sorted((node, into), key=lambda each: each.earliest)
    earlier, later = list(graph.sightings(older.number)), list(graph.sightings(newer.number))
    first = min(later, key=lambda seen: seen.ledger_time)
    has_moved = older.latest < newer.earliest and not match_position(
        older.estimate, first.sighting, judged_by or settings
    )
    sightings = [
        *earlier,
        *(replace(seen, is_move=True) if has_moved and seen is first else seen for seen in later),
    ]
    spells = sorted({*node.spells, *into.spells}, key=lambda spell: spell.start)
    survivor = into.recomputed_from(sightings, settings, spells)
    last = max((*earlier, *later), key=lambda seen: (seen.ledger_time, seen.number))
    left, kept = (newer, older) if last in earlier else (older, newer)
    if not match_position(left.estimate, last.sighting, judged_by or settings):
        # To be gone from a place that it has left is no news.
        outdated = {spell.start for spell in left.spells} - {spell.start for spell in kept.spells}
        spells = [
            spell for spell in survivor.spells if spell.until is not None or spell.start not in outdated
        ]
        survivor = survivor.with_missing_intervals(spells)
    merged = replace(
        node.with_state(status="merged"),
        into=into.number,
        key=node.key if lingers and not has_moved else None,
    )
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
    """Give the sightings with these numbers to `part`, which is new or has none."""
    sightings = list(graph.sightings(node.number))
    leaving = [seen for seen in sightings if seen.number in numbers]
    staying = [seen for seen in sightings if seen.number not in numbers]
    before = graph.node(part.number) if part.number < graph.counts.nodes else None
    rest, part = node.recomputed_from(staying, settings), part.recomputed_from(leaving, settings)
    graph.rewrite(node, rest, staying)
    graph.rewrite(before, part, leaving)
    return [NodeChange(node, rest, rule), NodeChange(before, part, rule)]


def seen_together(graph: ObjectGraph, a: ObjectNode, b: ObjectNode) -> bool:
    """Two things in one frame are two things."""
    frames = {seen.offset for seen in graph.sightings(a.number)}
    return any(seen.offset in frames for seen in graph.sightings(b.number))
