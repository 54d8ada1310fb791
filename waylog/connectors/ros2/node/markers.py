"""The objects round the robot, for RViz."""

from collections.abc import Callable
from typing import Any

from rclpy.qos import DurabilityPolicy, QoSProfile

from waylog.connectors.ros2.node.frame_alignment import FrameAlignment, LocalisationRun
from waylog.connectors.ros2.node.inputs import import_interfaces
from waylog.connectors.ros2.node.services import SearchBackend, ros_object_id
from waylog.schemas.records import ObjectState

MAX_MARKERS, MARKER_METRES = 300, 0.15
MARKER_TYPES = ("visualization_msgs/msg/Marker", "visualization_msgs/msg/MarkerArray")


class MarkerPublisher:
    """A publisher of the objects near the robot as RViz markers. It searches only while subscribed to."""

    def __init__(self, node: Any, alignment: FrameAlignment, connect: Callable[[], SearchBackend]) -> None:
        self._alignment, self._connect = alignment, connect
        self._types = import_interfaces("there are no markers", *MARKER_TYPES)
        qos = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        self._publisher = self._types and node.create_publisher(self._types[1], "waylog/objects", qos)

    def publish(self) -> None:
        """Replace the markers with a sphere and a label for each object near the robot."""
        if not (self._publisher and self._publisher.get_subscription_count()):
            return
        marker, array = self._types
        markers = [marker(action=marker.DELETEALL)]
        if (run := self._alignment.run) and not self._alignment.problem:
            x, y, _ = run.placement((run.last.x, run.last.y, 0))
            heights: dict[tuple[float, ...], int] = {}
            for state in self._connect().near(x, y, limit=MAX_MARKERS):
                # Objects that stand where the robot stood share a position, and their names are stacked.
                row = heights[state.position] = heights.get(state.position, 0) + 1
                markers.append(self._marker(run, state, "objects", marker.SPHERE, 0))
                markers.append(self._marker(run, state, "labels", marker.TEXT_VIEW_FACING, row))
        self._publisher.publish(array(markers=markers))

    def _marker(self, run: LocalisationRun, state: ObjectState, namespace: str, shape: int, row: int) -> Any:
        """Return an object's marker in the robot's world frame. A `row` above 0 is a stacked label."""
        text = state.label if row else ""
        marker = self._types[0](ns=namespace, id=ros_object_id(state), type=shape, text=text)
        marker.header.frame_id = run.frame
        x, y, z = run.placement.inverse(state.position).tolist()
        point, colour, scale = marker.pose.position, marker.color, marker.scale
        point.x, point.y, point.z = x, y, z + row * MARKER_METRES
        scale.x = scale.y = scale.z = MARKER_METRES
        is_guess = state.position_source == "observer"
        colour.r, colour.g, colour.b, colour.a = (1.0, 0.7, 0.2, 1.0) if is_guess else (0.2, 0.9, 0.4, 1.0)
        return marker
