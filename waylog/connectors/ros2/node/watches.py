"""Which of the node's cameras a task watches. Those give every frame, marked with what to follow."""

import logging
import math
from collections.abc import Sequence

from msgspec.structs import replace

from waylog.connectors.ros2.messages.cameras import CameraSynchroniser
from waylog.connectors.watch_marker import WatchMarker
from waylog.schemas.frames import FrameCaptured
from waylog.schemas.ledger import SourceEvent

LOOK_BACK_SECONDS = 1.0
"""The node learns of a task a moment late, while the frames of that moment wait in the middleware."""

logger = logging.getLogger(__name__)


class CameraWatches(WatchMarker):
    """The node's watch marker, which also makes each watched camera keep every frame.

    Another thread sets its `watches`, since the fold may be beyond a network.
    """

    def __init__(self, cameras: Sequence[CameraSynchroniser], robot: str, every: float) -> None:
        super().__init__(every)
        self._cameras, self._robot = {camera.name: camera for camera in cameras}, robot
        self._wanted: set[str] = set()

    def update(self, now: float) -> None:
        """Switch each camera between keeping every frame and sampling, as the watches now require."""
        wanted = {camera for robot, camera in self.cameras() if robot == self._robot}
        for name, camera in self._cameras.items():
            since = min(camera.watched_since, now - LOOK_BACK_SECONDS)
            camera.watched_since = since if name in wanted else math.inf
        for name in sorted(wanted - self._wanted):
            if name in self._cameras:
                logger.info("A task watches %s, so every frame is kept.", name)
            else:
                known = ", ".join(self._cameras) or "none"
                logger.warning("A task watches the camera %r, and this node's cameras are: %s.", name, known)
        self._wanted = wanted

    def kept(self, event: SourceEvent) -> SourceEvent | None:
        """Return the event, marked if it is a watched frame, or None if it is a frame to drop.

        Frames from before a watch's `first`, or after its end, are subsampled as usual.
        """
        if not isinstance(event, FrameCaptured):
            return event
        if (marked := self.marked(event)) is None:
            return event if self.is_due(event) else None
        if marked.watched and self._lacks_detections(event):
            return replace(marked, watched=replace(marked.watched, described=False))
        return marked

    def is_due(self, frame: FrameCaptured) -> bool:
        return not self._lacks_detections(frame) and super().is_due(frame)

    def _lacks_detections(self, frame: FrameCaptured) -> bool:
        """Return whether the robot's own detector skipped the frame. No model of Waylog's is to stand in."""
        camera = self._cameras.get(frame.camera)
        return bool(camera and camera.has_detector and frame.detections is None)
