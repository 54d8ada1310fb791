"""The robot's own detections, on their way to a camera's frames, or to observations that tf places."""

from collections import deque
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from waylog.connectors.choices import Choice
from waylog.connectors.files.options import FrameSampler, IngestOptions
from waylog.connectors.ros2.messages import detections
from waylog.connectors.ros2.messages.cameras import CameraNotes, CameraSynchroniser
from waylog.connectors.ros2.messages.frame_ids import frame_of
from waylog.connectors.ros2.messages.poses import FrameIds
from waylog.connectors.ros2.messages.transforms import TransformBuffer
from waylog.schemas.events import LabelsSeen

POSE_WAIT_SECONDS = 1.5


class StampedArray(NamedTuple):
    """An array of detections, with its topic and its times."""

    topic: str
    time: float
    received: float
    message: Any

    @property
    def frame_id(self) -> str:
        """The coordinate frame in the array's header, or else in that of its first detection."""
        headed = [self.message, *(first for first in self.message.detections[:1] if hasattr(first, "header"))]
        return next(filter(None, map(frame_of, headed)), "")


class DetectionArrays:
    """A sampler of arrays of detections. Those that it keeps queue in `waiting` for their poses."""

    def __init__(self, options: IngestOptions, notes: CameraNotes) -> None:
        self.classes, self.notes = options.classes, notes
        self.waiting: deque[StampedArray] = deque()
        self._sampler = FrameSampler(options.every)

    def take(self, array: StampedArray, cameras: Sequence[CameraSynchroniser]) -> None:
        """Give an array to the camera whose images it describes, or else keep it if its topic is due another.

        An empty array is a miss, but must not take the turn of one that has found something.
        """
        if detections.has_numbered_classes(array.message, self.classes):
            why = "whose classes are numbers, so objects are named by number"
            self.notes.add(Choice("detections", array.topic, why, option="--classes", doubtful=True))
        if owners := [camera for camera in cameras if camera.topics.detections == array.topic]:
            for camera in owners:
                camera.detected(array.time, detections.to_detections(array.message, self.classes))
            return
        is_due = self._sampler.keeps((array.topic, "any array"), array.time)
        if self._sampler.keeps(array.topic, array.time) if array.message.detections else is_due:
            self.waiting.append(array)

    def due(self, transforms: TransformBuffer, frames: FrameIds, received: float) -> Iterator[StampedArray]:
        """Take and yield the arrays whose poses have come, or that have waited long enough."""
        while self.waiting:
            array, world = self.waiting[0], frames.world
            linked = [
                frame for frame in (frames.base, array.frame_id) if world and frame in transforms.paths(world)
            ]
            times = [transforms.newest(world, frame) for frame in linked if world and frame]
            if min(times, default=-1) < array.time and abs(received - array.received) < POSE_WAIT_SECONDS:
                return
            yield self.waiting.popleft()

    def observation(
        self, array: StampedArray, transforms: TransformBuffer, world: str | None, robot: str
    ) -> LabelsSeen:
        """Return an array as an event, with its 3D boxes placed in the world if tf allows."""
        placement = transforms.lookup(world, array.frame_id, array.time) if world else None
        if not placement and any(map(detections.is_3d_detection, array.message.detections)):
            why = f"but tf does not place {array.frame_id!r}, so they are put where the robot stood"
            option = "--tf"
            if world and array.frame_id in transforms.paths(world):
                why = f"but tf has no pose at the stamps of some, such as {array.time:.3f}"
                why, option = f"{why}, so those have no position", "--clock receipt"
            self.notes.add(Choice("detections", array.topic, why, option=option, doubtful=True))
        labels = detections.to_labels(array.message, self.classes, placement)
        return LabelsSeen(labels, time=array.time, robot=robot, source=array.topic[-200:])
