"""The executor that is the ROS graph: Nav2 for destinations, and topics of JSON for all else."""

import time
from collections.abc import Callable
from typing import Any

import msgspec
from rclpy.action import ActionClient
from std_msgs.msg import String

from waylog.connectors.executors.executor import ExecutorUnreachable, SkillOutcome
from waylog.connectors.ros2.node.frame_alignment import FrameAlignment
from waylog.connectors.ros2.node.inputs import import_interfaces
from waylog.connectors.ros2.node.navigation import Nav2Goal
from waylog.perception.transform import RigidTransform, rounded
from waylog.schemas.task_events import ReportStatus
from waylog.schemas.task_records import InstructionIssued, RepairQueued

CANCEL_SECONDS = 1.0
SERVER_LOST_SECONDS = 5.0


class RosExecutor:
    """An executor that sends destinations to Nav2, and publishes all other instructions as JSON.

    It serves one robot, which has one instruction at a time. Whoever takes an instruction from the topic
    reports to the log itself, so here it only ever has `started`. `schedule` runs a coroutine in the node's
    thread.
    """

    def __init__(
        self, node: Any, action: str, alignment: FrameAlignment, schedule: Callable[[Any], object]
    ) -> None:
        self._node, self._action, self._alignment, self._schedule = node, action, alignment, schedule
        self._instructions = node.create_publisher(String, "waylog/instructions", 100)
        self._cancels = node.create_publisher(String, "waylog/cancels", 100)
        self._repairs = node.create_publisher(String, "waylog/repairs", 100)
        feature = "destinations are published like other instructions"
        self._action_type = next(iter(import_interfaces(feature, "nav2_msgs/action/NavigateToPose")), None)
        self._client: Any = self._action_type and ActionClient(node, self._action_type, action)
        self._current: tuple[InstructionIssued, Nav2Goal | None] | None = None
        self._cancel_at = self._server_seen_at = 0.0
        self._is_leaving = self._cut_short = False

    @property
    def is_driving(self) -> bool:
        """Whether a Nav2 goal is under way."""
        drive = self._current[1] if self._current else None
        return bool(drive and not (drive.outcome.has_stopped or drive.is_rejected))

    def outcome(self, id: str) -> SkillOutcome | None:
        """Return how the current instruction stands. A drive fails once Nav2 has been gone for a while.

        A goal that Nav2 has rejected is forgotten, so that it is given again at no cost.
        """
        if not self._current or self._current[0].id != id:
            return None
        if (drive := self._current[1]) and drive.is_rejected:
            self._current = None
            raise ExecutorUnreachable(f"Nav2 rejects goals at {self._action}; is it active yet?")
        if drive is None or self._cut_short:
            return SkillOutcome("started")
        if self._client.server_is_ready():
            self._server_seen_at = time.monotonic()
        elif time.monotonic() > self._server_seen_at + SERVER_LOST_SECONDS:
            drive.fail("Nav2 has gone away")
        return drive.outcome

    def check(self, instruction: InstructionIssued) -> None:
        """Raise `ExecutorUnreachable` if nobody would take the instruction, or its goal cannot be placed."""
        if self._is_leaving:
            raise ExecutorUnreachable("the node is stopping")
        if instruction.destination:
            self._in_world(instruction.destination)
        if instruction.destination and self._client:
            if not self._client.server_is_ready():
                raise ExecutorUnreachable(f"no action server answers at {self._action}; is Nav2 running?")
        elif not self._instructions.get_subscription_count():
            raise ExecutorUnreachable(f"nobody subscribes to {self._instructions.topic_name}")

    def start(self, instruction: InstructionIssued) -> None:
        self.check(instruction)
        if instruction.destination and self._client:
            drive = Nav2Goal(self._client, self._goal(instruction.destination))
            self._current, self._server_seen_at = (instruction, drive), time.monotonic()
            self._schedule(drive.run)
            return
        fields = msgspec.to_builtins(instruction)
        if instruction.destination:
            fields["frame"], pose = self._in_world(instruction.destination)
            fields["destination"] = rounded([*pose.translation[:2], pose.yaw])
        if instruction.positions:
            fields |= self._positions_in_world(instruction.positions)
        self._instructions.publish(_json_message(fields))
        self._current = instruction, None

    def cancel(self, id: str) -> None:
        """Cancel the Nav2 goal or publish a cancel, at most once each `CANCEL_SECONDS`."""
        if self._current and self._current[0].id == id and time.monotonic() >= self._cancel_at:
            self._cancel_at = time.monotonic() + CANCEL_SECONDS
            instruction, drive = self._current
            if drive:
                self._schedule(drive.cancel)
            else:
                self._cancels.publish(_json_message(instruction))

    def notice(self, repair: RepairQueued) -> None:
        self._repairs.publish(_json_message(repair))

    def leave(self) -> None:
        """Refuse new instructions and cancel any drive, as nobody would hear how it ends.

        Call this again for as long as it `is_driving`.
        """
        self._is_leaving = True
        if self._current and self.is_driving:
            self._cut_short = True
            self.cancel(self._current[0].id)

    def close(self) -> list[tuple[InstructionIssued, ReportStatus]]:
        """Return how the last drive ended, if it has."""
        if not self._current or not (drive := self._current[1]) or not drive.outcome.has_stopped:
            return []
        return [(self._current[0], "dropped" if self._cut_short else drive.outcome.status)]

    def _in_world(self, destination: list[float]) -> tuple[str, RigidTransform]:
        """Return the robot's world frame, and a destination of the scope as a pose in it."""
        if (run := self._alignment.run) is None or self._alignment.problem:
            raise ExecutorUnreachable(self._alignment.problem or "the robot has no pose yet")
        return run.frame, run.placement.inverse @ RigidTransform.planar(*destination)

    def _positions_in_world(self, positions: dict[str, list[float]]) -> dict[str, Any]:
        """Return an instruction's `positions` in the robot's world `frame`, or none while that is unknown."""
        if (run := self._alignment.run) is None or self._alignment.problem:
            return {"positions": {}}
        to_world = run.placement.inverse
        return {
            "frame": run.frame,
            "positions": {name: rounded(to_world(at)) for name, at in positions.items()},
        }

    def _goal(self, destination: list[float]) -> Any:
        """Return the `NavigateToPose` goal for a destination in the scope's coordinate frame."""
        assert self._action_type
        goal, (frame, pose) = self._action_type.Goal(), self._in_world(destination)
        goal.pose.header.frame_id, goal.pose.header.stamp = frame, self._node.get_clock().now().to_msg()
        point, rotation = goal.pose.pose.position, goal.pose.pose.orientation
        point.x, point.y, point.z, rotation.x, rotation.y, rotation.z, rotation.w = pose.placement
        return goal


def _json_message(value: object) -> Any:
    """Return the value as JSON in a `std_msgs/String`."""
    return String(data=msgspec.json.encode(value).decode())
