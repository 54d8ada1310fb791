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


def options_for_task(options: IngestOptions, task: StartTask) -> IngestOptions:
    """Return the options for a recording that a task watches: the task's robot, and few models or none.

    No model runs unless it is asked for, or a target has no box, colour or cover to start from.
    """
    targets = (target for watch in task.watch for target in watch.things)
    needs_detector = any(not (target.box or target.colour or target.under) for target in targets)
    detector = options.detector or (None if needs_detector else NO_MODEL)
    return replace(options, robot=task.robot, detector=detector, captioner=options.captioner or NO_MODEL)


@contextmanager
def open_for_task(path: Path, options: IngestOptions, task: StartTask) -> Iterator[Recording]:
    """Open a recording with the task's start put before its events, keeping every frame that it watches.

    A task that waits is resumed after the last frame.
    """
    resume = [ResumeTask(task.task, time=task.time, robot=task.robot)] if task.waits or task.recall else []
    only_tracks = {str(name).lower() for name in (options.detector, options.captioner)} == {NO_MODEL}
    with open_recording(path, replace(options, every=0)) as whole:
        yield replace(
            whole,
            source=short_hash(whole.source, task, options.every),
            events=subsample_frames(chain([task], whole.events, resume), options.every),
            total=None,
            no_poses_message=None if only_tracks else whole.no_poses_message,
        )
