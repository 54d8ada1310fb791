"""A recording with a task put before it, for formats such as video that cannot hold one."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain
from pathlib import Path

from waylog.connectors.files.formats import open_recording
from waylog.connectors.files.options import IngestOptions
from waylog.connectors.sources import Recording
from waylog.connectors.watch_marker import subsample_frames
from waylog.models.vision import NO_MODEL
from waylog.schemas.identity import short_hash
from waylog.schemas.task_events import ResumeTask, StartTask


def options_for_task(reading: IngestOptions, task: StartTask) -> IngestOptions:
    """No model runs unless it is asked for, or a thing has nothing else to start from."""
    is_needed = any(not (t.box or t.colour or t.under) for watch in task.watch for t in watch.things)
    detector = reading.detector or (None if is_needed else NO_MODEL)
    return replace(reading, robot=task.robot, detector=detector, captioner=reading.captioner or NO_MODEL)


@contextmanager
def open_for_task(path: Path, reading: IngestOptions, task: StartTask) -> Iterator[Recording]:
    """A task that waits is resumed after the last frame."""
    resume = [ResumeTask(task.task, time=task.time, robot=task.robot)] if task.waits or task.recall else []
    only_tracks = {str(name).lower() for name in (reading.detector, reading.captioner)} == {NO_MODEL}
    with open_recording(path, replace(reading, every=0)) as whole:
        yield replace(
            whole,
            source=short_hash(whole.source, task, reading.every),
            events=subsample_frames(chain([task], whole.events, resume), reading.every),
            total=None,
            lacks_poses=None if only_tracks else whole.lacks_poses,
        )
