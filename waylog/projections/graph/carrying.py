"""Carrying an edit over to a map whose sightings are grouped differently than when the edit was made.

An edit is about the sightings that the person saw. So those sightings are first made one object again,
and the edit is then applied to that object as usual.
"""

from collections import defaultdict
from collections.abc import Collection
from itertools import islice

from msgspec.structs import replace

from waylog.projections.graph.nodes import Node, Seen
from waylog.projections.graph.regrouping import merge, split
from waylog.projections.graph.review import Review, check_one_entity
from waylog.projections.graph.tables import Change, Graph
from waylog.projections.outputs import Refused
from waylog.schemas import edits
from waylog.schemas.fields import MAX_BASIS_SIGHTINGS
from waylog.schemas.identity import short_hash
from waylog.schemas.settings import Settings

CARRY = "review.carry"
EXCLUSIVE = (edits.RetractObject, edits.RelabelObject, edits.ReportMissing, edits.SplitObject)
"""The edits that must not spread to other sightings. It does no harm if a confirmation or a merge does."""


def basis_of(graph: Graph, ids: Collection[str], settings: Settings) -> edits.EditBasis | None:
    """Return what a person sees of these objects now. Unless all are listed, the basis has no objects."""
    if not ids:
        return None
    try:
        nodes = [graph.named(id) for id in ids]
    except Refused:
        nodes = []
    objects = []
    for node in nodes if all(node.is_listed for node in nodes) else ():
        newest = islice(graph.sightings(node.number, newest_first=True), MAX_BASIS_SIGHTINGS)
        objects.append(edits.EditedObject(node.state, [seen.sighting.id for seen in newest][::-1]))
    return edits.EditBasis(objects, graph.counts.last_sighting, settings.grouping())


class Carrier:
    """Finds the objects that one edit is about. `changes` holds the regrouping that this took."""

    def __init__(
        self,
        graph: Graph,
        review: Review,
        entities: dict[int, str],
        anchors: dict[int, str],
        settings: Settings,
    ) -> None:
        """By node, `entities` are the entities that are bound, and `anchors` the sightings that they name."""
        self._graph, self._review, self._settings = graph, review, settings
        self._entities, self._anchors = entities, anchors
        self.changes: list[Change] = []
        self.parted_from: int | None = None
        """The node that kept the sightings which the person did not see as part of the object."""

    def objects(self, edit: edits.EditOfObjects, *, is_fresh: bool) -> list[Node]:
        """Return a listed node for each id of the edit. A fresh edit was made on the map as it is now."""
        known = edit.basis.objects if edit.basis else []
        numbers = [
            self._gather(edit, known[index])
            if index < len(known) and known[index].sightings
            else self._by_id(edit, id, is_fresh)
            for index, id in enumerate(edit.ids)
        ]
        return [self._review.listed(self._graph.survivor(number).state.id) for number in numbers]

    def _by_id(self, edit: edits.EditOfObjects, id: str, is_fresh: bool) -> int:
        node = self._review.listed(id)
        if node.state.id != id and not is_fresh and (isinstance(edit, EXCLUSIVE) or not edit.basis):
            raise Refused(
                f"{id} is now a sighting of object {node.state.id}, and the edit does not say "
                "which other sightings it was about"
            )
        return node.number

    def _gather(self, edit: edits.EditOfObjects, seen: edits.EditedObject) -> int:
        """Make one node of the sightings that the person saw as one object."""
        graph, held = self._graph, defaultdict[int, set[int]](set)
        for holder, number in filter(None, map(graph.locate, seen.sightings)):
            held[holder].add(number)
        if not held:
            raise Refused(f"the map has none of the sightings of object {seen.state.id}")
        last = graph.locate(edit.basis.last_sighting or "") if edit.basis else None
        oldest = min(map(min, held.values())) if len(seen.sightings) == MAX_BASIS_SIGHTINGS else 0
        shown = range(oldest, last[1] + 1 if last else graph.counts.sightings)
        pieces = [
            self._part(node, held[node.number], shown)
            if isinstance(edit, EXCLUSIVE) or not node.is_listed
            else node
            for node in map(graph.node, sorted(held))
        ]
        whole, *others = sorted(pieces, key=lambda node: node.state.id != seen.state.id)
        for other in others:
            for node in (whole, other):
                self._review.listed(node.state.id)
            check_one_entity(graph.node(whole.number), other, self._entities)
            if other.number in self._entities:
                whole, other = other, whole
            nodes = graph.node(other.number), graph.node(whole.number)
            self.changes += merge(graph, *nodes, self._settings, CARRY, lingers=False)
        return whole.number

    def _part(self, node: Node, numbers: set[int], shown: range) -> Node:
        """Split these sightings from those that the person saw elsewhere, and return their node."""
        sightings = list(self._graph.sightings(node.number))
        own = [seen for seen in sightings if seen.number in numbers or seen.number not in shown]
        foreign = [seen for seen in sightings if seen.number not in numbers and seen.number in shown]
        if not foreign:
            return node
        # The node stays with the sightings that its binding, its earlier edits or else its id refer to.
        standing = self._review.standing(node.number)
        anchor = self._anchors.get(node.number) or (standing[0].anchor if standing else node.state.id)
        own_stay = node.is_listed and _has(own, anchor)
        staying, leaving = (own, foreign) if own_stay else (foreign, own)
        part = Node.first_seen(self._graph.counts.nodes, leaving[0])
        part = replace(part, spells=tuple(spell for spell in node.spells if not spell.by_person))
        is_confirmed = any(edit.kind == "confirm" and _has(leaving, edit.anchor) for edit in standing)
        if _has(leaving, node.state.id):
            part, rest = part.with_state(id=node.state.id), node.with_state(id=self._free_id(staying[0]))
            self._graph.rewrite(node, rest)
        else:
            part, rest = part.with_state(id=self._free_id(leaving[0])), node
        if node.is_listed and node.state.label == node.key:  # Its first label may have left.
            label = staying[0].sighting.label
            self._graph.rewrite(rest, rest := replace(rest.with_state(label=label), key=label))
        part, gone = part.with_state(confirmed=is_confirmed), {seen.number for seen in leaving}
        stayed, left = split(self._graph, rest, gone, part, self._settings, CARRY)
        self.changes += stayed._replace(before=node), left
        mine, other = (stayed, left) if own_stay else (left, stayed)
        self.parted_from = other.after.number
        return mine.after

    def _free_id(self, first: Seen) -> str:
        id = first.sighting.id
        return short_hash(id, self._graph.counts.nodes)[:16] if self._graph.has_object(id) else id


def _has(sightings: list[Seen], id: str) -> bool:
    return any(seen.sighting.id == id for seen in sightings)
