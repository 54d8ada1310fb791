import math
import random

import pytest

from benchmarks.baseline import PlainGraph
from tests.conftest import MODEL
from tests.support import frame, labels, pose, values

pytestmark = pytest.mark.slow


@pytest.fixture
def graph(memory):
    def after(*frames):
        memory.append(*(event for events in frames for event in events))
        return sorted((o.label, o.position, o.sightings) for o in memory.objects())

    return after


def measured(text, *position):
    return {"text": text, "position": list(position)}


def test_a_refresh_moves_halfway_and_keeps_the_first_label_and_yaw(memory, graph):
    seen_again = labels(2, {"text": "couch", "score": 0.5}, robot="b", source="detr")
    objects = graph(frame(1, 0, 0, "sofa", yaw=0.5), [pose(2, 2, 4, z=1, yaw=1.5, robot="b"), seen_again])
    assert objects == [("sofa", (1, 2, 0.5), 2)]
    [sofa] = memory.objects()
    assert (sofa.yaw, sofa.first_seen, sofa.last_seen, sofa.position_source) == (0.5, 1, 2, "observer")
    sighting = values(memory, "mutations")[-1]["sighting"]
    assert [sighting[key] for key in ("robot", "label", "score", "source")] == ["b", "couch", 0.5, "detr"]


def test_the_radius_is_planar_and_includes_its_edge(graph):
    objects = graph(frame(1, 0, 0, "cup"), frame(2, 3, 4, "cup", z=1.5), frame(3, 1.5, 7.01, "cup"))
    assert objects == [("cup", (1.5, 2, 0.75), 2), ("cup", (1.5, 7.01, 0), 1)]


def test_unlike_labels_stay_apart(graph):
    assert len(graph(frame(1, 0, 0, "red car"), frame(2, 0, 0, "blue car"))) == 2


def test_the_nearest_are_refreshed_when_fewer_are_seen(graph):
    objects = graph(frame(1, -4, 0, "cup"), frame(2, 2, 0, "cup"), frame(3, 0, 0, "cup"))
    assert objects == [("cup", (-4, 0, 0), 1), ("cup", (1, 0, 0), 2)]


def test_of_equally_near_nodes_the_oldest_is_refreshed(graph):
    objects = graph(frame(1, 4, 0, "cup"), frame(2, -4, 0, "cup"), frame(3, 0, 0, "cup"))
    assert objects == [("cup", (-4, 0, 0), 1), ("cup", (2, 0, 0), 2)]


def test_the_surplus_becomes_new_nodes(graph):
    objects = graph(frame(1, 0, 0, "cup"), frame(2, 2, 0, "cup", "cup", "cup"))
    assert objects == [("cup", (1, 0, 0), 2), ("cup", (2, 0, 0), 1), ("cup", (2, 0, 0), 1)]


def test_a_frame_refreshes_a_node_once_and_never_one_that_it_made(graph):
    assert graph(frame(1, 0, 0, "sofa", "couch")) == [("couch", (0, 0, 0), 1), ("sofa", (0, 0, 0), 1)]
    objects = graph(frame(2, 50, 0, "sofa"), frame(3, 50, 0, "couch", "sofa"))
    assert objects[2:] == [("sofa", (50, 0, 0), 1), ("sofa", (50, 0, 0), 2)]


def test_late_evidence_counts_but_moves_nothing(memory, graph):
    assert graph(frame(20, 0, 0, "cup"), frame(10, 4, 0, "cup")) == [("cup", (0, 0, 0), 2)]
    assert [(o.first_seen, o.last_seen) for o in memory.objects()] == [(10, 20)]


def test_a_measured_position_replaces_an_observers_and_is_not_diluted_by_one(memory, graph):
    objects = graph(frame(1, 0, 0, "cup"), frame(2, 0, 0, measured("cup", 2, 0, 1)), frame(3, 0, 0, "cup"))
    assert objects == [("cup", (2, 0, 1), 3)]
    assert memory.objects()[0].position_source == "measured"


def test_measured_sightings_pair_with_their_nearest_nodes_in_any_order(graph):
    near, far = measured("cup", 1, 0, 0), measured("cup", 3, 0, 0)
    assert graph(frame(1, 0, 0, near), frame(2, 0, 0, far, near)) == [
        ("cup", (1, 0, 0), 2),
        ("cup", (3, 0, 0), 1),
    ]


def test_a_sighting_keeps_its_position_relative_to_the_robot(memory, graph):
    graph(frame(1, 10, 10, measured("cup", 9, 12, 1), yaw=math.pi / 2))
    assert values(memory, "mutations")[0]["sighting"]["relative"] == [2, 1, 1]


@pytest.mark.parametrize("radius", [0.5, 5, 12, 400])
def test_a_random_walk_gives_the_plain_baselines_graph(memory, graph, radius):
    chance, names = random.Random(radius), ["sofa", "couch", "cup", "bike", "bicycle", "car", "automobile"]
    vectors = dict(zip(names, MODEL(names), strict=True))
    plain, frames, x, y = PlainGraph(lambda texts: [vectors[texts[0]]], radius), [], 0, 0
    for time in range(150):
        x, y, seen = x + chance.uniform(-3, 3), y + chance.uniform(-3, 3), chance.choices(names, k=4)
        plain.add_frame(time, x, y, 0, seen)
        frames.append(frame(time, x, y, *seen))
    memory.settings({"graph.radius": radius})
    assert graph(*frames) == sorted((n.label, (n.x, n.y, n.z), len(n.times)) for n in plain.nodes)
