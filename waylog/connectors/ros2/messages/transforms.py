"""A buffer of tf's tree with its recent history. Odometry is one more link, for where tf has none."""

import math
from bisect import bisect_left, insort
from collections import deque
from collections.abc import Iterator
from typing import Any

import numpy as np

from waylog.connectors.ros2.messages.frame_ids import child_frame_of, frame_of, is_map_frame
from waylog.perception.transform import IDENTITY, RigidTransform

KEPT_SECONDS, KEPT_SAMPLES = 20.0, 20_000
MAX_EXTRAPOLATION_SECONDS, MAX_INTERPOLATION_SECONDS = 0.2, 5.0
DROPOUT_SECONDS, DROPOUT_PERIODS, DROPOUT_MOTION = 1.5, 5, 0.25
"""A dropout is a silence this long, and this many periods, across this many metres or radians."""

TransformValues = tuple[float, ...]
"""A translation and a quaternion: x, y, z, qx, qy, qz, qw."""
TransformStep = tuple["TransformLink", bool]
"""A link, and whether it is followed from its parent to its child."""
TransformChain = list[TransformStep]


def transform_values(point: Any, rotation: Any) -> TransformValues | None:
    """Return a ROS point and quaternion as seven numbers, or None if they are not a valid transform.

    An estimator sends such values before it has an estimate.
    """
    values = point.x, point.y, point.z, rotation.x, rotation.y, rotation.z, rotation.w
    return values if math.isfinite(sum(values)) and any(values[3:]) else None


def are_apart(one: TransformValues, other: TransformValues, limit: float) -> bool:
    """Return whether two transforms differ by more than this many metres, or radians."""
    cosine = abs(float(np.dot(one[3:], other[3:]))) / (math.hypot(*one[3:]) * math.hypot(*other[3:]))
    return math.dist(one[:3], other[:3]) > limit or cosine < math.cos(limit / 2)


def link_name(parent: str, child: str) -> str:
    return f"{parent} -> {child}"


def is_correction(parent: str, child: str) -> bool:
    """Return whether a link is a localiser's, which changes slowly, may come seldom, and is dated ahead."""
    if is_map_frame(child):
        return is_map_frame(parent) or "odom" in parent
    return is_map_frame(parent) and "odom" in child


def pose_values(message: Any) -> TransformValues | None:
    """Return the transform in an Odometry message, or in a stamped pose with or without its covariance."""
    pose = getattr(message.pose, "pose", message.pose)
    return transform_values(pose.position, pose.orientation)


def pose_link(message: Any, base: str) -> tuple[str, str]:
    """Return the parent and the child of such a message. One that names no child places the `base`."""
    return frame_of(message) or "odom", child_frame_of(message) or base


class TransformLink:
    """The recent history of the transform between a parent and a child coordinate frame."""

    def __init__(self, parent: str, child: str, *, is_static: bool, is_tf: bool) -> None:
        self.parent, self.child, self.is_static, self.is_tf = parent, child, is_static, is_tf
        self._samples: deque[tuple[float, TransformValues]] = deque(maxlen=1 if is_static else None)
        self.is_correction = is_correction(parent, child)
        self.dropout: tuple[float, float] | None = None
        """The length and the start of the longest dropout."""

    @property
    def newest(self) -> float:
        """The last time that the link covers, which is infinity for a static link or a correction."""
        return math.inf if self.is_static or self.is_correction else self._samples[-1][0]

    def add(self, time: float, values: TransformValues) -> None:
        """Insert a sample in order of time, and drop the oldest beyond the history's limits."""
        samples = self._samples
        if self.is_static or not samples or time >= samples[-1][0]:
            samples.append((time, values))
            if self._ends_dropout(len(samples) - 1):
                self.dropout = max(self.dropout or (0.0, 0.0), (time - samples[-2][0], samples[-2][0]))
        else:
            insort(samples, (time, values))
        while len(samples) > 2 and (samples[1][0] < time - KEPT_SECONDS or len(samples) > KEPT_SAMPLES):
            samples.popleft()

    def _ends_dropout(self, index: int) -> bool:
        """Return whether the link fell silent before this sample, and moved meanwhile by an unknown path."""
        if index < 2 or self.is_correction:
            return False
        (early, before), (late, after) = self._samples[index - 1], self._samples[index]
        if late - early <= max(DROPOUT_SECONDS, DROPOUT_PERIODS * (early - self._samples[index - 2][0])):
            return False
        return are_apart(before, after, DROPOUT_MOTION)

    def at(self, time: float) -> RigidTransform | None:
        """Return the transform at this time, interpolated between samples, or None if none is near enough."""
        samples = self._samples
        if self.is_static:
            return RigidTransform.of(samples[0][1])
        index = len(samples) if time > samples[-1][0] else bisect_left(samples, (time,))
        (early, before), (late, after) = samples[max(index - 1, 0)], samples[min(index, len(samples) - 1)]
        if (
            early < time < late
            and late - early <= MAX_INTERPOLATION_SECONDS
            and not self._ends_dropout(index)
        ):
            start, end, fraction = np.array(before), np.array(after), (time - early) / (late - early)
            end[3:] *= math.copysign(1, start[3:] @ end[3:])  # The shorter way round.
            return RigidTransform.of((start + fraction * (end - start)).tolist())
        if self.is_correction and time > early - MAX_INTERPOLATION_SECONDS:
            return RigidTransform.of(after if time >= late else before)
        gap, nearest = min((abs(time - early), before), (abs(time - late), after))
        return RigidTransform.of(nearest) if gap <= MAX_EXTRAPOLATION_SECONDS else None


class TransformBuffer:
    """A tree of coordinate frames with recent history, like tf2's Buffer, that also takes odometry.

    Where both link two coordinate frames, tf is preferred, unless `odometry_first`.
    """

    def __init__(self, *, odometry_first: bool = False) -> None:
        self.odometry_first = odometry_first
        self._links: dict[tuple[str, bool], TransformLink] = {}
        self._paths: dict[str, dict[str, TransformChain]] = {}

    @property
    def frames(self) -> list[str]:
        return sorted({frame for link in self._links.values() for frame in (link.parent, link.child)})

    @property
    def has_odometry(self) -> bool:
        return not all(link.is_tf for link in self._links.values())

    def add(
        self, parent: str, child: str, time: float, values: TransformValues, *, is_static: bool, is_tf: bool
    ) -> None:
        """Add a sample of the transform from parent to child, replacing the child's link if that changed."""
        link = self._links.get((child, is_tf))
        if link is None or link.parent != parent or (link.is_static and not is_static):
            link = self._links[child, is_tf] = TransformLink(parent, child, is_static=is_static, is_tf=is_tf)
            self._paths.clear()
        link.add(time, values)

    def forget_odometry(self, child: str) -> None:
        """Drop the link to a coordinate frame that came from a topic of poses, if it has one."""
        if self._links.pop((child, False), None):
            self._paths.clear()

    def hold_from_start(self, parent: str, child: str, values: TransformValues) -> None:
        """Make a link a correction that has this value until its first sample."""
        self.add(parent, child, -math.inf, values, is_static=False, is_tf=True)
        self._links[child, True].is_correction = True

    def frames_above(self, frame: str) -> list[str]:
        """Return the coordinate frames that a frame hangs from, the nearest first."""
        paths = self.paths(frame)
        return [name for name, path in paths.items() if path and not any(down for _, down in path)]

    def paths(self, start: str) -> dict[str, TransformChain]:
        """Return the chain of links to each coordinate frame that is connected to `start`, nearest first."""
        if start not in self._paths:
            paths = self._paths[start] = {start: []}
            links = list(self._links.values())
            if self.odometry_first:
                measured = {link.parent for link in links if not link.is_tf}
                links = [
                    link for link in links if not link.is_tf or link.is_static or link.parent not in measured
                ]
            for allowed in ([link for link in links if link.is_tf != self.odometry_first], links):
                reached = list(paths)
                for frame in reached:
                    for other, step in _adjacent_frames(allowed, frame):
                        if other not in paths:
                            paths[other] = [*paths[frame], step]
                            reached.append(other)
        return self._paths[start]

    def newest(self, target: str, source: str) -> float:
        """Return the last time that every link between two coordinate frames covers."""
        path = self.paths(target).get(source)
        return -math.inf if path is None else min((link.newest for link, _ in path), default=math.inf)

    def lookup(self, target: str, source: str, time: float) -> RigidTransform | None:
        """Return the pose of the coordinate frame `source` in `target` at this time, or None if unknown."""
        if (path := self.paths(target).get(source)) is None:
            return None
        result = IDENTITY
        for link, is_down in path:
            if (step := link.at(time)) is None:
                return None
            result @= step if is_down else step.inverse
        return result


def _adjacent_frames(links: list[TransformLink], frame: str) -> Iterator[tuple[str, TransformStep]]:
    """Yield each coordinate frame that is one link from `frame`, with the step that leads to it."""
    for link in links:
        if frame in (link.parent, link.child):
            yield (link.child, (link, True)) if frame == link.parent else (link.parent, (link, False))
