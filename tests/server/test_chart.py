import io

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from tests.support import frame, labels, pose
from waylog.api.viewer import ViewerBackend
from waylog.cli import main
from waylog.queries.map_chart import MAX_CELLS_PER_SIDE, MAX_PATH_POINTS, OBJECT_DTYPE, MapBounds, MapChart


def test_any_part_of_a_large_map_is_few_marks_that_count_every_object():
    chance, objects = np.random.default_rng(0), np.zeros(100_000, OBJECT_DTYPE)
    objects["point"] = points = chance.uniform(-400, 400, (100_000, 2))
    poses = np.column_stack([points, np.zeros(100_000), np.arange(100_000)])
    chart = MapChart(objects, {"robot": poses}, [], gap=5)
    for side in (2000, 300, 20):
        sheet = chart.drawing(MapBounds(-7, -7, side - 7, side - 7))
        assert sum(mark.count for mark in sheet.marks) == ((points >= -7) & (points <= side - 7)).all(1).sum()
        assert len(sheet.marks) <= (MAX_CELLS_PER_SIDE + 1) ** 2
        assert 0 < sum(map(len, sheet.tracks[0].lines)) <= MAX_PATH_POINTS
    assert np.mean([mark.count == 1 for mark in sheet.marks]) > 0.9


def test_a_path_breaks_where_its_poses_have_a_gap(memory):
    memory.append(*(pose(time, time, 0) for time in (0, 1, 2, 20, 21)))
    [track] = ViewerBackend(memory).chart(None, cached=False).drawing().tracks
    assert track.lines == [[[0, 0], [1, 0], [2, 0]], [[20, 0], [21, 0]]]


def test_the_past_is_drawn_as_queries_give_it(memory):
    def cup(x):
        return {"text": "cup", "position": [x, 1, 0]}

    memory.append(*frame(10, 0, 0, cup(1), "sofa"), *frame(20, 1, 0, cup(1.2)), *frame(30, 50, 0, "ladder"))
    memory.mark_missing(memory.find("sofa").objects[0].id)
    memory.append(*frame(40, 1, 0, "sofa"))
    viewing, drawn = ViewerBackend(memory), []
    for time in (5, 10, 15, 20, 30, 35, 40):
        chart = viewing.chart(str(time), cached=False)
        drawn.append({(row["id"], row["status"], *row["point"]) for row in chart.objects})
        assert drawn[-1] == {(o.id, o.status, *o.position[:2]) for o in memory.at(time).objects()}
        assert all(rows[-1, 3] <= time for rows in chart.poses.values())
    assert len(set(map(frozenset, drawn))) == 5


def test_panning_does_not_read_the_memory_again(memory):
    viewing = ViewerBackend(memory)
    assert viewing.chart(None, cached=True).extent is None
    memory.append(*frame(1, 0, 0, "cup"))
    assert [len(viewing.chart(None, cached=cached).objects) for cached in (True, False, True)] == [0, 1, 1]


@pytest.mark.slow
def test_plot_saves_the_map_and_says_why_when_it_cannot(memory, local, tmp_path):
    def plot(path):
        return CliRunner().invoke(main, ["--home", str(local.home), "plot", str(path)]).output

    assert "no poses or objects" in plot(tmp_path / "map.png")
    memory.append(pose(0), pose(1, 5, 3), labels(1, r"$\frac$ <b>"))
    memory.name_place("hall", centre=(0, 0), radius=2)
    for name in ("map.png", "map.svg"):
        assert "Wrote 1 object" in plot(tmp_path / name)
    assert np.asarray(Image.open(io.BytesIO((tmp_path / "map.png").read_bytes()))).std() > 0
    assert r"$\frac$ &lt;b&gt;" in (tmp_path / "map.svg").read_text()
    assert "ends in one of" in plot(tmp_path / "map.txt")
    assert "Cannot write" in plot(tmp_path / "nowhere" / "map.png")
    assert "own files" in plot(local.home / "projections" / "map.png")
