"""A robot's messages in, and its poses and frames out."""

import logging
import math
from collections import deque
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

from waylog.connectors.files.options import IngestOptions
from waylog.connectors.ros2.messages.cameras import CameraSynchroniser, StampedImage
from waylog.connectors.ros2.messages.clock import StampClock, stamp_of
from waylog.connectors.ros2.messages.odometry_reset import OdometryResetDetector
from waylog.connectors.ros2.messages.poses import FrameIds, PoseSampler, has_persistent_origin, pose_event
from waylog.connectors.ros2.messages.topics import CameraTopics
from waylog.connectors.ros2.messages.transforms import TransformBuffer, normalise_frame_id, transform_values
from waylog.perception.transform import BASE_TO_OPTICAL, IDENTITY, RigidTransform
from waylog.schemas.events import PoseMeasured, refusal
from waylog.schemas.frames import FrameCaptured
from waylog.schemas.ledger import SourceEvent

POSE_POLL_SECONDS = 0.1
WAIT_SECONDS = 1.5
DEFAULT_BASE_FRAME = "base_link"

logger = logging.getLogger(__name__)


class SensorRig:
    """Give it each message with the time at which it was received, and then ask what is `ready`.

    Once its `odometer` has seen a reset, it gives nothing more, as that would be in another frame.
    """

    def __init__(self, cameras: Sequence[CameraTopics], frames: FrameIds, reading: IngestOptions) -> None:
        self.clock, self.transforms = (
            StampClock(),
            TransformBuffer(odometry_first=reading.odometry is not None),
        )
        self.cameras, self.frames = [CameraSynchroniser(topics, reading.every) for topics in cameras], frames
        self._robot, self._thinner = reading.robot or "robot", PoseSampler()
        self._fixed = RigidTransform.planar(*reading.pose) if reading.pose and not frames.world else None
        self._looked, self._sent = -math.inf, deque[PoseMeasured](maxlen=20)
        self._warn_once = cache(logger.warning)
        self.odometer, self._map_frame = OdometryResetDetector(), reading.map_frame

    def take_tf(self, message: Any, received: float, *, is_static: bool) -> None:
        for each in message.transforms:
            parent, child = normalise_frame_id(each.header.frame_id), normalise_frame_id(each.child_frame_id)
            if placement := transform_values(each.transform.translation, each.transform.rotation):
                time = 0.0 if is_static else self.clock.time(f"{parent} {child}", stamp_of(each), received)
                self.transforms.add(parent, child, time, placement, is_static=is_static)

    def take_pose(self, topic: str, message: Any, received: float) -> None:
        """Odometry, or a stamped pose with or without its covariance."""
        pose = getattr(message.pose, "pose", message.pose)
        parent = normalise_frame_id(message.header.frame_id) or "odom"
        child = (
            normalise_frame_id(getattr(message, "child_frame_id", ""))
            or self.frames.base
            or DEFAULT_BASE_FRAME
        )
        if placement := transform_values(pose.position, pose.orientation):
            time = self.clock.time(topic, stamp_of(message), received)
            self.transforms.add(parent, child, time, placement, is_tf=False)

    def take_info(self, topic: str, message: Any) -> None:
        for camera in self.cameras:
            camera.calibrate(topic, message)

    def take_image(self, topic: str, message: Any, received: float) -> None:
        time = self.clock.time(topic, stamp_of(message), received)
        for camera in self.cameras:
            if topic in (camera.topics.image, camera.topics.depth):
                camera.take(topic, StampedImage(time, received, message))

    def ready(self, received: float) -> Iterator[SourceEvent]:
        """At infinity, all that is left."""
        world, base = self.frames
        if world and base:
            yield from self.look(self.transforms.newest(world, base), is_last=received == math.inf)
        for camera in self.cameras:
            while camera.waiting and self._is_due(camera, camera.waiting[0], received):
                shot = camera.waiting.popleft()
                yield from self.pose_for(shot.time)
                try:
                    if not self.odometer.lost_at:
                        yield self._frame(camera, shot)
                except ValueError as error:
                    yield refusal(str(error), f"frame of {camera.topics.name} at {shot.time}")

    def look(self, time: float, *, is_last: bool = False) -> Iterator[PoseMeasured]:
        """The pose of that time, if it is worth keeping."""
        if math.isfinite(time) and abs(time - self._looked) >= (1e-6 if is_last else POSE_POLL_SECONDS):
            self._looked = time
            if (
                (pose := self.pose(time))
                and not self._has_reset(pose)
                and (self._thinner.keeps(pose) or is_last)
            ):
                yield from self._once(pose)

    def pose_for(self, time: float) -> Iterator[PoseMeasured]:
        """For an observation, which then need not wait for a later pose."""
        world, base = self.frames
        if world and base and time > self._looked:
            # A pose interpolated across a reset would split the jump in two, and so hide it.
            newest = self.transforms.newest(world, base)
            if math.isfinite(newest) and (measured := self.pose(newest)):
                self._has_reset(measured)
        if not self.odometer.lost_at and (pose := self.pose(time)):
            yield from self._once(pose)

    def pose(self, time: float) -> PoseMeasured | None:
        world, base = self.frames
        pose = self.transforms.lookup(world, base, time) if world and base else self._fixed
        return pose and pose_event(self._robot, time, pose)

    def _has_reset(self, pose: PoseMeasured) -> bool:
        world = self.frames.world
        return bool(
            world and not has_persistent_origin(world, self._map_frame) and self.odometer.has_reset(pose)
        )

    def _once(self, pose: PoseMeasured) -> Iterator[PoseMeasured]:
        """Cameras that share a shutter ask for the same pose."""
        if pose not in self._sent:
            self._sent.append(pose)
            yield pose

    def _is_due(self, camera: CameraSynchroniser, shot: StampedImage, received: float) -> bool:
        world, base = self.frames
        linked = [frame for frame in (base, shot.frame) if world and frame in self.transforms.paths(world)]
        is_placed = not world or (
            linked and all(self.transforms.newest(world, f) >= shot.time for f in linked if f)
        )
        return bool(is_placed and camera.has_all_for(shot)) or abs(received - shot.received) >= WAIT_SECONDS

    def _frame(self, camera: CameraSynchroniser, shot: StampedImage) -> FrameCaptured:
        from waylog.connectors.ros2.messages import images
        from waylog.perception.pictures import image_size

        image = images.colour_to_jpeg(shot.message)
        fields: dict[str, Any] = {
            "camera": camera.name,
            "time": shot.time,
            "robot": self._robot,
            "detections": shot.detections,
        }
        if placement := self._camera_pose(camera, shot):
            fields["camera_pose"] = placement.placement
        if lens := camera.calibration:
            fields |= {
                "intrinsics": lens.for_size(*image_size(image)),
                "distortion": lens.distortion,
                "lens": lens.lens,
            }
        if lens and (depth := shot.depth) and (camera.depth_calibration or depth.frame == shot.frame):
            fields["depth"] = images.depth_to_png(depth.message)
            if camera.depth_calibration not in (None, lens) or depth.frame != shot.frame:
                own = camera.depth_calibration or lens
                fields["depth_intrinsics"] = own.for_size(*image_size(fields["depth"]))
                fields["depth_pose"] = self._depth_pose(shot, depth).placement
        return FrameCaptured(image, **fields)

    def _camera_pose(self, camera: CameraSynchroniser, shot: StampedImage) -> RigidTransform | None:
        world, base = self.frames
        optical = self._optical(shot.frame)
        if self._fixed:
            mount = self.transforms.lookup(base, optical, shot.time) if base and base != optical else None
            mount = mount or (
                BASE_TO_OPTICAL if len(self.cameras) == 1 else None
            )  # Several cannot all look ahead.
            return mount and self._fixed @ mount
        if world and (optical == base or optical not in self.transforms.paths(world)):
            self._warn_once(
                f"tf does not place {shot.frame!r}, the optical frame of {camera.topics.name}, so what it "
                "sees is put where the robot stood. Is /tf_static missing?"
            )
            return None
        return self.transforms.lookup(world, optical, shot.time) if world else None

    def _depth_pose(self, colour: StampedImage, depth: StampedImage) -> RigidTransform:
        found = self.transforms.lookup(self._optical(colour.frame), self._optical(depth.frame), colour.time)
        if not found:
            self._warn_once(
                f"tf does not link {depth.frame!r} to {colour.frame!r}, so they are taken to be one."
            )
        return found or IDENTITY

    def _optical(self, frame: str) -> str:
        """Simulators often stamp an image with the camera's body, whose x points forward."""
        below = [child for child in self.transforms.children(frame) if "optical" in child]
        return below[0] if below and "optical" not in frame and frame != self.frames.base else frame
