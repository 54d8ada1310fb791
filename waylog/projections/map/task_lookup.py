"""The map's answers to the fold of tasks, and its choice of an object for a description."""

import math
from collections.abc import Iterable, Iterator, Sequence

from waylog.projections.map.appearance import look_unlike
from waylog.projections.map.arrivals import arrival_since
from waylog.projections.map.floors import floor_point, nearness
from waylog.projections.map.fold import MapProjection
from waylog.projections.map.nodes import ObjectNode
from waylog.projections.map.places import inner_point
from waylog.projections.map.readings import RELATIONS, ObjectReader, pose_readings
from waylog.projections.map.spatial_relations import BoundingBox
from waylog.projections.step import BindingUpdate, Step
from waylog.projections.store.synonyms import SynonymTable
from waylog.projections.task_map import FinishedSkill, ObjectRequest, Reading
from waylog.projections.words import is_kind_of, thesaurus_of
from waylog.schemas.records import ObjectState, Place, Position
from waylog.schemas.settings import Settings
from waylog.schemas.task_events import Fact, Thing


class TaskLookup:
    """The `TaskMap` of one scope. That protocol says what each public method does."""

    def __init__(self, map: MapProjection, synonyms: SynonymTable) -> None:
        self._map, self._graph, self._bindings, self._synonyms = map, map.graph, map.bindings, synonyms
        self._trajectories = map.pose_join.trajectories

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
        place = self._place_of(fact)
        pose = self._trajectories.latest(fact[1]) if place else None
        return list(pose_readings(pose, place, after, step)) if place and pose else []

    def nearest(self, text: str, robot: str, settings: Settings) -> ObjectState | None:
        return node.state if (node := self._nearest(self._labelled(text), robot, settings)) else None

    def shows(self, fact: Fact, value: bool, step: Step) -> bool:
        node = self._present_node(fact[1])
        return node is not None and self._shows(node, fact, value, -1, step)

    def can_show(self, fact: Fact) -> bool:
        if len(fact) < 3 or fact[0] not in RELATIONS:
            return False
        other = self._present_node(fact[2])
        return bool(self._place_of(fact) or (other and BoundingBox.of(other)))

    def is_in_the_way(self, fact: Fact, step: Step) -> bool:
        node = self._present_node(fact[1])
        return node is not None and self._is_at(node, fact, step)

    def is_clear(self, thing: Thing, fact: Fact, sightings: int, step: Step) -> bool:
        return not any(self._in_the_way(self._described(thing), fact, sightings, step))

    def choose(self, request: ObjectRequest, meeting: Sequence[Fact], step: Step) -> bool:
        free = self._free(self._described(request.thing), request)
        nodes = (node for node in free if all(self._shows(node, fact, True, -1, step) for fact in meeting))
        return self._choose_nearest(nodes, request, step)

    def choose_in_the_way(self, request: ObjectRequest, fact: Fact, sightings: int, step: Step) -> bool:
        free = self._free(self._described(request.thing), request)
        return self._choose_nearest(self._in_the_way(free, fact, sightings, step), request, step)

    def take_delivery(
        self, request: ObjectRequest, fact: Fact, value: bool, skill: FinishedSkill, step: Step
    ) -> bool:
        carried = self._carried(request.entity, skill)
        # What another skill has brought meanwhile has not come twice.
        claimed = {
            old.node.number for old in self._bindings.all.values() if (old.chosen_at or 0) > skill.issued
        }
        arrived: list[tuple[bool, ObjectNode]] = []
        for node in self._free(self._labelled(request.thing.text), request):
            if node.number in claimed or node.state.moving:
                continue
            if not self._shows(node, fact, value, skill.issued, step):
                continue
            arrival = arrival_since(self._graph, node, skill.issued)
            if not arrival or (
                carried and (arrival.time <= carried.latest or look_unlike(self._graph, node, carried))
            ):
                continue
            # Until the skill has finished, an object that was only out of sight may be the old one.
            if arrival.kind != "seen again" or (
                value and self._shows(node, fact, value, skill.finished, step)
            ):
                arrived.append((arrival.kind == "new", node))
        new = [node for is_new, node in arrived if is_new]
        if not (
            delivered := self._nearest(new or [node for _, node in arrived], request.robot, step.settings)
        ):
            return False
        if carried and new and delivered.number not in self._bindings.entities:
            self._map.deliver(carried, delivered, step)
            return True
        if carried and carried.state.status == "present":
            self._map.take_away(carried, skill.finished, step)
        self._map.choose(request.entity, delivered, step)
        return True

    def take_away(self, entity: str, skill: FinishedSkill, step: Step) -> None:
        node = self._carried(entity, skill) if self._present_node(entity) else None
        if node and max(self._map.lookup.last_sightings([node.number])) <= skill.finished:
            self._map.take_away(node, skill.finished, step)

    def follow(self, entity: str, step: Step) -> None:
        self._map.follow(entity, step)

    def release(self, entity: str, step: Step) -> None:
        if entity in self._bindings.all:
            self._map.choose(entity, None, step)
        else:
            step.binding_updates.append(BindingUpdate(entity, "chosen", None))

    def _present_node(self, entity: str) -> ObjectNode | None:
        """Return the node that an entity is bound to, unless it is missing or retracted."""
        node = self._bindings.node_of(entity)
        return node if node and node.state.status == "present" else None

    def _carried(self, entity: str, skill: FinishedSkill) -> ObjectNode | None:
        """Return the object that a skill was about, unless another has been chosen since."""
        node = self._bindings.node_of(entity)
        is_same = node and node.is_listed and (self._bindings.all[entity].chosen_at or 0) <= skill.finished
        return node if is_same else None

    def _place_of(self, fact: Fact) -> Place | None:
        """Return the named place of an `at` fact."""
        return self.place(fact[2]) if fact[0] == "at" else None

    def _described(self, thing: Thing) -> Iterator[ObjectNode]:
        """Yield the objects of a thing's kind that are in its place, if it has one."""
        place = self.place(thing.place) if thing.place else None
        for node in self._labelled(thing.text):
            if not thing.place or (place and self._map.places.holds(place, node)):
                yield node

    def _free(self, nodes: Iterable[ObjectNode], request: ObjectRequest) -> Iterator[ObjectNode]:
        """Yield the nodes that are not the entity's own, bound by a person, or needed by another entity."""
        entities, bindings = self._bindings.entities, self._bindings.all
        for node in nodes:
            name = entities.get(node.number)
            if name is None or (
                bindings[name].is_chosen and name != request.entity and not request.is_taken(name)
            ):
                yield node

    def _choose_nearest(self, nodes: Iterable[ObjectNode], request: ObjectRequest, step: Step) -> bool:
        """Bind the entity to the node that is nearest to its robot, and return whether there is one."""
        if node := self._nearest(nodes, request.robot, step.settings):
            self._map.choose(request.entity, node, step)
        return node is not None

    def _in_the_way(
        self, nodes: Iterable[ObjectNode], fact: Fact, sightings: int, step: Step
    ) -> Iterator[ObjectNode]:
        """Yield the nodes that are at rest where a fact would put them, and were seen so many times."""
        settled = (node for node in nodes if node.state.sightings >= sightings and not node.state.moving)
        return (node for node in settled if self._is_at(node, fact, step))

    def _is_at(self, node: ObjectNode, fact: Fact, step: Step) -> bool:
        """Return whether an object was last seen where a fact would put it, or failing that is there."""
        if readings := list(self._object_readings(node, fact, -1, step.settings)):
            return readings[-1].value
        return bool((place := self._place_of(fact)) and self._map.places.holds(place, node))

    def _shows(self, node: ObjectNode, fact: Fact, value: bool, after: float, step: Step) -> bool:
        """Return whether an object's last sightings, two at least, all give a fact of it this value."""
        values = [reading.value for reading in self._object_readings(node, fact, after, step.settings)]
        return len(values) > 1 and set(values) == {value}

    def _object_readings(
        self, node: ObjectNode, fact: Fact, after: float, settings: Settings
    ) -> Iterable[Reading]:
        """Return the readings of a fact, with this object as its entity."""
        if len(fact) < 3 or fact[0] not in RELATIONS:
            return ()
        if place := self._place_of(fact):
            return ObjectReader(self._graph, node, after, settings).in_place(self._map.places, place)
        if other := self._present_node(fact[2]):
            return ObjectReader(self._graph, node, after, settings).related_to(fact[0], other)
        return ()

    def _labelled(self, text: str) -> Iterator[ObjectNode]:
        """Yield the objects that fit a text."""
        labels, thesaurus = self._graph.labels, thesaurus_of(self._synonyms.groups())
        for label in (labels.entry(number).text for number in range(len(labels))):
            if is_kind_of(label, text, thesaurus):
                nodes = map(self._graph.node, self._graph.nodes_with_label(label))
                yield from (node for node in nodes if self._fits(node, text))

    def _fits(self, node: ObjectNode, text: str) -> bool:
        """Return whether an object is present and not doubtful, and is of the kind that a text names."""
        is_there = node.state.status == "present" and not (node.is_doubtful or node.is_unnamed)
        return is_there and is_kind_of(node.state.label, text, thesaurus_of(self._synonyms.groups()))

    def _nearest(self, nodes: Iterable[ObjectNode], robot: str, settings: Settings) -> ObjectNode | None:
        """Return the node that is nearest to a robot, or the last seen if the robot has no pose."""
        if (position := self.robot_position(robot)) is None:
            return min(nodes, key=lambda node: (-node.latest, node.number), default=None)
        return min(
            nodes,
            key=lambda node: (nearness(position, floor_point(node), settings), node.number),
            default=None,
        )
