"""The pose join: an observation waits until its robot's poses cover its time, or until none can."""

from collections.abc import Iterable
from typing import NamedTuple

from waylog.projections.store import Key, Store
from waylog.projections.trajectory import Pose, Trajectories
from waylog.schemas.events import Event, LabelsSeen, PoseMeasured, SceneCaptioned
from waylog.schemas.fields import Value
from waylog.schemas.settings import Settings


class Waiting(Value, frozen=True):
    event: LabelsSeen | SceneCaptioned
    offset: int

    @property
    def key(self) -> Key:
        return self.event.robot, self.event.time, self.offset


class Placed(NamedTuple):
    event: LabelsSeen | SceneCaptioned
    pose: Pose
    causes: tuple[int, ...]


class Unplaced(NamedTuple):
    event: LabelsSeen | SceneCaptioned
    reason: str
    offset: int


class PoseJoin:
    def __init__(self, store: Store, scope: str) -> None:
        self.trajectories = Trajectories(store, scope)
        self._waiting = store.table(scope, "waiting", Waiting)
        self._waiting_by_robot = store.table(scope, "waiting by robot", int)

    @property
    def waiting(self) -> int:
        return sum(self._waiting_by_robot.scan())

    def observe(self, event: LabelsSeen | SceneCaptioned, offset: int, settings: Settings) -> list[Placed]:
        waiting = Waiting(event, offset)
        if placed := self._place(waiting, settings):
            return [placed]
        self._waiting.put(waiting.key, waiting)
        self._count(event.robot, +1)
        return []

    def add_pose(self, pose: PoseMeasured, offset: int, settings: Settings) -> list[Placed | Unplaced]:
        self.trajectories.add(pose, offset)
        robot, gap = pose.robot, settings.pose_gap
        outcomes: list[Placed | Unplaced] = []
        if self._waiting_by_robot.get(robot):
            for waiting in list(self._waiting.scan((robot, pose.time - gap), (robot, pose.time + gap))):
                if placed := self._place(waiting, settings):
                    self._release(waiting)
                    outcomes.append(placed)
        if self._waiting_by_robot.get(robot):
            passed = self._waiting.scan((robot,), (robot, pose.time - gap - settings.pose_wait))
            outcomes += self._give_up(passed, pose.recording, settings)
        return outcomes

    def end(self, recording: str | None, settings: Settings) -> list[Placed | Unplaced]:
        return self._give_up(self._waiting.scan(), recording, settings)

    def _place(self, waiting: Waiting, settings: Settings) -> Placed | None:
        pose = self.trajectories.at(waiting.event.robot, waiting.event.time, settings.pose_gap)
        return Placed(waiting.event, pose, (waiting.offset, *pose.causes)) if pose else None

    def _give_up(
        self, candidates: Iterable[Waiting], recording: str | None, settings: Settings
    ) -> list[Placed | Unplaced]:
        """One recording's progress says nothing of the poses that another source has yet to send."""
        outcomes: list[Placed | Unplaced] = []
        for waiting in [each for each in candidates if each.event.recording == recording]:
            self._release(waiting)
            if placed := self._place(waiting, settings):  # `pose.gap` may have grown meanwhile.
                outcomes.append(placed)
            else:
                outcomes.append(
                    Unplaced(waiting.event, self._reason(waiting.event, settings), waiting.offset)
                )
        return outcomes

    def _release(self, waiting: Waiting) -> None:
        self._waiting.put(waiting.key, None)
        self._count(waiting.event.robot, -1)

    def _count(self, robot: str, change: int) -> None:
        self._waiting_by_robot.put((robot,), (self._waiting_by_robot.get(robot) or 0) + change)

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
