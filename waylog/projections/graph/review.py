"""A person's edits of objects, each kept with what it takes to undo it."""

from collections.abc import Iterator, Mapping

from msgspec.structs import replace

from waylog.projections.graph.nodes import Node, Spell
from waylog.projections.graph.regrouping import merge, split
from waylog.projections.graph.tables import Change, Graph
from waylog.projections.outputs import Refused
from waylog.projections.store import Store
from waylog.schemas import edits
from waylog.schemas.fields import Value
from waylog.schemas.identity import short_hash
from waylog.schemas.settings import Settings


class Edited(Value, frozen=True):
    id: str
    kind: str
    time: float
    by: str | None
    reason: str | None
    offset: int
    number: int
    before: list[Node]
    """The object that was named, and then any other that it touched."""
    sightings: list[int] = []
    """Those that a merge took from the first."""
    moves: list[int] = []
    """Those of both that began a move before the merge."""
    undone_by: str | None = None


class Review:
    def __init__(self, store: Store, scope: str, graph: Graph) -> None:
        self._graph = graph
        self._edits = store.table(scope, "edits", Edited)
        self._by_node = store.table(scope, "edits by node", str)
        self._count = store.table(scope, "edit count", int)

    def __getitem__(self, id: str) -> Edited:
        return self._edits[id,]

    def all(self) -> list[Edited]:
        return sorted(self._edits.scan(), key=lambda edit: edit.number)

    def of(self, number: int) -> Iterator[Edited]:
        return (self._edits[id,] for id in self._by_node.scan((number,)))

    def apply(
        self, edit: edits.ObjectEdit, entities: Mapping[int, str], settings: Settings, now: float, offset: int
    ) -> list[Change]:
        """`entities` are of bound nodes. `now` is ledger time: a person's clock need not be the robot's."""
        number = self._count.get() or 0
        record = Edited(edit.id or "", edit.type, edit.time, edit.by, edit.reason, offset, number, [])
        if self._edits.get(record.id):
            raise Refused(f"the id {record.id!r} already belongs to another edit")
        if isinstance(edit, edits.UndoEdit):
            changes = self._undo(edit, entities, settings)
        elif isinstance(edit, edits.MergeObjects):
            node, into = self.listed(edit.object), self.listed(edit.into)
            if node.number == into.number:
                raise Refused("an object cannot be merged into itself")
            _check_one_entity(node, into, entities)
            own, other = (list(self._graph.sightings(each.number)) for each in (node, into))
            moves = [seen.number for seen in own + other if seen.is_move]
            record = replace(record, sightings=[seen.number for seen in own], moves=moves)
            changes = merge(self._graph, node, into, settings, "review.merge", lingers=True)
        elif isinstance(edit, edits.SplitObject):
            changes = self._split(self.listed(edit.object), edit, settings)
        else:
            node = self.listed(edit.object)
            changes = [self._rewrite(node, _marked(node, edit, now), f"review.{edit.type}")]
        self._edits.put((record.id,), replace(record, before=[each.before or each.after for each in changes]))
        for change in changes:
            self._by_node.put((change.after.number, number), record.id)
        self._count.put((), number + 1)
        return changes

    def listed(self, id: str) -> Node:
        node = self._graph.named(id)
        if node.into is not None:
            raise Refused(f"object {id} has been merged into {self._graph.survivor(node.number).state.id}")
        if not node.is_listed:
            last = [edit.id for edit in self.of(node.number) if edit.kind == "retract"][-1]
            raise Refused(f"object {id} has been retracted; `waylog undo {last}` brings it back")
        return node

    def _rewrite(self, before: Node, after: Node, rule: str) -> Change:
        self._graph.rewrite(before, after)
        return Change(before, after, rule)

    def _split(self, node: Node, edit: edits.SplitObject, settings: Settings) -> list[Change]:
        own = {seen.sighting.id: seen for seen in self._graph.sightings(node.number)}
        if foreign := [id for id in edit.sightings if id not in own]:
            raise Refused(f"object {edit.object} has no sighting {foreign[0]!r}; `waylog history` lists them")
        leaving = [own[id] for id in own if id in set(edit.sightings)]
        if len(leaving) == len(own):
            raise Refused("a split must leave the object at least one sighting")
        part = Node.first_seen(self._graph.counts.nodes, leaving[0]).with_state(id=short_hash(edit.key)[:16])
        return split(self._graph, node, {seen.number for seen in leaving}, part, settings, "review.split")

    def _undo(self, undo: edits.UndoEdit, entities: Mapping[int, str], settings: Settings) -> list[Change]:
        """Sightings that have come since stay where they went."""
        edit, graph, rule = self._undoable(undo.edit), self._graph, "review.undo"
        was, *others = edit.before
        node = graph.node(was.number)
        if edit.kind == "split":
            _check_one_entity(node, others[0], entities)
        self._edits.put((edit.id,), replace(edit, undone_by=undo.id))
        if edit.kind == "merge":
            survivor = graph.node(others[0].number)
            sightings = [
                replace(seen, is_move=seen.number in edit.moves)
                if seen.is_move and seen.offset < edit.offset
                else seen
                for seen in graph.sightings(survivor.number)
            ]
            own = [
                each for each in survivor.spells if each.since not in {spell.since for spell in was.spells}
            ]
            graph.rewrite(survivor, survivor, sightings)
            survivor = replace(
                survivor, spells=tuple({spell.since: spell for spell in (*others[0].spells, *own)}.values())
            )
            return split(graph, survivor, set(edit.sightings), was, settings, rule)
        if edit.kind == "split":
            part = graph.node(others[0].number)
            sightings = [*graph.sightings(node.number), *graph.sightings(part.number)]
            gone, whole = (
                replace(part.with_state(status="merged"), into=node.number, key=None),
                node.refolded(sightings, settings),
            )
            graph.rewrite(part, gone, [])
            graph.rewrite(node, whole, sightings)
            return [Change(node, whole, rule), Change(part, gone, rule)]
        restored = node.with_state(label=was.state.label, confirmed=was.state.confirmed, status="present")
        spells = list(node.spells)
        if edit.kind == "missing":  # Only the person's word goes. Empty views since then still count.
            earlier = {each.since for each in was.spells if each.by_person}
            said = next((each for each in spells if each.by_person and each.since not in earlier), None)
            spells = [each for each in spells if each != said]
        return [
            self._rewrite(node, restored.refolded(list(graph.sightings(node.number)), settings, spells), rule)
        ]

    def _undoable(self, id: str) -> Edited:
        if (edit := self._edits.get(id)) is None:
            raise Refused(f"there is no edit {id!r}; `waylog edits` lists them")
        if edit.kind == "undo" or edit.undone_by:
            raise Refused(
                f"{id} {'has been undone' if edit.undone_by else 'is an undo; make the edit again'}"
            )
        for index, node in enumerate(edit.before):
            for later in self.of(node.number):
                if later.number > edit.number and later.kind != "undo" and not later.undone_by:
                    raise Refused(f"the later {later.kind} {later.id} is of the same object; undo that first")
            if self._graph.node(node.number).into is not None and (edit.kind, index) != ("merge", 0):
                self.listed(node.state.id)
        return edit


def _check_one_entity(a: Node, b: Node, entities: Mapping[int, str]) -> None:
    if a.number in entities and b.number in entities:
        raise Refused(
            f"the objects are bound to two entities, {entities[a.number]!r} and {entities[b.number]!r}; "
            f"`waylog bind {entities[a.number]}` unbinds the first"
        )


def _marked(node: Node, edit: edits.Edit, now: float) -> Node:
    match edit:
        case edits.RelabelObject():
            return node.with_state(label=edit.label)
        case edits.RetractObject():
            return node.with_state(status="retracted")
        case edits.ReportMissing():
            if node.state.status == "missing":
                raise Refused(f"object {edit.object} is already missing")
            return node.with_spells([*node.spells, Spell(now, now, by_person=True)])
    return node.with_state(confirmed=True)
