"""The clock by which alerts are timed. It moves with the robots' clocks, but not with their disagreements."""

import math

import msgspec

from waylog.projections.clocks import IDLE_SECONDS, NEVER
from waylog.projections.store.tables import TableStore
from waylog.schemas.events import DEFAULT_ROBOT, Event
from waylog.schemas.ledger import SENSOR_EVENTS
from waylog.schemas.settings import Settings
from waylog.schemas.task_events import RelationObserved, TimePassed


class RobotTime(msgspec.Struct, array_like=True):
    """How one robot's clock stands to the alerts' clock."""

    lead: float
    """The seconds by which it is ahead. It is 0 while the robots agree."""
    stamp: float
    """The newest timestamp of a pose or an observation."""
    heard: float
    """What the alerts' clock read when that came."""


class Reading(msgspec.Struct, array_like=True):
    """The stored state of the alerts' clock."""

    now: float = NEVER
    robot: str = DEFAULT_ROBOT
    """The robot that moved it last."""
    robots: dict[str, RobotTime] = {}


class AlertClock:
    """The newest timestamp of any robot's pose, observation or tick, less the lead of that robot's clock."""

    def __init__(self, store: TableStore, scope: str) -> None:
        self._table = store.table(scope, "alert clock", Reading)
        self._reading = self._table.get() or Reading()

    @property
    def now(self) -> float:
        """What it reads, or `NEVER`."""
        return self._reading.now

    def lead(self, robot: str) -> float:
        """Return the seconds by which a robot's clock is ahead of this one."""
        known = self._reading.robots.get(robot)
        return known.lead if known else 0.0

    def stamp(self, time: float) -> tuple[str, float]:
        """Return the robot that moved this clock last, and the timestamp with which it would read `time`."""
        lead = self.lead(robot := self._reading.robot)
        stamp = time + lead
        return robot, stamp if stamp - lead >= time else math.nextafter(stamp, math.inf)

    def time_of(self, robot: str, stamp: float) -> float:
        """Return what this clock read at one of a robot's earlier timestamps."""
        known = self._reading.robots.get(robot)
        return stamp + (known.heard - known.stamp) if known else stamp

    def advance(self, event: Event, settings: Settings) -> None:
        """Move on by an event. People and executors date theirs by other clocks, so those do not count."""
        reading, is_tick = self._reading, isinstance(event, TimePassed) and not event.is_from_executor
        is_said = isinstance(event, RelationObserved) and event.source == "operator"
        if is_said or not (is_tick or isinstance(event, SENSOR_EVENTS)):
            return
        robot = reading.robots.get(event.robot) if is_tick else self._compare(event, settings)
        if (time := event.time - (robot.lead if robot else 0.0)) > reading.now:
            reading.now, reading.robot = time, event.robot
        if robot and not is_tick and event.time >= robot.stamp:
            robot.stamp, robot.heard = event.time, reading.now
        self._table.put((), reading)

    def _compare(self, event: Event, settings: Settings) -> RobotTime:
        """Return how the clock that dated an event stands, with a new lead if it is new or has been set."""
        robots, ahead = self._reading.robots, event.time - self._reading.now
        if (robot := robots.get(event.robot)) is None:
            lead = ahead if robots and ahead > settings.pose_gap else 0.0
            robot = robots[event.robot] = RobotTime(lead, NEVER, NEVER)
        elif ahead - robot.lead > IDLE_SECONDS and self._is_contradicted(robot, ahead):
            robot.lead = ahead
        elif ahead - robot.lead < -IDLE_SECONDS <= ahead <= IDLE_SECONDS:  # It agrees with the others again.
            robot.lead, robot.stamp = 0.0, NEVER
        return robot

    def _is_contradicted(self, robot: RobotTime, ahead: float) -> bool:
        """Return whether other robots were heard lately, and none of their clocks is as far ahead."""
        since = self._reading.now - IDLE_SECONDS
        others = [other for other in self._reading.robots.values() if other is not robot]
        leads = [other.lead for other in others if other.heard >= since]
        return bool(leads) and all(abs(lead - ahead) > IDLE_SECONDS for lead in leads)
