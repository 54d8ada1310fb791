"""An object's neighbours: near it, alike in meaning, and seen together with it."""

from collections import Counter
from collections.abc import Iterable
from itertools import islice

from msgspec import field
from msgspec.structs import replace

from waylog.projections.views import MapView, ObjectNode, ScopeView, floor_point
from waylog.queries.objects import NodeFilter, by_position, floor_filter
from waylog.queries.related_objects import RelatedObject, related_objects
from waylog.queries.text_search import by_descending_cosine
from waylog.queries.visibility import Visibility
from waylog.schemas.fields import Value
from waylog.schemas.records import ObjectState

RECENT_FRAMES = 100
"""How many of an object's newest frames are read to tell what it is seen with."""


class ObjectDetails(Value, frozen=True):
    """One object, with its places and its neighbours."""

    object: ObjectState
    age: float
    """Seconds from its last sighting to the scope's newest event, or to the time that was asked about."""
    merged_into: str | None
    """The id of the object that now stands for it, if it was merged."""
    entity: str | None
    """The task's entity that is bound to it, if any."""
    places: list[str]
    """The names of the places that it lies in."""
    near: list[ObjectState]
    """The objects on its floor within `graph.radius` of it. Each `score` is the distance in metres."""
    alike: list[ObjectState]
    """The objects whose labels are close in meaning. Each `score` is the cosine of the labels."""
    together: list[ObjectState]
    """The objects seen in its recent frames. Each `score` is the number of frames that show both."""
    relations: list[RelatedObject] = field(default_factory=list)
    """What it is on, in, under and next to, among the present objects that are not doubtful."""


def object_details(view: ScopeView, node: ObjectNode, now: float, limit: int) -> ObjectDetails:
    """Return an object with at most `limit` neighbours of each kind. Its age is measured to `now`."""
    graph, state = view.map, node.state
    is_on_floor = floor_filter(view, floor_point(node))
    near = by_position(graph, *state.position[:2], limit + 1, view.settings.graph_radius, is_on_floor)
    together = cooccurrence_counts(graph, node).most_common(limit)
    return ObjectDetails(
        object=Visibility(graph).state(node),
        age=max(0.0, now - state.last_seen),
        merged_into=None if node.merged_into is None else graph.resolve_merges(node.number).state.id,
        entity=view.map.bound_entities().get(node.number),
        places=view.map.place_names_of(node),
        near=[other for other in near if other.id != state.id][:limit],
        alike=_similar_objects(view, node, limit),
        together=[replace(graph.node(number).state, score=count) for number, count in together],
        relations=related_objects(view, node)[:limit],
    )


def cooccurrence_counts(graph: MapView, node: ObjectNode, *, all: bool = False) -> Counter[int]:
    """Count, by node number, how often each other object appears in this object's recent frames."""
    recent = islice(graph.sightings(node.number, newest_first=True), RECENT_FRAMES)
    frames = {stored.offset: graph.observation_of(stored) for stored in recent}  # A second box counts once.
    counts = Counter(number for frame in frames.values() for number in dict.fromkeys(frame.nodes))
    del counts[node.number]
    shows = Visibility(graph, all=all).shows
    return Counter({number: count for number, count in counts.items() if shows(graph.node(number))})


def near_filter(view: ScopeView, anchors: Iterable[ObjectNode]) -> NodeFilter:
    """Return a filter that accepts the objects within `search.near` metres of an anchor, on its floor.

    Where the position of either is only where the robot stood, sharing a frame counts too.
    """
    graph, radius = view.map, view.settings.search_near
    numbers: set[int] = set()
    for anchor in anchors:
        x, y, _ = anchor.state.position
        is_on_floor = floor_filter(view, floor_point(anchor))
        nearby = (number for _, number in graph.nearest(x, y, radius) if number != anchor.number)
        numbers.update(number for number in nearby if is_on_floor(graph.node(number)))
        for number in cooccurrence_counts(graph, anchor, all=True):
            if "observer" in (anchor.state.position_source, graph.node(number).state.position_source):
                numbers.add(number)
    return lambda node: node.number in numbers


def _similar_objects(view: ScopeView, node: ObjectNode, limit: int) -> list[ObjectState]:
    """Return the other objects whose labels are closest in meaning to this one's, scored by cosine."""
    graph, [vector] = view.map, view.vectors([node.state.label])
    cosines: dict[int, float] = {}
    visibility = Visibility(graph)
    for label, cosine, _ in by_descending_cosine(graph.labels, graph.labels.cosines(vector)):
        if cosine < view.settings.search_similar or len(cosines) > limit:
            break
        for other in islice(visibility.labelled(label), limit + 1):
            cosines.setdefault(other.number, cosine)
    cosines.pop(node.number, None)
    return [replace(graph.node(number).state, score=cosines[number]) for number in islice(cosines, limit)]
