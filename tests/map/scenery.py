"""A camera at the origin's height that looks at a wall, and things in front of it."""

import struct

from tests.support import labels, pose
from waylog.evaluation.changes.camera import CAMERA_HEIGHT, Pose2D


def thing(text, x, y=0.0, size=0.3):
    return {"text": text, "position": [x, y, CAMERA_HEIGHT], "size": size}


def look(time, *seen, x=0.0, y=0.0, yaw=0.0, wall=6.0, **more):
    """Nothing is nearer than `wall`. A wall at 0 is a depth image with no readings."""
    view = {"intrinsics": [20, 20, 12, 9], "columns": 24, "depths": struct.pack("<H", int(1000 * wall)) * 432}
    camera = Pose2D(x, y, yaw).camera
    return [pose(time, x, y, yaw=yaw, **more), labels(time, *seen, camera_pose=camera, view=view, **more)]


def looks(times, *seen, **where):
    return [event for time in times for event in look(time, *seen, **where)]


def statuses(memory):
    return {(each.label, round(each.position[0], 1)): each.status for each in memory.objects()}


def the(memory, label):
    [only] = [each for each in memory.objects() if each.label == label]
    return only
