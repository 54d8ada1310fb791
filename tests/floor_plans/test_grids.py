"""Occupancy grids from a bag, and from the node's callbacks."""

import math
from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pytest

import waylog
from tests.floor_plans.plans import CELLS, cells, plans
from tests.support import values
from tools.bags import START, Messages, drive, write
from waylog.api.floor_plans import FloorPlans
from waylog.connectors.ros2 import bag_recording
from waylog.connectors.ros2.messages.transforms import TransformBuffer
from waylog.connectors.ros2.node.floor_plans import BYTES_PER_SECOND, FloorPlanSampler
from waylog.connectors.ros2.node.frame_alignment import FrameAlignment
from waylog.connectors.ros2.node.parameters import NodeParameters
from waylog.connectors.ros2.node.timestamps import ReceiptTime
from waylog.perception.transform import RigidTransform
from waylog.schemas.events import PoseMeasured

M = Messages()
TURNED = RigidTransform.planar(1, 2, 0.5).placement


def bag(folder, *grids, kind="mcap", **options):
    """A drive, with grids by topic after it."""
    later = [(topic, START + 2 + n, grid) for n, (topic, grid) in enumerate(grids)]
    messages = [*drive(1, ros1=kind == "ros1", camera_hz=0, **options), *later]
    return write(folder / ("run.bag" if kind == "ros1" else "run"), messages, kind)


def sentences(path, **options):
    choices = waylog.inspect(path, **options).choices
    return [choice.sentence for choice in choices if choice.subject == "floor plan"]


@pytest.mark.parametrize("kind", ["mcap", "sqlite3", "ros1"])
def test_a_bag_gives_its_last_map_and_no_costmap(memory, tmp_path, kind):
    grid = Messages(kind == "ros1").grid
    maps = ("/map", grid(START, [[0]])), ("/map", grid(START, CELLS, 0.05, TURNED))
    path = bag(tmp_path, *maps, ("/global_costmap/costmap", grid(START, [[99]])), kind=kind)
    assert memory.ingest(path).appended["commands"] == 1
    [plan] = plans(memory)
    assert (plan.name, plan.origin, plan.resolution, cells(memory)) == ("/map", [1, 2, 0.5], 0.05, CELLS)
    costmap, used = sentences(path)
    assert "costmap is left out, as by its name it is a costmap" in costmap
    assert used == "Floor plan: /map, whose last grid is the plan of the floor at z = 0."


def test_a_bag_that_was_ingested_without_its_map_gains_only_that(memory, tmp_path):
    path, read = bag(tmp_path, ("/map", M.grid(START, CELLS))), bag_recording.read_bag
    with patch.object(bag_recording, "read_bag", lambda *given: replace(read(*given), appendix=())):
        memory.ingest(path)
    before = len(values(memory, "ledger"))
    assert memory.ingest(path).appended == {"poses": 0, "commands": 1}
    assert not any(memory.ingest(path).appended.values())
    assert (len(values(memory, "ledger")), cells(memory)) == (before + 1, CELLS)


def test_the_options_choose_a_topic_or_none_and_move_it(memory, tmp_path):
    path = bag(tmp_path, ("/map", M.grid(START, [[0]])), ("/projected_map", M.grid(START, CELLS)))
    assert "/projected_map is left out, as /map is taken for the map" in sentences(path)[0]
    memory.ingest(path, floor_plan="none")
    assert plans(memory) == []
    memory.ingest(path, floor_plan="projected_map", origin=(5, 0, 1))
    assert (plans(memory)[0].origin, cells(memory)) == ([5, 0, 1], CELLS)
    FloorPlans(memory).set(path, 3, None, None)
    assert (plans(memory)[1].from_robot, cells(memory, 3)) == (False, [[0]])


def test_a_bag_of_maps_alone_gives_one_for_each_floor(memory, tmp_path):
    grids = [M.grid(START, [[n]], origin=(0, 0, z, 0, 0, 0, 0)) for n, z in enumerate((0, 3, 0.01))]
    memory.ingest(write(tmp_path / "maps", [("/map", START + n, grid) for n, grid in enumerate(grids)]))
    assert (cells(memory, 0), cells(memory, 3)) == ([[2]], [[1]])


@pytest.mark.parametrize(
    ("grid", "words"),
    [
        (M.grid(START, CELLS, frame="attic"), "no static transform links that to the poses' 'map'"),
        (M.grid(START, CELLS, math.nan), "its resolution is nan"),
        (M.grid(START, CELLS, origin=(0, 0, math.nan, 0, 0, 0, 1)), "its origin is no place"),
        (M.grid(START, CELLS, origin=(0, 0, 0, 1, 0, 0, 1)), "does not lie on a floor"),
        (replace(M.grid(START, CELLS), data=np.zeros(5, np.int8)), "5 cells, which are not 3 by 2"),
        (M.grid(START, [[-1]]), "every cell of its last grid is unknown"),
    ],
)
def test_an_unfit_grid_is_left_out_with_its_reason(tmp_path, grid, words):
    [sentence] = sentences(bag(tmp_path, ("/map", grid)))
    assert words in sentence


def test_a_grid_follows_a_static_transform(memory, tmp_path):
    link = "/tf_static", M.tf(0, ("map", "plan", RigidTransform.planar(1, 2, 0.5)))
    messages = [
        (link[0], START, link[1]),
        *drive(1, camera_hz=0),
        ("/map", START + 2, M.grid(0, CELLS, frame="plan")),
    ]
    memory.ingest(write(tmp_path / "run", messages))
    assert plans(memory)[0].origin == [1, 2, 0.5]


def sampled(grids, origin=None):
    """The plans that the node passes on of a grid every five seconds."""
    alignment = FrameAlignment(None, origin)
    alignment.begin("map", PoseMeasured(0, 0, time=0), is_anchored=True)
    sampler, passed = FloorPlanSampler(NodeParameters(), TransformBuffer(), alignment), []
    for n, grid in enumerate(grids):
        if sampler.is_due(receipt := ReceiptTime(5.0 * n, 5.0 * n)):
            sampler.take("/map", M.grid(5 * n, grid), receipt)
        passed += [event for event in sampler.ready(receipt) if event.type == "floor_plan"]
    return passed


def test_the_node_passes_on_a_mappers_grids_within_a_budget():
    [once] = sampled([CELLS] * 100, origin=(5, 0, 1))
    assert once.grid.origin == [5, 0, 1]
    assert [plan.time for plan in sampled([[[n]] for n in range(13)])] == [0, 30, 60]
    noise = np.random.default_rng(0).integers(0, 100, (720, 100, 100))
    *paid, _ = (len(plan.grid.cells) for plan in sampled(noise))
    assert 0.9 < sum(paid) / (3600 * BYTES_PER_SECOND) <= 1


def test_a_path_that_cannot_be_read_is_explained(memory, tmp_path):
    with pytest.raises(waylog.WaylogError, match="Cannot read"):
        memory.ingest(tmp_path / f"{'a' * 300}.yaml")
    with pytest.raises(waylog.WaylogError, match="Cannot read"):
        FloorPlans(memory).set(tmp_path / ("a" * 300), None, None, None)
