"""Where the hand should go, from a box in an RGB-D frame."""

import base64

import cv2
import numpy as np
from transforms3d.quaternions import quat2mat

FLOOR, RIM = 0.82, 0.90
"""The heights of the tray's floor and of the bins' rims, as the arm was taught them."""
TRAY = np.array([[-0.08, -0.48], [0.28, -0.02]])
"""Two corners of the tray's floor, from which the arm picks."""
FINGER_DEPTH, HAND = 0.025, (0.22, 0.07)
"""How far down a thing the fingers reach, and the hand's length and width."""
BASE, REACH = np.array([-0.5, -0.1]), 0.81


def grasp(frame, box):
    """Return the position and yaw at which to grasp the thing in a box, or None if it is not in the tray."""
    depth = cv2.imdecode(np.frombuffer(base64.b64decode(frame["depth"]), np.uint8), cv2.IMREAD_UNCHANGED)
    rows, columns = np.indices(depth.shape)
    origin, rays = _rays(frame, columns, rows)
    points = origin + rays * depth[..., None] / 1000
    in_tray = ((TRAY[0] < points[..., :2]) & (points[..., :2] < TRAY[1])).all(axis=-1)
    stands = in_tray & (points[..., 2] > FLOOR + 0.01) & (points[..., 2] < FLOOR + 0.18)
    in_box = (box[0] < columns) & (columns < box[2]) & (box[1] < rows) & (rows < box[3])
    if (stands & in_box).sum() < 20:
        return None

    # Seen from above, each thing that stands in the tray is a blob. Take the one that fills most of the box.
    cells = tuple(((points[stands, :2] - TRAY[0]) / 0.005).astype(int).T)
    plan = np.zeros((100, 100), np.uint8)
    plan[cells] = 1
    blobs = cv2.connectedComponents(plan)[1][cells]
    own = points[stands][blobs == np.bincount(blobs[in_box[stands]]).argmax()]
    z = own[:, 2].max() - FINGER_DEPTH
    own = own[own[:, 2] > z]  # A lower thing may touch it.
    (x, y), *_ = cv2.minAreaRect(own[:, :2].astype(np.float32))
    above = points[(points[..., 2] > z + 0.03) & (points[..., 2] < FLOOR + 0.18)] - (x, y, z + 0.03)
    obstacles, heights = above[:, :2], above[:, 2]

    def cost(yaw):
        """Prefer to close across the thing's narrowest side, with nothing under the hand."""
        along, across = np.array([[np.cos(yaw), np.sin(yaw)], [-np.sin(yaw), np.cos(yaw)]])
        blocked = (np.abs(obstacles @ along) < HAND[0] / 2) & (np.abs(obstacles @ across) < HAND[1] / 2)
        return np.ptp(own[:, :2] @ along) + 0.6 * heights[blocked].max(initial=0)

    return (x, y, z), min(np.radians(range(0, 180, 5)), key=cost)


def drop_point(frame, box):
    """Return the x and y of the middle of the bin in a box, or as near to it as the arm reaches."""
    origin, ray = _rays(frame, (box[0] + box[2]) / 2, (box[1] + box[3]) / 2)
    offset = (origin + ray * (RIM - origin[2]) / ray[2])[:2] - BASE
    return BASE + offset * min(1, REACH / np.linalg.norm(offset))


def _rays(frame, columns, rows):
    """Return the camera's position, and the rays through pixels for each metre of depth, in the map."""
    (fx, fy, cx, cy), (*origin, qx, qy, qz, qw) = frame["intrinsics"], frame["camera_pose"]
    rays = np.stack(np.broadcast_arrays((columns - cx) / fx, (rows - cy) / fy, 1), axis=-1)
    return np.array(origin), rays @ quat2mat([qw, qx, qy, qz]).T
