"""A JSON file as a recording."""

import dataclasses
import logging
import math
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from waylog.connectors import embodiedlgr
from waylog.connectors.exports import EXPORTED, Exported
from waylog.connectors.framefiles import FrameFiles
from waylog.connectors.jsonfile import Item, read_items
from waylog.connectors.reading import NO_POSES, Reading
from waylog.connectors.sources import Recording, is_remark
from waylog.connectors.watching import thinned
from waylog.errors import WaylogError
from waylog.perception.rigid import OPTICAL, Rigid
from waylog.schemas.events import InputRefused, Observation, Origin, PoseMeasured, refusal
from waylog.schemas.frames import FrameCaptured
from waylog.schemas.identity import short_hash, with_ids
from waylog.schemas.jsonform import IMAGES, TYPES, parse_event, unread_fields
from waylog.schemas.ledger import Sent

logger = logging.getLogger(__name__)


def read_recording(path: Path, reading: Reading) -> Recording:
    """The file's events in order, with a refusal in place of each record that cannot be one."""
    reader = _Reader(path, reading.robot)
    events = [event for item in read_items(path) for event in reader.events(item)]
    if events and not reader.recognised:
        raise WaylogError(
            f"{path} is in no format that Waylog knows, so nothing was ingested. Give JSON Lines of events, "
            "each with a `type` and a `time`, or an EmbodiedLGR caption file, saved as UTF-8; or a ROS bag, "
            f"or a video. Its first record is not one: {getattr(events[0], 'reason', '')}"
        )
    if not events:
        logger.warning("%s is empty.", path)
    if reader.unread:
        logger.warning("%s: ignored unknown fields: %.200s", path.name, ", ".join(sorted(reader.unread)))
    kept = list(thinned(sorted(events, key=_order), reading.every))
    return _with_images(_with_poses(kept, path, reading), reader.paths)


def _with_poses(events: list[Sent], path: Path, reading: Reading) -> list[Sent]:
    posed = {event.robot for event in events if isinstance(event, PoseMeasured)}

    def lacks_pose(event: Sent) -> bool:
        return (
            isinstance(event, Observation | FrameCaptured)
            and not event.camera_pose
            and event.robot not in posed
        )

    if not reading.pose:
        if robots := sorted({event.robot for event in events if lacks_pose(event)}):
            logger.warning("%s has no poses of %.200s. %s", path.name, ", ".join(map(repr, robots)), NO_POSES)
        return events
    (x, y, yaw), camera = reading.pose, (Rigid.planar(*reading.pose) @ OPTICAL).placement
    is_one_camera = len({event.lane for event in events if isinstance(event, FrameCaptured)}) == 1
    poses = {
        (e.robot, e.time): PoseMeasured(x, y, 0.0, yaw, time=e.time, robot=e.robot)
        for e in events
        if lacks_pose(e)
    }
    if not poses:
        logger.warning("%s has poses of its own, so --pose is not used.", path.name)
    return [
        *poses.values(),
        *(
            replace(e, camera_pose=camera)
            if is_one_camera and isinstance(e, FrameCaptured) and lacks_pose(e)
            else e
            for e in events
        ),
    ]


def _with_images(events: list[Sent], paths: Mapping[Origin | None, dict[str, Path]]) -> Recording:
    frames = [FrameFiles(event, paths[event.origin]) for event in events if isinstance(event, FrameCaptured)]
    recording = Recording.of(events)
    if not frames:
        return recording
    files = iter(frames)
    return dataclasses.replace(
        recording,
        source=short_hash(recording.source, [each.fingerprint() for each in frames]),
        events=with_ids(
            (next(files).sent() if isinstance(e, FrameCaptured) else e for e in events), keep=is_remark
        ),
        has_frames=True,
        needs_detector=any(each.event.detections is None for each in frames),
    )


class _Reader:
    def __init__(self, path: Path, robot: str | None) -> None:
        self._folder, self._name = path.parent, path.name.encode(errors="replace").decode()
        self._defaults = {"robot": robot} if robot else {}
        self.paths: dict[Origin | None, dict[str, Path]] = {}
        self.recognised = False
        self.unread: set[str] = set()

    def events(self, item: Item) -> Iterator[Sent]:
        origin = Origin(self._name, file=self._name, line=item.line)
        try:
            if item.problem or not isinstance(item.value, dict):
                raise ValueError(item.problem or "not a JSON object")
            written = self._split({key.strip().lower(): value for key, value in item.value.items()})
        except ValueError as error:
            yield replace(refusal(str(error), item.text), origin=origin)
            return
        try:
            exported = msgspec.convert(item.value.get(EXPORTED), Exported)
        except msgspec.ValidationError:
            exported = None
        if exported:
            origin = replace(origin, number=exported.number, recording=exported.recording)
        reasons: dict[str, None] = {}
        for fields in written:
            paths = self._paths(fields)
            try:
                event = parse_event(
                    {**self._defaults, **fields, **dict.fromkeys(paths, b"")}, verbatim=exported is not None
                )
            except ValueError as error:
                reasons[str(error)] = None
                continue
            if isinstance(event, FrameCaptured):
                origin = replace(origin, part=len(self.paths))  # The records of an array may share a line.
                self.paths[origin] = paths
            self.unread |= unread_fields(fields, event) - {EXPORTED}
            yield replace(event, origin=origin)
        if reasons:
            yield replace(refusal("; ".join(reasons), item.text), origin=origin)

    def _paths(self, fields: dict[str, Any]) -> dict[str, Path]:
        if str(fields.get("type")).strip().lower() != "frame":
            return {}
        texts = {name: fields[name].strip() for name in IMAGES if isinstance(fields.get(name), str)}
        is_inline = re.compile(r"data:|[\w+/=]{256,}$").match
        return {
            name: self._folder / text.replace("\\", "/")
            for name, text in texts.items()
            if text and not is_inline(text)
        }

    def _split(self, record: dict[str, Any]) -> list[dict[str, Any]]:
        if embodiedlgr.is_caption_record(record):
            self.recognised = True
            return embodiedlgr.events_of(record)
        self.recognised |= "type" in record and ("time" in record or str(record["type"]).lower() in TYPES)
        return [record]


def _order(event: Sent) -> tuple[float, float, bool]:
    """By an export's numbers, and otherwise by time. Refusals have no time, and a frame follows its pose."""
    number = event.origin.number if event.origin else None
    time = -math.inf if isinstance(event, InputRefused) else event.time
    return math.inf if number is None else number, time, isinstance(event, FrameCaptured)
