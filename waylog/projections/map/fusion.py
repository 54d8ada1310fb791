"""Fusion: two nodes that have grown into each other, as the parts of a sofa do, become one."""

from collections.abc import Iterable

from msgspec.structs import replace

from waylog.projections.map.graph import NodeChange, ObjectGraph
from waylog.projections.map.merge_split import merge_nodes, seen_together
from waylog.projections.map.nodes import ObjectNode
from waylog.projections.map.spatial_match import box_miss
from waylog.projections.store.tables import TableStore
from waylog.schemas.settings import Settings

FUSE_RULE = "graph.fuse"
MAX_SIGHTINGS_RATIO = 50
"""A fusion reads every sighting of both nodes. With this limit, that is a constant cost for each sighting."""


class PartFuser:
    """The rule that merges nodes of one label whose boxes overlap, unless a frame has shown both."""

    def __init__(self, store: TableStore, scope: str, graph: ObjectGraph) -> None:
        self._graph, self._known_apart = graph, store.table(scope, "seen together", bool)

    def fuse(self, node: ObjectNode, others: Iterable[ObjectNode], settings: Settings) -> list[NodeChange]:
        """Merge a node that was just seen with the first of the others that is part of the same object."""
        if _is_free(node) and not node.is_doubtful:
            for other in others:
                if (
                    other.state.label == node.state.label
                    and _is_free(other)
                    and self._are_one(node, other, settings)
                ):
                    return self._merge(node, other, settings)
        return []

    def _are_one(self, a: ObjectNode, b: ObjectNode, settings: Settings) -> bool:
        fewer, more = sorted((a, b), key=lambda node: node.state.sightings)
        if more.state.sightings > MAX_SIGHTINGS_RATIO * fewer.state.sightings:
            return False
        key = min(a.number, b.number), max(a.number, b.number)
        if box_miss(
            a.estimate, b.state.position, b.estimate.extent, 0, settings
        ) > 1 or self._known_apart.get(*key):
            return False
        if is_apart := seen_together(self._graph, fewer, more):
            self._known_apart.put(key, True)
        return not is_apart

    def _merge(self, a: ObjectNode, b: ObjectNode, settings: Settings) -> list[NodeChange]:
        """Merge the newer node into the older. The misses of the one seen less were mostly the other's sightings."""
        graph, fewer = self._graph, min((b, a), key=lambda node: node.state.sightings)
        graph.rewrite(fewer, fewer, [replace(stored, misses=0) for stored in graph.sightings(fewer.number)])
        older, newer = sorted((a, b), key=lambda node: node.number)
        return merge_nodes(graph, newer, older, settings, FUSE_RULE, may_have_moved=False)


def _is_free(node: ObjectNode) -> bool:
    """Return whether a node is a measured object at rest, with no edit, binding or move to respect."""
    state = node.state
    is_at_rest = state.status == "present" and not (state.moving or node.moves or node.existence.has_passed)
    return is_at_rest and state.position_source == "measured" and not node.is_trusted
