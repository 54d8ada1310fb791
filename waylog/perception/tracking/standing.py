"""Knows by depth that a container still stands in its first box, where it needs no tracker.

So bins that look alike are not confused, and an arm can pass over them.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from waylog.perception.decoded_frame import DecodedFrame
from waylog.perception.tracking.boxes import Rect
from waylog.perception.tracking.colours import TrackingImage
from waylog.perception.tracking.depth import MOVED_SHARE, Container, container_of, knows_up, sight_of
from waylog.perception.tracking.silhouette import Silhouette, TrackEstimate, corners_of
from waylog.perception.tracking.tracker import TrackedObject
from waylog.perception.transform import FloatArray
from waylog.schemas.watches import Target

MIN_VISIBLE_SHARE, CLEAR_SHARE = 0.15, 0.9
"""The shares of its rim that must be in sight for a container to be seen, and to be clear of the arm."""
POSE_TOLERANCE = 0.02
"""A camera stands still while its pose shifts a rim by less than this share of the rim's distance."""
MAX_BLIND_SECONDS = 2.0
"""How long a container is taken to stand in frames that have no depth."""

StartTracks = Callable[[TrackingImage, float, Mapping[str, Rect]], None]
"""Starts to track targets from their boxes in a frame of some time."""


@dataclass
class _Stand:
    """A container in its first box."""

    box: Rect
    container: Container
    local_rim: FloatArray
    """Its rim relative to the camera, where jitter in the pose does not reach it."""
    last_clear: tuple[TrackingImage, float]
    """The latest frame in which nothing covered its rim, with that frame's time."""
    visible_share: float = 1.0

    def is_there(self, frame: DecodedFrame) -> bool:
        """Return whether neither it nor the camera has moved, and note how much of it is in sight."""
        rim = frame.pose(self.local_rim)
        if knows_up(frame):
            shifts = np.linalg.norm(rim - self.container.rim, axis=1)
            if np.mean(shifts / self.local_rim[:, 2]) > POSE_TOLERANCE:
                return False
        is_reached, is_passed = sight_of(frame, rim)
        self.visible_share = float(is_reached.mean())
        return bool(is_passed.mean() <= MOVED_SHARE)

    def estimate(self, image: TrackingImage) -> TrackEstimate:
        """Return its estimate, in which its box has to serve as its shape."""
        if self.visible_share < MIN_VISIBLE_SHARE:
            return TrackEstimate(None, 1.0)
        mask = np.zeros((round(image.box.height), round(image.box.width)), bool)
        mask[self.box.scaled(image.scale).grown(0.8).slices] = True
        outline = corners_of(self.box)
        shape = Silhouette(mask, outline, outline, self.visible_share, held=False, has_moved=False)
        return TrackEstimate(self.box, 1.0, shape)


class StandingContainers:
    """The containers of a watch whose rims have not moved since its first frame."""

    def __init__(self, targets: Sequence[Target]) -> None:
        self._starts = [
            TrackedObject(target, "seen", 1.0, Rect(*target.box)) for target in targets if target.box
        ]
        self._stands: dict[str, _Stand] = {}
        self._depth_time = 0.0

    @property
    def containers(self) -> dict[str, Container]:
        return {name: stand.container for name, stand in self._stands.items()}

    def follow(self, image: TrackingImage, time: float, start: StartTracks) -> dict[str, TrackEstimate]:
        """Take the next frame, and return the estimates of the containers that still stand, by name.

        Each of the others is handed to `start`, with the last frame in which its rim was clear.
        """
        self._learn_rims(image, time)
        frame, ended = image.depth, defaultdict[tuple[TrackingImage, float], dict[str, Rect]](dict)
        if frame:
            self._depth_time = time
        for name, stand in list(self._stands.items()):
            if not (stand.is_there(frame) if frame else time - self._depth_time <= MAX_BLIND_SECONDS):
                ended[stand.last_clear][name] = self._stands.pop(name).box
            elif frame and stand.visible_share >= CLEAR_SHARE:
                stand.last_clear = image, time
        for clear, boxes in ended.items():
            start(*clear, boxes)
        return {name: stand.estimate(image) for name, stand in self._stands.items()}

    def _learn_rims(self, image: TrackingImage, time: float) -> None:
        """Find the rim in each container's box, if this is the first frame."""
        frame, starts, self._starts = image.depth, self._starts, []
        for holder in starts:
            is_container = holder.target.holds == "inside"
            if is_container and frame and holder.box and (container := container_of(frame, holder, starts)):
                rim = frame.pose.inverse(container.rim)
                self._stands[holder.target.name] = _Stand(holder.box, container, rim, (image, time))
