"""The message types that are read, and the topics that make one camera."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from waylog.connectors.ros2.messages.frame_ids import frame_of, is_map_frame

IMAGES = ("sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage")
PACKETS = (
    "foxglove_msgs/msg/CompressedVideo",
    "foxglove_msgs/msg/CompressedImage",
    "ffmpeg_image_transport_msgs/msg/FFMPEGPacket",
)
PICTURES = IMAGES + PACKETS
OTHER_DEPTHS = ("sensor_msgs/msg/PointCloud2", "stereo_msgs/msg/DisparityImage")
DETECTIONS_2D = "vision_msgs/msg/Detection2DArray"
DETECTIONS = (DETECTIONS_2D, "vision_msgs/msg/Detection3DArray", "depthai_ros_msgs/msg/SpatialDetectionArray")
CLASS_NAMES = "vision_msgs/msg/LabelInfo"
CAMERA_INFO = "sensor_msgs/msg/CameraInfo"
CAMERA_TYPES = (*PICTURES, *OTHER_DEPTHS, *DETECTIONS, CLASS_NAMES, CAMERA_INFO)
"""Every type that a camera's topics may have."""
ODOMETRY = "nav_msgs/msg/Odometry"
POSES = (ODOMETRY, "geometry_msgs/msg/PoseStamped", "geometry_msgs/msg/PoseWithCovarianceStamped")
OCCUPANCY_GRID = "nav_msgs/msg/OccupancyGrid"
TF = ("tf2_msgs/msg/TFMessage", "tf/msg/tfMessage")
TRANSPORT_SUFFIX = re.compile(r"/(compressed(Depth|_video)?|zstd|ffmpeg|foxglove|theora|h26[45])$")

MessageByTopic = Mapping[str, Any]
"""A message of each topic."""


class CameraTopics(NamedTuple):
    """The topics of one camera: its images, its depth, the CameraInfo of each, and its 2D detections."""

    image: str
    info: str | None = None
    depth: str | None = None
    depth_info: str | None = None
    detections: str | None = None

    @property
    def name(self) -> str:
        """The camera's name, which is its image topic without a suffix for the transport."""
        return TRANSPORT_SUFFIX.sub("", self.image)


def is_aligned(depth: str, image: str) -> bool:
    """Return whether a depth topic's name says that it is registered to these images, of its own device."""
    depth, image = (f"/{topic.lower().lstrip('/')}" for topic in (depth, image))
    found = re.match(r"(.*/)[^/]*depth_to_([a-z]+)", depth)
    return found is not None and image.startswith(found[1].removesuffix("depth/")) and found[2] in image


def find_odometry(samples: MessageByTopic) -> str | None:
    """Return the best odometry topic: one in the map frame, or a filter's, before the wheels'."""

    def rank(topic: str) -> tuple[bool, bool, int]:
        return is_map_frame(frame_of(samples[topic])), "filtered" in topic, -len(topic)

    return max(sorted(samples), key=rank, default=None)
