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
from contextlib import suppress

from msgspec.structs import replace

from waylog.connectors.files.options import DEFAULT_FRAME_INTERVAL, FrameSampler
from waylog.processors.rebuild_progress import Rebuilding
from waylog.projections.views import Task
from waylog.replay.replica import Replica
from waylog.schemas.frames import FrameCaptured
from waylog.schemas.ledger import SourceEvent
from waylog.schemas.task_events import CancelTask, ResumeTask, StartTask, WatchTask, watches_of
from waylog.schemas.watches import Watch, Watched

REFRESH_SECONDS = 0.5

logger = logging.getLogger(__name__)


class WatchMarker:
    """Marks the frames of watched cameras with the watch that the tracker is to follow in them.

    The models describe only a watch's first frame, and one frame each `every` seconds.
    """

    def __init__(self, every: float) -> None:
        self.watches: dict[str, dict[str, Watch]] = {}
        """By robot, the watches of its current task, by id."""
        self.begun: set[str] = set()
        """The ids of the watches whose first frame has been marked."""
        self._frame_counts, self._sampler = Counter[str](), FrameSampler(every)

    def marked(self, frame: FrameCaptured) -> FrameCaptured | None:
        """Return the frame marked with the watch that covers it, or None if no watch does."""
        for name, watch in self.watches.get(frame.robot, {}).items():
            if watch.camera == frame.camera:
                number = self._frame_counts[name]
                self._frame_counts[name] += 1
                if watch.first <= number and (watch.last is None or number <= watch.last):
                    begins = name not in self.begun
                    self.begun.add(name)
                    described = self.is_due(frame) or begins
                    # A frame that no model describes needs no detector. Its own boxes say what to blank.
                    detections = frame.detections if described else frame.detections or []
                    watched = Watched(name, watch, begins, described)
                    return replace(frame, watched=watched, detections=detections)
        return None

    def cameras(self) -> set[tuple[str, str]]:
        """Return the robot and camera of each watch that has not passed its last frame."""
        return {
            (robot, watch.camera)
            for robot, watches in self.watches.items()
            for name, watch in watches.items()
            if watch.last is None or self._frame_counts[name] <= watch.last
        }

    def is_due(self, frame: FrameCaptured) -> bool:
        """Return whether the frame is its camera's next sample for the models, and if so count it."""
        return self._sampler.keeps(frame.lane, frame.time)


def subsample_frames(events: Iterable[SourceEvent], every: float) -> Iterator[SourceEvent]:
    """Yield the events with every frame that a task watches, and of the others one each `every` seconds."""
    marker, cameras = WatchMarker(every), set()
    task_watches: dict[str, dict[str, Watch]] = {}
    robot_tasks: dict[tuple[str, str], str] = {}
    slots: dict[str, str] = {}  # A queued task has a slot of its own, and those that take over share one.
    for event in events:
        match event:
            case FrameCaptured():
                cameras.add(event.camera)
                if kept := marker.marked(event) or (event if marker.is_due(event) else None):
                    yield kept
                continue
            case StartTask():
                slots[event.task] = "" if event.priority is None else event.task
                task_watches[event.task] = watches_of(event)
                robot_tasks[event.robot, slots[event.task]] = event.task
            case WatchTask():
                task_watches[event.task] = watches_of(event)
            case ResumeTask():
                robot_tasks[event.robot, slots.get(event.task, "")] = event.task
            case CancelTask(goal=None):
                robot_tasks = {slot: task for slot, task in robot_tasks.items() if task != event.task}
        marker.watches = {}
        for (robot, _), task in robot_tasks.items():
            marker.watches.setdefault(robot, {}).update(task_watches.get(task, {}))
        yield event
    for watch in (by_id[name] for by_id in task_watches.values() for name in by_id.keys() - marker.begun):
        details = watch.camera, watch.first, ", ".join(sorted(cameras)) or "none"
        logger.warning("Nothing was followed: camera %r has no frame %d. The cameras are: %.200s.", *details)


def watches_by_robot(tasks: Iterable[Task]) -> dict[str, dict[str, Watch]]:
    """Return the watches of all of each robot's tasks, by their ids."""
    watches: dict[str, dict[str, Watch]] = {}
    for task in tasks:
        watches.setdefault(task.robot, {}).update(task.watches)
    return watches


class LiveWatches:
    """A cache of what the live tasks of a scope watch, read from the fold at most twice a second."""

    def __init__(self, replica: Replica, scope: str) -> None:
        self._replica, self._scope = replica, scope
        self._marker, self._expires = WatchMarker(DEFAULT_FRAME_INTERVAL), -math.inf

    def cameras(self) -> set[tuple[str, str]]:
        """Return each robot and camera that must now send every frame."""
        return self._fresh_marker().cameras()

    def marked(self, event: SourceEvent) -> SourceEvent:
        """Return the event, marked with its watch if it is a frame that a live task watches."""
        if isinstance(event, FrameCaptured):
            return self._fresh_marker().marked(event) or event
        return event

    def invalidate(self) -> None:
        """Expire the cache after a command, so that the very next frame obeys the command."""
        self._expires = -math.inf

    def _fresh_marker(self) -> WatchMarker:
        """Return the marker, with its watches read again from the fold if they have expired."""
        if time.monotonic() >= self._expires:
            # A rebuild must not hold up frames. Until it ends, the watches stay as they were.
            with suppress(Rebuilding), self._replica.view(self._scope, patience=0) as view:
                tasks = [task for task in view.tasks.current() if task.live]
                self._marker.watches = watches_by_robot(tasks)
                # After this process restarts, the starting boxes no longer show where anything is.
                self._marker.begun |= {name for task in tasks for name in task.tracks}
            self._expires = time.monotonic() + REFRESH_SECONDS
        return self._marker
