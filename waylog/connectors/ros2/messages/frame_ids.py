"""The names of coordinate frames in ROS messages."""

from typing import Any

MAP_FRAME_NAMES = ("map", "world", "earth", "utm")


def normalise_frame_id(frame_id: str) -> str:
    """Return a coordinate frame's name without white space or ROS 1's leading slash."""
    return frame_id.strip().lstrip("/")


def frame_of(message: Any) -> str:
    """Return the coordinate frame in a message's header."""
    return normalise_frame_id(message.header.frame_id)


def child_frame_of(message: Any) -> str:
    """Return the child coordinate frame of a transform or an Odometry, or "" if the message has none."""
    return normalise_frame_id(getattr(message, "child_frame_id", ""))


def is_map_frame(frame: str) -> bool:
    """Return whether a coordinate frame has one of the usual names of a map, in any namespace."""
    return frame.rpartition("/")[2] in MAP_FRAME_NAMES


def is_fixed_frame(frame: str) -> bool:
    """Return whether a coordinate frame has the name of a map or of an odometry frame, such as Spot's."""
    return is_map_frame(frame) or "odom" in frame or frame.rpartition("/")[2] == "vision"
