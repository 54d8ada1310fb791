"""Camera frames. They stay out of the ledger, which holds only what was made of them."""

from typing import Annotated, Literal

from msgspec import Meta

from waylog.schemas import fields
from waylog.schemas.events import Event, NestedRecord
from waylog.schemas.watches import Watched


class Detection(NestedRecord, frozen=True):
    """An object that the sender's own detector found in a frame."""

    text: fields.LabelText
    score: fields.Fraction | None = None
    box: fields.PixelBox | None = None

    def __post_init__(self) -> None:
        if self.box and not (self.box[0] <= self.box[2] and self.box[1] <= self.box[3]):
            raise ValueError(f"a box is left, top, right and bottom, unlike {self.box}")


class FrameCaptured(Event, frozen=True, tag="frame"):
    """One picture from a camera, with its calibration, pose and depth where those are known."""

    image: bytes
    """The bytes of an image file, such as a JPEG."""
    camera: fields.Name = "camera"
    intrinsics: fields.Intrinsics | None = None
    lens: Literal["pinhole", "fisheye"] = "pinhole"
    distortion: Annotated[list[fields.Coordinate], Meta(max_length=14)] | None = None
    """The lens's distortion coefficients, in OpenCV's order."""
    camera_pose: fields.Pose3D | None = None
    """The pose of the camera's optical coordinate frame in the map."""
    depth: bytes | None = None
    """The bytes of an image file with one channel of 16 or 32 bits."""
    depth_scale: fields.Length = 1000.0
    """The depth image's units in one metre."""
    depth_intrinsics: fields.Intrinsics | None = None
    """Given only if depth is not aligned to colour."""
    depth_pose: fields.Pose3D | None = None
    """The pose of the depth camera's optical coordinate frame in the colour camera's."""
    detections: Annotated[list[Detection], Meta(max_length=fields.MAX_LABELS)] | None = None
    detector: fields.Note | None = None
    captioner: fields.Note | None = None
    """With `detector`, the models that `ingest` asked for instead of the perceiver's own."""
    watched: Watched | None = None
    """What a task wants tracked in this frame."""
    vocabulary: fields.Terms | None = None
    """The words that `ingest` asked the detector to look for."""
    image_embedder: fields.Note | None = None
    """The image and text model that `ingest` asked for."""

    def __post_init__(self) -> None:
        for intrinsics in (self.intrinsics, self.depth_intrinsics):
            fields.check_intrinsics(intrinsics)
        for pose in (self.camera_pose, self.depth_pose):
            fields.check_pose(pose)

    @property
    def is_only_tracked(self) -> bool:
        """Whether the frame is for a watch's tracker alone, and no model describes it."""
        return bool(self.watched and not self.watched.described)

    @property
    def lane(self) -> str:
        """The frame's stream, as "robot/camera". One worker perceives a lane's frames, in order."""
        return f"{self.robot}/{self.camera}"
