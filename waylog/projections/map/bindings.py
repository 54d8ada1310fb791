"""Entities of tasks that are objects of the graph, and what the graph's changes mean for them."""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from waylog.projections.map.edit_carryover import CARRY_RULE
from waylog.projections.map.graph import NodeChange, ObjectGraph
from waylog.projections.map.loop_closure import LOOP_CLOSURE_RULES
from waylog.projections.map.merge_split import merge_nodes
from waylog.projections.map.nodes import ObjectNode
from waylog.projections.map.places import PlaceTable
from waylog.projections.map.rays import distance
from waylog.projections.map.spatial_match import match_radius
from waylog.projections.outputs import EventRefused
from waylog.projections.step import BindingUpdate, LastSeen
from waylog.projections.store.tables import TableStore
from waylog.projections.store.vectors import VectorTable, cosines
from waylog.schemas.edits import BindEntity
from waylog.schemas.fields import Value
from waylog.schemas.records import Position
from waylog.schemas.settings import Settings
from waylog.schemas.task_records import Bound


class Binding(Value, frozen=True):
    bound: Bound
    node: ObjectNode
    """As it was when the tasks were last told."""
    settled: Position
    """Where it was when it last moved. A thing that is carried in view moves a little at each sighting."""
    anchor: str
    """The id of a sighting that the person saw when binding it."""
    named: int | None = None
    """The node that was bound, if a merge has since led to another. An undo of the merge leads back."""

    @property
    def number(self) -> int:
        return self.node.number if self.named is None else self.named


class EntityBindings:
    def __init__(
        self, store: TableStore, scope: str, graph: ObjectGraph, vectors: VectorTable, places: PlaceTable
    ) -> None:
        self._graph, self._vectors, self._places = graph, vectors, places
        self._table = store.table(scope, "bindings", dict[str, Binding])

    @property
    def all(self) -> dict[str, Binding]:
        return self._table.get() or {}

    @property
    def entities(self) -> dict[int, str]:
        """By the number of the node that each is bound to."""
        return {binding.node.number: entity for entity, binding in self.all.items()}

    @property
    def anchors(self) -> dict[int, str]:
        """By the number of each bound node, a sighting that the person saw when binding it."""
        return {binding.node.number: binding.anchor for binding in self.all.values()}

    def bind(
        self, command: BindEntity, node: ObjectNode | None
    ) -> tuple[Bound | None, Bound | None, BindingUpdate]:
        entity = command.entity
        others = {name: each for name, each in self.all.items() if name != entity}
        before = self.all[entity].bound if entity in self.all else None
        if node is None:
            if before is None:
                raise EventRefused(f"the entity {entity!r} is not bound")
            self._table.put((), others)
            return before, None, BindingUpdate(entity, "seen", None)
        if rival := next((name for name, each in others.items() if each.node.number == node.number), None):
            raise EventRefused(f"object {node.state.id} is already bound to the entity {rival!r}")
        after = Bound(entity, node.state.id, command.unique)
        self._table.put((), {**others, entity: Binding(after, node, node.state.position, command.anchor)})
        return before, after, BindingUpdate(entity, "seen", self._last_seen(node))

    def follow(self, seen: Iterable[NodeChange], settings: Settings) -> Iterator[NodeChange]:
        """A like object that has turned up since a bound one was last seen may be that one, moved."""
        numbers = self.entities
        for candidate in (self._graph.node(change.after.number) for change in seen) if numbers else ():
            state = candidate.state
            if (
                candidate.number in numbers
                or state.status != "present"
                or state.sightings < settings.graph_moves
            ):
                continue
            able = [
                node
                for binding in self.all.values()
                if (node := self._graph.resolve_merges(binding.node.number)).is_listed
                and node.latest < candidate.earliest
                and self._are_alike(node, candidate, settings)
                and (
                    node.state.status == "missing"
                    or (binding.bound.unique and self._only(node, candidate, settings))
                )
            ]
            if len(able) == 1:
                causes = tuple(each.offset for each in self._graph.sightings(candidate.number))[
                    -settings.graph_moves :
                ]
                for change in merge_nodes(
                    self._graph, candidate, able[0], settings, "graph.follow", lingers=False
                ):
                    yield change._replace(causes=causes)

    def updates(self, changes: list[NodeChange], settings: Settings) -> Iterator[BindingUpdate]:
        last = {change.after.number: change for change in changes} if self.all else {}
        for entity, binding in self.all.items():
            was, node = binding.node, self._graph.resolve_merges(binding.number)
            if not (change := last.get(node.number)):
                continue
            update = BindingUpdate(
                entity,
                "seen",
                self._last_seen(node),
                was.latest,
                node.latest,
                change.causes,
            )
            is_redrawn = (
                change.rule in (*LOOP_CLOSURE_RULES, CARRY_RULE)
                or was.state.position_source != node.state.position_source
                or (change.rule == "review.undo" and was.number != node.number)
            )
            bound = (
                settings.graph_radius
                if node.state.position_source == "observer"
                else match_radius(node.estimate.size, 0, settings)
            )
            has_moved = len(node.moves) > len(was.moves) or (
                not is_redrawn and distance(binding.settled, node.state.position) > bound
            )
            if node.state.status != was.state.status and node.state.status != "present":
                is_seen_empty = change.rule == "graph.missing"
                update = (
                    update._replace(kind="missing", time=node.spells[-1].since)
                    if is_seen_empty
                    else update._replace(kind="disowned")
                )
            elif has_moved:
                update = update._replace(kind="moved")
            settled = node.state.position if has_moved or is_redrawn else binding.settled
            named = None if node.number == binding.number else binding.number
            after = Binding(
                replace(binding.bound, object=node.state.id), node, settled, binding.anchor, named
            )
            self._table.put((), {**self.all, entity: after})
            yield update

    def contents(self) -> Iterator[Bound]:
        return (self.all[entity].bound for entity in sorted(self.all))

    def _are_alike(self, a: ObjectNode, b: ObjectNode, settings: Settings) -> bool:
        [[cosine]] = cosines(*(self._vectors.of([each.key or ""]) for each in (a, b)))
        return bool(cosine > settings.graph_similarity)

    def _only(self, node: ObjectNode, candidate: ObjectNode, settings: Settings) -> bool:
        [vector], index = self._vectors.of([node.key or ""]), self._graph.labels
        [alike] = (index.cosines(vector) > settings.graph_similarity).nonzero()
        labels = (index.entry(number).text for number in alike.tolist())
        others = {number for label in labels for number in self._graph.nodes_with_label(label)} - {
            node.number,
            candidate.number,
        }
        # One stray sighting of a like thing does not make it one of many.
        states = (self._graph.node(number).state for number in others)
        return not any(each.status == "present" and each.sightings >= settings.graph_moves for each in states)

    def _last_seen(self, node: ObjectNode) -> LastSeen:
        state = node.state
        return LastSeen(state.position, state.viewpoint, self._places.around(state.position))
