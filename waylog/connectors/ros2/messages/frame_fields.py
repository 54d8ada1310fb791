"""What a camera gives to a frame event: its picture, calibration, depth and detections."""

from collections.abc import Callable
from typing import Any

from waylog.connectors.ros2.messages.cameras import CameraSynchroniser, StampedImage
from waylog.perception.transform import RigidTransform


def frame_fields(
    camera: CameraSynchroniser,
    image: StampedImage,
    depth_pose: Callable[[StampedImage, StampedImage], RigidTransform],
) -> dict[str, Any]:
    """Return the fields of the image's `FrameCaptured`, but for its time, robot and pose.

    `depth_pose` gives a depth image's optical frame in a colour image's.
    """
    from waylog.connectors.ros2.messages import images
    from waylog.perception.pictures import image_size

    jpeg = images.colour_to_jpeg(image.message)
    fields: dict[str, Any] = {"image": jpeg, "camera": camera.name, "detections": image.detections}
    if calibration := camera.calibration:
        fields["intrinsics"] = calibration.for_size(*image_size(jpeg))
        fields["distortion"], fields["lens"] = calibration.distortion, calibration.lens
        if (depth := image.depth) and (camera.depth_calibration or depth.frame_id == image.frame_id):
            fields["depth"] = images.depth_to_png(depth.message)
            depth_calibration = camera.depth_calibration or calibration
            if depth_calibration != calibration or depth.frame_id != image.frame_id:
                fields["depth_intrinsics"] = depth_calibration.for_size(*image_size(fields["depth"]))
                fields["depth_pose"] = depth_pose(image, depth).placement
    return fields
