"""The map as a ROS 2 bag in MCAP, with markers that Foxglove and RViz draw."""

import io
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec
import numpy as np

from waylog.connectors.exports.saved_map import (
    DOT_DIAMETER,
    PLACE_COLOUR,
    Colour,
    SavedMap,
    colour_of,
    outline_of,
    without_nul,
)
from waylog.errors import needs_extra

with needs_extra("export", "Saving as MCAP"):
    from mcap.writer import Writer
    from rosbags.typesys import Stores, get_typestore
    from rosbags.typesys.stores import ros2_humble as ros

MARKER_ARRAY = "visualization_msgs/msg/MarkerArray"
Marker = ros.visualization_msgs__msg__Marker
"""Its fields are the same in Humble and in every later ROS 2."""
LATCHED_QOS = """\
- history: 1
  depth: 1
  reliability: 1
  durability: 1
  deadline: {sec: 0, nsec: 0}
  lifespan: {sec: 0, nsec: 0}
  liveliness: 1
  liveliness_lease_duration: {sec: 0, nsec: 0}
  avoid_ros_namespace_conventions: false"""
"""Keep the last message, reliable and transient local, in the numbers that every rosbag2 reads."""
LATEST_NANOSECONDS = 2**63 - 2**32
"""A bag's clock runs from 1970 to 2262."""
TEXT_HEIGHT, LINE_WIDTH = 0.2, 0.03
THINNEST_BOX = 0.01
"""RViz warns of a marker that has a side of 0."""
BOX_OPACITY = 0.5


def to_mcap(saved: SavedMap) -> bytes:
    """Return a bag with one latched MarkerArray each for the objects, their labels and the places."""
    typestore, markers = get_typestore(Stores.ROS2_HUMBLE), MarkerFactory(saved.frame)
    time = min(max(0, round(saved.time * 1e6) * 1000), LATEST_NANOSECONDS)
    writer = Writer(file := io.BytesIO())
    writer.start(profile="ros2")
    definition, _ = typestore.generate_msgdef(MARKER_ARRAY, ros_version=2)
    schema = writer.register_schema(MARKER_ARRAY, "ros2msg", definition.encode())
    for name, draw in (("objects", _shapes), ("labels", _labels), ("places", _places)):
        channel = writer.register_channel(
            f"/waylog/{name}", "cdr", schema, {"offered_qos_profiles": LATCHED_QOS}
        )
        message = ros.visualization_msgs__msg__MarkerArray(list(draw(saved, markers)))
        data = bytes(typestore.serialize_cdr(message, MARKER_ARRAY))
        writer.add_message(channel, log_time=time, data=data, publish_time=time)
    writer.add_metadata("waylog", {"map": msgspec.json.encode(saved.description()).decode()})
    writer.finish()  # type: ignore[no-untyped-call]
    return file.getvalue()


class MarkerFactory:
    """Makes markers in one coordinate frame, which share their unused fields.

    Their stamp is 0, which tf takes for its latest transform. So they show beside a robot of any date.
    """

    def __init__(self, frame: str) -> None:
        zero, nothing = ros.builtin_interfaces__msg__Time(0, 0), np.empty(0, np.uint8)
        header = ros.std_msgs__msg__Header(zero, without_nul(frame.lstrip("/")))  # tf2 takes no slash.
        self._upright = ros.geometry_msgs__msg__Quaternion(0.0, 0.0, 0.0, 1.0)
        self._shared: dict[str, Any] = {
            "header": header,
            "action": Marker.ADD,
            "lifetime": ros.builtin_interfaces__msg__Duration(0, 0),
            "frame_locked": False,
            "colors": [],
            "texture_resource": "",
            "texture": ros.sensor_msgs__msg__CompressedImage(header, "", nothing),
            "uv_coordinates": [],
            "mesh_resource": "",
            "mesh_file": ros.visualization_msgs__msg__MeshFile("", nothing),
            "mesh_use_embedded_materials": False,
        }

    def make(
        self,
        namespace: str,
        number: int,
        type: int,
        position: Sequence[float],
        size: Sequence[float],
        colour: Colour,
        text: str = "",
        points: Sequence[Sequence[float]] = (),
    ) -> Marker:
        """Return a marker. A box is translucent, so that what is inside it shows."""
        red, green, blue = (part / 255 for part in colour)
        return Marker(
            ns=namespace,
            id=number,
            type=type,
            pose=ros.geometry_msgs__msg__Pose(ros.geometry_msgs__msg__Point(*position), self._upright),
            scale=ros.geometry_msgs__msg__Vector3(*size),
            color=ros.std_msgs__msg__ColorRGBA(red, green, blue, BOX_OPACITY if type == Marker.CUBE else 1.0),
            text=without_nul(text),
            points=[ros.geometry_msgs__msg__Point(*point) for point in points],
            **self._shared,
        )

    def text(
        self, namespace: str, number: int, position: Sequence[float], colour: Colour, text: str
    ) -> Marker:
        """Return a text that faces the viewer."""
        return self.make(
            namespace, number, Marker.TEXT_VIEW_FACING, position, [TEXT_HEIGHT] * 3, colour, text
        )


def _shapes(saved: SavedMap, markers: MarkerFactory) -> Iterator[Marker]:
    """Yield a box or a dot for each object. Its text, which is not drawn, is the object's id."""
    for number, state in enumerate(saved.objects):
        size = [max(side, THINNEST_BOX) for side in state.extent or [DOT_DIAMETER] * 3]
        type = Marker.CUBE if state.extent else Marker.SPHERE
        yield markers.make(state.status, number, type, state.position, size, colour_of(state), state.id)


def _labels(saved: SavedMap, markers: MarkerFactory) -> Iterator[Marker]:
    """Yield each object's label, just above its shape and with the same number."""
    for number, state in enumerate(saved.objects):
        (x, y, z), height = state.position, state.extent[2] if state.extent else DOT_DIAMETER
        yield markers.text(
            state.status, number, (x, y, z + (height + TEXT_HEIGHT) / 2), colour_of(state), state.label
        )


def _places(saved: SavedMap, markers: MarkerFactory) -> Iterator[Marker]:
    """Yield each place's outline, and its name in the middle of its upper bound."""
    for number, place in enumerate(saved.places):
        origin, size, outline = (0.0, 0.0, 0.0), [LINE_WIDTH] * 3, outline_of(place)
        yield markers.make("outlines", number, Marker.LINE_STRIP, origin, size, PLACE_COLOUR, points=outline)
        left, _, right, top = place.bounds
        yield markers.text(
            "names", number, ((left + right) / 2, top, place.floor or 0.0), PLACE_COLOUR, place.name
        )
