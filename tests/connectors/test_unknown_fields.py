"""By every way in, an unknown field is named."""

import json
from types import SimpleNamespace

import pytest

from tests.ros.test_frames_of_reference import Robot
from tests.server.conftest import serve, server  # noqa: F401
from tests.support import frame, labels, pose, task
from waylog.connectors.ros2.node.timestamps import ReceiptTime
from waylog.schemas.json_events import parse_event
from waylog.schemas.unknown_fields import MAX_FIELDS_SHOWN, unknown_fields

GOAL = {"goal": "g1", "fact": ["on", "cup", "tray"]}
WATCH = {"things": [{"name": "cup", "colour": "red"}]}


def with_goal(**more):
    return task(goals=[{**GOAL, **more}])


def warned(caplog):
    return [text.partition("ignored unknown fields: ")[2] for text in caplog.messages if "unknown f" in text]


def publish(robot, event):
    receipt = ReceiptTime(robot.now, robot.now)
    robot.converter.take_event("/events", SimpleNamespace(data=json.dumps(event)), receipt)
    return list(robot.converter.ready(receipt))


@pytest.mark.parametrize(
    ("event", "names"),
    [
        ({" Type": "pose", "TIME": 1, "X": 1, "y": 2, "Theta ": 0}, {"theta"}),
        (labels(1, "cup", {"Text": "mug", "colour": "red"}), {"labels.colour"}),
        ({"type": "frame", "time": 1, "image": "", "detections": [{"text": "a", "p": 1}]}, {"detections.p"}),
        (with_goal(value=True, priority=1), {"goals.priority"}),
        (
            task("on cup tray", watch=[{**WATCH, "regions": [{"name": "r", "box": [0, 0, 1, 1], "z": 1}]}]),
            {"watch.regions.z"},
        ),
        ({"type": "correction", "time": 1, "poses": [pose(1, robot="robot", roll=0)]}, {"poses.roll"}),
        ({"type": "settings", "time": 1, "values": {"graph.radius": 1}}, set()),
    ],
)
def test_fields_are_found_at_every_depth(event, names):
    assert unknown_fields(event, type(parse_event(event))) == names


def test_a_stream_is_warned_of_each_field_once_and_of_only_so_many(memory, caplog):
    for time in range(3):
        memory.append(pose(time, theta=0), labels(time, {"text": "cup", "colour": "red"}), wait=False)
    assert warned(caplog) == ["labels.colour, theta"]
    for time in range(2 * MAX_FIELDS_SHOWN):
        memory.append(pose(time, **{f"field{time}": 0}), wait=False)
    assert len(warned(caplog)) == MAX_FIELDS_SHOWN - 1


def test_commands_name_their_unknown_fields(local, memory, caplog):
    memory.append(*frame(1, 0, 0, "cup"))
    memory.correct([{"time": 1, "x": 1, "y": 0, "robot": "robot", "theta": 0}])
    memory.start_task(local.file([{**with_goal(priority=1), "budget": 5}]))
    memory.watch_task({"task": "tidy", "watch": [WATCH], "camera": "head"})
    assert warned(caplog) == ["poses.theta", "budget", "goals.priority", "camera"]


@pytest.mark.slow
def test_the_command_line_warns_on_standard_error(local):
    process = local.start("task", "start", local.file([with_goal(priority=1)]))
    assert "ignored unknown fields: goals.priority" in process.communicate()[1]
    assert process.returncode == 0


def test_the_reply_names_them(server):  # noqa: F811
    odd = pose(2, **{"a\nb": 1})
    assert server.post(pose(1, theta=0), odd).json() == {
        "appended": {"poses": 2},
        "unknown_fields": ["'a\\nb'", "theta"],
    }


def test_the_ros_node_logs_them_once(caplog):
    robot = Robot().drive(0, 1)
    for _ in range(3):
        publish(robot, with_goal(priority=1))
        message = SimpleNamespace(data='[{"text": "cup", "colour": "red"}]')
        robot.converter.take_labels("/labels", message, ReceiptTime(robot.now, robot.now))
        robot.drive(1, 1)
    assert warned(caplog) == ["goals.priority", "labels.colour"]


def test_a_goal_that_is_to_be_true_is_the_same_as_one_that_does_not_say():
    assert parse_event(with_goal(value=True)) == parse_event(with_goal())
