"""Runs a plan's selections: it finds the things of a kind, filters them, and picks among them."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache
from itertools import chain, islice
from typing import get_args

from msgspec import structs

from waylog.projections.views import ObjectNode, nearness
from waylog.queries import words
from waylog.queries.questions import relations
from waylog.queries.questions.changes import ChangeTests
from waylog.queries.questions.kinds import Labels, contradicts, labels_of
from waylog.queries.questions.object_things import ObjectThings
from waylog.queries.questions.path import RobotPath
from waylog.queries.questions.plan import Change, Condition, NotUnderstood, Order, Relation, Selection
from waylog.queries.questions.scene_things import SceneSearch
from waylog.queries.questions.things import Setting, Tense, Thing, occasions, place_thing

FEW = 50
"""A kind with more objects than this is not read whole, if a filter or a pick says where to look."""
MAX_OBJECT_RADIUS = 3.0
"""Half the width that is allowed for an object which has yet to be read."""
RELATIONS, ORDERS, CHANGES = map(get_args, (Relation, Order, Change))


class Unseen(NotUnderstood):
    """A landmark in a plan is neither a named place nor anything that has been seen."""


class Selector:
    """The selections of one question."""

    def __init__(self, setting: Setting) -> None:
        self._setting, self._graph = setting, setting.graph
        self.objects, self.path = ObjectThings(setting), RobotPath(setting)
        self.changes = ChangeTests(setting, self.objects, self.path)
        self.labels, self.scenes = cache(self._labels), cache(self._scenes)
        self.landmarks, self._next_to_in_time = cache(self._landmarks), cache(self._adjacent)

    def select(self, selection: Selection, tense: Tense, around: Thing | None = None) -> Iterator[Thing]:
        """Yield the things that a selection may give, each with its doubts. With a pick, the best come first.

        `around` says that only those near a thing are wanted.
        """
        if selection.source == "robot":
            return self._visits(selection, tense)
        conditions = selection.where
        is_of_change = any(
            condition.test in CHANGES and condition.test != "still" for condition in conditions
        )
        # A change is told of a thing as it is now, whenever it happened.
        state = Tense("is", until=self._setting.bounds.span[1]) if is_of_change else tense
        things = self._of_kind(selection, state, around)
        if is_of_change:
            things = (thing for thing in things if not self.changes.is_superseded(thing))
        for condition in sorted(conditions, key=lambda condition: condition.test not in CHANGES):
            things = self._filtered(
                things, condition, selection, tense if condition.test in CHANGES else state
            )
        if state.kind == "is" and not any(
            one.test in ("missing", "changed") and not one.negated for one in conditions
        ):
            things = (thing for thing in things if not thing.is_missing)
        return self._picked(things, selection, state) if selection.pick else things

    def present_count(self, selection: Selection) -> int:
        """Return how many objects of a selection's kinds are present, whatever its filters, without reading any."""
        if not selection.text:
            return self._graph.present_count(None)
        return sum(self._graph.present_count(label) for label in self.labels(selection))

    def origins(self, selection: Selection, tense: Tense) -> list[Thing]:
        """Return what a selection's distances are measured from: its origin, or else the robot."""
        if selection.origin and selection.origin.source != "robot":
            return self.landmarks(selection.origin, tense)
        if robot := self.path.at(tense if tense.moment else Tense("is", *self._setting.bounds.span)):
            return [robot]
        raise Unseen("", "No pose of the robot is known, from which to measure.")

    def _labels(self, selection: Selection) -> Labels:
        """Return the labels of a selection's kinds. There are none if only captions may be read."""
        texts = (selection.text, *selection.also) if self._setting.bounds.mode != "vector" else ()
        by_text = [labels_of(text, self._setting) for text in texts if words.content_words(text)]
        labels = {label: doubt for labels in by_text for label, doubt in labels.items()}
        return labels | {label: None for some in by_text for label, doubt in some.items() if doubt is None}

    def _scenes(self, text: str, selection: Selection, tense: Tense) -> SceneSearch:
        described = _described(structs.replace(selection, text=text))
        return SceneSearch(self._setting, tense, text, described, is_loose=selection.source == "scenes")

    def _of_kind(self, selection: Selection, tense: Tense, around: Thing | None) -> Iterator[Thing]:
        """Yield the things of a selection's kinds, from the surest source that has any."""
        setting = self._setting
        if selection.source == "places":
            names = {name.casefold() for name in (selection.text, *selection.also)}
            places = [
                place for place in setting.places if not selection.text or place.name.casefold() in names
            ]
            if selection.text and not places:
                raise Unseen(selection.text, "No place has that name.")
            return (place_thing(place, setting.pose.position[2] if setting.pose else 0.0) for place in places)
        labels = self.labels(selection) if selection.source == "objects" else {}
        if not selection.text:
            return self._objects(selection, None, tense, around)
        nodes = (node for label in labels for node in islice(setting.visibility.labelled(label), FEW))
        is_located = {node.state.position_source != "observer" for node in islice(nodes, FEW)}
        objects = self._objects(selection, labels, tense, around)
        if is_located == {True} and None in labels.values():
            return objects
        located = (thing for thing in objects if thing.is_located)
        return self._from_any_source(selection, tense, list(islice(located, FEW)), located)

    def _from_any_source(
        self, selection: Selection, tense: Tense, some: list[Thing], rest: Iterator[Thing]
    ) -> Iterator[Thing]:
        """Yield the located objects with what scenes surely show, or else what looks like it, or else what may be it."""
        texts = selection.text, *selection.also
        searches = [self.scenes(text, selection, tense) for text in texts]
        in_scenes = [thing for search in searches for thing in search.sure() if not thing.is_located]
        described = [(thing, self._as_captioned(thing, selection.text, in_scenes)) for thing in some]
        objects = [thing for _, thing in described if thing]
        if any(not thing.doubts for thing in objects):
            in_scenes = [thing for thing in in_scenes if thing.node]
        if sure := [*(thing for thing in objects if not thing.doubts), *in_scenes]:
            return chain(sure, (thing for thing in rest if not thing.doubts))
        if selection.source == "objects" and (by_looks := self._by_appearance(selection.text, tense)):
            return iter(by_looks)
        if some or (selection.source == "objects" and self.labels(selection) and not searches[0].ranked):
            return chain(objects, rest)
        return chain.from_iterable(search.possible(only_best=bool(selection.pick)) for search in searches)

    def _as_captioned(self, thing: Thing, text: str, in_scenes: list[Thing]) -> Thing | None:
        """Settle the doubt about an object's attribute by a caption that was made as it was seen.

        That holds only if the frame had no other object of its label. Returns None if a caption denies it.
        """
        if not (thing.doubts and thing.node and len(self._setting.view.captions)):
            return thing
        thesaurus = self._setting.visibility.thesaurus
        asked = set(words.content_words(text, thesaurus).values())
        noun = words.query_phrases(thing.text, thesaurus)[:1]
        for stored in self.objects.sightings(thing)[-FEW:]:
            if self._graph.observation_of(stored).labels.count(stored.sighting.label) > 1:
                continue
            time = stored.sighting.time
            for caption in self._setting.view.captions.between(time, time):
                for phrase in (
                    one for one in words.text_phrases(caption.text, thesaurus) if noun and noun[0] <= one
                ):
                    if asked <= phrase:
                        return replace(thing, doubts=())
                    if contradicts(asked, phrase):
                        return None
        return thing

    def _by_appearance(self, text: str, tense: Tense) -> list[Thing]:
        """Return the objects that surely look like a text."""
        if not self._graph.crops or self._setting.bounds.mode == "vector":
            return []
        results = self._setting.finder.by_text(text, FEW, lambda node: any(self.objects.of(node, tense)))
        self._setting.notes += [results.left_out] if results.left_out else []
        looks = [state for state in results.objects if state.matched_by == "appearance"]
        return [
            replace(thing, offsets=tuple(ref.offset for ref in state.evidence), is_lookalike=True)
            for state in looks
            for thing in self.objects.of(self._graph.named(state.id), tense)
        ]

    def _objects(
        self, selection: Selection, labels: Labels | None, tense: Tense, around: Thing | None
    ) -> Iterator[Thing]:
        """Yield the shown objects that have one of the labels or, with None, any."""
        seen: set[int] = set()
        for node, label in self._candidates(selection, labels, tense, around):
            if (
                node.number not in seen
                and self._setting.visibility.shows(node)
                and (labels is None or label in labels)
            ):
                seen.add(node.number)
                yield from (
                    thing.doubting((labels and labels[label]) or None)
                    for thing in self.objects.of(node, tense)
                )

    def _candidates(
        self, selection: Selection, labels: Labels | None, tense: Tense, around: Thing | None
    ) -> Iterator[tuple[ObjectNode, str]]:
        """Yield, each with a label, some nodes that include all that can pass a selection's filters."""
        graph, tests = self._graph, [condition for condition in selection.where if not condition.negated]
        nodes: Iterable[ObjectNode] | None = None
        if labels is None or self.present_count(selection) > FEW:
            anchors = (
                one
                for one in tests
                if one.test in RELATIONS and one.test != "from" and one.other and not self._is_many(one.other)
            )
            if any(condition.test in ("moved", "missing", "returned") for condition in tests):
                nodes = self.objects.changed_nodes()
            elif around:
                nodes = self._near([around], relations.reach_of(Condition("near"), self._setting), tense)
            elif (anchor := next(anchors, None)) and anchor.other:
                nodes = self._near(
                    self.landmarks(anchor.other, tense), relations.reach_of(anchor, self._setting), tense
                )
            elif selection.pick == "nearest" and len(origins := self.origins(selection, tense)) == 1:
                nodes = (
                    graph.node(number) for _, number in graph.nearest(*origins[0].position[:2], math.inf)
                )
            elif selection.pick in ("first", "last") or (tense.kind == "seen" and tense.is_bounded):
                bounds = tense.narrowed(self._setting.bounds)
                observations = graph.observations(
                    bounds.since, bounds.until, backwards=selection.pick != "first"
                )
                nodes = (graph.node(number) for observation in observations for number in observation.nodes)
            elif labels is None:
                nodes = graph.nodes()
        if nodes is not None:
            return ((node, node.state.label) for node in nodes)
        return ((node, label) for label in labels or () for node in self._setting.visibility.labelled(label))

    def _near(self, things: Iterable[Thing], reach: float, tense: Tense) -> Iterator[ObjectNode]:
        """Yield the nodes within reach of some things' edges, and in the past also all that have moved since."""
        for thing in things:
            place, extent = thing.place, thing.node.state.extent if thing.node else None
            corners = (
                (math.dist(corner, thing.position[:2]) for corner in place.polygon or ()) if place else ()
            )
            radius = (
                max(corners, default=place.radius or 0)
                if place
                else max(extent or [0]) / 2 + MAX_OBJECT_RADIUS
            )
            slack = 0 if thing.is_located else 2 * self._setting.view.settings.graph_radius
            yield from (
                self._graph.node(number)
                for _, number in self._graph.nearest(*thing.position[:2], radius + reach + slack)
            )
        if tense.kind != "is" or tense.until < math.inf:
            yield from self.objects.changed_nodes()

    def _is_many(self, selection: Selection) -> bool:
        """Return whether a landmark stands for so many objects that only those near each thing should be read."""
        is_open = selection.source == "objects" and not selection.pick
        return is_open and (not selection.text or self.present_count(selection) > FEW)

    def _landmarks(self, selection: Selection, tense: Tense) -> list[Thing]:
        """Return the things that another is compared with, or raise `Unseen` if there is nothing of the kind."""
        if selection.source == "robot":
            return self.origins(Selection(), tense)
        then = replace(tense, kind="was", moment=None) if tense.kind == "seen" else tense
        things = self.select(selection, then)
        if found := list(islice(things, 1) if selection.pick else things):
            return [thing for thing in found if not thing.doubts] or found
        if not any(self._of_kind(structs.replace(selection, where=(), pick=None), Tense("was"), None)):
            raise Unseen(selection.text, "It is no named place, and I have not seen such a thing.")
        return []

    def _filtered(
        self, things: Iterator[Thing], condition: Condition, selection: Selection, tense: Tense
    ) -> Iterator[Thing]:
        """Yield the things that pass a condition, and with a doubt those of which the memory cannot tell."""
        other = condition.other
        if (condition.test in CHANGES) != (other is None):
            raise NotUnderstood(
                condition.test, "A relation or an order needs another thing, and a change has none."
            )
        for thing in things:
            result: bool | None
            if other is None:
                result, thing = self._change(condition.test, thing, tense)
            elif condition.test in ORDERS:
                result = self._is_in_order(condition.test, thing, other, tense)
            else:
                result = self._is_related(condition, thing, selection.text, tense)
            if result is None:
                about = f'"{other.text or "anything"}"' if other else ""
                yield thing.doubting(f"I can't tell whether it is {condition.test} {about}".strip())
            elif result != condition.negated:
                yield thing

    def _change(self, test: str, thing: Thing, tense: Tense) -> tuple[bool | None, Thing]:
        if test == "seen" and (place := thing.place):
            return bool(self.path.last_look(tense, lambda pose: place.contains(pose.position))), thing
        return self.changes.apply(test, thing, tense)

    def _is_related(self, condition: Condition, thing: Thing, name: str, tense: Tense) -> bool | None:
        """Return whether a thing has a relation to any of a condition's landmarks."""
        other = condition.other
        assert other is not None
        try:
            is_local = self._is_many(other) and not condition.metres
            landmarks = list(self.select(other, tense, thing)) if is_local else self.landmarks(other, tense)
        except Unseen:
            if thing.is_located and condition.test != "holding":
                raise
            return None  # It may be part of a description that no label or caption has in those words.
        result: bool | None = False
        for subject in self.changes.origins(thing) if condition.test == "from" else [thing]:
            for landmark in landmarks:
                holds = relations.holds(condition, subject, landmark, (name, other.text), self._setting)
                if holds and not landmark.doubts:
                    return True
                result = None if holds is not False else result
        return result

    def _is_in_order(self, test: str, thing: Thing, other: Selection, tense: Tense) -> bool | None:
        """Return whether a thing was first seen before, or after, another was."""
        if not (anchors := self._anchors(other, tense)):
            return None
        start, end = anchors[0]
        if thing.node and other.source == "objects" and thing.node.state.label in self.labels(other):
            return False
        if test.startswith("just"):
            times = {stored.sighting.time for stored in self.objects.sightings(thing)} or {
                thing.first,
                thing.last,
            }
            return self._next_to_in_time(test, start, end, tense, not (thing.node or thing.scene)) in times
        if test == "before":
            return thing.first < start
        if other.source == "places":
            start = end
        return (
            True if thing.first > start else None if thing.last > end and not thing.first == start else False
        )

    def _anchors(self, selection: Selection, tense: Tense) -> list[tuple[float, float]]:
        """Return the occasions on which a thing was seen or a place visited: the first, or the last, first."""
        if selection.source == "places":
            visits = self._visits(
                Selection(
                    source="robot",
                    where=(Condition("in", structs.replace(selection, pick=None)),),
                    pick="first",
                ),
                tense,
            )
            spans = [(visit.first, visit.last) for visit in visits]
        else:
            things = self.landmarks(structs.replace(selection, pick=None), tense)
            times = (
                stored.sighting.time
                for thing in things
                if not thing.scene
                for stored in self.objects.sightings(thing)
            )
            spans = list(occasions(filter(tense.holds, chain(times, (thing.last for thing in things)))))
        return spans[::-1] if selection.pick == "last" else spans

    def _adjacent(self, test: str, start: float, end: float, tense: Tense, is_visit: bool) -> float | None:
        """Return the time of the last frame, or visit, before an occasion, or of the first after it."""
        is_before = test == "just before"
        span = replace(tense, until=start - 1e-6) if is_before else replace(tense, since=end + 1e-6)
        if is_visit:
            visit = next(self.path.visits(span, self._place_name, backwards=is_before), None)
            return visit and (visit.last if is_before else visit.first)
        bounds = span.narrowed(self._setting.bounds)
        return next(
            (
                one.time
                for one in self._setting.visibility.observations(
                    bounds.since, bounds.until, backwards=is_before
                )
            ),
            None,
        )

    def _visits(self, selection: Selection, tense: Tense) -> Iterator[Thing]:
        """Yield the robot's visits that pass a selection's filters, the newest first unless it picks the first."""
        spatial = [condition for condition in selection.where if condition.test in RELATIONS]

        def name_of(pose: Thing) -> str | None:
            if not spatial:
                return self._place_name(pose)
            passes = all(self._is_related(one, pose, "", tense) is (not one.negated) for one in spatial)
            return self._place_name(pose) or pose.text if passes else None

        for condition in spatial:
            self.landmarks(condition.other or Selection(), tense)
        if tense.kind == "is" or tense.moment is not None:
            here = self.path.at(tense)
            name = here and (name_of(here) or (None if spatial else here.text))
            visits = iter([replace(here, text=name)] if here and name else [])
        else:
            visits = self.path.visits(tense, name_of, backwards=selection.pick != "first")
        for condition in (condition for condition in selection.where if condition not in spatial):
            visits = self._filtered(visits, condition, selection, tense)
        return visits

    def _place_name(self, pose: Thing) -> str | None:
        return next((place.name for place in self._setting.places if place.contains(pose.position)), None)

    def _picked(self, things: Iterator[Thing], selection: Selection, tense: Tense) -> Iterator[Thing]:
        """Return the things in the order of a pick, the sure ones first. Of many, only the leading ones are read."""
        settings, pick = self._setting.view.settings, selection.pick
        origins = self.origins(selection, tense) if pick in ("nearest", "farthest") else []

        def key(thing: Thing) -> tuple[float, ...]:
            if not origins:
                return (thing.first if pick == "first" else -thing.last,)
            metres = min(nearness(thing.floor, origin.floor, settings) for origin in origins)
            return metres if pick == "nearest" else (-metres[0], -metres[1])

        is_in_order = (
            pick != "farthest"
            and len(origins) <= 1
            and not selection.where
            and self._is_many(structs.replace(selection, pick=None))
        )
        numbers = {origin.node.number for origin in origins if origin.node} if len(origins) == 1 else set()
        others = (thing for thing in things if not (thing.node and thing.node.number in numbers))
        if pick in ("nearest", "farthest") and not origins:
            return iter(())
        return iter(
            sorted(
                islice(others, FEW if is_in_order else None),
                key=lambda thing: (bool(thing.doubts), key(thing)),
            )
        )


def _described(selection: Selection) -> str:
    """Return a selection in words, with its relations to other things, by which scenes are ranked."""
    related = (
        one for one in selection.where if one.other and one.other.source == "objects" and not one.negated
    )
    phrases = (
        f"{one.test.replace('holding', 'with')} the {_described(one.other)}"
        for one in related
        if one.other and one.test in RELATIONS
    )
    return " ".join([selection.text, *phrases])
