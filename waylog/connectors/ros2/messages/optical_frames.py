"""Whether an image's coordinate frame is optical (z forward, y down) or the camera's body (x forward, z up).

REP 103 asks for an optical frame with `optical` in its name. Simulators stamp images with the body, and many
drivers name their optical frames otherwise, so the axes decide.
"""

import re
from collections.abc import Callable

import numpy as np

from waylog.connectors.choices import Choice
from waylog.connectors.ros2.messages.poses import FrameIds, base_prefix
from waylog.connectors.ros2.messages.transforms import TransformBuffer
from waylog.perception.transform import BASE_TO_OPTICAL, IDENTITY, RigidTransform

CAMERA_NAME = re.compile(r"camera|t265|realsense|orb_?slam|(?<![a-z])(cam|zed[mx]?|oakd?)(?![a-z])")
CLEAR_TILT = 0.25
"""An axis whose upward part is less than this counts as level."""


class OpticalFrames:
    """A finder of the optical frame for each image's coordinate frame, which adds one to tf where it lacks.

    `axes` is the `camera_axes` option.
    """

    def __init__(self, tree: TransformBuffer, axes: str | None, report: Callable[[Choice], None]) -> None:
        self._tree, self._axes, self._report = tree, axes, report
        self._added: dict[str, str] = {}

    def of(self, frame: str, frames: FrameIds, time: float) -> str:
        """Return the optical frame of the images that are stamped with `frame`."""
        is_robot = frame == frames.base and base_prefix(frame) is not None
        if is_robot and not self._axes:
            return frame  # That says nothing of how the camera is mounted.
        is_optical = self._axes == "optical" or (not self._axes and "optical" in frame.lower())
        if not is_optical and (below := self._optical_below(frame)):
            return below
        if frame not in self._added:
            if self._axes or is_optical:
                is_body: bool | None = not is_optical
                if not self._axes:
                    self._doubt_name(frame, frames.base, time)
            else:
                is_body = self._is_body(frame, frames, time)
            if is_body is None:
                return frame
            self._added[frame] = f"{frame} (optical)" if is_body or frame == frames.base else frame
            if self._added[frame] != frame:
                turn = tuple((BASE_TO_OPTICAL if is_body else IDENTITY).placement)
                self._tree.add(frame, self._added[frame], 0.0, turn, is_static=True, is_tf=True)
        return self._added[frame]

    def _doubt_name(self, frame: str, base: str | None, time: float) -> None:
        """Report a frame that is called optical but has a body's axes, as when a URDF forgets to turn it."""
        if not base or base == frame or (pose := self._tree.lookup(base, frame, time)) is None:
            return
        parent = self._tree.paths(base)[frame][-1][0].parent
        if all(_axes_of(pose, frame, is_mounted=True)) and not self._is_turned_optical(parent, frame, time):
            why = "which tf does not turn as an optical frame, is taken to be one, and so looks upwards"
            self._report(Choice("camera", frame, why, option="--camera-axes body", doubtful=True))

    def _optical_below(self, frame: str) -> str | None:
        """Return an optical frame that is fixed to this body, the colour sensor's by choice."""
        paths = self._tree.paths(frame)
        fixed = [name for name, path in paths.items() if 0 < len(path) <= 3 and all(down for _, down in path)]
        found = [
            name
            for name in fixed
            if ("optical" in name.lower() and len(paths[name]) == 1)
            or (all(link.is_static for link, _ in paths[name]) and self._is_turned_optical(frame, name))
        ]

        def rank(name: str) -> tuple[bool, bool, int, str]:
            is_colour = any(word in name for word in ("color", "rgb"))
            return name == self._added.get(frame), not is_colour, len(paths[name]), name

        return min(found, key=rank, default=None)

    def _is_turned_optical(self, body: str, frame: str, time: float = 0.0) -> bool:
        """Return whether `frame` is turned against `body` as an optical frame is against its camera."""
        pose = self._tree.lookup(body, frame, time)
        return pose is not None and bool(np.allclose(pose.rotation, BASE_TO_OPTICAL.rotation, atol=0.05))

    def _is_body(self, frame: str, frames: FrameIds, time: float) -> bool | None:
        """Return whether the coordinate frame has a body's axes, or None while tf does not place it."""
        is_mounted = frames.base not in (None, frame)
        level = frames.base if is_mounted else frames.world
        if not level or (pose := self._tree.lookup(level, frame, time)) is None:
            return None
        path = self._tree.paths(level)[frame]
        if path and self._is_turned_optical(path[-1][0].parent, frame, time):
            return False
        is_body, is_clear = _axes_of(pose, frame, is_mounted=is_mounted)
        if is_body:
            why = "which has no optical frame in tf, is taken to be a camera's body, with x forward"
        else:
            why = "taken to be an optical frame, with z forward"
        is_fixed = all(link.is_static for link, _ in path)
        option = f"--camera-axes {'optical' if is_body else 'body'}"
        doubtful = is_body or not is_clear or (is_mounted and not is_fixed)
        self._report(Choice("camera", frame, why, option=option, doubtful=doubtful))
        return is_body


def posed_camera_frame(tree: TransformBuffer, frame: str, topic: str, pose: RigidTransform) -> str | None:
    """Return the camera's coordinate frame that a pose without a child places, or None if it seems not to.

    `frame` is that of the images. A pose with y down is the optical frame's. Otherwise the topic's name must
    be a camera's, and the pose is that of the body above the optical frame.
    """
    if pose.rotation[2, 1] < -0.7:
        return frame
    if not CAMERA_NAME.search(topic.lower()):
        return None
    above = tree.frames_above(frame)
    bodies = [name for name in above if "optical" not in name and base_prefix(name) is None]
    is_body = "optical" not in frame and frame.endswith("link")
    if is_body:
        return frame
    return next((name for name in bodies if name.endswith("link")), [*bodies, frame][0])


def _axes_of(pose: RigidTransform, name: str, *, is_mounted: bool) -> tuple[bool, bool]:
    """Return whether a camera with this pose in a level frame has a body's axes, and whether that is clear.

    A camera is tilted far more often than it is rolled. So an optical frame's x is level, and a body's y.
    """
    x_up, y_up, z_up = pose.rotation[2]
    if abs(y_up) > max(CLEAR_TILT, abs(x_up)):
        return False, True
    if z_up > CLEAR_TILT and is_mounted:  # Visual odometry's world may be an optical frame itself.
        return True, True
    return name.endswith(("link", "body")) and z_up > -1 + CLEAR_TILT, False
