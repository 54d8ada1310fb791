"""A task's deadline, its schedule and its repair window. Every time here comes from the ledger."""

import math
from collections.abc import Iterable

import msgspec

from waylog.projections.outputs import EventRefused
from waylog.projections.tasks.timetable import parse_schedule, parse_window, zone_named
from waylog.schemas.task_events import StartTask


class Timing(msgspec.Struct):
    """What a task asks of the clock, and how it stands."""

    deadline: float | None
    schedule: str | None
    repair_window: str | None
    zone: str
    next_run: float | None = None
    has_run: bool = False
    """Whether a run has ever begun."""
    is_late: bool = False
    was_met: bool = False
    """Whether all of its goals have held, after which its deadline cannot be missed."""

    @classmethod
    def of(cls, command: StartTask, now: float) -> "Timing | None":
        """Return the timing that a task asks for, or None if it asks for none. Refuses what is not valid."""
        timing = cls(command.deadline, command.schedule, command.repair_window, command.zone or "UTC")
        zone = zone_named(timing.zone)
        if timing.repair_window:
            parse_window(timing.repair_window, zone)
        if timing.schedule:
            timing.next_run = parse_schedule(timing.schedule, zone).first(max(now, command.time))
            _check_repeatable(command)
        return timing if timing.schedule or timing.repair_window or timing.deadline is not None else None

    def allows_repairs(self, now: float) -> bool:
        """Return whether a repair may begin at this time."""
        return not self.repair_window or parse_window(self.repair_window, zone_named(self.zone)).is_open(now)

    def take_run(self, now: float) -> bool:
        """Return whether a run is due, and if so plan the next. All the runs that were missed make one."""
        if self.schedule is None or self.next_run is None or now < self.next_run:
            return False
        self.next_run = parse_schedule(self.schedule, zone_named(self.zone)).following(self.next_run, now)
        return True

    def miss_deadline(self, now: float, is_met: bool) -> bool:
        """Make the task late if its deadline has passed before its goals have all held. Say if this did."""
        is_missed = self.deadline is not None and now > self.deadline and not (self.was_met or self.is_late)
        self.is_late |= is_missed
        self.was_met |= is_met
        return is_missed

    def next_alarm(self, now: float, has_repair: bool) -> float | None:
        """Return the next time at which the clock alone changes something for the task, or None."""
        times = [self.next_run]
        if self.deadline is not None and not (self.was_met or self.is_late):
            times.append(math.nextafter(self.deadline, math.inf))
        if has_repair and self.repair_window:
            times.append(parse_window(self.repair_window, zone_named(self.zone)).next_edge(now))
        return min((time for time in times if time is not None), default=None)


def check_ends(lasting: Iterable[str]) -> None:
    """Refuse lasting goals, given by name, in a task that has a schedule."""
    if name := next(iter(lasting), None):
        raise EventRefused(f"a task with a schedule must end, so its goal {name!r} must be `once`")


def _check_repeatable(command: StartTask) -> None:
    """Refuse a schedule for a task that never ends, or that has another way to say when it acts."""
    check_ends(goal.goal for goal in command.goals if not goal.once)
    if command.deadline is not None:
        raise EventRefused("a task with a schedule takes no deadline: a run is late when the next is due")
    if command.waits or command.recall:
        raise EventRefused("a task with a schedule cannot have `waits` or `recall`")
