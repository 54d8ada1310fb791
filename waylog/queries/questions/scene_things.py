"""Scenes as things, for what only a caption says, or only a label that has no position of its own."""

from collections.abc import Iterator
from functools import cached_property
from itertools import compress, islice

from waylog.projections import words
from waylog.projections.views import ObjectNode, floor_point, on_one_floor
from waylog.queries.questions.object_things import missing_since
from waylog.queries.questions.ranking import rank_scenes
from waylog.queries.questions.scenes import Scene, SceneText, scenes_in
from waylog.queries.questions.shortlist import Shortlist, needs_shortlist
from waylog.queries.questions.subject import SubjectMatcher
from waylog.queries.questions.things import Setting, Tense, Thing, occasions
from waylog.schemas.records import Position, PositionSource

MIN_SCORE_SHARE = 0.8
"""Among inexact matches, "first" or "nearest" chooses only from those with this share of the best score."""
IN_VIEW_SHARE = 0.5
"""An inexact match is in view while its scenes have this share of its score."""


class SceneSearch:
    """One search of the scenes, for the thing called `name`. `description` is all that is said of it.

    A loose search has words that no plan accounts for, and so is never sure.
    """

    def __init__(
        self, setting: Setting, tense: Tense, name: str, description: str, *, is_loose: bool
    ) -> None:
        self._setting, self._name, self._is_loose = setting, name, is_loose
        self.ranked: list[tuple[float, Scene]] = []
        """Every scene that was read, with its score, the best first."""
        if words.content_words(description) and (scenes := _read_scenes(setting, tense, description)):
            self._subject = SubjectMatcher(description, scenes, setting.view, setting.embed)
            self.ranked = rank_scenes(scenes, self._subject)

    @property
    def near_miss(self) -> str | None:
        """The label or caption that is most like what is sought, if any is like it."""
        return self._subject.near_miss if self.ranked else None

    def sure(self) -> Iterator[Thing]:
        """Yield a thing for each label or caption that names what is sought, from the best scene on."""
        for _, scene in self.ranked:
            labels = [label for label in scene.labels if label.text in self._hits]
            captions = [caption for caption in scene.captions if caption.text in self._hits]
            yield from filter(None, (self._thing(scene, mention) for mention in labels or captions[:1]))

    def possible(self, *, only_best: bool) -> Iterator[Thing]:
        """Yield a thing for each scene that may show what is sought, the likeliest first."""
        possible = [(score, scene) for score, scene in self.ranked if scene.texts & self._subject.possible]
        for score, scene in possible:
            if only_best and score < _share_of(possible[0][0], MIN_SCORE_SHARE):
                return
            naming = [mention for mention in scene.mentions if mention.text in self._subject.naming]
            best = max(naming or scene.mentions, key=lambda mention: self._subject.cosines[mention.text])
            if thing := self._thing(scene, best):
                yield thing.doubting("No record says just that")

    def spell(self, shown_by: Scene) -> tuple[float, float]:
        """Return the start and the end of the spell, around a scene, in which the thing stayed in view."""
        own = [(score, scene) for score, scene in self.ranked if scene.robot == shown_by.robot]
        peak = next((score for score, scene in own if scene.time == shown_by.time), 0.0)
        floor = _share_of(peak, IN_VIEW_SHARE)
        times = (
            scene.time for score, scene in own if (scene.texts & self._hits if self._hits else score >= floor)
        )
        return next(spell for spell in occasions([shown_by.time, *times]) if shown_by.time <= spell[1])

    @cached_property
    def _hits(self) -> set[str]:
        """The labels and captions that surely name what is sought."""
        return self._subject.hits(self._name) if self.ranked and not self._is_loose else set()

    def _thing(self, scene: Scene, mention: SceneText) -> Thing | None:
        """Return what a label or a caption mentions, or None if the map hides that object."""
        node = None if mention.node is None else self._setting.graph.node(mention.node)
        meant = [node] if node else self._objects_meant(scene)
        if meant is None:
            return None
        end = self._setting.bounds.span[1]
        is_missing = bool(meant) and all(missing_since(other, end) is not None for other in meant)
        offsets = tuple(dict.fromkeys(other.offset for other in (mention, *scene.mentions)))
        where: tuple[Position, PositionSource, Position] = scene.position, "observer", scene.position
        if node and node.state.position_source != "observer":
            where = node.state.position, node.state.position_source, floor_point(node)
        return Thing(mention.text, *where, scene.time, scene.time, node, scene, None, offsets, is_missing)

    def _objects_meant(self, scene: Scene) -> list[ObjectNode] | None:
        """Return the shown objects that a caption's mention may be of, or None if it is of a hidden one."""
        setting, visibility = self._setting, self._setting.visibility
        if self._is_loose or not (name := words.leading_words(self._name, visibility.thesaurus)):
            return []
        if any(
            words.has_words_of(self._name, kind, visibility.thesaurus)
            for kind in setting.graph.ignored_kinds()
        ):
            return None
        nearby = setting.graph.nearest(*scene.position[:2], setting.view.settings.graph_radius)
        nodes = (setting.graph.resolve_merges(number) for _, number in nearby)
        detected = [
            node
            for node in nodes
            if words.has_words_of(node.match_label or "", name[-1], visibility.thesaurus)
            and on_one_floor(floor_point(node), scene.position, setting.view.settings)
        ]
        whole = (
            words.has_words_of(node.match_label or "", self._name, visibility.thesaurus) for node in detected
        )
        detected = list(compress(detected, whole)) or detected  # A red cup is not the blue one beside it.
        shown = [
            node
            for node in detected
            if visibility.shows(node) and words.has_words_of(node.state.label, name[-1], visibility.thesaurus)
        ]
        return None if detected and not shown else shown


def latest_captions(setting: Setting, tense: Tense, count: int) -> Iterator[Thing]:
    """Yield the newest captions of a tense as things, for a question that names nothing."""
    bounds = tense.narrowed(setting.bounds)
    rows = (
        setting.view.captions.rows(bounds.since, bounds.until, backwards=True)
        if bounds.mode != "graph"
        else ()
    )
    for caption, offset in islice(rows, count):
        time, position = caption.time, caption.position
        scene = Scene(caption.robot, time, position, captions=[SceneText(caption.text, offset)])
        yield Thing(caption.text, position, "observer", position, time, time, None, scene, None, (offset,))


def _read_scenes(setting: Setting, tense: Tense, description: str) -> list[Scene]:
    """Return the scenes of a tense or, if they are too many, a shortlist of them for a description."""
    bounds = tense.narrowed(setting.bounds)
    if not needs_shortlist(setting.view, bounds):
        return scenes_in(setting.view, bounds)
    shortlist = Shortlist(setting.view, bounds, setting.embed, setting.pose, tense.moment or setting.now)
    scenes = shortlist.scenes(description)
    if not shortlist.has_every_match:
        setting.notes.append(
            "The history is long, and only some of the matches were read: use --since and --until."
        )
    return scenes


def _share_of(score: float, share: float) -> float:
    """Return a share of a score. It is below the score even if that is negative."""
    return score - (1 - share) * abs(score)
