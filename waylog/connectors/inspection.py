"""What an ingest would make of a recording, found by reading it as an ingest does."""

from collections import Counter
from itertools import chain

from msgspec.structs import replace

from waylog.connectors.choices import Choice
from waylog.connectors.frame_counts import FrameCounts, count_frame
from waylog.connectors.sources import Recording, is_recording_metadata
from waylog.schemas.events import InputRefused, Observation, PoseMeasured
from waylog.schemas.fields import Value
from waylog.schemas.frames import FrameCaptured
from waylog.topics.catalogue import topic_of

MAX_REASONS = 10


class RecordedRobot(Value, frozen=True):
    """What a recording holds of one robot."""

    name: str
    since: float
    until: float
    poses: int
    cameras: dict[str, FrameCounts]
    """By each camera's name."""


class Inspection(Value, frozen=True):
    """What `ingest` would take from a recording, and what it would leave out."""

    choices: list[Choice]
    robots: list[RecordedRobot]
    coordinate_frame: str | None
    """That of the poses, if the recording names one."""
    events: dict[str, int]
    """How many would be appended to each topic."""
    frames: FrameCounts
    rejected: int
    """The parts that cannot be read. The scope may reject more, such as a report of an unknown task."""
    reasons: list[str]
    """The first few reasons for those."""
    needs_poses: str | None
    """Why `ingest` would refuse it, unless the scope has poses already."""


def inspect_recording(recording: Recording) -> Inspection:
    """Read a recording to its end, and return what it holds."""
    robots: dict[str, RecordedRobot] = {}
    events, frames, rejected = Counter[str](), FrameCounts(), 0
    reasons: list[str] = []
    for event in chain(recording.events, recording.appendix):
        if isinstance(event, InputRefused):
            rejected += 1
            if len(reasons) < MAX_REASONS:
                line = event.origin and event.origin.line
                reasons.append(f"line {line}: {event.reason}" if line else event.reason)
        elif not is_recording_metadata(event):
            events[topic_of(type(event)).value] += 1
        if isinstance(event, FrameCaptured):
            frames = count_frame(frames, event)
        if isinstance(event, PoseMeasured | FrameCaptured | Observation):
            robots[event.robot] = _with_event(robots.get(event.robot), event)
    return Inspection(
        choices=list(recording.choices),  # A reader may have added some while it was read.
        robots=list(robots.values()),
        coordinate_frame=recording.map.frame if recording.map else None,
        events=dict(events),
        frames=frames,
        rejected=rejected,
        reasons=reasons,
        needs_poses=recording.no_poses_message,
    )


def _with_event(
    robot: RecordedRobot | None, event: PoseMeasured | FrameCaptured | Observation
) -> RecordedRobot:
    """Return a robot's summary with one more of its events."""
    robot = robot or RecordedRobot(event.robot, event.time, event.time, 0, {})
    if isinstance(event, FrameCaptured):
        robot.cameras[event.camera] = count_frame(robot.cameras.get(event.camera, FrameCounts()), event)
    return replace(
        robot,
        since=min(robot.since, event.time),
        until=max(robot.until, event.time),
        poses=robot.poses + isinstance(event, PoseMeasured),
    )
