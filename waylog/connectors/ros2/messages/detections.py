"""The Detection2DArray and Detection3DArray of `vision_msgs`."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

from waylog.perception.transform import RigidTransform, rounded
from waylog.schemas.events import Label
from waylog.schemas.fields import MAX_LABEL_LENGTH, MAX_LABELS
from waylog.schemas.frames import Detection


def is_3d_detection(detection: Any) -> bool:
    return hasattr(detection.bbox, "size")


def to_detections(message: Any, classes: Sequence[str]) -> list[Detection]:
    found = []
    for text, score, each in _with_best_class(message, classes):
        centre, across, down = each.bbox.center.position, each.bbox.size_x / 2, each.bbox.size_y / 2
        box = [centre.x - across, centre.y - down, centre.x + across, centre.y + down]
        found.append(
            Detection(text, score, box if min(across, down) > 0 and math.isfinite(sum(box)) else None)
        )
    return found


def to_labels(message: Any, classes: Sequence[str], placement: RigidTransform | None) -> tuple[Label, ...]:
    """`placement` is that of the message's frame."""
    found = []
    for text, score, each in _with_best_class(message, classes):
        position = size = None
        if placement and is_3d_detection(each):
            centre, width = each.bbox.center.position, max(each.bbox.size.x, each.bbox.size.y)
            if math.isfinite(centre.x + centre.y + centre.z):
                position = rounded(placement((centre.x, centre.y, centre.z)))
                size = width if 0 < width < math.inf else None
        found.append(Label(text, score, position, size))
    return tuple(found)


def _with_best_class(message: Any, classes: Sequence[str]) -> Iterator[tuple[str, float | None, Any]]:
    """Each by its likeliest class. Many detectors give the class as a number, and some give no score."""
    for each in message.detections[:MAX_LABELS]:
        if each.results:
            best = max((result.hypothesis for result in each.results), key=lambda one: one.score)
            text = best.class_id.strip()[:MAX_LABEL_LENGTH]
            if text := classes[int(text)] if text.isdecimal() and int(text) < len(classes) else text:
                yield text, best.score if 0 < best.score <= 1 else None, each
