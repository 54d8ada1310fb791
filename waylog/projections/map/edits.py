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
from waylog.schemas.fields import UNNAMED, Value
from waylog.schemas.identity import short_hash
from waylog.schemas.records import ObjectState
from waylog.schemas.settings import Settings

UNDO_RULE = "review.undo"
TRACK_BREAKING_EDITS = "retract", "merge", "split"


class StoredEdit(Value, frozen=True):
    """A person's edit as the map keeps it, with what is needed to undo it."""

    id: str
    kind: str
    time: float
    by: str | None
    reason: str | None
    offset: int
    number: int
    anchors: list[str] = []
    """For each of its objects, the id of one sighting."""
    before: list[ObjectNode] = []
    """The object that was named, and then any other that it touched."""
    sightings: list[int] = []
    """The numbers of the sightings that a merge took from the first object."""
    moves: list[int] = []
    """The numbers of the sightings, of both objects, that began a move before the merge."""
    parted_from: dict[int, int] = {}
    """By the number of each node that had to be split off to carry the edit over, the node that it left."""
    undone_by: str | None = None
    problem: str | None = None
    """Why it could not be carried over, in which case it changed nothing."""
    object: ObjectState | None = None
    """With a problem, the object that it was about."""


class ObjectEditor:
    """The edits of one scope's objects, with the methods that apply, list and undo them."""

    def __init__(self, store: TableStore, scope: str, graph: ObjectGraph, clocks: Clocks) -> None:
        self._graph, self._clocks = graph, clocks
        self._edits = store.table(scope, "edits", StoredEdit)
        self._by_node = store.table(scope, "edits by node", str)
        self._count = store.table(scope, "edit count", int)

    def get(self, id: str) -> StoredEdit:
        return self._edits[id,]

    def all(self) -> list[StoredEdit]:
        """Return every edit, oldest first."""
        return sorted(self._edits.scan(), key=lambda edit: edit.number)

    def of(self, number: int) -> Iterator[StoredEdit]:
        """Yield the edits that touched the node with this number, oldest first."""
        return (self._edits[id,] for id in self._by_node.scan((number,)))

    def in_force(self, number: int) -> list[StoredEdit]:
        """Return a node's edits that have not been undone, oldest first."""
        return [edit for edit in self.of(number) if edit.kind != "undo" and not edit.undone_by]

    def check_id(self, edit: edits.EditOfObjects) -> None:
        """Refuse an edit whose id another edit has."""
        if self._edits.get(edit.id or ""):
            raise EventRefused(f"the id {edit.id!r} already belongs to another edit")

    def apply(
        self,
        edit: edits.ObjectEdit,
        nodes: Sequence[ObjectNode],
        parted_from: dict[int, int],
        entities: Mapping[int, str],
        settings: Settings,
        offset: int,
    ) -> list[NodeChange]:
        """Apply an edit to the `nodes` that it is about, store it, and return the changes.

        `entities` are the bound entities, by node number.
        """
        record = replace(self._new_record(edit, offset), parted_from=parted_from)
        if isinstance(edit, edits.UndoEdit):
            changes = self._undo(edit, entities, settings)
        elif isinstance(edit, edits.MergeObjects):
            own, other = (list(self._graph.sightings(node.number)) for node in nodes)
            moves = [stored.number for stored in own + other if stored.is_move]
            record = replace(record, sightings=[stored.number for stored in own], moves=moves)
            changes = self._merge(nodes[0], nodes[1], edit, entities, settings)
        elif isinstance(edit, edits.SplitObject):
            changes = self._split(nodes[0], edit, settings)
        else:
            # All are checked before any is changed. Several ids may have come to name one object.
            marked = {
                node.number: (node, self._with_mark(node, index, edit, settings))
                for index, node in enumerate(nodes)
            }
            changes = [
                self._rewrite(node, after.assessed(settings), f"review.{edit.type}")
                for node, after in marked.values()
            ]
        self._save(replace(record, before=[change.before or change.after for change in changes]))
        for change in changes:
            self._by_node.put((change.after.number, record.number), record.id)
        return changes

    def note_problem(self, edit: edits.EditOfObjects, problem: str, object: ObjectState, offset: int) -> None:
        """Keep an edit that could not be carried over, so that it is listed until someone undoes it."""
        self._save(replace(self._new_record(edit, offset), problem=problem, object=object))

    def listed(self, id: str) -> ObjectNode:
        """Return the object with this id, and refuse one that has been merged or retracted."""
        node = self._graph.named(id)
        if node.merged_into is not None:
            survivor = self._graph.resolve_merges(node.number)
            raise EventRefused(f"object {id} has been merged into {survivor.state.id}")
        if not node.is_listed:
            last = [edit.id for edit in self.of(node.number) if edit.kind == "retract"][-1]
            raise EventRefused(f"object {id} has been retracted; `waylog undo {last}` brings it back")
        return node

    def _new_record(self, edit: edits.EditOfObjects, offset: int) -> StoredEdit:
        """Return the next stored edit, without its effects yet."""
        id, number = edit.id or "", self._count.get() or 0
        return StoredEdit(id, edit.type, edit.time, edit.by, edit.reason, offset, number, edit.anchors)

    def _save(self, record: StoredEdit) -> None:
        self._edits.put((record.id,), record)
        self._count.put((), record.number + 1)

    def _rewrite(self, before: ObjectNode, after: ObjectNode, rule: str) -> NodeChange:
        """Store a changed node, and return the change."""
        self._graph.rewrite(before, after)
        return NodeChange(before, after, rule)

    def _with_mark(
        self, node: ObjectNode, index: int, edit: edits.EditOfObjects, settings: Settings
    ) -> ObjectNode:
        """Return the edit's object `index` as relabelled, retracted, reported missing or confirmed."""
        node = replace(node, is_trusted=True)
        match edit:
            case edits.RelabelObject():
                return node.with_label(edit.label)
            case edits.RetractObject():
                edit_settings = settings.changed(edit.basis.settings) if edit.basis else settings
                node = node.with_state(status="retracted", moving=False)
                return node if edit_settings == settings else replace(node, retracted_under=edit_settings)
            case edits.ReportMissing():
                if node.state.status == "missing" and (
                    node.missing_intervals[-1].by_person or not edit.was_applied
                ):
                    raise EventRefused(f"object {edit.ids[index]} is already missing")
                return node.with_missing_intervals([*node.missing_intervals, self._reported_interval(node)])
        return node.with_label(_label_seen(edit, index, node)).with_state(confirmed=True)

    def _reported_interval(self, node: ObjectNode) -> MissingInterval:
        """Return a missing interval that begins now, dated by the clock that last saw the object."""
        graph, clocks = self._graph, self._clocks
        stamp = clocks.now_for(next(graph.sightings(node.number, newest_first=True)).sighting.robot)
        interval = MissingInterval(clocks.present, clocks.present, True, stamp, stamp)
        return replace(interval, sightings=graph.counts.sightings, clocks=clocks.robot_times())

    def _merge(
        self,
        node: ObjectNode,
        into: ObjectNode,
        edit: edits.MergeObjects,
        entities: Mapping[int, str],
        settings: Settings,
    ) -> list[NodeChange]:
        """Merge one node into another at a person's request, and return the changes."""
        if node.number != into.number:
            check_one_entity(node, into, entities)
        elif not edit.was_applied:
            raise EventRefused("an object cannot be merged into itself")
        if (label := _label_seen(edit, 1, into)) == UNNAMED:
            label = _label_seen(edit, 0, node)
        labelled = self._rewrite(into, into.with_label(label), "review.merge")
        if node.number == into.number:  # The rules have come to agree with the person.
            return [labelled]
        edit_settings = settings.changed(edit.basis.settings) if edit.basis else settings
        merged, survivor = merge_nodes(
            self._graph,
            node,
            labelled.after,
            settings,
            "review.merge",
            keep_matching=True,
            judged_by=edit_settings,
        )
        return [merged, replace(survivor, before=into)]

    def _split(self, node: ObjectNode, edit: edits.SplitObject, settings: Settings) -> list[NodeChange]:
        """Move the sightings that the edit names to a new node, and return the changes."""
        own, named = list(self._graph.sightings(node.number)), set(edit.sightings)
        leaving = [stored for stored in own if stored.sighting.id in named]
        foreign = named - {stored.sighting.id for stored in leaving}
        if foreign and not (edit.was_applied and leaving):  # A replay of a time range lacks some.
            raise EventRefused(
                f"object {edit.object} has no sighting {min(foreign)!r}; `waylog history` lists them"
            )
        leaving = [stored for stored in own if {stored.sighting.id, stored.sighting.duplicate_of} & named]
        if len(leaving) == len(own):
            raise EventRefused("a split must leave the object at least one sighting")
        part = ObjectNode.from_sighting(self._graph.counts.nodes, leaving[0], settings)
        part, numbers = part.with_state(id=short_hash(edit.key)[:16]), {stored.number for stored in leaving}
        return split_node(self._graph, node, numbers, part, settings, "review.split")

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
            changes = [self._undo_mark(was, edit.kind, settings) for was in edit.before]
        self._edits.put((edit.id,), replace(edit, undone_by=undo.id))
        changes = [self._resume(change, edit, settings) for change in changes]
        return [*changes, *self._rejoin(edit, entities, settings)]

    def _resume(self, change: NodeChange, edit: StoredEdit, settings: Settings) -> NodeChange:
        """Give a node that has not been seen since an undone edit the misses and the track that it had.

        No sighting records what came after the last one, so a node that is recomputed lacks it.
        """
        node = change.after
        was = next((before for before in edit.before if before.number == node.number), None)
        if was is None or was.latest != node.latest or not node.is_listed:
            return change
        existence = replace(
            node.existence,
            recent_misses=max(node.existence.recent_misses, was.existence.recent_misses),
            has_passed=node.existence.has_passed or was.existence.has_passed,
        )
        after = replace(node, existence=existence)
        if edit.kind in TRACK_BREAKING_EDITS:
            after = after.with_state(moving=was.state.moving and not existence.has_passed)
        self._graph.rewrite(node, after := after.assessed(settings))
        return replace(change, after=after)

    def _dismiss(self, id: str) -> list[NodeChange]:
        """Undo an edit that changed nothing, and return an empty change of its object.

        Only by that change's mutation is the undo carried over in its turn.
        """
        if not self._graph.has_object(id):
            return []
        node = self._graph.resolve_merges(self._graph.named(id).number)
        return [NodeChange(node, node, UNDO_RULE)]

    def _undo_merge(self, edit: StoredEdit, settings: Settings) -> list[NodeChange]:
        """Give a merged node its sightings back, and return the changes."""
        graph, was, into = self._graph, edit.before[0], edit.before[-1]
        survivor, leaving = graph.node(into.number), set(edit.sightings)
        if was.number == into.number:
            return [self._undo_mark(into, edit.kind, settings)]
        sightings = [
            replace(stored, is_move=stored.number in edit.moves) if stored.offset < edit.offset else stored
            for stored in graph.sightings(survivor.number)
        ]
        if len({stored.number in leaving for stored in sightings}) < 2:
            raise EventRefused(
                f"the sightings that {edit.id} merged have been regrouped since, and object "
                f"{survivor.state.id} no longer holds both parts; `waylog split` parts what it has"
            )
        earlier = {interval.identity for interval in (*was.missing_intervals, *into.missing_intervals)}
        intervals = (
            *into.missing_intervals,
            *(new for new in survivor.missing_intervals if new.identity not in earlier),
        )
        graph.rewrite(survivor, survivor, sightings)
        graph.rewrite(survivor, rest := _with_marks_of(into, survivor))
        rest = replace(rest, missing_intervals=intervals)
        stayed, left = split_node(graph, rest, leaving, was, settings, UNDO_RULE)
        return [replace(stayed, before=survivor), left]

    def _undo_split(
        self, edit: StoredEdit, entities: Mapping[int, str], settings: Settings
    ) -> list[NodeChange]:
        """Join the two parts of a split again, and return the changes."""
        graph = self._graph
        node, part = (graph.node(before.number) for before in edit.before)
        check_one_entity(node, part, entities)
        sightings = [*graph.sightings(node.number), *graph.sightings(part.number)]
        gone = replace(
            part.with_state(status="merged", moving=False), merged_into=node.number, match_label=None
        )
        whole = node.recomputed_from(sightings, settings)
        graph.rewrite(part, gone, [])
        graph.rewrite(node, whole, sightings)
        return [NodeChange(node, whole, UNDO_RULE), NodeChange(part, gone, UNDO_RULE)]

    def _undo_mark(self, was: ObjectNode, kind: str, settings: Settings) -> NodeChange:
        """Undo a confirmation, a relabelling, a retraction or a report that the object is missing."""
        node = self._graph.node(was.number)
        restored = _with_marks_of(was, node).with_state(status="present")
        intervals = list(node.missing_intervals)
        if kind == "missing":  # Only the person's word goes. Empty views since then still count.
            earlier = {interval.identity for interval in was.missing_intervals}
            intervals = [old for old in intervals if not old.by_person or old.identity in earlier]
        sightings = list(self._graph.sightings(node.number))
        after = replace(restored, retracted_under=None).recomputed_from(sightings, settings, intervals)
        return self._rewrite(node, after, UNDO_RULE)

    def _rejoin(
        self, edit: StoredEdit, entities: Mapping[int, str], settings: Settings
    ) -> Iterator[NodeChange]:
        """Merge the nodes again that only the undone edit kept apart, and yield the changes."""
        for numbers in edit.parted_from.items():
            older, newer = map(self._graph.node, sorted(numbers))
            is_free = all(node.is_listed and not self.in_force(node.number) for node in (older, newer))
            if is_free and older.number != newer.number and newer.number not in entities:
                yield from merge_nodes(self._graph, newer, older, settings, UNDO_RULE, may_have_moved=False)

    def _undoable(self, id: str) -> StoredEdit:
        """Return the edit with this id, and refuse it if it cannot be undone now."""
        if (edit := self._edits.get(id)) is None:
            raise UnknownName(f"there is no edit {id!r}; `waylog edits` lists them")
        if edit.kind == "undo" and not edit.problem:
            raise EventRefused(f"{id} is an undo; make the edit again")
        if edit.undone_by:
            raise EventRefused(f"{id} has been undone")
        for index, before in enumerate(edit.before):
            if later := [other for other in self.in_force(before.number) if other.number > edit.number]:
                raise EventRefused(
                    f"the later {later[0].kind} {later[0].id} is of the same object; undo that first"
                )
            node = self._graph.node(before.number)
            if node.merged_into is not None and not (edit.kind == "merge" and index < len(edit.before) - 1):
                self.listed(node.state.id)
        return edit


def _label_seen(edit: edits.EditOfObjects, index: int, node: ObjectNode) -> str:
    """Return the label that the person saw on the edit's object `index`, which is now this node."""
    seen = edit.basis.objects if edit.basis else []
    return seen[index].state.label if index < len(seen) else node.state.label


def _with_marks_of(was: ObjectNode, node: ObjectNode) -> ObjectNode:
    """Return a node with the label and the confirmation that it had before an edit."""
    restored = node.with_state(label=was.state.label, confirmed=was.state.confirmed)
    return replace(restored, match_label=was.match_label, is_label_fixed=was.is_label_fixed)


def check_one_entity(a: ObjectNode, b: ObjectNode, entities: Mapping[int, str]) -> None:
    """Refuse to make one object of two that are bound to different entities."""
    if a.number in entities and b.number in entities:
        raise EventRefused(
            f"the objects are bound to two entities, {entities[a.number]!r} and {entities[b.number]!r}; "
            f"`waylog bind {entities[a.number]}` unbinds the first"
        )
