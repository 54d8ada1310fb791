"""Scenes as things, for what only a caption says, or only a label that has no position of its own."""

from collections.abc import Iterator
from itertools import compress

from waylog.projections.views import ObjectNode, floor_point
from waylog.queries import words
from waylog.queries.questions.ranking import rank_scenes
from waylog.queries.questions.scenes import Scene, SceneText, scenes_in
from waylog.queries.questions.shortlist import Shortlist, needs_shortlist
from waylog.queries.questions.subject import SubjectMatcher
from waylog.queries.questions.things import Setting, Tense, Thing

MIN_SCORE_SHARE = 0.8
"""Among inexact matches, "first" or "nearest" chooses only from those with this share of the best score."""


class SceneSearch:
    """One search of the scenes. `name` is the thing that is sought, and `description` all that is said of it."""

    def __init__(
        self, setting: Setting, tense: Tense, name: str, description: str, *, is_loose: bool
    ) -> None:
        self._setting, self._name, self._is_loose = setting, name, is_loose
        bounds = tense.narrowed(setting.bounds)
        if needs_shortlist(setting.view, bounds):
            shortlist = Shortlist(
                setting.view, bounds, setting.embed, setting.pose, tense.moment or setting.now
            )
            scenes = shortlist.scenes([description])
            if not shortlist.has_every_match:
                setting.notes.append(
                    "The history is long, and only some of the matches were read: use --since and --until."
                )
        else:
            scenes = scenes_in(setting.view, bounds)
        form = "noun" if not is_loose else "purpose" if description.startswith("somewhere to ") else "action"
        self.ranked: list[tuple[float, Scene]] = []
        if scenes and words.content_words(description):
            self._subject = SubjectMatcher(description, form, scenes, setting.view, setting.embed)
            self.ranked = rank_scenes(scenes, self._subject)

    @property
    def near_miss(self) -> str | None:
        return self._subject.near_miss if self.ranked else None

    def sure(self) -> Iterator[Thing]:
        """Yield a thing for each label or caption that names what is sought, from the best scene on."""
        for _, scene in self.ranked if not self._is_loose else ():
            if not self._subject.hits.isdisjoint(scene.texts):
                labels = [label for label in scene.labels if label.text in self._subject.hits]
                captions = [caption for caption in scene.captions if caption.text in self._subject.hits]
                yield from filter(None, (self._thing(scene, mention) for mention in labels or captions[:1]))

    def possible(self, *, only_best: bool) -> Iterator[Thing]:
        """Yield a thing for each scene that may show what is sought, the likeliest first."""
        possible = (
            list(compress(self.ranked, self._subject.possible([scene for _, scene in self.ranked])))
            if self.ranked
            else []
        )
        floor = max((score - (1 - MIN_SCORE_SHARE) * abs(score) for score, _ in possible), default=0.0)
        for scene in (scene for score, scene in possible if score >= floor or not only_best):
            naming = [mention for mention in scene.mentions if self._subject.is_named_by(mention.text)]
            best = max(naming or scene.mentions, key=lambda mention: self._subject.cosines[mention.text])
            if thing := self._thing(scene, best):
                yield thing.doubting("No record says just that")

    def _thing(self, scene: Scene, mention: SceneText) -> Thing | None:
        """Return what a label or a caption mentions, or None if the map hides that object."""
        node = None if mention.node is None else self._setting.graph.node(mention.node)
        meant = [node] if node else self._objects_meant(scene)
        if meant is None:
            return None
        end = self._setting.bounds.span[1]
        is_missing = bool(meant) and all(_is_missing_at(other, end) for other in meant)
        offsets = tuple(dict.fromkeys(other.offset for other in (mention, *scene.mentions)))
        if node and node.state.position_source != "observer":
            where = node.state.position, node.state.position_source, floor_point(node)
            return Thing(mention.text, *where, scene.time, scene.time, node, scene, None, offsets, is_missing)
        return Thing(
            mention.text,
            scene.position,
            "observer",
            scene.position,
            scene.time,
            scene.time,
            node,
            scene,
            None,
            offsets,
            is_missing,
        )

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
        ]
        shown = [
            node
            for node in detected
            if visibility.shows(node) and words.has_words_of(node.state.label, name[-1], visibility.thesaurus)
        ]
        return None if detected and not shown else shown


def _is_missing_at(node: ObjectNode, time: float) -> bool:
    begun = (interval for interval in node.missing_intervals if interval.since_stamp <= time)
    return any(interval.until_stamp is None or time < interval.until_stamp for interval in begun)
