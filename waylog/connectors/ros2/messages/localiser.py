"""Poses from a localiser's topic, such as `/amcl_pose`, which is silent until the robot has moved."""

import logging
from typing import Any, NamedTuple

from waylog.connectors.ros2.messages.clock import stamp_of
from waylog.connectors.ros2.messages.frame_ids import frame_of, is_map_frame
from waylog.connectors.ros2.messages.rig import DEFAULT_BASE_FRAME, SensorRig
from waylog.connectors.ros2.messages.transforms import pose_values
from waylog.perception.transform import RigidTransform

ESTIMATE = "PoseWithCovarianceStamped"
STANDING_SECONDS = 1.0

logger = logging.getLogger(__name__)


def is_estimate(message: Any) -> bool:
    """Return whether a pose message is what localisers publish: a pose in a map, with its covariance."""
    return type(message).__name__ == ESTIMATE and is_map_frame(frame_of(message))


class Estimate(NamedTuple):
    """A localiser's pose of the robot in a map, at a time."""

    map_frame: str
    time: float
    pose: RigidTransform


class Localiser:
    """A feeder of a localiser's estimates to a rig, which keeps the robot's pose known between them.

    If tf has odometry, an estimate corrects that, as the localiser's own tf does. Otherwise the robot is
    taken to stand at the last estimate.
    """

    def __init__(self, rig: SensorRig) -> None:
        self._rig, self._received, self._has_warned = rig, 0.0, False
        self._uncorrected: Estimate | None = None
        """The last estimate, unless it has become a correction of odometry."""

    def take(self, topic: str, message: Any, received: float) -> None:
        """Take an estimate. One without a stamp is about the present."""
        if values := pose_values(message):
            clock = self._rig.clock
            time = clock.time(topic, stamp_of(message), received, "correction")
            if (held := self._uncorrected) and abs(time - held.time) < STANDING_SECONDS:
                time = max(time, held.time + 1e-3)  # The last one was held while this one was on its way.
            self._received = received
            self._add(Estimate(frame_of(message), time, RigidTransform.of(values)))
            if self._uncorrected:  # No odometry keeps the clock, and `hold` must go on from this stamp.
                clock.expect(time - clock.offsets.common, received)

    def hold(self, topic: str, received: float) -> None:
        """Repeat the last estimate if the topic is silent, and tf has no odometry to carry it on."""
        if not self._uncorrected or received - self._received < STANDING_SECONDS:
            return
        self._add(self._uncorrected._replace(time=self._rig.clock.now(received)))
        if self._uncorrected and not self._has_warned:
            self._has_warned = True
            logger.warning(
                "tf has no odometry, so the robot is taken to stand still whenever %s is silent.", topic
            )

    def _add(self, estimate: Estimate) -> None:
        """Link the map to the odometry frame if there is one, and otherwise to the robot itself."""
        tree, base = self._rig.transforms, self._rig.frames.base or DEFAULT_BASE_FRAME
        paths = {frame: path for frame, path in tree.paths(base).items() if all(s.is_tf for s, _ in path)}
        child, time, pose = base, estimate.time, estimate.pose
        # The last step to an ancestor goes up the tree.
        if odom := next((f for f, path in paths.items() if "odom" in f and path and not path[-1][1]), None):
            tree.forget_odometry(base)
            # A planar localiser tells of the robot's footprint, and `base_link` may lie above that.
            footprints = [frame for frame in paths if frame.endswith("base_footprint")]
            body = footprints[0] if footprints and not pose.translation[2] else base
            for at in (time, tree.newest(odom, body)):
                if odometry := tree.lookup(odom, body, at):
                    child, time, pose = odom, at, pose @ odometry.inverse
                    break
        tree.add(estimate.map_frame, child, time, tuple(pose.placement), is_static=False, is_tf=False)
        self._uncorrected = estimate if child == base else None
