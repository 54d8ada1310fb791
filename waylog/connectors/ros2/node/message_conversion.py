"""A running robot's messages in, and its events out. Nothing here waits for a disk or a network."""

import logging
import uuid
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from waylog.connectors.files.frame_files import FrameFiles
from waylog.connectors.files.options import FrameSampler
from waylog.connectors.ros2.messages import detections
from waylog.connectors.ros2.messages.clock import stamp_of
from waylog.connectors.ros2.messages.poses import FrameIds
from waylog.connectors.ros2.messages.rig import WAIT_SECONDS, SensorRig
from waylog.connectors.ros2.messages.topics import CameraTopics
from waylog.connectors.ros2.messages.transforms import normalise_frame_id
from waylog.connectors.ros2.node.frame_alignment import FrameAlignment
from waylog.connectors.ros2.node.parameters import NodeParameters
from waylog.connectors.ros2.node.pose_source import PoseSourceSelector
from waylog.connectors.ros2.node.timestamps import ReceiptTime
from waylog.connectors.ros2.node.watches import CameraWatches
from waylog.errors import WaylogError
from waylog.schemas.events import LabelsSeen, PoseMeasured, refusal
from waylog.schemas.fields import MAX_RECORD_BYTES
from waylog.schemas.frames import FrameCaptured
from waylog.schemas.json_events import parse_event
from waylog.schemas.ledger import SourceEvent
from waylog.schemas.unknown_fields import FieldWarnings, unknown_fields

INVALID_MESSAGE_ERRORS = (ValueError, RecursionError, WaylogError)

logger = logging.getLogger(__name__)


class PendingText(NamedTuple):
    """Words that wait for the pose that goes with them."""

    topic: str
    arrived: float
    time: float | None
    make: Callable[[float], SourceEvent]
    excerpt: str


class MessageConverter:
    def __init__(
        self, parameters: NodeParameters, cameras: Sequence[CameraTopics], footing: FrameAlignment
    ) -> None:
        self.rig = SensorRig(cameras, FrameIds(None, parameters.base_frame), parameters.reading)
        self.locator = PoseSourceSelector(self.rig, footing, parameters)
        self.watches = CameraWatches(self.rig.cameras, parameters.robot, parameters.every)
        self._robot, self._classes = parameters.robot, parameters.classes
        self._sampler = FrameSampler(parameters.every)
        self._held: deque[PendingText] = deque()
        self._made: list[SourceEvent] = []
        self._warn_once = lru_cache(100)(logger.warning)
        self._field_warnings = FieldWarnings()

    def take_labels(self, topic: str, message: Any, heard: ReceiptTime) -> None:
        try:
            self._hold(topic, message.data, heard, type="labels", labels=_json(message.data, list, '["cup"]'))
        except INVALID_MESSAGE_ERRORS as error:
            self._made.append(self._refused(topic, error, message.data, heard.received))

    def take_caption(self, topic: str, message: Any, heard: ReceiptTime) -> None:
        if message.data.strip():
            self._hold(topic, message.data, heard, type="caption", text=message.data)

    def take_event(self, topic: str, message: Any, heard: ReceiptTime) -> None:
        """Its positions are in the scope's frame already."""
        try:
            defaults = {"time": self.rig.clock.now(heard.received), "robot": self._robot}
            event = self._parse(topic, defaults | _json(message.data, dict, '{"type": "relation", ...}'))
            if isinstance(event, FrameCaptured):
                frame = FrameFiles(event, {}).loaded()
                event = self.watches.marked(frame) or frame
            self._made.append(event)
        except INVALID_MESSAGE_ERRORS as error:
            self._made.append(self._refused(topic, error, message.data, heard.received))
            return
        if isinstance(event, PoseMeasured) and event.robot == self._robot and not self.rig.frames.world:
            self.locator.moments.add(heard.arrived, event.time)

    def take_detections(self, topic: str, message: Any, heard: ReceiptTime) -> None:
        """Those that belong to no camera. Boxes in space are placed by tf."""

        def make(time: float) -> SourceEvent:
            world, frame = self.rig.frames.world, normalise_frame_id(message.header.frame_id)
            placement = self.rig.transforms.lookup(world, frame, time) if world else None
            if not placement and any(map(detections.is_3d_detection, message.detections)):
                self._warn_once(f"tf does not place {frame!r}, so {topic} is put where the robot stood.")
            labels = detections.to_labels(message, self._classes, placement)
            return LabelsSeen(labels, time=time, robot=self._robot, source=topic[-200:])

        time = self.rig.clock.time(topic, stamp_of(message), heard.received)
        if message.detections and self._sampler.keeps(topic, time):
            self._held.append(PendingText(topic, heard.arrived, time, make, f"detections at {time}"))

    def ready(self, heard: ReceiptTime) -> Iterator[SourceEvent]:
        """At infinity, all that is left."""
        self.watches.update(heard.received)
        made, self._made = self._made, []
        yield from made
        if self.locator.is_settled(heard):
            for event in self._sensed(heard):
                yield from filter(None, map(self.watches.kept, self.locator.placed(event)))
            yield from self.locator.news(last.time if (last := self.locator.moments.last) else 0.0)

    def _sensed(self, heard: ReceiptTime) -> Iterator[SourceEvent]:
        moments = self.locator.moments
        unseen, moments.unseen = moments.unseen, []
        for moment in unseen:
            yield from self.rig.look(moment.time)
        yield from self.rig.ready(heard.received)
        while self._held and self._is_due(self._held[0], heard.arrived):
            topic, arrived, time, make, excerpt = self._held.popleft()
            try:
                if (time := moments.time_of(arrived) if time is None else time) is None:
                    raise ValueError("it came before the robot's first pose")
                event = make(time)
            except INVALID_MESSAGE_ERRORS as error:
                yield self._refused(topic, error, excerpt, arrived)
            else:
                yield from self.rig.pose_for(time)
                yield event

    def _is_due(self, held: PendingText, now: float) -> bool:
        moments = self.locator.moments
        if held.time is None:
            return moments.can_tell(held.arrived, now)
        return bool(moments.last and moments.last.time >= held.time) or now - held.arrived >= WAIT_SECONDS

    def _hold(self, topic: str, excerpt: str, heard: ReceiptTime, **fields: Any) -> None:
        """The same words twice at one pose are two sightings, so their ids are not their content's."""
        fields |= {"robot": self._robot, "source": topic[-200:], "id": uuid.uuid4().hex}
        self._held.append(
            PendingText(
                topic, heard.arrived, None, lambda t: self._parse(topic, {**fields, "time": t}), excerpt
            )
        )

    def _parse(self, topic: str, fields: dict[str, Any]) -> SourceEvent:
        event = parse_event(fields)
        self._field_warnings.warn(topic, unknown_fields(fields, type(event)))
        return event

    def _refused(self, topic: str, error: Exception, excerpt: str, time: float) -> SourceEvent:
        event = replace(refusal(f"{topic}: {error}", excerpt), time=time, robot=self._robot)
        self._warn_once("Rejected a message on %s", event.reason)
        return event


def _json(text: str, kind: type, example: str) -> Any:
    if len(text) > 2 * MAX_RECORD_BYTES:
        raise ValueError(f"it is over the limit of {MAX_RECORD_BYTES:,} bytes a record")
    try:
        return msgspec.json.decode(text.removeprefix("\N{BYTE ORDER MARK}"), type=kind)
    except msgspec.DecodeError as error:
        raise ValueError(f"it must be JSON such as {example} ({error})") from None
