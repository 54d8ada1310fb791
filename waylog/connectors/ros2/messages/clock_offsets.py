"""Streams whose stamps come from another clock than the poses', told apart from streams that are only late.

Each stream is compared with the poses that were received at the same moment. So it does not matter whether
the stamps are a simulator's, or how fast that runs.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import pairwise
from statistics import median
from typing import Literal, NamedTuple

from waylog.connectors.choices import Choice

StreamKind = Literal["image", "link", "correction", "derived"]
"""A `correction` is a localiser's, and may be dated ahead. A `derived` stream copies an image's stamps."""

SAMPLES, SAMPLE_SECONDS = 5, 0.2
MAX_LATENCY, USUAL_LATENCY = 2.0, 0.5
MAX_POSE_LATENCY, USUAL_POSE_LATENCY = 0.75, 0.2
MAX_LEAD = 0.15
"""No measurement is received this long before its own stamp, if the two clocks agree."""
LOOSE_SECONDS = 5.0
"""How far a correction may be from the clock that stamped it."""
FAR_SECONDS = 60.0
"""Not even a slow detector is this late."""
STEP_SECONDS = 0.5


class Reading(NamedTuple):
    """A message's stamp, and when it was received."""

    stamp: float
    received: float
    least_lag: float = math.inf
    """The least time from stamp to receipt among the earlier messages of its stream."""

    def then(self, stamp: float, received: float) -> "Reading":
        """Return the stream's next reading."""
        return Reading(stamp, received, min(self.least_lag, self.received - self.stamp))


@dataclass
class Comparison:
    """How one stream's stamps lie against the poses'."""

    kind: StreamKind
    last: Reading | None
    offset: float = 0.0
    gaps: list[float] = field(default_factory=list)
    """The poses' stamp minus the stream's, at each moment that was sampled."""
    pose_lags: list[float] = field(default_factory=list)
    """The poses' time of receipt minus their stamp, at the same moments."""
    sampled_at: float = -math.inf
    is_settled: bool = False
    drifts: bool = False
    """Whether its clock runs at another speed, so that only its times of receipt are of use."""


def agrees_with_receipt(lag: float) -> bool:
    """Return whether a stamp that is this much older than its receipt may be from the receiver's clock."""
    return -MAX_LEAD / 3 <= lag <= MAX_POSE_LATENCY


class ClockOffsets:
    """An estimator of the seconds to add to each stream's stamps to put them on the clock of the poses.

    A stream is judged by its first few messages, and again after a step in its stamps or the poses'. A delay
    that builds up later is a backlog. `mode` is the `clock` option.
    """

    def __init__(self, mode: str | None, report: Callable[[Choice], None]) -> None:
        self._mode, self._report = mode, report
        self.anchor: str | None = None
        """The stream that moves the robot."""
        self.common = 0.0
        """What is added to every stream, the anchor too."""
        self._streams: dict[str, Comparison] = {}
        self._pending: list[tuple[Comparison, str, Reading]] = []
        self._pose: Reading | None = None
        self._rate = 1.0

    def offset(self, stream: str) -> float:
        """Return the seconds to add to the stream's stamps."""
        known = self._streams.get(stream)
        return self.common + (known.offset if known and stream != self.anchor else 0.0)

    def has_anchor(self, received: float) -> bool:
        """Return whether a stamped pose was received about then."""
        return self._pose is not None and abs(received - self._pose.received) < 1.0

    def place(self, stream: str, kind: StreamKind, stamp: float, received: float) -> float:
        """Take note of a message, and return its time on the common clock."""
        if stream == self.anchor:
            self._take_pose(self._pose.then(stamp, received) if self._pose else Reading(stamp, received))
            return stamp + self.common
        if self._mode == "stamps":
            return stamp + self.common
        known, pose = self._streams.get(stream), self._pose
        last = known.last if known else None
        reading = last.then(stamp, received) if last else Reading(stamp, received)
        if known is None or (last and not known.drifts and self._is_step(last, reading)):
            known = self._streams[stream] = Comparison(kind, reading, known.offset if known else 0.0)
        known.last = reading
        if pose and not known.is_settled and received - known.sampled_at >= SAMPLE_SECONDS:
            if not known.gaps and self.has_anchor(received):  # It is needed before the next pose comes.
                lag = pose.received - pose.stamp
                known.offset = self._judge(known, received - lag - stamp, lag)
            if received - pose.received < LOOSE_SECONDS:
                known.sampled_at = received
                self._pending.append((known, stream, reading))
        if pose and known.drifts:
            return pose.stamp + (received - pose.received) * self._rate + self.common
        return stamp + known.offset + self.common

    def conclude(self) -> None:
        """End a rehearsal on a sample of a recording, which will then be read from its start.

        If a camera's clock is the recorder's and the poses' is not, the common clock becomes the camera's.
        """
        for stream, known in sorted(self._streams.items(), key=lambda item: item[1].kind != "image"):
            if known.gaps:
                self._settle(known, stream)
                lag = min(known.gaps) + median(known.pose_lags)
                if known.kind == "image" and not self.common and -MAX_LEAD / 3 <= lag <= MAX_LATENCY:
                    self.common = -known.offset
            known.last, known.sampled_at = None, -math.inf
        self._pose, self._pending = None, []

    def _is_step(self, last: Reading, reading: Reading) -> bool:
        """Return whether a stream's stamps have leapt ahead of the time that has passed.

        They leap too when a backlog is dropped, but then they are no fresher than they once were.
        """
        passed = (reading.received - last.received) * max(self._rate, 1.0)
        is_fresher = reading.received - reading.stamp < reading.least_lag - STEP_SECONDS
        return is_fresher and reading.stamp - last.stamp > passed + STEP_SECONDS

    def _take_pose(self, pose: Reading) -> None:
        """Compare the messages that came since the last pose with the poses' clock at those moments."""
        last, self._pose = self._pose, pose
        if last is None or (passed := pose.received - last.received) < 0:
            self._pending.clear()
            return
        if self._is_step(last, pose):
            self._streams.clear()
            self._pending.clear()
            if agrees_with_receipt(pose.received - pose.stamp):  # Its clock has been set right.
                self.common = 0.0
        rate = (pose.stamp - last.stamp) / passed if passed else 1.0
        self._rate += min(passed, 0.5) * (min(rate, 100.0) - self._rate)
        while self._pending:
            known, stream, reading = self._pending.pop(0)
            pose_stamp = last.stamp + (reading.received - last.received) * rate
            known.gaps.append(pose_stamp - reading.stamp)
            known.pose_lags.append(reading.received - pose_stamp)
            known.offset = self._judge(known, self._gap(known), median(known.pose_lags))
            if len(known.gaps) == SAMPLES:
                self._settle(known, stream)

    def _gap(self, known: Comparison) -> float:
        """Return the sampled gap that delays have added least to: a late stream's least, else the median."""
        middle = median(known.gaps)
        return max(min(known.gaps), 0.0) if middle > 0 else middle

    def _judge(self, known: Comparison, gap: float, pose_lag: float) -> float:
        """Return the offset for a stream whose stamps are `gap` behind those of the poses that come with it.

        Streams of one clock get the very same offset, so that colour and depth still match.
        """
        others = [other for other in self._streams.values() if other is not known]
        offsets = [other.offset for other in others if known.kind != "derived" or other.kind == "image"]
        if known.kind == "derived":
            is_apart = self._mode == "receipt" or gap > FAR_SECONDS or self._is_early(gap)
            alone = round(gap, 6) if is_apart else 0.0
            return min(offsets, key=lambda offset: abs(gap - offset), default=alone)
        if known.kind == "correction":
            nearest = min([0.0, *offsets], key=lambda offset: abs(gap + USUAL_LATENCY - offset))
            return nearest if abs(gap - nearest) < LOOSE_SECONDS * max(self._rate, 1.0) else round(gap, 6)
        if not self._is_another_clock(known.kind, gap, pose_lag):
            return 0.0
        # A stream on the receiver's clock shows its own latency, which is no part of the offset.
        is_received_on_time = -MAX_LEAD / 3 <= gap + pose_lag <= MAX_LATENCY
        if is_received_on_time and not agrees_with_receipt(pose_lag):
            gap = -pose_lag
        shared = (offset for offset in offsets if offset and abs(gap - offset) < USUAL_LATENCY)
        return next(shared, round(gap, 6))

    def _is_early(self, gap: float) -> bool:
        """Return whether a stream is further ahead of the poses than their latency explains."""
        return -gap > MAX_POSE_LATENCY * max(self._rate, 1.0)

    def _is_another_clock(self, kind: StreamKind, gap: float, pose_lag: float) -> bool:
        """Return whether latency cannot explain the gap."""
        if self._mode == "receipt":
            return True
        scale, lag = max(self._rate, 1.0), gap + pose_lag
        max_lead = MAX_POSE_LATENCY if kind == "image" else MAX_LATENCY  # Fixed links may be dated ahead.
        if gap > MAX_LATENCY * scale or -gap > max_lead * scale:
            return True
        is_ahead = min(lag, pose_lag) < -MAX_LEAD and agrees_with_receipt(max(lag, pose_lag))
        return kind == "image" and is_ahead and abs(self._rate - 1) < 0.1

    def _settle(self, known: Comparison, stream: str) -> None:
        """Fix the stream's offset, and report it if it has one or may need one."""
        if known.is_settled:
            return
        gap, known.is_settled = self._gap(known), True
        known.offset = self._judge(known, gap, median(known.pose_lags))
        if known.kind == "correction":
            return
        side = f"whose stamps are {abs(gap):.2f} s {'behind' if gap > 0 else 'ahead of'} those of the poses"
        is_derived, scale = known.kind == "derived", max(self._rate, 1.0)
        if is_derived and any(other.kind == "image" for other in self._streams.values()):
            if gap - known.offset > MAX_LATENCY * scale or self._is_early(gap - known.offset):
                why = f"{side}, is taken to have the clock of the images, though it may have another"
                self._report(Choice("clock", stream, why, option="--detections none", doubtful=True))
            return
        steps = [later - earlier for earlier, later in pairwise(known.gaps)]
        is_one_way = len(steps) > 1 and (min(steps) > 0.01 or max(steps) < -0.01)
        known.drifts = is_one_way and abs(known.offset) > FAR_SECONDS
        is_doubtful = known.kind == "image" and not -USUAL_POSE_LATENCY <= gap / scale <= USUAL_LATENCY
        if known.offset:
            why = f"{side}, is taken to have another clock, and is matched by the times of receipt"
            self._report(Choice("clock", stream, why, option="--clock stamps", doubtful=not self._mode))
        elif is_doubtful or (is_derived and gap / scale > MAX_LATENCY):
            why = f"{side}, is taken to be late, though it may have another clock"
            self._report(Choice("clock", stream, why, option="--clock receipt", doubtful=True))
