"""Which topics belong to which camera, going by their types, their names and their first messages."""

import re
from collections.abc import Iterable, Mapping
from os.path import commonprefix
from typing import Any, NamedTuple

from waylog.connectors.ros2.messages.frame_ids import frame_of, is_map_frame

IMAGES = ("sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage")
CAMERA_INFO = "sensor_msgs/msg/CameraInfo"
CAMERA_TYPES = (*IMAGES, CAMERA_INFO)
"""Every type that a camera's topics may have."""
ODOMETRY = "nav_msgs/msg/Odometry"
POSES = (ODOMETRY, "geometry_msgs/msg/PoseStamped", "geometry_msgs/msg/PoseWithCovarianceStamped")
TF = ("tf2_msgs/msg/TFMessage", "tf/msg/tfMessage")
TRANSPORT_SUFFIX = re.compile(r"/compressed(Depth)?$")

MessageByTopic = Mapping[str, Any]
"""A message of each topic."""


class CameraTopics(NamedTuple):
    """The topics of one camera: its images, its depth images, and the CameraInfo of each."""

    image: str
    info: str | None = None
    depth: str | None = None
    depth_info: str | None = None

    @property
    def name(self) -> str:
        """The camera's name, which is its image topic without a suffix for the transport."""
        return TRANSPORT_SUFFIX.sub("", self.image)


def find_cameras(
    pictures: MessageByTopic, infos: MessageByTopic, chosen: Iterable[str] = ()
) -> list[CameraTopics]:
    """Return the topics of each camera, for the `chosen` image topics or else the best of each device."""
    from waylog.connectors.ros2.messages import images

    depths = {topic: message for topic, message in pictures.items() if images.is_depth(topic, message)}
    colours = {topic: message for topic, message in pictures.items() if topic not in depths}

    def merit(topic: str) -> tuple[object, ...]:
        """Rank a device's image topics: colour first, then rectified, compressed, and short of name."""
        is_grey = images.encoding(colours[topic]).startswith(("mono", "8uc1"))
        return not is_grey, "rect" in topic, images.is_compressed(colours[topic]), -len(topic), topic

    def device(topic: str) -> object:
        """Return a key that the image topics of one physical camera share."""
        name = TRANSPORT_SUFFIX.sub("", topic)
        return name.rpartition("/")[0] or name, frame_of(colours[topic])

    if not (wanted := list(chosen)):
        visible = [topic for topic in colours if not images.is_infrared(topic)] or colours
        wanted = sorted({device(topic): topic for topic in sorted(visible, key=merit)}.values())
    cameras = []
    for image in wanted:
        depth = closest_topic(image, depths, colours | {image: pictures[image]})
        depth_info = depth and closest_topic(depth, infos, pictures)
        cameras.append(CameraTopics(image, closest_topic(image, infos, pictures), depth, depth_info))
    return cameras


def find_odometry(samples: MessageByTopic) -> str | None:
    """Return the best odometry topic: one in the map frame, or a filter's, before the wheels'."""

    def rank(topic: str) -> tuple[bool, bool, int]:
        return is_map_frame(frame_of(samples[topic])), "filtered" in topic, -len(topic)

    return max(sorted(samples), key=rank, default=None)


def closest_topic(owner: str, candidates: MessageByTopic, rivals: MessageByTopic) -> str | None:
    """Return the candidate topic that is closest to `owner`, of those that are no closer to a rival.

    Topics are close if they share a coordinate frame, and then by the length of their common namespace.
    """

    def closeness(candidate: str, topic: str) -> tuple[bool, int]:
        shared = commonprefix([candidate.split("/"), topic.split("/")])  # noqa: RUF071
        return frame_of(candidates[candidate]) == frame_of(rivals[topic]), len(shared)

    def is_owned(candidate: str) -> bool:
        return closeness(candidate, owner) == max(closeness(candidate, rival) for rival in rivals)

    own = filter(is_owned, sorted(candidates))
    return max(own, key=lambda candidate: closeness(candidate, owner), default=None)
