"""Which topics belong to which camera, going by their types, their names and their first messages."""

import re
from collections.abc import Iterable, Mapping
from os.path import commonprefix
from typing import Any, NamedTuple

from waylog.connectors.ros.transforms import frame_name, is_map

IMAGES = ("sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage")
CAMERA_INFO = "sensor_msgs/msg/CameraInfo"
ODOMETRY = "nav_msgs/msg/Odometry"
POSES = (ODOMETRY, "geometry_msgs/msg/PoseStamped", "geometry_msgs/msg/PoseWithCovarianceStamped")
TF = ("tf2_msgs/msg/TFMessage", "tf/msg/tfMessage")
TRANSPORT = re.compile(r"/compressed(Depth)?$")

Samples = Mapping[str, Any]
"""A message of each topic."""


class CameraTopics(NamedTuple):
    image: str
    info: str | None = None
    depth: str | None = None
    depth_info: str | None = None

    @property
    def name(self) -> str:
        return TRANSPORT.sub("", self.image)


def find_cameras(pictures: Samples, infos: Samples, chosen: Iterable[str] = ()) -> list[CameraTopics]:
    """The `chosen` image topics, or one for each camera, with what belongs to each."""
    from waylog.connectors.ros import images

    depths = {topic: each for topic, each in pictures.items() if images.is_depth(topic, each)}
    colours = {topic: each for topic, each in pictures.items() if topic not in depths}

    def merit(topic: str) -> tuple[object, ...]:
        is_grey = images.encoding(colours[topic]).startswith(("mono", "8uc1"))
        return not is_grey, "rect" in topic, images.is_compressed(colours[topic]), -len(topic), topic

    def device(topic: str) -> object:
        name = TRANSPORT.sub("", topic)
        return name.rpartition("/")[0] or name, _frame(colours[topic])

    if not (wanted := list(chosen)):
        visible = [topic for topic in colours if not images.is_infrared(topic)] or colours
        wanted = sorted({device(topic): topic for topic in sorted(visible, key=merit)}.values())
    cameras = []
    for image in wanted:
        depth = _belonging(image, depths, colours | {image: pictures[image]})
        cameras.append(
            CameraTopics(
                image, _belonging(image, infos, pictures), depth, depth and _belonging(depth, infos, pictures)
            )
        )
    return cameras


def find_info(topic: str, pictures: Samples, infos: Samples) -> str | None:
    return _belonging(topic, infos, pictures)


def find_odometry(samples: Samples) -> str | None:
    """One in the map frame, or a filter's, before the wheels'."""
    return max(
        sorted(samples),
        key=lambda topic: (is_map(_frame(samples[topic])), "filtered" in topic, -len(topic)),
        default=None,
    )


def _belonging(owner: str, candidates: Samples, rivals: Samples) -> str | None:
    """The candidate that is closest to the owner, of those that are no closer to a rival."""

    def closeness(candidate: str, topic: str) -> tuple[bool, int]:
        shared = commonprefix([candidate.split("/"), topic.split("/")])  # noqa: RUF071
        return _frame(candidates[candidate]) == _frame(rivals[topic]), len(shared)

    own = [
        c for c in sorted(candidates) if closeness(c, owner) == max(closeness(c, rival) for rival in rivals)
    ]
    return max(own, key=lambda candidate: closeness(candidate, owner), default=None)


def _frame(message: Any) -> str:
    return frame_name(message.header.frame_id)
