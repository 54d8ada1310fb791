"""Where the things of a kind come from: the map's objects, or else scenes, or else what looks like them."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cache
from itertools import chain, islice

from msgspec import structs

from waylog.projections import words
from waylog.projections.views import ObjectNode
from waylog.queries.questions.kinds import Labels, contradicts, labels_of
from waylog.queries.questions.object_things import ObjectThings
from waylog.queries.questions.plan import HERE, RELATIONS, Selection, Unseen
from waylog.queries.questions.scene_things import SceneSearch, latest_captions
from waylog.queries.questions.things import Setting, Tense, Thing, place_thing
from waylog.schemas.records import Place

FEW = 50
"""A kind with more objects than this is not read whole, if a filter or a pick says where to look."""

Narrowing = Callable[[], Iterable[ObjectNode] | None]
"""Returns some nodes that include all that can pass a selection's filters, or None if any node can."""


class Sources:
    """The reader of each kind's things for one question, before any filter."""

    def __init__(self, setting: Setting, objects: ObjectThings) -> None:
        self._setting, self._graph, self._objects = setting, setting.graph, objects
        self.labels, self.scenes = cache(self._labels), cache(self._scenes)
        self._is_mapped = cache(self._has_located_objects)

    def things(self, selection: Selection, tense: Tense, narrowing: Narrowing) -> Iterator[Thing]:
        """Yield the things of a selection's kinds, from the surest source that has any."""
        if selection.source == "places":
            return self._places(selection)
        if not selection.text and (self._setting.bounds.mode == "vector" or not len(self._graph)):
            return latest_captions(self._setting, tense, FEW)
        objects = self._of_labels(selection, tense, narrowing)
        if not selection.text or self._is_mapped(selection):
            return objects
        return self._from_any_source(selection, tense, (thing for thing in objects if thing.is_located))

    def present_count(self, selection: Selection) -> int:
        """Return how many objects of a selection's kinds are present, whatever its filters. None is read."""
        if not selection.text:
            return self._graph.present_count(None)
        return sum(self._graph.present_count(label) for label in self.labels(selection))

    def exact_count(self, selection: Selection) -> int | None:
        """Return how many objects of a selection's kinds are present, if their labels alone settle that."""
        if not selection.text:
            return None if self._setting.bounds.mode == "vector" else self.present_count(selection)
        if not self._is_mapped(selection) or any(self.labels(selection).values()):
            return None
        # A "cup" that was also seen as a "coffee cup" is filed under the first.
        nouns = [text.rpartition(" ")[2] for text in (selection.text, *selection.also)]
        wider = self.labels(Selection(nouns[0], also=tuple(nouns[1:]))).keys() - self.labels(selection).keys()
        thesaurus, asked = self._setting.visibility.thesaurus, self.labels(selection)
        if any(words.has_words_of(label, other, thesaurus) for label in asked for other in wider):
            return None
        return self.present_count(selection)

    def is_many(self, selection: Selection) -> bool:
        """Return whether a selection's kinds have too many objects to read them all lightly."""
        return selection.source == "objects" and (not selection.text or self.present_count(selection) > FEW)

    def _has_located_objects(self, selection: Selection) -> bool:
        """Return whether a label surely names a selection's kind, and its objects are located."""
        labels = self.labels(selection)
        nodes = (node for label in labels for node in self._setting.visibility.labelled(label))
        is_located = {node.state.position_source != "observer" for node in islice(nodes, FEW)}
        needs_captions = any(labels.values()) and len(self._setting.view.captions)
        return is_located == {True} and None in labels.values() and not needs_captions

    def _labels(self, selection: Selection) -> Labels:
        """Return the labels of a selection's kinds. There are none if only captions may be read."""
        if selection.source != "objects" or self._setting.bounds.mode == "vector":
            return {}
        texts = filter(words.content_words, (selection.text, *selection.also))
        pairs = [pair for text in texts for pair in labels_of(text, self._setting).items()]
        return dict(pairs) | {label: None for label, doubt in pairs if doubt is None}

    def _scenes(self, text: str, selection: Selection, tense: Tense) -> SceneSearch:
        described = _described(structs.replace(selection, text=text))
        return SceneSearch(self._setting, tense, text, described, is_loose=selection.source == "scenes")

    def _places(self, selection: Selection) -> Iterator[Thing]:
        setting, names = self._setting, {name.casefold() for name in (selection.text, *selection.also)}
        places = [place for place in setting.places if not selection.text or place.name.casefold() in names]
        if selection.text == HERE and not places and (pose := setting.pose):
            x, y, z = pose.position
            around = Place(HERE, [x, y], setting.view.settings.graph_radius, None, z)
            places = [place for place in setting.places if place.contains(pose.position)][:1] or [around]
        if not places:
            raise Unseen(selection.text, f"No place has {'that' if selection.text else 'a'} name.")
        return (place_thing(place, setting.pose.position[2] if setting.pose else 0.0) for place in places)

    def _of_labels(self, selection: Selection, tense: Tense, narrowing: Narrowing) -> Iterator[Thing]:
        """Yield the shown objects that have one of a selection's labels or, if it has no text, any."""
        labels, visibility = self.labels(selection), self._setting.visibility
        nodes = narrowing() if self.is_many(selection) else None
        if nodes is None and selection.text:
            sure_first = sorted(labels, key=lambda label: bool(labels[label]))
            labelled = ((node, label) for label in sure_first for node in visibility.labelled(label))
        else:
            labelled = (
                (node, label)
                for node in (self._graph.nodes() if nodes is None else nodes)
                for label in sorted(
                    {node.state.label: 1.0} | node.state.labels, key=lambda label: bool(labels.get(label))
                )
                if visibility.is_named_by(node, label)
            )
        seen: set[int] = set()
        for node, label in labelled:
            if node.number not in seen and visibility.shows(node) and (label in labels or not selection.text):
                seen.add(node.number)
                yield from (thing.doubting(labels.get(label)) for thing in self._objects.of(node, tense))

    def _from_any_source(
        self, selection: Selection, tense: Tense, located: Iterator[Thing]
    ) -> Iterator[Thing]:
        """Yield what objects and scenes surely show, or else what looks like it, or else what may be it."""
        searches = [self.scenes(text, selection, tense) for text in (selection.text, *selection.also)]
        found = (thing for search in searches for thing in search.sure() if not thing.is_located)
        in_scenes = [thing for thing in found if self._is_surely(thing, selection)]
        leading = list(islice(located, FEW))
        objects = list(filter(None, (self._as_captioned(thing, selection.text) for thing in leading)))
        if sure := [thing for thing in objects if not thing.doubts]:
            in_scenes = [thing for thing in in_scenes if thing.node]
        if sure or in_scenes:
            return chain(sure, in_scenes, (thing for thing in objects if thing.doubts), located)
        if selection.source == "objects" and (by_looks := self._by_appearance(selection.text, tense)):
            return iter(by_looks)
        if leading or (self.labels(selection) and not searches[0].ranked):
            return chain(objects, located)
        thesaurus = self._setting.visibility.thesaurus
        asked = set(words.text_stems(selection.text, thesaurus))
        possible = chain.from_iterable(search.possible(only_best=bool(selection.pick)) for search in searches)
        return (
            thing
            for thing in possible
            if not (thing.is_located and contradicts(asked, words.text_stems(thing.text, thesaurus)))
        )

    def _is_surely(self, thing: Thing, selection: Selection) -> bool:
        """Return whether a scene has the thing, and not just a longer name: "fire" in "fire hydrant"."""
        if thing.node:
            return self.labels(selection).get(thing.text, "") is None
        thesaurus, text = self._setting.visibility.thesaurus, thing.text.lower()
        doubted = [label.lower() for label, doubt in self.labels(selection).items() if doubt and " " in label]
        if not (
            longer := [label for label in doubted if words.has_words_of(label, selection.text, thesaurus)]
        ):
            return True
        for label in longer:
            text = text.replace(label, ",")
        return words.has_words_of(text, selection.text, thesaurus)

    def _as_captioned(self, thing: Thing, text: str) -> Thing | None:
        """Settle the doubt about an object's attribute by a caption that was made as it was seen.

        That holds only if the frame had no other object of its label. Returns None if a caption denies it.
        """
        captions, thesaurus = self._setting.view.captions, self._setting.visibility.thesaurus
        if not (thing.doubts and len(captions) and (nouns := words.query_phrases(thing.text, thesaurus))):
            return thing
        asked = set(words.content_words(text, thesaurus).values())
        times_alone = (
            stored.sighting.time
            for stored in self._objects.sightings(thing)[-FEW:]
            if self._graph.observation_of(stored).labels.count(stored.sighting.label) <= 1
        )
        texts = (caption.text for time in times_alone for caption in captions.between(time, time))
        for phrase in (phrase for said in texts for phrase in words.text_phrases(said, thesaurus)):
            if nouns[0] <= phrase and asked <= phrase:
                return replace(thing, doubts=())
            if nouns[0] <= phrase and contradicts(asked, phrase):
                return None
        return thing

    def _by_appearance(self, text: str, tense: Tense) -> list[Thing]:
        """Return the objects that surely look like a text."""
        if not self._graph.crops or self._setting.bounds.mode == "vector":
            return []
        results = self._setting.finder.by_text(text, FEW, lambda node: any(self._objects.of(node, tense)))
        self._setting.notes += [results.left_out] if results.left_out else []
        return [
            replace(thing, offsets=tuple(ref.offset for ref in state.evidence), is_lookalike=True)
            for state in results.objects
            if state.matched_by == "appearance"
            for thing in self._objects.of(self._graph.named(state.id), tense)
        ]


def _described(selection: Selection) -> str:
    """Return a selection in words, with its relations to other things, by which scenes are ranked."""
    phrases = (
        f"{condition.test.replace('holding', 'with')} the {_described(other)}"
        for condition in selection.where
        if condition.test in RELATIONS and not condition.negated
        if (other := condition.other) and other.source == "objects"
    )
    return " ".join([selection.text, *phrases])
