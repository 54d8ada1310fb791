"""Carrying an edit over to a map whose sightings are grouped differently than when the edit was made.

An edit is about the sightings that the person saw. So those sightings are first made one object again,
and the edit is then applied to that object as usual.
"""

from collections import defaultdict
from collections.abc import Collection
from itertools import islice

from msgspec.structs import replace

from waylog.projections.map.edits import ObjectEditor, check_one_entity
from waylog.projections.map.graph import NodeChange, ObjectGraph
from waylog.projections.map.merge_split import merge_nodes, split_node
from waylog.projections.map.nodes import ObjectNode
from waylog.projections.map.sightings import StoredSighting
from waylog.projections.outputs import EventRefused
from waylog.schemas import edits
from waylog.schemas.identity import short_hash
from waylog.schemas.settings import Settings

CARRY_RULE = "review.carry"
EXCLUSIVE_EDITS = (edits.RetractObject, edits.RelabelObject, edits.ReportMissing, edits.SplitObject)
"""The edits that must never spread to other sightings."""


def edit_basis(graph: ObjectGraph, ids: Collection[str], settings: Settings) -> edits.EditBasis | None:
    """Return the objects' states and newest sightings, which an edit stores to say what it was about.

    Unless all of the objects are listed, the basis has none.
    """
    if not ids:
        return None
    try:
        nodes = [graph.named(id) for id in ids]
    except EventRefused:
        nodes = []
    objects = []
    for node in nodes if all(node.is_listed for node in nodes) else ():
        newest, is_thinned = [], False
        for stored in islice(graph.sightings(node.number, newest_first=True), edits.basis_limit(len(ids))):
            newest.append(stored.sighting.id)
            if is_thinned := bool(stored.expired and stored.expired.count):
                break
        objects.append(edits.EditedObject(node.state, newest[::-1], is_thinned))
    return edits.EditBasis(objects, graph.counts.last_sighting, settings.grouping())


class EditCarryover:
    """The search for the objects that one edit is about, which regroups their sightings if need be.

    `changes` holds the merges and splits that this took.
    """

    def __init__(
        self,
        graph: ObjectGraph,
        editor: ObjectEditor,
        entities: dict[int, str],
        anchors: dict[int, str],
        settings: Settings,
    ) -> None:
        """`entities` are the bound entities and `anchors` the sightings that they name, by node number."""
        self._graph, self._editor, self._settings = graph, editor, settings
        self._entities, self._anchors = entities, anchors
        self.changes: list[NodeChange] = []
        self.parted_from: dict[int, int] = {}
        """By an edited node's number, the node with the sightings that the person did not see in it."""

    def objects(self, edit: edits.EditOfObjects, *, is_fresh: bool) -> list[ObjectNode]:
        """Return a listed node for each id of the edit. A fresh edit was made on the map as it is now."""
        known = edit.basis.objects if edit.basis else []
        numbers = [
            self._gather(edit, known[index])
            if index < len(known) and known[index].sightings
            else self._node_number_by_id(edit, id, is_fresh)
            for index, id in enumerate(edit.ids)
        ]
        for index, edited in enumerate(known[: len(numbers)]):  # A later object may have split an earlier.
            if found := next(filter(None, map(self._graph.locate, edited.sightings)), None):
                numbers[index] = found[0]
        return [self._editor.listed(self._graph.resolve_merges(number).state.id) for number in numbers]

    def _node_number_by_id(self, edit: edits.EditOfObjects, id: str, is_fresh: bool) -> int:
        """Return the number of the node with this id, for an edit that recorded no sightings of it."""
        node = self._editor.listed(id)
        if node.state.id != id and not is_fresh and (isinstance(edit, EXCLUSIVE_EDITS) or not edit.basis):
            raise EventRefused(
                f"{id} is now a sighting of object {node.state.id}, and the edit does not say "
                "which other sightings it was about"
            )
        return node.number

    def _gather(self, edit: edits.EditOfObjects, edited: edits.EditedObject) -> int:
        """Make one node of the sightings that the person saw as one object, and return its number."""
        graph, by_node = self._graph, defaultdict[int, set[int]](set)
        for holder, number in filter(None, map(graph.locate, edited.sightings)):
            by_node[holder].add(number)
        if not by_node:
            raise EventRefused(f"the map has none of the sightings of object {edited.state.id}")
        last = graph.locate(edit.basis.last_sighting or "") if edit.basis else None
        oldest = (
            min(map(min, by_node.values()))
            if edited.is_thinned or len(edited.sightings) == edits.basis_limit(len(edit.ids))
            else 0
        )
        shown = range(oldest, last[1] + 1 if last else graph.counts.sightings)
        pieces = [
            node
            if self._may_spread(edit, edited.state.label, node)
            else self._split_off(node, by_node[node.number], shown)
            for node in map(graph.node, sorted(by_node))
        ]
        whole, *others = sorted(pieces, key=lambda node: node.state.id != edited.state.id)
        for other in others:
            for node in (whole, other):
                self._editor.listed(node.state.id)
            check_one_entity(graph.node(whole.number), other, self._entities)
            if other.number in self._entities:
                whole, other = other, whole
            nodes = graph.node(other.number), graph.node(whole.number)
            self.changes += merge_nodes(graph, *nodes, self._settings, CARRY_RULE)
            if other.number in self.parted_from:
                self.parted_from[whole.number] = self.parted_from.pop(other.number)
        return whole.number

    def _may_spread(self, edit: edits.EditOfObjects, label: str, node: ObjectNode) -> bool:
        """Return whether an edit of some sightings, shown under a label, may cover the rest of their node.

        A merge may. A confirmation or a binding may if the node has that label, stayed where it was, and has
        no edit of the same kind yet, by which the person took its other sightings for another thing.
        """
        if isinstance(edit, EXCLUSIVE_EDITS) or not node.is_listed:
            return False
        if isinstance(edit, edits.MergeObjects):
            return True
        is_taken = (
            node.number in self._entities if isinstance(edit, edits.BindEntity) else node.state.confirmed
        )
        was_tracked = any(stored.in_motion for stored in self._graph.sightings(node.number))
        return node.state.label == label and not (is_taken or was_tracked)

    def _split_off(self, node: ObjectNode, numbers: set[int], shown: range) -> ObjectNode:
        """Split the numbered sightings from those the person saw in other objects, and return their node.

        `shown` is the range of sighting numbers that the person could see. Any outside it go with the
        numbered ones.
        """
        sightings = list(self._graph.sightings(node.number))
        own = [stored for stored in sightings if stored.number in numbers or stored.number not in shown]
        foreign = [stored for stored in sightings if stored.number not in numbers and stored.number in shown]
        if not foreign:
            return node
        if not own:
            raise EventRefused(f"its sightings have expired, and object {node.state.id} has others")
        # The node stays with the sightings that its binding, its earlier edits or else its id refer to.
        in_force = self._editor.in_force(node.number)
        anchors = (id for edit in in_force for id in edit.anchors if _has_sighting(sightings, id))
        anchor = self._anchors.get(node.number) or next(anchors, node.state.id)
        own_stays = node.is_listed and _has_sighting(own, anchor)
        staying, leaving = (own, foreign) if own_stays else (foreign, own)
        part = ObjectNode.from_sighting(self._graph.counts.nodes, leaving[0], self._settings)
        part = replace(
            part,
            missing_intervals=tuple(
                interval for interval in node.missing_intervals if not interval.by_person
            ),
        )
        confirmations = (edit for edit in in_force if edit.kind == "confirm")
        is_confirmed = any(_has_sighting(leaving, id) for edit in confirmations for id in edit.anchors)
        if _has_sighting(leaving, node.state.id):
            part, rest = part.with_state(id=node.state.id), node.with_state(id=self._free_id(staying[0]))
            self._graph.rewrite(node, rest)
        else:
            part, rest = part.with_state(id=self._free_id(leaving[0])), node
        if node.is_listed and not node.is_label_fixed:  # Its first label may have left.
            label = staying[0].sighting.label
            self._graph.rewrite(rest, rest := replace(rest.with_state(label=label), match_label=label))
        if is_confirmed:
            part = part.with_label(node.state.label).with_state(confirmed=True)
        leaving_numbers = {stored.number for stored in leaving}
        stayed, left = split_node(self._graph, rest, leaving_numbers, part, self._settings, CARRY_RULE)
        self.changes += replace(stayed, before=node), left
        mine, other = (stayed, left) if own_stays else (left, stayed)
        self.parted_from[mine.after.number] = other.after.number
        return mine.after

    def _free_id(self, first: StoredSighting) -> str:
        """Return an id for a node that begins with this sighting: its own id, unless that is taken."""
        id = first.sighting.id
        return short_hash(id, self._graph.counts.nodes)[:16] if self._graph.has_object(id) else id


def _has_sighting(sightings: list[StoredSighting], id: str) -> bool:
    return any(stored.sighting.id == id for stored in sightings)
