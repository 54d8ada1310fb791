"""Folders of images, photos that EXIF turns, and what `inspect` says of them."""

import json
import shutil

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

import waylog
from tests.cameras.conftest import decoded
from tests.cameras.test_bags import of_type, read
from tools import bags
from waylog import FrameCounts, InvalidInputError
from waylog.cli import main
from waylog.connectors.files.written_times import time_in_name
from waylog.perception.transform import BASE_TO_OPTICAL

START = 1772375400
"""2026-03-01T14:30:00Z"""
LENS = (140, 140, 80, 60)
TURNS = {3: 2, 6: 1, 8: 3}
"""The quarter turns to the left that give the stored pixels, by EXIF orientation."""


def camera_at(second):
    return bags.MAP_ODOM @ bags.odom_base(second) @ bags.MOUNT @ BASE_TO_OPTICAL


def view(second):
    is_ball, depth = bags.render(camera_at(second), 160, 120, LENS[0])
    return np.where(is_ball[..., None], (220, 20, 20), (200, 200, 190)).astype(np.uint8), depth


def save(path, pixels, tags=()):
    path.parent.mkdir(parents=True, exist_ok=True)
    exif = Image.Exif()
    exif.update(tags)
    Image.fromarray(np.ascontiguousarray(pixels)).save(path, **({"exif": exif} if tags else {}))


def write_folder(folder, colour="rgb/{time}.png", depth="depth/{late}.png", scale=1000):
    """Three views of the ball, with a trajectory. Returns each one's time and the names of its files."""
    rows = []
    for n in range(3):
        names = [each.format(n=n, time=START + n, late=START + n + 0.02) for each in (colour, depth)]
        pixels, metres = view(n)
        save(folder / names[0], pixels)
        save(folder / names[1], (metres * scale).astype(np.uint16))
        rows.append((START + n, *names))
    poses = (" ".join(map(str, [START + n, *camera_at(n).placement])) for n in range(3))
    (folder / "groundtruth.txt").write_text("\n".join(poses))
    return rows


def doubts(path, **options):
    return {choice.option for choice in waylog.inspect(path, **options).choices if choice.doubtful}


def assert_finds_the_ball(memory):
    [ball] = memory.objects()
    assert ball.position_source == "measured"
    assert ball.position == pytest.approx(bags.BALL, abs=bags.RADIUS + 0.02)


@pytest.mark.parametrize("lists", ["two", "associations", "depth first"])
@pytest.mark.slow
def test_tums_lists_give_posed_frames_wherever_the_folder_lies(memory, finder, tmp_path, lists):
    rows = write_folder(folder := tmp_path / "run", "a/{n}.png", "depth/{n}.png", 5000)
    forms = {
        "two": {"rgb.txt": "{0} {1}\n", "depth.txt": "{0}.01 {2}\r\n"},
        "associations": {"associations.txt": "{0} {1} {0} {2}\n"},
        "depth first": {"associate.txt": "{0},{2},{0},{1}\n\n"},
    }
    for name, form in forms[lists].items():
        (folder / name).write_text("# timestamp filename\n" + "".join(form.format(*row) for row in rows))
    assert memory.ingest(folder, every=0, intrinsics=LENS).frames == FrameCounts(total=3, complete=3)
    assert_finds_the_ball(memory)
    moved = shutil.move(folder, tmp_path / "moved")
    assert not any(memory.ingest(moved, every=0, intrinsics=LENS).appended.values())


@pytest.mark.parametrize(
    "names",
    [
        ("rgb/{time}.png", "depth/{late}.png"),
        ("cam0/data/{time}000000000.jpg", "depth0/data/{time}010000000.png"),
        ("frame-{n:06}.color.jpg", "frame-{n:06}.depth.png"),
        ("rgb/20260301_120000_{n:06}.png", "depth/20260301_120000_{n:06}.png"),
        ("bright_{n}.jpg", "bright_{n}_depth.png"),
        ("results/frame{n}.jpg", "results/depth{n}.png"),
    ],
)
def test_images_find_their_depth_and_pose_by_time_or_by_number(tmp_path, names):
    write_folder(tmp_path, *names)
    save(tmp_path / "masks" / "0.png", view(0)[0])
    frames = of_type(read(tmp_path, every=0, intrinsics=LENS), "frame")
    for n, frame in enumerate(frames):
        assert (frame.time, frame.camera_pose) == (START + n, pytest.approx(camera_at(n).placement, abs=1e-6))
        assert (decoded(frame.depth) == (view(n)[1] * 1000).astype(np.uint16)).all()
    assert len(frames) == 3
    assert doubts(tmp_path, intrinsics=LENS, depth_scale=1000) == set()


@pytest.mark.parametrize(
    "name",
    [
        *("1772375400.25", "1772375400250", "cam1_1772375400250000", "1772375400250000000"),
        *(
            "1772375400_250000000",
            "000012_1772375400.250",
            "IMG_20260301_143000_250",
            "PXL_20260301_143000250",
        ),
        *(
            "2026-03-01T15-30-00.25+0100",
            "2026-03-01 at 2.30.00.25 PM",
            "20260301143000250",
            "1772375400250ms",
        ),
    ],
)
def test_a_name_gives_its_time_in_any_usual_spelling(name):
    assert time_in_name(name).seconds == START + 0.25


@pytest.mark.parametrize("name", ["000123", "IMG_4021", "0000000012", "20261341_143000"])
def test_a_serial_number_is_no_time(name):
    assert time_in_name(name) is None


@pytest.mark.parametrize(("zone", "shift"), [("+01:00", -3600), ("", 0)])
def test_exif_orders_photos_and_a_missing_zone_is_doubted(tmp_path, zone, shift):
    for name, second in ("a.jpg", 7), ("b.jpg", 3):
        details = {0x9003: f"2026:03:01 14:30:0{second}", 0x9291: "50", 0x9011: zone}
        save(tmp_path / name, view(0)[0], {0x8769: details})
    assert [frame.time - START - shift for frame in read(tmp_path)] == [3.5, 7.5]
    assert ("--start" in doubts(tmp_path)) == (not zone)
    assert [frame.time for frame in read(tmp_path, start=10)] == [10, 14]


def test_what_is_missing_or_implausible_names_its_option(tmp_path):
    write_folder(tmp_path)
    assert doubts(tmp_path) == {"--intrinsics"}
    assert doubts(tmp_path, intrinsics=(500, 500, 320, 240), depth="none") == {"--intrinsics"}
    assert doubts(tmp_path, intrinsics=LENS) == doubts(tmp_path, intrinsics=LENS, depth_scale=1)
    assert doubts(tmp_path, intrinsics=LENS) == {"--depth-scale"}
    (tmp_path / "other.txt").write_text(" ".join(map(str, [5, *camera_at(0).placement])))
    assert doubts(tmp_path, intrinsics=LENS, depth="none", trajectory=tmp_path / "other.txt") == {"--start"}
    with pytest.raises(InvalidInputError, match="There are: depth, rgb"):
        waylog.inspect(tmp_path, cameras="left")
    with pytest.raises(InvalidInputError, match="are for a folder of images"):
        waylog.inspect(tmp_path / "other.txt", intrinsics=LENS)


@pytest.mark.parametrize(
    ("orientation", "is_upright"), [(6, True), (8, True), (3, False), (6, False), (8, False)]
)
@pytest.mark.slow
def test_a_turned_photo_is_set_upright_with_its_geometry(memory, finder, tmp_path, orientation, is_upright):
    """The intrinsics, pose and depth are of the upright picture, or else of the pixels as stored."""
    pixels, metres = view(0)
    stored = np.rot90(pixels, TURNS[orientation]) if is_upright else pixels
    save(tmp_path / "photo.jpg", stored, {0x0112: orientation})
    save(tmp_path / "depth.png", (metres * 1000).astype(np.uint16))
    fields = {"image": "photo.jpg", "depth": "depth.png", "camera_pose": camera_at(0).placement}
    (path := tmp_path / "f.jsonl").write_text(
        json.dumps({"type": "frame", "time": 1, "intrinsics": LENS, **fields})
    )
    [frame] = read(path)
    assert abs(decoded(frame.image) - np.rot90(stored, -TURNS[orientation]).astype(int)).mean() < 2
    memory.ingest(path)
    assert_finds_the_ball(memory)


@pytest.mark.slow
def test_inspect_writes_nothing_and_ends_as_ingest_does(finder, local, tmp_path, monkeypatch):
    rows = write_folder(folder := tmp_path / "run")
    (folder / rows[1][2]).unlink()
    monkeypatch.chdir(tmp_path)
    before = set(tmp_path.rglob("*"))
    words = ["run", "--every", "0", "--intrinsics", "140,140,80,60", "--home", "new"]
    text = CliRunner().invoke(main, ["inspect", *words]).stdout
    found = json.loads(CliRunner().invoke(main, ["inspect", *words, "--json"]).stdout)
    assert set(tmp_path.rglob("*")) == before
    assert (found["frames"]["without_depth"], found["events"]["frames"]) == (1, 3)
    summary = "3 frames: 3 with a camera pose, 2 with depth.\n1 lacked depth"
    assert summary in text
    assert "--depth-scale" in text
    assert summary in CliRunner().invoke(main, ["ingest", *words]).stdout


def frame_event(folder, image="photo.jpg", **fields):
    (path := folder / "f.jsonl").write_text(
        json.dumps({"type": "frame", "time": 1, "image": image, **fields})
    )
    return path


@pytest.mark.parametrize("orientation", [2, 3, 6, 8])
@pytest.mark.parametrize("lens", [{}, {"intrinsics": LENS}])
def test_a_frame_with_boxes_in_its_stored_pixels_is_kept_as_it_is(tmp_path, orientation, lens):
    save(tmp_path / "photo.jpg", view(0)[0], {0x0112: orientation})
    [frame] = read(frame_event(tmp_path, detections=[{"text": "ball", "box": [5, 10, 30, 40]}], **lens))
    assert frame.image == (tmp_path / "photo.jpg").read_bytes()
    assert frame.detections[0].box == [5, 10, 30, 40]


def test_boxes_that_fit_only_the_upright_picture_turn_it(tmp_path):
    save(tmp_path / "photo.jpg", view(0)[0], {0x0112: 6})
    [frame] = read(frame_event(tmp_path, detections=[{"text": "ball", "box": [5, 10, 30, 150]}]))
    assert (decoded(frame.image).shape[:2], frame.detections[0].box) == ((160, 120), [5, 10, 30, 150])


def test_a_tiff_is_turned_once(tmp_path):
    save(tmp_path / "a.tif", np.rot90(pixels := view(0)[0]), {0x0112: 6})
    [frame] = read(frame_event(tmp_path, "a.tif", intrinsics=LENS))
    assert frame.intrinsics == list(LENS)
    assert abs(decoded(frame.image) - pixels.astype(int)).mean() < 2


def test_a_folders_lens_and_depth_are_those_of_an_upside_down_photo_set_upright(tmp_path):
    pixels, metres = view(0)
    save(tmp_path / "rgb/0.jpg", np.rot90(pixels, 2), {0x0112: 3})
    save(tmp_path / "depth/0.png", depth := (metres * 1000).astype(np.uint16))
    [frame] = read(tmp_path, intrinsics=LENS)
    assert (frame.intrinsics, (decoded(frame.depth) == depth).all()) == (list(LENS), True)
    assert abs(decoded(frame.image) - pixels.astype(int)).mean() < 2


def test_a_lens_and_depth_that_lie_sideways_are_doubted_unless_exif_turns_the_photo(tmp_path):
    save(tmp_path / "depth/0.png", np.full((40, 80), 900, np.uint16))
    for tags, expected in ({}, {"--intrinsics", "--depth"}), ({0x0112: 6}, set()):
        save(tmp_path / "rgb/0.jpg", np.zeros((80, 40, 3), np.uint8), tags)
        assert doubts(tmp_path, intrinsics=(70, 70, 40, 20), depth_scale=1000, start=0) == expected


def test_series_with_the_same_numbers_keep_their_own_depth(tmp_path):
    for name in "hall_1", "kitchen_1", "porch_1":
        save(tmp_path / f"rgb/{name}.png", np.zeros((2, 2, 3), np.uint8))
    for name, depth in ("hall_1", 1000), ("kitchen_1", 2000):
        save(tmp_path / f"depth/{name}_depth.png", np.full((2, 2), depth, np.uint16))
    frames = read(tmp_path, every=0, intrinsics=(2, 2, 1, 1))
    assert [frame.depth and decoded(frame.depth)[0, 0] for frame in frames] == [1000, 2000, None]


def test_a_listed_file_outside_the_folder_is_named(tmp_path):
    save(tmp_path / "run2/a.png", np.zeros((2, 2, 3), np.uint8))
    (folder := tmp_path / "run").mkdir()
    (folder / "rgb.txt").write_text("1 ../run2/a.png")
    doubted = [choice.what for choice in waylog.inspect(folder).choices if choice.doubtful]
    assert str(tmp_path / "run2/a.png") in doubted


def test_files_that_do_not_fit_the_images_are_left_out_with_a_doubt(tmp_path):
    write_folder(tmp_path, "rgb/{n}.png")
    (tmp_path / "groundtruth.txt").rename(tmp_path / "trajectory.txt")
    (tmp_path / "times.txt").write_text("1\n2\n")
    for n in range(3):
        np.savetxt(tmp_path / f"frame-{n}.pose.txt", np.eye(4))
    found = waylog.inspect(tmp_path, every=0)
    left_out = [choice.what for choice in found.choices if choice.doubtful and not choice.used]
    assert (left_out, found.frames.without_pose) == (["frame-0.pose.txt", "times.txt"], 0)


def test_photos_without_times_are_all_kept_and_a_file_of_dates_needs_a_zone(tmp_path):
    for n in range(4):
        save(tmp_path / f"IMG-20260301-WA000{n}.jpg", np.zeros((2, 2, 3), np.uint8))
    assert [waylog.inspect(tmp_path, **options).frames.total for options in ({}, {"every": 3})] == [4, 2]
    for zone in "", "Z":
        (tmp_path / "times.txt").write_text("".join(f"2026-03-01 14:30:0{n}{zone}\n" for n in range(4)))
        assert ("--start" in doubts(tmp_path)) == (not zone)


def test_inspect_lists_a_readers_warning_under_its_heading(tmp_path):
    (path := tmp_path / "f.jsonl").write_text('{"type": "pose", "time": 1, "x": 0, "y": 0}')
    result = CliRunner().invoke(main, ["inspect", str(path), "--pose", "0,0,0"])
    assert "To check:\n  File: f.jsonl has poses of its own" in result.stdout
    assert not result.stderr
    assert "robot: 1 pose," in result.output
