"""Which frame a running robot's poses are in, and what a reset of odometry does, without ROS."""

import math
from types import SimpleNamespace

import numpy as np
import pytest

from tests.support import reasons, values
from tools.bags import START, Messages, write
from waylog.connectors.files.options import IngestOptions
from waylog.connectors.ros2.messages.odometry_reset import OdometryResetDetector
from waylog.connectors.ros2.messages.poses import FrameIds
from waylog.connectors.ros2.messages.rig import SensorRig
from waylog.connectors.ros2.messages.topics import CameraTopics
from waylog.connectors.ros2.node import frame_alignment
from waylog.connectors.ros2.node.frame_alignment import FrameAlignment
from waylog.connectors.ros2.node.message_conversion import MessageConverter
from waylog.connectors.ros2.node.parameters import NodeParameters
from waylog.connectors.ros2.node.timestamps import ReceiptTime
from waylog.errors import WaylogError
from waylog.perception.transform import BASE_TO_OPTICAL, RigidTransform
from waylog.projections.map.coordinate_frame import CoordinateFrame
from waylog.schemas.events import LabelsSeen, PoseMeasured

M = Messages()


class Robot:
    """Its odometry comes ten times a second."""

    def __init__(self, before=None, **given):
        parameters = NodeParameters.of(given)
        self.alignment = FrameAlignment(before and before.alignment.saved, parameters.origin)
        self.alignment.has_scope_answered = True
        self.converter, self.events = MessageConverter(parameters, [], self.alignment), []
        self.now = before.now + 60 if before else START

    def drive(self, start, end, localised=None):
        for step in range(21):
            self.now += 0.1
            receipt, x = ReceiptTime(self.now, self.now), start + (end - start) * step / 20
            if localised is not None:
                correction = M.tf(self.now, ("map", "odom", RigidTransform.planar(localised, 0, 0)))
                self.converter.pose_source.take_tf("/tf", correction, receipt, is_static=False)
            self.converter.pose_source.take_pose(
                "/odom", M.odometry(self.now, RigidTransform.planar(x, 0, 0)), receipt
            )
            self.events += self.converter.ready(receipt)
        return self

    def sees(self):
        """Where the label is placed, or the reason why it is not."""
        self.converter.take_labels(
            "/labels", SimpleNamespace(data='["cup"]'), ReceiptTime(self.now, self.now)
        )
        self.events += self.converter.ready(ReceiptTime(self.now + 4, self.now + 4))
        last = self.events[-1]
        return last.reason if last.type == "refused" else self.xs[last.time]

    @property
    def xs(self):
        return {each.time: each.x for each in self.events if each.type == "pose"}

    @property
    def named(self):
        return [(each.frame, each.odometry) for each in self.events if each.type == "map"]


@pytest.mark.parametrize(
    ("path", "is_reset"),
    [
        ([(3, 0), (3.1, 0), (0.02, 0)], True),
        ([(0, 2), (0, 2), (0, 0)], True),
        ([(0.3, 0), (0.2, 0), (0.1, 0), (0, 0), (-0.1, 0)], False),
        ([(6, 0), (3, 0), (0, 0)], False),
        ([(0, 0), (5, 0), (5.1, 0), (9, 0)], False),
    ],
    ids=["from afar", "of the heading", "driving home", "in long strides", "jumps elsewhere"],
)
def test_only_a_jump_to_zero_is_a_reset(path, is_reset):
    detector = OdometryResetDetector()
    assert [detector.has_reset(PoseMeasured(x, 0, 0, yaw, time=0)) for x, yaw in path][-1] == is_reset


def driven(xs, first=0, hz=50):
    """Odometry, and an image between each two of its poses."""
    yield "/tf_static", START, M.tf(0, ("base_link", "optical", BASE_TO_OPTICAL))
    for tick, x in enumerate(xs, first):
        now, between = START + tick / hz, START + (tick + 0.5) / hz
        yield "/odom", now, M.odometry(now, RigidTransform.planar(x, 0, 0))
        yield "/image", between, M.image(between, "optical", np.zeros((4, 4, 3), np.uint8), "rgb8")


@pytest.mark.slow
@pytest.mark.parametrize("every", [0, 0.07, 2])
@pytest.mark.parametrize("steps", range(101, 106))
def test_no_frame_hides_a_reset_or_is_placed_across_it(steps, every):
    rig = SensorRig([CameraTopics("/image")], FrameIds("odom", "base_link"), IngestOptions(every))
    events = []
    for topic, now, message in driven([*np.linspace(4, 5, steps), *np.linspace(0, 1, 100)]):
        if topic == "/tf_static":
            rig.take_tf(message, now, is_static=True)
        else:
            (rig.take_pose if topic == "/odom" else rig.take_image)(topic, message, now)
        events += rig.ready(now)
    assert rig.reset_detector.lost_at.x == pytest.approx(5, abs=0.06)
    assert min(each.camera_pose[0] if each.type == "frame" else each.x for each in events) >= 4


def test_a_bag_is_read_up_to_a_reset_and_its_rest_with_an_origin(memory, tmp_path):
    before, after = np.linspace(0, 3, 31), np.linspace(0, 2, 21)
    whole = write(tmp_path / "whole", driven([*before, *after], hz=5))
    rest = write(tmp_path / "rest", driven(after, first=31, hz=5))
    assert memory.ingest(whole, cameras=["none"], after_reset="stop").rejected == 1
    assert max(each["time"] for each in values(memory, "poses")) == START + 6
    assert "If the robot was not moved meanwhile, it stood at 3.00,0.00" in reasons(memory)[0]
    with pytest.raises(WaylogError, match="--origin X,Y,YAW"):
        memory.ingest(rest, cameras=["none"])
    assert memory.ingest(rest, cameras=["none"], origin=(3, 0, 0)).rejected == 0
    assert values(memory, "poses")[-1]["x"] == 5


def test_the_map_is_preferred_and_outlasts_a_reset_of_odometry():
    robot = Robot().drive(0, 2, localised=10)
    assert (robot.named, robot.sees()) == ([("map", None)], 12)
    assert robot.drive(0, 1, localised=12).sees() == 13


def test_a_scope_in_the_map_waits_for_the_localiser_after_a_reboot():
    robot = Robot(Robot().drive(0, 2, localised=10)).drive(0, 1)
    assert "start the localiser" in robot.sees()
    assert (robot.named, robot.xs) == ([], {})
    assert robot.drive(1, 2, localised=20).sees() == 22


def test_a_named_map_frame_is_waited_for_and_the_missing_transform_is_explained():
    robot = Robot(map_frame="map").drive(0, 1)
    assert "tf does not link 'map' to 'base_link'" in robot.converter.pose_source.diagnosis()
    assert robot.drive(1, 2, localised=5).sees() == 7
    assert min(robot.xs.values()) == 6


def test_a_map_that_comes_late_is_not_mixed_with_odometry():
    robot = Robot().drive(0, 1).drive(1, 2, localised=10)
    assert robot.sees() == 2
    assert "A map frame has appeared" in robot.converter.pose_source.diagnosis()


def test_a_restart_of_the_node_alone_goes_on_in_the_same_run():
    first = Robot().drive(0, 2)
    second = Robot(first).drive(5, 6)
    assert (second.sees(), second.named) == (6, first.named)


@pytest.mark.parametrize(("start", "is_rebooted"), [(0, False), (5, True)])
def test_a_reset_while_the_node_was_down_needs_an_origin(start, is_rebooted, monkeypatch):
    first = Robot(origin=f"1,1,{math.pi / 2}").drive(0, 2)
    assert first.sees() == 1
    if is_rebooted:
        monkeypatch.setattr(frame_alignment, "_boot_id", lambda: "another")
    second = Robot(first).drive(start, start + 1)
    assert "that is 1.00,3.00,1.571" in second.sees()
    assert second.xs == {}
    assert Robot(second, origin=[7.0, 0.0, 0.0]).drive(1, 2).sees() == 9


def test_odometry_stays_out_of_a_scope_that_another_run_began():
    robot = Robot()
    robot.alignment.scope = CoordinateFrame("odom", "another run")
    assert "the odometry of one run" in robot.drive(0, 1).sees()


def test_a_first_run_on_odometry_waits_a_while_to_hear_of_the_scopes_frame():
    told, alone = Robot(), Robot()
    told.alignment.has_scope_answered = alone.alignment.has_scope_answered = False
    told.drive(0, 1).drive(1, 2)
    told.alignment.scope, told.alignment.has_scope_answered = CoordinateFrame("map", None), True
    assert ("start the localiser" in told.drive(2, 3).sees(), told.xs) == (True, {})
    for x in range(6):
        alone.drive(x, x + 1)
    assert (min(alone.xs.values()), alone.sees()) == (0, 6)


def test_a_robot_that_is_bolted_down_needs_no_odometry():
    robot = Robot(pose="4, 2, 0")
    robot.events += robot.converter.ready(ReceiptTime(START, START))
    assert robot.sees() == 4


@pytest.mark.parametrize(
    ("given", "words"),
    [({"every": -1}, "every"), ({"origin": "1,2"}, "origin"), ({"depths": "/depth"}, "more topics")],
)
def test_a_wrong_parameter_is_named(given, words):
    with pytest.raises(WaylogError, match=words):
        NodeParameters.of(given)


def test_an_empty_detection_array_is_logged_at_the_rate_of_frames():
    robot = Robot().drive(0, 1)
    for _ in range(2):
        empty = SimpleNamespace(header=M.header(robot.now, "odom"), detections=[])
        robot.converter.take_detections("/solids", empty, ReceiptTime(robot.now, robot.now))
    assert [event.labels for event in robot.drive(1, 2).events if isinstance(event, LabelsSeen)] == [()]


class PoseWithCovarianceStamped(SimpleNamespace):
    pass


@pytest.mark.parametrize("is_first_latched", [False, True])
@pytest.mark.parametrize("lag", [0, 3600, -3600])
def test_a_localiser_that_is_the_only_pose_is_held_by_its_own_clock(lag, is_first_latched):
    robot = Robot(odometry="amcl_pose")
    source = robot.converter.pose_source
    for second in range(6):
        receipt = ReceiptTime(START + lag + second, START + lag + second)
        if second % 2 == 0:
            stamp = 0 if is_first_latched and not second else START + second
            estimate = M.odometry(stamp, RigidTransform.planar(second, 0, 0), "map")
            message = PoseWithCovarianceStamped(header=estimate.header, pose=estimate.pose)
            source.take_pose("/amcl_pose", message, receipt)
        source.hold_pose("/amcl_pose", receipt)
        robot.events += robot.converter.ready(receipt)
    assert list(robot.xs.values()) == [0, 0, 2, 2, 4, 4]
    assert list(robot.xs) == sorted(robot.xs)
