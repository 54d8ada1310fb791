"""Fusion: two nodes that have grown into each other, as the parts of a sofa do, become one."""

from collections.abc import Callable, Iterable, Iterator

from msgspec.structs import replace

from waylog.projections.map.appearance import look_unlike
from waylog.projections.map.graph import NodeChange, ObjectGraph
from waylog.projections.map.merge_split import merge_nodes, seen_together
from waylog.projections.map.nodes import ObjectNode
from waylog.projections.map.spatial_match import box_miss, match_radius, miss_under_other_label
from waylog.projections.store.tables import TableStore
from waylog.schemas.settings import Settings

FUSE_RULE = "graph.fuse"
MAX_SIGHTINGS_RATIO = 50
"""A fusion reads every sighting of both nodes. With this limit, that is a constant cost for each sighting."""


class PartFuser:
    """The rule that merges nodes whose boxes overlap, unless a frame has shown both."""

    def __init__(
        self, store: TableStore, scope: str, graph: ObjectGraph, is_only_bound: Callable[[ObjectNode], bool]
    ) -> None:
        self._is_only_bound = is_only_bound
        self._graph, self._known_apart = graph, store.table(scope, "seen together", bool)

    def fuse(self, node: ObjectNode, numbers: Iterable[int], settings: Settings) -> list[NodeChange]:
        """Merge a node with the first numbered one that is the same object, and return the changes."""
        for other in map(self._graph.node, numbers) if self._is_free(node) else ():
            is_free = self._is_free(other) and _keeps_identity(node, other)
            if is_free and _overlap(node, other, settings) and not self._are_apart(node, other):
                return self._merge(node, other, settings)
        return []

    def fuse_moved(self, moved: Iterable[NodeChange], settings: Settings) -> Iterator[NodeChange]:
        """Fuse each node that a loop closure has moved with those around it, and yield the changes.

        Nodes of unlike colours stay apart.
        """
        for number in dict.fromkeys(change.after.number for change in moved):
            node = self._graph.node(number)
            radius = match_radius(max(node.estimate.extent), 0, settings)
            nearby = self._graph.grid.nearest(node.state.position[0], node.state.position[1], radius)
            others = (self._graph.node(other) for _, other in nearby if other != number)
            alike = [other.number for other in others if not look_unlike(self._graph, node, other)]
            yield from self.fuse(node, alike, settings)

    def keep_apart(self, a: ObjectNode, b: ObjectNode) -> None:
        """Record that two nodes are different objects."""
        self._known_apart.put(_pair_key(a, b), True)

    def _is_free(self, node: ObjectNode) -> bool:
        """Return whether a node is a named, measured object at rest, with no edit or move to respect.

        It may be bound: a table that was bound at the first glimpse has yet to grow to its full size.
        """
        state = node.state
        is_at_rest = state.status == "present" and not (
            state.moving or node.moves or node.existence.has_passed
        )
        is_measured = state.position_source == "measured" and not node.is_unnamed
        return is_at_rest and is_measured and (not node.is_trusted or self._is_only_bound(node))

    def _are_apart(self, a: ObjectNode, b: ObjectNode) -> bool:
        """Return whether a frame has shown both nodes, or one is too slight to be worth the fusion."""
        fewer, more = sorted((a, b), key=lambda node: node.state.sightings)
        key = _pair_key(a, b)
        if more.state.sightings > MAX_SIGHTINGS_RATIO * fewer.state.sightings or self._known_apart.get(*key):
            return True
        if is_apart := seen_together(self._graph, fewer, more):
            self.keep_apart(a, b)
        return is_apart

    def _merge(self, a: ObjectNode, b: ObjectNode, settings: Settings) -> list[NodeChange]:
        """Merge the newer node into the older. The lesser one's misses were mostly the other's sightings."""
        graph, fewer = self._graph, min((b, a), key=lambda node: node.state.sightings)
        graph.rewrite(fewer, fewer, [replace(stored, misses=0.0) for stored in graph.sightings(fewer.number)])
        older, newer = sorted((a, b), key=lambda node: node.number)
        return merge_nodes(graph, newer, older, settings, FUSE_RULE, may_have_moved=False)


def _pair_key(a: ObjectNode, b: ObjectNode) -> tuple[int, int]:
    return min(a.number, b.number), max(a.number, b.number)


def _keeps_identity(a: ObjectNode, b: ObjectNode) -> bool:
    """Return whether fusion would leave a bound node what it is: the other is unbound, with its label."""
    bound = a.is_trusted + b.is_trusted
    return bound == 0 or (bound == 1 and a.state.label == b.state.label)


def _overlap(a: ObjectNode, b: ObjectNode, settings: Settings) -> bool:
    """Return whether two nodes lie as one object's would. Under two labels, or in doubt, they must coincide.

    Doubtful nodes that merely touch would grow, step by step, over all that is falsely seen in a room.
    """
    miss = box_miss(a.estimate, b.state.position, b.estimate.extent, 0, settings)
    if a.state.label != b.state.label or a.is_doubtful:
        miss = miss_under_other_label(miss, a.estimate.length, b.estimate.length)
    return miss <= 1
