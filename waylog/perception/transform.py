"""Rigid transforms between coordinate frames."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from transforms3d.quaternions import mat2quat, quat2mat
from typing_extensions import Self

FloatArray = NDArray[np.float64]


class RigidTransform(NamedTuple):
    """A rotation and a translation in 3D: the pose of one coordinate frame in another."""

    rotation: FloatArray
    translation: FloatArray

    @classmethod
    def of(cls, placement: Sequence[float]) -> Self:
        """Make a transform from a position and a quaternion: x, y, z, qx, qy, qz and qw."""
        x, y, z, qx, qy, qz, qw = placement
        return cls(quat2mat((qw, qx, qy, qz)), np.array((x, y, z), float))

    @classmethod
    def planar(cls, x: float, y: float, yaw: float) -> Self:
        """Make a transform from a pose on the floor, with its yaw in radians."""
        return cls.of((x, y, 0, 0, 0, math.sin(yaw / 2), math.cos(yaw / 2)))

    @property
    def placement(self) -> list[float]:
        """The transform as x, y, z, qx, qy, qz and qw, rounded for an event."""
        qw, *vector = mat2quat(self.rotation)
        return rounded([*self.translation, *vector, qw], 9)

    @property
    def yaw(self) -> float:
        return math.atan2(self.rotation[1, 0], self.rotation[0, 0])

    @property
    def inverse(self) -> "RigidTransform":
        return RigidTransform(self.rotation.T, -self.rotation.T @ self.translation)

    def __matmul__(self, other: "RigidTransform") -> "RigidTransform":
        """Compose two transforms into one that applies `other` first."""
        translation = self.rotation @ other.translation + self.translation
        return RigidTransform(self.rotation @ other.rotation, translation)

    def __call__(self, points: ArrayLike) -> FloatArray:
        """Transform one point, or an array with a point in each row."""
        moved: FloatArray = np.asarray(points, float) @ self.rotation.T + self.translation
        return moved


IDENTITY = RigidTransform(np.eye(3), np.zeros(3))
BASE_TO_OPTICAL = RigidTransform.of((0, 0, 0, -0.5, 0.5, -0.5, 0.5))
"""The pose of a level camera that looks forward, in the coordinate frame of its robot's base."""


def rounded(values: ArrayLike, digits: int = 6) -> list[float]:
    """Return the values as a list of rounded floats, with no negative zero.

    The last bits differ between machines, and would give an event another id.
    """
    return [round(value, digits) + 0.0 for value in np.asarray(values, float).tolist()]
