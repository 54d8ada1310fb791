"""The one search for things, by label and by appearance together, that every interface uses."""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import TYPE_CHECKING, Any, Literal

from msgspec.structs import asdict

from waylog.errors import NotFoundError, UnavailableError, WaylogError
from waylog.models.embedding import Embedder
from waylog.models.image_embedding import COLOURS, ImageEmbedder
from waylog.projections import words
from waylog.projections.views import ObjectNode, ScopeView, cosines
from waylog.queries.appearance import AppearanceMatch, AppearanceSearch
from waylog.queries.crop_scores import BestScores, CropScores, PictureScores, TextScores
from waylog.queries.objects import NodeFilter, by_label
from waylog.queries.text_match import validate_query
from waylog.queries.text_search import TextSearch
from waylog.queries.visibility import Visibility, is_doubtful, is_ignored
from waylog.schemas.fields import UNNAMED, Ref, Value
from waylog.schemas.records import ObjectState
from waylog.topics.catalogue import Topic

if TYPE_CHECKING:
    from PIL.Image import Image

SURE_SPREAD = 0.5
"""How far the score of a sure match may be under the best one's."""
MEANING_WEIGHT, UNRELATED_COSINE = 0.5, 0.25
"""Among unsure matches, a label counts by how much nearer to the text it is than an unrelated one."""
MAX_OF_KIND = 500
MAX_WORDINGS = 8
"""How many of the texts that synonyms make of a query are embedded, with the query itself."""
PART_MARGIN = 0.1
"""Metres around an object's extent within which a region is taken to be of that object."""


class FoundObject(ObjectState, frozen=True):
    """An object in the results of `find`."""

    matched_by: Literal["label", "appearance"] = "label"
    """Whether its label found it, or how it looks."""
    evidence: tuple[Ref, ...] = ()
    """For a match by appearance, the ledger record of the frame in which it fits best."""


class FoundIgnoredObject(FoundObject, frozen=True):
    """A result that is of an ignored kind."""

    ignored: bool = True


class ObjectResults(Value, frozen=True):
    """The result of `find`. Each list has what is present first, and then the best match.

    By label, a `score` is the cosine of the object's best label to the text. By appearance, it is from 0 to
    1, and about 0.5 where matches become sure.
    """

    objects: list[FoundObject]
    """The objects that a matching label names, and then the sure matches by appearance."""
    similar: list[FoundObject]
    """Unsure matches by appearance, then objects whose labels resemble the text or were misnamed as it."""
    left_out: str | None = None
    """Why appearance was not searched, if the scope has crops and it was not."""


class ObjectFinder:
    """The search of one view. `partition` is the scope's, for references to its ledger."""

    def __init__(
        self,
        view: ScopeView,
        partition: int,
        embed: Embedder,
        image_embedders: Callable[[str], ImageEmbedder],
    ) -> None:
        self._view, self._partition, self._embed = view, partition, embed
        self._model = image_embedders(model.name) if (model := view.map.crops.model) else None

    def by_text(
        self, text: str, limit: int, admits: NodeFilter = lambda node: True, *, all: bool = False
    ) -> ObjectResults:
        """Return what a text finds. If the image model cannot be loaded, that is by label alone."""
        graph, text, visibility = self._view.map, validate_query(text), Visibility(self._view.map, all=all)
        by_labels = by_label(self._view, text, self._embed, limit, admits, all=all)
        named, near_misses = (list(map(_found, states)) for states in by_labels)
        if self._model is None:
            return ObjectResults(named, near_misses)
        wordings = list(filter(words.describes_a_look, visibility.thesaurus.wordings(text)))[:MAX_WORDINGS]
        names = {
            wording: words.leading_words(wording, visibility.thesaurus) for wording in wordings or [text]
        }
        try:
            self._check_size(self._model.embed_text(text))
            scores = BestScores(
                [
                    TextScores(graph.crops, wording, _colours(name), self._model)
                    for wording, name in names.items()
                ]
            )
        except WaylogError as error:
            return ObjectResults(named, near_misses, f"Only labels were searched, not appearance. {error}")
        nouns = dict.fromkeys(name[-1] for name in names.values() if name)
        kind = {number for noun in nouns for number in self._of_kind(noun, all=all)}
        search = AppearanceSearch(graph, scores, kind)

        def label_rank(state: FoundObject) -> tuple[bool, float, float]:
            node = graph.named(state.id)
            looks = search.match(node.number).score if node.crops else scores.threshold
            return is_doubtful(state) or is_ignored(state), -state.score, -looks

        as_asked = Visibility(
            graph, all=all, taken_for=" ".join(words.leading_words(text, visibility.thesaurus))
        )
        sure, unsure = self._by_appearance(search, scores, limit, admits, as_asked, named)
        if not wordings:
            sure, unsure = [], [*sure, *unsure]
        meanings = cosines(self._embed([text]), self._view.vectors(state.label for state in unsure))[0]
        ranks = {
            state.id: state.score
            + MEANING_WEIGHT * max(0, meaning - UNRELATED_COSINE) * (state.label != UNNAMED)
            for state, meaning in zip(unsure, meanings, strict=True)
        }
        unsure.sort(key=lambda state: -ranks[state.id])
        taken = {state.id for state in (*sure, *unsure)}
        objects = [*sorted(named, key=label_rank), *sure]
        similar = [*unsure, *(state for state in near_misses if state.id not in taken)]
        return ObjectResults(_present_first(objects)[:limit], _present_first(similar)[:limit])

    def by_picture(
        self, picture: "Image", limit: int, admits: NodeFilter, *, all: bool = False
    ) -> ObjectResults:
        """Return what looks like a picture."""
        from waylog.perception.crops import measure

        if self._model is None:
            raise NotFoundError(
                "The scope has no embedded crops to compare a picture with. "
                "`waylog perceive --into SCOPE --image-embedder MODEL` embeds its stored frames "
                "into a new scope."
            )
        self._model.check_is_here()
        self._check_size(vector := self._model.embed_pictures([picture])[0])
        graph = self._view.map
        colours, _ = measure(picture, (0, 0, *picture.size))
        search = AppearanceSearch(graph, scores := PictureScores(graph.crops, vector, colours))
        sure, unsure = self._by_appearance(search, scores, limit, admits, Visibility(graph, all=all), ())
        return ObjectResults(_present_first(sure)[:limit], _present_first(unsure)[:limit])

    def labelled(self, text: str, *, all: bool = False) -> Iterator[ObjectNode]:
        """Yield each object whose own label is a hit for a text, once for each such label."""
        graph, visibility = self._view.map, Visibility(self._view.map, all=all)
        search = TextSearch(
            graph.labels, text, self._embed, self._view.settings, thesaurus=visibility.thesaurus
        )
        return (node for hit in search.hits() for node in visibility.labelled(hit.text))

    def _by_appearance(
        self,
        search: AppearanceSearch,
        scores: CropScores,
        limit: int,
        admits: NodeFilter,
        visibility: Visibility,
        named: Sequence[ObjectState],
    ) -> tuple[list[FoundObject], list[FoundObject]]:
        """Return the sure matches and the unsure ones, without the parts of what is `named` or sure.

        A match is not sure if another fits clearly better, as the white mug does for "white mug". Nor is an
        object of another name, if a label has found the thing.
        """

        def takes_part(node: ObjectNode) -> bool:
            """Admit what is ignored, and a retracted region, so that they hide the regions on them."""
            is_retracted_region = node.state.status == "retracted" and not node.last_detection
            return (node.is_listed or is_retracted_region) and not node.existence.has_passed and admits(node)

        sure: list[FoundObject] = []
        unsure: list[FoundObject] = []
        best_present, is_named = -math.inf, any(state.status == "present" for state in named)
        for match in search.best(limit, takes_part):
            node = match.node
            if not visibility.may_match_by_appearance(node):
                continue
            if node.state.status == "present":
                best_present = max(best_present, match.score)
            if any(_is_part_of(node, whole) for whole in (*named, *sure)):
                continue
            is_outdone = match.score < best_present - SURE_SPREAD or (is_named and visibility.shows(node))
            if not is_outdone and scores.is_sure(match.score, match.crop.number):
                sure.append(self._result(match, scores, visibility))
            elif match.score >= scores.floor:
                unsure.append(self._result(match, scores, visibility))
        return sure, unsure

    def _result(self, match: AppearanceMatch, scores: CropScores, visibility: Visibility) -> FoundObject:
        """Return a match as a result, with its standard score put on a scale from 0 to 1."""
        score = 0.5 + 0.5 * math.tanh((match.score - scores.threshold) / 2)
        evidence = Ref(Topic.LEDGER.value, self._partition, self._view.map.crops.offset(match.crop.number))
        return _found(
            visibility.state(match.node, round(score, 4)), matched_by="appearance", evidence=(evidence,)
        )

    def _of_kind(self, noun: str, *, all: bool) -> set[int]:
        """Return the numbers of the objects whose own label is a hit for a noun: the cups, for "mug"."""
        return {node.number for node in islice(self.labelled(noun, all=all), MAX_OF_KIND)}

    def _check_size(self, vector: bytes) -> None:
        """Refuse a vector of another size than the crops', as from a folder that now holds another model."""
        assert self._model is not None
        if conflict := self._view.map.crops.conflict(self._model.name, [len(vector)]):
            raise UnavailableError(f"The model is not the one that embedded the crops: {conflict}.")


def _colours(name: Sequence[str]) -> list[str]:
    """Return the colours among the words that name a thing."""
    return [colour for word in name if (colour := word.replace("grey", "gray")) in COLOURS]


def _found(state: ObjectState, **match: Any) -> FoundObject:
    return (FoundIgnoredObject if is_ignored(state) else FoundObject)(**asdict(state), **match)


def _present_first(states: list[FoundObject]) -> list[FoundObject]:
    return sorted(states, key=lambda state: state.status != "present")


def _is_part_of(node: ObjectNode, whole: ObjectState) -> bool:
    """Return whether a node is an object, or is a region or a doubtful box within that object's extent."""
    if node.state.id == whole.id:
        return True
    if not (whole.extent and (node.is_unnamed or node.is_doubtful)):
        return False
    axes = zip(node.state.position, whole.position, whole.extent, strict=True)
    return all(abs(here - middle) <= size / 2 + PART_MARGIN for here, middle, size in axes)
