"""tf's tree with its recent history. Odometry is one more link, for where tf has none."""

import math
from bisect import bisect_left, insort
from collections import deque
from collections.abc import Iterator
from typing import Any

import numpy as np

from waylog.perception.transform import IDENTITY, RigidTransform

MAP_FRAME_NAMES = ("map", "world", "earth", "utm")
KEPT_SECONDS, KEPT_SAMPLES = 20.0, 20_000
MAX_EXTRAPOLATION_SECONDS, MAX_INTERPOLATION_SECONDS = 0.2, 5.0

TransformValues = tuple[float, ...]
TransformChain = list[tuple["TransformLink", bool]]
"""Each link, and whether it is followed from its parent to its child."""


def normalise_frame_id(frame_id: str) -> str:
    return frame_id.strip().lstrip("/")


def is_map_frame(frame: str) -> bool:
    return frame.rpartition("/")[2] in MAP_FRAME_NAMES


def transform_values(point: Any, turn: Any) -> TransformValues | None:
    """None for what an estimator sends before it has an estimate."""
    placement = point.x, point.y, point.z, turn.x, turn.y, turn.z, turn.w
    return placement if math.isfinite(sum(placement)) and any(placement[3:]) else None


class TransformLink:
    def __init__(self, parent: str, child: str, *, is_static: bool, is_tf: bool) -> None:
        self.parent, self.child, self.is_static, self.is_tf = parent, child, is_static, is_tf
        self._samples: deque[tuple[float, TransformValues]] = deque(maxlen=1 if is_static else None)
        # A localiser's correction changes slowly, may come seldom, and is often dated ahead.
        self.is_correction = is_map_frame(parent) and ("odom" in child or is_map_frame(child))

    @property
    def newest(self) -> float:
        return math.inf if self.is_static or self.is_correction else self._samples[-1][0]

    def add(self, time: float, placement: TransformValues) -> None:
        samples = self._samples
        if self.is_static or not samples or time >= samples[-1][0]:
            samples.append((time, placement))
        else:
            insort(samples, (time, placement))
        while len(samples) > 2 and (samples[1][0] < time - KEPT_SECONDS or len(samples) > KEPT_SAMPLES):
            samples.popleft()

    def at(self, time: float) -> RigidTransform | None:
        samples = self._samples
        if self.is_static:
            return RigidTransform.of(samples[0][1])
        index = len(samples) if time > samples[-1][0] else bisect_left(samples, (time,))
        (early, a), (late, b) = samples[max(index - 1, 0)], samples[min(index, len(samples) - 1)]
        if early < time < late and late - early <= MAX_INTERPOLATION_SECONDS:
            start, end, share = np.array(a), np.array(b), (time - early) / (late - early)
            end[3:] *= math.copysign(1, start[3:] @ end[3:])  # The shorter way round.
            return RigidTransform.of((start + share * (end - start)).tolist())
        if self.is_correction and time > early - MAX_INTERPOLATION_SECONDS:
            return RigidTransform.of(b if time >= late else a)
        away, nearest = min((abs(time - early), a), (abs(time - late), b))
        return RigidTransform.of(nearest) if away <= MAX_EXTRAPOLATION_SECONDS else None


class TransformBuffer:
    def __init__(self, *, odometry_first: bool = False) -> None:
        self._odometry_first = odometry_first
        self._links: dict[tuple[str, bool], TransformLink] = {}
        self._paths: dict[str, dict[str, TransformChain]] = {}

    @property
    def frames(self) -> list[str]:
        return sorted({frame for link in self._links.values() for frame in (link.parent, link.child)})

    @property
    def has_odometry(self) -> bool:
        return not all(link.is_tf for link in self._links.values())

    def add(
        self,
        parent: str,
        child: str,
        time: float,
        placement: TransformValues,
        *,
        is_static: bool = False,
        is_tf: bool = True,
    ) -> None:
        link = self._links.get((child, is_tf))
        if link is None or link.parent != parent or (link.is_static and not is_static):
            link = self._links[child, is_tf] = TransformLink(parent, child, is_static=is_static, is_tf=is_tf)
            self._paths.clear()
        link.add(time, placement)

    def children(self, frame: str) -> list[str]:
        return sorted(link.child for link in self._links.values() if link.parent == frame)

    def paths(self, start: str) -> dict[str, TransformChain]:
        """To each frame that is connected to `start`, the nearest first."""
        if start not in self._paths:
            paths = self._paths[start] = {start: []}
            links = list(self._links.values())
            if self._odometry_first:
                measured = {link.parent for link in links if not link.is_tf}
                links = [
                    link for link in links if not link.is_tf or link.is_static or link.parent not in measured
                ]
            for allowed in ([link for link in links if link.is_tf != self._odometry_first], links):
                reached = list(paths)
                for frame in reached:
                    for other, step in _adjacent_frames(allowed, frame):
                        if other not in paths:
                            paths[other] = [*paths[frame], step]
                            reached.append(other)
        return self._paths[start]

    def newest(self, target: str, source: str) -> float:
        """The last time for which every link between two frames has spoken."""
        path = self.paths(target).get(source)
        return -math.inf if path is None else min((link.newest for link, _ in path), default=math.inf)

    def lookup(self, target: str, source: str, time: float) -> RigidTransform | None:
        """Where `source` stood in `target`."""
        if (path := self.paths(target).get(source)) is None:
            return None
        result = IDENTITY
        for link, is_down in path:
            if (step := link.at(time)) is None:
                return None
            result @= step if is_down else step.inverse
        return result


def _adjacent_frames(
    links: list[TransformLink], frame: str
) -> Iterator[tuple[str, tuple[TransformLink, bool]]]:
    for link in links:
        if frame in (link.parent, link.child):
            yield (link.child, (link, True)) if frame == link.parent else (link.parent, (link, False))
