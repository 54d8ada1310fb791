"""Where one coordinate frame stands in another."""

import math
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from transforms3d.quaternions import mat2quat, quat2mat

FloatArray = NDArray[np.float64]


class RigidTransform(NamedTuple):
    rotation: FloatArray
    translation: FloatArray

    @classmethod
    def of(cls, placement: Sequence[float]) -> Self:
        """From x, y, z, qx, qy, qz and qw."""
        x, y, z, qx, qy, qz, qw = placement
        return cls(quat2mat((qw, qx, qy, qz)), np.array((x, y, z), float))

    @classmethod
    def planar(cls, x: float, y: float, yaw: float) -> Self:
        return cls.of((x, y, 0, 0, 0, math.sin(yaw / 2), math.cos(yaw / 2)))

    @property
    def placement(self) -> list[float]:
        qw, *vector = mat2quat(self.rotation)
        return rounded([*self.translation, *vector, qw], 9)

    @property
    def yaw(self) -> float:
        return math.atan2(self.rotation[1, 0], self.rotation[0, 0])

    @property
    def inverse(self) -> "RigidTransform":
        return RigidTransform(self.rotation.T, -self.rotation.T @ self.translation)

    def __matmul__(self, other: "RigidTransform") -> "RigidTransform":
        return RigidTransform(
            self.rotation @ other.rotation, self.rotation @ other.translation + self.translation
        )

    def __call__(self, points: ArrayLike) -> FloatArray:
        """One point, or one to a row."""
        moved: FloatArray = np.asarray(points, float) @ self.rotation.T + self.translation
        return moved


IDENTITY = RigidTransform(np.eye(3), np.zeros(3))
BASE_TO_OPTICAL = RigidTransform.of((0, 0, 0, -0.5, 0.5, -0.5, 0.5))
"""A level camera that looks forward, in the frame of its robot's base."""


def rounded(values: ArrayLike, digits: int = 6) -> list[float]:
    """So that the last bits, which differ between machines, do not give an event another id."""
    return [round(value, digits) + 0.0 for value in np.asarray(values, float).tolist()]
