"""A running robot's messages in, and its events out. Nothing here waits for a disk or a network."""

import logging
import uuid
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from waylog.connectors.framefiles import FrameFiles
from waylog.connectors.live.footing import Footing
from waylog.connectors.live.locator import Locator
from waylog.connectors.live.moments import Heard
from waylog.connectors.live.parameters import Parameters
from waylog.connectors.live.watches import Watches
from waylog.connectors.reading import Sampler
from waylog.connectors.ros import detections
from waylog.connectors.ros.clock import stamp_of
from waylog.connectors.ros.poses import Frames
from waylog.connectors.ros.rig import WAIT_SECONDS, Rig
from waylog.connectors.ros.topics import CameraTopics
from waylog.connectors.ros.transforms import frame_name
from waylog.errors import WaylogError
from waylog.schemas.events import LabelsSeen, PoseMeasured, refusal
from waylog.schemas.fields import MAX_RECORD_BYTES
from waylog.schemas.frames import FrameCaptured
from waylog.schemas.jsonform import parse_event
from waylog.schemas.ledger import Sent
from waylog.schemas.unknown_fields import FieldWarnings, unknown_fields

UNFIT = (ValueError, RecursionError, WaylogError)

logger = logging.getLogger(__name__)


class Held(NamedTuple):
    """Words that wait for the pose that goes with them."""

    topic: str
    arrived: float
    time: float | None
    make: Callable[[float], Sent]
    excerpt: str


class Senses:
    def __init__(self, parameters: Parameters, cameras: Sequence[CameraTopics], footing: Footing) -> None:
        self.rig = Rig(cameras, Frames(None, parameters.base_frame), parameters.reading)
        self.locator = Locator(self.rig, footing, parameters)
        self.watches = Watches(self.rig.cameras, parameters.robot, parameters.every)
        self._robot, self._classes = parameters.robot, parameters.classes
        self._sampler = Sampler(parameters.every)
        self._held: deque[Held] = deque()
        self._made: list[Sent] = []
        self._warn_once = lru_cache(100)(logger.warning)
        self._field_warnings = FieldWarnings()

    def take_labels(self, topic: str, message: Any, heard: Heard) -> None:
        try:
            self._hold(topic, message.data, heard, type="labels", labels=_json(message.data, list, '["cup"]'))
        except UNFIT as error:
            self._made.append(self._refused(topic, error, message.data, heard.received))

    def take_caption(self, topic: str, message: Any, heard: Heard) -> None:
        if message.data.strip():
            self._hold(topic, message.data, heard, type="caption", text=message.data)

    def take_event(self, topic: str, message: Any, heard: Heard) -> None:
        """Its positions are in the scope's frame already."""
        try:
            defaults = {"time": self.rig.clock.now(heard.received), "robot": self._robot}
            event = self._parse(topic, defaults | _json(message.data, dict, '{"type": "relation", ...}'))
            if isinstance(event, FrameCaptured):
                frame = FrameFiles(event, {}).loaded()
                event = self.watches.marked(frame) or frame
            self._made.append(event)
        except UNFIT as error:
            self._made.append(self._refused(topic, error, message.data, heard.received))
            return
        if isinstance(event, PoseMeasured) and event.robot == self._robot and not self.rig.frames.world:
            self.locator.moments.add(heard.arrived, event.time)

    def take_detections(self, topic: str, message: Any, heard: Heard) -> None:
        """Those that belong to no camera. Boxes in space are placed by tf."""

        def make(time: float) -> Sent:
            world, frame = self.rig.frames.world, frame_name(message.header.frame_id)
            placement = self.rig.transforms.lookup(world, frame, time) if world else None
            if not placement and any(map(detections.is_in_space, message.detections)):
                self._warn_once(f"tf does not place {frame!r}, so {topic} is put where the robot stood.")
            labels = detections.labels(message, self._classes, placement)
            return LabelsSeen(labels, time=time, robot=self._robot, source=topic[-200:])

        time = self.rig.clock.time(topic, stamp_of(message), heard.received)
        if message.detections and self._sampler.keeps(topic, time):
            self._held.append(Held(topic, heard.arrived, time, make, f"detections at {time}"))

    def ready(self, heard: Heard) -> Iterator[Sent]:
        """At infinity, all that is left."""
        self.watches.update(heard.received)
        made, self._made = self._made, []
        yield from made
        if self.locator.is_settled(heard):
            for event in self._sensed(heard):
                yield from filter(None, map(self.watches.kept, self.locator.placed(event)))
            yield from self.locator.news(last.time if (last := self.locator.moments.last) else 0.0)

    def _sensed(self, heard: Heard) -> Iterator[Sent]:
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
            except UNFIT as error:
                yield self._refused(topic, error, excerpt, arrived)
            else:
                yield from self.rig.pose_for(time)
                yield event

    def _is_due(self, held: Held, now: float) -> bool:
        moments = self.locator.moments
        if held.time is None:
            return moments.can_tell(held.arrived, now)
        return bool(moments.last and moments.last.time >= held.time) or now - held.arrived >= WAIT_SECONDS

    def _hold(self, topic: str, excerpt: str, heard: Heard, **fields: Any) -> None:
        """The same words twice at one pose are two sightings, so their ids are not their content's."""
        fields |= {"robot": self._robot, "source": topic[-200:], "id": uuid.uuid4().hex}
        self._held.append(
            Held(topic, heard.arrived, None, lambda t: self._parse(topic, {**fields, "time": t}), excerpt)
        )

    def _parse(self, topic: str, fields: dict[str, Any]) -> Sent:
        event = parse_event(fields)
        self._field_warnings.warn(topic, unknown_fields(fields, type(event)))
        return event

    def _refused(self, topic: str, error: Exception, excerpt: str, time: float) -> Sent:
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
