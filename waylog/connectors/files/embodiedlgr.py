"""EmbodiedLGR's caption files: one record a frame, with the robot's position and Florence-2's words."""

from collections.abc import Mapping
from typing import Any

TEXT_FIELDS = {"caption", "labels", "dlabels"}


def is_caption_record(record: Mapping[str, Any]) -> bool:
    """Return whether a JSON record is in EmbodiedLGR's caption format, and not one of Waylog's events."""
    return "type" not in record and "position" in record and not TEXT_FIELDS.isdisjoint(record)


def caption_record_events(record: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Return a caption record as JSON events: a pose, and its labels and caption if it has them.

    Its `id` is left out, as all models' files of one drive share their ids.
    """
    time, position = record.get("time"), record.get("position")
    if not isinstance(position, list) or len(position) not in (2, 3):
        raise ValueError("position is not a list of x, y and z")
    events = [{"type": "pose", "time": time, **dict(zip("xyz", position, strict=False))}]
    labels = record.get("labels") if record.get("dlabels") is None else record["dlabels"]
    if labels is not None:
        events.append({"type": "labels", "time": time, "labels": labels})
    if record.get("caption"):
        events.append({"type": "caption", "time": time, "text": record["caption"]})
    return events
