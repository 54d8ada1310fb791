"""The pose join: an observation waits until its robot's poses cover its time.

One that is given up on goes to `rejects`, but is not forgotten: a pose that comes even later still folds it.
"""

import math
from collections.abc import Callable, Iterable
from typing import NamedTuple

from waylog.projections.map.trajectories import Pose, TrajectoryTable
from waylog.projections.step import PendingObservation
from waylog.projections.store.tables import TableStore
from waylog.schemas.events import Event, LabelsSeen, PoseMeasured, SceneCaptioned
from waylog.schemas.settings import Settings


class PosedObservation(NamedTuple):
    """An observation or caption joined with its robot's pose, and so ready to be folded."""

    event: LabelsSeen | SceneCaptioned
    pose: Pose
    causes: tuple[int, ...]
    """Its own ledger offset, and then those of the poses."""
    ledger_time: float


class UnposedObservation(NamedTuple):
    """An observation or caption that was given up on, with the reason why no pose covers it."""

    event: LabelsSeen | SceneCaptioned
    reason: str
    offset: int


class ObservationBuffer:
    """A stored set of observations that have no pose yet, by robot and time.

    It keeps a count for each robot, which spares most poses a scan.
    """

    def __init__(self, store: TableStore, scope: str, name: str) -> None:
        self._rows = store.table(scope, name, PendingObservation)
        self._counts = store.table(scope, f"{name} by robot", int)

    def __len__(self) -> int:
        return sum(self._counts.scan())

    def __contains__(self, pending: PendingObservation) -> bool:
        return self._rows.get(*pending.key) is not None

    def all(self) -> list[PendingObservation]:
        return list(self._rows.scan())

    def between(self, robot: str, since: float, until: float) -> list[PendingObservation]:
        """Return a robot's observations in a time range, oldest first."""
        return list(self._rows.scan((robot, since), (robot, until))) if self._counts.get(robot) else []

    def add(self, pending: PendingObservation) -> None:
        self._rows.put(pending.key, pending)
        self._count(pending.event.robot, +1)

    def remove(self, pending: PendingObservation) -> None:
        self._rows.put(pending.key, None)
        self._count(pending.event.robot, -1)

    def _count(self, robot: str, change: int) -> None:
        """Add `change` to the count of a robot's observations."""
        self._counts.put((robot,), (self._counts.get(robot) or 0) + change)


class PoseJoin:
    """The join of observations with their robots' poses, which holds each one until a pose covers it."""

    def __init__(self, store: TableStore, scope: str) -> None:
        self.trajectories = TrajectoryTable(store, scope)
        self.waiting = ObservationBuffer(store, scope, "waiting")
        self._given_up = ObservationBuffer(store, scope, "given up")

    def observe(self, pending: PendingObservation, settings: Settings) -> list[PosedObservation]:
        """Return the observation with its pose, or keep it waiting and return nothing."""
        event = pending.event
        if posed := self._with_pose(pending, settings):
            return [posed]
        if event.camera_pose:  # It waits only for a robot that has lately sent poses.
            before, _ = self.trajectories.around(event.robot, event.time)
            if before is None or event.time - before.time > settings.pose_gap:
                return [_posed_at_camera(pending, event.camera_pose)]
        self.waiting.add(pending)
        return []

    def add_pose(
        self, pose: PoseMeasured, offset: int, settings: Settings
    ) -> list[PosedObservation | UnposedObservation]:
        """Store a pose, and return the observations that it releases and those that waited too long."""
        self.trajectories.add(pose, offset)
        since, until = pose.time - settings.pose_gap, pose.time + settings.pose_gap
        posed = self._release(lambda buffer: buffer.between(pose.robot, since - 1e-6, until + 1e-6), settings)
        overdue = self.waiting.between(pose.robot, -math.inf, since - settings.pose_wait)
        return [*posed, *self._give_up(overdue, pose.recording, settings)]

    def retry(self, settings: Settings) -> list[PosedObservation]:
        """Return the observations that the poses cover after a change of `pose.gap`."""
        return self._release(ObservationBuffer.all, settings)

    def end(self, recording: str | None, settings: Settings) -> list[PosedObservation | UnposedObservation]:
        """Give up on every waiting observation of a recording that has ended, and return the outcomes."""
        return self._give_up(self.waiting.all(), recording, settings)

    def discard(self, pending: PendingObservation) -> None:
        """Forget an observation for good."""
        for buffer in (self.waiting, self._given_up):
            if pending in buffer:
                buffer.remove(pending)

    def _with_pose(self, pending: PendingObservation, settings: Settings) -> PosedObservation | None:
        """Return the observation with its robot's pose, or None if no pose covers its time."""
        if pose := self.trajectories.at(pending.event.robot, pending.event.time, settings.pose_gap):
            return PosedObservation(pending.event, pose, (pending.offset, *pose.causes), pending.ledger_time)
        return None

    def _release(
        self, select: Callable[[ObservationBuffer], list[PendingObservation]], settings: Settings
    ) -> list[PosedObservation]:
        """Remove and return the selected observations that now have a pose.

        They come in order of time, whichever buffer each is in: that differs between a scope and its replay.
        """
        released = []
        found = [(pending, buffer) for buffer in (self.waiting, self._given_up) for pending in select(buffer)]
        for pending, buffer in sorted(found, key=lambda pair: pair[0].key):
            if posed := self._with_pose(pending, settings):
                buffer.remove(pending)
                released.append(posed)
        return released

    def _give_up(
        self, overdue: Iterable[PendingObservation], recording: str | None, settings: Settings
    ) -> list[PosedObservation | UnposedObservation]:
        """Stop waiting for these observations. One with a camera pose uses that, and others are rejected.

        Only those of `recording` are given up: one recording's progress says nothing of the poses that
        another source has yet to send.
        """
        outcomes: list[PosedObservation | UnposedObservation] = []
        for pending in (pending for pending in overdue if pending.event.recording == recording):
            self.waiting.remove(pending)
            if (event := pending.event).camera_pose:
                outcomes.append(_posed_at_camera(pending, event.camera_pose))
            else:
                self._given_up.add(pending)
                outcomes.append(UnposedObservation(event, self._why_no_pose(event, settings), pending.offset))
        return outcomes

    def _why_no_pose(self, event: Event, settings: Settings) -> str:
        """Return the reject reason for an observation that no pose covers."""
        match self.trajectories.around(event.robot, event.time):
            case Pose() as before, Pose() as after:
                why = (
                    f"the poses around it, at {before.time} and {after.time}, "
                    f"are more than pose.gap ({settings.pose_gap:g} s) apart"
                )
            case Pose() as before, None:
                why = f"its last pose is at {before.time}"
            case None, Pose() as after:
                why = f"its first pose is at {after.time}"
            case _:
                why = "it has sent no pose"
        return f"no pose of robot {event.robot!r} covers time {event.time}: {why}"


def _posed_at_camera(pending: PendingObservation, camera_pose: list[float]) -> PosedObservation:
    """Return the observation with its camera's pose standing in for its robot's."""
    pose = Pose.of_camera(pending.event.robot, pending.event.time, camera_pose)
    return PosedObservation(pending.event, pose, (pending.offset,), pending.ledger_time)
