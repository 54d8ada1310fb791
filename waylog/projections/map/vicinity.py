"""Association without two positions to compare, by EmbodiedLGR's rule: a like node nearby is the same one."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping

from waylog.projections.map.cells import CELL_METRES
from waylog.projections.map.graph import ObjectGraph
from waylog.projections.map.nodes import REGIONS, ObjectNode
from waylog.projections.map.rays import add_scaled
from waylog.projections.map.spatial_match import POSITION_MATCH, VICINITY_MATCH, SpatialMatch, match_position
from waylog.projections.store.vectors import VectorTable
from waylog.schemas.records import Position, Sighting
from waylog.schemas.settings import Settings


def pair_by_vicinity(
    graph: ObjectGraph,
    vectors: VectorTable,
    sightings: Mapping[int, Sighting],
    taken: Collection[int],
    settings: Settings,
) -> dict[int, int]:
    """Pair sightings with nodes that are not taken, a label at a time, and return each one's node number."""
    by_label: defaultdict[str, dict[int, Sighting]] = defaultdict(dict)
    for slot, sighting in sightings.items():
        by_label[sighting.label][slot] = sighting
    similar = like_nodes_near(graph, vectors, sightings.values(), settings)
    pairs: dict[int, int] = {}
    taken = set(taken)
    for text, same in by_label.items():
        for slot, number in _pair_greedily(same, map(graph.node, similar[text] - taken), vectors, settings):
            pairs[slot] = number
            taken.add(number)
    return pairs


def like_nodes_near(
    graph: ObjectGraph, vectors: VectorTable, sightings: Collection[Sighting], settings: Settings
) -> dict[str, set[int]]:
    """Return, for each label of the sightings, the numbers of the nearby nodes whose label means the same."""
    nearby: defaultdict[str, list[int]] = defaultdict(list)
    points = {point[:2] for sighting in sightings for point in search_points(sighting, settings)}
    for match_label, number in graph.grid.near_any(points, settings.graph_radius):
        nearby[match_label].append(number)
    nearby.pop(REGIONS, None)

    similar: dict[str, set[int]] = {sighting.label: set() for sighting in sightings}
    if nearby:
        texts, match_labels = list(similar), list(nearby)
        similarities = vectors.similarities(texts, match_labels)
        rows, columns = (similarities > settings.graph_similarity).nonzero()
        for row, column in zip(rows.tolist(), columns.tolist(), strict=True):
            similar[texts[row]].update(nearby[match_labels[column]])
    return similar


def search_points(sighting: Sighting, settings: Settings) -> Iterator[Position]:
    """Yield the points around which to search the grid for the sighting's node."""
    yield sighting.position
    if ray := sighting.ray:
        for count in range(1, int(settings.graph_range / CELL_METRES) + 2):
            yield add_scaled(ray.origin, ray.direction, count * CELL_METRES)
    elif sighting.size and sighting.viewpoint:  # A node that has only bearings stands where the robot stood.
        yield sighting.viewpoint[0], sighting.viewpoint[1], 0.0


def match_node(node: ObjectNode, sighting: Sighting, settings: Settings) -> SpatialMatch | None:
    """Return how well a sighting fits a node. Mere vicinity counts only if both were seen from one floor."""
    match = match_position(node.estimate, sighting, settings)
    if (
        match
        and match[0] == VICINITY_MATCH
        and abs(sighting.robot_height - node.level) > settings.graph_floor
    ):
        return None
    return match


def may_catch(node: ObjectNode, sighting: Sighting, vectors: VectorTable) -> bool:
    """Return False if the node was retracted under other settings, by which the sighting is not of it."""
    if (settings := node.retracted_under) is None:
        return True
    cosine = vectors.similarity(sighting.label, node.match_label or "")
    return bool(cosine > settings.graph_similarity and match_node(node, sighting, settings))


def _pair_greedily(
    sightings: Mapping[int, Sighting], nodes: Iterable[ObjectNode], vectors: VectorTable, settings: Settings
) -> Iterator[tuple[int, int]]:
    """Yield the slots of sightings with the numbers of their nodes.

    The best match goes first, and then the oldest node. Sightings with the same geometry are matched once.
    """
    by_geometry: defaultdict[object, list[int]] = defaultdict(list)
    for slot, sighting in sightings.items():
        by_geometry[sighting.position, sighting.position_source, sighting.size, sighting.ray].append(slot)
    unpaired = list(by_geometry.values())
    options = [
        (match, node.number, group)
        for node in nodes
        for group, slots in enumerate(unpaired)
        if (match := match_node(node, sighting := sightings[slots[0]], settings))
        and match[0] != POSITION_MATCH
        and may_catch(node, sighting, vectors)
    ]
    paired: set[int] = set()
    for _, number, group in sorted(options):
        if unpaired[group] and number not in paired:
            paired.add(number)
            yield unpaired[group].pop(0), number
