"""Which objects are shown, and by which labels they are found. Every list, count and answer asks here."""

from collections.abc import Iterator
from functools import cache, cached_property

import numpy as np
from msgspec.structs import asdict, replace

from waylog.projections.views import MIN_CONFIDENCE, FrameObservation, MapView, ObjectNode, ScopeView
from waylog.projections.words import has_words_of, query_phrases, thesaurus_of
from waylog.queries.text_search import containing_all_words
from waylog.schemas.records import ObjectState


class IgnoredObject(ObjectState, frozen=True):
    """An object of an ignored kind, as any call but `find` gives it when asked by id or with `all`."""

    ignored: bool = True
    """Always true. Other objects lack the field."""


class Visibility:
    """The filter that hides a map's doubtful and ignored objects. With `all`, it lets them through.

    `taken_for` is what a search by appearance takes objects to be. It is ignored as their own label would be.
    """

    def __init__(self, graph: MapView, *, all: bool = False, taken_for: str = "") -> None:
        self._graph, self._all, self._kinds = graph, all, graph.ignored_kinds()
        self.thesaurus = thesaurus_of(graph.synonyms())
        self._is_search_ignored = self._is_ignored_kind(taken_for)

    def shows(self, node: ObjectNode) -> bool:
        """Return whether the object belongs in lists, counts and answers."""
        return node.is_listed and not self.hides(node)

    def hides(self, node: ObjectNode) -> bool:
        """Return whether the object is hidden. An unnamed one always is.

        A doubtful or ignored one is too, unless all objects are wanted.
        """
        return node.is_unnamed or (not self._all and (node.is_doubtful or self._is_ignored(node)))

    def may_match_by_appearance(self, node: ObjectNode) -> bool:
        """Return whether its looks may find the object. They vouch for what is unnamed or doubtful."""
        return node.is_listed and (self._all or not self._is_ignored(node))

    def state(self, node: ObjectNode, score: float | None = None) -> ObjectState:
        """Return the object as a result: marked if it is ignored, and with a search's score if given."""
        state = IgnoredObject(**asdict(node.state)) if self._is_ignored(node) else node.state
        return state if score is None else replace(state, score=score)

    def nodes(self) -> Iterator[ObjectNode]:
        """Yield the objects that are shown."""
        return filter(self.shows, self._graph.nodes())

    def labelled(self, label: str) -> Iterator[ObjectNode]:
        """Yield the objects that are shown, and that exactly this label names."""
        nodes = map(self._graph.node, self._graph.nodes_with_label(label))
        return (node for node in nodes if self.shows(node) and self.is_named_by(node, label))

    def is_named_by(self, node: ObjectNode, label: str) -> bool:
        """Return whether a label that the object was seen under names it, and is no misnaming.

        A detected object is named by its own label, and by any that only says more: "red cup" for "cup".
        Bare labels are grouped by meaning in the first place, so each of them names its object.
        """
        own = node.state.label
        return label == own or not node.existence.has_detection or has_words_of(label, own, self.thesaurus)

    def observations(
        self, since: float | None, until: float | None, *, backwards: bool = False
    ) -> Iterator[FrameObservation]:
        """Yield the observations of shown objects in a time range, with misnamings put right."""

        @cache
        def shown_as(label: str, number: int) -> str | None:
            if not self.shows(node := self._graph.node(number)):
                return None
            return label if self.is_named_by(node, label) else node.state.label

        for observation in self._graph.observations(since, until, backwards=backwards):
            labels = list(map(shown_as, observation.labels, observation.nodes))
            if labels == observation.labels:
                yield observation
            elif nodes := [number for number, label in zip(observation.nodes, labels, strict=True) if label]:
                yield observation._replace(labels=list(filter(None, labels)), nodes=nodes)

    def hidden_count(self) -> int:
        """Return how many objects are doubtful or ignored. Only those seen as an ignored kind are read."""
        graph, numbers = self._graph, set[int]()
        for phrases in filter(None, (query_phrases(kind, self.thesaurus) for kind in self._kinds)):
            has_words = containing_all_words(graph.labels, [{stem} for stem in phrases[0]], self.thesaurus)
            for entry in np.flatnonzero(has_words):
                numbers.update(graph.nodes_with_label(graph.labels.entry(int(entry)).text))
        nodes = (node for node in map(graph.node, numbers) if node.is_listed)
        return graph.doubtful_count() + sum(self._is_ignored(node) and not node.is_doubtful for node in nodes)

    def _is_ignored(self, node: ObjectNode) -> bool:
        """Return whether the object's label is of an ignored kind, and no task's entity is bound to it."""
        if not self._kinds:
            return False
        is_of_kind = self._is_search_ignored or self._is_ignored_kind(node.state.label)
        return is_of_kind and node.number not in self._bound

    def _is_ignored_kind(self, label: str) -> bool:
        return any(has_words_of(label, kind, self.thesaurus) for kind in self._kinds)

    @cached_property
    def _bound(self) -> dict[int, str]:
        return self._graph.bound_entities()


def is_ignored(state: ObjectState) -> bool:
    """Return whether an object in a result is marked as of an ignored kind."""
    return hasattr(state, "ignored")


def is_doubtful(state: ObjectState) -> bool:
    """Return whether an object in a result is doubtful."""
    return state.confidence < MIN_CONFIDENCE and state.status in ("present", "missing")


def shown_counts(view: ScopeView) -> dict[str, int]:
    """Return a scope's counts, of which `objects` leaves out the hidden ones."""
    return {"objects": len(view.map) - Visibility(view.map).hidden_count(), **view.counts()}
