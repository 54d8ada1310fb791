"""A copy of a robot's last poses for drawing, which follows the trajectory by reading only what changed."""

import math
from dataclasses import dataclass, field
from itertools import chain, islice

import numpy as np
from numpy.typing import NDArray
from typing_extensions import Self

from waylog.projections.views import PosesView

X, Y, YAW, TIME, Z = range(5)
"""The columns of a trail."""


@dataclass(frozen=True, eq=False)
class Trail:
    """Consecutive poses of one robot. It is never changed, so any thread may draw from it."""

    rows: NDArray[np.float64] = field(default_factory=lambda: np.empty((0, 5)))
    rewrites: dict[int, int] = field(default_factory=dict)
    """How often each stretch of the rows had been rewritten, by the time at which it starts."""

    def updated(self, poses: PosesView, robot: str, until: float, most: int) -> Self:
        """Return the robot's last `most` poses up to a time. Those that this trail has are not read again."""

        def read(first: float, last: float, count: int) -> NDArray[np.float64]:
            newest = islice(poses.between(robot, first, last, backwards=True), max(count, 0))
            rows = ((*pose.position[:2], pose.yaw, pose.time, pose.position[2]) for pose in newest)
            return np.fromiter(chain.from_iterable(rows), np.float64).reshape(-1, 5)[::-1]

        counts = _rewrites(poses, robot, self.rows).items()
        stale = min((start for start, count in counts if count != self.rewrites.get(start)), default=math.inf)
        times = self.rows[:, TIME]
        if len(kept := self.rows[: min(times.searchsorted(stale), times.searchsorted(until, "right"))]):
            newer = read(math.nextafter(kept[-1, TIME], math.inf), until, most)
            older = read(-math.inf, math.nextafter(kept[0, TIME], -math.inf), most - len(kept) - len(newer))
            rows = np.concatenate([older, kept, newer])[-most:]
        else:
            rows = read(-math.inf, until, most)
        return type(self)(rows, _rewrites(poses, robot, rows))


def _rewrites(poses: PosesView, robot: str, rows: NDArray[np.float64]) -> dict[int, int]:
    """Return how often each stretch of a trail's time has been rewritten."""
    return poses.rewrites(float(rows[0, TIME]), float(rows[-1, TIME]), robot) if len(rows) else {}
