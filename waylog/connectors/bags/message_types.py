"""The definitions of message types that rosbags lacks, in each layout that a release of ROS has given them.

They match on the wire, and name their fields as the newest release does, so one reader serves them all.
"""

from functools import cache
from typing import Any

from rosbags.serde import SerdeError
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

HEADER = "std_msgs/Header header"
CURRENT = {
    "foxglove_msgs/Header": "builtin_interfaces/Time stamp, string frame_id",
    "foxglove_msgs/CompressedVideo": "foxglove_msgs/Header header, uint8[] data, string format",
    "foxglove_msgs/CompressedImage": "foxglove_msgs/Header header, uint8[] data, string format",
    "ffmpeg_image_transport_msgs/FFMPEGPacket": (
        f"{HEADER}, int32 width, int32 height, string format, uint64 pts, uint8 flags, bool is_bigendian, "
        "uint8[] data"
    ),
    "vision_msgs/Point2D": "float64 x, float64 y",
    "vision_msgs/Pose2D": "Point2D position, float64 theta",
    "vision_msgs/BoundingBox2D": "Pose2D center, float64 size_x, float64 size_y",
    "vision_msgs/BoundingBox3D": "geometry_msgs/Pose center, geometry_msgs/Vector3 size",
    "vision_msgs/ObjectHypothesis": "string class_id, float64 score",
    "vision_msgs/Result": "ObjectHypothesis hypothesis, geometry_msgs/PoseWithCovariance pose",
    "vision_msgs/Detection2D": f"{HEADER}, Result[] results, BoundingBox2D bbox, string id",
    "vision_msgs/Detection3D": f"{HEADER}, Result[] results, BoundingBox3D bbox, string id",
    "vision_msgs/Detection2DArray": f"{HEADER}, Detection2D[] detections",
    "vision_msgs/Detection3DArray": f"{HEADER}, Detection3D[] detections",
    "vision_msgs/VisionClass": "uint16 class_id, string class_name",
    "vision_msgs/LabelInfo": f"{HEADER}, VisionClass[] class_map, float32 threshold",
    "depthai_ros_msgs/SpatialDetection": (
        "vision_msgs/ObjectHypothesis[] results, vision_msgs/BoundingBox2D bbox, "
        "geometry_msgs/Point position, bool is_tracking, string id"
    ),
    "depthai_ros_msgs/SpatialDetectionArray": f"{HEADER}, SpatialDetection[] detections",
}
WITH_IMAGE = f"{HEADER}, Result[] results, BoundingBox2D bbox, sensor_msgs/Image source"
WITH_CLOUD = f"{HEADER}, Result[] results, BoundingBox3D bbox, sensor_msgs/PointCloud2 source"
FOXY = CURRENT | {
    "vision_msgs/Detection2D": f"{WITH_IMAGE}, bool is_tracking, string id",
    "vision_msgs/Detection3D": f"{WITH_CLOUD}, bool is_tracking, string id",
}
NOETIC = CURRENT | {
    "vision_msgs/ObjectHypothesis": "int64 class_id, float64 score",
    "vision_msgs/Detection2D": WITH_IMAGE,
    "vision_msgs/Detection3D": WITH_CLOUD,
    "ffmpeg_image_transport_msgs/FFMPEGPacket": (
        f"{HEADER}, int32 width, int32 height, string format, uint64 pts, uint8 flags, uint8[] data"
    ),
}
LAYOUTS = {"current": CURRENT, "foxy": FOXY, "noetic": NOETIC}
TYPE_NAMES = frozenset(name.replace("/", "/msg/") for name in CURRENT)


def decode_defined(data: memoryview, type_name: str, *, is_ros1: bool) -> Any:
    """Decode a message of one of the `TYPE_NAMES` in the first layout that fits, or raise `SerdeError`."""
    for layout in ("noetic", "current") if is_ros1 else ("current", "foxy"):
        store = typestore(layout, is_ros1)
        try:
            return (store.deserialize_ros1 if is_ros1 else store.deserialize_cdr)(data, type_name)
        except SerdeError:
            continue
    raise SerdeError(f"It is no {type_name} of a known layout.")


@cache
def typestore(layout: str, is_ros1: bool) -> Any:
    """Return the standard types of ROS 1 or ROS 2, with those of one of the `LAYOUTS`."""
    store = get_typestore(Stores.ROS1_NOETIC if is_ros1 else Stores.ROS2_JAZZY)
    for name, fields in LAYOUTS[layout].items():
        store.register(get_types_from_msg(fields.replace(", ", "\n"), name.replace("/", "/msg/")))
    return store
