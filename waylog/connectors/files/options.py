"""How a recording is to be read, and what those choices do to its events whatever its format."""

import math
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass
from dataclasses import replace as with_fields
from typing import Annotated, cast

from msgspec import Meta
from msgspec.structs import replace

from waylog.connectors.sources import Recording
from waylog.perception.transform import RigidTransform, rounded
from waylog.schemas.edits import CorrectTrajectory, NamePlace
from waylog.schemas.events import LabelsSeen, MapNamed, Observation, PoseMeasured
from waylog.schemas.fields import Name, Note
from waylog.schemas.frames import FrameCaptured
from waylog.schemas.identity import short_hash
from waylog.schemas.ledger import SourceEvent

DEFAULT_FRAME_INTERVAL = 2.0
NO_POSES_HINT = "Give the place from which it was recorded as --pose X,Y,YAW, or ingest its poses first."

PlanarPose = tuple[float, float, float]
"""x, y and yaw."""


@dataclass(frozen=True)
class IngestOptions:
    every: Annotated[float, Meta(ge=0, le=1e9)] = DEFAULT_FRAME_INTERVAL
    pose: PlanarPose | None = None
    origin: PlanarPose | None = None
    start: float | None = None
    robot: Name | None = None
    detector: Note | None = None
    captioner: Note | None = None
    cameras: tuple[str, ...] = ()
    camera_info: str | None = None
    depth: str | None = None
    depth_info: str | None = None
    odometry: str | None = None
    tf: tuple[str, ...] = ()
    map_frame: str | None = None
    base_frame: str | None = None

    def applied(self, recording: Recording) -> Recording:
        """With its frames asking for the models, and with its positions moved to the origin."""
        models = (self.detector, self.captioner) if recording.has_frames else (None, None)
        if not (any(models) or self.origin):
            return recording
        return with_fields(
            recording,
            source=short_hash(recording.source, models, self.origin),
            events=self._adjusted(recording.events),
            map=None if self.origin else recording.map,
        )

    def _adjusted(self, events: Iterable[SourceEvent]) -> Iterator[SourceEvent]:
        origin = RigidTransform.planar(*self.origin) if self.origin else None
        for event in events:
            if isinstance(event, FrameCaptured):
                event = replace(event, detector=self.detector, captioner=self.captioner)
            if not (origin and isinstance(event, MapNamed)):
                yield transform_event(event, origin) if origin else event


def transform_event(event: SourceEvent, origin: RigidTransform) -> SourceEvent:
    """The event in the frame in which `origin` is given."""
    if isinstance(event, PoseMeasured):
        x, y, z, yaw = rounded(
            [*origin((event.x, event.y, event.z)), math.remainder(event.yaw + origin.yaw, math.tau)]
        )
        return replace(event, x=x, y=y, z=z, yaw=yaw)
    if isinstance(event, CorrectTrajectory):
        poses = (
            transform_event(PoseMeasured(k.x, k.y, k.z or 0, k.yaw or 0, time=0), origin) for k in event.poses
        )
        keyframes = (
            replace(old, x=new.x, y=new.y, yaw=None if old.yaw is None else new.yaw)
            for old, new in zip(event.poses, cast("Iterator[PoseMeasured]", poses), strict=True)
        )
        return replace(event, poses=tuple(keyframes))
    if isinstance(event, NamePlace):
        centre, *corners = (
            each and rounded(origin((*each, 0))[:2]) for each in (event.centre, *(event.polygon or ()))
        )
        return replace(event, centre=centre, polygon=corners or None)
    if isinstance(event, FrameCaptured | Observation) and event.camera_pose:
        event = replace(event, camera_pose=(origin @ RigidTransform.of(event.camera_pose)).placement)
    if isinstance(event, LabelsSeen):
        labels = (
            replace(
                each,
                position=each.position and rounded(origin(each.position)),
                bearing=each.bearing and rounded(origin.rotation @ each.bearing),
            )
            for each in event.labels
        )
        return replace(event, labels=tuple(labels))
    return event


class FrameSampler:
    """Keeps one frame of each camera every so many seconds."""

    def __init__(self, every: float) -> None:
        self.every = every
        self._kept: dict[Hashable, float] = {}

    def keeps(self, camera: Hashable, time: float) -> bool:
        if is_due := abs(time - self._kept.get(camera, -math.inf)) >= self.every - 1e-4:
            self._kept[camera] = time
        return is_due
