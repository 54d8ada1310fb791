"""Which coordinate frames are the robot and its world, and which of its poses are worth keeping."""

import math
from typing import NamedTuple

from waylog.connectors.ros2.messages.frame_ids import MAP_FRAME_NAMES, is_map_frame
from waylog.connectors.ros2.messages.transforms import TransformBuffer, TransformChain
from waylog.perception.transform import RigidTransform, rounded
from waylog.schemas.events import PoseMeasured

BASE_FRAME_NAMES = ("base_link", "base_footprint", "base")
MIN_TRANSLATION, MIN_ROTATION, HEARTBEAT_SECONDS = 0.1, 0.1, 1.0


def find_base_frame(transforms: TransformBuffer) -> str | None:
    """Return the robot's coordinate frame, going by the usual names such as `base_link`.

    It is None if no coordinate frame has a usual name, or if those of several robots do.
    """
    for usual in BASE_FRAME_NAMES:
        if named := [frame for frame in transforms.frames if frame.rpartition("/")[2] == usual]:
            return named[0] if len(named) == 1 else None
    return None


def find_world_frame(transforms: TransformBuffer, frame: str) -> str | None:
    """Return the fixed coordinate frame in which to give the poses of `frame`, or None.

    That is the map if there is one. Otherwise it is an ancestor against which `frame` moves: an odometry
    frame by choice, and else the root of the tree.
    """
    paths = {other: path for other, path in transforms.paths(frame).items() if path}
    if maps := [other for other in paths if is_map_frame(other)]:
        return min(maps, key=lambda other: MAP_FRAME_NAMES.index(other.rpartition("/")[2]))
    # The last step to an ancestor goes up the tree.
    ancestors = [other for other, path in paths.items() if not path[-1][1]]
    above = [other for other in ancestors if _has_moving_step_up(paths[other])]
    return max(above, key=lambda other: ("odom" in other, len(paths[other])), default=None)


def _has_moving_step_up(path: TransformChain) -> bool:
    """Return whether the path goes from a child to its parent over a link that is not static."""
    return any(not (is_down or link.is_static) for link, is_down in path)


def has_persistent_origin(world: str, map_frame: str | None) -> bool:
    """Return whether the world frame's origin outlasts a restart. One that the user named is taken to."""
    return is_map_frame(world) or (map_frame is not None and "odom" not in world)


def pose_event(robot: str, time: float, pose: RigidTransform) -> PoseMeasured:
    """Return the robot's pose as an event, with its position and yaw rounded."""
    x, y, z, yaw = rounded([*pose.translation, pose.yaw])
    return PoseMeasured(x, y, z, yaw, time=time, robot=robot)


class PoseSampler:
    """A filter that keeps a pose when the robot has moved or turned enough, and else at a heartbeat."""

    def __init__(self) -> None:
        self._kept: PoseMeasured | None = None

    def keeps(self, pose: PoseMeasured) -> bool:
        """Return whether to keep the pose, and if so remember it as the last kept."""
        if (kept := self._kept) and (
            math.dist((pose.x, pose.y, pose.z), (kept.x, kept.y, kept.z)) < MIN_TRANSLATION
            and abs(math.remainder(pose.yaw - kept.yaw, math.tau)) < MIN_ROTATION
            and abs(pose.time - kept.time) < HEARTBEAT_SECONDS
        ):
            return False
        self._kept = pose
        return True


class FrameIds(NamedTuple):
    """The names of the fixed world's and the robot's coordinate frames, each None if it is unknown."""

    world: str | None
    base: str | None
