"""The Detection2DArray and Detection3DArray of `vision_msgs`."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

from waylog.perception.transform import RigidTransform, rounded
from waylog.schemas.events import Label
from waylog.schemas.fields import MAX_COORDINATE, MAX_LABEL_LENGTH, MAX_LABELS
from waylog.schemas.frames import Detection


def is_3d_detection(detection: Any) -> bool:
    return hasattr(detection.bbox, "size")


def to_detections(message: Any, classes: Sequence[str]) -> list[Detection]:
    """Return the detections in a Detection2DArray, each with its pixel box if that is valid."""
    found = []
    for text, score, detection in _with_best_class(message, classes):
        bbox = detection.bbox
        centre, half_x, half_y = bbox.center.position, bbox.size_x / 2, bbox.size_y / 2
        box = [centre.x - half_x, centre.y - half_y, centre.x + half_x, centre.y + half_y]
        is_valid = min(half_x, half_y) > 0 and math.isfinite(sum(box))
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
            centre, sides = detection.bbox.center.position, detection.bbox.size
            width = max(sides.x, sides.y)
            if math.isfinite(centre.x + centre.y + centre.z):
                position = rounded(placement((centre.x, centre.y, centre.z)))
                size = width if 0 < width < math.inf else None
                extent = _map_extent(detection.bbox, placement)
        found.append(Label(text, score, position, size, extent=extent))
    return tuple(found)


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
            hypotheses = (result.hypothesis for result in detection.results)
            best = max(hypotheses, key=lambda hypothesis: hypothesis.score)
            text = best.class_id.strip()[:MAX_LABEL_LENGTH]
            if text := classes[int(text)] if text.isdecimal() and int(text) < len(classes) else text:
                yield text, best.score if 0 < best.score <= 1 else None, detection
