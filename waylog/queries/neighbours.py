"""An object's neighbours: near it, alike in meaning, and seen together with it."""

from collections import Counter
from collections.abc import Iterable
from itertools import islice

from msgspec.structs import replace

from waylog.projections.views import MapView, ObjectNode, ScopeView
from waylog.queries.objects import NodeFilter, by_position
from waylog.queries.text_search import by_descending_cosine
from waylog.schemas.fields import Value
from waylog.schemas.records import ObjectState

RECENT_FRAMES = 100
"""Of an object's frames, those that say what it is seen with."""


class ObjectDetails(Value, frozen=True):
    object: ObjectState
    age: float
    """Seconds from its last sighting to the scope's newest event."""
    merged_into: str | None
    entity: str | None
    places: list[str]
    near: list[ObjectState]
    alike: list[ObjectState]
    together: list[ObjectState]


def object_details(view: ScopeView, node: ObjectNode, now: float, limit: int) -> ObjectDetails:
    graph, state = view.map, node.state
    near = by_position(graph, *state.position[:2], limit + 1, view.settings.graph_radius)
    return ObjectDetails(
        object=state,
        age=max(0.0, now - state.last_seen),
        merged_into=None if node.into is None else graph.resolve_merges(node.number).state.id,
        entity=view.map.bound_entities().get(node.number),
        places=view.map.place_names_at(state.position),
        near=[each for each in near if each.id != state.id][:limit],
        alike=_similar_objects(view, node, limit),
        together=[
            replace(graph.node(n).state, score=count)
            for n, count in cooccurrence_counts(graph, node).most_common(limit)
        ],
    )


def cooccurrence_counts(graph: MapView, node: ObjectNode) -> Counter[int]:
    """How many of its recent frames show each other object."""
    recent = islice(graph.sightings(node.number, newest_first=True), RECENT_FRAMES)
    counts = Counter(
        number for seen in recent for number in graph.observation_of(seen).nodes if number != node.number
    )
    return Counter({number: count for number, count in counts.items() if graph.node(number).is_listed})


def near_filter(view: ScopeView, anchors: Iterable[ObjectNode]) -> NodeFilter:
    """Within `search.near` of an anchor. Where a place is only the robot's, sharing a frame counts too."""
    graph, radius = view.map, view.settings.search_near
    numbers: set[int] = set()
    for anchor in anchors:
        x, y, _ = anchor.state.position
        numbers.update(number for _, number in graph.nearest(x, y, radius) if number != anchor.number)
        for number in cooccurrence_counts(graph, anchor):
            if "observer" in (anchor.state.position_source, graph.node(number).state.position_source):
                numbers.add(number)
    return lambda node: node.number in numbers


def _similar_objects(view: ScopeView, node: ObjectNode, limit: int) -> list[ObjectState]:
    graph, [vector] = view.map, view.vectors([node.state.label])
    found: dict[int, float] = {}
    for label, cosine, _ in by_descending_cosine(graph.labels, graph.labels.cosines(vector)):
        if cosine < view.settings.search_similar or len(found) > limit:
            break
        for number in islice(graph.nodes_with_label(label), limit + 1):
            found.setdefault(number, cosine)
    return [
        replace(graph.node(number).state, score=found[number]) for number in found if number != node.number
    ][:limit]
