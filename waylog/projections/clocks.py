"""Each robot's clock, and the ledger time by which the evidence of different robots is ordered.

While the robots' clocks agree, an event's ledger time is its timestamp. When one clock jumps ahead, the
other robots are out of step until their timestamps catch up. What they send meanwhile counts as the
newest that the scope has, so a wrong clock cannot make everybody else's evidence look late.
"""

import math

import msgspec

from waylog.projections.outputs import EventRefused
from waylog.projections.store.tables import TableStore
from waylog.schemas.events import Event
from waylog.schemas.ledger import CLOCK_EVENTS, SENSOR_EVENTS, Entry
from waylog.schemas.settings import Settings
from waylog.schemas.task_events import RelationObserved, TimePassed
from waylog.schemas.times import format_duration
from waylog.schemas.watches import TracksSeen

NEVER = -1e18
OPERATOR_CLOCK = ""
"""The name of the clock that dates a person's evidence. No robot can have it."""
FIRST_CHECKED_RULES = 4
"""Earlier rules accepted any date, so a scope that they began in the future keeps its events."""
IDLE_SECONDS = 600.0
"""A robot that is in step may be silent for so long. If its clock moves on by more, that is a jump."""


class ScopeClock(msgspec.Struct, array_like=True):
    """The newest times of a whole scope."""

    newest: float = NEVER
    """The newest timestamp of a pose or an observation."""
    recording: str | None = None
    """The recording that brought it, or None for live input."""
    jumps: int = 0
    """How often a robot's clock has jumped ahead of `newest`."""
    present: float = NEVER
    """The newest ledger time."""
    tick: float = NEVER
    """The newest `TimePassed` of a robot that was in step."""


class RobotClock(msgspec.Struct, array_like=True):
    """The newest times of one robot."""

    robot: str
    sensed: float = NEVER
    """The newest timestamp of a pose or an observation."""
    by_type: dict[str, tuple[float, float]] = {}
    """The newest timestamp and its ledger time, for each type of event: frames lag behind their poses."""
    in_step_at: int = -1
    """The scope's count of jumps when this clock last agreed with the scope's."""
    reported: float = NEVER
    """The newest timestamp of an executor's report or tick.

    Executors date their reports and ticks by clocks of their own, so these are kept apart.
    """


class Clocks:
    """The clocks of one scope and of each of its robots, kept from the timestamps of events."""

    def __init__(self, store: TableStore, scope: str) -> None:
        self._table = store.table(scope, "clock", ScopeClock)
        self._robots = store.table(scope, "robot clocks", RobotClock)
        self._scope = self._table.get() or ScopeClock()

    @property
    def now(self) -> float:
        """The time of the newest pose or observation of any robot, or 0. Ages are measured from it."""
        return 0.0 if self._scope.newest == NEVER else self._scope.newest

    @property
    def present(self) -> float:
        """The newest ledger time of any pose or observation."""
        return self._scope.present

    def robot_times(self) -> tuple[tuple[str, float], ...]:
        """Return each robot's name, with the timestamp of its newest pose or observation."""
        return tuple((clock.robot, clock.sensed) for clock in self._robots.scan() if clock.sensed > NEVER)

    def now_for(self, robot: str) -> float:
        """Return the newest timestamp in the scope, without clocks that disagree with this robot's."""
        clock = self._robots.get(robot)
        return clock.sensed if clock and self._is_out_of_step(clock) else self.now

    def task_time(self, robot: str) -> float:
        """Return the current time on the clock that a robot's task deadlines are measured against."""
        clock = self._robots.get(robot) or RobotClock(robot)
        tick = NEVER if self._is_out_of_step(clock) else self._scope.tick
        return max(0.0, self.now_for(robot), clock.reported, tick)

    def check(self, entry: Entry, settings: Settings) -> None:
        """Refuse an event that is dated far ahead of both its receipt and the rest of the scope."""
        event, newest = entry.event, self._scope.newest
        lead = event.time - max(entry.received, newest)
        if (
            lead > settings.clock_lead
            and isinstance(event, (*CLOCK_EVENTS, TracksSeen))
            and (newest > NEVER or entry.rules_version >= FIRST_CHECKED_RULES)
        ):
            raise EventRefused(
                f"the time {event.time} of robot {event.robot!r} is {format_duration(lead)} ahead of both "
                "the sequencer's clock and the rest of the scope; set the robot's clock, or raise the "
                f"setting clock.lead ({settings.clock_lead:g} s), with which a replay takes this event in"
            )

    def ledger_time(self, event: Event, settings: Settings) -> float:
        """Return the time by which the event is ordered against other evidence.

        It is the event's own timestamp, unless another robot's clock has jumped ahead of this one's.
        """
        scope = self._scope
        if event.time >= scope.newest - settings.pose_gap or event.recording != scope.recording:
            return event.time
        clock = self._clock_for(event)
        stamp, ledger_time = clock.by_type.get(event.type, (NEVER, NEVER))
        if clock.in_step_at == scope.jumps or event.time < stamp - settings.pose_gap:
            return event.time  # It is late, as after a lost network.
        return ledger_time if event.time == stamp else math.nextafter(scope.present, math.inf)

    def advance(self, event: Event, ledger_time: float, settings: Settings) -> None:
        """Move the clocks on by an event that was accepted."""
        if not isinstance(event, CLOCK_EVENTS):
            return
        scope, clock, time = self._scope, self._clock_for(event), event.time
        if isinstance(event, SENSOR_EVENTS):
            if time > scope.newest:
                in_step = clock.in_step_at == scope.jumps
                pause = max(IDLE_SECONDS, settings.pose_gap) if in_step else settings.pose_gap
                scope.jumps += time > scope.newest + pause
                scope.newest, scope.recording = time, event.recording
            if time >= scope.newest - settings.pose_gap:
                clock.in_step_at = scope.jumps
            if time > clock.by_type.get(event.type, (NEVER,))[0]:
                clock.sensed, clock.by_type[event.type] = max(clock.sensed, time), (time, ledger_time)
            scope.present = max(scope.present, ledger_time)
        else:
            clock.reported = max(clock.reported, time)
            if isinstance(event, TimePassed) and not self._is_out_of_step(clock):
                scope.tick = max(scope.tick, time)
        self._robots.put((clock.robot,), clock)
        self._table.put((), scope)

    def _is_out_of_step(self, clock: RobotClock) -> bool:
        """Return whether another robot's clock has jumped ahead, and this one has not caught up."""
        return clock.sensed > NEVER and clock.in_step_at != self._scope.jumps

    def _clock_for(self, event: Event) -> RobotClock:
        """Return the clock that dated the event: its robot's, or the operator's."""
        is_operator = isinstance(event, RelationObserved) and event.source == "operator"
        name = OPERATOR_CLOCK if is_operator else event.robot
        return self._robots.get(name) or RobotClock(name)
