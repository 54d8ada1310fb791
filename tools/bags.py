"""Bags of a robot that drives past a red ball, for the tests and the benchmark."""

import math
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache

import numpy as np
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from waylog.perception.transform import BASE_TO_OPTICAL, RigidTransform

START = 1_700_000_000.0
BALL, RADIUS, WALL = np.array([7.0, 4.5, 0.6]), 0.08, 5.0
"""The ball is in the map frame. The wall is that far ahead of the camera."""
MAP_ODOM = RigidTransform.planar(4.0, 3.0, 0.4)
MOUNT = RigidTransform.of((0.2, 0.0, 0.5, 0, 0, 0, 1))
DEPTH_MOUNT = RigidTransform.of((0.0, 0.15, 0.05, 0, 0, 0, 1)) @ BASE_TO_OPTICAL
COLOUR, DEPTH = "/cam/color/image_raw", "/cam/depth/image_rect_raw"


@cache
def types(ros1=False):
    store = get_typestore(Stores.ROS1_NOETIC if ros1 else Stores.ROS2_JAZZY)
    if ros1:
        store.register(
            get_types_from_msg("geometry_msgs/TransformStamped[] transforms", "tf2_msgs/msg/TFMessage")
        )
    return store


@dataclass
class Messages:
    ros1: bool = False

    def make(self, name, *fields):
        package, kind = name.split("/")
        return types(self.ros1).types[f"{package}/msg/{kind}"](*fields)

    def header(self, time, frame):
        stamp = self.make("builtin_interfaces/Time", *divmod(round(time * 1e9), 10**9))
        return self.make("std_msgs/Header", *[0] * self.ros1, stamp, frame)

    def tf(self, time, *links):
        stamped = []
        for parent, child, rigid in links:
            x, y, z, *turn = rigid.placement
            parts = self.make("geometry_msgs/Vector3", x, y, z), self.make("geometry_msgs/Quaternion", *turn)
            transform = self.make("geometry_msgs/Transform", *parts)
            stamped.append(
                self.make("geometry_msgs/TransformStamped", self.header(time, parent), child, transform)
            )
        return self.make("tf2_msgs/TFMessage", stamped)

    def odometry(self, time, rigid, frame="odom"):
        x, y, z, *turn = rigid.placement
        parts = self.make("geometry_msgs/Point", x, y, z), self.make("geometry_msgs/Quaternion", *turn)
        still = self.make("geometry_msgs/Twist", *[self.make("geometry_msgs/Vector3", 0, 0, 0)] * 2)
        pose = self.make(
            "geometry_msgs/PoseWithCovariance", self.make("geometry_msgs/Pose", *parts), np.zeros(36)
        )
        twist = self.make("geometry_msgs/TwistWithCovariance", still, np.zeros(36))
        return self.make("nav_msgs/Odometry", self.header(time, frame), "base_link", pose, twist)

    def grid(self, time, cells, resolution=0.5, origin=(0, 0, 0, 0, 0, 0, 1), frame="map"):
        cells, header = np.array(cells, np.int8), self.header(time, frame)
        parts = (
            self.make("geometry_msgs/Point", *origin[:3]),
            self.make("geometry_msgs/Quaternion", *origin[3:]),
        )
        corner = self.make("geometry_msgs/Pose", *parts)
        info = self.make("nav_msgs/MapMetaData", header.stamp, resolution, *cells.shape[::-1], corner)
        return self.make("nav_msgs/OccupancyGrid", header, info, cells.ravel())

    def image(self, time, frame, pixels, encoding):
        data = np.frombuffer(pixels.tobytes(), np.uint8)
        height, width = pixels.shape[:2]
        return self.make(
            "sensor_msgs/Image",
            self.header(time, frame),
            height,
            width,
            encoding,
            0,
            len(data) // height,
            data,
        )

    def info(self, time, frame, width, height, focal):
        k = np.array([[focal, 0, width / 2], [0, focal, height / 2], [0, 0, 1]])
        matrices = np.zeros(5), k.ravel(), np.eye(3).ravel(), np.column_stack((k, np.zeros(3))).ravel()
        region = self.make("sensor_msgs/RegionOfInterest", 0, 0, 0, 0, False)
        return self.make(
            "sensor_msgs/CameraInfo",
            self.header(time, frame),
            height,
            width,
            "plumb_bob",
            *matrices,
            0,
            0,
            region,
        )


def odom_base(seconds):
    return RigidTransform.planar(
        0.6 * math.sin(seconds / 3), 0.5 * math.sin(seconds / 2), 0.1 * math.sin(seconds)
    )


def render(camera, width, height, focal):
    """Which pixels show the ball, and each pixel's depth."""
    columns, rows = np.meshgrid(np.arange(width) - width / 2, np.arange(height) - height / 2)
    rays = np.dstack((columns / focal, rows / focal, np.ones_like(rows)))
    centre, squares = camera.inverse(BALL), (rays * rays).sum(axis=2)
    along = rays @ centre / squares
    inside = along**2 - (centre @ centre - RADIUS**2) / squares
    return inside > 0, np.where(inside > 0, along - np.sqrt(inside.clip(0)), WALL)


def drive(seconds=6, *, ros1=False, width=320, camera_hz=2, odometry_hz=20, map_from=0, pictures=None):
    """Topic, time of receipt and message. Depth has a wider lens than colour, and sits 16 cm from it."""
    m, height, focals = Messages(ros1), width * 3 // 4, {COLOUR: width * 0.9, DEPTH: width * 0.6}
    fixed = (
        ("base_link", "cam", MOUNT),
        ("cam", "color_optical", BASE_TO_OPTICAL),
        ("cam", "depth_optical", DEPTH_MOUNT),
    )
    yield "/tf_static", START, m.tf(0, *fixed)
    for tick in range(seconds * odometry_hz + 1):
        since = tick / odometry_hz
        time, base = START + since, odom_base(since)
        yield "/odom", time, m.odometry(time, base)
        yield "/tf", time, m.tf(time, ("odom", "base_link", base))
        if map_from is not None and since >= map_from and tick % (odometry_hz // 2) == 0:
            yield "/tf", time, m.tf(time + 0.5, ("map", "odom", MAP_ODOM))
        if camera_hz and tick * camera_hz // odometry_hz != (tick - 1) * camera_hz // odometry_hz:
            colour, depth = pictures or _pictures(MAP_ODOM @ base @ MOUNT, width, height, focals)
            for topic, frame, pixels, encoding in (
                (COLOUR, "color_optical", colour, "rgb8"),
                (DEPTH, "depth_optical", depth, "32FC1"),
            ):
                yield (
                    topic,
                    time,
                    m.image(time, frame, pixels, "16UC1" if pixels.dtype == np.uint16 else encoding),
                )
                yield (
                    f"{topic.rpartition('/')[0]}/camera_info",
                    time,
                    m.info(time, frame, width, height, focals[topic]),
                )


def _pictures(body, width, height, focals):
    is_ball, _ = render(body @ BASE_TO_OPTICAL, width, height, focals[COLOUR])
    _, depth = render(body @ DEPTH_MOUNT, width, height, focals[DEPTH])
    depth[::7, ::5] = np.nan
    return np.where(is_ball[..., None], (220, 20, 20), (200, 200, 190)).astype(np.uint8), depth.astype(
        np.float32
    )


@contextmanager
def _writer(path, kind, compression):
    if kind == "ros1":
        writer = rosbag1.Writer(path)
        if compression:
            writer.set_compression(writer.CompressionFormat[compression])
    else:
        writer = rosbag2.Writer(path, version=9, storage_plugin=rosbag2.StoragePlugin[kind.upper()])
        if compression:
            writer.set_compression(rosbag2.CompressionMode[compression], rosbag2.CompressionFormat.ZSTD)
    with writer:
        yield writer


def write(path, messages, kind="mcap", compression=None, store=None):
    """`kind` is mcap, sqlite3 or ros1. Returns the path."""
    store, connections = store or types(kind == "ros1"), {}
    serialize = store.serialize_ros1 if kind == "ros1" else store.serialize_cdr
    with _writer(path, kind, compression) as writer:
        for topic, time, message in messages:
            if topic not in connections:
                connections[topic] = writer.add_connection(topic, message.__msgtype__, typestore=store)
            data = message if isinstance(message, bytes) else serialize(message, message.__msgtype__)
            writer.write(connections[topic], round(time * 1e9), data)
    return path
