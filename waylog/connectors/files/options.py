"""How a recording is to be read, and what those choices do to its events whatever its format."""

import math
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import asdict, dataclass
from dataclasses import replace as with_fields
from typing import Annotated, Any, Literal

from msgspec import Meta
from msgspec.structs import replace

from waylog.connectors.sources import Recording
from waylog.perception.transform import RigidTransform, rounded
from waylog.projections.views import turn_extent
from waylog.schemas.edits import CorrectTrajectory, NamePlace
from waylog.schemas.events import Label, LabelsSeen, MapNamed, Observation, PoseMeasured
from waylog.schemas.fields import Name, Note, Terms
from waylog.schemas.floor_plans import SetFloorPlan
from waylog.schemas.frames import FrameCaptured
from waylog.schemas.identity import short_hash
from waylog.schemas.ledger import SourceEvent

DEFAULT_FRAME_INTERVAL = 2.0
MODEL_OPTIONS = "detector", "captioner", "vocabulary", "image_embedder"
NO_POSES_HINT = "Give the place from which it was recorded as --pose X,Y,YAW, or ingest its poses first."

PlanarPose = tuple[float, float, float]
"""x, y and yaw."""
TrajectoryAxes = Literal["body", "optical", "y-down"]
"""What a trajectory's poses are of: a body whose x points forward, or a camera's optical coordinate frame.
With `y-down` it is a camera too, and the map's y points down, as in KITTI."""


@dataclass(frozen=True)
class IngestOptions:
    """The options for reading a recording: how often to keep a frame, and which poses, models and topics."""

    every: Annotated[float, Meta(ge=0, le=1e9)] = DEFAULT_FRAME_INTERVAL
    """The seconds between the frames that are kept of each camera."""
    pose: PlanarPose | None = None
    """Where the robot stood, for a recording that has no poses."""
    origin: PlanarPose | None = None
    """Where the recording's zero lies in the scope's coordinate frame."""
    start: float | None = None
    """The time of the first frame or pose, in a video, folder or trajectory that has no times."""
    robot: Name | None = None
    detector: Note | None = None
    captioner: Note | None = None
    vocabulary: Terms | None = None
    """The words for a detector that takes some."""
    image_embedder: Note | None = None
    cameras: tuple[str, ...] = ()
    camera_info: str | None = None
    depth: str | None = None
    depth_info: str | None = None
    odometry: str | None = None
    tf: tuple[str, ...] = ()
    map_frame: str | None = None
    base_frame: str | None = None
    depth_scale: Annotated[float, Meta(ge=1e-3, le=1e9)] | None = None
    """How many of the depth's units make a metre."""
    detections: tuple[str, ...] = ()
    """The topics of the robot's own detections, or `none`."""
    classes: tuple[str, ...] = ()
    """The names of the classes that those give as numbers."""
    intrinsics: tuple[float, float, float, float] | None = None
    """fx, fy, cx and cy, for a folder of images or a bag's one camera."""
    trajectory: str | None = None
    """The file of the poses for a folder of images."""
    trajectory_axes: TrajectoryAxes | None = None
    clock: Literal["stamps", "receipt"] | None = None
    """Whether to trust every stamp, or to match every stream to the poses by the times of receipt."""
    camera_axes: Literal["optical", "body"] | None = None
    """Whether the images' coordinate frames have z forward, or x."""
    after_reset: Literal["join", "stop"] | None = None
    """What becomes of the rest of a bag in which odometry starts again from zero."""
    floor_plan: str | None = None
    """The topic of a bag's occupancy grid, or `none`."""
    private: bool | None = None
    """Whether no temporary file may hold the recording's pictures. It changes no event."""

    @property
    def identity(self) -> dict[str, Any]:
        """The options as they count towards a recording's identity, by which a repeat is known.

        Those after `base_frame`, `vocabulary` and `image_embedder` count only if they are given, so adding
        one changes no stored identity.
        """
        values = asdict(self) | {"private": None}
        always = set(list(values)[: list(values).index("base_frame") + 1]) - {"vocabulary", "image_embedder"}
        return {name: value for name, value in values.items() if name in always or value not in (None, ())}

    @property
    def models(self) -> dict[str, Any]:
        """The options that choose models, by the names that a frame and `VisionModels` have for them."""
        return {name: getattr(self, name) for name in MODEL_OPTIONS}

    def apply(self, recording: Recording) -> Recording:
        """Return the recording with the chosen models named on its frames, and moved by `origin`."""
        models: tuple[str | None, ...]
        models = (self.detector, self.captioner) if recording.has_frames else (None, None)
        if recording.has_frames and self.vocabulary:
            models += (short_hash(self.vocabulary),)
        if recording.has_frames and self.image_embedder:
            models += (self.image_embedder,)
        if not (any(models) or self.origin):
            return recording
        source = short_hash(recording.source, models, self.origin)
        map_event = None if self.origin else recording.map
        events, appendix = self._adjusted(recording.events), self._adjusted(recording.appendix)
        return with_fields(recording, source=source, events=events, appendix=appendix, map=map_event)

    def _adjusted(self, events: Iterable[SourceEvent]) -> Iterator[SourceEvent]:
        """Yield the events with the models named on each frame, and their positions moved by `origin`.

        With an origin, the event that names the recording's own coordinate frame is left out.
        """
        origin = RigidTransform.planar(*self.origin) if self.origin else None
        for event in events:
            if isinstance(event, FrameCaptured) and any(self.models.values()):
                event = replace(event, **self.models)
            if not (origin and isinstance(event, MapNamed)):
                yield transform_event(event, origin) if origin else event


def transform_event(event: SourceEvent, origin: RigidTransform) -> SourceEvent:
    """Return the event with its positions and headings in the coordinate frame in which `origin` is given."""
    if isinstance(event, PoseMeasured):
        return _transform_pose(event, origin)
    if isinstance(event, CorrectTrajectory):
        keyframes = []
        for old in event.poses:
            new = _transform_pose(PoseMeasured(old.x, old.y, old.z or 0, old.yaw or 0, time=0), origin)
            keyframes.append(replace(old, x=new.x, y=new.y, yaw=None if old.yaw is None else new.yaw))
        return replace(event, poses=tuple(keyframes))
    if isinstance(event, NamePlace):
        points = event.centre, *(event.polygon or ())
        centre, *corners = (point and rounded(origin((*point, 0)[:3])[: len(point)]) for point in points)
        return replace(event, centre=centre, polygon=corners or None)
    if isinstance(event, SetFloorPlan) and event.grid:
        x, y, yaw = event.grid.origin
        corner = _transform_pose(PoseMeasured(x, y, 0, yaw, time=0), origin)
        return replace(event, grid=replace(event.grid, origin=[corner.x, corner.y, corner.yaw]))
    if isinstance(event, FrameCaptured | Observation) and event.camera_pose:
        event = replace(event, camera_pose=(origin @ RigidTransform.of(event.camera_pose)).placement)
    if isinstance(event, LabelsSeen):
        regions = event.regions and [_transform_label(region, origin) for region in event.regions]
        labels = tuple(_transform_label(label, origin) for label in event.labels)
        return replace(event, labels=labels, regions=regions)
    return event


def _transform_pose(pose: PoseMeasured, origin: RigidTransform) -> PoseMeasured:
    """Return the pose in the coordinate frame in which `origin` is given."""
    heading = math.remainder(pose.yaw + origin.yaw, math.tau)
    x, y, z, yaw = rounded([*origin((pose.x, pose.y, pose.z)), heading])
    return replace(pose, x=x, y=y, z=z, yaw=yaw)


def _transform_label(label: Label, origin: RigidTransform) -> Label:
    """Return the label with its position, bearing and extent in the coordinate frame of `origin`."""
    position = label.position and rounded(origin(label.position))
    bearing = label.bearing and rounded(origin.rotation @ label.bearing)
    extent = label.extent and turn_extent(label.extent, origin.yaw)
    return replace(label, position=position, bearing=bearing, extent=extent)


class FrameSampler:
    """A rate limiter that keeps one frame of each camera each `every` seconds."""

    def __init__(self, every: float) -> None:
        self.every = every
        self._last_kept: dict[Hashable, float] = {}

    def keeps(self, camera: Hashable, time: float) -> bool:
        """Return whether to keep the camera's frame of this time, and if so remember it as the last kept."""
        if is_due := abs(time - self._last_kept.get(camera, -math.inf)) >= self.every - 1e-4:
            self._last_kept[camera] = time
        return is_due
