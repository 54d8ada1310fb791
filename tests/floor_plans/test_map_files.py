import math
import os

import numpy as np
import pytest

import waylog
from tests.floor_plans.plans import CELLS, PIXELS, cells, map_file, plans
from waylog import InvalidInputError, NotFoundError
from waylog.connectors.files.map_file import read_map_file
from waylog.connectors.grids import pack_grid
from waylog.schemas.floor_plans import MAX_GRID_BYTES

GREYS = [[0, 50, 128, 205, 255]]
BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(200))


def test_a_map_file_is_the_right_way_up_and_can_be_set_again(memory, tmp_path):
    first, second = map_file(tmp_path), map_file(tmp_path, "b.yml", [[0]], "b.png")
    assert memory.ingest(first).appended == {"commands": 1}
    assert memory.ingest(first).appended == {"commands": 0}
    memory.ingest(second)
    assert cells(memory) == [[100]]
    memory.ingest(first)
    assert cells(memory) == CELLS
    assert plans(memory)[0].corners == [(1, 2), (2.5, 2), (2.5, 3), (1, 3)]
    assert waylog.inspect(first).choices[0].sentence == "Floor plan: map.yaml, of 3 by 2 cells of 0.5 m."


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({}, [100, 100, -1, -1, 0]),
        ({"free_thresh": 0.25}, [100, 100, -1, -1, 0]),
        ({"free_thresh": 0.6, "occupied_thresh": 0.9}, [100, -1, 0, -1, 0]),
        ({"negate": "true"}, [0, -1, -1, 100, 100]),
        ({"mode": "Scale", "free_thresh": 0.25, "occupied_thresh": 0.75}, [100, 100, 50, 0, 0]),
        ({"mode": "raw"}, [0, 50]),
        ({"negate": None, "free_thresh": None, "occupied_thresh": None}, [100, 100, -1, -1, 0]),
        ({"pixels": np.array(GREYS, np.uint16) * 257}, [100, 100, -1, -1, 0]),
        ({"pixels": [[(0, 0, 90, 255), (0, 0, 0, 0), (255,) * 4]], "picture": "a.png"}, [100, -1, 0]),
    ],
)
def test_pixels_become_occupancies_as_in_map_server(memory, tmp_path, keys, expected):
    memory.ingest(map_file(tmp_path, **{"pixels": GREYS, **keys}))
    assert cells(memory) == [expected]


def test_unknown_margins_go_and_the_rest_stays_where_it_was(memory, tmp_path):
    pixels = np.pad(PIXELS, [(1, 2), (4, 1)], constant_values=205).astype(np.uint8)
    memory.ingest(map_file(tmp_path, pixels=pixels, origin=[1, 2, math.pi / 2]), origin=(10, 0, math.pi / 2))
    assert cells(memory) == CELLS
    assert plans(memory)[0].origin == pytest.approx([6, 0, math.pi], abs=1e-5)


@pytest.mark.parametrize("yaw", ["nan", "-nan", ".NaN"])
def test_the_yaw_that_map_saver_writes_for_a_zero_quaternion_is_no_rotation(tmp_path, yaw):
    [plan] = read_map_file(map_file(tmp_path, origin=f"[1.000000, 2.000000, {yaw}]")).events
    assert list(plan.grid.origin) == [1, 2, 0]


def test_a_yaw_that_looks_like_degrees_is_warned_of(memory, tmp_path, caplog):
    memory.ingest(map_file(tmp_path, origin=[0, 0, 6.2832]))
    assert "degrees" not in caplog.text
    memory.ingest(map_file(tmp_path, origin=[0, 0, -90]))
    assert "If it is in degrees, write -1.5708." in caplog.text


def test_a_maps_image_given_by_itself_leads_to_its_yaml_file(tmp_path):
    def doubts():
        return " ".join(choice.sentence for choice in waylog.inspect(tmp_path / "map.pgm").choices)

    path = map_file(tmp_path)
    assert "give map.yaml for a floor plan" in doubts()
    path.unlink()
    assert "floor plan" not in doubts()


def test_an_image_is_found_by_any_path_or_beside_its_file(tmp_path):
    (tmp_path / "maps").mkdir()
    [expected] = read_map_file(map_file(tmp_path)).events
    for folder, image in (
        ("maps", "../map.pgm"),
        ("maps", tmp_path / "map.pgm"),
        (".", tmp_path / "on the robot" / "map.pgm"),
        (".", r"C:\maps\map.pgm"),
    ):
        (path := tmp_path / folder / "map.yaml").write_text(
            f"image:\t{image}\nresolution: 5e-1\norigin: [1,2,0]"
        )
        assert list(read_map_file(path).events) == [expected]


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"resolution": None}, "it has no resolution"),
        ({"resolution": ".nan"}, "its resolution has '.nan' where a number"),
        ({"resolution": "0,05"}, "its resolution has '0,05' where a number"),
        ({"resolution": -1}, "its resolution is -1"),
        ({"resolution": "0,050000", "origin": "[1,0, 2,0, 0,0]"}, "its resolution has '0,050000'"),
        ({"origin": "[0, nan, 0]"}, "its origin has 'nan' where a number"),
        ({"origin": "[1e30, 0, 0]"}, "is no place in a map"),
        ({"origin": [0, 0]}, r"must be \[x, y, yaw\]"),
        ({"negate": 2}, "must be 0 or 1"),
        ({"mode": "colour"}, "must be one of trinary, scale, raw"),
        ({"free_thresh": 25}, "must be from 0 to 1"),
        ({"image": "lost.pgm"}, "lost.pgm' is missing"),
        ({"image": '"a\\0b"'}, "is missing"),
        ({"image": "map.yaml"}, "is corrupt, or is none of"),
        ({"pixels": [[205]]}, "every cell is unknown"),
    ],
)
def test_a_wrong_value_is_named(tmp_path, keys, words):
    with pytest.raises(InvalidInputError, match=f"Cannot use .*map.yaml as a floor plan: .*{words}"):
        read_map_file(map_file(tmp_path, **keys))


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("map.yaml", b"", "no lines such as"),
        ("map.yaml", b"image: a\n b: [", "line 2 is not YAML"),
        ("map.yaml", b"image: \xe9", "not text in UTF-8"),
        ("map.yaml", b"#" * 20_000, "over the limit of 16,384 bytes"),
        ("map.yaml", b"- " * 2000, "nested too deeply"),
        (
            "map.yaml",
            f"{BOMB}image: *a200\nresolution: 1\norigin: [*a200, 0, 0]".encode(),
            "a list or a mapping",
        ),
        ("map.pgm", b"P5\n30 30\n255\n" + bytes(99), "the image 'map.pgm' is corrupt"),
        ("map.pgm", b"P2\n30 30\n255\n0 0 x", "the image 'map.pgm' is corrupt"),
        ("map.pgm", b"P5\n7000 7000\n255\n", "7000 by 7000, and the limit is 1 to 36,000,000"),
        ("map.pgm", b"P5\n900000 900000\n255\n", "far over the limit"),
    ],
    ids=range(10),
)
def test_a_corrupt_or_huge_file_is_refused(tmp_path, name, content, words):
    path = map_file(tmp_path)
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InvalidInputError, match=words):
        read_map_file(path)


def test_a_pipe_is_no_image_and_a_lost_file_is_not_found(memory, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(InvalidInputError, match="is not a file"):
        memory.ingest(map_file(tmp_path, image="pipe"))
    with pytest.raises(NotFoundError, match=r"lost\.yaml"):
        memory.ingest(tmp_path / "lost.yaml")


def test_a_map_too_large_for_a_record_is_made_coarser_and_keeps_its_walls(memory, tmp_path, caplog):
    pixels = np.full((2, 5000), 254, np.uint8)
    pixels[1, 4001] = 0
    memory.ingest(map_file(tmp_path, pixels=pixels))
    assert (plans(memory)[0].resolution, np.flatnonzero(cells(memory)).tolist()) == (1, [2000])
    assert "a coarser copy" in caplog.text
    noise = pack_grid(np.random.default_rng(0).integers(0, 100, (1200, 1200), np.uint8), 0.05, (0, 0, 0))
    assert (noise.columns, len(noise.cells) <= MAX_GRID_BYTES) == (600, True)
