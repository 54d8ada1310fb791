"""Where each robot was, at any instant that its poses cover."""

import math
from collections.abc import Iterator

from typing_extensions import Self

from waylog.projections.map.rays import rounded
from waylog.projections.store.change_counts import ChangeCounts
from waylog.projections.store.tables import TableStore
from waylog.schemas.events import PoseMeasured
from waylog.schemas.fields import Value
from waylog.schemas.records import Position
from waylog.schemas.times import seconds_apart

SECONDS_A_PART = 600
"""The rewrites of so long a stretch of a trajectory are counted together."""


class Pose(Value, frozen=True, array_like=True):
    """A robot's position and yaw at one time, as recorded or interpolated."""

    robot: str
    time: float
    position: Position
    yaw: float
    causes: tuple[int, ...]
    """The ledger offset of the pose, or of the two that it lies between."""
    viewpoint: list[float]
    """x, y and yaw as they were recorded: of the nearer of the two, since a line may cut a corner."""

    @classmethod
    def of_camera(cls, robot: str, time: float, camera_pose: list[float]) -> Self:
        """Return a camera's pose as that of a robot which sends none. It faces along the optical axis."""
        x, y, z, qx, qy, qz, qw = camera_pose
        yaw = round(math.atan2(qy * qz - qx * qw, qx * qz + qy * qw), 6) + 0.0
        return cls(robot, time, (x, y, z), yaw, (), [x, y, yaw])

    @property
    def heading(self) -> Position:
        """The unit vector that points ahead, rounded as `relative` is."""
        return round(math.cos(self.yaw), 6) + 0.0, round(math.sin(self.yaw), 6) + 0.0, 0.0

    def relative(self, point: Position) -> Position:
        """Return a point of the map as metres forward, left and up from the robot.

        It is rounded, as sines differ between machines in the last bit.
        """
        (x, y, z), (x0, y0, z0), cos, sin = point, self.position, math.cos(self.yaw), math.sin(self.yaw)
        forward, left = cos * (x - x0) + sin * (y - y0), cos * (y - y0) - sin * (x - x0)
        return rounded(forward, 10**6), rounded(left, 10**6), rounded(z - z0, 10**6)


class TrajectoryTable:
    """The poses of a scope's robots, by robot and time."""

    def __init__(self, store: TableStore, scope: str) -> None:
        self._poses = store.archive(scope, "poses", Pose)
        self.rewrites = ChangeCounts(store, scope, "poses", SECONDS_A_PART)
        """By robot and time, it counts every change but a pose that is its robot's newest."""
        self._newest: dict[str, float] = {}
        self.checksum = store.checksum(
            scope, "poses", lambda pose: (pose.robot, pose.time, pose.position, pose.yaw)
        )

    def add(self, pose: PoseMeasured, offset: int) -> None:
        position, viewpoint = (pose.x, pose.y, pose.z), [pose.x, pose.y, pose.yaw]
        row = Pose(pose.robot, pose.time, position, pose.yaw, (offset,), viewpoint)
        if pose.robot not in self._newest:
            self._newest[pose.robot] = latest.time if (latest := self.latest(pose.robot)) else -math.inf
        if pose.time > self._newest[pose.robot]:
            self._newest[pose.robot] = pose.time
        else:
            self.rewrites.note(pose.time, pose.robot)
        self._poses.put((pose.robot, pose.time), row)

    def between(self, robot: str, since: float, until: float, *, backwards: bool = False) -> Iterator[Pose]:
        """Yield a robot's recorded poses in a time range, oldest first unless `backwards`."""
        return self._poses.scan((robot, since), (robot, until), reverse=backwards)

    def robots(self) -> Iterator[str]:
        """Yield the name of each robot that has a pose."""
        pose = next(self._poses.scan(), None)
        while pose:
            yield pose.robot
            pose = next(self._poses.scan((pose.robot, math.inf), ()), None)

    def all(self) -> Iterator[Pose]:
        return self._poses.scan()

    def move(self, pose: Pose, position: Position, yaw: float, offset: int) -> None:
        """Store a corrected pose. Its causes are the pose as it was first sent, and this correction."""
        moved = Pose(pose.robot, pose.time, position, yaw, (pose.causes[0], offset), [*position[:2], yaw])
        self._poses.put((pose.robot, pose.time), moved)
        self.rewrites.note(pose.time, pose.robot)

    def latest(self, robot: str, time: float = math.inf) -> Pose | None:
        """Return the robot's last pose at or before a time."""
        return next(self._poses.scan((robot,), (robot, time), reverse=True), None)

    def position(self, robot: str, time: float = math.inf) -> Position | None:
        """Return the position of the robot's last pose at or before a time."""
        return pose.position if (pose := self.latest(robot, time)) else None

    def at(self, robot: str, time: float, gap: float) -> Pose | None:
        """Return the robot's pose at a time, interpolated linearly, or None if no poses cover it.

        A pose covers its own instant, and two that are at most `gap` seconds apart cover the time between.
        """
        if exact := self._poses.get(robot, time):
            return exact
        before, after = self.around(robot, time)
        if before is None or after is None or seconds_apart(before.time, after.time) > gap:
            return None
        share = (time - before.time) / (after.time - before.time)
        x, y, z = (a + share * (b - a) for a, b in zip(before.position, after.position, strict=True))
        turn = math.remainder(after.yaw - before.yaw, math.tau)  # The shorter way round.
        yaw = math.remainder(before.yaw + share * turn, math.tau)
        nearer = before if share <= 0.5 else after
        return Pose(robot, time, (x, y, z), yaw, before.causes + after.causes, nearer.viewpoint)

    def around(self, robot: str, time: float) -> tuple[Pose | None, Pose | None]:
        """Return the robot's last pose at or before a time, and its first at or after it."""
        return (self.latest(robot, time), next(self._poses.scan((robot, time), (robot,)), None))

    def contents(self) -> Iterator[object]:
        """Yield every pose, for the full hash."""
        return ((pose.robot, pose.time, pose.position, pose.yaw) for pose in self._poses.scan())
