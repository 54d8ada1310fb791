"""Marking each frame of a watched camera with what to follow in it.

The perceiver runs ahead of the fold, so it cannot ask the fold. A recording's frames are marked from the
commands before them in that recording, which gives one result at any batch size. Live frames are marked from
the tasks as they were last folded.
"""

import logging
import math
import time
from collections import Counter
from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from waylog.connectors.files.options import DEFAULT_FRAME_INTERVAL, FrameSampler
from waylog.replay.replica import Replica
from waylog.schemas.frames import FrameCaptured
from waylog.schemas.ledger import SourceEvent
from waylog.schemas.task_events import CancelTask, ResumeTask, StartTask, WatchTask, watches_of
from waylog.schemas.watches import Watch, Watched

REFRESH_SECONDS = 0.5

logger = logging.getLogger(__name__)


class WatchMarker:
    def __init__(self, every: float) -> None:
        self.watches: dict[str, dict[str, Watch]] = {}
        """Of each robot's current task, by id."""
        self.begun: set[str] = set()
        self._counts, self._sampler = Counter[str](), FrameSampler(every)

    def marked(self, frame: FrameCaptured) -> FrameCaptured | None:
        """None if nothing follows this frame."""
        for name, watch in self.watches.get(frame.robot, {}).items():
            if watch.camera == frame.camera:
                number = self._counts[name]
                self._counts[name] += 1
                if watch.first <= number and (watch.last is None or number <= watch.last):
                    begins = name not in self.begun
                    self.begun.add(name)
                    described = self.is_due(frame) or begins
                    watched = Watched(name, watch, begins, described)
                    return replace(frame, watched=watched, detections=frame.detections if described else [])
        return None

    def cameras(self) -> set[tuple[str, str]]:
        return {
            (robot, watch.camera)
            for robot, watches in self.watches.items()
            for name, watch in watches.items()
            if watch.last is None or self._counts[name] <= watch.last
        }

    def is_due(self, frame: FrameCaptured) -> bool:
        return self._sampler.keeps(frame.lane, frame.time)


def subsample_frames(events: Iterable[SourceEvent], every: float) -> Iterator[SourceEvent]:
    """A recording with every frame that a task watches, and of the others one every so many seconds."""
    marker, cameras = WatchMarker(every), set()
    asked: dict[str, dict[str, Watch]] = {}
    current: dict[str, str] = {}
    for event in events:
        match event:
            case FrameCaptured():
                cameras.add(event.camera)
                if kept := marker.marked(event) or (event if marker.is_due(event) else None):
                    yield kept
                continue
            case StartTask():
                asked[event.task], current[event.robot] = watches_of(event), event.task
            case WatchTask():
                asked[event.task] = watches_of(event)
            case ResumeTask():
                current[event.robot] = event.task
            case CancelTask(goal=None):
                current = {robot: task for robot, task in current.items() if task != event.task}
        marker.watches = {robot: asked.get(task, {}) for robot, task in current.items()}
        yield event
    for watch in (each[name] for each in asked.values() for name in each.keys() - marker.begun):
        details = watch.camera, watch.first, ", ".join(sorted(cameras)) or "none"
        logger.warning("Nothing was followed: camera %r has no frame %d. The cameras are: %.200s.", *details)


class LiveWatches:
    """What the live tasks of a scope watch. It asks the fold at most twice a second."""

    def __init__(self, replica: Replica, scope: str) -> None:
        self._replica, self._scope = replica, scope
        self._marker, self._expires = WatchMarker(DEFAULT_FRAME_INTERVAL), -math.inf

    def cameras(self) -> set[tuple[str, str]]:
        """Each robot and camera that must now send every frame."""
        return self._current().cameras()

    def marked(self, event: SourceEvent) -> SourceEvent:
        if isinstance(event, FrameCaptured):
            return self._current().marked(event) or event
        return event

    def forget(self) -> None:
        """After a command, so that the very next frame obeys it."""
        self._expires = -math.inf

    def _current(self) -> WatchMarker:
        if time.monotonic() >= self._expires:
            with self._replica.view(self._scope) as view:
                tasks = [task for task in view.tasks.current() if task.live]
                self._marker.watches = {task.robot: task.watches for task in tasks}
                # After this process restarts, the starting boxes no longer show where anything is.
                self._marker.begun |= {name for task in tasks for name in task.tracks}
            self._expires = time.monotonic() + REFRESH_SECONDS
        return self._marker
