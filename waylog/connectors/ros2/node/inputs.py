"""Every topic that the node listens on, and the warnings that it gives when one stays silent."""

import importlib
import logging
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any

from waylog.connectors.ros2.messages import topics
from waylog.connectors.ros2.messages.cameras import SYNC_QUEUE_SIZE, CameraSynchroniser
from waylog.connectors.ros2.messages.topics import CameraTopics
from waylog.connectors.ros2.node.frame_alignment import FrameAlignment
from waylog.connectors.ros2.node.message_conversion import MessageConverter
from waylog.connectors.ros2.node.parameters import NodeParameters
from waylog.connectors.ros2.node.subscription import TopicSubscription, receipt_time_now
from waylog.connectors.ros2.node.tf_topics import TfTopics
from waylog.connectors.ros2.node.timestamps import ReceiptTime

DIAGNOSE_SECONDS = 1.0
STRING = "std_msgs/msg/String"

logger = logging.getLogger(__name__)


def import_interfaces(feature: str, *names: str) -> list[Any]:
    """Import and return the named ROS types, or warn and return none if their package is missing.

    `feature` says in the warning what is lost.
    """
    try:
        return list(map(_interface, names))
    except ImportError as error:
        logger.warning("Without %s, %s. Install or build it, and source it.", error.name, feature)
        return []


def installed(*names: str) -> list[Any]:
    """Return those of the named ROS types whose packages are installed."""
    found = []
    for name in names:
        with suppress(ImportError, AttributeError):
            found.append(_interface(name))
    return found


def _interface(name: str) -> Any:
    module, _, kind = name.replace("/", ".").rpartition(".")
    return getattr(importlib.import_module(module), kind)


class NodeInputs:
    """The node's subscriptions, which are polled to feed its `converter`, and checked for silence."""

    def __init__(self, node: Any, parameters: NodeParameters, alignment: FrameAlignment) -> None:
        self._node, self._parameters = node, parameters
        self._diagnose_at, self._warned = time.monotonic() + parameters.patience, list[str]()
        self._subscriptions: list[TopicSubscription] = []
        self._expected: list[TopicSubscription] = []
        """Those that should give at least one message."""
        self._continuous: list[TopicSubscription] = []
        """Those that should keep giving messages."""
        rows = [row for row in parameters.rows if row[0]]
        cameras = [self._camera_topics(image, depth) for image, depth, _ in rows]
        self.converter = converter = MessageConverter(parameters, cameras, alignment)

        kinds = topics.POSES if parameters.odometry else [topics.ODOMETRY]
        self._odometry: list[TopicSubscription] = []
        for name in parameters.odometry or ("odom", "odometry"):
            types = import_interfaces("odometry is not read", *kinds)
            self._odometry += self._listen(name, types, converter.pose_source.take_pose)
        tf = import_interfaces("tf is not read, so poses come from odometry alone", topics.TF[0])
        self._tf = TfTopics(
            node, tf, [*(parameters.odometry or ["odom"]), "tf"], converter.pose_source.take_tf
        )
        self._subscriptions += self._tf.subscriptions
        strings = import_interfaces("labels, captions and events are not read", STRING)
        self._texts = self._listen("labels", strings, converter.take_labels)
        self._texts += self._listen("captions", strings, converter.take_caption)
        self._events = self._listen("waylog/events", strings, converter.take_event)
        self._listen_to_map(parameters.floor_plan)

        boxes = self._vision_types("Detection2DArray") if parameters.detections else []
        for camera, (image, depth, detections_topic) in zip(converter.rig.cameras, rows, strict=True):
            self._listen_to_camera(camera, image, depth)
            if detections_topic and boxes:
                camera.has_detector = True
                camera.topics = camera.topics._replace(detections=node.resolve_topic_name(detections_topic))
                self._expected += self._listen(detections_topic, boxes, converter.take_detections, depth=30)
        cameraless = [(name, boxes) for image, _, name in parameters.rows if name and not image]
        for name in parameters.detections_3d:
            cameraless.append(
                (name, self._vision_types("Detection3DArray") + installed(topics.DETECTIONS[2]))
            )
        for name, types in cameraless:
            self._expected += self._listen(name, types, converter.take_detections, depth=30)

    def read(self) -> ReceiptTime:
        """Pass the messages that have come to the converter, in order of arrival, and return the time."""
        now = receipt_time_now(self._node)
        taken = [item for sub in self._subscriptions for item in sub.drain(now)]
        for arrived, sub, message in sorted(taken, key=lambda item: item.arrived):
            receipt = ReceiptTime(arrived, now.received + arrived - now.arrived)
            sub.handler(sub.topic, message, receipt)
        return now

    def check(self) -> None:
        """Follow the publishers as they come and go, and report each silence once."""
        now = self.read()  # A subscription that is replaced takes its queue with it.
        for sub in self._subscriptions:
            sub.match()
        for sub in self._odometry:
            if sub.has_publisher:
                self.converter.pose_source.hold_pose(sub.topic, now)
        if time.monotonic() >= self._diagnose_at:
            warned, self._warned = self._warned, list(self._problems())
            self._diagnose_at = time.monotonic() + DIAGNOSE_SECONDS
            for problem in self._warned:
                if problem not in warned:
                    logger.warning("%s", problem)

    def _problems(self) -> Iterator[str]:
        """Yield a warning for each input that is silent, or that gives no poses."""
        parameters, pose_source = self._parameters, self.converter.pose_source
        if self._node.get_parameter("use_sim_time").value and not self._node.get_clock().now().nanoseconds:
            yield "use_sim_time is set, but nothing has come on /clock."
        if diagnosis := pose_source.diagnosis():
            yield diagnosis
        yield from self._tf.problems()
        silent = [sub for sub in self._expected if sub.last_heard is None]
        longest = parameters.patience + parameters.every
        silent += [sub for sub in self._continuous if sub.silent_seconds > longest]
        last = pose_source.timestamps.last
        if not diagnosis and (not last or time.time() - last.arrived > parameters.patience):
            active = [sub for sub in self._odometry if sub.last_heard]
            if any(sub.silent_seconds < parameters.patience for sub in active):
                yield "Odometry comes but gives no poses. Have its stamps, or tf's, stopped?"
            else:
                silent += active or self._odometry
        has_heard_text = any(sub.last_heard for sub in self._texts + self._events)
        if not (self._expected or self._continuous or has_heard_text):
            silent += self._texts
        yield from (sub.diagnosis() for sub in silent)

    def _listen(self, name: str, types: list[Any], handler: Any, **options: Any) -> list[TopicSubscription]:
        """Subscribe to a topic. Return a list of the subscription, which is empty if there are no types."""
        subscriptions = [TopicSubscription(self._node, name, types, handler, **options)] if types else []
        self._subscriptions += subscriptions
        return subscriptions

    def _listen_to_map(self, named: str | None) -> None:
        """Subscribe to the robot's occupancy grid. Its silence is a problem only if its topic was named."""
        if named and named.lower() == "none":
            return
        plans, types = self.converter.floor_plans, installed(topics.OCCUPANCY_GRID)
        names = {
            self._node.resolve_topic_name(name): name for name in ([named] if named else ["/map", "map"])
        }
        for name in names.values():
            heard = self._listen(name, types, plans.take, depth=1, is_state=True, is_open=plans.is_due)
            self._expected += heard if named else []

    def _vision_types(self, kind: str) -> list[Any]:
        """Import one type of `vision_msgs`, as a list that is empty if the package is missing."""
        return import_interfaces("detections are not read", f"vision_msgs/msg/{kind}")

    def _camera_topics(self, *names: str | None) -> CameraTopics:
        """Return a camera's resolved topics, from the names of its image and depth topics.

        A CameraInfo lies beside its image, as image_transport has it.
        """
        found: list[str] = []
        for topic in map(self._node.resolve_topic_name, filter(None, names)):
            found += topic, f"{topics.TRANSPORT_SUFFIX.sub('', topic).rpartition('/')[0]}/camera_info"
        return CameraTopics(*found)

    def _listen_to_camera(self, camera: CameraSynchroniser, image: str | None, depth: str | None) -> None:
        """Subscribe to a camera's images, depth and CameraInfo, read only when the camera wants them."""
        from waylog.connectors.ros2.messages import video  # A missing extra is reported at the start.

        rig = self.converter.rig
        types = import_interfaces("cameras are not read", *topics.IMAGES, topics.CAMERA_INFO)

        def take_image(topic: str, message: Any, receipt: ReceiptTime) -> None:
            rig.take_image(topic, video.with_header(message), receipt.received)

        def take_info(topic: str, _: str, message: Any, receipt: ReceiptTime) -> None:
            camera.calibrate(topic, message)

        def is_open(is_depth: bool, now: ReceiptTime) -> bool:
            return camera.wants(rig.clock.now(now.received), is_depth=is_depth)

        for name, info in ((image, camera.topics.info), (depth, camera.topics.depth_info)):
            if name and info:
                listen = partial(self._listen, is_open=partial(is_open, name != image))
                kinds = types[:2] + installed(*topics.PACKETS if name == image else topics.OTHER_DEPTHS)
                self._continuous += listen(name, kinds, take_image, depth=SYNC_QUEUE_SIZE)
                if name == image or not re.search("points|cloud|disparity", name.rpartition("/")[2]):
                    self._expected += listen(
                        info, types[2:], partial(take_info, info), depth=1, is_state=True
                    )
