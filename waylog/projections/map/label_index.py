"""The index from a label to the objects that a search for it should find."""

from collections.abc import Iterable, Iterator

from waylog.projections.map.nodes import ObjectNode
from waylog.projections.map.sightings import StoredSighting
from waylog.projections.store.tables import TableStore
from waylog.projections.store.text_index import TextIndex, TimedText
from waylog.schemas.fields import UNNAMED


class LabelIndex:
    """The labels of one scope's nodes, and the nodes whose detected labels no longer count."""

    def __init__(self, store: TableStore, scope: str) -> None:
        self.texts = TextIndex(store, scope, "label", lambda number: TimedText(self._labels[number,], 0.0))
        """Every label that a node was seen under."""
        self._labels = store.table(scope, "labels by number", str)
        self._known_labels = store.table(scope, "labels", bool)
        self._by_label = store.archive(scope, "nodes by label", int)
        self._overruled = store.table(scope, "overruled", int)

    def nodes_with_label(self, label: str) -> Iterator[int]:
        """Yield the numbers of the nodes that a search for exactly this label should find."""
        return self._by_label.scan((label,))

    def overruled(self) -> Iterator[int]:
        """Yield the numbers of the nodes that a person has retracted or relabelled."""
        return self._overruled.scan()

    def note(self, before: ObjectNode | None, after: ObjectNode, stored: StoredSighting) -> None:
        """File a node under the label of the sighting that it has gained."""
        label = stored.sighting.label
        is_new = before is None or (label != before.state.label and not _is_overruled(after))
        if is_new and not stored.is_region:
            self._file(label, after.number)

    def add(self, node: ObjectNode, sightings: Iterable[StoredSighting]) -> None:
        """File a node under its own label, and under those of some of its sightings."""
        for label in _search_labels(node, sightings):
            self._file(label, node.number)

    def refile(
        self,
        before: ObjectNode | None,
        old: Iterable[StoredSighting],
        after: ObjectNode,
        new: Iterable[StoredSighting],
    ) -> None:
        """File a node anew, given all of its sightings before and after a change."""
        for label in _search_labels(before, old) if before else ():
            self._by_label.put((label, after.number), None)
        self.add(after, new)
        is_overruled = after.state.status != "merged" and _is_overruled(after)
        self._overruled.put((after.number,), after.number if is_overruled else None)

    def revise(self, before: ObjectNode, after: ObjectNode, unseen: Iterable[str]) -> None:
        """File a node anew without its sightings. It no longer has any under the `unseen` labels."""
        for label in labels_lost(before, after, unseen):
            self._by_label.put((label, after.number), None)
        self.add(after, ())
        if after.state.status == "merged":
            self._overruled.put((after.number,), None)

    def _file(self, label: str, number: int) -> None:
        """File a node under a label, and add the label to the text index if it is new."""
        self._by_label.put((label, number), number)
        if not self._known_labels.get(label):
            self._known_labels.put((label,), True)
            self._labels.put((len(self.texts),), label)
            self.texts.grow()


def labels_lost(before: ObjectNode, after: ObjectNode, unseen: Iterable[str]) -> set[str]:
    """Return the labels that no longer find a node, once it has no sighting under the `unseen` ones."""
    kept = _search_labels(after, ()).union(() if _is_overruled(after) else after.state.labels)
    return {*unseen, before.state.label} - kept


def _is_overruled(node: ObjectNode) -> bool:
    """Return whether the node is unlisted, or a person has replaced its label."""
    return not node.is_listed or node.state.label != node.match_label


def search_key(node: ObjectNode) -> tuple[bool, bool, str]:
    """Return the parts of a node whose change alters the labels that it is filed under."""
    return node.is_listed, _is_overruled(node), node.state.label


def _search_labels(node: ObjectNode, sightings: Iterable[StoredSighting]) -> set[str]:
    """Return the labels to file a node under. A person's label replaces all of the detector's."""
    own = set() if node.is_region and node.state.label == UNNAMED else {node.state.label}
    if _is_overruled(node):
        return own if node.is_listed else set()
    for stored in sightings:
        own.update(
            () if stored.is_region else [stored.sighting.label],
            stored.expired.votes if stored.expired else (),
        )
    return own
