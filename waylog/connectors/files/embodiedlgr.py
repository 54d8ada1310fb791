"""EmbodiedLGR's caption files: one record a frame, with the robot's position and Florence-2's words."""

from collections.abc import Mapping
from typing import Any


def is_caption_record(record: Mapping[str, Any]) -> bool:
    return (
        "type" not in record and "position" in record and bool({"caption", "labels", "dlabels"} & {*record})
    )


def caption_record_events(record: Mapping[str, Any]) -> list[dict[str, Any]]:
    """The record as JSON events. Its `id` is left out, as all models' files of one drive share their ids."""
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
