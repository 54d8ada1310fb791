import io
import math
import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from tests.support import frame, labels, pose
from waylog import WaylogError
from waylog.api.viewer import ViewerBackend, read_map_chart
from waylog.cli import main
from waylog.projections.map import graph, trajectories
from waylog.projections.store.tables import Table
from waylog.queries import chart_objects, map_chart
from waylog.queries.chart_objects import OBJECT_DTYPE, ChartObjects
from waylog.queries.chart_trails import Trail
from waylog.queries.map_chart import MAX_CELLS_PER_SIDE, MAX_PATH_POINTS, MapBounds, MapChart


@pytest.fixture
def small_parts(monkeypatch):
    """A small map then has many parts, and more poses than a chart holds."""
    for module in (graph, chart_objects):
        monkeypatch.setattr(module, "NODES_A_PART", 2)
    monkeypatch.setattr(trajectories, "SECONDS_A_PART", 20)
    monkeypatch.setattr(map_chart, "MAX_POSES", 20)
    monkeypatch.setattr(map_chart, "MIN_TRAIL_POSES", 5)


def drawn(backend, at=None, floor=None):
    return backend.chart(at and str(at), cached=False).on_floor(floor).drawing()


def contents(chart):
    objects = [
        (chart.objects.names[n], chart.objects.rows[n][["x", "y", "rank"]].item()) for n in chart.shown
    ]
    trails = {robot: trail.rows.tolist() for robot, trail in chart.trails.items()}
    return objects, trails, chart.drawing()


def change_something(dice, memory, time):
    def see():
        x, y, kind = 6 * dice.randrange(4), 6 * dice.randrange(2), dice.choice(["cup", "sofa", "lamp"])
        seen = {"text": kind, "position": [dice.gauss(x, 0.1), y + 1, 0], "size": 0.5}
        when, robot = dice.choice([time] * 3 + [dice.randrange(90, time)]), dice.choice("ab")
        poses = (pose(when + step, x + step, y, robot=robot) for step in range(3))
        memory.append(*poses, labels(when, seen, robot=robot))

    def correct():
        start = dice.randrange(90, time)
        memory.correct([{"time": start + step, "x": step, "y": 3} for step in range(12)], robot="a")

    def any_id():
        return dice.choice([each.id for each in memory.objects(all=True)] or ["none"])

    changes = [
        *[see] * 10,
        *[correct] * 2,
        lambda: memory.merge(any_id(), any_id()),
        lambda: memory.split(id := any_id(), [memory.history(id).sightings[-1].id]),
        lambda: memory.mark_missing(any_id()),
        lambda: memory.retract(any_id()),
        lambda: memory.relabel(any_id(), "vase"),
        memory.undo,
        lambda: memory.ignore("cup", forget="cup" in memory.ignore()),
        lambda: memory.synonyms("cup", "lamp"),
        lambda: memory.bind("thing", dice.choice([any_id(), None])),
        lambda: memory.settings({"pose.gap": dice.choice([2, 30])}),
        lambda: memory.name_place("hall", centre=(time, 0), radius=2),
    ]
    with suppress(WaylogError):
        dice.choice(changes)()


def test_any_part_of_a_large_map_is_few_marks_that_count_every_object():
    chance, rows = np.random.default_rng(0), np.zeros(100_000, OBJECT_DTYPE)
    points = chance.uniform(-400, 400, (100_000, 2))
    rows["x"], rows["y"], rows["shown"] = *points.T, True
    poses = np.column_stack([points, np.zeros(100_000), np.arange(100_000), np.zeros(100_000)])
    chart = MapChart(ChartObjects(rows, [("", "", "present", None)] * len(rows)), {"robot": Trail(poses)})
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
    viewing, maps = ViewerBackend(memory), set()
    for time in (5, 10, 15, 20, 30, 35, 40):
        chart = viewing.chart(str(time), cached=False)
        marks = frozenset((id, status, x, y) for (id, _, status, _), (x, y, _) in contents(chart)[0])
        assert marks == {(o.id, o.status, *o.position[:2]) for o in memory.at(time).objects()}
        assert chart.drawing() == read_map_chart(memory.at(time)).drawing()
        maps.add(marks)
    assert len(maps) == 5


def test_the_past_is_read_only_where_it_is_in_view(memory):
    for time in (10, 30):
        memory.append(*(event for n in range(3) for event in frame(time + n, 100 * n, 0, "cup")))
    memory.append(*frame(40, 300, 0, "cup"), *frame(41, 300, 0, "cup"))
    first, *_, last = sorted(memory.objects(), key=lambda each: each.position)
    memory.merge(last.id, first.id)
    backend, box = ViewerBackend(memory), MapBounds(-5, -5, 5, 5)
    assert backend.chart(None, cached=False).drawing(box).marks == []
    chart = backend.chart("20", box, cached=False)
    assert ([mark.id for mark in chart.drawing(box).marks], len(chart.objects.pending)) == ([first.id], 2)
    assert drawn(backend, at=20) == read_map_chart(memory.at(20)).drawing()


def test_a_mark_is_named_for_what_is_present_and_most_often_seen(memory):
    memory.append(*frame(1, 0, 0, "cup", "sofa", "lamp"), labels(1, "sofa", "lamp"), labels(1, "lamp"))
    memory.mark_missing(memory.find("lamp").objects[0].id)
    assert [(mark.label, mark.count) for mark in drawn(ViewerBackend(memory)).marks] == [("sofa", 3)]


def test_a_floor_has_its_own_objects_paths_and_places(memory):
    table = {"text": "table", "position": [1, 0, 3.5], "extent": [2, 1, 0.7]}
    memory.append(*frame(1, 0, 0, "cup"), pose(2, 1, 0), *frame(30, 0, 0, table, z=3), pose(31, 0, 1, z=3))
    memory.name_place("bedroom", centre=(0, 0, 3), radius=3)
    lower, upper = (drawn(ViewerBackend(memory), floor=floor) for floor in (0, 3))
    assert [(mark.label, mark.extent) for mark in lower.marks + upper.marks] == [
        ("cup", None),
        ("table", (2, 1)),
    ]
    assert [sheet.tracks[0].lines for sheet in (lower, upper)] == [[[[0, 0], [1, 0]]], [[[0, 0], [0, 1]]]]
    assert [len(sheet.places) for sheet in (lower, upper)] == [0, 1]


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(2))
def test_a_chart_that_follows_changes_equals_one_read_afresh(local, small_parts, seed):
    dice, memory, other = random.Random(seed), local.memory(), local.memory(scope="other")
    backend = ViewerBackend(memory)
    upkeep = {
        300: memory.rebuild,
        400: lambda: memory.retention(mutations=0, sightings=0, apply=True),
        500: memory.purge,
    }
    for time in range(100, 700, 10):
        upkeep.get(time, lambda: None)()
        for _ in range(8 if time == 500 else 1):  # As many changes after a purge may give the same counts.
            change_something(dice, dice.choice([memory] * 5 + [other]), time)
        for at in (None, str(time // 100 * 100 - 20 * (time % 100 < 50))):
            fresh = ViewerBackend(memory).chart(at, cached=False)
            box = MapBounds(left := dice.uniform(-3, 18), -1, left + 5, 3)
            assert backend.chart(at, box, cached=False).drawing(box).marks == fresh.drawing(box).marks
            assert contents(backend.chart(at, cached=False)) == contents(fresh)
        assert backend.summary().objects == memory.status().objects
        assert contents(fresh)[0] == contents(read_map_chart(memory.at(at)))[0]


@pytest.mark.slow
def test_a_purge_is_followed_though_as_much_is_seen_again(memory):
    backend = ViewerBackend(memory)
    for x, label in enumerate(("cup", "sofa")):
        memory.append(*frame(1, x, 0, label))
        for sheet in (drawn(backend), drawn(backend, at=2)):
            assert ([mark.label for mark in sheet.marks], sheet.tracks[0].pose[0]) == ([label], x)
        memory.purge()


@pytest.mark.slow
def test_requests_on_several_threads_see_all_that_was_folded_before_them(memory, small_parts):
    backend = ViewerBackend(memory)

    def add_and_draw(number):
        memory.append(*frame(1 + number, 100 * number, 0, "cup"))
        return any(mark.x == 100 * number for mark in drawn(backend, at=100 * (number % 2) or None).marks)

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(add_and_draw, range(24)))
    assert drawn(backend) == drawn(ViewerBackend(memory))


@pytest.mark.slow
def test_a_change_reads_its_own_part_and_a_chart_only_the_last_poses(memory, small_parts, monkeypatch):
    memory.append(*(event for time in range(1, 61) for event in frame(time, 10 * time, 0, "cup")))
    backend, scan, read = ViewerBackend(memory), Table.scan, []

    def counted_scan(*arguments, **options):
        return (read.append(type(row).__name__) or row for row in scan(*arguments, **options))

    def reads():
        read.clear()
        with monkeypatch.context() as patch:
            patch.setattr(Table, "scan", counted_scan)
            backend.chart(None, cached=False)
        return read.count("ObjectNode"), read.count("Pose")

    nodes, poses = reads()
    assert (nodes, math.isclose(poses, 20, abs_tol=2)) == (60, True)
    memory.append(*frame(61, 0, 50, "sofa"))
    memory.status()
    nodes, poses = reads()
    assert (nodes, poses < 4) == (1, True)
    assert backend.chart("30", cached=False).trails["robot"].rows[:, 3].tolist() == [*range(11, 31)]


def test_panning_does_not_read_the_memory_again(memory):
    viewing = ViewerBackend(memory)
    assert viewing.chart(None, cached=True).extent is None
    memory.append(*frame(1, 0, 0, "cup"))
    assert [len(viewing.chart(None, cached=cached).shown) for cached in (True, False, True)] == [0, 1, 1]


@pytest.mark.slow
def test_plot_saves_the_map_and_says_why_when_it_cannot(memory, local, tmp_path, recwarn):
    def plot(path):
        return CliRunner().invoke(main, ["--home", str(local.home), "plot", str(path)]).output

    assert "no poses or objects" in plot(tmp_path / "map.png")
    memory.append(pose(0), pose(1, 5, 3), labels(1, r"$\frac$ <b>"))
    memory.name_place("hall", centre=(0, 0), radius=2)
    for name in ("map.png", "map.svg"):
        assert "Wrote 1 object" in plot(tmp_path / name)
    assert np.asarray(Image.open(io.BytesIO((tmp_path / "map.png").read_bytes()))).std() > 0
    assert r"$\frac$ &lt;b&gt;" in (tmp_path / "map.svg").read_text()
    memory.name_place("厨房", centre=(0, 0), radius=1)
    assert plot(tmp_path / "map.svg").count("The font lacks some characters") == 1
    assert not [warning for warning in recwarn if "Glyph" in str(warning.message)]
    assert "ends in one of" in plot(tmp_path / "map.txt")
    assert "Cannot write" in plot(tmp_path / "nowhere" / "map.png")
    assert "own files" in plot(local.home / "projections" / "map.png")
