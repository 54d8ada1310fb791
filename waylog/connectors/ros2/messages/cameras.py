"""One camera's images, thinned, and held for a moment so that their depth and their pose can arrive."""

import math
from collections import deque
from dataclasses import dataclass, replace
from typing import Any

from waylog.connectors.files.options import FrameSampler
from waylog.connectors.ros2.messages.calibration import Calibration
from waylog.connectors.ros2.messages.topics import CameraTopics
from waylog.connectors.ros2.messages.transforms import normalise_frame_id
from waylog.schemas.frames import Detection

DEPTH_SYNC_SECONDS = 0.2
"""How far apart an image and its depth may be."""
DETECTION_SYNC_SECONDS = 0.1
"""The same of its detections."""
SYNC_QUEUE_SIZE = 30


@dataclass
class StampedImage:
    time: float
    received: float
    message: Any
    depth: "StampedImage | None" = None
    detections: list[Detection] | None = None

    @property
    def frame(self) -> str:
        return normalise_frame_id(self.message.header.frame_id)

    def offer(self, depth: "StampedImage") -> None:
        nearest = abs(self.depth.time - self.time) if self.depth else DEPTH_SYNC_SECONDS
        if abs(depth.time - self.time) < nearest:
            self.depth = depth


class CameraSynchroniser:
    """If it `has_detector`, it keeps only images that the detector has spoken of, which may be few.

    It keeps all that were received from `watched_since` on.
    """

    def __init__(self, topics: CameraTopics, every: float) -> None:
        self.topics, self.sampler = topics, FrameSampler(every)
        self.name = topics.name[-200:]
        self.has_detector, self.watched_since = False, math.inf
        self.waiting: deque[StampedImage] = deque()
        self.calibration: Calibration | None = None
        self.depth_calibration: Calibration | None = None
        self._depths: deque[StampedImage] = deque(maxlen=SYNC_QUEUE_SIZE)
        self._images: deque[StampedImage] = deque(maxlen=SYNC_QUEUE_SIZE)
        self._detected: deque[tuple[float, list[Detection]]] = deque(maxlen=SYNC_QUEUE_SIZE)
        self._kept = self._detected_until = -math.inf

    @property
    def is_watched(self) -> bool:
        return self.watched_since < math.inf

    def wants(self, now: float, *, is_depth: bool) -> bool:
        """Whether a message of about that time could be of use, for a caller that can leave it unread."""
        lacks_depth = is_depth and bool(self.waiting) and not self._has_depth_for(self.waiting[-1])
        return self.is_watched or lacks_depth or abs(now - self._kept) >= self.sampler.every

    def calibrate(self, topic: str, info: Any) -> None:
        if topic == self.topics.info:
            self.calibration = Calibration.of(info, self.topics.image)
        if topic == self.topics.depth_info and self.topics.depth:
            self.depth_calibration = Calibration.of(info, self.topics.depth)

    def take(self, topic: str, shot: StampedImage) -> None:
        if topic == self.topics.depth:
            if not self.is_watched and shot.time < self._kept + self.sampler.every - DEPTH_SYNC_SECONDS:
                self._depths.clear()  # Too early for the next image, and each holds a chunk of its bag.
            self._depths.append(shot)
            for each in self.waiting:
                each.offer(shot)
            return
        if shot.received >= self.watched_since:
            self._keep(shot)
        if self.has_detector:
            self._images.append(shot)
            self._pair()
        else:
            self._sample(shot)

    def detected(self, time: float, detections: list[Detection]) -> None:
        self._detected.append((time, detections))
        self._pair()

    def has_all_for(self, shot: StampedImage) -> bool:
        """Tracking needs no calibration, and should not lag for want of one."""
        if self.is_watched:
            return self._has_depth_for(shot) and (not self.has_detector or self._detected_until >= shot.time)
        return self._has_depth_for(shot) and (not self.topics.info or self.calibration is not None)

    def _has_depth_for(self, shot: StampedImage) -> bool:
        return not self.topics.depth or bool(self._depths and self._depths[-1].time >= shot.time)

    def _pair(self) -> None:
        while self._detected and self._images and self._detected[0][0] <= self._images[-1].time:
            time, detections = self._detected.popleft()
            _, index = min((abs(each.time - time), index) for index, each in enumerate(self._images))
            if abs((shot := self._images[index]).time - time) <= DETECTION_SYNC_SECONDS:
                shot.detections, self._detected_until = detections, shot.time
                self._sample(replace(shot, received=self._images[-1].received))

    def _sample(self, shot: StampedImage) -> None:
        if not self.is_watched and self.sampler.keeps(self.topics.image, shot.time):
            self._keep(shot)

    def _keep(self, shot: StampedImage) -> None:
        self._kept = shot.time
        self.waiting.append(shot)
        for depth in self._depths:
            shot.offer(depth)
