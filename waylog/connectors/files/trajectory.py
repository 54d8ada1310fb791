"""A trajectory file as a robot's poses in a map whose z points up, and as a recording."""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from pathlib import Path

import numpy as np

from waylog.connectors.choices import Choice, log_choices
from waylog.connectors.files.options import IngestOptions, TrajectoryAxes
from waylog.connectors.files.trajectory_files import PLANAR, PoseRows, read_pose_rows
from waylog.connectors.sources import Recording
from waylog.errors import InvalidInputError
from waylog.perception.transform import BASE_TO_OPTICAL, FloatArray, RigidTransform, rounded
from waylog.schemas.events import PoseMeasured
from waylog.schemas.fields import MAX_TIME

KITTI_INTERVAL = 0.1
MAX_EXTRAPOLATION_SECONDS, MAX_INTERPOLATION_SECONDS = 0.2, 5.0
MAX_USUAL_INTERVAL, MAX_USUAL_SPEED = 8.0, 100.0
LEVEL = 0.98
"""The mean cosine with the vertical, about 11 degrees, from which an axis counts as upright."""
LEVEL_MARGIN = 0.004
"""Two axes are equally upright if their mean cosines with the vertical are this close: about 5 degrees."""
MIN_TRAVEL = 0.02
STEEP = 0.99
"""The sine of the angle, about 82 degrees, from which a camera counts as looking straight up or down."""
AXES_MEANING = {
    "body": "of a body whose x points forward and whose z points up",
    "optical": "of a camera whose z points forward, in a map whose z points up",
    "y-down": "of a camera in a map whose y points down, so its z, -x and -y become Waylog's x, y and z",
}

RowTimes = Callable[[], Sequence[float]]
"""Gives the times of the robot's stored poses, which the rows of a file without times then take."""


class Trajectory:
    """The poses of a trajectory file in order of time, with the choices that were made in reading it.

    `row_times` are for a file that has no times. `has_images` says that it is the trajectory of a camera.
    """

    def __init__(
        self,
        path: Path,
        rows: PoseRows,
        options: IngestOptions,
        row_times: Sequence[float] | None = None,
        *,
        has_images: bool = False,
    ) -> None:
        self.refusals, self._robot = rows.refusals, options.robot or "robot"
        form = f"as {PLANAR}" if rows.format == PLANAR else f"in {rows.format}'s format"
        self.choices = [Choice("poses", path.name, f"{len(rows.indices)} {form}"), *rows.choices]
        times = self._times_of(rows, row_times, options.start)
        order = np.argsort(times, kind="stable")
        self.times, self._placements = times[order], rows.placements[order]
        self._axes, is_clear = (
            (options.trajectory_axes, True)
            if options.trajectory_axes
            else guess_axes(self._placements, rows.format, has_images=has_images)
        )
        if rows.presumes_w_last and _may_have_w_first(self._placements, options.trajectory_axes):
            why = (
                "though the poses would be more level with w first. Settle it with a first line of "
                "`time x y z qw qx qy qz` or `time x y z qx qy qz qw`"
            )
            self.choices.append(Choice("poses", "quaternions are read with w last", why, doubtful=True))
            is_clear = bool(options.trajectory_axes)
        why = AXES_MEANING[self._axes] + ("" if is_clear else ", though the motion does not settle that")
        self.choices.append(
            Choice("poses", f"{self._axes} axes", why, option="--trajectory-axes", doubtful=not is_clear)
        )
        self.choices += self._implausibilities(path)
        if options.pose:
            self.choices.append(Choice("poses", "--pose", "as there is a trajectory", False, doubtful=True))

    def poses(self) -> Iterator[PoseMeasured]:
        """Yield the robot's pose for each row."""
        for time, placement in zip(self.times, self._placements, strict=True):
            yield self.pose_event(float(time), self._camera(placement))

    def pose_event(self, time: float, camera: RigidTransform) -> PoseMeasured:
        """Return the pose of a robot that is where its camera is, and faces along the optical axis.

        If that points down, it gives no heading, and the robot faces the top of the picture.
        """
        ahead = camera.rotation[:, 2]
        if abs(ahead[2]) > STEEP:
            ahead = camera.rotation[:, 1] * ahead[2]
        x, y, z, yaw = rounded([*camera.translation, math.atan2(ahead[1], ahead[0])])
        return PoseMeasured(x, y, z, yaw, time=time, robot=self._robot)

    def camera_at(self, time: float) -> RigidTransform | None:
        """Return the optical coordinate frame's pose at this time, or None if no pose is near enough."""
        index = int(np.searchsorted(self.times, time))
        before, after = max(index - 1, 0), min(index, len(self.times) - 1)
        early, late = self.times[before], self.times[after]
        if early < time < late and late - early <= MAX_INTERPOLATION_SECONDS:
            start, end = self._placements[before], self._placements[after].copy()
            end[3:] *= math.copysign(1, start[3:] @ end[3:])  # The shorter way round.
            return self._camera(start + (time - early) / (late - early) * (end - start))
        gap, nearest = min((abs(time - early), before), (abs(time - late), after))
        return self._camera(self._placements[nearest]) if gap <= MAX_EXTRAPOLATION_SECONDS else None

    def _camera(self, placement: FloatArray) -> RigidTransform:
        """Return a row as the pose of an optical coordinate frame. A body's camera looks forward."""
        pose = RigidTransform.of(placement.tolist())
        if self._axes == "body":
            return pose @ BASE_TO_OPTICAL
        return BASE_TO_OPTICAL @ pose if self._axes == "y-down" else pose

    def _times_of(self, rows: PoseRows, row_times: Sequence[float] | None, start: float | None) -> FloatArray:
        """Return the time of each pose: its own, the one given for its row, or else KITTI's usual."""
        if rows.times is not None:
            if rows.clock:
                self.choices.append(rows.clock)
            return rows.times
        if row_times is not None:
            self.choices.append(Choice("clock", "the rows are matched in order", "as they have no times"))
            return np.array(row_times, float)[rows.indices]
        what = f"{KITTI_INTERVAL:g} s from one pose to the next, from {start or 0:.15g}"
        why = "as the file has no times, and there is no times.txt beside it"
        self.choices.append(Choice("clock", what, why, option="--start", doubtful=True))
        if (start or 0) + KITTI_INTERVAL * rows.row_count >= MAX_TIME:
            raise InvalidInputError("--start is too late for so many poses.")
        return np.asarray((start or 0) + KITTI_INTERVAL * np.array(rows.indices), float).round(6)

    def _implausibilities(self, path: Path) -> Iterator[Choice]:
        """Yield a doubt if the usual step between poses suggests other units than seconds and metres."""
        if len(steps := np.diff(self.times)) < 2:
            return
        distance = float(np.median(np.linalg.norm(np.diff(self._placements[:, :3], axis=0), axis=1)))
        if not (step := float(np.median(steps))):
            why = "most of whose poses share their time with another, as if the times were rounded"
        elif step > MAX_USUAL_INTERVAL:
            why = f"whose poses are {step:g} s apart. A header such as `time[ms]` names another unit"
        elif distance / step > MAX_USUAL_SPEED:
            why = f"in which the robot moves at {distance / step:.0f} m/s. It must be in metres and seconds"
        else:
            return
        yield Choice("poses", path.name, why, doubtful=True)


def _verticals(quaternions: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the means of the map's y and z, as they lie in the poses' own coordinate frames."""
    qx, qy, qz, qw = quaternions.T
    y = [2 * (qx * qy + qz * qw), 1 - 2 * (qx * qx + qz * qz), 2 * (qy * qz - qx * qw)]
    z = [2 * (qx * qz - qy * qw), 2 * (qy * qz + qx * qw), 1 - 2 * (qx * qx + qy * qy)]
    return np.mean(y, axis=1), np.mean(z, axis=1)


def _uprightness(quaternions: FloatArray) -> dict[TrajectoryAxes, float]:
    """Return, for each kind of axes, the mean cosine between its upright axis and the vertical."""
    y, z = _verticals(quaternions)
    return {"body": float(z[2]), "optical": float(-z[1]), "y-down": float(y[1])}


def _may_have_w_first(placements: FloatArray, axes: TrajectoryAxes | None) -> bool:
    """Return whether the poses are more level, or keep their tilt better, if w is their first part."""
    readings = placements[:, 3:], np.roll(placements[:, 3:], -1, axis=1)
    level, other_level = (
        found[axes] if axes else max(found.values()) for found in map(_uprightness, readings)
    )
    steady, other_steady = (max(math.hypot(*y), math.hypot(*z)) for y, z in map(_verticals, readings))
    return other_level > max(LEVEL, level + LEVEL_MARGIN) or other_steady > max(LEVEL, steady + 1 - LEVEL)


def guess_axes(placements: FloatArray, format: str, *, has_images: bool) -> tuple[TrajectoryAxes, bool]:
    """Return what the poses are of, going by which of their axes stays upright, and whether that is clear.

    Poses that never turn leave both z and y upright. Then the direction of travel decides, or the format.
    """
    if format == PLANAR:
        return "body", not has_images
    upright = _uprightness(placements[:, 3:])
    best, second = sorted(upright, key=upright.__getitem__, reverse=True)[:2]
    looks_down = upright["body"] < -0.3  # No body is upside down, whichever way its y happens to point.
    starts_at_zero = np.allclose(abs(placements[0]), (0, 0, 0, 0, 0, 0, 1), atol=1e-3)
    if looks_down and not starts_at_zero and upright["y-down"] < 0.9:
        return "optical", True
    if best == "optical" or upright[best] - upright[second] > LEVEL_MARGIN:
        # A hand-held camera that starts at zero rolls and turns alike, so only a level one is clear.
        level = 0.998 if has_images and best == "body" else LEVEL
        if upright[best] > level or (best == "optical" and upright[best] > 0.5):
            return best, not (has_images and best == "body")
        if has_images or format == "KITTI":
            return "y-down" if starts_at_zero or best == "y-down" else "optical", False
        return best, False
    across, down, along = np.ptp(placements[:, :3], axis=0)
    if along > max(across, down, MIN_TRAVEL) and (starts_at_zero or format == "KITTI"):
        return "y-down", format == "KITTI"
    if has_images:
        return "optical", False
    return "body", bool(along <= MIN_TRAVEL or along < 0.2 * down)


def read_trajectory(path: Path, options: IngestOptions, row_times: RowTimes | None) -> Recording:
    """Return a trajectory file as a recording of poses, with a refusal for each row that is not one."""
    rows = read_pose_rows(path)
    times = row_times() if row_times and rows.times is None else None
    if times is not None and len(times) != rows.row_count:
        raise InvalidInputError(
            f"{path} has no times, and its {rows.row_count} rows cannot be matched with the robot's "
            f"{len(times)} poses. Put a times.txt beside it, with a time for each row."
        )
    trajectory = Trajectory(path, rows, options, times)
    log_choices(trajectory.choices)
    return Recording.of(chain(trajectory.refusals, trajectory.poses()), trajectory.choices)
