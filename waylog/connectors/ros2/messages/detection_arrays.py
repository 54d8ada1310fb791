"""The robot's own detections that go with no camera, such as 3D boxes, as observations that tf places."""

from collections import deque
from typing import Any, NamedTuple

from waylog.connectors.choices import Choice
from waylog.connectors.files.options import FrameSampler, IngestOptions
from waylog.connectors.ros2.messages import detections
from waylog.connectors.ros2.messages.cameras import CameraNotes
from waylog.connectors.ros2.messages.frame_ids import frame_of
from waylog.perception.transform import RigidTransform
from waylog.schemas.events import LabelsSeen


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

    def __init__(self, options: IngestOptions) -> None:
        self.classes, self.notes = options.classes, CameraNotes()
        self.waiting: deque[StampedArray] = deque()
        self._sampler = FrameSampler(options.every)

    def take(self, array: StampedArray) -> None:
        """Keep an array if its topic is due another.

        An empty array is a miss, but must not take the turn of one that has found something.
        """
        is_due = self._sampler.keeps((array.topic, "any array"), array.time)
        if self._sampler.keeps(array.topic, array.time) if array.message.detections else is_due:
            self.waiting.append(array)

    def check_classes(self, topic: str, message: Any) -> None:
        """Say so if an array's classes are numbers without names."""
        if detections.has_numbered_classes(message, self.classes):
            why = "whose classes are numbers, so objects are named by number"
            self.notes.add(Choice("detections", topic, why, option="--classes", doubtful=True))

    def observation(self, array: StampedArray, placement: RigidTransform | None, robot: str) -> LabelsSeen:
        """Return an array as an event. `placement` is the pose of its coordinate frame in the world."""
        self.check_classes(array.topic, array.message)
        if not placement and any(map(detections.is_3d_detection, array.message.detections)):
            why = f"but tf does not place {array.frame_id!r}, so they are put where the robot stood"
            self.notes.add(Choice("detections", array.topic, why, option="--tf", doubtful=True))
        labels = detections.to_labels(array.message, self.classes, placement)
        return LabelsSeen(labels, time=array.time, robot=robot, source=array.topic[-200:])
