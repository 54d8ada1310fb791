"""Bags whose robots, clocks and coordinate frames are not plain. A robot drives along x at 1 m/s."""

import math
from contextlib import ExitStack
from itertools import chain, count

import numpy as np
import pytest

from tools.bags import START, Messages, write
from waylog import WaylogError
from waylog.connectors.bags.bag import Bag
from waylog.connectors.files.formats import open_recording
from waylog.connectors.files.options import IngestOptions
from waylog.connectors.ros2.bag_tf import TfSample
from waylog.connectors.ros2.messages.poses import FrameIds
from waylog.connectors.ros2.messages.rig import SensorRig
from waylog.connectors.ros2.messages.topics import CameraTopics
from waylog.perception.transform import BASE_TO_OPTICAL, IDENTITY, RigidTransform

pytestmark = pytest.mark.slow

M, GREY, at = Messages(), np.zeros((4, 4), np.uint8), RigidTransform.planar


def pitched(degrees):
    half = math.radians(degrees) / 2
    return RigidTransform.of((0, 0, 0, 0, math.sin(half), 0, math.cos(half)))


def times(seconds=4, hz=10):
    return [tick / hz for tick in range(seconds * hz + 1)]


def mount(*links, topic="/tf_static"):
    return [(topic, START, M.tf(0, *(links or [("base_link", "optical", BASE_TO_OPTICAL)])))]


def tf(parent="map", child="base_link", y=0, topic="/tf", stamp=lambda t: START + t, seconds=4):
    return [(topic, START + t, M.tf(stamp(t), (parent, child, at(t, y, 0)))) for t in times(seconds)]


def odometry(topic, parent="map", child="base_link", y=0, x=lambda t: t):
    messages = [(topic, START + t, M.odometry(START + t, at(x(t), y, 0), parent)) for t in times()]
    for *_, message in messages:
        message.child_frame_id = child
    return messages


def stamped_poses(topic, y=0, frame="map", covariance=False):
    kind = "PoseWithCovarianceStamped" if covariance else "PoseStamped"
    return [
        (topic, time, M.make(f"geometry_msgs/{kind}", m.header, m.pose if covariance else m.pose.pose))
        for _, time, m in odometry(topic, frame, y=y)
    ]


def images(frame="optical", topic="/cam/image", stamp=lambda t: START + t, late=0.0, seconds=4):
    return [(topic, START + t + late, M.image(stamp(t), frame, GREY, "mono8")) for t in times(seconds, 2)]


def in_order(*streams):
    return sorted(chain(*streams), key=lambda message: message[1])


class Result:
    def __init__(self, path, **options):
        with open_recording(path, IngestOptions(every=0, **options)) as recording:
            events = list(recording.events)
        self.world = recording.map and recording.map.frame
        self.frames, self.poses = ([e for e in events if e.type == kind] for kind in ("frame", "pose"))
        self.doubts = [
            choice for choice in recording.choices if choice.doubtful and choice.subject != "calibration"
        ]
        self.options = {choice.option for choice in self.doubts}
        self.left_out = {choice.what for choice in recording.choices if not choice.used}

    @property
    def lanes(self):
        """The y of each robot's poses, and of each robot's frames."""
        frames = {(frame.robot, frame.camera_pose[1]) for frame in self.frames}
        return {(pose.robot, pose.y) for pose in self.poses}, frames

    def is_placed(self, seconds=4, within=1e-3):
        xs = [frame.camera_pose and frame.camera_pose[0] for frame in self.frames]
        return xs == pytest.approx(times(seconds, 2), abs=within)


@pytest.fixture
def read(tmp_path):
    names = count()
    return lambda *streams, **options: Result(
        write(tmp_path / str(next(names)), in_order(*streams)), **options
    )


def namespaced(name, y, world="map"):
    own = f"/{name}" if name else ""
    return (
        mount(topic=f"{own}/tf_static") + tf(world, y=y, topic=f"{own}/tf") + images(topic=f"{own}/cam/image")
    )


def prefixed(name, y, own="", mark="/"):
    base, optical = f"{name}{mark}base_link", f"{name}{mark}optical"
    arm = base, f"{name}{mark}ur/base_link", IDENTITY
    fixed = mount((base, optical, BASE_TO_OPTICAL), arm, topic=f"{own}/tf_static")
    return fixed + tf(child=base, y=y, topic=f"{own}/tf") + images(optical, f"/camera{y}/image")


ROBOTS = {
    "namespaces": namespaced,
    "prefixes": prefixed,
    "underscores": lambda name, y: prefixed(name, y, mark="_"),
    "both": lambda name, y: prefixed(name, y, f"/{name}"),
    "odometry": lambda name, y: mount() + odometry(f"/{name}/odom", y=y) + images(topic=f"/{name}/image"),
    "prefixed odometry": lambda name, y: (
        mount((f"{name}/base_link", f"{name}/optical", BASE_TO_OPTICAL))
        + odometry(f"/odom{y}", child=f"{name}/base_link", y=y)
        + images(f"{name}/optical", f"/camera{y}/image")
    ),
    "one link for both": lambda name, y: ROBOTS["odometry"](name, y) + tf(y=y),
    "stamped poses": lambda name, y: mount() + stamped_poses(f"/{name}/pose", y) + images(topic=f"/{name}/i"),
}


@pytest.mark.parametrize("kind", ROBOTS)
def test_two_robots_are_told_apart(read, kind):
    both = ROBOTS[kind]("ann", 0), ROBOTS[kind]("bob", 10)
    result = read(*both)
    assert (result.lanes, result.doubts) == (({("ann", 0), ("bob", 10)},) * 2, [])
    assert read(*both, robot="bob").lanes == ({("bob", 10)},) * 2


def test_a_robot_may_lack_a_namespace_or_a_camera(read):
    result = read(
        namespaced("", 0), namespaced("b", 10), tf(y=20, topic="/c/tf"), mount(topic="/c/tf_static")
    )
    assert result.lanes == ({("robot", 0), ("b", 10), ("c", 20)}, {("robot", 0), ("b", 10)})


def test_options_choose_one_of_the_robots(read):
    both = namespaced("a", 0), namespaced("b", 10)
    assert read(*both, tf=("/b/tf", "/b/tf_static")).lanes == ({("robot", 10)},) * 2
    assert read(prefixed("a", 0), prefixed("b", 10), base_frame="b/base_link").lanes == ({("robot", 10)},) * 2
    with pytest.raises(WaylogError, match="--robot must choose one of them: a, b"):
        read(*both, robot="c")


def test_robots_in_their_own_odometry_are_not_mixed_in_silence(read):
    apart, together = (read(namespaced("a", 0, "odom"), namespaced("b", y, "odom")) for y in (10, 0))
    assert apart.options == together.options == {"--robot b with --origin X,Y,YAW"}
    assert (apart.lanes[0], together.lanes[0]) == ({("a", 0), ("b", 10)}, {("a", 0)})


def test_one_robot_with_several_sources_of_poses_is_one_robot(read):
    sources = odometry("/wheel/odom", y=1), odometry("/visual/odom", y=2), tf(y=3, topic="/ground_truth/tf")
    assert read(namespaced("", 0), *sources).lanes == ({("robot", 0)},) * 2


def test_what_has_a_base_s_name_and_does_not_move_by_itself_is_no_robot(read):
    parts = [("hull", f"{part}_base_link", IDENTITY) for part in ("velodyne", "ouster")]
    fixed = mount(*parts, ("hull", "optical", BASE_TO_OPTICAL))
    assert read(fixed, tf(child="hull"), images()).lanes == (set(), {("robot", 0)})
    shelf = mount(("map", "shelf/base_link", at(5, 5, 0)))
    assert read(namespaced("", 0), shelf).lanes == ({("robot", 0)},) * 2


def test_namespaces_tell_robots_apart_whatever_their_bases_are_called(read):
    fixed = mount(("hull", "optical", BASE_TO_OPTICAL))
    boats = (tf(child="hull", y=y, topic=f"/b{y}/tf") + images(topic=f"/b{y}/image") for y in (1, 5))
    assert read(fixed, *boats).lanes[1] == {("b1", 1), ("b5", 5)}


def test_a_link_with_two_writers_is_doubted(read):
    assert read(tf(), tf(y=10)).options == {"--tf or --odometry"}
    assert read(tf(topic="/slam/tf"), tf(y=1, topic="/mocap/tf")).options == {"--tf or --odometry"}


def test_a_robot_with_a_wrong_clock_joins_the_others_time_line(read):
    lost = tf(y=10, topic="/b/tf", stamp=lambda t: 100 + t)
    assert {round(pose.time - pose.x) for pose in read(namespaced("a", 0), lost).poses} == {START}


@pytest.mark.parametrize(
    ("links", "expected", "is_doubted"),
    [
        ([("base_link", "cam", IDENTITY)], BASE_TO_OPTICAL, True),
        ([("base_link", "cam", pitched(40))], pitched(40) @ BASE_TO_OPTICAL, True),
        ([("base_link", "cam", BASE_TO_OPTICAL)], BASE_TO_OPTICAL, False),
        ([("base_link", "cam", at(0, 0, 2) @ pitched(30) @ BASE_TO_OPTICAL)], None, False),
        ([("base_link", "cam", pitched(90) @ BASE_TO_OPTICAL)], None, True),
        ([("base_link", "up", pitched(-90)), ("up", "cam", BASE_TO_OPTICAL)], IDENTITY, False),
        (
            [("base_link", "cam", IDENTITY), ("cam", "rgb", IDENTITY), ("rgb", "lens", BASE_TO_OPTICAL)],
            BASE_TO_OPTICAL,
            False,
        ),
    ],
    ids=["body", "tilted body", "optical", "tilted optical", "downward", "upward", "optical below"],
)
def test_the_axes_say_whether_a_frame_is_optical(read, links, expected, is_doubted):
    result = read(mount(*links), tf(), images("cam"))
    forward = RigidTransform.of(result.frames[0].camera_pose).rotation[:, 2]
    assert forward == pytest.approx((expected or links[0][2]).rotation[:, 2], abs=1e-6)
    assert bool(result.doubts) == is_doubted


def test_the_axes_may_be_named(read):
    result = read(mount(("base_link", "cam", IDENTITY)), tf(), images("cam"), camera_axes="optical")
    assert (result.frames[0].camera_pose, result.doubts) == (IDENTITY.placement, [])


@pytest.mark.parametrize("is_camera", [False, True])
@pytest.mark.parametrize("offset", [0.4, 3, -3, 3600, 50 - START])
def test_another_clock_is_matched_by_the_times_of_receipt(read, offset, is_camera):
    wrong = {"stamp": lambda t: START + t + offset}
    result = read(mount(), tf(**{} if is_camera else wrong), images(**wrong if is_camera else {}))
    assert result.is_placed()
    assert [frame.time - START for frame in result.frames] == pytest.approx(times(4, 2), abs=1e-3)
    assert result.options == {"--clock stamps"}


@pytest.mark.parametrize(("late", "options"), [(0.3, set()), (1.2, {"--clock receipt"})])
def test_latency_is_no_clock(read, late, options):
    result = read(mount(), tf(), images(late=late))
    assert (result.is_placed(), result.options) == (True, options)


def test_the_clock_option_settles_it(read):
    assert read(mount(), tf(), images(late=3), clock="stamps").is_placed()
    assert read(mount(), tf(), images(stamp=lambda t: START + t - 1), clock="receipt").is_placed()


@pytest.mark.parametrize("speed", [0.1, 0.5, 4])
def test_a_simulator_may_run_at_any_speed(read, speed):
    def stamp(t):
        return 20 + speed * t

    result = read(mount(), tf(stamp=stamp), images(stamp=stamp, late=0.1))
    assert (result.is_placed(), result.doubts) == (True, [])
    assert read(mount(), tf(stamp=stamp), images()).is_placed(within=0.11)


def test_a_clock_that_is_set_right_midway_keeps_the_time_line(read):
    result = read(mount(), tf(stamp=lambda t: t + (START if t > 2.15 else 100)), images())
    assert result.is_placed()
    assert result.frames[-1].time == pytest.approx(START + 4)


def test_a_running_robot_s_other_clock_is_found_without_reading_ahead(caplog):
    rig = SensorRig([CameraTopics("/cam/image")], FrameIds("map", "base_link"), IngestOptions(every=0))
    events = []
    for topic, now, message in in_order(mount(), tf(), images(stamp=lambda t: START + t + 60)):
        if topic.startswith("/tf"):
            rig.take_tf(message, now, is_static=topic != "/tf")
        else:
            rig.take_image(topic, message, now)
        events += rig.ready(now)
    xs = [event.camera_pose and event.camera_pose[0] for event in events if event.type == "frame"]
    assert xs[1:] == pytest.approx(times(4, 2)[1:], abs=1e-3)
    assert "The parameter clock:=stamps changes that" in caplog.text


@pytest.mark.parametrize(("zeros", "first"), [(1, 42), (5, 42), (5, 0.1), (9, 0)])
def test_zero_stamps_lie_on_one_rising_time_line_with_the_rest(read, zeros, first):
    poses = read(tf(stamp=lambda t: 0 if t < zeros else first + t - zeros, seconds=9 - (not first))).poses
    assert (poses[0].x, poses[-1].x) == (0, 9 - (not first))
    assert np.ptp([pose.time - pose.x for pose in poses]) < 1e-3


@pytest.mark.parametrize(("start", "end", "step"), [(2, 30, 1), (11, 30, 1), (17, 30, 2), (12, 13, 1)])
def test_a_late_localiser_s_first_correction_places_what_came_before(read, start, end, step):
    corrections = [
        ("/tf", START + t, M.tf(START + t + 2, ("map", "odom", at(0, 5 + (t > start), 0))))
        for t in range(start, end, step)
    ]
    result = read(mount(), tf("odom", seconds=30), images(seconds=30), corrections)
    assert (result.world, result.is_placed(30), result.doubts) == ("map", True, [])
    assert {frame.camera_pose[1] for frame in result.frames if frame.time < START + start} == {5}


def test_a_late_localiser_may_be_all_of_tf(read):
    correction = [("/tf", START + 3.5, M.tf(START + 3.5, ("map", "odom", at(0, 5, 0))))]
    result = read(mount(), odometry("/odom", "odom"), images(), correction)
    assert (result.is_placed(), result.lanes[1]) == (True, {("robot", 5)})


def test_the_body_may_be_the_root_of_tf(read):
    below = [
        ("/tf", START + t, M.tf(START + t, ("body", "odom", at(-t, 0, 0)), ("body", "foot", IDENTITY)))
        for t in times()
    ]
    result = read(mount(("body", "optical", BASE_TO_OPTICAL)), below, images())
    assert (result.world, result.is_placed()) == ("odom", True)


@pytest.mark.parametrize("covariance", [False, True])
def test_stamped_poses_are_used_but_goals_are_not(read, covariance):
    others = [stamped_poses(topic, 9) for topic in ("/goal_pose", "/mavros/setpoint_position/local")]
    others.append(stamped_poses("/seen", 9, "optical"))
    base = mount(("base_footprint", "optical", BASE_TO_OPTICAL))
    result = read(base, stamped_poses("/slam/pose", covariance=covariance), *others, images())
    assert (result.is_placed(), result.lanes[0], result.doubts) == (True, {("robot", 0)}, [])
    assert result.left_out >= {"/goal_pose", "/seen"}
    with pytest.raises(WaylogError, match="no poses"):
        read(*others)


def test_the_robot_stands_while_amcl_is_silent_unless_tf_has_odometry(read):
    [estimate, *_] = stamped_poses("/amcl_pose", 5, covariance=True)
    standing = read(mount(), [estimate], images(), odometry="/amcl_pose")
    assert {tuple(frame.camera_pose[:2]) for frame in standing.frames} == {(0, 5)}
    driving = read(mount(), tf("odom"), [estimate], images(), odometry="/amcl_pose")
    assert (driving.is_placed(), driving.lanes[1]) == (True, {("robot", 5)})


def test_a_choice_among_stamped_poses_is_doubted(read):
    assert read(stamped_poses("/one"), stamped_poses("/other", 1)).options == {"--odometry"}


def test_a_bag_goes_on_from_where_its_odometry_was_reset(read):
    result = read(mount(), odometry("/odom", "odom", x=lambda t: round(10 * t) % 15 / 10), images())
    assert (result.is_placed(within=0.21), [doubt.option for doubt in result.doubts]) == (
        True,
        ["--after-reset stop"] * 2,
    )


def test_a_reset_turns_what_follows_and_a_glitch_does_not(read):
    path = [*(at(0, n / 10, math.pi / 2) for n in range(20)), *(at(n / 10, 0, 0) for n in range(11))]
    path[9] = IDENTITY
    result = read(
        [("/odom", START + n / 10, M.odometry(START + n / 10, pose)) for n, pose in enumerate(path)]
    )
    assert ((result.poses[-1].x, result.poses[-1].y), len(result.doubts)) == (pytest.approx((0, 2.9)), 1)


@pytest.mark.parametrize("poses", [tf(), odometry("/odom")], ids=["tf", "odometry"])
def test_tracked_things_do_not_take_the_robot_s_place(read, poses):
    boxes = (stamped_poses(f"/vrpn_client_node/box{y}/pose", y) for y in (1, 2))
    assert read(mount(), poses, images(), *boxes).lanes == ({("robot", 0)},) * 2


def test_a_name_that_no_robot_has_goes_to_the_one_without_a_name(read):
    result = read(namespaced("", 0), tf(child="cart/base_link", y=3), robot="spot")
    assert (result.lanes, result.options) == (({("spot", 0)},) * 2, {"--robot"})


def test_trusted_stamps_are_all_moved_alike_to_make_room_for_zeros(read):
    poses = tf(stamp=lambda t: max(t - 2.9, 0), seconds=6)
    result = read(mount(), poses, images(stamp=lambda t: max(t - 2.9, 0), seconds=6), clock="stamps")
    assert result.is_placed(6)


def test_static_tf_that_is_sent_again_and_again_is_kept_once(tmp_path):
    [(topic, _, message)] = mount()
    path = write(tmp_path / "b", [(topic, START + t, message) for t in times()])
    with ExitStack() as stack:
        assert len(TfSample(Bag(list(path.glob("*.mcap")), stack), ()).static_messages) == 1


def test_the_default_options_count_towards_a_bag_s_identity_as_in_stored_homes():
    stored = "every pose origin start robot detector captioner cameras camera_info depth depth_info odometry"
    assert list(IngestOptions().identity) == [*stored.split(), "tf", "map_frame", "base_frame"]
    assert IngestOptions(vocabulary=("cup",)).identity["vocabulary"] == ("cup",)


@pytest.mark.parametrize("is_camera", [False, True])
def test_a_backlog_that_is_partly_cleared_is_no_other_clock(read, is_camera):
    def congested(messages, most):
        def delay(t):
            return min(max(t - 3, 0), most + 0.6) if t < 8 else most

        return [(topic, time + delay(time - START), message) for topic, time, message in messages]

    poses, pictures = tf(seconds=12), images(seconds=12)
    if is_camera:
        pictures = congested([item for item in pictures if item[1] != START + 7.5], 3)
    else:
        poses = congested([item for item in poses if not START + 7.3 < item[1] < START + 8], 1)
    result = read(mount(), poses, pictures)
    assert ([frame.camera_pose[0] for frame in result.frames[-4:]], result.doubts) == (times(12, 2)[-4:], [])


def test_a_given_pose_counts_before_stamped_poses_that_were_not_asked_for(read):
    assert read(mount(), stamped_poses("/ball"), images(), pose=(0, 7, 0)).lanes == ({("robot", 7)},) * 2


@pytest.mark.parametrize(("topic", "turn"), [("/slam/pose", BASE_TO_OPTICAL), ("/zed/pose", IDENTITY)])
def test_a_camera_s_stamped_pose_is_not_mounted_twice(read, topic, turn):
    fixed = mount(("base_link", "camera_link", at(0, 1, 0)), ("camera_link", "optical", BASE_TO_OPTICAL))
    sources = (M.odometry(START + t, at(t, 0, 0) @ turn, "map") for t in times())
    poses = [
        (topic, START + t, M.make("geometry_msgs/PoseStamped", m.header, m.pose.pose))
        for t, m in zip(times(), sources, strict=True)
    ]
    result = read(fixed, poses, images())
    assert (result.is_placed(), result.lanes) == (True, ({("robot", -1)}, {("robot", 0)}))
    assert result.options == {"--base-frame base_link"}
    assert read(fixed, poses, images(), base_frame="base_link").lanes[0] == {("robot", 0)}


def test_an_optical_frame_that_is_not_turned_is_doubted(read):
    streams = mount(("base_link", "optical", IDENTITY)), tf(), images()
    assert read(*streams).options == {"--camera-axes body"}
    named = read(*streams, camera_axes="body")
    assert (named.frames[0].camera_pose, named.doubts) == (BASE_TO_OPTICAL.placement, [])


def test_no_pose_is_made_up_in_a_dropout(read):
    broken = [item for item in tf("odom") if not START + 1 < item[1] < START + 3.5]
    streams = mount(), broken, odometry("/odom", "odom"), images()
    result = read(*streams)
    assert [frame.camera_pose for frame in result.frames[3:7]] == [None] * 4
    assert result.options == {"--odometry /odom"}
    named = read(*streams, odometry="/odom")
    assert (named.is_placed(), named.doubts) == (True, [])


@pytest.mark.parametrize(("named", "y", "other"), [(None, 0, "odom"), ("map", 0, "odom"), ("odom", 5, "map")])
def test_of_two_parents_the_map_is_followed(read, named, y, other):
    result = read(mount(), tf(), tf("odom", y=5), images(), map_frame=named)
    assert (result.is_placed(), result.lanes) == (True, ({("robot", y)},) * 2)
    assert result.options == {f"--map-frame {other}"}


def test_mounts_that_disagree_are_doubted(read):
    again = mount(("base_link", "optical", at(0.5, 0, 0) @ BASE_TO_OPTICAL))
    assert [doubt.what for doubt in read(mount(), again, tf(), images()).doubts] == ["optical"]
    assert read(mount(), mount(), tf(), images()).doubts == []


def test_a_world_with_z_down_is_doubted(read):
    assert [doubt.what for doubt in read(odometry("/odom", "odom_ned")).doubts] == ["odom_ned"]


def test_a_reset_under_a_localiser_is_doubted(read):
    corrections = [
        ("/tf", START + t, M.tf(START + t, ("map", "odom", at(3 * (t > 3), 0, 0)))) for t in range(5)
    ]
    [doubt] = read(corrections, odometry("/odom", "odom", x=lambda t: t % 3)).doubts
    assert "starts again from zero" in doubt.why


@pytest.mark.parametrize(("pause", "doubted"), [(0.1, []), (86_400, ["1.mcap"])])
def test_files_that_are_far_apart_in_time_are_doubted(tmp_path, pause, doubted):
    for number, start in enumerate((START, START + 4 + pause)):
        messages = [("/tf", start + t, M.tf(start + t, ("map", "base_link", IDENTITY))) for t in times()]
        messages = mount() + messages
        next(write(tmp_path / f"run{number}", messages).glob("*.mcap")).rename(tmp_path / f"{number}.mcap")
    assert [doubt.what for doubt in Result(tmp_path).doubts] == doubted
