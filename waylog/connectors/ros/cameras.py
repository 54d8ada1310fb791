"""One camera's images, thinned, and held for a moment so that their depth and their pose can arrive."""

from collections import deque
from dataclasses import dataclass
from typing import Any

from waylog.connectors.reading import Sampler
from waylog.connectors.ros.calibration import Calibration
from waylog.connectors.ros.topics import CameraTopics
from waylog.connectors.ros.transforms import frame_name

DEPTH_SECONDS = 0.2
"""How far apart an image and its depth may be."""
DEPTHS_KEPT = 30


@dataclass
class Shot:
    time: float
    received: float
    message: Any
    depth: "Shot | None" = None

    @property
    def frame(self) -> str:
        return frame_name(self.message.header.frame_id)

    def offer(self, depth: "Shot") -> None:
        nearest = abs(self.depth.time - self.time) if self.depth else DEPTH_SECONDS
        if abs(depth.time - self.time) < nearest:
            self.depth = depth


class Camera:
    def __init__(self, topics: CameraTopics, every: float) -> None:
        self.topics, self.sampler = topics, Sampler(every)
        self.waiting: deque[Shot] = deque()
        self.calibration: Calibration | None = None
        self.depth_calibration: Calibration | None = None
        self._depths: deque[Shot] = deque(maxlen=DEPTHS_KEPT)

    def calibrate(self, topic: str, info: Any) -> None:
        if topic == self.topics.info:
            self.calibration = Calibration.of(info, self.topics.image)
        if topic == self.topics.depth_info and self.topics.depth:
            self.depth_calibration = Calibration.of(info, self.topics.depth)

    def take(self, topic: str, shot: Shot) -> None:
        if topic == self.topics.depth:
            self._depths.append(shot)
            for each in self.waiting:
                each.offer(shot)
        elif self.sampler.keeps(topic, shot.time):
            self.waiting.append(shot)
            for depth in self._depths:
                shot.offer(depth)

    def has_all_for(self, shot: Shot) -> bool:
        has_depth = not self.topics.depth or bool(self._depths and self._depths[-1].time >= shot.time)
        return has_depth and (not self.topics.info or self.calibration is not None)
