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
    """It serves one robot, which has one instruction at a time.

    Whoever takes an instruction from the topic reports to the log itself, so here it only ever has `started`.
    """

    def __init__(
        self, node: Any, action: str, footing: FrameAlignment, later: Callable[[Any], object]
    ) -> None:
        self._node, self._action, self._footing, self._later = node, action, footing, later
        self._instructions, self._cancels, self._repairs = (
            node.create_publisher(String, f"waylog/{name}", 100)
            for name in ("instructions", "cancels", "repairs")
        )
        feature = "destinations are published like other instructions"
        self._type = next(iter(import_interfaces(feature, "nav2_msgs/action/NavigateToPose")), None)
        self._client: Any = self._type and ActionClient(node, self._type, action)
        self._current: tuple[InstructionIssued, Nav2Goal | None] | None = None
        self._cancel_at = self._seen_at = 0.0
        self._is_leaving = self._cut_short = False

    @property
    def is_driving(self) -> bool:
        return bool(self._current and (drive := self._current[1]) and not drive.outcome.has_stopped)

    def outcome(self, id: str) -> SkillOutcome | None:
        if not self._current or self._current[0].id != id:
            return None
        if (drive := self._current[1]) is None or self._cut_short:
            return SkillOutcome("started")
        if self._client.server_is_ready():
            self._seen_at = time.monotonic()
        elif time.monotonic() > self._seen_at + SERVER_LOST_SECONDS:
            drive.fail("Nav2 has gone away")
        return drive.outcome

    def check(self, instruction: InstructionIssued) -> None:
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
            self._current, self._seen_at = (instruction, drive), time.monotonic()
            self._later(drive.run)
            return
        fields = msgspec.to_builtins(instruction)
        if instruction.destination:
            fields["frame"], place = self._in_world(instruction.destination)
            fields["destination"] = rounded([*place.translation[:2], place.yaw])
        self._instructions.publish(_string(fields))
        self._current = instruction, None

    def cancel(self, id: str) -> None:
        if self._current and self._current[0].id == id and time.monotonic() >= self._cancel_at:
            self._cancel_at = time.monotonic() + CANCEL_SECONDS
            instruction, drive = self._current
            if drive:
                self._later(drive.cancel)
            else:
                self._cancels.publish(_string(instruction))

    def notice(self, repair: RepairQueued) -> None:
        self._repairs.publish(_string(repair))

    def leave(self) -> None:
        """Nobody would hear how a drive ends, so it is cancelled. Call this while it `is_driving`."""
        self._is_leaving = True
        if self._current and self.is_driving:
            self._cut_short = True
            self.cancel(self._current[0].id)

    def close(self) -> list[tuple[InstructionIssued, ReportStatus]]:
        if not self._current or not (drive := self._current[1]) or not drive.outcome.has_stopped:
            return []
        return [(self._current[0], "dropped" if self._cut_short else drive.outcome.status)]

    def _in_world(self, destination: list[float]) -> tuple[str, RigidTransform]:
        if (run := self._footing.run) is None or self._footing.problem:
            raise ExecutorUnreachable(self._footing.problem or "the robot has no pose yet")
        return run.frame, run.placement.inverse @ RigidTransform.planar(*destination)

    def _goal(self, destination: list[float]) -> Any:
        assert self._type
        goal, (frame, place) = self._type.Goal(), self._in_world(destination)
        goal.pose.header.frame_id, goal.pose.header.stamp = frame, self._node.get_clock().now().to_msg()
        point, turn = goal.pose.pose.position, goal.pose.pose.orientation
        point.x, point.y, point.z, turn.x, turn.y, turn.z, turn.w = place.placement
        return goal


def _string(value: object) -> Any:
    return String(data=msgspec.json.encode(value).decode())
