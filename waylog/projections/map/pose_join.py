"""The pose join: an observation waits until its robot's poses cover its time.

One that is given up on goes to `rejects`, but is not forgotten: a pose that comes even later still places it.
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
    event: LabelsSeen | SceneCaptioned
    pose: Pose
    causes: tuple[int, ...]
    ledger_time: float


class UnposedObservation(NamedTuple):
    event: LabelsSeen | SceneCaptioned
    reason: str
    offset: int


class ObservationBuffer:
    """Observations by robot and time. The counts spare most poses a scan."""

    def __init__(self, store: TableStore, scope: str, name: str) -> None:
        self._rows = store.table(scope, name, PendingObservation)
        self._counts = store.table(scope, f"{name} by robot", int)

    def __len__(self) -> int:
        return sum(self._counts.scan())

    def __contains__(self, waiting: PendingObservation) -> bool:
        return self._rows.get(*waiting.key) is not None

    def all(self) -> list[PendingObservation]:
        return list(self._rows.scan())

    def between(self, robot: str, since: float, until: float) -> list[PendingObservation]:
        return list(self._rows.scan((robot, since), (robot, until))) if self._counts.get(robot) else []

    def add(self, waiting: PendingObservation) -> None:
        self._rows.put(waiting.key, waiting)
        self._count(waiting.event.robot, +1)

    def remove(self, waiting: PendingObservation) -> None:
        self._rows.put(waiting.key, None)
        self._count(waiting.event.robot, -1)

    def _count(self, robot: str, change: int) -> None:
        self._counts.put((robot,), (self._counts.get(robot) or 0) + change)


class PoseJoin:
    def __init__(self, store: TableStore, scope: str) -> None:
        self.trajectories = TrajectoryTable(store, scope)
        self.waiting, self._given_up = (
            ObservationBuffer(store, scope, "waiting"),
            ObservationBuffer(store, scope, "given up"),
        )

    def observe(self, waiting: PendingObservation, settings: Settings) -> list[PosedObservation]:
        event = waiting.event
        if placed := self._place(waiting, settings):
            return [placed]
        if event.camera_pose:  # It waits only for a robot that has lately sent poses.
            before, _ = self.trajectories.around(event.robot, event.time)
            if before is None or event.time - before.time > settings.pose_gap:
                return [_posed_at_camera(waiting, event.camera_pose)]
        self.waiting.add(waiting)
        return []

    def add_pose(
        self, pose: PoseMeasured, offset: int, settings: Settings
    ) -> list[PosedObservation | UnposedObservation]:
        self.trajectories.add(pose, offset)
        since, until = pose.time - settings.pose_gap, pose.time + settings.pose_gap
        placed = self._release(lambda shelf: shelf.between(pose.robot, since - 1e-6, until + 1e-6), settings)
        passed = self.waiting.between(pose.robot, -math.inf, since - settings.pose_wait)
        return [*placed, *self._give_up(passed, pose.recording, settings)]

    def retry(self, settings: Settings) -> list[PosedObservation]:
        """After a change of `pose.gap`."""
        return self._release(ObservationBuffer.all, settings)

    def end(self, recording: str | None, settings: Settings) -> list[PosedObservation | UnposedObservation]:
        return self._give_up(self.waiting.all(), recording, settings)

    def discard(self, waiting: PendingObservation) -> None:
        """Forget an observation for good."""
        for shelf in (self.waiting, self._given_up):
            if waiting in shelf:
                shelf.remove(waiting)

    def _place(self, waiting: PendingObservation, settings: Settings) -> PosedObservation | None:
        pose = self.trajectories.at(waiting.event.robot, waiting.event.time, settings.pose_gap)
        return (
            PosedObservation(waiting.event, pose, (waiting.offset, *pose.causes), waiting.ledger_time)
            if pose
            else None
        )

    def _release(
        self, select: Callable[[ObservationBuffer], list[PendingObservation]], settings: Settings
    ) -> list[PosedObservation]:
        """In order of time, whichever shelf each is on: that differs between a scope and its replay."""
        released = []
        found = [(waiting, shelf) for shelf in (self.waiting, self._given_up) for waiting in select(shelf)]
        for waiting, shelf in sorted(found, key=lambda pair: pair[0].key):
            if placed := self._place(waiting, settings):
                shelf.remove(waiting)
                released.append(placed)
        return released

    def _give_up(
        self, waiting: Iterable[PendingObservation], recording: str | None, settings: Settings
    ) -> list[PosedObservation | UnposedObservation]:
        """One recording's progress says nothing of the poses that another source has yet to send."""
        outcomes: list[PosedObservation | UnposedObservation] = []
        for each in (each for each in waiting if each.event.recording == recording):
            self.waiting.remove(each)
            if each.event.camera_pose:
                outcomes.append(_posed_at_camera(each, each.event.camera_pose))
            else:
                self._given_up.add(each)
                outcomes.append(
                    UnposedObservation(each.event, self._reason(each.event, settings), each.offset)
                )
        return outcomes

    def _reason(self, event: Event, settings: Settings) -> str:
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


def _posed_at_camera(waiting: PendingObservation, camera_pose: list[float]) -> PosedObservation:
    event = waiting.event
    return PosedObservation(
        event, Pose.of_camera(event.robot, event.time, camera_pose), (waiting.offset,), waiting.ledger_time
    )
