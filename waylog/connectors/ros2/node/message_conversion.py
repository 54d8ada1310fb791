"""The conversion of a running robot's messages into events. Nothing here waits for a disk or a network."""

import logging
import uuid
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from waylog.connectors.files.frame_files import FrameFiles
from waylog.connectors.ros2.messages.poses import FrameIds
from waylog.connectors.ros2.messages.rig import SensorRig
from waylog.connectors.ros2.messages.topics import CameraTopics
from waylog.connectors.ros2.node.floor_plans import FloorPlanSampler
from waylog.connectors.ros2.node.frame_alignment import FrameAlignment
from waylog.connectors.ros2.node.parameters import NodeParameters
from waylog.connectors.ros2.node.pose_source import PoseSourceSelector
from waylog.connectors.ros2.node.timestamps import ReceiptTime
from waylog.connectors.ros2.node.watches import CameraWatches
from waylog.errors import WaylogError
from waylog.schemas.events import PoseMeasured, refusal
from waylog.schemas.fields import MAX_RECORD_BYTES
from waylog.schemas.frames import FrameCaptured
from waylog.schemas.json_events import parse_event
from waylog.schemas.ledger import SourceEvent
from waylog.schemas.unknown_fields import FieldWarnings, unknown_fields

INVALID_MESSAGE_ERRORS = (ValueError, RecursionError, WaylogError)

logger = logging.getLogger(__name__)


class PendingText(NamedTuple):
    """Labels or a caption that wait for the pose that goes with them."""

    topic: str
    arrived: float
    make: Callable[[float], SourceEvent]
    excerpt: str


class MessageConverter:
    """A converter of all the node's incoming messages into events, in the scope's coordinate frame.

    Give it each message, and then ask what is `ready`.
    """

    def __init__(
        self, parameters: NodeParameters, cameras: Sequence[CameraTopics], alignment: FrameAlignment
    ) -> None:
        self.rig = SensorRig(cameras, FrameIds(None, parameters.base_frame), parameters.ingest_options)
        self.pose_source = PoseSourceSelector(self.rig, alignment, parameters)
        self.watches = CameraWatches(self.rig.cameras, parameters.robot, parameters.every)
        self.floor_plans = FloorPlanSampler(parameters, self.rig.transforms, alignment)
        self._robot = parameters.robot
        self._held: deque[PendingText] = deque()
        self._ready_events: list[SourceEvent] = []
        self._warn_once = lru_cache(100)(logger.warning)
        self._field_warnings = FieldWarnings()

    def take_labels(self, topic: str, message: Any, receipt: ReceiptTime) -> None:
        """Take a String that holds a JSON list of labels, and hold it until its pose is known."""
        try:
            labels = _decode_json(message.data, list, '["cup"]')
            self._hold(topic, message.data, receipt, type="labels", labels=labels)
        except INVALID_MESSAGE_ERRORS as error:
            self._ready_events.append(self._refusal(topic, error, message.data, receipt.received))

    def take_caption(self, topic: str, message: Any, receipt: ReceiptTime) -> None:
        """Take a String that holds a caption, and hold it until its pose is known."""
        if message.data.strip():
            self._hold(topic, message.data, receipt, type="caption", text=message.data)

    def take_event(self, topic: str, message: Any, receipt: ReceiptTime) -> None:
        """Take a String that holds one JSON event, whose positions are in the scope's coordinate frame."""
        try:
            defaults = {"time": self.rig.clock.now(receipt.received), "robot": self._robot}
            fields = _decode_json(message.data, dict, '{"type": "relation", ...}')
            event = self._parse(topic, defaults | fields)
            if isinstance(event, FrameCaptured):
                frame = FrameFiles(event, {}).load()
                event = self.watches.marked(frame) or frame
            self._ready_events.append(event)
        except INVALID_MESSAGE_ERRORS as error:
            self._ready_events.append(self._refusal(topic, error, message.data, receipt.received))
            return
        if isinstance(event, PoseMeasured) and event.robot == self._robot and not self.rig.frames.world:
            self.pose_source.timestamps.add(receipt.arrived, event.time)

    def take_detections(self, topic: str, message: Any, receipt: ReceiptTime) -> None:
        """Take an array of detections. 2D boxes go with their camera, and 3D boxes are placed by tf."""
        self.rig.take_detections(topic, message, receipt.received)

    def ready(self, receipt: ReceiptTime) -> Iterator[SourceEvent]:
        """Yield the events that are complete at this time; at infinity, all that are left."""
        self.watches.update(receipt.received)
        events, self._ready_events = self._ready_events, []
        yield from events
        if self.pose_source.is_settled(receipt):
            for event in self._sensor_events(receipt):
                yield from filter(None, map(self.watches.kept, self.pose_source.align(event)))
            last = self.pose_source.timestamps.last
            yield from self.pose_source.problem_events(last.time if last else 0.0)
            yield from self.floor_plans.ready(receipt)

    def _sensor_events(self, receipt: ReceiptTime) -> Iterator[SourceEvent]:
        """Yield the poses, frames and held texts that are complete, in the robot's own world frame."""
        timestamps = self.pose_source.timestamps
        arrivals, timestamps.new_arrivals = timestamps.new_arrivals, []
        for arrival in arrivals:
            yield from self.rig.sample_pose(arrival.time)
        yield from self.rig.ready(receipt.received)
        while self._held and timestamps.can_tell(self._held[0].arrived, receipt.arrived):
            topic, arrived, make, excerpt = self._held.popleft()
            try:
                if (time := timestamps.time_of(arrived)) is None:
                    raise ValueError("it came before the robot's first pose")
                event = make(time)
            except INVALID_MESSAGE_ERRORS as error:
                yield self._refusal(topic, error, excerpt, arrived)
            else:
                yield from self.rig.pose_for(time)
                yield event

    def _hold(self, topic: str, excerpt: str, receipt: ReceiptTime, **fields: Any) -> None:
        """Hold an unstamped text until the poses tell its time.

        The same words twice at one pose are two observations, so each gets a random id, and not its
        content's.
        """
        fields |= {"robot": self._robot, "source": topic[-200:], "id": uuid.uuid4().hex}

        def make(time: float) -> SourceEvent:
            return self._parse(topic, {**fields, "time": time})

        self._held.append(PendingText(topic, receipt.arrived, make, excerpt))

    def _parse(self, topic: str, fields: dict[str, Any]) -> SourceEvent:
        """Return the event that these JSON fields describe, and warn of any that are unknown."""
        event = parse_event(fields)
        self._field_warnings.warn(topic, unknown_fields(fields, type(event)))
        return event

    def _refusal(self, topic: str, error: Exception, excerpt: str, time: float) -> SourceEvent:
        """Return the refusal of an invalid message, and log its reason once."""
        event = replace(refusal(f"{topic}: {error}", excerpt), time=time, robot=self._robot)
        self._warn_once("Rejected a message on %s", event.reason)
        return event


def _decode_json(text: str, kind: type, example: str) -> Any:
    """Decode JSON of the expected type, or raise a `ValueError` that shows an example."""
    if len(text) > 2 * MAX_RECORD_BYTES:
        raise ValueError(f"it is over the limit of {MAX_RECORD_BYTES:,} bytes a record")
    try:
        return msgspec.json.decode(text.removeprefix("\N{BYTE ORDER MARK}"), type=kind)
    except msgspec.DecodeError as error:
        raise ValueError(f"it must be JSON such as {example} ({error})") from None
