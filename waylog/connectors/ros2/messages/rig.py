"""The conversion of a robot's tf, odometry and camera messages into pose and frame events."""

import logging
import math
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from functools import cache, lru_cache, partial
from typing import Any

from msgspec.structs import replace

from waylog.connectors.choices import Choice, log_choices
from waylog.connectors.files.options import IngestOptions
from waylog.connectors.ros2.messages.cameras import CameraNotes, CameraSynchroniser, StampedImage
from waylog.connectors.ros2.messages.clock import StampClock, stamp_of
from waylog.connectors.ros2.messages.clock_offsets import StreamKind
from waylog.connectors.ros2.messages.detection_arrays import DetectionArrays, StampedArray
from waylog.connectors.ros2.messages.frame_ids import child_frame_of, frame_of
from waylog.connectors.ros2.messages.odometry_reset import OdometryJoiner, OdometryResetDetector
from waylog.connectors.ros2.messages.optical_frames import OpticalFrames
from waylog.connectors.ros2.messages.poses import (
    FrameIds,
    PoseSampler,
    has_persistent_origin,
    moving_link,
    pose_event,
)
from waylog.connectors.ros2.messages.topics import CameraTopics
from waylog.connectors.ros2.messages.transforms import (
    TransformBuffer,
    TransformChain,
    TransformValues,
    is_correction,
    link_name,
    pose_link,
    pose_values,
    transform_values,
)
from waylog.perception.transform import BASE_TO_OPTICAL, IDENTITY, RigidTransform
from waylog.schemas.events import PoseMeasured, refusal
from waylog.schemas.frames import FrameCaptured
from waylog.schemas.ledger import SourceEvent

POSE_POLL_SECONDS = 0.1
WAIT_SECONDS = 1.5
DEFAULT_BASE_FRAME = "base_link"
NODE_PARAMETERS = {"camera": "cameras", "depth": "depths", "depth-info": "", "intrinsics": "", "tf": ""}
"""The options that the node names otherwise, or lacks."""

logger = logging.getLogger(__name__)


def log_for_node(choice: Choice) -> None:
    """Log a choice with its option spelt as the node's parameter."""
    flag, _, value = (choice.option or "").removeprefix("--").partition(" ")
    name = NODE_PARAMETERS.get(flag, flag.replace("-", "_"))
    option = f"The parameter {name}{f':={value}' if value else ''}" if name else None
    log_choices([replace(choice, option=option)])


class SensorRig:
    """A converter of one robot's tf, odometry and camera messages into poses and posed frames.

    Give it each message with the time at which it was received, and then ask what is `ready`. Once its
    `reset_detector` has seen a reset, it gives nothing more, as that would be in another coordinate frame.
    A `joiner` prevents that. `report` is told of what the rig has had to decide.
    """

    def __init__(
        self,
        cameras: Sequence[CameraTopics],
        frames: FrameIds,
        options: IngestOptions,
        report: Callable[[Choice], None] = log_for_node,
    ) -> None:
        self.clock = StampClock(options.clock, report)
        self.transforms = TransformBuffer(odometry_first=options.odometry is not None)
        self.frames, self.notes = frames, CameraNotes(report)
        self.cameras = [CameraSynchroniser(topics, options, self.notes) for topics in cameras]
        self.arrays = DetectionArrays(options, self.notes)
        self._robot, self._pose_sampler = options.robot or "robot", PoseSampler()
        self._fixed_pose = RigidTransform.planar(*options.pose) if options.pose and not frames.world else None
        self._sampled_at, self._sent = -math.inf, deque[PoseMeasured](maxlen=20)
        self._warn_once = cache(logger.warning)
        self.reset_detector, self._map_frame = OdometryResetDetector(), options.map_frame
        self.joiner: OdometryJoiner | None = None
        self.foreign_frames: set[str] = set()
        """The coordinate frames of other robots that share its tf."""
        self._optical_frames = OpticalFrames(self.transforms, options.camera_axes, report)
        self._path: TransformChain | None = None
        self._pose_topic: str | None = None

    def take_tf(self, message: Any, received: float, *, is_static: bool) -> None:
        """Add the transforms of a TFMessage to the buffer."""
        for stamped in message.transforms:
            parent, child = frame_of(stamped), child_frame_of(stamped)
            if child in self.foreign_frames:
                continue
            if values := transform_values(stamped.transform.translation, stamped.transform.rotation):
                time = 0.0
                if not is_static:
                    stream, kind = _stream_of(parent, child)
                    time = self.clock.time(stream, stamp_of(stamped), received, kind)
                    values = self._joined(stream, time, values)
                self.transforms.add(parent, child, time, values, is_static=is_static, is_tf=True)

    def take_pose(self, topic: str, message: Any, received: float) -> None:
        """Add an Odometry message, or a stamped pose with or without its covariance, to the buffer."""
        parent, child = pose_link(message, self.frames.base or DEFAULT_BASE_FRAME)
        if values := pose_values(message):
            time, self._pose_topic = self.clock.time(topic, stamp_of(message), received, "link"), topic
            values = self._joined(topic, time, values)
            self.transforms.add(parent, child, time, values, is_static=False, is_tf=False)

    def take_info(self, topic: str, message: Any) -> None:
        """Pass a CameraInfo to the cameras that use its topic."""
        for camera in self.cameras:
            camera.calibrate(topic, message)

    def take_image(self, topic: str, message: Any, received: float) -> None:
        """Pass a colour or depth image to the cameras that use its topic."""
        time = self.clock.time(topic, stamp_of(message), received, "image")
        for camera in self.cameras:
            if topic in camera.topics:
                camera.take(topic, StampedImage(time, received, message))

    def take_detections(self, topic: str, message: Any, received: float) -> None:
        """Pass an array of detections to the camera that uses its topic, or else hold it for its pose."""
        time = self.clock.time(topic, stamp_of(message), received, "derived")
        self.arrays.take(StampedArray(topic, time, received, message), self.cameras)

    def ready(self, received: float) -> Iterator[SourceEvent]:
        """Yield the poses and frames that are complete at this time of receipt; at infinity, all the rest."""
        world, base = self.frames
        if world and base:
            self._follow_anchor(self.transforms.paths(world).get(base))
            yield from self.sample_pose(self.transforms.newest(world, base), is_last=received == math.inf)
        for array in self.arrays.due(self.transforms, self.frames, received):
            yield from self.pose_for(array.time)
            if not self.reset_detector.lost_at:
                yield self.arrays.observation(array, self.transforms, world, self._robot)
        for camera in self.cameras:
            if received == math.inf:
                camera.finish()
            while camera.waiting and self._is_due(camera, camera.waiting[0], received):
                image = camera.waiting.popleft()
                yield from self.pose_for(image.time)
                try:
                    if not self.reset_detector.lost_at:
                        yield self._frame_event(camera, image)
                except ValueError as error:
                    yield refusal(str(error), f"frame of {camera.topics.name} at {image.time}")

    def sample_pose(self, time: float, *, is_last: bool = False) -> Iterator[PoseMeasured]:
        """Yield the robot's pose at this time, if it is worth keeping."""
        if math.isfinite(time) and (is_last or abs(time - self._sampled_at) >= POSE_POLL_SECONDS):
            self._sampled_at = time
            pose = self.pose(time)
            if pose and not self._has_reset(pose) and (self._pose_sampler.keeps(pose) or is_last):
                yield from self._unless_sent(pose)

    def pose_for(self, time: float) -> Iterator[PoseMeasured]:
        """Yield the robot's pose at an observation's time, so that it need not wait for a later pose."""
        world, base = self.frames
        if world and base and time > self._sampled_at:
            # A pose interpolated across a reset would split the jump in two, and so hide it.
            newest = self.transforms.newest(world, base)
            if math.isfinite(newest) and (measured := self.pose(newest)):
                self._has_reset(measured)
        if not self.reset_detector.lost_at and (pose := self.pose(time)):
            yield from self._unless_sent(pose)

    def pose(self, time: float) -> PoseMeasured | None:
        """Return the robot's pose at this time, from tf or the fixed pose, or None if it is unknown."""
        world, base = self.frames
        pose = self.transforms.lookup(world, base, time) if world and base else self._fixed_pose
        return pose and pose_event(self._robot, time, pose)

    def _follow_anchor(self, path: TransformChain | None) -> None:
        """Tell the clock which stream moves the robot, when the path from the world to it has changed."""
        if path is not self._path:
            self._path = path
            if link := moving_link(path or []):
                self.clock.offsets.anchor = (
                    link_name(link.parent, link.child) if link.is_tf else self._pose_topic
                )

    def _joined(self, stream: str, time: float, values: TransformValues) -> TransformValues:
        """Return a sample of a moving link, carried on across any resets if it is the odometry's."""
        is_odometry = stream == self.clock.offsets.anchor
        return self.joiner.joined(time, values) if self.joiner and is_odometry else values

    def _has_reset(self, pose: PoseMeasured) -> bool:
        """Pass the pose to the reset detector, if the world frame can reset, and return whether it has."""
        world = self.frames.world
        can_reset = world and not has_persistent_origin(world, self._map_frame)
        return bool(can_reset and self.reset_detector.has_reset(pose))

    def _unless_sent(self, pose: PoseMeasured) -> Iterator[PoseMeasured]:
        """Yield the pose unless it was just sent. Cameras that share a shutter ask for the same pose."""
        if pose not in self._sent:
            self._sent.append(pose)
            yield pose

    def _is_due(self, camera: CameraSynchroniser, image: StampedImage, received: float) -> bool:
        """Return whether the image has its pose and all else that it needs, or has waited long enough."""
        world, base = self.frames
        is_placed = True
        if world:
            linked = [frame for frame in (base, image.frame_id) if frame in self.transforms.paths(world)]
            newest = (self.transforms.newest(world, frame) for frame in linked if frame)
            is_placed = bool(linked) and all(time >= image.time for time in newest)
        return (is_placed and camera.has_all_for(image)) or abs(received - image.received) >= WAIT_SECONDS

    def _frame_event(self, camera: CameraSynchroniser, image: StampedImage) -> FrameCaptured:
        """Return the image as a frame event, with whatever pose, calibration and depth it has."""
        from waylog.connectors.ros2.messages.frame_fields import frame_fields  # It needs the extra `vision`.

        pose = self._camera_pose(camera, image)
        fields = frame_fields(camera, image, self._depth_pose, partial(self._cloud_pose, pose))
        placement = pose.placement if pose else None
        return FrameCaptured(time=image.time, robot=self._robot, camera_pose=placement, **fields)

    def _camera_pose(self, camera: CameraSynchroniser, image: StampedImage) -> RigidTransform | None:
        """Return the pose of the camera's optical frame in the world, or None if it is unknown."""
        world, base = self.frames
        optical = self._optical_frame(image)
        if self._fixed_pose:
            mount = self.transforms.lookup(base, optical, image.time) if base and base != optical else None
            if not mount and len(self.cameras) == 1:  # Several cannot all look ahead.
                mount = BASE_TO_OPTICAL
            return mount and self._fixed_pose @ mount
        if world and (optical == base or optical not in self.transforms.paths(world)):
            self._warn_once(
                f"tf does not place {image.frame_id!r}, the optical frame of {camera.topics.name}, so what "
                "it sees is put where the robot stood. Is /tf_static missing?"
            )
            return None
        return self.transforms.lookup(world, optical, image.time) if world else None

    def _cloud_pose(
        self, camera_pose: RigidTransform | None, colour: StampedImage, cloud: StampedImage
    ) -> RigidTransform | None:
        """Return the pose of a point cloud's coordinate frame relative to the colour camera, if tf has it."""
        world = self.frames.world
        if world and camera_pose and (pose := self.transforms.lookup(world, cloud.frame_id, cloud.time)):
            return camera_pose.inverse @ pose
        return self.transforms.lookup(colour.frame_id, cloud.frame_id, colour.time)

    def _depth_pose(self, colour: StampedImage, depth: StampedImage) -> RigidTransform:
        """Return the depth camera's pose relative to the colour camera, or the identity if tf lacks it."""
        colour_id, depth_id = colour.frame_id, depth.frame_id
        target, source = self._optical_frame(colour), self._optical_frame(depth)
        found = self.transforms.lookup(target, source, colour.time)
        if not found:
            self._warn_once(f"tf does not link {depth_id!r} to {colour_id!r}, so they are taken to be one.")
        return found or IDENTITY

    def _optical_frame(self, image: StampedImage) -> str:
        return self._optical_frames.of(image.frame_id, self.frames, image.time)


@lru_cache(1000)
def _stream_of(parent: str, child: str) -> tuple[str, StreamKind]:
    """Return the name and the kind by which the clock knows a tf link."""
    return link_name(parent, child), "correction" if is_correction(parent, child) else "link"
