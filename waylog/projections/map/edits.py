"""A person's edits of objects, each kept with what it takes to undo it."""

from collections.abc import Iterator, Mapping, Sequence

from msgspec.structs import replace

from waylog.projections.clocks import Clocks
from waylog.projections.map.graph import NodeChange, ObjectGraph
from waylog.projections.map.merge_split import merge_nodes, split_node
from waylog.projections.map.nodes import MissingInterval, ObjectNode
from waylog.projections.outputs import EventRefused, UnknownName
from waylog.projections.store.tables import TableStore
from waylog.schemas import edits
from waylog.schemas.fields import Value
from waylog.schemas.identity import short_hash
from waylog.schemas.records import ObjectState
from waylog.schemas.settings import Settings

UNDO_RULE = "review.undo"


class StoredEdit(Value, frozen=True):
    """An edit as the map keeps it."""

    id: str
    kind: str
    time: float
    by: str | None
    reason: str | None
    offset: int
    number: int
    anchor: str = ""
    """The id of one sighting that it is about."""
    before: list[ObjectNode] = []
    """The object that was named, and then any other that it touched."""
    sightings: list[int] = []
    """Those that a merge took from the first."""
    moves: list[int] = []
    """Those of both that began a move before the merge."""
    parted_from: int | None = None
    """The node from which the object had to be split, to carry the edit over."""
    undone_by: str | None = None
    problem: str | None = None
    """Why it could not be carried over, in which case it changed nothing."""
    object: ObjectState | None = None
    """With a problem, the object that it was about."""


class ObjectEditor:
    """Applies, lists and undoes the edits of one scope."""

    def __init__(self, store: TableStore, scope: str, graph: ObjectGraph, clocks: Clocks) -> None:
        self._graph, self._clocks = graph, clocks
        self._edits = store.table(scope, "edits", StoredEdit)
        self._by_node = store.table(scope, "edits by node", str)
        self._count = store.table(scope, "edit count", int)

    def get(self, id: str) -> StoredEdit:
        return self._edits[id,]

    def all(self) -> list[StoredEdit]:
        return sorted(self._edits.scan(), key=lambda edit: edit.number)

    def of(self, number: int) -> Iterator[StoredEdit]:
        return (self._edits[id,] for id in self._by_node.scan((number,)))

    def standing(self, number: int) -> list[StoredEdit]:
        """Return a node's edits that have not been undone, oldest first."""
        return [edit for edit in self.of(number) if edit.kind != "undo" and not edit.undone_by]

    def check_id(self, edit: edits.EditOfObjects) -> None:
        if self._edits.get(edit.id or ""):
            raise EventRefused(f"the id {edit.id!r} already belongs to another edit")

    def apply(
        self,
        edit: edits.ObjectEdit,
        nodes: Sequence[ObjectNode],
        parted_from: int | None,
        entities: Mapping[int, str],
        settings: Settings,
        offset: int,
    ) -> list[NodeChange]:
        """Apply an edit to the `nodes` that it is about. `entities` are those of the bound nodes."""
        record = replace(self._new_record(edit, offset), parted_from=parted_from)
        if isinstance(edit, edits.UndoEdit):
            changes = self._undo(edit, entities, settings)
        elif isinstance(edit, edits.MergeObjects):
            own, other = (list(self._graph.sightings(node.number)) for node in nodes)
            moves = [seen.number for seen in own + other if seen.is_move]
            record = replace(record, sightings=[seen.number for seen in own], moves=moves)
            changes = self._merge(nodes[0], nodes[1], edit, entities, settings)
        elif isinstance(edit, edits.SplitObject):
            changes = self._split(nodes[0], edit, settings)
        else:
            changes = [self._rewrite(nodes[0], self._marked(nodes[0], edit, settings), f"review.{edit.type}")]
        self._keep(replace(record, before=[change.before or change.after for change in changes]))
        for change in changes:
            self._by_node.put((change.after.number, record.number), record.id)
        return changes

    def note_problem(self, edit: edits.EditOfObjects, problem: str, object: ObjectState, offset: int) -> None:
        """Keep an edit that could not be carried over, so that it is listed until someone undoes it."""
        self._keep(replace(self._new_record(edit, offset), problem=problem, object=object))

    def listed(self, id: str) -> ObjectNode:
        """Return the object with this id, which must be present or missing."""
        node = self._graph.named(id)
        if node.into is not None:
            raise EventRefused(
                f"object {id} has been merged into {self._graph.resolve_merges(node.number).state.id}"
            )
        if not node.is_listed:
            last = [edit.id for edit in self.of(node.number) if edit.kind == "retract"][-1]
            raise EventRefused(f"object {id} has been retracted; `waylog undo {last}` brings it back")
        return node

    def _new_record(self, edit: edits.EditOfObjects, offset: int) -> StoredEdit:
        number = self._count.get() or 0
        return StoredEdit(
            edit.id or "", edit.type, edit.time, edit.by, edit.reason, offset, number, edit.anchor
        )

    def _keep(self, record: StoredEdit) -> None:
        self._edits.put((record.id,), record)
        self._count.put((), record.number + 1)

    def _rewrite(self, before: ObjectNode, after: ObjectNode, rule: str) -> NodeChange:
        self._graph.rewrite(before, after)
        return NodeChange(before, after, rule)

    def _marked(self, node: ObjectNode, edit: edits.EditOfObjects, settings: Settings) -> ObjectNode:
        match edit:
            case edits.RelabelObject():
                return node.with_state(label=edit.label)
            case edits.RetractObject():
                then = settings.changed(edit.basis.settings) if edit.basis else settings
                node = node.with_state(status="retracted")
                return node if then == settings else replace(node, retracted_under=then)
            case edits.ReportMissing():
                if node.state.status == "missing" and (node.spells[-1].by_person or not edit.was_applied):
                    raise EventRefused(f"object {edit.object} is already missing")
                return node.with_missing_intervals([*node.spells, self._marked_missing(node)])
        return node.with_state(confirmed=True)

    def _marked_missing(self, node: ObjectNode) -> MissingInterval:
        """Return an interval that begins now, dated by the clock that last saw the object."""
        graph, clocks = self._graph, self._clocks
        stamp = clocks.now_for(next(graph.sightings(node.number, newest_first=True)).sighting.robot)
        since = MissingInterval(clocks.present, clocks.present, True, stamp, stamp)
        return replace(since, sightings=graph.counts.sightings, clocks=clocks.readings())

    def _merge(
        self,
        node: ObjectNode,
        into: ObjectNode,
        edit: edits.MergeObjects,
        entities: Mapping[int, str],
        settings: Settings,
    ) -> list[NodeChange]:
        if node.number != into.number:
            check_one_entity(node, into, entities)
            then = settings.changed(edit.basis.settings) if edit.basis else settings
            return merge_nodes(
                self._graph, node, into, settings, "review.merge", lingers=True, judged_by=then
            )
        if not edit.was_applied:
            raise EventRefused("an object cannot be merged into itself")
        return [NodeChange(into, into, "review.merge")]  # The rules have come to agree with the person.

    def _split(self, node: ObjectNode, edit: edits.SplitObject, settings: Settings) -> list[NodeChange]:
        own, named = list(self._graph.sightings(node.number)), set(edit.sightings)
        leaving = [seen for seen in own if seen.sighting.id in named]
        foreign = named - {seen.sighting.id for seen in leaving}
        if foreign and not (edit.was_applied and leaving):  # A replay of a time range lacks some.
            raise EventRefused(
                f"object {edit.object} has no sighting {min(foreign)!r}; `waylog history` lists them"
            )
        if len(leaving) == len(own):
            raise EventRefused("a split must leave the object at least one sighting")
        part = ObjectNode.first_seen(self._graph.counts.nodes, leaving[0]).with_state(
            id=short_hash(edit.key)[:16]
        )
        return split_node(
            self._graph, node, {seen.number for seen in leaving}, part, settings, "review.split"
        )

    def _undo(
        self, undo: edits.UndoEdit, entities: Mapping[int, str], settings: Settings
    ) -> list[NodeChange]:
        """Take an edit back. Sightings that have come since stay where they went."""
        edit = self._undoable(undo.edit)
        if edit.object:
            changes = self._dismiss(edit.object.id)
        elif edit.kind == "merge":
            changes = self._undo_merge(edit, settings)
        elif edit.kind == "split":
            changes = self._undo_split(edit, entities, settings)
        else:
            changes = [self._undo_mark(edit, settings)]
        self._edits.put((edit.id,), replace(edit, undone_by=undo.id))
        return changes + self._rejoin(edit, entities, settings)

    def _dismiss(self, id: str) -> list[NodeChange]:
        """Undo an edit that changed nothing. Only by its mutation is the undo carried over in its turn."""
        if not self._graph.has_object(id):
            return []
        node = self._graph.resolve_merges(self._graph.named(id).number)
        return [NodeChange(node, node, UNDO_RULE)]

    def _undo_merge(self, edit: StoredEdit, settings: Settings) -> list[NodeChange]:
        graph, was, into = self._graph, edit.before[0], edit.before[-1]
        survivor, leaving = graph.node(into.number), set(edit.sightings)
        if was.number == into.number:
            return [NodeChange(survivor, survivor, UNDO_RULE)]
        sightings = [
            replace(seen, is_move=seen.number in edit.moves) if seen.offset < edit.offset else seen
            for seen in graph.sightings(survivor.number)
        ]
        if len({seen.number in leaving for seen in sightings}) < 2:
            raise EventRefused(
                f"the sightings that {edit.id} merged have been regrouped since, and object "
                f"{survivor.state.id} no longer holds both parts; `waylog split` parts what it has"
            )
        earlier = {spell.start for spell in (*was.spells, *into.spells)}
        spells = *into.spells, *(spell for spell in survivor.spells if spell.start not in earlier)
        graph.rewrite(survivor, survivor, sightings)
        return split_node(graph, replace(survivor, spells=spells), leaving, was, settings, UNDO_RULE)

    def _undo_split(
        self, edit: StoredEdit, entities: Mapping[int, str], settings: Settings
    ) -> list[NodeChange]:
        graph = self._graph
        node, part = (graph.node(before.number) for before in edit.before)
        check_one_entity(node, part, entities)
        sightings = [*graph.sightings(node.number), *graph.sightings(part.number)]
        gone = replace(part.with_state(status="merged"), into=node.number, key=None)
        whole = node.recomputed_from(sightings, settings)
        graph.rewrite(part, gone, [])
        graph.rewrite(node, whole, sightings)
        return [NodeChange(node, whole, UNDO_RULE), NodeChange(part, gone, UNDO_RULE)]

    def _undo_mark(self, edit: StoredEdit, settings: Settings) -> NodeChange:
        [was] = edit.before
        node = self._graph.node(was.number)
        restored = node.with_state(label=was.state.label, confirmed=was.state.confirmed, status="present")
        spells = list(node.spells)
        if edit.kind == "missing":  # Only the person's word goes. Empty views since then still count.
            earlier = {spell.start for spell in was.spells}
            spells = [spell for spell in spells if not spell.by_person or spell.start in earlier]
        sightings = list(self._graph.sightings(node.number))
        after = replace(restored, retracted_under=None).recomputed_from(sightings, settings, spells)
        return self._rewrite(node, after, UNDO_RULE)

    def _rejoin(self, edit: StoredEdit, entities: Mapping[int, str], settings: Settings) -> list[NodeChange]:
        """Merge two nodes again that only the undone edit kept apart."""
        if edit.parted_from is None:
            return []
        older, newer = map(self._graph.node, sorted((edit.parted_from, edit.before[0].number)))
        is_free = all(node.is_listed and not self.standing(node.number) for node in (older, newer))
        if not is_free or newer.number in entities:
            return []
        return merge_nodes(self._graph, newer, older, settings, UNDO_RULE, lingers=False)

    def _undoable(self, id: str) -> StoredEdit:
        if (edit := self._edits.get(id)) is None:
            raise UnknownName(f"there is no edit {id!r}; `waylog edits` lists them")
        if edit.kind == "undo" and not edit.problem:
            raise EventRefused(f"{id} is an undo; make the edit again")
        if edit.undone_by:
            raise EventRefused(f"{id} has been undone")
        for index, before in enumerate(edit.before):
            if later := [other for other in self.standing(before.number) if other.number > edit.number]:
                raise EventRefused(
                    f"the later {later[0].kind} {later[0].id} is of the same object; undo that first"
                )
            node = self._graph.node(before.number)
            if node.into is not None and not (edit.kind == "merge" and index < len(edit.before) - 1):
                self.listed(node.state.id)
        return edit


def check_one_entity(a: ObjectNode, b: ObjectNode, entities: Mapping[int, str]) -> None:
    """Refuse to make one object of two that are bound to different entities."""
    if a.number in entities and b.number in entities:
        raise EventRefused(
            f"the objects are bound to two entities, {entities[a.number]!r} and {entities[b.number]!r}; "
            f"`waylog bind {entities[a.number]}` unbinds the first"
        )
