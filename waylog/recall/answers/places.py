"""From scenes to places, and from a place to the positions that it offers."""

import math
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from waylog.projections.graph.tables import Graph
from waylog.recall.answers.answer import MOST_CANDIDATES, Candidate
from waylog.recall.answers.scenes import Bounds, Mention, Scene
from waylog.recall.answers.subject import Subject
from waylog.schemas.records import ObjectState

SIGHT_METRES = 25.0


def places(scenes: Sequence[Scene], gap: float) -> Iterator[list[Scene]]:
    """Each is the first scene not yet taken, and those within sight of it that no gap sets apart."""
    points = np.array([scene.position[:2] for scene in scenes])
    left = np.arange(len(scenes))
    while left.size:
        metres = np.linalg.norm(points[left] - points[left[0]], axis=1)
        steps = np.sort(metres[metres <= SIGHT_METRES])
        reach = steps[np.argmax(np.diff(steps, append=math.inf) > gap)]
        yield [scenes[index] for index in left[metres <= reach]]
        left = left[metres > reach]


def spread(candidates: Iterable[Candidate]) -> list[Candidate]:
    """The first few, in order. A standpoint in sight of a better one makes way for any that is not."""
    apart: list[Candidate] = []
    passed = []
    for each in candidates:
        is_near = any(math.dist(each.position, other.position) <= SIGHT_METRES for other in apart)
        if not (is_near and each.position_source == "observer"):
            apart.append(each)
        passed.append(each)
        if len(apart) == MOST_CANDIDATES:
            break
    chosen = [*apart, *(each for each in passed if each not in apart)][:MOST_CANDIDATES]
    return [each for each in passed if each in chosen]


class Locator:
    def __init__(self, graph: Graph, subject: Subject, bounds: Bounds) -> None:
        self._graph, self._subject, self._bounds = graph, subject, bounds

    def candidates(self, grouped: Iterable[Sequence[Scene]]) -> Iterator[Candidate]:
        """Of each place, the objects that have a position of their own, or else where the robot stood."""
        offered: set[str] = set()
        for place in grouped:
            located = [
                (scene, *each) for scene in place for each in self._objects(scene) if _is_located(each[1])
            ]
            if not located:
                yield self._standpoint(place[0])
            for scene, label, state in located:
                if state.id not in offered:
                    offered.add(state.id)
                    where = state.position, scene.time, state.position_source
                    yield Candidate(*where, label.text, state.id, [self._bounds.ref(label.offset)])

    def count(self, grouped: Iterable[Sequence[Scene]]) -> int:
        """A passing robot makes an object of one thing every few metres, so the most in one frame count."""
        located, others = set(), 0
        for place in grouped:
            frames = [[state for _, state in self._objects(scene)] for scene in place]
            here = {state.id for frame in frames for state in frame if _is_located(state)}
            located |= here
            others += max(1, *map(len, frames), len(here)) - len(here)
        return len(located) + others

    def _objects(self, scene: Scene) -> list[tuple[Mention, ObjectState]]:
        labels = (label for label in scene.labels if self._subject.names(label.text))
        return [(label, self._graph.node(label.node).state) for label in labels if label.node is not None]

    def _standpoint(self, scene: Scene) -> Candidate:
        objects = dict(self._objects(scene))
        naming = objects or [each for each in scene.captions if self._subject.names(each.text)]
        best = max(naming or scene.mentions, key=lambda each: self._subject.cosines[each.text])
        object_id = objects[best].id if objects else None
        offsets = dict.fromkeys(mention.offset for mention in (best, *scene.mentions))
        evidence = [self._bounds.ref(offset) for offset in offsets]
        return Candidate(scene.position, scene.time, "observer", best.text, object_id, evidence)


def _is_located(state: ObjectState) -> bool:
    return state.position_source != "observer"
