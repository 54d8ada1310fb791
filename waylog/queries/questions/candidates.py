"""From matching scenes to an answer's candidates: cluster them by position, and locate each cluster."""

import math
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from waylog.projections.views import MapView, ObjectNode, ScopeView, floor_point, on_one_floor
from waylog.queries.questions.answer import MAX_CANDIDATES, AnswerCandidate
from waylog.queries.questions.scenes import QueryBounds, Scene, SceneText
from waylog.queries.questions.subject import SubjectMatcher
from waylog.schemas.records import Position
from waylog.schemas.settings import Settings

SIGHT_METRES = 25.0
"""How far a robot is taken to see. Scenes that are further apart show different objects."""


def cluster_scenes(scenes: Sequence[Scene], settings: Settings) -> Iterator[list[Scene]]:
    """Yield the scenes in clusters by position, greedily and in the order given.

    A cluster is the first scene not yet taken, and those within sight of it on its floor. It ends where the
    distances from that scene jump by more than `graph.radius`.
    """
    points = np.array([scene.position[:2] for scene in scenes])
    remaining = np.arange(len(scenes))
    while remaining.size:
        metres = np.linalg.norm(points[remaining] - points[remaining[0]], axis=1)
        first = scenes[remaining[0]].position
        for index in np.flatnonzero(metres <= SIGHT_METRES):
            if not on_one_floor(first, scenes[remaining[index]].position, settings):
                metres[index] = math.inf
        distances = np.sort(metres[metres <= SIGHT_METRES])
        reach = distances[np.argmax(np.diff(distances, append=math.inf) > settings.graph_radius)]
        yield [scenes[index] for index in remaining[metres <= reach]]
        remaining = remaining[metres > reach]


def floor_point_of(match: Scene | AnswerCandidate, graph: MapView) -> Position:
    """Return the x and y of a scene or a candidate, with the z of the robot that saw it."""
    if isinstance(match, AnswerCandidate) and match.object and match.position_source != "observer":
        return floor_point(graph.named(match.object))
    return match.position


def diverse_candidates(candidates: Iterable[AnswerCandidate], view: ScopeView) -> list[AnswerCandidate]:
    """Return the first few candidates in order, preferring those that are apart.

    A robot's position that is within sight of a better candidate makes way for any that is not.
    """
    apart: list[AnswerCandidate] = []
    considered = []
    for candidate in candidates:
        is_redundant = candidate.position_source == "observer" and any(
            math.dist(candidate.position, other.position) <= SIGHT_METRES
            and on_one_floor(candidate.position, floor_point_of(other, view.map), view.settings)
            for other in apart
        )
        if not is_redundant:
            apart.append(candidate)
        considered.append(candidate)
        if len(apart) == MAX_CANDIDATES:
            break
    chosen = [*apart, *(candidate for candidate in considered if candidate not in apart)][:MAX_CANDIDATES]
    return [candidate for candidate in considered if candidate in chosen]


class CandidateFinder:
    """The finder of the positions, and the number, of a question's subject in clusters of scenes."""

    def __init__(self, graph: MapView, subject: SubjectMatcher, bounds: QueryBounds) -> None:
        self._graph, self._subject, self._bounds = graph, subject, bounds

    def candidates(self, clusters: Iterable[Sequence[Scene]]) -> Iterator[AnswerCandidate]:
        """Yield each cluster's matching objects that have their own position, or else the robot's."""
        offered: set[str] = set()
        for cluster in clusters:
            objects = ((scene, label, node) for scene in cluster for label, node in self._objects(scene))
            located = [(scene, label, node) for scene, label, node in objects if _has_own_position(node)]
            if not located:
                yield self._observer_candidate(cluster[0])
            for scene, label, node in located:
                if (state := node.state).id not in offered:
                    offered.add(state.id)
                    where = state.position, scene.time, state.position_source
                    evidence = [self._bounds.ref(label.offset)]
                    yield AnswerCandidate(*where, label.text, state.id, evidence, self._is_missing(node))

    def count(self, clusters: Iterable[Sequence[Scene]]) -> int:
        """Return how many of the subject the clusters show, leaving out located objects that are missing.

        Without positions, a passing robot makes a new object of the same one every few metres. So a cluster
        counts for the most that any one of its frames shows.
        """
        located, unlocated = set(), 0
        for cluster in clusters:
            frames = [[node for _, node in self._objects(scene)] for scene in cluster]
            here = {node.number: node for frame in frames for node in frame if _has_own_position(node)}
            located |= {number for number in here if not self._is_missing(here[number])}
            unlocated += max(1, *map(len, frames), len(here)) - len(here)
        return len(located) + unlocated

    def _objects(self, scene: Scene) -> list[tuple[SceneText, ObjectNode]]:
        """Return the scene's labels that name the subject, each with its object."""
        labels = (label for label in scene.labels if self._subject.is_named_by(label.text))
        return [(label, self._graph.node(label.node)) for label in labels if label.node is not None]

    def _is_missing(self, node: ObjectNode) -> bool:
        """Return whether the object was missing at the end of the time that was asked about."""
        end = math.inf if self._bounds.until is None else self._bounds.until
        begun = (interval for interval in node.missing_intervals if interval.since_stamp <= end)
        return any(interval.until_stamp is None or end < interval.until_stamp for interval in begun)

    def _observer_candidate(self, scene: Scene) -> AnswerCandidate:
        """Return a candidate at where the robot stood, with the scene's text that best fits the subject."""
        objects = dict(self._objects(scene))
        naming = objects or [caption for caption in scene.captions if self._subject.is_named_by(caption.text)]
        best = max(naming or scene.mentions, key=lambda mention: self._subject.cosines[mention.text])
        node = objects.get(best)
        id, missing = (node.state.id, self._is_missing(node)) if node else (None, False)
        offsets = dict.fromkeys(mention.offset for mention in (best, *scene.mentions))
        evidence = [self._bounds.ref(offset) for offset in offsets]
        return AnswerCandidate(scene.position, scene.time, "observer", best.text, id, evidence, missing)


def _has_own_position(node: ObjectNode) -> bool:
    """Return whether the object's position is its own, and not just where the robot stood."""
    return node.state.position_source != "observer"
