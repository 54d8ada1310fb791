"""A JSON file as a recording."""

import logging
import math
import re
from collections.abc import Container, Iterable, Iterator
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from waylog.connectors.choices import Choice
from waylog.connectors.exports.events import EXPORT_FIELD, ExportMetadata
from waylog.connectors.files import embodiedlgr
from waylog.connectors.files.external_sort import SortKey, spill_to_disk
from waylog.connectors.files.frame_files import file_reference
from waylog.connectors.files.json_records import JsonRecord, read_json_records
from waylog.connectors.files.options import NO_POSES_HINT, IngestOptions, PlanarPose
from waylog.connectors.sources import Recording
from waylog.connectors.watch_marker import subsample_frames
from waylog.errors import InvalidInputError
from waylog.perception.transform import BASE_TO_OPTICAL, RigidTransform
from waylog.schemas.events import InputRefused, Observation, Origin, PoseMeasured, refusal
from waylog.schemas.fields import MAX_NAME_LENGTH, to_note
from waylog.schemas.frames import FrameCaptured
from waylog.schemas.json_events import EVENT_TYPES, IMAGE_FIELDS, parse_event
from waylog.schemas.ledger import SourceEvent
from waylog.schemas.unknown_fields import MAX_FIELDS_SHOWN, FieldWarnings, unknown_fields

FORMAT_PROBE_RECORDS = 10_000
"""A file with no event among so many is read no further."""
INLINE_IMAGE = re.compile(r"data:|[\w+/=]{256,}$")

logger = logging.getLogger(__name__)


def read_json_recording(path: Path, options: IngestOptions) -> Recording:
    """Return a JSON file's events in order, with a refusal in place of each record that is not one."""
    reader = _JsonEventReader(path, options.robot)
    events = subsample_frames(spill_to_disk(reader.read(), _sort_key), options.every)
    FieldWarnings().warn(path.name, reader.unknown_fields)
    unplaced = reader.robots_needing_poses - reader.robots_with_poses
    if options.pose and unplaced:
        events = _with_fixed_pose(events, options.pose, unplaced, is_one_camera=len(reader.lanes) == 1)
    elif options.pose:
        logger.warning("%s has poses of its own, so --pose is not used.", path.name)
    elif unplaced:
        robots = ", ".join(map(repr, sorted(unplaced)))
        logger.warning("%s has no poses of %.200s. %s", path.name, robots, NO_POSES_HINT)
    choices = [Choice("file", path.name, "events in JSON, which name their own robots, cameras and times")]
    if reader.lanes:
        choices.append(Choice("camera", f"one frame each {options.every:g} s", option="--every"))
    for robot in sorted(unplaced):
        what = "one fixed pose" if options.pose else "those that the scope has"
        why = "as the file has none"
        choices.append(Choice("poses", what, why, option="--pose", doubtful=not options.pose, robot=robot))
    return Recording.of(events, choices)


def _needs_pose(event: SourceEvent) -> bool:
    """Return whether the event is an observation or a frame that only its robot's pose can place."""
    return isinstance(event, Observation | FrameCaptured) and not event.camera_pose


def _with_fixed_pose(
    events: Iterable[SourceEvent], pose: PlanarPose, robots: Container[str], *, is_one_camera: bool
) -> Iterator[SourceEvent]:
    """Yield the events, adding this fixed pose before each observation or frame of these robots.

    If there is only one camera, it is taken to face forward from that pose.
    """
    (x, y, yaw), camera = pose, (RigidTransform.planar(*pose) @ BASE_TO_OPTICAL).placement
    posed_at: dict[str, float] = {}
    for event in events:
        if _needs_pose(event) and event.robot in robots:
            if posed_at.get(event.robot) != event.time:
                posed_at[event.robot] = event.time
                yield PoseMeasured(x, y, 0.0, yaw, time=event.time, robot=event.robot)
            if is_one_camera and isinstance(event, FrameCaptured):
                event = replace(event, camera_pose=camera)
        yield event


class _JsonEventReader:
    """A parser of a JSON file into events, which also notes unknown fields and robots that lack poses."""

    def __init__(self, path: Path, robot: str | None) -> None:
        self._path, self._name = path, to_note(path.name)[-MAX_NAME_LENGTH:]
        self._defaults = {"robot": robot} if robot else {}
        self._recognised = False
        self.unknown_fields: set[str] = set()
        self.lanes: set[str] = set()
        self.robots_with_poses: set[str] = set()
        self.robots_needing_poses: set[str] = set()

    def read(self) -> Iterator[SourceEvent]:
        """Yield the file's events in file order. Raises if the file is in no known format."""
        first = None
        for count, item in enumerate(read_json_records(self._path)):
            if count == FORMAT_PROBE_RECORDS and not self._recognised:
                break
            for event in self._parse_record(item):
                first = first or event
                yield event
        if first is None:
            logger.warning("%s is empty.", self._path)
        elif not self._recognised:
            raise InvalidInputError(
                f"{self._path} is in no format that Waylog knows, so nothing was ingested. Give JSON Lines "
                "of events, each with a `type` and a `time`, or an EmbodiedLGR caption file, saved as UTF-8; "
                f"or a bag, a video, images or a trajectory. "
                f"Its first record is not one: {getattr(first, 'reason', '')}"
            )

    def _parse_record(self, item: JsonRecord) -> Iterator[SourceEvent]:
        """Yield the events of one record, and a refusal for any part of it that is invalid."""
        origin = Origin(self._name, file=self._name, line=item.line)
        try:
            if item.problem or not isinstance(item.value, dict):
                raise ValueError(item.problem or "not a JSON object")
            record = {key.strip().lower(): value for key, value in item.value.items()}
            event_fields = self._split(record)
        except ValueError as error:
            yield replace(refusal(str(error), item.text), origin=origin)
            return
        if exported := _export_metadata(record):
            origin = replace(origin, number=exported.number, recording=exported.recording)
        reasons: dict[str, None] = {}
        for fields in event_fields:
            try:
                whole = {**self._defaults, **fields, **self._image_references(fields)}
                event = parse_event(whole, verbatim=exported is not None)
            except ValueError as error:
                reasons[str(error)] = None
                continue
            self._summarise(fields, event)
            yield replace(event, origin=origin)
        if reasons:
            yield replace(refusal("; ".join(reasons), item.text), origin=origin)

    def _summarise(self, fields: dict[str, Any], event: SourceEvent) -> None:
        """Note the event's unknown fields, its camera, and whether it gives or needs a pose."""
        if len(self.unknown_fields) < MAX_FIELDS_SHOWN:
            self.unknown_fields |= unknown_fields(fields, type(event)) - {EXPORT_FIELD}
        if isinstance(event, PoseMeasured):
            self.robots_with_poses.add(event.robot)
        if isinstance(event, FrameCaptured):
            self.lanes.add(event.lane)
        if _needs_pose(event):
            self.robots_needing_poses.add(event.robot)

    def _image_references(self, fields: dict[str, Any]) -> dict[str, bytes]:
        """Return a file reference for each image field of a frame that holds a path, and not inline data."""
        if str(fields.get("type")).strip().lower() != "frame":
            return {}
        texts = {name: fields[name].strip() for name in IMAGE_FIELDS if isinstance(fields.get(name), str)}
        paths = {name: text for name, text in texts.items() if text and not INLINE_IMAGE.match(text)}
        folder = self._path.parent
        return {name: file_reference(folder / path.replace("\\", "/")) for name, path in paths.items()}

    def _split(self, record: dict[str, Any]) -> list[dict[str, Any]]:
        """Return the fields of each event in the record, and note whether its format is recognised."""
        if embodiedlgr.is_caption_record(record):
            self._recognised = True
            return embodiedlgr.caption_record_events(record)
        if "type" in record:
            self._recognised |= "time" in record or str(record["type"]).lower() in EVENT_TYPES
        return [record]


def _export_metadata(record: dict[str, Any]) -> ExportMetadata | None:
    """Return the metadata that an export added to the record, or None if it has none that is valid."""
    try:
        return msgspec.convert(record.get(EXPORT_FIELD), ExportMetadata | None)
    except ValueError:
        return None


def _sort_key(event: SourceEvent) -> SortKey:
    """Return the key that orders events by an export's numbers, and otherwise by time.

    Refusals have no time and come first. A frame follows the pose of its time.
    """
    number = event.origin.number if event.origin else None
    time = -math.inf if isinstance(event, InputRefused) else event.time
    return math.inf if number is None else number, time, isinstance(event, FrameCaptured)
