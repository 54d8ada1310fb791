"""Objects by label, by position and by time. In each result, `score` is what the search ranked by."""

import heapq
import math
from collections.abc import Callable, Iterable
from itertools import groupby, islice
from operator import attrgetter

from msgspec.structs import replace

from waylog.models.embedding import Embedder
from waylog.projections.views import MapView, ObjectNode, ScopeView
from waylog.queries.text_search import ScoredText, TextSearch
from waylog.schemas.fields import Value
from waylog.schemas.records import ObjectState


class ObjectResults(Value, frozen=True):
    objects: list[ObjectState]
    similar: list[ObjectState]


NodeFilter = Callable[[ObjectNode], bool]


def all_objects(graph: MapView) -> list[ObjectState]:
    """What is present first, and then the most often seen."""
    return sorted(
        (node.state for node in graph.nodes()), key=lambda state: (_is_not_present(state), -state.sightings)
    )


def by_label(
    view: ScopeView, text: str, embed: Embedder, limit: int, admits: NodeFilter = lambda node: True
) -> ObjectResults:
    """A node scores the cosine of the best label that it was seen under."""
    graph, lookup = view.map, TextSearch(view.map.labels, text, embed, view.settings)
    objects = _best(graph, lookup.hits(), limit, admits)
    near_misses = list(lookup.near_misses())
    hits = (
        {number for each in lookup.hits() for number in graph.nodes_with_label(each.text)}
        if near_misses
        else ()
    )
    return ObjectResults(
        objects, _best(graph, near_misses, limit, lambda n: n.number not in hits and admits(n))
    )


def _best(graph: MapView, labels: Iterable[ScoredText], limit: int, admits: NodeFilter) -> list[ObjectState]:
    """Nodes are read a score at a time, and only until there are enough that are present."""
    states: dict[int, ObjectState] = {}
    present = 0
    for cosine, tied in groupby(labels, attrgetter("cosine")):
        numbers = {
            number for each in tied for number in graph.nodes_with_label(each.text) if number not in states
        }
        for node in filter(admits, map(graph.node, numbers)):
            states[node.number] = replace(node.state, score=cosine)
            present += not _is_not_present(node.state)
        if present >= limit:
            break
    return heapq.nsmallest(
        limit, states.values(), key=lambda s: (_is_not_present(s), -s.score, -s.sightings, -s.last_seen, s.id)
    )


def by_position(
    graph: MapView, x: float, y: float, limit: int, radius: float, admits: NodeFilter = lambda node: True
) -> list[ObjectState]:
    """Scored in metres on the floor plan."""
    nodes = ((metres, graph.node(number)) for metres, number in graph.nearest(x, y, radius))
    states = (replace(node.state, score=metres) for metres, node in nodes if node.is_listed and admits(node))
    return sorted(islice(states, limit), key=_is_not_present)


def by_time(
    graph: MapView, time: float, limit: int, since: float = -math.inf, until: float = math.inf
) -> list[ObjectState]:
    """Scored in seconds to the object's nearest sighting."""
    directions = (
        graph.observations(since, min(time, until), backwards=True),
        graph.observations(max(time, since), until),
    )
    seconds: dict[int, float] = {}
    for glimpse in heapq.merge(*directions, key=lambda glimpse: abs(glimpse.time - time)):
        for number in glimpse.nodes:
            seconds.setdefault(number, abs(glimpse.time - time))
        if len(seconds) >= limit:
            break
    return [replace(graph.node(number).state, score=away) for number, away in list(seconds.items())[:limit]]


def _is_not_present(state: ObjectState) -> bool:
    return state.status != "present"
