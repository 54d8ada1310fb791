"""A JSON file as a recording."""

import logging
import math
import re
from collections.abc import Container, Iterable, Iterator
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from waylog.connectors import embodiedlgr
from waylog.connectors.exports import EXPORTED, Exported
from waylog.connectors.framefiles import reference
from waylog.connectors.jsonfile import Item, read_items
from waylog.connectors.reading import NO_POSES, Planar, Reading
from waylog.connectors.shelf import Order, shelved
from waylog.connectors.sources import Recording
from waylog.connectors.watching import thinned
from waylog.errors import WaylogError
from waylog.perception.rigid import OPTICAL, Rigid
from waylog.schemas.events import InputRefused, Observation, Origin, PoseMeasured, refusal
from waylog.schemas.fields import MAX_NAME_LENGTH, clipped
from waylog.schemas.frames import FrameCaptured
from waylog.schemas.jsonform import IMAGES, TYPES, parse_event
from waylog.schemas.ledger import Sent
from waylog.schemas.unknown_fields import MAX_NAMED, FieldWarnings, unknown_fields

TRIED_RECORDS = 10_000
"""A file with no event among so many is read no further."""
INLINE = re.compile(r"data:|[\w+/=]{256,}$")

logger = logging.getLogger(__name__)


def read_recording(path: Path, reading: Reading) -> Recording:
    """The file's events in order, with a refusal in place of each record that cannot be one."""
    reader = _Reader(path, reading.robot)
    events = thinned(shelved(reader.read(), _order), reading.every)
    FieldWarnings().warn(path.name, reader.unknown)
    unplaced = reader.in_need - reader.posed
    if reading.pose and unplaced:
        events = _standing(events, reading.pose, unplaced, is_one_camera=len(reader.lanes) == 1)
    elif reading.pose:
        logger.warning("%s has poses of its own, so --pose is not used.", path.name)
    elif unplaced:
        robots = ", ".join(map(repr, sorted(unplaced)))
        logger.warning("%s has no poses of %.200s. %s", path.name, robots, NO_POSES)
    return Recording.of(events)


def _needs_pose(event: Sent) -> bool:
    return isinstance(event, Observation | FrameCaptured) and not event.camera_pose


def _standing(
    events: Iterable[Sent], pose: Planar, robots: Container[str], *, is_one_camera: bool
) -> Iterator[Sent]:
    """With these robots at that pose whenever they see something."""
    (x, y, yaw), camera = pose, (Rigid.planar(*pose) @ OPTICAL).placement
    posed_at: dict[str, float] = {}
    for event in events:
        if _needs_pose(event) and event.robot in robots:
            if posed_at.get(event.robot) != event.time:
                posed_at[event.robot] = event.time
                yield PoseMeasured(x, y, 0.0, yaw, time=event.time, robot=event.robot)
            if is_one_camera and isinstance(event, FrameCaptured):
                event = replace(event, camera_pose=camera)
        yield event


class _Reader:
    def __init__(self, path: Path, robot: str | None) -> None:
        self._path, self._name = path, clipped(path.name)[-MAX_NAME_LENGTH:]
        self._defaults = {"robot": robot} if robot else {}
        self._recognised = False
        self.unknown: set[str] = set()
        self.lanes: set[str] = set()
        self.posed: set[str] = set()
        self.in_need: set[str] = set()
        """The robots that have poses, and those that need them."""

    def read(self) -> Iterator[Sent]:
        first = None
        for count, item in enumerate(read_items(self._path)):
            if count == TRIED_RECORDS and not self._recognised:
                break
            for event in self._events(item):
                first = first or event
                yield event
        if first is None:
            logger.warning("%s is empty.", self._path)
        elif not self._recognised:
            raise WaylogError(
                f"{self._path} is in no format that Waylog knows, so nothing was ingested. Give JSON Lines "
                "of events, each with a `type` and a `time`, or an EmbodiedLGR caption file, saved as UTF-8; "
                f"or a ROS bag, or a video. Its first record is not one: {getattr(first, 'reason', '')}"
            )

    def _events(self, item: Item) -> Iterator[Sent]:
        origin = Origin(self._name, file=self._name, line=item.line)
        try:
            if item.problem or not isinstance(item.value, dict):
                raise ValueError(item.problem or "not a JSON object")
            record = {key.strip().lower(): value for key, value in item.value.items()}
            written = self._split(record)
        except ValueError as error:
            yield replace(refusal(str(error), item.text), origin=origin)
            return
        if exported := _exported(record):
            origin = replace(origin, number=exported.number, recording=exported.recording)
        reasons: dict[str, None] = {}
        for fields in written:
            try:
                whole = {**self._defaults, **fields, **self._references(fields)}
                event = parse_event(whole, verbatim=exported is not None)
            except ValueError as error:
                reasons[str(error)] = None
                continue
            self._note(fields, event)
            yield replace(event, origin=origin)
        if reasons:
            yield replace(refusal("; ".join(reasons), item.text), origin=origin)

    def _note(self, fields: dict[str, Any], event: Sent) -> None:
        if len(self.unknown) < MAX_NAMED:
            self.unknown |= unknown_fields(fields, type(event)) - {EXPORTED}
        if isinstance(event, PoseMeasured):
            self.posed.add(event.robot)
        if isinstance(event, FrameCaptured):
            self.lanes.add(event.lane)
        if _needs_pose(event):
            self.in_need.add(event.robot)

    def _references(self, fields: dict[str, Any]) -> dict[str, bytes]:
        if str(fields.get("type")).strip().lower() != "frame":
            return {}
        texts = {name: fields[name].strip() for name in IMAGES if isinstance(fields.get(name), str)}
        return {
            name: reference(self._path.parent / text.replace("\\", "/"))
            for name, text in texts.items()
            if text and not INLINE.match(text)
        }

    def _split(self, record: dict[str, Any]) -> list[dict[str, Any]]:
        if embodiedlgr.is_caption_record(record):
            self._recognised = True
            return embodiedlgr.events_of(record)
        self._recognised |= "type" in record and ("time" in record or str(record["type"]).lower() in TYPES)
        return [record]


def _exported(record: dict[str, Any]) -> Exported | None:
    try:
        return msgspec.convert(record.get(EXPORTED), Exported | None)
    except ValueError:
        return None


def _order(event: Sent) -> Order:
    """By an export's numbers, and otherwise by time. Refusals have no time, and a frame follows its pose."""
    number = event.origin.number if event.origin else None
    time = -math.inf if isinstance(event, InputRefused) else event.time
    return math.inf if number is None else number, time, isinstance(event, FrameCaptured)
