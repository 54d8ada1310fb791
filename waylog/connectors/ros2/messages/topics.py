"""Which topics belong to which camera, going by their types, their names and their first messages."""

import re
from collections.abc import Iterable, Mapping
from os.path import commonprefix
from typing import Any, NamedTuple

from waylog.connectors.ros2.messages.transforms import is_map_frame, normalise_frame_id

IMAGES = ("sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage")
CAMERA_INFO = "sensor_msgs/msg/CameraInfo"
ODOMETRY = "nav_msgs/msg/Odometry"
POSES = (ODOMETRY, "geometry_msgs/msg/PoseStamped", "geometry_msgs/msg/PoseWithCovarianceStamped")
TF = ("tf2_msgs/msg/TFMessage", "tf/msg/tfMessage")
TRANSPORT_SUFFIX = re.compile(r"/compressed(Depth)?$")

MessageByTopic = Mapping[str, Any]
"""A message of each topic."""


class CameraTopics(NamedTuple):
    image: str
    info: str | None = None
    depth: str | None = None
    depth_info: str | None = None

    @property
    def name(self) -> str:
        return TRANSPORT_SUFFIX.sub("", self.image)


def find_cameras(
    pictures: MessageByTopic, infos: MessageByTopic, chosen: Iterable[str] = ()
) -> list[CameraTopics]:
    """The `chosen` image topics, or one for each camera, with what belongs to each."""
    from waylog.connectors.ros2.messages import images

    depths = {topic: each for topic, each in pictures.items() if images.is_depth(topic, each)}
    colours = {topic: each for topic, each in pictures.items() if topic not in depths}

    def merit(topic: str) -> tuple[object, ...]:
        is_grey = images.encoding(colours[topic]).startswith(("mono", "8uc1"))
        return not is_grey, "rect" in topic, images.is_compressed(colours[topic]), -len(topic), topic

    def device(topic: str) -> object:
        name = TRANSPORT_SUFFIX.sub("", topic)
        return name.rpartition("/")[0] or name, _frame_id(colours[topic])

    if not (wanted := list(chosen)):
        visible = [topic for topic in colours if not images.is_infrared(topic)] or colours
        wanted = sorted({device(topic): topic for topic in sorted(visible, key=merit)}.values())
    cameras = []
    for image in wanted:
        depth = _closest_topic(image, depths, colours | {image: pictures[image]})
        cameras.append(
            CameraTopics(
                image,
                _closest_topic(image, infos, pictures),
                depth,
                depth and _closest_topic(depth, infos, pictures),
            )
        )
    return cameras


def find_info(topic: str, pictures: MessageByTopic, infos: MessageByTopic) -> str | None:
    return _closest_topic(topic, infos, pictures)


def find_odometry(samples: MessageByTopic) -> str | None:
    """One in the map frame, or a filter's, before the wheels'."""
    return max(
        sorted(samples),
        key=lambda topic: (is_map_frame(_frame_id(samples[topic])), "filtered" in topic, -len(topic)),
        default=None,
    )


def _closest_topic(owner: str, candidates: MessageByTopic, rivals: MessageByTopic) -> str | None:
    """The candidate that is closest to the owner, of those that are no closer to a rival."""

    def closeness(candidate: str, topic: str) -> tuple[bool, int]:
        shared = commonprefix([candidate.split("/"), topic.split("/")])  # noqa: RUF071
        return _frame_id(candidates[candidate]) == _frame_id(rivals[topic]), len(shared)

    own = [
        c for c in sorted(candidates) if closeness(c, owner) == max(closeness(c, rival) for rival in rivals)
    ]
    return max(own, key=lambda candidate: closeness(candidate, owner), default=None)


def _frame_id(message: Any) -> str:
    return normalise_frame_id(message.header.frame_id)
