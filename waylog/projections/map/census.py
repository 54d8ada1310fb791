"""The counts of a graph's objects and sightings, kept up to date so that nothing has to count them."""

from msgspec.structs import replace

from waylog.projections.map.existence import MIN_CONFIDENCE
from waylog.projections.map.nodes import ObjectNode
from waylog.projections.store.tables import TableStore
from waylog.schemas.fields import Value


class GraphCounts(Value, frozen=True, array_like=True):
    """The graph's numbers of nodes, listed objects and sightings, and the id of its newest sighting."""

    nodes: int = 0
    listed: int = 0
    sightings: int = 0
    last_sighting: str | None = None
    doubtful: int = 0
    """How many of the listed objects are doubtful."""


class Census:
    """The counts of one scope: its totals, and its present objects by label."""

    def __init__(self, store: TableStore, scope: str) -> None:
        self._counts = store.table(scope, "graph counts", GraphCounts)
        self._present = store.table(scope, "present by label", int)

    @property
    def counts(self) -> GraphCounts:
        return self._counts.get() or GraphCounts()

    def present_count(self, label: str | None) -> int:
        """Return how many objects are present and not doubtful, with this label of their own or with any."""
        return self._present.get(label or "") or 0

    def count_sightings(self, total: int, last_id: str) -> None:
        """Record how many sightings there have been, and the id of the newest."""
        self._counts.put((), replace(self.counts, sightings=total, last_sighting=last_id))

    def recount(self, before: ObjectNode | None, after: ObjectNode) -> None:
        """Update the counts of objects for a change to one."""
        if before and _count_alike(before, after):
            return
        old = self.counts
        listed = old.listed + is_counted(after) - (before is not None and is_counted(before))
        doubtful = old.doubtful + after.is_doubtful - (before is not None and before.is_doubtful)
        self._counts.put(
            (), replace(old, nodes=old.nodes + (before is None), listed=listed, doubtful=doubtful)
        )
        if (old_label := before and _counted_label(before)) != (label := _counted_label(after)):
            for own, step in ((old_label, -1), (label, 1)):
                for key in (own, "") if own else ():
                    self._present.put((key,), self.present_count(key) + step)


def _count_alike(a: ObjectNode, b: ObjectNode) -> bool:
    """Return True only if two versions of a node add the same to every count."""
    old, new = a.state, b.state
    is_as_sure = (old.confidence < MIN_CONFIDENCE) == (new.confidence < MIN_CONFIDENCE)
    return (
        is_as_sure
        and old.status == new.status
        and old.label == new.label
        and not (a.is_region or b.is_region)
    )


def is_counted(node: ObjectNode) -> bool:
    """Return whether the node is among the map's objects: listed, and more than an unnamed region."""
    return node.is_listed and not node.is_unnamed


def _counted_label(node: ObjectNode) -> str | None:
    """Return the label under which a node counts as present, if it does."""
    state = node.state
    is_present = state.status == "present" and state.confidence >= MIN_CONFIDENCE
    return state.label if is_present and not node.is_unnamed else None
