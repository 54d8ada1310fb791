"""The Detection2DArray and Detection3DArray of `vision_msgs`, and depthai's SpatialDetectionArray."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

from waylog.perception.transform import RigidTransform, rounded
from waylog.schemas.events import Label
from waylog.schemas.fields import MAX_COORDINATE, MAX_LABEL_LENGTH, MAX_LABELS
from waylog.schemas.frames import Detection

MIN_BOX_PIXELS = 5
"""A flat box with longer sides than this is not in metres."""


def is_3d_detection(detection: Any) -> bool:
    return hasattr(detection.bbox, "size") or hasattr(detection, "position")


def has_numbered_classes(message: Any, classes: Sequence[str]) -> bool:
    """Return whether any detection's class is a number that `classes` does not name."""
    return any(text.isdecimal() for text, _, _ in _with_best_class(message, classes))


def to_detections(message: Any, classes: Sequence[str]) -> list[Detection]:
    """Return the detections in a Detection2DArray, each with its pixel box if that is valid."""
    found = []
    for text, score, detection in _with_best_class(message, classes):
        bbox = detection.bbox
        centre, half_x, half_y = (
            getattr(bbox.center, "position", bbox.center),
            bbox.size_x / 2,
            bbox.size_y / 2,
        )
        box = [centre.x - half_x, centre.y - half_y, centre.x + half_x, centre.y + half_y]
        is_valid = min(half_x, half_y) > 0 and all(abs(side) <= MAX_COORDINATE for side in box)
        found.append(Detection(text, score, box if is_valid else None))
    return found


def to_labels(message: Any, classes: Sequence[str], placement: RigidTransform | None) -> tuple[Label, ...]:
    """Return the detections in a 2D or 3D array as labels, with a position, size and extent for each 3D box.

    `placement` is the pose of the message's coordinate frame in the world. Without it, no label has a
    position.
    """
    found = []
    for text, score, detection in _with_best_class(message, classes):
        position = size = extent = None
        if placement and is_3d_detection(detection):
            centre, has_box = _centre(detection)
            if centre and all(abs(value) <= MAX_COORDINATE for value in centre):
                position = rounded(placement(centre))
                if has_box:
                    width = max(detection.bbox.size.x, detection.bbox.size.y)
                    size = width if 0 < width <= MAX_COORDINATE else None
                    extent = _map_extent(detection.bbox, placement)
        found.append(Label(text, score, position, size, extent=extent))
    return tuple(found)


def _centre(detection: Any) -> tuple[tuple[float, float, float] | None, bool]:
    """Return a 3D detection's position, or None if it has none, and whether its box is in metres.

    depthai gives a flat box in pixels, and pose estimators an empty one. Their position is beside the class,
    and is zero if it was not measured.
    """
    if hasattr(detection, "position"):
        point = detection.position
    else:
        box, sides = detection.bbox.center.position, detection.bbox.size
        result = max(detection.results, key=lambda result: result.hypothesis.score)
        point = result.pose.pose.position if hasattr(result, "pose") else box
        is_apart = point.z > 0 and math.hypot(box.x - point.x, box.y - point.y) > 1
        is_flat = box.z == 0 and sides.z < 0.1 and min(box.x, box.y) >= 0
        in_pixels = is_flat and (is_apart or min(sides.x, sides.y) >= MIN_BOX_PIXELS)
        if not in_pixels and any((box.x, box.y, box.z, sides.x, sides.y, sides.z)):
            if any((box.x, box.y, box.z)) or not any((point.x, point.y, point.z)):
                return (box.x, box.y, box.z), True
            return (point.x, point.y, point.z), True
    return (point.x, point.y, point.z) if any((point.x, point.y, point.z)) else None, False


def _map_extent(bbox: Any, placement: RigidTransform) -> list[float] | None:
    """Return an oriented box's size along the map's axes, or None if it has no valid size or orientation.

    A quaternion of zeros, which a detector leaves if it gives no orientation, means no rotation.
    """
    sides, turn = (bbox.size.x, bbox.size.y, bbox.size.z), bbox.center.orientation
    quaternion = turn.x, turn.y, turn.z, turn.w
    is_valid = min(sides) >= 0 and 0 < sum(sides) <= MAX_COORDINATE
    if not (is_valid and math.hypot(*quaternion) <= MAX_COORDINATE):
        return None
    rotation = (placement @ RigidTransform.of((0, 0, 0, *quaternion))).rotation
    return rounded(abs(rotation) @ sides)


def _with_best_class(message: Any, classes: Sequence[str]) -> Iterator[tuple[str, float | None, Any]]:
    """Yield each detection's likeliest class name and its score, with the detection.

    Many detectors give the class as a number, which indexes `classes`, and some give no score.
    """
    for detection in message.detections[:MAX_LABELS]:
        if detection.results:
            hypotheses = (getattr(result, "hypothesis", result) for result in detection.results)
            best = max(hypotheses, key=lambda hypothesis: hypothesis.score)
            text = str(best.class_id).strip()[:MAX_LABEL_LENGTH]
            if text := classes[int(text)] if text.isdecimal() and int(text) < len(classes) else text:
                yield text, best.score if 0 < best.score <= 1 else None, detection
