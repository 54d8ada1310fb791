"""What a camera gives to a frame event: its picture, calibration, depth and detections."""

from collections.abc import Callable
from typing import Any

from msgspec.structs import replace

from waylog.connectors.choices import Choice
from waylog.connectors.ros2.messages import depth as depths
from waylog.connectors.ros2.messages import images, point_clouds
from waylog.connectors.ros2.messages.calibration import Calibration
from waylog.connectors.ros2.messages.cameras import CameraSynchroniser, StampedImage
from waylog.connectors.ros2.messages.topics import is_aligned
from waylog.perception.pictures import image_size
from waylog.perception.transform import IDENTITY, RigidTransform
from waylog.schemas.frames import Detection

RelativePose = Callable[[StampedImage, StampedImage], RigidTransform | None]
"""Gives the pose of a depth message's coordinate frame in the optical frame of a colour image."""


def frame_fields(
    camera: CameraSynchroniser, image: StampedImage, depth_pose: RelativePose, cloud_pose: RelativePose
) -> dict[str, Any]:
    """Return the fields of the image's `FrameCaptured`, but for its time, robot and pose.

    A depth image's pose is that of its optical frame, and a point cloud's that of the frame that it names.
    """
    jpeg = images.colour_to_jpeg(image.message)
    size = image_size(jpeg)
    fields: dict[str, Any] = {"image": jpeg, "camera": camera.name, **camera.models}
    fields["detections"] = image.detections and _in_pixels(camera, image.detections, size)
    if not (calibration := camera.calibration):
        return fields
    if doubt := calibration.doubt(*size):
        camera.notes.add(calibration_doubt(camera.topics.info or camera.name, doubt))
    fields["intrinsics"] = calibration.for_size(*size)
    fields["distortion"], fields["lens"] = calibration.distortion, calibration.lens
    if (depth := image.depth) and (topic := camera.topics.depth):
        if not camera.notes.has("depth", topic, "--depth-scale"):
            camera.notes.add(depths.judge_units(topic, depth.message, camera.depth_scale))
        if point_clouds.is_point_cloud(depth.message):
            fields |= _cloud_fields(camera, depth, cloud_pose(image, depth), fields["intrinsics"], size)
        else:
            fields |= _depth_fields(camera, calibration, image, depth, depth_pose)
    return fields


def calibration_doubt(topic: str, why: str) -> Choice:
    return Choice("calibration", topic, why, option="--intrinsics", doubtful=True)


def unusable_depth(topic: str) -> Choice:
    why = "as it is not aligned to the camera, and has no calibration of its own"
    return Choice("depth", topic, why, used=False, option="--depth-info", doubtful=True)


def _depth_fields(
    camera: CameraSynchroniser,
    colour: Calibration,
    image: StampedImage,
    depth: StampedImage,
    depth_pose: RelativePose,
) -> dict[str, Any]:
    """Return a depth image as a PNG, with its own intrinsics and pose unless it is aligned to colour."""
    topic = str(camera.topics.depth)
    shares_frame = depth.frame_id in (image.frame_id, "") or is_aligned(topic, camera.topics.image)
    if not (camera.depth_calibration or shares_frame):
        camera.notes.add(unusable_depth(topic))
        return {}
    values, units = depths.read_depth(depth.message, camera.depth_scale)
    own, size = camera.depth_calibration or colour, (values.shape[1], values.shape[0])
    if own == colour and shares_frame:
        return {"depth": depths.to_png(values, units)}
    if own.distortion or own.lens == "fisheye":
        values = depths.undistort(values, own)
    pose = (None if shares_frame else depth_pose(image, depth)) or IDENTITY
    png = depths.to_png(values, units)
    return {"depth": png, "depth_intrinsics": own.for_size(*size), "depth_pose": pose.placement}


def _cloud_fields(
    camera: CameraSynchroniser,
    cloud: StampedImage,
    placement: RigidTransform | None,
    intrinsics: list[float],
    size: tuple[int, int],
) -> dict[str, Any]:
    """Return a point cloud as the camera's depth image, with the intrinsics of that."""
    topic = str(camera.topics.depth)
    if not placement:
        why = f"where tf does not link {cloud.frame_id!r} to the camera"
        camera.notes.add(Choice("depth", topic, why, used=False, option="--depth", doubtful=True))
        return {}
    points = point_clouds.read_points(cloud.message) / (camera.depth_scale or 1)
    points, is_turned = point_clouds.to_camera(points, placement, intrinsics, size)
    if is_turned:
        why = f"whose points are out of view in {cloud.frame_id!r}, so x forward and z forward are swapped"
        camera.notes.add(Choice("depth", topic, why, option="--depth none", doubtful=True))
    metres, grid_intrinsics = point_clouds.project(points, intrinsics, size)
    return {"depth": depths.to_png(metres, 1), "depth_intrinsics": grid_intrinsics} if metres.any() else {}


def _in_pixels(camera: CameraSynchroniser, found: list[Detection], size: tuple[int, int]) -> list[Detection]:
    """Return detections with their boxes in pixels, which some detectors give as shares of the image."""
    boxes, why = [detection.box for detection in found if detection.box], None
    if boxes and max(map(max, boxes)) <= 1.5:
        why = "whose boxes are taken to be shares of the image, as none is over a pixel wide"
        scaled = (one.box and [x * side for x, side in zip(one.box, size * 2, strict=True)] for one in found)
        found = [replace(detection, box=box) for detection, box in zip(found, scaled, strict=True)]
    elif any(box[0] + box[2] > 2 * size[0] or box[1] + box[3] > 2 * size[1] for box in boxes):
        why = f"whose boxes lie outside the {size[0]} by {size[1]} pixels of {camera.name}"
    if why:
        topic = camera.topics.detections or camera.name
        camera.notes.add(Choice("detections", topic, why, option="--camera", doubtful=True))
    return found
