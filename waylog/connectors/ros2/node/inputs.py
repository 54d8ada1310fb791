"""Every topic that the node listens on, and what it says when one stays silent."""

import importlib
import logging
import time
from collections.abc import Iterator
from functools import partial
from typing import Any

from waylog.connectors.ros2.messages import detections, topics
from waylog.connectors.ros2.messages.cameras import SYNC_QUEUE_SIZE, CameraSynchroniser
from waylog.connectors.ros2.messages.clock import stamp_of
from waylog.connectors.ros2.messages.topics import CameraTopics
from waylog.connectors.ros2.node.frame_alignment import FrameAlignment
from waylog.connectors.ros2.node.message_conversion import MessageConverter
from waylog.connectors.ros2.node.parameters import NodeParameters
from waylog.connectors.ros2.node.subscription import TopicSubscription, receipt_time_now
from waylog.connectors.ros2.node.timestamps import ReceiptTime

DIAGNOSE_SECONDS = 1.0
STRING = "std_msgs/msg/String"

logger = logging.getLogger(__name__)


def import_interfaces(feature: str, *names: str) -> list[Any]:
    """The named types, or none and a warning if their package is missing."""
    try:
        places = (name.rpartition("/") for name in names)
        return [
            getattr(importlib.import_module(module.replace("/", ".")), kind) for module, _, kind in places
        ]
    except ImportError as error:
        logger.warning("Without %s, %s. Install or build it, and source it.", error.name, feature)
        return []


class NodeInputs:
    def __init__(self, node: Any, parameters: NodeParameters, footing: FrameAlignment) -> None:
        self._node, self._parameters = node, parameters
        self._diagnose_at, self._said = time.monotonic() + parameters.patience, list[str]()
        self._inlets: list[TopicSubscription] = []
        self._awaited: list[TopicSubscription] = []
        self._steady: list[TopicSubscription] = []
        rows = [row for row in parameters.rows if row[0]]
        self.senses = senses = MessageConverter(parameters, [self._topics(*row[:2]) for row in rows], footing)

        kinds = topics.POSES if parameters.odometry else [topics.ODOMETRY]
        self._odometry = [
            inlet
            for name in parameters.odometry or ("odom", "odometry")
            for inlet in self._listen(
                name, import_interfaces("odometry is not read", *kinds), senses.locator.take_pose
            )
        ]
        tf = import_interfaces("tf is not read, so poses come from odometry alone", topics.TF[0])
        self._listen("/tf", tf, partial(senses.locator.take_tf, is_static=False))
        self._listen("/tf_static", tf, partial(senses.locator.take_tf, is_static=True), is_state=True)
        strings = import_interfaces("labels, captions and events are not read", STRING)
        self._words = self._listen("labels", strings, senses.take_labels)
        self._words += self._listen("captions", strings, senses.take_caption)
        self._events = self._listen("waylog/events", strings, senses.take_event)

        boxes = self._vision("Detection2DArray") if parameters.detections else []
        for camera, (image, depth, found) in zip(senses.rig.cameras, rows, strict=True):
            self._watch(camera, image, depth)
            if found and boxes:
                camera.has_detector = True
                self._awaited += self._listen(found, boxes, partial(self._take_boxes, camera), depth=30)
        lone = [(found, boxes) for image, _, found in parameters.rows if found and not image]
        lone += [(name, self._vision("Detection3DArray")) for name in parameters.detections_3d]
        for name, types in lone:
            self._awaited += self._listen(name, types, senses.take_detections, depth=30)

    def read(self) -> ReceiptTime:
        """Give the senses what has come, in the order in which it came. Returns when that was done."""
        now = receipt_time_now(self._node)
        taken = [each for inlet in self._inlets for each in inlet.drain(now)]
        for arrived, inlet, message in sorted(taken, key=lambda each: each.arrived):
            inlet.take(inlet.topic, message, ReceiptTime(arrived, now.received + arrived - now.arrived))
        return now

    def check(self) -> None:
        """Follow the publishers as they come and go, and report each silence once."""
        self.read()  # A subscription that is replaced takes its queue with it.
        for inlet in self._inlets:
            inlet.match()
        if time.monotonic() >= self._diagnose_at:
            said, self._said = self._said, list(self._problems())
            self._diagnose_at = time.monotonic() + DIAGNOSE_SECONDS
            for problem in self._said:
                if problem not in said:
                    logger.warning("%s", problem)

    def _problems(self) -> Iterator[str]:
        parameters, locator = self._parameters, self.senses.locator
        if self._node.get_parameter("use_sim_time").value and not self._node.get_clock().now().nanoseconds:
            yield "use_sim_time is set, but nothing has come on /clock."
        if diagnosis := locator.diagnosis():
            yield diagnosis
        silent = [inlet for inlet in self._awaited if inlet.last_heard is None]
        longest = parameters.patience + parameters.every
        silent += [inlet for inlet in self._steady if time.monotonic() - (inlet.last_heard or 0) > longest]
        last = locator.moments.last
        if not diagnosis and (not last or time.time() - last.arrived > parameters.patience):
            speaking = [inlet for inlet in self._odometry if inlet.last_heard]
            if any(time.monotonic() - (inlet.last_heard or 0) < parameters.patience for inlet in speaking):
                yield "Odometry comes but gives no poses. Have its stamps, or tf's, stopped?"
            else:
                silent += speaking or self._odometry
        if not (self._awaited or self._steady or any(each.last_heard for each in self._words + self._events)):
            silent += self._words
        yield from (inlet.diagnosis() for inlet in silent)

    def _listen(self, name: str, types: list[Any], take: Any, **options: Any) -> list[TopicSubscription]:
        inlets = [TopicSubscription(self._node, name, types, take, **options)] if types else []
        self._inlets += inlets
        return inlets

    def _vision(self, kind: str) -> list[Any]:
        return import_interfaces("detections are not read", f"vision_msgs/msg/{kind}")

    def _topics(self, *names: str | None) -> CameraTopics:
        """A CameraInfo lies beside its image, as image_transport has it."""
        found: list[str] = []
        for topic in map(self._node.resolve_topic_name, filter(None, names)):
            found += topic, f"{topics.TRANSPORT_SUFFIX.sub('', topic).rpartition('/')[0]}/camera_info"
        return CameraTopics(*found)

    def _watch(self, camera: CameraSynchroniser, image: str | None, depth: str | None) -> None:
        from waylog.connectors.ros2.messages import images  # noqa: F401  A missing extra is reported at the start.

        rig, types = (
            self.senses.rig,
            import_interfaces("cameras are not read", *topics.IMAGES, topics.CAMERA_INFO),
        )

        def take_image(topic: str, message: Any, heard: ReceiptTime) -> None:
            rig.take_image(topic, message, heard.received)

        def is_open(is_depth: bool, now: ReceiptTime) -> bool:
            return camera.wants(rig.clock.now(now.received), is_depth=is_depth)

        for name, info in ((image, camera.topics.info), (depth, camera.topics.depth_info)):
            if name and info:
                gate = partial(is_open, name != image)
                self._steady += self._listen(name, types[:2], take_image, depth=SYNC_QUEUE_SIZE, is_open=gate)
                take = partial(lambda info, _, message, heard: camera.calibrate(info, message), info)
                self._awaited += self._listen(info, types[2:], take, depth=1, is_state=True, is_open=gate)

    def _take_boxes(self, camera: CameraSynchroniser, topic: str, message: Any, heard: ReceiptTime) -> None:
        time = self.senses.rig.clock.time(topic, stamp_of(message), heard.received)
        camera.detected(time, detections.to_detections(message, self._parameters.classes))
