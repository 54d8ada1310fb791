"""How many of a recording's frames have what it takes to measure a position."""

from msgspec.structs import replace

from waylog.schemas.fields import Value
from waylog.schemas.frames import FrameCaptured


class FrameCounts(Value, frozen=True):
    """The number of frames in a recording, of those that are complete, and of those that lack each part."""

    total: int = 0
    complete: int = 0
    """With a camera pose, depth and intrinsics, so that what they show can be measured."""
    without_pose: int = 0
    """Without the pose of their camera. Their robot may still have one."""
    without_depth: int = 0
    without_intrinsics: int = 0


def count_frame(counts: FrameCounts, frame: FrameCaptured) -> FrameCounts:
    """Return the counts with one more frame."""
    return replace(
        counts,
        total=counts.total + 1,
        complete=counts.complete + bool(frame.camera_pose and frame.depth and frame.intrinsics),
        without_pose=counts.without_pose + (not frame.camera_pose),
        without_depth=counts.without_depth + (not frame.depth),
        without_intrinsics=counts.without_intrinsics + (not frame.intrinsics),
    )
