"""Search objects by label, by position and by time. In each result, `score` is what the search ranked by."""

import heapq
import math
from collections.abc import Callable, Iterable
from itertools import groupby, islice
from operator import attrgetter

from msgspec.structs import replace

from waylog.models.embedding import Embedder
from waylog.projections.views import MapView, ObjectNode, ScopeView, floor_point, on_one_floor
from waylog.queries.text_search import ScoredText, TextSearch
from waylog.schemas.fields import Value
from waylog.schemas.records import ObjectState, Position


class ObjectResults(Value, frozen=True):
    """The result of a search by label. Each `score` is the cosine of the object's best label to the text.

    Each list has what is present first, and then the best score.
    """

    objects: list[ObjectState]
    """The objects that were seen under a label that matches."""
    similar: list[ObjectState]
    """Near misses: other objects, whose labels only resemble the text."""


NodeFilter = Callable[[ObjectNode], bool]


def all_objects(graph: MapView, admits: NodeFilter = lambda node: True) -> list[ObjectState]:
    """Return every object: what is present first, and then the most often seen."""
    states = (node.state for node in graph.nodes() if admits(node))
    return sorted(states, key=lambda state: (_is_not_present(state), -state.sightings))


def by_label(
    view: ScopeView, text: str, embed: Embedder, limit: int, admits: NodeFilter = lambda node: True
) -> ObjectResults:
    """Return the objects whose labels match a text, and the near misses.

    An object scores the cosine of the best label that it was seen under.
    """
    graph, search = view.map, TextSearch(view.map.labels, text, embed, view.settings)
    objects = _best_objects(graph, search.hits(), limit, admits)
    near_misses = list(search.near_misses())
    hits = _nodes_with_labels(graph, search.hits()) if near_misses else ()
    similar = _best_objects(graph, near_misses, limit, lambda node: node.number not in hits and admits(node))
    return ObjectResults(objects, similar)


def _nodes_with_labels(graph: MapView, labels: Iterable[ScoredText]) -> set[int]:
    """Return the node numbers of the objects that were seen under any of the labels."""
    return {number for label in labels for number in graph.nodes_with_label(label.text)}


def _best_objects(
    graph: MapView, labels: Iterable[ScoredText], limit: int, admits: NodeFilter
) -> list[ObjectState]:
    """Return the `limit` best objects that have the labels, which must come by descending cosine.

    Nodes are read a score at a time, and only until there are enough that are present.
    """
    states: dict[int, ObjectState] = {}
    present = 0
    for cosine, tied in groupby(labels, attrgetter("cosine")):
        for node in filter(admits, map(graph.node, _nodes_with_labels(graph, tied).difference(states))):
            states[node.number] = replace(node.state, score=cosine)
            present += not _is_not_present(node.state)
        if present >= limit:
            break
    return heapq.nsmallest(limit, states.values(), key=_rank)


def _rank(state: ObjectState) -> tuple[bool, float, int, float, str]:
    """Return the key that sorts search results: present, best score, most often seen, last seen."""
    return _is_not_present(state), -state.score, -state.sightings, -state.last_seen, state.id


def floor_filter(view: ScopeView, point: Position) -> NodeFilter:
    """Return a filter that accepts the objects on the floor of a robot that stands at a point."""
    return lambda node: on_one_floor(point, floor_point(node), view.settings)


def by_position(
    graph: MapView, x: float, y: float, limit: int, radius: float, admits: NodeFilter = lambda node: True
) -> list[ObjectState]:
    """Return the objects nearest to a point, the present ones first, scored in metres on the floor plan."""
    nodes = ((metres, graph.node(number)) for metres, number in graph.nearest(x, y, radius))
    states = (replace(node.state, score=metres) for metres, node in nodes if node.is_listed and admits(node))
    return sorted(islice(states, limit), key=_is_not_present)


def by_time(
    graph: MapView, time: float, limit: int, since: float = -math.inf, until: float = math.inf
) -> list[ObjectState]:
    """Return the objects that were seen nearest to a time, scored in seconds to their nearest sighting."""
    directions = (
        graph.observations(since, min(time, until), backwards=True),
        graph.observations(max(time, since), until),
    )
    seconds: dict[int, float] = {}
    for observation in heapq.merge(*directions, key=lambda observation: abs(observation.time - time)):
        for number in observation.nodes:
            seconds.setdefault(number, abs(observation.time - time))
        if len(seconds) >= limit:
            break
    return [replace(graph.node(number).state, score=gap) for number, gap in islice(seconds.items(), limit)]


def _is_not_present(state: ObjectState) -> bool:
    return state.status != "present"
