"""The map's answers to the fold of tasks, and its choice of an object for a description."""

import math
from collections.abc import Callable, Iterable, Iterator

from waylog.projections.map.floors import floor_point, nearness
from waylog.projections.map.fold import MapProjection
from waylog.projections.map.nodes import ObjectNode
from waylog.projections.map.places import inner_point
from waylog.projections.map.readings import RELATIONS, ObjectReader, pose_readings
from waylog.projections.step import Step
from waylog.projections.store.synonyms import SynonymTable
from waylog.projections.store.tables import TableStore
from waylog.projections.task_map import ObjectRequest, Reading
from waylog.projections.words import has_words_of, thesaurus_of
from waylog.schemas.records import ObjectState, Place, Position
from waylog.schemas.settings import Settings
from waylog.schemas.task_events import Fact, Thing


class TaskLookup:
    """The `TaskMap` of one scope. That protocol says what each public method does."""

    def __init__(self, store: TableStore, scope: str, map: MapProjection, synonyms: SynonymTable) -> None:
        self._map, self._graph, self._bindings, self._synonyms = map, map.graph, map.bindings, synonyms
        self._trajectories = map.pose_join.trajectories
        self._taken_away = store.table(scope, "last seen before delivery", float)

    def robot_position(self, robot: str, time: float = math.inf) -> Position | None:
        return self._trajectories.position(robot, time)

    def position(self, name: str) -> Position | None:
        if node := self._present_node(name):
            return node.state.position
        return inner_point(place) if (place := self.place(name)) else None

    def place(self, name: str) -> Place | None:
        return self._map.places.get(name)

    def point_in(self, place: Place) -> Position:
        return inner_point(place)

    def bound_object(self, entity: str) -> ObjectState | None:
        return node.state if (node := self._bindings.node_of(entity)) else None

    def is_bound_by_person(self, entity: str) -> bool:
        return entity in self._bindings.all and not self._bindings.all[entity].is_chosen

    def is_in(self, entity: str, place: str) -> bool:
        node, area = self._present_node(entity), self.place(place)
        return bool(node and area and self._map.places.holds(area, node))

    def readings(self, fact: Fact, after: float, step: Step) -> list[Reading]:
        if node := self._present_node(fact[1]):
            return list(self._object_readings(node, fact, after, step.settings))
        place = self.place(fact[2]) if fact[0] == "at" else None
        pose = self._trajectories.latest(fact[1]) if place else None
        return list(pose_readings(pose, place, after, step)) if place and pose else []

    def nearest(self, text: str, robot: str, settings: Settings) -> ObjectState | None:
        return node.state if (node := self._nearest(self._labelled(text), robot, settings)) else None

    def choose(self, request: ObjectRequest, is_taken: Callable[[str], bool], step: Step) -> bool:
        entity, thing, robot, facts = request
        bindings, place = self._bindings.all, self.place(thing.place) if thing.place else None
        held = {old.node.number for name, old in bindings.items() if not old.is_chosen or is_taken(name)}
        free = [
            node
            for node in self._labelled(thing.text)
            if node.number not in held
            and self._taken_away.get(node.number) != node.latest
            and (not thing.place or (place and self._map.places.holds(place, node)))
        ]
        settled = [
            node for node in free if facts and all(self._shows(node, fact, -1, step) for fact in facts)
        ]
        if node := self._nearest(settled or free, robot, step.settings):
            self._map.choose(entity, node, step)
        return node is not None

    def choose_delivered(self, thing: Thing, fact: Fact, after: int, step: Step) -> bool:
        bound, old = self._bindings.entities, self._bindings.node_of(fact[1])
        for node in self._labelled(thing.text):
            if node.number in bound or node.state.moving or (old and node.earliest <= old.latest):
                continue
            if (
                self._shows(node, fact, after, step)
                and next(self._graph.sightings(node.number)).offset > after
            ):
                if old:  # The map keeps it until it is seen to be gone, but no task is to be sent for it.
                    self._taken_away.put((old.number,), old.latest)
                self._map.choose(fact[1], node, step)
                return True
        return False

    def release(self, entity: str, step: Step) -> None:
        if entity in self._bindings.all:
            self._map.choose(entity, None, step)

    def _present_node(self, entity: str) -> ObjectNode | None:
        """Return the node that an entity is bound to, unless it is missing or retracted."""
        node = self._bindings.node_of(entity)
        return node if node and node.state.status == "present" else None

    def _shows(self, node: ObjectNode, fact: Fact, after: float, step: Step) -> bool:
        """Return whether an object's last sightings, two at least, all show a fact of it."""
        values = [reading.value for reading in self._object_readings(node, fact, after, step.settings)]
        return len(values) > 1 and all(values)

    def _object_readings(
        self, node: ObjectNode, fact: Fact, after: float, settings: Settings
    ) -> Iterable[Reading]:
        """Return the readings of a fact, with this object as its entity."""
        if len(fact) < 3 or fact[0] not in RELATIONS:
            return ()
        if fact[0] == "at" and (place := self.place(fact[2])):
            return ObjectReader(self._graph, node, after, settings).in_place(self._map.places, place)
        if other := self._present_node(fact[2]):
            return ObjectReader(self._graph, node, after, settings).related_to(fact[0], other)
        return ()

    def _labelled(self, text: str) -> Iterator[ObjectNode]:
        """Yield the objects that fit a text."""
        labels, thesaurus = self._graph.labels, thesaurus_of(self._synonyms.groups())
        for label in (labels.entry(number).text for number in range(len(labels))):
            if has_words_of(label, text, thesaurus):
                nodes = map(self._graph.node, self._graph.nodes_with_label(label))
                yield from (node for node in nodes if self._fits(node, text))

    def _fits(self, node: ObjectNode, text: str) -> bool:
        """Return whether an object is present and not doubtful, and its label has the words of a text."""
        is_there = node.state.status == "present" and not (node.is_doubtful or node.is_unnamed)
        return is_there and has_words_of(node.state.label, text, thesaurus_of(self._synonyms.groups()))

    def _nearest(self, nodes: Iterable[ObjectNode], robot: str, settings: Settings) -> ObjectNode | None:
        """Return the node that is nearest to a robot, or the last seen if the robot has no pose."""
        if (position := self.robot_position(robot)) is None:
            return min(nodes, key=lambda node: (-node.latest, node.number), default=None)
        return min(
            nodes,
            key=lambda node: (nearness(position, floor_point(node), settings), node.number),
            default=None,
        )
