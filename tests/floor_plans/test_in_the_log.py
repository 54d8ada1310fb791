import json
import zlib

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from tests.floor_plans.plans import CELLS, cells, floor_plan, map_file, plans
from tests.support import pose, reasons, task, values
from waylog import InvalidInputError, Memory
from waylog.cli import main


def test_a_floor_has_one_plan_and_a_robot_never_replaces_a_persons(memory):
    memory.append(
        floor_plan([[1]], from_robot=True), floor_plan([[2]], floor=3), floor_plan([[3]], floor=0.2)
    )
    memory.append(floor_plan([[4]], from_robot=True))
    assert [(plan.floor, cells(memory, plan.floor)) for plan in plans(memory)] == [(0.2, [[3]]), (3, [[2]])]
    memory.append(*({"type": "floor_plan", "time": time} for time in (1, 2)))
    assert [plan.floor for plan in plans(memory)] == [3]
    assert reasons(memory) == ["there is no plan of the floor at z = 0 to forget"]
    assert [bool(change["after"]) for change in values(memory, "mutations")] == [True, True, True, False]


@pytest.mark.parametrize(
    "packed",
    [b"junk", zlib.compress(bytes(5)), zlib.compress(bytes(10**7)), zlib.compress(bytes(6))[:-2]],
    ids=len,
)
def test_cells_that_do_not_fill_their_grid_are_refused(memory, packed):
    event = floor_plan()
    event["grid"]["cells"] = packed
    with pytest.raises(InvalidInputError, match="cells"):
        memory.append(event)


@pytest.mark.slow
def test_the_largest_plan_survives_rebuild_export_and_replay_but_not_a_purge(place, tmp_path):
    memory, noise = place.memory(), np.random.default_rng(0).integers(0, 100, (1080, 1080), np.uint8)
    empty = memory.status().digest
    memory.ingest(map_file(tmp_path, pixels=noise, mode="raw"))
    digest, expected = memory.status().digest, noise[::-1].tolist()
    assert digest != empty
    assert len(json.dumps(values(memory, "mutations"))) < 500
    memory.rebuild()
    memory.export(tmp_path / "export.jsonl")
    place.memory(scope="imported").ingest(tmp_path / "export.jsonl")
    memory.replay("replayed")
    for copy in (memory, place.memory(scope="imported"), place.memory(scope="replayed")):
        assert (copy.status().digest, cells(copy)) == (digest, expected)
    memory.purge()
    assert plans(memory) == []


def test_a_backup_has_the_plan_and_a_live_task_does_not_keep_it_out(memory, tmp_path):
    memory.append(pose(1), task("on cup tray"))
    memory.ingest(map_file(tmp_path))
    memory.backup(tmp_path / "copy")
    with Memory(tmp_path / "copy") as copy:
        assert cells(copy) == CELLS


@pytest.mark.slow
def test_the_command_sets_lists_plots_and_forgets(local, tmp_path):
    def said(*arguments):
        words = ["--home", local.home, *arguments]
        return CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False).output

    def floors(*arguments):
        return [plan["floor"] for plan in json.loads(said("floor-plan", *arguments, "--json"))["floor_plans"]]

    path = map_file(tmp_path, "<b>=1+$x$\x1b.yaml", origin=[0, 0, np.pi / 2])
    assert "<b>=1+$x$\\x1b.yaml  1.5 by 1 m" in said("floor-plan", path)
    said("plot", tmp_path / "plot.png")
    picture = np.asarray(Image.open(tmp_path / "plot.png").convert("RGB"))
    rows, columns = np.nonzero((picture == (160, 171, 184)).all(2))
    # Turned left, its western wall lies along the bottom.
    assert np.median(rows) > 0.6 * len(picture)
    assert np.ptp(np.percentile(columns, [1, 99])) > 1.8 * np.ptp(np.percentile(rows, [1, 99]))

    assert floors(path, "--floor", -3) == [-3, 0]
    assert "--floor must say which" in said("floor-plan", "--forget")
    assert "neither a bag nor a ROS map's .yaml file" in said("floor-plan", tmp_path / "map.pgm")
    assert floors("--forget", "--floor", 0) == [-3]
    assert said("floor-plan", "--forget").startswith("No floor plans.")
