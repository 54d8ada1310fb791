"""Camera frames. They stay out of the ledger, which holds only what was made of them."""

from typing import Annotated, Literal

from msgspec import Meta

from waylog.schemas.events import Event, NestedRecord
from waylog.schemas.fields import (
    MAX_LABELS,
    Coordinate,
    Fraction,
    Intrinsics,
    LabelText,
    Length,
    Name,
    Note,
    PixelBox,
    Pose3D,
    check_intrinsics,
    check_pose,
)
from waylog.schemas.watches import Watched


class Detection(NestedRecord, frozen=True):
    text: LabelText
    score: Fraction | None = None
    box: PixelBox | None = None

    def __post_init__(self) -> None:
        if self.box and not (self.box[0] <= self.box[2] and self.box[1] <= self.box[3]):
            raise ValueError(f"a box is left, top, right and bottom, unlike {self.box}")


class FrameCaptured(Event, frozen=True, tag="frame"):
    image: bytes
    camera: Name = "camera"
    intrinsics: Intrinsics | None = None
    lens: Literal["pinhole", "fisheye"] = "pinhole"
    distortion: Annotated[list[Coordinate], Meta(max_length=14)] | None = None
    """In OpenCV's order."""
    camera_pose: Pose3D | None = None
    """Of the optical frame, in the map."""
    depth: bytes | None = None
    depth_scale: Length = 1000.0
    depth_intrinsics: Intrinsics | None = None
    """Only if depth is not aligned to colour."""
    depth_pose: Pose3D | None = None
    """Of the depth camera's optical frame, in the colour camera's."""
    detections: Annotated[list[Detection], Meta(max_length=MAX_LABELS)] | None = None
    detector: Note | None = None
    captioner: Note | None = None
    """The models that `ingest` asked for, in place of the perceiver's own."""
    watched: Watched | None = None

    def __post_init__(self) -> None:
        for intrinsics in (self.intrinsics, self.depth_intrinsics):
            check_intrinsics(intrinsics)
        for placement in (self.camera_pose, self.depth_pose):
            check_pose(placement)

    @property
    def lane(self) -> str:
        """Frames of one lane are perceived in order, by one worker."""
        return f"{self.robot}/{self.camera}"
