"""Objects by label, by position and by time. In each result, `score` is what the search ranked by."""

import heapq
import math
from collections.abc import Callable
from itertools import groupby
from operator import itemgetter

from msgspec.structs import replace

from waylog.models.embedding import Embedder
from waylog.projections.graph.grid import SIDE
from waylog.projections.graph.nodes import Node
from waylog.projections.graph.tables import Graph
from waylog.projections.scope import Projection
from waylog.recall.matching import Match, match
from waylog.schemas.fields import Value
from waylog.schemas.records import ObjectState


class Found(Value, frozen=True):
    objects: list[ObjectState]
    similar: list[ObjectState]


Admits = Callable[[Node], bool]


def everything(graph: Graph) -> list[ObjectState]:
    """What is present first, and then the most often seen."""
    return sorted(
        (node.state for node in graph.nodes()), key=lambda state: (_is_stale(state), -state.sightings)
    )


def matching(projection: Projection, text: str, embed: Embedder) -> dict[int, Match]:
    """A node scores the cosine of the best label that it was seen under."""
    graph, labels = projection.graph, list(projection.graph.labels())
    matches = match(text, labels, projection.vectors.of(labels), embed, projection.settings)
    best: dict[int, Match] = {}
    for label, found in sorted(matches.items(), key=lambda item: item[1]):
        best.update(dict.fromkeys(graph.seen_as(label), found))
    return best


def by_label(
    projection: Projection, text: str, embed: Embedder, limit: int, admits: Admits = lambda node: True
) -> Found:
    best = matching(projection, text, embed)

    def ranked(hit: bool) -> list[ObjectState]:
        """Nodes are read a score at a time, and only until there are enough that are present."""
        scores = sorted((-found.cosine, number) for number, found in best.items() if found.hit == hit)
        states: list[ObjectState] = []
        present = 0
        for negated, tied in groupby(scores, itemgetter(0)):
            if present >= limit:
                break
            for node in filter(admits, (projection.graph.node(number) for _, number in tied)):
                states.append(replace(node.state, score=-negated))
                present += not _is_stale(node.state)
        return sorted(states, key=lambda s: (_is_stale(s), -s.score, -s.sightings, -s.last_seen, s.id))[
            :limit
        ]

    return Found(objects=ranked(hit=True), similar=ranked(hit=False))


def by_position(graph: Graph, x: float, y: float, limit: int, radius: float) -> list[ObjectState]:
    """Scored in metres on the floor plan. The search widens until it has enough, or everything."""
    reach = SIDE
    while True:
        reach = min(reach, radius)
        numbers = [
            number for number in graph.grid.numbers_around(x, y, reach) if graph.node(number).is_listed
        ]
        distances = [(math.dist((x, y), graph.node(number).state.position[:2]), number) for number in numbers]
        complete = radius if len(numbers) == len(graph) else reach
        nearest = heapq.nsmallest(limit, (each for each in distances if each[0] <= complete))
        if len(nearest) == limit or complete == radius:
            return sorted(
                (replace(graph.node(n).state, score=metres) for metres, n in nearest), key=_is_stale
            )
        reach *= 3


def by_time(graph: Graph, time: float, limit: int) -> list[ObjectState]:
    """Scored in seconds to the object's nearest sighting."""
    directions = (graph.moments_from(time, backwards=backwards) for backwards in (True, False))
    seconds: dict[int, float] = {}
    for glimpse in heapq.merge(*directions, key=lambda glimpse: abs(glimpse.time - time)):
        for number in glimpse.nodes:
            seconds.setdefault(number, abs(glimpse.time - time))
        if len(seconds) >= limit:
            break
    return [replace(graph.node(number).state, score=away) for number, away in list(seconds.items())[:limit]]


def _is_stale(state: ObjectState) -> bool:
    return state.status != "present"
