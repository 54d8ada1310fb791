"""The choice of a robot's cameras among the topics of a bag, and the delivery of their messages."""

from collections.abc import Collection, Iterator

from waylog.connectors.bags.bag import Bag, BagMessage
from waylog.connectors.choices import Choice
from waylog.connectors.files.options import IngestOptions
from waylog.connectors.ros2.bag_topics import find_topic
from waylog.connectors.ros2.messages import topics
from waylog.connectors.ros2.messages.frame_ids import frame_of
from waylog.connectors.ros2.messages.rig import SensorRig
from waylog.connectors.ros2.messages.topics import CameraTopics
from waylog.errors import InvalidInputError


class BagCameras:
    """The cameras among some topics of a bag, or all of them: those found, as the options override them.

    A topic that the options name must be in the bag. If it is not `among` these, it is another robot's.
    """

    def __init__(self, bag: Bag, options: IngestOptions, among: Collection[str] | None = None) -> None:
        self._bag, self._options = bag, options
        self._among = set(bag.channels if among is None else among)
        self._firsts: dict[str, BagMessage] = {}
        self.cameras = self._choose()
        self.choices = list(self._describe())
        self.topics = {topic for camera in self.cameras for topic in camera if topic}
        """Every topic whose messages `take` wants."""
        self.frame_ids = [frame_of(self._firsts[camera.image].content) for camera in self.cameras]
        """The coordinate frame of each camera's images."""
        self._infos = self.topics.intersection(bag.topics(topics.CAMERA_INFO))
        self.first_stamped = [self._firsts[topic] for topic in sorted(self.topics - self._infos)]
        """The first message of each topic whose stamps are used."""

    def prime(self, rig: SensorRig) -> None:
        """Give the rig what was latched, which may have been recorded after the first image."""
        for topic in sorted(self._infos):
            rig.take_info(topic, self._firsts[topic].content)

    def take(self, rig: SensorRig, message: BagMessage) -> None:
        """Give the rig a message of one of the `topics`."""
        if message.topic in self._infos:
            rig.take_info(message.topic, message.content)
        else:
            rig.take_image(message.topic, message.content, message.received)

    def _describe(self) -> Iterator[Choice]:
        for image, info, depth, depth_info in self.cameras:
            parts = {"CameraInfo": info, "depth": depth, "its CameraInfo": depth_info}
            details = ", ".join(f"{what} {topic}" for what, topic in parts.items() if topic)
            yield Choice("camera", image, details, option="--camera")

    def _samples(self, *types: str) -> topics.MessageByTopic:
        """Return the first message of each topic of these types."""
        names = (topic for topic in self._bag.topics(*types) if topic in self._among)
        found = {topic: first for topic in names if (first := self._bag.first(topic))}
        self._firsts |= found
        return {topic: first.content for topic, first in found.items()}

    def _named(self, name: str | None, *types: str) -> str | None:
        """Return the topic that an option names, unless it is another robot's."""
        topic = name and find_topic(self._bag, name, *types)
        return topic if topic in self._among else None

    def _choose(self) -> list[CameraTopics]:
        options = self._options
        if {topic.lower() for topic in options.cameras} == {"none"}:
            return []
        images, infos = self._samples(*topics.IMAGES), self._samples(topics.CAMERA_INFO)
        named = dict.fromkeys(filter(None, (self._named(name, *topics.IMAGES) for name in options.cameras)))
        if options.cameras and not named:
            return []
        cameras = topics.find_cameras(images, infos, named)
        if (options.depth or "").lower() == "none":
            cameras = [camera._replace(depth=None, depth_info=None) for camera in cameras]
        elif depth := self._named(options.depth, *topics.IMAGES):
            depth_info = topics.closest_topic(depth, infos, images)
            cameras = [_single_camera(cameras)._replace(depth=depth, depth_info=depth_info)]
        if info := self._named(options.camera_info, topics.CAMERA_INFO):
            cameras = [_single_camera(cameras)._replace(info=info)]
        if info := self._named(options.depth_info, topics.CAMERA_INFO):
            cameras = [_single_camera(cameras)._replace(depth_info=info)]
        # Without the camera's intrinsics, depth says nothing of where a box is.
        return [camera if camera.info else CameraTopics(camera.image) for camera in cameras]


def _single_camera(cameras: list[CameraTopics]) -> CameraTopics:
    """Return the only camera, or raise, for an option that applies to just one."""
    if len(cameras) != 1:
        names = ", ".join(camera.image for camera in cameras) or "none"
        raise InvalidInputError(
            f"--depth, --camera-info and --depth-info are for one camera. Choose it with --camera: {names}."
        )
    return cameras[0]
