"""Search objects by label, by position and by time. In each result, `score` is what the search ranked by."""

import heapq
import math
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby, islice
from operator import attrgetter

from waylog.models.embedding import Embedder
from waylog.projections.views import MapView, ObjectNode, ScopeView, floor_point, on_one_floor
from waylog.queries.text_search import ScoredText, TextSearch
from waylog.queries.visibility import Visibility, is_doubtful, is_ignored
from waylog.schemas.records import ObjectState, Position

NodeFilter = Callable[[ObjectNode], bool]


def all_objects(
    graph: MapView, admits: NodeFilter = lambda node: True, *, all: bool = False
) -> list[ObjectState]:
    """Return every object that is shown: what is present first, and then the most often seen."""
    visibility = Visibility(graph, all=all)
    states = map(visibility.state, filter(admits, visibility.nodes()))
    return sorted(states, key=lambda state: (_is_not_present(state), -state.sightings))


def by_label(
    view: ScopeView,
    text: str,
    embed: Embedder,
    limit: int,
    admits: NodeFilter = lambda node: True,
    *,
    all: bool = False,
) -> tuple[list[ObjectState], list[ObjectState]]:
    """Return the objects whose labels match a text, and the near misses.

    An object scores the cosine of its best label. One that only a misnaming matches is a near miss.
    """
    graph, visibility, misnamed = view.map, Visibility(view.map, all=all), set[str]()
    search = TextSearch(graph.labels, text, embed, view.settings, thesaurus=visibility.thesaurus)

    def named_by(label: str) -> Iterator[ObjectNode]:
        for node in map(graph.node, graph.nodes_with_label(label)):
            if visibility.is_named_by(node, label):
                yield node
            else:
                misnamed.add(label)

    def only_seen_as(label: str) -> Iterator[ObjectNode]:
        nodes = map(graph.node, graph.nodes_with_label(label))
        return (
            node
            for node in nodes
            if not any(visibility.is_named_by(node, hit) for hit in hits.get(node.number, ()))
        )

    objects = _best_objects(visibility, search.hits(), named_by, limit, admits)
    near_misses = list(search.near_misses())
    hits: dict[int, list[str]] = {}
    if near_misses or misnamed:
        for hit in search.hits():
            near_misses += [hit] if hit.text in misnamed else []
            for number in graph.nodes_with_label(hit.text):
                hits.setdefault(number, []).append(hit.text)
    near_misses.sort(key=lambda label: -label.cosine)
    return objects, _best_objects(visibility, near_misses, only_seen_as, limit, admits)


def _best_objects(
    visibility: Visibility,
    labels: Iterable[ScoredText],
    nodes_of: Callable[[str], Iterable[ObjectNode]],
    limit: int,
    admits: NodeFilter,
) -> list[ObjectState]:
    """Return the `limit` best objects that have the labels, which must come by descending cosine.

    Nodes are read a score at a time, and only until there are enough that are present.
    """
    states: dict[int, ObjectState] = {}
    present = 0
    for cosine, tied in groupby(labels, attrgetter("cosine")):
        for node in (node for label in tied for node in nodes_of(label.text)):
            if node.number not in states and visibility.shows(node) and admits(node):
                states[node.number] = visibility.state(node, cosine)
                present += not (_is_not_present(node.state) or _is_hidden(states[node.number]))
        if present >= limit:
            break
    return heapq.nsmallest(limit, states.values(), key=_rank)


def _rank(state: ObjectState) -> tuple[bool, bool, float, int, float, str]:
    """Return the key that sorts search results: shown, present, best score, most often seen, last seen."""
    return (
        _is_hidden(state),
        _is_not_present(state),
        -state.score,
        -state.sightings,
        -state.last_seen,
        state.id,
    )


def floor_filter(view: ScopeView, point: Position) -> NodeFilter:
    """Return a filter that accepts the objects on the floor of a robot that stands at a point."""
    return lambda node: on_one_floor(point, floor_point(node), view.settings)


def by_position(
    graph: MapView,
    x: float,
    y: float,
    limit: int,
    radius: float,
    admits: NodeFilter = lambda node: True,
    *,
    all: bool = False,
) -> list[ObjectState]:
    """Return the objects nearest to a point, the present ones first, scored in metres on the floor plan."""
    visibility = Visibility(graph, all=all)
    nodes = ((metres, graph.node(number)) for metres, number in graph.nearest(x, y, radius))
    states = (
        visibility.state(node, metres) for metres, node in nodes if visibility.shows(node) and admits(node)
    )
    return sorted(islice(states, limit), key=_is_not_present)


def by_time(
    graph: MapView,
    time: float,
    limit: int,
    since: float = -math.inf,
    until: float = math.inf,
    *,
    all: bool = False,
) -> list[ObjectState]:
    """Return the objects that were seen nearest to a time, scored in seconds to their nearest sighting."""
    visibility = Visibility(graph, all=all)
    directions = (
        visibility.observations(since, min(time, until), backwards=True),
        visibility.observations(max(time, since), until),
    )
    seconds: dict[int, float] = {}
    for observation in heapq.merge(*directions, key=lambda observation: abs(observation.time - time)):
        for number in observation.nodes:
            seconds.setdefault(number, abs(observation.time - time))
        if len(seconds) >= limit:
            break
    return [visibility.state(graph.node(number), gap) for number, gap in islice(seconds.items(), limit)]


def _is_hidden(state: ObjectState) -> bool:
    return is_ignored(state) or is_doubtful(state)


def _is_not_present(state: ObjectState) -> bool:
    return state.status != "present"
