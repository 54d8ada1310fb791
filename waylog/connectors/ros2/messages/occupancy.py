"""A `nav_msgs/OccupancyGrid` as a floor plan."""

import math
from typing import Any

import numpy as np

from waylog.connectors.grids import pack_grid
from waylog.connectors.ros2.messages.clock import stamp_of
from waylog.connectors.ros2.messages.frame_ids import frame_of, is_map_frame
from waylog.connectors.ros2.messages.transforms import TransformBuffer
from waylog.perception.transform import IDENTITY, RigidTransform, rounded
from waylog.schemas.fields import MAX_COORDINATE, MAX_NAME_LENGTH, MAX_PIXELS
from waylog.schemas.floor_plans import SetFloorPlan

MIN_UPRIGHTNESS = math.cos(math.radians(10))


def grid_placement(message: Any, world: str | None, transforms: TransformBuffer) -> RigidTransform:
    """Return the pose of a grid's coordinate frame in that of the poses, or raise `ValueError`.

    Without poses, any map's coordinate frame will do.
    """
    frame = frame_of(message) or "map"
    if frame == world or (world is None and is_map_frame(frame)):
        return IDENTITY
    links = transforms.paths(world).get(frame) if world else None
    if world and links and all(link.is_static for link, _ in links):
        return transforms.lookup(world, frame, 0.0) or IDENTITY
    poses = f"no static transform links that to the poses' {world!r:.100}" if world else "that is no map"
    raise ValueError(f"it is in the coordinate frame {frame!r:.100}, and {poses}")


def floor_plan_of(topic: str, message: Any, placement: RigidTransform) -> SetFloorPlan | None:
    """Return the event that sets a grid as its floor's plan, or None if no cell is known yet.

    Raises `ValueError` for an unfit grid.
    """
    info, count = message.info, len(message.data)
    if count > MAX_PIXELS:
        raise ValueError(f"it has {count:,} cells, and the limit is {MAX_PIXELS:,}")
    if count != info.width * info.height:
        raise ValueError(f"it has {count:,} cells, which are not {info.width} by {info.height}")
    if not count:
        return None
    point, turn = info.origin.position, info.origin.orientation
    # Some mappers leave the quaternion at zero, which is taken as no rotation.
    values = point.x, point.y, point.z, turn.x, turn.y, turn.z, turn.w
    if not all(abs(value) <= MAX_COORDINATE / 2 for value in values):
        raise ValueError("its origin is no place in a map")
    origin = placement @ RigidTransform.of(values)
    x, y, z = rounded(origin.translation)
    if not (origin.rotation[2, 2] >= MIN_UPRIGHTNESS and abs(z) <= MAX_COORDINATE):
        raise ValueError("it does not lie on a floor")
    cells = np.frombuffer(message.data, np.uint8).reshape(info.height, info.width)
    resolution = float(f"{info.resolution:.7g}")  # It has 32 bits.
    if (grid := pack_grid(cells, resolution, (x, y, origin.yaw))) is None:
        return None
    name = topic[-MAX_NAME_LENGTH:]
    return SetFloorPlan(grid, round(z, 2) + 0.0, name, from_robot=True, time=stamp_of(message))
