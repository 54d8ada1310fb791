import hashlib
import math
import shutil
import sqlite3
from contextlib import closing

import pytest

from tests.support import frame, reasons, values
from tools import bags
from tools.bags import BALL, COLOUR, DEPTH, MAP_ODOM, START, Messages, drive, odom_base
from waylog import WaylogError
from waylog.connectors.files.formats import open_recording
from waylog.connectors.files.options import IngestOptions
from waylog.perception.transform import RigidTransform

pytestmark = pytest.mark.slow

BLIND = {"detector": "none", "captioner": "none"}


def read(path, **options):
    with open_recording(path, IngestOptions(**options)) as recording:
        return list(recording.events)


def of_type(events, kind):
    return [event for event in events if event.type == kind]


def contents(folder):
    return {path: hashlib.sha256(path.read_bytes()).digest() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def split(tmp_path_factory):
    """Three MCAP files with no metadata. `/tf_static` is in the first alone."""
    root, messages = tmp_path_factory.mktemp("split"), list(drive())
    (root / "bag #1?").mkdir()
    for part, name in enumerate(("run_8", "run_9", "run_10")):
        own = [each for each in messages if min(2, (each[1] - START) // 2) == part]
        (bags.write(root / name, own) / f"{name}.mcap").rename(root / "bag #1?" / f"{name}.mcap")
    return root / "bag #1?"


@pytest.mark.parametrize(("depth", "source"), [(None, "measured"), ("none", "triangulated")])
def test_a_known_object_is_placed_in_the_map(memory, finder, split, depth, source):
    before = contents(split)
    assert memory.ingest(split, every=1, depth=depth).appended["frames"] == 7
    [ball] = memory.objects()
    assert (ball.position_source, ball.sightings, memory.status().frame) == (source, 7, "map")
    assert math.dist(ball.position, BALL) < 0.1
    assert ball.viewpoint in [[pose["x"], pose["y"], pose["yaw"]] for pose in values(memory, "poses")]
    assert contents(split) == before


@pytest.mark.parametrize(
    ("kind", "compression"),
    [
        ("ros1", None),
        ("ros1", "LZ4"),
        ("sqlite3", None),
        ("sqlite3", "MESSAGE"),
        ("sqlite3", "FILE"),
        ("mcap", "STORAGE"),
        ("mcap", "FILE"),
    ],
)
def test_every_storage_gives_the_same_events_and_what_is_whole_when_cut(
    tmp_path, split, caplog, kind, compression
):
    path = bags.write(tmp_path / "whole.bag", drive(ros1=kind == "ros1"), kind, compression)
    whole = read(path)
    assert whole == read(split)
    assert "cut short" not in caplog.text
    [file] = [path] if kind == "ros1" else path.glob("whole*")
    file.write_bytes(file.read_bytes()[: file.stat().st_size * 7 // 10])
    salvaged = of_type(read(path), "pose")
    assert len(of_type(whole, "pose")) / 3 < len(salvaged) < len(of_type(whole, "pose"))
    assert all(pose in whole for pose in salvaged[:-1])
    assert "cut short" in caplog.text


def test_what_a_power_cut_left_in_the_journal_is_read(tmp_path):
    path = bags.write(tmp_path / "live", drive(camera_hz=0), "sqlite3") / "live.db3"
    expected = read(path)
    with closing(sqlite3.connect(path, isolation_level=None)) as recorder:
        rows = recorder.execute("SELECT * FROM messages").fetchall()
        recorder.execute("DELETE FROM messages")
        recorder.execute("PRAGMA journal_mode = WAL")
        recorder.executemany("INSERT INTO messages VALUES (?, ?, ?, ?)", rows)
        cut = shutil.copytree(path.parent, tmp_path / "cut")
    before = contents(cut)
    assert read(cut) == expected
    assert contents(cut) == before


def test_a_map_that_appears_late_is_still_the_frame(tmp_path):
    named, *poses = read(bags.write(tmp_path / "b", drive(20, camera_hz=0, map_from=10)))
    assert (named.frame, named.odometry) == ("map", None)
    for pose in poses:
        assert (
            math.dist((pose.x, pose.y, pose.z), (MAP_ODOM @ odom_base(pose.time - START)).translation) < 1e-3
        )


def test_odometry_gives_the_poses_until_tf_does(tmp_path):
    messages = list(drive(camera_hz=0, map_from=None))
    late = [each for each in messages if each[0] != "/tf" or each[1] >= START + 3]
    assert of_type(read(bags.write(tmp_path / "late", late)), "pose") == of_type(
        read(bags.write(tmp_path / "whole", messages)), "pose"
    )


def test_another_run_on_odometry_alone_is_refused_until_its_origin_is_given(local, memory, tmp_path):
    first, second = (bags.write(tmp_path / f"run{n}", drive(n, camera_hz=0, map_from=None)) for n in (2, 3))
    memory.ingest(first)
    memory.ingest(first, every=1)
    before = memory.status()
    for other in (second, bags.write(tmp_path / "mapped", drive(camera_hz=0))):
        with pytest.raises(WaylogError, match=r"Nothing was ingested.*odometry.*--scope.*--origin"):
            memory.ingest(other)
    assert (memory.status(), before.frame) == (before, "odom")
    memory.ingest(second, origin=(10, 0, math.pi / 2), robot="two")
    last, (x, y, _) = values(memory, "poses")[-1], odom_base(3).translation
    assert (last["robot"], last["x"], last["y"]) == (
        "two",
        pytest.approx(10 - y, abs=1e-5),
        pytest.approx(x, abs=1e-5),
    )

    mapped = local.memory(scope="mapped")
    mapped.append(*frame(1, 0, 0, "cup"))
    with pytest.raises(WaylogError, match="odometry alone"):
        mapped.ingest(first)


def test_a_corrupt_message_or_image_is_rejected_and_the_rest_go_on(memory, tmp_path):
    def spoiled():
        for topic, time, message in drive():
            if topic == COLOUR and time == START + 2:
                message.data = message.data[:1000]
            yield topic, time, b"\0\1\0\0junk" if topic == "/tf" and time == START + 1.05 else message

    result = memory.ingest(bags.write(tmp_path / "b", spoiled()), **BLIND)
    assert (result.appended["frames"], result.rejected) == (3, 2)
    assert all("corrupt" in reason for reason in reasons(memory))


def test_a_simulator_that_restarts_and_a_camera_without_stamps_give_one_time_line(tmp_path):
    m = Messages()

    def recorded():
        for tick in range(60):
            stamp = 50 + tick / 10 if tick < 30 else tick / 10 - 3
            yield "/odom", START + tick / 10, m.odometry(stamp, RigidTransform.planar(tick / 10, 0, 0), "map")
            yield "/image", START + tick / 10, m.image(0, "cam", bags.np.zeros((4, 4), "u1"), "mono8")

    events = read(bags.write(tmp_path / "b", recorded()))
    assert [each.time for each in of_type(events, "frame")] == pytest.approx([50, 52, 54], abs=1e-3)
    assert all(pose.time == pytest.approx(50 + pose.x, abs=1e-3) for pose in of_type(events, "pose"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cameras": ["/nope"]}, r"(?s)no sensor_msgs/msg/Image .* on /nope.*/cam/color/image_raw"),
        ({"base_frame": "nope"}, "no frame 'nope'. Its frames are: base_link, cam"),
        ({"tf": ["/odom"]}, r"(?s)no tf2_msgs/msg/TFMessage .* on /odom.*/tf_static"),
        ({"pose": "1,2"}, "--pose is X,Y,YAW"),
        ({"every": -1}, "every"),
    ],
)
def test_a_wrong_override_names_the_choices(memory, split, options, message):
    with pytest.raises(WaylogError, match=message):
        memory.ingest(split, **BLIND, **options)


def test_overrides_choose_the_frame_and_the_topics(split):
    named, *events = read(split, map_frame="odom", odometry="odom", cameras=("none",))
    assert (named.frame, bool(named.odometry), of_type(events, "frame")) == ("odom", True, [])
    assert (events[-1].x, events[-1].y) == pytest.approx(odom_base(6).translation[:2], abs=1e-5)


@pytest.mark.parametrize(
    "options",
    [
        {"tf": ("/tf", "/tf_static")},
        {"tf": ("tf_static", "/tf", "tf", "/tf_static")},
        {"cameras": (COLOUR,)},
        {"cameras": (COLOUR, COLOUR.lstrip("/"))},
        {"cameras": (COLOUR, COLOUR), "depth": DEPTH},
        {"camera_info": "/cam/color/camera_info"},
        {"depth_info": "/cam/depth/camera_info"},
        {"map_frame": "/map", "base_frame": "/base_link"},
    ],
    ids=str,
)
def test_naming_what_would_be_found_changes_nothing(split, options):
    assert read(split, **options) == read(split)


def test_no_camera_may_be_said_twice(split):
    assert {event.type for event in read(split, cameras=("none", "None"))} == {"map", "pose"}


def test_tf_without_its_static_topic_places_the_robot_but_not_the_camera(split, caplog):
    events = read(split, tf=("/tf",))
    assert of_type(events, "pose") == of_type(read(split), "pose")
    assert {frame.camera_pose for frame in of_type(events, "frame")} == {None}
    assert "Is /tf_static missing?" in caplog.text


@pytest.mark.drives
@pytest.mark.parametrize(
    ("name", "tf", "options"),
    [
        ("ros2_sqlite_turtlebot3", ("/tf", "/tf_static", "tf"), {}),
        ("ros1_turtlesim_bz2.bag", ("/tf",), {"base_frame": "turtle1"}),
    ],
)
def test_a_real_bag_gives_the_same_poses_when_its_tf_is_named(data, name, tf, options):
    poses = of_type(read(data / "bags" / name, tf=tf, **options), "pose")
    assert len(poses) > 20
    assert poses == of_type(read(data / "bags" / name, **options), "pose")


@pytest.mark.drives
@pytest.mark.parametrize(
    ("name", "options", "topic", "count"),
    [
        ("ros2_sqlite_turtlebot3", {}, "poses", 28),
        ("ros1_husky_odom.bag", {}, "poses", 395),
        ("ros1_turtlesim_bz2.bag", {"base_frame": "turtle1"}, "poses", 22),
        ("ros1_realsense_rgbd.bag", {"pose": "1,-2,0"}, "frames", 1),
        ("ros1_spot_raw.bag", {"pose": "1,-2,0"}, "frames", 3),
        ("ros1_raspicam_jpeg.bag", {"pose": "1,-2,0"}, "frames", 1),
        ("ros2_mcap_sensor_msgs.mcap", {"pose": "1,-2,0"}, "frames", 2),
        ("../video/02_cups.mp4", {"pose": "1,-2,0"}, "frames", 5),
    ],
)
def test_a_real_recording_gives_its_poses_or_frames(memory, data, name, options, topic, count):
    if options:
        with pytest.raises(WaylogError, match="--pose" if "pose" in options else "--base-frame.*turtle2"):
            memory.ingest(data / "bags" / name, **BLIND)
    result = memory.ingest(data / "bags" / name, **BLIND, **options)
    assert result.rejected == 0
    assert result.appended[topic] == count if topic == "frames" else result.appended[topic] >= count


@pytest.mark.drives
@pytest.mark.parametrize(
    ("name", "listed"),
    [
        ("ros1_spot_compressed_depth.bag", "compressedDepth  sensor_msgs/msg/CompressedImage  1"),
        ("ros2_mcap_split", "AAA  std_msgs/msg/String  804"),
        ("ros2_mcap_zstd_file", "nav2_msgs/msg/Costmap  231"),
        ("ros2_sqlite_zstd_file_no_metadata", "/topic  std_msgs/msg/String  383"),
        ("ros2_sqlite_zstd_message", "/rosout  rcl_interfaces/msg/Log  758"),
    ],
)
def test_a_real_bag_with_nothing_to_use_says_so_and_lists_its_topics(memory, data, name, listed):
    with pytest.raises(WaylogError, match=f"(?s)no colour or grey images.*no poses.*{listed}"):
        memory.ingest(data / "bags" / name)
