"""Bindings of the tasks' entities to the map's objects, and what the map's changes mean for them."""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from waylog.projections.map.appearance import look_unlike, lookalike
from waylog.projections.map.edit_carryover import CARRY_RULE
from waylog.projections.map.edits import ObjectEditor
from waylog.projections.map.fusion import FUSE_RULE
from waylog.projections.map.graph import NodeChange, ObjectGraph
from waylog.projections.map.loop_closure import LOOP_CLOSURE_RULES
from waylog.projections.map.merge_split import merge_nodes
from waylog.projections.map.nodes import ObjectNode
from waylog.projections.map.places import PlaceTable
from waylog.projections.map.rays import distance
from waylog.projections.map.spatial_match import match_radius
from waylog.projections.outputs import EventRefused
from waylog.projections.step import BindingUpdate, LastSeen
from waylog.projections.store.synonyms import name_stems
from waylog.projections.store.tables import TableStore
from waylog.projections.store.vectors import VectorTable
from waylog.schemas.edits import BindEntity
from waylog.schemas.fields import Value
from waylog.schemas.records import Position
from waylog.schemas.settings import Settings
from waylog.schemas.task_records import Bound

WIDTHS_TO_MOVE = 1.25
"""A bound object has moved when it has left the gate of an object so many times as wide."""


class Binding(Value, frozen=True):
    """The link from a task's entity to an object of the map, with what the tasks last knew of the object."""

    bound: Bound
    node: ObjectNode
    """The object as it was when the tasks were last told."""
    settled: Position
    """Where it was when it last moved. An object that is carried in view moves a little at each sighting."""
    anchor: str
    """The id of a sighting that the person saw when binding it."""
    named: int | None = None
    """The node that was bound, if a merge has since led to another. An undo of the merge leads back."""
    chosen_at: int | None = None
    """The ledger offset at which the fold chose the object for a description, if no person bound it."""

    @property
    def is_chosen(self) -> bool:
        return self.chosen_at is not None

    @property
    def number(self) -> int:
        """The number of the node that was bound, before any merge."""
        return self.node.number if self.named is None else self.named


class EntityBindings:
    """The bindings of one scope, which turn changes of bound objects into updates for the tasks."""

    def __init__(
        self, store: TableStore, scope: str, graph: ObjectGraph, vectors: VectorTable, places: PlaceTable
    ) -> None:
        self._graph, self._vectors, self._places = graph, vectors, places
        self._table = store.table(scope, "bindings", dict[str, Binding])

    @property
    def all(self) -> dict[str, Binding]:
        """Every binding, by the name of its entity."""
        return self._table.get() or {}

    @property
    def entities(self) -> dict[int, str]:
        """The name of each bound entity, by the number of its node."""
        return {binding.node.number: entity for entity, binding in self.all.items()}

    @property
    def anchors(self) -> dict[int, str]:
        """The id of a sighting that the person saw when binding each node, by the node's number."""
        return {binding.node.number: binding.anchor for binding in self.all.values()}

    def node_of(self, entity: str) -> ObjectNode | None:
        """Return the node that an entity is bound to, as it is now."""
        return self._graph.resolve_merges(binding.number) if (binding := self.all.get(entity)) else None

    def bind(
        self, command: BindEntity, node: ObjectNode | None
    ) -> tuple[Bound | None, Bound | None, BindingUpdate]:
        """Bind an entity to a node, or unbind it if `node` is None.

        Returns the binding before and after, and the update for the tasks.
        """
        anchor = command.anchors[0] if node else None
        return self._set(command.entity, node, anchor, unique=command.unique)

    def choose(
        self, entity: str, node: ObjectNode | None, offset: int
    ) -> tuple[Bound | None, Bound | None, BindingUpdate]:
        """Bind or unbind an entity as `bind` does, for a description. Its object is one of many."""
        return self._set(entity, node, None, unique=False, chosen_at=offset)

    def _set(
        self,
        entity: str,
        node: ObjectNode | None,
        anchor: str | None,
        *,
        unique: bool,
        chosen_at: int | None = None,
    ) -> tuple[Bound | None, Bound | None, BindingUpdate]:
        """Store an entity's binding. `anchor` is the sighting that a person saw, if a person made it."""
        others = {name: other for name, other in self.all.items() if name != entity}
        before = self.all[entity].bound if entity in self.all else None
        if node is None:
            if before is None:
                raise EventRefused(f"the entity {entity!r} is not bound")
            self._table.put((), others)
            return before, None, BindingUpdate(entity, "bound", None)
        rivals = (name for name, other in others.items() if other.node.number == node.number)
        if taken_by := next(rivals, None):
            raise EventRefused(f"object {node.state.id} is already bound to the entity {taken_by!r}")
        after = Bound(entity, node.state.id, unique)
        binding = Binding(after, node, node.state.position, anchor or node.state.id, chosen_at=chosen_at)
        self._table.put((), {**others, entity: binding})
        return before, after, BindingUpdate(entity, "bound", self._last_seen(node))

    def follow(
        self, sighted: Iterable[int], settings: Settings, unique: str | None = None
    ) -> Iterator[NodeChange]:
        """Merge a newly seen object into a bound one that it must be, moved, and yield the changes.

        The two must have similar labels, and the new one must have turned up since the bound one was last
        seen. The bound one must also be missing, or be unique with no third object of its kind in the scope.
        Appearance chooses among several, and rules out one that looks like something else.

        `sighted` are the numbers of the nodes just seen. The entity `unique` counts as bound to be unique.
        """
        bound = self.entities
        for candidate in map(self._graph.node, sighted) if bound else ():
            if candidate.number in bound or candidate.is_unnamed or not _is_repeated(candidate, settings):
                continue
            matches = [
                node
                for entity, binding in self.all.items()
                if (node := self._graph.resolve_merges(binding.node.number)).is_listed
                and node.latest < candidate.earliest
                and self._are_alike(node, candidate, settings)
                and (
                    node.state.status == "missing"
                    or (
                        (binding.bound.unique or entity == unique)
                        and self._has_no_third_alike(node, candidate, settings)
                    )
                )
            ]
            if matches and candidate.crops:
                matches = self._by_appearance(candidate, matches, settings)
            if len(matches) == 1:
                offsets = tuple(stored.offset for stored in self._graph.sightings(candidate.number))
                for change in merge_nodes(self._graph, candidate, matches[0], settings, "graph.follow"):
                    yield replace(change, causes=offsets[-settings.graph_moves :])

    def updates(self, changes: list[NodeChange], settings: Settings) -> Iterator[BindingUpdate]:
        """Yield an update for the tasks for each bound object among the changes, and store its new state."""
        last = {change.after.number: change for change in changes} if self.all else {}
        for entity, binding in self.all.items():
            was, node = binding.node, self._graph.resolve_merges(binding.number)
            if not (change := last.get(node.number)):
                continue
            last_seen = self._last_seen(node)
            update = BindingUpdate(entity, "seen", last_seen, was.latest, node.latest, change.causes)
            # The map's estimate has changed, which is no sign that the object itself has moved.
            is_reestimated = (
                change.rule in (*LOOP_CLOSURE_RULES, CARRY_RULE, FUSE_RULE)
                or was.state.position_source != node.state.position_source
                or (change.rule == "review.undo" and was.number != node.number)
            )
            is_vague = node.state.position_source == "observer"
            radius = (
                settings.graph_radius
                if is_vague
                else match_radius(WIDTHS_TO_MOVE * node.estimate.size, 0, settings)
            )
            has_moved = len(node.moves) > len(was.moves) or (
                not is_reestimated and distance(binding.settled, node.state.position) > radius
            )
            is_gone = node.state.status not in (was.state.status, "present")
            if is_gone and change.rule == "graph.missing":
                update = update._replace(kind="missing", time=node.missing_intervals[-1].since)
            elif is_gone or has_moved:
                update = update._replace(kind="disowned" if is_gone else "moved")
            settled = node.state.position if has_moved or is_reestimated else binding.settled
            named = None if node.number == binding.number else binding.number
            bound = replace(binding.bound, object=node.state.id)
            after = replace(binding, bound=bound, node=node, settled=settled, named=named)
            self._table.put((), {**self.all, entity: after})
            yield update

    def trust(self, numbers: Iterable[int], editor: ObjectEditor, settings: Settings) -> Iterator[NodeChange]:
        """Mark as trusted just those of the nodes that are bound or edited, and yield visible changes."""
        bound = {self._graph.resolve_merges(binding.number).number for binding in self.all.values()}
        for node in map(self._graph.node, sorted({*numbers, *bound})):
            is_trusted = node.number in bound or bool(editor.in_force(node.number)) or node.is_label_fixed
            if node.is_listed and node.is_trusted != is_trusted:
                self._graph.rewrite(node, after := replace(node, is_trusted=is_trusted).assessed(settings))
                if after.state != node.state:
                    yield NodeChange(node, after, "graph.trust")

    def contents(self) -> Iterator[Bound]:
        """Yield the bindings in order of entity, as the digest covers them."""
        return (self.all[entity].bound for entity in sorted(self.all))

    def _are_alike(self, bound: ObjectNode, other: ObjectNode, settings: Settings) -> bool:
        """Return whether another node's label means the same as a bound one's. A person's label counts."""
        label = other.state.label if other.is_label_fixed else other.match_label or ""
        own = [bound.match_label or "", bound.state.label]
        return bool(self._vectors.similarities([label], own).max() > settings.graph_similarity)

    def _by_appearance(
        self, candidate: ObjectNode, matches: list[ObjectNode], settings: Settings
    ) -> list[ObjectNode]:
        """Return those of the bound nodes that a new one may be, going by how it and its like look."""
        graph = self._graph
        earlier = [
            other
            for other in self._like_nodes(matches[0], settings)
            if other.crops and other.latest < candidate.earliest and other.state.status == "missing"
        ]
        rivals = list({node.number: node for node in (*matches, *earlier)}.values())
        if len(rivals) > 1 and (best := lookalike(graph, candidate.crops, rivals)):
            return [node for node in matches if node.number == best.number]
        return [node for node in matches if not look_unlike(graph, candidate, node)]

    def _has_no_third_alike(self, node: ObjectNode, candidate: ObjectNode, settings: Settings) -> bool:
        """Return whether no object that was seen repeatedly, but these two, has a label like the node's."""
        others = (
            other
            for other in self._like_nodes(node, settings)
            if other.number not in (node.number, candidate.number)
        )
        # One stray sighting of a similar object does not make it one of many.
        return not any(_is_repeated(other, settings) for other in others)

    def _like_nodes(self, node: ObjectNode, settings: Settings) -> Iterator[ObjectNode]:
        """Yield the scope's objects whose label means the same as a bound one's."""
        [vector], index = self._vectors.of([node.match_label or ""]), self._graph.labels
        group = self._vectors.synonyms.group_of(node.match_label or "")
        has_synonym = index.containing_stems(name_stems(word)[-1] for word in (group.words if group else ()))
        [alike] = ((index.cosines(vector) > settings.graph_similarity) | has_synonym).nonzero()
        labels = (index.entry(number).text for number in alike.tolist())
        others = {number for label in labels for number in self._graph.nodes_with_label(label)}
        return (
            other for other in map(self._graph.node, sorted(others)) if self._are_alike(node, other, settings)
        )

    def _last_seen(self, node: ObjectNode) -> LastSeen:
        """Return the node's position, viewpoint and places, as the tasks are told them."""
        state = node.state
        return LastSeen(state.position, state.viewpoint, self._places.names_of(node))


def _is_repeated(node: ObjectNode, settings: Settings) -> bool:
    """Return whether an object is present, not doubtful, and seen at least `graph.moves` times."""
    state = node.state
    return state.status == "present" and not node.is_doubtful and state.sightings >= settings.graph_moves
