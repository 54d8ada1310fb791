"""Each robot's clock, and the ledger time by which the evidence of different robots is ordered.

While the robots' clocks agree, an event's ledger time is its timestamp. When one clock jumps ahead, the
other robots are out of step until their timestamps catch up. What they send meanwhile counts as the
newest that the scope has, so a wrong clock cannot make everybody else's evidence look late.
"""

import math
from typing import NamedTuple

from waylog.projections.outputs import Refused
from waylog.projections.store import Store
from waylog.schemas.events import Event
from waylog.schemas.ledger import SENSED, TIMED, Entry
from waylog.schemas.settings import Settings
from waylog.schemas.task_events import RelationObserved, SkillReported, TimePassed
from waylog.schemas.times import duration
from waylog.schemas.watches import TracksSeen

NEVER = -1e18
OPERATOR = ""
"""The name of the clock that dates a person's evidence. No robot can have it."""
FIRST_CHECKED_RULES = 4
"""Earlier rules accepted any date, so a scope that they began in the future keeps its events."""


class ScopeClock(NamedTuple):
    """The newest times of a whole scope."""

    newest: float = NEVER
    """The newest timestamp of a pose or an observation."""
    recording: str | None = None
    """The recording that brought it, or None for live input."""
    jumps: int = 0
    """How often `newest` has moved on by more than `pose.gap` at once."""
    present: float = NEVER
    """The newest ledger time."""
    tick: float = NEVER


class RobotClock(NamedTuple):
    """The newest times of one robot."""

    robot: str
    sensed: float = NEVER
    ledger_time: float = NEVER
    """That of the event at `sensed`."""
    in_step_at: int = -1
    """The scope's count of jumps when this clock last agreed with the scope's."""
    reported: float = NEVER
    """Executors date their reports by clocks of their own, so these are kept apart."""


class Clocks:
    """The clocks of one scope. They are a fold of its events' timestamps."""

    def __init__(self, store: Store, scope: str) -> None:
        self._table = store.table(scope, "clock", ScopeClock)
        self._robots = store.table(scope, "robot clocks", RobotClock)
        self._scope = self._table.get() or ScopeClock()

    @property
    def now(self) -> float:
        """The time of the newest pose or observation of any robot, or 0. Ages are measured from it."""
        return 0.0 if self._scope.newest == NEVER else self._scope.newest

    @property
    def present(self) -> float:
        """The newest ledger time."""
        return self._scope.present

    def readings(self) -> tuple[tuple[str, float], ...]:
        """Return each robot's name, with the timestamp of its newest pose or observation."""
        return tuple((clock.robot, clock.sensed) for clock in self._robots.scan() if clock.sensed > NEVER)

    def task_time(self, robot: str) -> float:
        """Return the time by which a robot's deadlines pass, without clocks that disagree with its own."""
        scope, own = self._scope, self._robots.get(robot) or RobotClock(robot)
        is_out_of_step = own.sensed > NEVER and own.in_step_at != scope.jumps
        return max(0.0, own.sensed if is_out_of_step else scope.newest, own.reported, scope.tick)

    def check(self, entry: Entry, settings: Settings) -> None:
        """Refuse an event that is dated far ahead of both its receipt and the rest of the scope."""
        event, newest = entry.event, self._scope.newest
        lead = event.time - max(entry.received, newest)
        if (
            lead > settings.clock_lead
            and isinstance(event, (*TIMED, TracksSeen))
            and (newest > NEVER or entry.rules_version >= FIRST_CHECKED_RULES)
        ):
            raise Refused(
                f"the time {event.time} of robot {event.robot!r} is {duration(lead)} ahead of both the "
                "sequencer's clock and the rest of the scope; set the robot's clock, or raise the setting "
                f"clock.lead ({settings.clock_lead:g} s), with which a replay takes this event in"
            )

    def ledger_time(self, event: Event, settings: Settings) -> float:
        """Return the time by which the event is compared with other evidence."""
        scope = self._scope
        if event.time >= scope.newest - settings.pose_gap or event.recording != scope.recording:
            return event.time
        own = self._own(event)
        if own.in_step_at == scope.jumps or event.time < own.sensed:
            return event.time  # It is late, as after a lost network.
        return own.ledger_time if event.time == own.sensed else math.nextafter(scope.present, math.inf)

    def advance(self, event: Event, ledger_time: float, settings: Settings) -> None:
        """Move the clocks on by an event that was accepted."""
        newest, recording, jumps, present, tick = self._scope
        if isinstance(event, SENSED):
            if event.time <= (own := self._own(event)).sensed:
                return
            if event.time > newest:
                jumps += event.time > newest + settings.pose_gap
                newest, recording = event.time, event.recording
            in_step_at = jumps if event.time >= newest - settings.pose_gap else own.in_step_at
            own = RobotClock(own.robot, event.time, ledger_time, in_step_at, own.reported)
            self._robots.put((own.robot,), own)
            present = max(present, ledger_time)
        elif isinstance(event, TimePassed):
            tick = max(tick, event.time)
        elif isinstance(event, SkillReported):
            own = self._own(event)
            self._robots.put((own.robot,), own._replace(reported=max(own.reported, event.time)))
        self._scope = ScopeClock(newest, recording, jumps, present, tick)
        self._table.put((), self._scope)

    def _own(self, event: Event) -> RobotClock:
        name = OPERATOR if isinstance(event, RelationObserved) and event.source == "operator" else event.robot
        return self._robots.get(name) or RobotClock(name)
