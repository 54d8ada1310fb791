"""Runs a plan's selections: it takes the things of a kind, filters them, and picks among them."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache, partial
from itertools import islice

from msgspec import structs

from waylog.projections.views import ObjectNode, nearness
from waylog.queries.questions import relations
from waylog.queries.questions.answer import MAX_CANDIDATES
from waylog.queries.questions.changes import ChangeTests
from waylog.queries.questions.kinds import is_of_kind
from waylog.queries.questions.object_things import ObjectThings
from waylog.queries.questions.orders import OrderTests
from waylog.queries.questions.path import RobotPath
from waylog.queries.questions.plan import (
    CHANGES,
    ORDERS,
    RELATIONS,
    Condition,
    NotUnderstood,
    Selection,
    Unseen,
    unfiltered,
)
from waylog.queries.questions.sources import FEW, Sources
from waylog.queries.questions.things import Setting, Span, Tense, Thing

Around = tuple[Thing, float]
"""A thing, and the metres from its edge within which others are wanted."""
WORDINGS = {"like": "is", "moved": "has moved", "changed": "has changed", "returned": "has returned"}


class Selector:
    """The selections of one question."""

    def __init__(self, setting: Setting) -> None:
        self._setting, self._graph = setting, setting.graph
        self.objects, self.path = ObjectThings(setting), RobotPath(setting)
        self.sources = Sources(setting, self.objects)
        self.changes = ChangeTests(setting, self.objects, self.path)
        self._orders = OrderTests(setting, self.objects, self.path)
        self.landmarks, self._occasion = cache(self._find_landmarks), cache(self._find_occasion)

    def select(self, selection: Selection, tense: Tense, around: Around | None = None) -> Iterator[Thing]:
        """Yield the things that a selection may give, with their doubts. With a pick, the best are first."""
        if selection.source == "robot":
            return self._visits(selection, tense)
        is_of_change = any(part.test in CHANGES and part.test != "still" for part in selection.where)
        # A change is told of a thing as it is now, whenever it happened.
        state = Tense("is", until=self._setting.bounds.span[1]) if is_of_change else tense
        things = self.sources.things(selection, state, partial(self._narrowed, selection, state, around))
        if is_of_change:
            things = (thing for thing in things if not self.changes.is_superseded(thing))
        for condition in sorted(selection.where, key=lambda condition: condition.test not in CHANGES):
            things = self._filtered(
                things, condition, selection, tense if condition.test in CHANGES else state
            )
        wants_missing = any(
            part.test in ("missing", "changed") and not part.negated for part in selection.where
        )
        if state.kind == "is" and not wants_missing:
            things = (thing for thing in things if not thing.is_missing)
        return self._picked(things, selection, state) if selection.pick else things

    def origins(self, selection: Selection, tense: Tense) -> list[Thing]:
        """Return what a selection's distances are measured from: its origin, or else the robot."""
        if selection.origin and selection.origin.source != "robot":
            if self._is_open(selection.origin):
                raise NotUnderstood(selection.origin.text, "There are too many to measure from. Say which.")
            return self.landmarks(selection.origin, tense)
        if robot := self.path.at(tense if tense.moment else Tense("is", *self._setting.bounds.span)):
            return [robot]
        raise Unseen("", "No pose of the robot is known, from which to measure.")

    def _narrowed(
        self, selection: Selection, tense: Tense, around: Around | None
    ) -> Iterable[ObjectNode] | None:
        """Return, from an index, some nodes that include all that can pass a selection's filters, or None."""
        graph, setting = self._graph, self._setting
        if _needs_a_change(selection):
            return self.objects.changed_nodes()
        if around:
            return self._near([around[0]], around[1], tense)
        if (anchor := self._anchor(selection)) and anchor.other:
            return self._near(self.landmarks(anchor.other, tense), relations.reach_of(anchor, setting), tense)
        if selection.pick == "nearest" and len(origins := self.origins(selection, tense)) == 1:
            return (graph.node(number) for _, number in graph.nearest(*origins[0].position[:2], math.inf))
        if selection.pick in ("first", "last") or (tense.kind == "seen" and tense.is_bounded):
            bounds = tense.narrowed(setting.bounds)
            since = None if tense.kind == "was" else bounds.since  # What was seen earlier may have stayed.
            frames = graph.observations(since, bounds.until, backwards=selection.pick != "first")
            return (graph.node(number) for frame in frames for number in frame.nodes)
        return None

    def _near(self, things: Iterable[Thing], reach: float, tense: Tense) -> Iterator[ObjectNode]:
        """Yield the nodes within reach of some things' edges and, for the past, all that have moved."""
        graph = self._graph
        for thing in things:
            extent = thing.node.state.extent if thing.node else None
            metres = reach + (relations.radius_of(thing) if thing.place else max(extent or [0]) / 2)
            slack = 0 if thing.is_located else 2 * self._setting.view.settings.graph_radius
            yield from (
                graph.node(number) for _, number in graph.nearest(*thing.position[:2], metres + slack)
            )
            yield from map(graph.node, graph.reaching(thing.position, metres))
        if tense.kind != "is" or tense.until < math.inf:
            yield from self.objects.changed_nodes()

    def _is_open(self, landmark: Selection) -> bool:
        """Return whether a landmark stands for so many objects that only those near each thing are read."""
        return not landmark.pick and self.sources.is_many(landmark) and not self._anchor(landmark)

    def _anchor(self, selection: Selection) -> Condition | None:
        """Return a condition that keeps a selection's things near a few others, if it has one."""
        spatial = (part for part in selection.where if part.test in RELATIONS - {"from"} and not part.negated)
        return next((part for part in spatial if part.other and not self._is_open(part.other)), None)

    def _find_landmarks(self, selection: Selection, tense: Tense) -> list[Thing]:
        """Return the things that another is compared with. Raises `Unseen` if nothing is of their kind."""
        if selection.source == "robot":
            return self.origins(Selection(), tense)
        then = replace(tense, kind="was", moment=None) if tense.kind == "seen" else tense
        if found := list(islice(self.select(selection, then), 1 if selection.pick else None)):
            return [thing for thing in found if not thing.doubts] or found
        if not any(self.select(unfiltered(selection), Tense("was"))):
            raise Unseen(selection.text, "It is no named place, and I have not seen such a thing.")
        return []

    def _filtered(
        self, things: Iterator[Thing], condition: Condition, selection: Selection, tense: Tense
    ) -> Iterator[Thing]:
        """Yield the things that pass a condition, and with a doubt those of which the memory cannot tell."""
        test, other = condition.test, condition.other
        if (test in CHANGES) != (other is None):
            raise NotUnderstood(test, "A change has no `other`, and every other test needs one.")
        for thing in things:
            if other is None:
                result, thing = self.changes.apply(test, thing, tense)
            elif test == "like":
                result = is_of_kind(thing, other, self.sources.labels(other), self._setting)
            elif test in ORDERS:
                result = self._is_in_order(test, thing, other, tense)
            else:
                result = self._is_related(condition, thing, selection.text, tense)
            if result is None:
                about = f' "{other.text or "anything"}"' if other else ""
                yield thing.doubting(f"I can't tell whether it {WORDINGS.get(test, f'is {test}')}{about}")
            elif result != condition.negated:
                yield thing

    def _is_related(self, condition: Condition, thing: Thing, name: str, tense: Tense) -> bool | None:
        """Return whether a thing has a relation to any of a condition's landmarks."""
        other = condition.other
        assert other is not None
        try:
            around = thing, relations.reach_of(condition, self._setting)
            landmarks = (
                self.select(other, tense, around) if self._is_open(other) else self.landmarks(other, tense)
            )
        except Unseen:
            if thing.is_located and condition.test != "holding":
                raise
            return None  # It may be part of a description that no label or caption has in those words.
        subjects = self.changes.origins(thing) if condition.test == "from" else [thing]
        result: bool | None = False
        for landmark in landmarks:
            for subject in subjects:
                holds = relations.holds(condition, subject, landmark, (name, other.text), self._setting)
                if holds and not landmark.doubts:
                    return True
                result = result if holds is False else None
        if result is False and thing.place and not self.path.last_look(tense, thing.surrounds):
            return None  # Nobody has looked in it.
        return result

    def _is_in_order(self, test: str, thing: Thing, other: Selection, tense: Tense) -> bool | None:
        if not (occasion := self._occasion(other, tense)):
            return None
        if thing.node and thing.node.state.label in self.sources.labels(other):
            return False
        return self._orders.holds(test, thing, occasion, tense, is_visit=other.source == "places")

    def _find_occasion(self, selection: Selection, tense: Tense) -> Span | None:
        """Return the first occasion on which a thing was seen or a place visited, or the last if it picks."""
        every = structs.replace(selection, pick=None)
        if selection.source == "places":
            visits = self._visits(Selection(source="robot", where=(Condition("in", every),)), tense)
            spans = sorted((visit.first, visit.last) for visit in visits)
        else:
            spans = self.objects.occasions(self.landmarks(every, tense), tense)
        return spans[-1 if selection.pick == "last" else 0] if spans else None

    def _visits(self, selection: Selection, tense: Tense) -> Iterator[Thing]:
        """Yield the robot's visits that pass a selection's filters, the newest first unless it picks."""
        spatial = [condition for condition in selection.where if condition.test in RELATIONS]
        landmarks = [thing for part in spatial for thing in self.landmarks(part.other or Selection(), tense)]
        is_vague = any(not thing.is_located for thing in landmarks)
        is_in_any = any(not part.negated for part in spatial)
        named = next((part.other.text for part in spatial if part.other and not part.negated), "")

        def name_of(pose: Thing) -> str | None:
            if not spatial and self._setting.places:
                return self.path.place_name(pose)
            for condition in spatial:
                result = self._is_related(condition, pose, "", tense)
                if result == condition.negated or (result is None and not is_vague):
                    return None
            return named or (self.path.place_name(pose) if is_in_any else None) or pose.text

        if tense.kind == "is" or tense.moment is not None:
            here = self.path.at(tense)
            name = here and (name_of(here) or (None if spatial else here.text))
            visits = iter([replace(here, text=name)] if here and name else [])
        else:
            visits = self.path.visits(tense, name_of, backwards=selection.pick != "first")
        if is_vague:
            visits = (visit.doubting("I know only from where that was seen") for visit in visits)
        for condition in selection.where:
            if condition not in spatial:
                visits = self._filtered(visits, condition, selection, tense)
        return visits

    def _picked(self, things: Iterator[Thing], selection: Selection, tense: Tense) -> Iterator[Thing]:
        """Return the things in the order of a pick, the sure first. Of many, the leading ones are read."""
        settings, pick = self._setting.view.settings, selection.pick
        is_by_distance = pick in ("nearest", "farthest")
        origins = self.origins(selection, tense) if is_by_distance else []
        if is_by_distance and not origins:
            return iter(())

        def rank(thing: Thing) -> tuple[float, ...]:
            if not is_by_distance:
                return bool(thing.doubts), thing.first if pick == "first" else -thing.last
            way, metres = min(nearness(thing.floor, origin.floor, settings) for origin in origins)
            sign = 1 if pick == "nearest" else -1
            return bool(thing.doubts), sign * way, sign * metres

        if len(origins) == 1:
            things = (thing for thing in things if not thing.is_same_as(origins[0]))
        is_in_order = pick != "farthest" and len(origins) <= 1 and not _needs_a_change(selection)
        if not (is_in_order and self.sources.is_many(selection)) or self._anchor(selection):
            return iter(sorted(things, key=rank))
        leading, unbeatable = [], 0
        for thing in things:
            leading.append(thing)
            is_unsure, *lengths = rank(thing)  # With a ramp in the way, a later thing may be nearer.
            unbeatable += not is_unsure and len(set(lengths)) == 1
            if unbeatable == (MAX_CANDIDATES if is_by_distance else FEW):
                break
        return iter(sorted(leading, key=rank))


def _needs_a_change(selection: Selection) -> bool:
    """Return whether only the objects that have moved or gone missing can pass a selection."""
    return any(part.test in ("moved", "missing", "returned") and not part.negated for part in selection.where)
