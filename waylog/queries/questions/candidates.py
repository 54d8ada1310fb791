"""From scenes to places, and from a place to the positions that it offers."""

import math
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from waylog.projections.views import MapView, ObjectNode
from waylog.queries.questions.answer import MAX_CANDIDATES, AnswerCandidate
from waylog.queries.questions.scenes import QueryBounds, Scene, SceneText
from waylog.queries.questions.subject import SubjectMatcher

SIGHT_METRES = 25.0


def cluster_scenes(scenes: Sequence[Scene], gap: float) -> Iterator[list[Scene]]:
    """Each is the first scene not yet taken, and those within sight of it that no gap sets apart."""
    points = np.array([scene.position[:2] for scene in scenes])
    left = np.arange(len(scenes))
    while left.size:
        metres = np.linalg.norm(points[left] - points[left[0]], axis=1)
        steps = np.sort(metres[metres <= SIGHT_METRES])
        reach = steps[np.argmax(np.diff(steps, append=math.inf) > gap)]
        yield [scenes[index] for index in left[metres <= reach]]
        left = left[metres > reach]


def diverse_candidates(candidates: Iterable[AnswerCandidate]) -> list[AnswerCandidate]:
    """The first few, in order. A standpoint in sight of a better one makes way for any that is not."""
    apart: list[AnswerCandidate] = []
    passed = []
    for each in candidates:
        is_near = any(math.dist(each.position, other.position) <= SIGHT_METRES for other in apart)
        if not (is_near and each.position_source == "observer"):
            apart.append(each)
        passed.append(each)
        if len(apart) == MAX_CANDIDATES:
            break
    chosen = [*apart, *(each for each in passed if each not in apart)][:MAX_CANDIDATES]
    return [each for each in passed if each in chosen]


class CandidateFinder:
    def __init__(self, graph: MapView, subject: SubjectMatcher, bounds: QueryBounds) -> None:
        self._graph, self._subject, self._bounds = graph, subject, bounds

    def candidates(self, grouped: Iterable[Sequence[Scene]]) -> Iterator[AnswerCandidate]:
        """Of each place, the objects that have a position of their own, or else where the robot stood."""
        offered: set[str] = set()
        for place in grouped:
            located = [
                (scene, *each) for scene in place for each in self._objects(scene) if _is_located(each[1])
            ]
            if not located:
                yield self._standpoint(place[0])
            for scene, label, node in located:
                if (state := node.state).id not in offered:
                    offered.add(state.id)
                    where = state.position, scene.time, state.position_source
                    evidence = [self._bounds.ref(label.offset)]
                    yield AnswerCandidate(*where, label.text, state.id, evidence, self._is_missing(node))

    def count(self, grouped: Iterable[Sequence[Scene]]) -> int:
        """A passing robot makes an object of one thing every few metres, so the most in one frame count."""
        located, others = set(), 0
        for place in grouped:
            frames = [[node for _, node in self._objects(scene)] for scene in place]
            here = {node.number: node for frame in frames for node in frame if _is_located(node)}
            located |= {number for number in here if not self._is_missing(here[number])}
            others += max(1, *map(len, frames), len(here)) - len(here)
        return len(located) + others

    def _objects(self, scene: Scene) -> list[tuple[SceneText, ObjectNode]]:
        labels = (label for label in scene.labels if self._subject.names(label.text))
        return [(label, self._graph.node(label.node)) for label in labels if label.node is not None]

    def _is_missing(self, node: ObjectNode) -> bool:
        """At the end of the time that was asked about."""
        end = math.inf if self._bounds.until is None else self._bounds.until
        return any(
            each.since_stamp <= end and (each.until_stamp is None or end < each.until_stamp)
            for each in node.spells
        )

    def _standpoint(self, scene: Scene) -> AnswerCandidate:
        objects = dict(self._objects(scene))
        naming = objects or [each for each in scene.captions if self._subject.names(each.text)]
        best = max(naming or scene.mentions, key=lambda each: self._subject.cosines[each.text])
        object_id, missing = (
            (objects[best].state.id, self._is_missing(objects[best])) if objects else (None, False)
        )
        offsets = dict.fromkeys(mention.offset for mention in (best, *scene.mentions))
        evidence = [self._bounds.ref(offset) for offset in offsets]
        return AnswerCandidate(
            scene.position, scene.time, "observer", best.text, object_id, evidence, missing
        )


def _is_located(node: ObjectNode) -> bool:
    return node.state.position_source != "observer"
